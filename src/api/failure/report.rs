//! Why no burn-in report could be made.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::types::time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ReportFailure {
    #[error("the span ends before it starts: give one such as --since 3d --until 1d")]
    Backwards,
    #[error("nothing was recorded in that span: the nearest record is of {}", time::stamp(*nearest))]
    NothingRecorded { nearest: SystemTime },
    #[error("{cause}")]
    BadPlan { cause: String },
    #[error("{cause}")]
    CablesUnread { cause: String },
}
