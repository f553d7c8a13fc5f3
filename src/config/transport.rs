//! The `[transport]` section of the config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checks::{Time, number};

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
