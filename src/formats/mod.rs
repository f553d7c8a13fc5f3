//! Files that people bring or take away.

pub mod capture;
mod error;
pub mod guid2lid;
pub mod guid2mkey;
pub mod markdown;
pub mod name_map;
pub mod opensm;
pub mod partitions;
pub mod plan;
pub mod scenario;
pub mod spreadsheet;
pub mod text;
pub mod topology;

pub use error::{Error, Loaded, Warning};
