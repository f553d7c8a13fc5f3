//! Management datagrams (MADs) as bytes. No I/O.

pub mod bits;
pub mod field;
pub mod ib;
pub mod layout;
pub mod mad;
pub mod opa;
pub mod sa;

pub use layout::{Attribute, Layout, WireError};
