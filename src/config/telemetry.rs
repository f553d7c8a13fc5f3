//! The `[telemetry]` section of the config: reading the physical layer, and judging it.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{checked, second_to_day};
use crate::model::phy::Measure;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Without it, no device is asked about its physical layer.
    pub enabled: bool,
    /// How often every link is read. NVIDIA's UFM reads the same data every five minutes.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "second_to_day")]
    pub interval: Duration,
    /// The most packets a second that reading in the background may send. 0 lifts the cap.
    pub packets_per_second: u32,
    /// Each of these takes the place of the built-in limit for a warning. Ten times as much is an error.
    #[serde(deserialize_with = "ratio")]
    pub raw_ber: Option<f64>,
    #[serde(deserialize_with = "ratio")]
    pub effective_ber: Option<f64>,
    #[serde(deserialize_with = "ratio")]
    pub symbol_ber: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            interval: Duration::from_secs(300),
            packets_per_second: 4000,
            raw_ber: None,
            effective_ber: None,
            symbol_ber: None,
        }
    }
}

impl Settings {
    pub fn limit_of(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Raw => self.raw_ber,
            Measure::Effective => self.effective_ber,
            Measure::Symbol => self.symbol_ber,
            Measure::NearFecLimit => None,
        }
    }
}

fn ratio<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    checked(from, |ratio| (1e-20..=1.0).contains(ratio), "a bit error rate from 1e-20 to 1").map(Some)
}
