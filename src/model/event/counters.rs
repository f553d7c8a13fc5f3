//! What reading the counters, judging them and recording them has met.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::problem::Problem;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CountersEvent {
    /// A finding that had not been seen for a whole window.
    Found(Problem),
    /// The file is left as it is, and memory takes its place.
    HistoryUnusable {
        file: PathBuf,
        why: HistoryError,
    },
    HistoryUpgraded {
        file: PathBuf,
        from: i64,
        to: i64,
    },
    HistoryNotWritten {
        place: HistoryPlace,
        why: HistoryError,
    },
    HistoryWrittenByOther {
        place: HistoryPlace,
    },
    /// What kept us from recording has passed.
    HistoryWritten {
        place: HistoryPlace,
    },
    MetricsNotServed {
        cause: String,
    },
}

impl fmt::Display for CountersEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(problem) => problem.fmt(f),
            Self::HistoryUnusable { file, why } => {
                let file = file.display();
                write!(f, "{file} cannot be used: {why}. It is left as it is, and history is kept in memory only")
            }
            Self::HistoryUpgraded { file, from, to } => {
                write!(f, "{} has been converted from format {from} to format {to}", file.display())
            }
            Self::HistoryNotWritten { place, why } => {
                write!(f, "history cannot be written to {place}: {why}. Watching goes on")
            }
            Self::HistoryWrittenByOther { place } => {
                write!(f, "another fabtop records to {place}; its history is shown")
            }
            Self::HistoryWritten { place } => write!(f, "history is written to {place}"),
            Self::MetricsNotServed { cause } => write!(f, "metrics cannot be served: {cause}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HistoryPlace {
    File(PathBuf),
    Memory,
}

impl fmt::Display for HistoryPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.display().fmt(f),
            Self::Memory => f.write_str("memory"),
        }
    }
}

/// Why the history cannot be opened, written or read. "It" is the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum HistoryError {
    #[error("it is damaged ({cause}); move it away to start a new one")]
    Damaged { cause: String },
    #[error("it has format {found}, from a newer fabtop; this one knows format {known}")]
    Newer { found: i64, known: i64 },
    #[error("it is damaged (there is no format {found}); move it away to start a new one")]
    NoSuchFormat { found: i64 },
    #[error("it is damaged (it is cut short); move it away to start a new one")]
    CutShort,
    #[error("it is the database of some other program")]
    Foreign,
    #[error("it is the history of a {} fabric", if *.simulated { "simulated" } else { "real" })]
    OtherKind { simulated: bool },
    #[error("another fabtop is using it")]
    InUse,
    #[error("the disk is full")]
    DiskFull,
    #[error("{cause}; the disk or a quota may be full")]
    Disk { cause: String },
    #[error("{cause}")]
    System { cause: String },
    #[error("one record of this fabric takes {megabytes} MB, which is too much for history.size_mb")]
    RecordTooLarge { megabytes: u64 },
    #[error("nothing has been recorded yet")]
    Empty,
    #[error("this record of the history is damaged ({cause})")]
    RecordDamaged { cause: String },
    #[error("this record of the history is damaged (its parts do not fit together)")]
    RecordInconsistent,
    #[error("{count} of its records are damaged, so it cannot be converted whole; move it away to start a new one")]
    NotConvertible { count: usize },
}

impl HistoryError {
    /// Whether only one record is affected, and the others can be read.
    pub fn is_about_one_record(&self) -> bool {
        matches!(self, Self::RecordDamaged { .. } | Self::RecordInconsistent)
    }
}
