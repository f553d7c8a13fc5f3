//! The two lines above every view, and the two below it.

pub mod footer;
pub mod header;
mod tab_line;
