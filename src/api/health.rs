//! Findings, and the path between two ports.

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::counters::{Counter, PortCounters, Window};
use crate::model::fabric::{Fabric, LostPeer};
pub use crate::model::finding::{Area, FindingKind, Severity};
use crate::types::{Guid, PortId, PortState, Rate};

super::requests!(Health {
    ReadHealth => Health,
    Check => Vec<Finding>,
    CheckRecent => (Duration, Vec<Finding>),
    CheckRoutes => Vec<Finding>,
    Trace => Path,
});

/// What is wrong. It streams whenever that changes, over the window of the `[health]` settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Counters have been sampled twice. Until then, no findings does not mean healthy.
    pub sampled: bool,
    pub window: Window,
    /// Worst first, and at most [`Self::LISTED`].
    pub findings: Vec<Finding>,
    /// How many findings there are of each severity, listed or not.
    pub errors: usize,
    pub warnings: usize,
    pub notes: usize,
    /// For each node with any finding, listed or not, its ports and their worst severity.
    pub marks: FxHashMap<Guid, Vec<(u8, Severity)>>,
}

impl Health {
    pub const LISTED: usize = 500;

    pub fn of_node(&self, guid: Guid) -> Option<Severity> {
        self.marks.get(&guid)?.iter().map(|&(_, severity)| severity).max()
    }

    pub fn of_port(&self, port: PortId) -> Option<Severity> {
        self.marks.get(&port.guid)?.iter().find(|(number, _)| *number == port.port).map(|&(_, severity)| severity)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// With the first port it identifies a finding from one round to the next.
    pub kind: FindingKind,
    pub severity: Severity,
    /// One line that names both ends, fit for a ticket and safe for a terminal.
    pub message: String,
    /// The port to look at first, then the other end. Empty if it is about the whole subnet.
    pub ports: Vec<PortId>,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The counters that rose, each at the port that counted it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rises: Vec<Rise>,
    /// The damaged directions, each as sender and receiver.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directions: Vec<[PortId; 2]>,
    /// The latest changes of the link, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Transition>,
    /// Some of the ports that stall because of this one, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub victims: Vec<PortId>,
    /// What to try.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rise {
    pub port: PortId,
    pub counter: Counter,
    pub by: u64,
    pub saturated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    #[serde(with = "humantime_serde")]
    pub time: SystemTime,
    pub up: bool,
}

/// The findings over a window of one's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadHealth {
    pub window: Window,
}

/// Samples every port twice, `window` apart, and answers with all findings, worst first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub window: Duration,
}

/// Samples every port once more, and answers with the window of the `[health]` settings and all findings in it.
/// It is for an engine that has been watching.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRecent;

/// Reads the switches' forwarding tables, and looks for missing routes and credit loops.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRoutes;

/// Follows the forwarding tables from one end port to another and back, reading the devices as it goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub from: PortId,
    pub to: PortId,
    /// For the hops' counters.
    pub window: Window,
}

/// Reads one end of a [`Trace`]. It may name a host that has gone, since that is often the very question.
pub fn end_port(fabric: &Fabric, text: &str) -> Result<PortId, String> {
    let lost = || {
        let named = |lost: &&LostPeer| {
            let (name, text) = (lost.name.raw().trim(), text.trim());
            let node = text.strip_suffix(&format!(":{}", lost.port.port)).unwrap_or(text);
            node == name || name.split(' ').next() == Some(node) || node == lost.port.guid.to_string()
        };
        let gone = fabric.ports().filter_map(|(_, port)| port.lost.as_deref());
        gone.filter(|lost| fabric.node_id(lost.port.guid).is_none()).find(named).map(|lost| lost.port)
    };
    let present = fabric.resolve_port(text).map(|port| fabric.id(port));
    // A whole name that has gone wins over a part of another's, as `node1` does over `node10`.
    let is_whole = |port: &PortId| {
        let name = fabric.node_id(port.guid).map(|node| fabric[node].name.raw()).unwrap_or_default();
        name.split(' ').next() == text.trim().split([' ', ':']).next()
    };
    if present.as_ref().is_ok_and(is_whole) { present } else { lost().map_or(present, Ok) }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// In order, ending with the first that fails.
    pub checks: Vec<Verdict>,
    /// As far as the route leads.
    pub forward: Vec<Hop>,
    pub back: Vec<Hop>,
}

impl Path {
    /// The first reason why the two cannot talk.
    pub fn failure(&self) -> Option<&Verdict> {
        self.checks.iter().find(|check| check.passed == Some(false))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// `link`, `lid`, `route`, `return_route` or `partition`.
    pub check: String,
    /// None if it could not be told.
    pub passed: Option<bool>,
    /// Safe for a terminal.
    pub message: String,
    /// Where it failed.
    pub port: Option<PortId>,
}

/// One cable of a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    /// The port that the packet leaves by.
    pub from: PortCounters,
    /// The port that it arrives at.
    pub to: PortCounters,
    pub state: PortState,
    pub rate: Option<Rate>,
}
