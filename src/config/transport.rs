//! The `[transport]` section of the config: how hard the client may press the fabric.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{Time, number};

/// SMPs travel on VL15, which has no flow control, and a watcher shares it with the master. OpenSM keeps 4 in flight.
const SMPS_WHILE_WATCHING: usize = 16;
const SMPS_WHILE_MANAGING: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The most SMPs in flight, however slow the answers. Fewer are sent while some are lost.
    #[serde(deserialize_with = "window")]
    pub smp_window: Option<usize>,
    /// The most requests in flight to any one agent. Switches have room for very few.
    #[serde(deserialize_with = "number::<_, _, 1, 16>")]
    pub per_node: usize,
    /// How long an agent gets to answer the first try. Each retry gets twice as long as the try before.
    #[serde(with = "Time::<1>")]
    pub timeout: Duration,
    /// How often a request is sent again.
    pub retries: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self { smp_window: None, per_node: 2, timeout: Duration::from_millis(200), retries: 3 }
    }
}

impl Settings {
    /// `managing` is whether we are the master SM.
    pub fn smps_in_flight(&self, managing: bool) -> usize {
        let default = if managing { SMPS_WHILE_MANAGING } else { SMPS_WHILE_WATCHING };
        self.smp_window.unwrap_or(default).max(1)
    }
}

fn window<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    number::<D, usize, 1, 112>(from).map(Some)
}
