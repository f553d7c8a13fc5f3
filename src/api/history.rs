//! The past.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::counters::{Loads, PortCounters, ReadLoads, ReadPorts, Summary, Window};
use super::health::Health;
use crate::model::event::Event;
use crate::model::fabric::Fabric;

super::requests!(History {
    ReadPast => Past,
    ReadPastPorts => Vec<PortCounters>,
    ReadPastLoads => Loads,
    ReadEvents => Vec<Event>,
});

/// The fabric as it was at the last record at or before `time`, or at the first record of all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPast {
    pub time: SystemTime,
    /// It ends at the record's time.
    pub window: Window,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Past {
    /// When this was recorded.
    pub time: SystemTime,
    /// The records on either side, to step to. No `later` means that the next step is the present.
    pub earlier: Option<SystemTime>,
    pub later: Option<SystemTime>,
    /// The oldest record.
    pub first: SystemTime,
    /// Its generation differs from that of any live snapshot, and of any other past topology.
    pub fabric: Arc<Fabric>,
    pub summary: Arc<Summary>,
    pub health: Arc<Health>,
    /// The latest events up to then, oldest first.
    pub events: Vec<Event>,
}

/// A [`ReadPorts`] as of a [`Past::time`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPastPorts {
    pub time: SystemTime,
    pub read: ReadPorts,
}

/// A [`ReadLoads`] as of a [`Past::time`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPastLoads {
    pub time: SystemTime,
    pub read: ReadLoads,
}

/// The latest stored events before a time, oldest first. They reach back beyond the streamed log and across restarts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadEvents {
    pub before: SystemTime,
    pub limit: usize,
}
