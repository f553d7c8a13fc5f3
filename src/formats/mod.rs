//! Files that people bring or take away.

mod error;
pub mod name_map;
pub mod text;
pub mod topology;

pub use error::{Error, Loaded, Warning};
