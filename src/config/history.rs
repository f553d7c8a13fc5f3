//! The `[history]` section of the config.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The most that the history of one fabric may take, in megabytes. Older records are thinned out to fit.
    /// 0 records nothing.
    pub size_mb: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { size_mb: 256 }
    }
}
