//! What a running capture shows of itself.

use serde::{Deserialize, Serialize};

use super::message::Message;

/// A look at the latest MADs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latest {
    /// Those that the filter admits, oldest first.
    pub messages: Vec<Message>,
    /// How many were there to choose from.
    pub kept: usize,
    /// How many have ever passed.
    pub total: u64,
    pub file: Option<FileStatus>,
}

/// What has reached the capture's file so far.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    pub path: String,
    pub bytes: u64,
    pub packets: u64,
    /// Why nothing more is written: the limit, an error, or a disk that does not keep up.
    pub stopped: Option<String>,
}
