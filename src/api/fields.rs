//! The field tables, by which a front end shows a record or a MAD without knowing its layout.

pub use crate::wire::field::{Field, Kind, Value, same_word};
pub use crate::wire::sa::RecordType;
