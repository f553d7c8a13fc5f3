//! The cables that a fabric should have: a saved topology, or a table from a spreadsheet.

mod cells;
mod columns;
mod ndt;
mod table;
mod types;

use std::path::Path;

pub use self::types::{Cable, End, Least, Node, Plan};
use super::error::{Error, Loaded};
use super::{text, topology};

/// Reads a topology in any form, a shape, or a table.
pub fn load(path: &Path) -> Result<Loaded<Plan>, Error> {
    if let Some(shape) = path.to_str().and_then(topology::as_shape) {
        return Ok(Loaded::without_warnings(Plan::from(&shape?)));
    }
    let Loaded { value, warnings } = text::load(path, text::LARGE_FILE, parse)?;
    Ok(Loaded { value: Plan { file: Some(path.into()), ..value }, warnings })
}

pub fn parse(text: &str) -> Result<Loaded<Plan>, Error> {
    match topology::recognise(text)? {
        Some(Loaded { value, warnings }) => Ok(Loaded { value: Plan::from(&value), warnings }),
        None => table::parse(text),
    }
}
