//! The parts that views are drawn from.

mod area;
mod boxes;
mod chart;
mod cursor;
mod gauge;
mod input;
mod paragraph;
mod table;

pub use area::{padded, take_rows, unpadded};
pub use boxes::{boxed, pane, popup};
pub use chart::Chart;
pub use cursor::Cursor;
pub use gauge::gauge;
pub use input::{field, labelled_field};
pub use paragraph::{clip, lines, placeholder, wrap, wrap_after};
pub use table::{Column, Columns, listing, table};
