//! The past.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::counters::{Loads, PortCounters, ReadLoads, ReadPorts, Summary, Window};
use super::health::{Checked, Health};
use super::table::Column;
use crate::model::event::{Event, EventKind};
use crate::model::fabric::Fabric;
use crate::types::{Guid, PortId};

super::requests!(History {
    ReadPast => Past,
    ReadPastFabric => PastFabric,
    CheckPast => PastCheck,
    ReadGraph => Vec<Stretch>,
    ReadPastPorts => Vec<PortCounters>,
    ReadPastLoads => Loads,
    ReadEvents => Vec<Event>,
    ReadTakedowns => Vec<(SystemTime, Vec<PortId>)>,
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

/// As [`ReadPast`], for the topology alone, which takes far less time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPastFabric {
    pub time: SystemTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastFabric {
    /// When this was recorded.
    pub time: SystemTime,
    pub fabric: Arc<Fabric>,
}

/// A [`Check`](super::health::Check) of the record that [`ReadPast`] would give.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckPast {
    pub time: SystemTime,
    pub window: Window,
    /// A hostlist.
    pub hosts: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastCheck {
    /// When this was recorded.
    pub time: SystemTime,
    pub checked: Checked,
}

/// One port's counter over a span, oldest first. It is empty if the port lacks the counter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadGraph {
    pub port: PortId,
    /// Its counters are added up.
    pub column: Column,
    pub span: Range<SystemTime>,
    /// The span is cut into at most so many stretches, and no more than [`Self::MOST`].
    pub most: usize,
}

impl ReadGraph {
    pub const MOST: usize = 1000;

    /// The events that belong on the graph: its link's downs, and operators' actions on it.
    pub fn marks(&self) -> ReadEvents {
        ReadEvents {
            kinds: vec![EventKind::LinkDown, EventKind::Action],
            limit: Self::MOST,
            ..ReadEvents::within(self.span.clone()).about([self.port])
        }
    }
}

/// The time between two samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub end: SystemTime,
    /// As it really was, even if the clock was stepped. It is never zero.
    pub length: Duration,
    pub rise: u64,
}

impl Stretch {
    pub fn start(&self) -> SystemTime {
        self.end.checked_sub(self.length).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A second.
    pub fn rate(&self) -> f64 {
        self.rise as f64 / self.length.as_secs_f64()
    }
}

/// Stored events, oldest first. They reach back beyond the streamed log and across restarts. An empty list allows
/// everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadEvents {
    pub span: Range<SystemTime>,
    pub kinds: Vec<EventKind>,
    /// Those about one of these ports, or about any port of one of these nodes.
    pub ports: Vec<PortId>,
    pub nodes: Vec<Guid>,
    /// Only the latest so many, and no more than [`Self::MOST`].
    pub limit: usize,
}

impl ReadEvents {
    pub const MOST: usize = 200_000;

    pub fn within(span: Range<SystemTime>) -> Self {
        Self { span, kinds: Vec::new(), ports: Vec::new(), nodes: Vec::new(), limit: Self::MOST }
    }

    /// Narrows it to the events about these ports.
    pub fn about(mut self, ports: impl IntoIterator<Item = PortId>) -> Self {
        self.ports.extend(ports);
        self.ports.sort_unstable();
        self
    }

    /// The same test as the history's, for an event of the live log. `ports` must be sorted.
    pub fn admits(&self, event: &Event) -> bool {
        let is_named = |port: &PortId| self.ports.binary_search(port).is_ok() || self.nodes.contains(&port.guid);
        let is_anywhere = self.ports.is_empty() && self.nodes.is_empty();
        self.span.contains(&event.time)
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && (is_anywhere || event.ports.iter().any(is_named))
    }
}

/// When operators have reset or disabled a link through the engine that recorded, and at which ports. Oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadTakedowns {
    pub span: Range<SystemTime>,
}

/// Reads a kind of event by its name in JSON. `link` stands for both `link_down` and `link_up`.
pub fn event_kinds(name: &str) -> Result<Vec<EventKind>, String> {
    match name.trim().to_lowercase().replace('-', "_").as_str() {
        "link" => Ok(vec![EventKind::LinkDown, EventKind::LinkUp]),
        "sm" => Ok(vec![EventKind::Manager]),
        name => serde_json::from_value(name.into())
            .map(|kind| vec![kind])
            .map_err(|why| why.to_string().replace("variant", "kind")),
    }
}
