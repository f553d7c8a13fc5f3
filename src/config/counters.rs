//! The `[counters]` section of the config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checks::second_to_day;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How often the counters of the whole fabric are read. A round that takes longer is followed at once by the next.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "second_to_day")]
    pub interval: Duration,
    /// The most packets a second that reading counters may send to the whole fabric. With 0 there is no such cap, and
    /// only each agent's own pace holds.
    pub packets_per_second: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { interval: Duration::from_secs(10), packets_per_second: 0 }
    }
}
