//! Why the console could not do something of its own, such as writing a file.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ConsoleFailure {
    #[error("{path} is incomplete: {error}")]
    ExportIncomplete { path: String, error: String },
    #[error("{cause}")]
    File { cause: String },
    /// Work on another thread panicked, or was cancelled as the program ended.
    #[error("the console's background work stopped: {error}")]
    WorkerStopped { error: String },
}
