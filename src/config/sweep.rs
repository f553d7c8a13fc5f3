//! The `[sweep]` section of the config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checks::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The time between light sweeps.
    #[serde(with = "Time::<100>")]
    pub interval: Duration,
    /// The time between sweeps that read everything again.
    #[serde(with = "Time::<100>")]
    pub full_interval: Duration,
    /// The time that one sweep may lose to timeouts, summed over its requests. After that it retries nothing.
    #[serde(with = "Time::<100>")]
    pub timeout_budget: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let [interval, full_interval, timeout_budget] = [10, 600, 60].map(Duration::from_secs);
        Self { interval, full_interval, timeout_budget }
    }
}
