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
        Self {
            interval: Duration::from_secs(10),
            full_interval: Duration::from_secs(600),
            timeout_budget: Duration::from_secs(60),
        }
    }
}
