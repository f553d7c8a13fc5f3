//! Counters and rates. Roll-ups stream; whatever is per port is a request.

use std::fmt;
use std::ops::Index;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::failure::CountersFailure;
pub use crate::model::counter::{Counter, PerCounter};
pub use crate::model::units;
use crate::types::{Guid, PortId};

super::requests!(Counters {
    ReadPorts => Vec<PortCounters>,
    ReadDetails => Vec<Detail>,
    ReadLoads => Loads,
    ReadSummary => Summary,
    Collect => SystemTime,
});

/// The stretch of time over which counters' rises are summed. Each console has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Window {
    Last(Duration),
    /// The view was zeroed then. The hardware's counters are untouched.
    Since(SystemTime),
}

impl Window {
    pub const FIVE_MINUTES: Self = Self::Last(Duration::from_secs(300));
    pub const HOUR: Self = Self::Last(Duration::from_secs(3600));
    pub const DAY: Self = Self::Last(Duration::from_secs(86_400));

    pub fn start(self, now: SystemTime) -> SystemTime {
        match self {
            Self::Last(span) => now.checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH),
            Self::Since(moment) => moment,
        }
    }
}

impl Default for Window {
    fn default() -> Self {
        Self::FIVE_MINUTES
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last(span) => f.pad(&format!("last {}", units::span(*span))),
            Self::Since(_) => f.pad("since zeroed"),
        }
    }
}

/// Load and errors, rolled up. It streams after each round, over the window of the `[health]` settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// How many rounds have ended. Rates need two.
    pub round: u64,
    /// When the last round ended.
    pub time: Option<SystemTime>,
    pub round_took: Duration,
    pub window: Window,
    /// The counters' own management packets a second, lately.
    pub packet_rate: u32,
    pub packet_cap: Option<u32>,
    /// Its traffic is what all hosts together send and receive.
    pub fabric: Rollup,
    pub switches: FxHashMap<Guid, Rollup>,
    /// The ports that send most for their rate, highest first.
    pub busiest: Vec<RankedPort>,
    /// The ports that wait most, highest first.
    pub stalled: Vec<RankedPort>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rollup {
    /// Ports with current counters.
    pub fresh: u32,
    pub stale: u32,
    /// The sum over the ports whose rate is known.
    pub traffic: Traffic,
    /// The highest utilisation of any port in either direction, from 0 to 1.
    pub peak_load: Option<f32>,
    /// The rise of all fault counters in the window. A switch's includes the adapter ends of its cables.
    pub errors: u64,
}

/// Rates between the last two samples. None is unknown: unsupported, saturated, stale or not yet sampled twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    /// Bytes a second.
    pub xmit: Option<f64>,
    pub rcv: Option<f64>,
    /// PortXmitWait ticks a second. The length of a tick depends on the device.
    pub wait: Option<f64>,
    /// The same as a share of time, from 0 to 1, where that length is known. In a roll-up it is the highest.
    pub wait_share: Option<f32>,
}

impl Traffic {
    /// What a port whose tick is unknown is taken to count when it waits all the time: one tick for each nanosecond.
    const TICKS_IF_UNKNOWN: f64 = 1e9;

    /// The share of time that it waits, or a guess at that. It is for ranking and judging, and is never shown.
    pub fn stall(self) -> f64 {
        self.wait_share.map_or_else(|| self.wait.unwrap_or(0.0) / Self::TICKS_IF_UNKNOWN, f64::from)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankedPort {
    pub port: PortId,
    pub traffic: Traffic,
    /// Utilisation of the sending direction, from 0 to 1.
    pub load: Option<f32>,
    /// For a stalled port, the port downstream at which its congestion starts. That may be itself.
    pub root: Option<PortId>,
}

/// What is known of these ports, in the same order. It answers at once, from memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPorts {
    /// At most [`Self::MOST`].
    pub ports: Vec<PortId>,
    pub window: Window,
    /// They are on screen: poll them every second, for the next few seconds.
    pub watch: bool,
    /// How many of the ports, from the first, get their `series`.
    pub charts: usize,
}

impl ReadPorts {
    pub const MOST: usize = 4096;

