//! Why counters, a trace or the history could not be read.

use serde::{Deserialize, Serialize};

use crate::model::event::HistoryError;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum CountersFailure {
    #[error("at most {most} ports can be read at a time")]
    TooManyPorts { most: usize },
    #[error("{label} cannot be asked: it is down or has no LID")]
    Unreachable { label: String },
    #[error("{label} does not answer")]
    NoAnswer { label: String },
    #[error("{cause}")]
    BadList { cause: String },
    #[error("the window can be a day at most")]
    WindowTooLong,
    #[error("checking routes takes SMPs, which this port cannot send")]
    RoutesNeedSmps,
    #[error("no history is kept, since history.size_mb is 0")]
    HistoryOff,
    #[error(transparent)]
    History(#[from] HistoryError),
}
