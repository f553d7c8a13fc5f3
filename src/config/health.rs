//! When a figure becomes a finding.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::second_to_day;

/// The `[health]` section of the config. Each count is a rise within the window, at which the finding starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How far back findings look, unless a console chooses otherwise.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "second_to_day")]
    pub window: Duration,
    /// Symbol, receive, integrity and overrun errors and link recoveries on one cable, for a warning.
    pub cable_errors: NonZeroU64,
    /// The same, for an error.
    pub severe_cable_errors: NonZeroU64,
    /// Times that a link goes down, for it to be flapping.
    pub flaps: NonZeroU64,
    /// Packets that a port discards instead of sending.
    pub discards: NonZeroU64,
    /// Packets that a switch cannot relay.
    pub relay_errors: NonZeroU64,
    /// Packets that a port stops because of their partition or kind.
    pub constraint_errors: NonZeroU64,
    /// Management packets that a port drops.
    pub management_drops: NonZeroU64,
    /// Times in 24 hours that a link goes down with no reboot or operator behind it, for a warning.
    pub downs_per_day: NonZeroU64,
    /// The share of time that a port waits to send, at which it counts as stalled.
    #[serde(deserialize_with = "percent")]
    pub stall_percent: u8,
    /// If it is set, a stall is judged by this rate of PortXmitWait instead, whatever the length of a tick.
    pub wait_ticks_per_second: Option<NonZeroU64>,
    /// The utilisation at which a link counts as full, when a stall is followed to its root.
    #[serde(deserialize_with = "percent")]
    pub full_percent: u8,
    /// How long a link may stay in Init or Armed.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "second_to_day")]
    pub stuck_after: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let count = |count| NonZeroU64::new(count).unwrap_or(NonZeroU64::MIN);
        Self {
            window: Duration::from_secs(300),
            cable_errors: count(1),
            severe_cable_errors: count(10),
            flaps: count(3),
            discards: count(10),
            relay_errors: count(100),
            constraint_errors: count(10),
            management_drops: count(100),
            downs_per_day: count(2),
            stall_percent: 2,
            wait_ticks_per_second: None,
            full_percent: 90,
            stuck_after: Duration::from_secs(20),
        }
    }
}

fn percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    match u8::try_from(i64::deserialize(deserializer)?) {
        Ok(percent @ 1..=100) => Ok(percent),
        _ => Err(serde::de::Error::custom("expected a percentage from 1 to 100")),
    }
}