    pub(crate) fn check(&self) -> Result<(), CountersFailure> {
        if self.ports.len() > Self::MOST {
            return Err(CountersFailure::TooManyPorts { most: Self::MOST });
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    /// Never read: it has no cable or no LID, or its turn has not come.
    #[default]
    Unread,
    Fresh,
    /// It does not answer or cannot be reached. Any values are from `read_at`.
    Stale,
    /// Its agent refuses every counter.
    Unsupported,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PortCounters {
    pub port: PortId,
    pub freshness: Freshness,
    pub read_at: Option<SystemTime>,
    /// When a counter was last seen to fall, because somebody cleared it. Rises carry on across a clear.
    pub cleared_at: Option<SystemTime>,
    /// The sample from which the traffic counters' `delta` counts: the last one kept from before the window, or
    /// the first of all.
    pub since: Option<SystemTime>,
    /// None is unsupported, or never read.
    pub values: PerCounter<Option<Value>>,
    pub traffic: Traffic,
    /// From 0 to 1. None also if the link's speed is unknown.
    pub xmit_load: Option<f32>,
    pub rcv_load: Option<f32>,
    /// The rise of all fault counters in the window.
    pub errors: u64,
    /// Only an Omni-Path port whose link is up has them.
    pub scores: Option<Scores>,
    /// Oldest first, a second apart while the port is watched and further before that.
    pub series: Vec<Point>,
}

/// How opatop would rate a port. For both scores, 0 is healthy and opa-fm's threshold is 100.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scores {
    /// From 1, bad, to 5, excellent.
    pub quality: u8,
    /// Over the window.
    pub integrity: u64,
    /// Between the last two samples. None until there are two, and across a clear.
    pub congestion: Option<u64>,
}

impl Index<Counter> for PortCounters {
    type Output = Option<Value>;

    fn index(&self, counter: Counter) -> &Option<Value> {
        &self.values[counter]
    }
}

/// One counter, in perfquery's units: see [`Counter::bytes_each`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Value {
    /// As the hardware holds it.
    pub total: u64,
    /// The rise in the window. If the counter is saturated the true rise may be more.
    pub delta: u64,
    /// A second, between the last two samples.
    pub rate: Option<f64>,
    /// It is stuck at its maximum, and tells nothing until it is cleared.
    pub saturated: bool,
}

/// The stretch between two samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Its end.
    pub time: SystemTime,
    pub traffic: Traffic,
    pub errors: u64,
}

/// Reads a port's receive-error and discard details from the device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadDetails {
    pub port: PortId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    /// As perfquery spells it.
    pub name: String,
    /// None is unsupported.
    pub total: Option<u64>,
    pub saturated: bool,
}

/// A few figures for many ports, for a heat map or a filter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadLoads {
    /// None is every node: megabytes on a large fabric, so ask once a round at most.
    pub nodes: Option<Vec<Guid>>,
    pub window: Window,
}

/// For each node, its ports by number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loads(pub FxHashMap<Guid, Vec<PortLoad>>);

impl Loads {
    pub fn get(&self, port: PortId) -> PortLoad {
        self.0.get(&port.guid).and_then(|ports| ports.get(usize::from(port.port))).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PackedLoad", into = "PackedLoad")]
pub struct PortLoad {
    /// Utilisation of the busier direction, in per cent.
    pub load: Option<u8>,
    /// The rise of all fault counters in the window.
    pub errors: u32,
    /// It waits more than the `[health]` settings allow.
    pub stalled: bool,
    pub stale: bool,
}

/// A [`PortLoad`] on the socket, where field names would be most of the message: load, errors and flags.
type PackedLoad = (Option<u8>, u32, u8);
const STALLED: u8 = 1;
const STALE: u8 = 2;

impl From<PackedLoad> for PortLoad {
    fn from((load, errors, flags): PackedLoad) -> Self {
        Self { load, errors, stalled: flags & STALLED != 0, stale: flags & STALE != 0 }
    }
}

impl From<PortLoad> for PackedLoad {
    fn from(port: PortLoad) -> Self {
        let stalled = if port.stalled { STALLED } else { 0 };
        let stale = if port.stale { STALE } else { 0 };
        (port.load, port.errors, stalled | stale)
    }
}

/// The summary over a window of one's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadSummary {
    pub window: Window,
}

/// Reads counters from the devices now, within the cap on packets. It answers with the time at which it was done.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collect {
    /// None is every port that has or had a cable.
    pub ports: Option<Vec<PortId>>,
}
