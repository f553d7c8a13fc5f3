//! Why something could not be muted or forgotten.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum MemoryFailure {
    #[error("{file} cannot be used, and is left as it is: {cause}")]
    Unusable { file: String, cause: String },
    #[error("that is not muted; `fabtop mute` lists what is")]
    NotMuted,
    #[error("no cable is missing there, so there is nothing to forget; `fabtop mute` silences other findings")]
    NothingToForget,
    #[error("a mute lasts from a second to a year")]
    BadDuration,
    #[error("a mute needs a reason")]
    NoReason,
}
