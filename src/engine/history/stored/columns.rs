//! Named columns of numbers. A reader decodes only those that it asks for.
//!
//! The blob is a list of columns in postcard's format: each a name, a type, and its numbers as a nested list.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::blob;
use crate::model::event::HistoryError;

/// The type of a column of `u64`, as varints.
const INTEGERS: &str = "u";
/// The type of a column of `f32`, such as rates or a gauge's readings.
const FLOATS: &str = "f";

#[derive(Serialize, Deserialize)]
struct Column<Text, Bytes> {
    name: Text,
    kind: Text,
    numbers: Bytes,
}

/// A column that is all zeros is left out, as most fault counters are.
#[derive(Default)]
pub struct ColumnWriter(Vec<Column<String, Vec<u8>>>);

impl ColumnWriter {
    pub fn integers(&mut self, name: &str, values: impl Iterator<Item = u64>) -> io::Result<()> {
        self.add(name, INTEGERS, values.collect())
    }

    pub fn floats(&mut self, name: &str, values: impl Iterator<Item = f32>) -> io::Result<()> {
        self.add(name, FLOATS, values.collect())
    }

    fn add<T: Default + PartialEq + Serialize>(&mut self, name: &str, kind: &str, values: Vec<T>) -> io::Result<()> {
        if values.iter().any(|value| *value != T::default()) {
            let numbers = postcard::to_stdvec(&values).map_err(io::Error::other)?;
            self.0.push(Column { name: name.into(), kind: kind.into(), numbers });
        }
        Ok(())
    }

    /// `rows` is stored too, since every column may have been left out.
    pub fn pack(self, rows: usize) -> io::Result<Vec<u8>> {
        let bytes = postcard::to_stdvec(&(rows, self.0)).map_err(io::Error::other)?;
        blob::compress(|out| out.write_all(&bytes))
    }
}

pub struct Columns<'a> {
    pub rows: usize,
    columns: Vec<Column<&'a str, &'a [u8]>>,
}

impl<'a> Columns<'a> {
    /// Far more than a block has, so that a wrong count cannot exhaust the memory.
    const MOST_ROWS: usize = 1 << 16;

    /// `bytes` have been decompressed.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, HistoryError> {
        let (rows, columns) = postcard::from_bytes(bytes).map_err(blob::damaged)?;
        if rows > Self::MOST_ROWS {
            return Err(HistoryError::RecordInconsistent);
        }
        Ok(Self { rows, columns })
    }

    /// Empty if the column was left out, and else exactly `length` numbers.
    pub fn integers(&self, name: &str, length: usize) -> Result<Vec<u64>, HistoryError> {
        self.decode(name, INTEGERS, length)
    }

    /// As [`Self::integers`].
    pub fn floats(&self, name: &str, length: usize) -> Result<Vec<f32>, HistoryError> {
        self.decode(name, FLOATS, length)
    }

    fn decode<T: DeserializeOwned>(&self, name: &str, kind: &str, length: usize) -> Result<Vec<T>, HistoryError> {
        let Some(column) = self.columns.iter().find(|column| column.name == name && column.kind == kind) else {
            return Ok(Vec::new());
        };
        let values: Vec<T> = postcard::from_bytes(column.numbers).map_err(blob::damaged)?;
        if values.len() == length { Ok(values) } else { Err(HistoryError::RecordInconsistent) }
    }
}
