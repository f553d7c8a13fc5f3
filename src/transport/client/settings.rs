//! How hard the client may press the fabric.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::formats::setting::{Time, number};

/// The `[transport]` section of the config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The most SMPs in flight. The window shrinks by itself when they are lost.
    #[serde(deserialize_with = "number::<_, _, 1, 112>")]
    pub smp_window: usize,
    /// The most requests in flight to any one agent. Switches have room for very few.
    #[serde(deserialize_with = "number::<_, _, 1, 16>")]
    pub per_node: usize,
    /// How long an agent gets to answer.
    #[serde(with = "Time::<1>")]
    pub timeout: Duration,
    /// How often a request is sent again.
    pub retries: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self { smp_window: 64, per_node: 2, timeout: Duration::from_millis(200), retries: 3 }
    }
}

/// How long one request is pursued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub timeout: Duration,
    pub retries: u8,
    /// How often Busy is met by waiting and asking again. After that the Busy reply is returned.
    pub busy_retries: u8,
}

impl Policy {
    /// One packet, for a request that must not take effect twice or a caller that retries by itself.
    pub fn once(timeout: Duration) -> Self {
        Self { timeout, retries: 0, busy_retries: 0 }
    }
}
