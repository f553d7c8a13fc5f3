//! Why the settings were not reloaded.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ReloadFailure {
    #[error("{cause}")]
    BadFile { cause: String },
    #[error("ports would keep an M_Key that no file names any more; to take it from them, write m_key = 0")]
    MKeyLeftOut,
}
