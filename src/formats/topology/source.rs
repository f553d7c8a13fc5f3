//! Where in a file something was said, and of which port.

use crate::formats::error::Error;
use crate::types::{Guid, Lid, PortNumber};

/// None in JSON, whose parser keeps no positions.
pub type Line = Option<usize>;

pub fn error_on(line: Line, cause: String) -> Error {
    Error { file: None, line, cause }
}

/// `on line 7`, for a message that refers to a second place.
pub fn on_line(line: Line) -> String {
    line.map_or_else(|| "elsewhere".into(), |line| format!("on line {line}"))
}

/// A node's position among those of its file. Its GUID may not be settled until the whole file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeIndex(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePort {
    pub node: NodeIndex,
    pub number: PortNumber,
}

/// What one line says of a port's address.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Address {
    pub guid: Option<Guid>,
    pub lid: Option<Lid>,
    pub lmc: Option<u8>,
}
