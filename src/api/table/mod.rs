//! The counters of all ports over any span of time, filtered and sorted by the engine.

mod column;
mod export;
mod reading;

use std::ops::Range;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use self::column::{Column, Measure, Order};
pub use self::reading::{Cell, Figure, FigureUnit, Reading};
use super::counters::Window;
use crate::types::{FabricKind, Name, PortId};

super::requests!(Table {
    ReadTable => Table,
});

/// A span that the engine has watched lately is answered from memory, and any other from the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadTable {
    pub window: Window,
    /// When the window ends. None is the present.
    pub end: Option<SystemTime>,
    /// None is every port.
    pub ports: Option<Vec<PortId>>,
    /// As [`Filter`](super::filter::Filter) reads it. Its `errors` and `load` are those of the span.
    pub filter: String,
    /// What a column's figures are, for sorting.
    pub measure: Measure,
    /// Names rise and figures fall, unless it is `reversed`. Ports without the figure come last either way.
    pub order: Order,
    pub reversed: bool,
    /// Which of the sorted rows to send.
    pub rows: Range<usize>,
}

impl ReadTable {
    /// Every port, with the most errors first.
    pub fn over(window: Window, end: Option<SystemTime>) -> Self {
        Self {
            window,
            end,
            ports: None,
            filter: String::new(),
            measure: Measure::Rise,
            order: Order::Column(Column::Errors),
            reversed: false,
            rows: 0..usize::MAX,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub kind: FabricKind,
    /// What the rises really cover. It starts sooner than asked where the history is thinned, and later where that
    /// does not reach back so far.
    pub span: Range<SystemTime>,
    /// How many ports pass the filter.
    pub matches: usize,
    /// The place of the first of `rows` among those.
    pub first: usize,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub reading: Reading,
    /// The node's whole name.
    pub name: Option<Name>,
    pub label: String,
    /// The other end, also of a cable that is lost, with its label.
    pub peer: Option<(PortId, String)>,
}
