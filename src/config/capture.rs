//! The `[capture]` section of the config.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

const DEFAULT_MAX_SIZE_MB: NonZeroU64 = NonZeroU64::new(500).expect("it is not zero");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The size, in millions of bytes, at which the file of `--capture` stops growing. A MAD takes 322 bytes.
    pub max_size_mb: NonZeroU64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_size_mb: DEFAULT_MAX_SIZE_MB }
    }
}
