//! Findings, and the path between two ports.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::counters::{PortCounters, Window};
use super::coverage::Coverage;
use crate::model::fabric::{Fabric, LostPeer};
pub use crate::model::finding::{Area, FindingKind, Severity};
pub use crate::model::problem::Rise;
use crate::types::name::printable;
use crate::types::{Guid, PortId, PortNumber, PortState, Rate};
use crate::types::{Name, time};

super::requests!(Health {
    ReadHealth => Health,
    Check => Checked,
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
    /// Faults that an operator has muted. They are in none of the other counts, lists or marks.
    pub muted: usize,
    pub muted_findings: Vec<Finding>,
    pub coverage: Coverage,
    /// For each node with a warning or an error, its ports and their kinds of findings.
    pub kinds: FxHashMap<Guid, Vec<(PortNumber, FindingKind)>>,
    /// For each node with any finding, listed or not, its ports and their worst severity.
    pub marks: FxHashMap<Guid, Vec<(PortNumber, Severity)>>,
}

impl Health {
    pub const LISTED: usize = 500;

    /// Counts and marks a finding. The worst must come first.
    pub fn count(&mut self, kind: FindingKind, severity: Severity, ports: &[PortId]) {
        match severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
            Severity::Note => self.notes += 1,
        }
        for port in ports {
            let marks = self.marks.entry(port.guid).or_default();
            if marks.iter().all(|&(number, _)| number != port.port) {
                marks.push((port.port, severity));
            }
            if severity > Severity::Note {
                self.kinds.entry(port.guid).or_default().push((port.port, kind));
            }
        }
    }

    pub fn kinds_at(&self, port: PortId) -> impl Iterator<Item = FindingKind> {
        let of_node = self.kinds.get(&port.guid).into_iter().flatten();
        of_node.filter(move |(number, _)| *number == port.port).map(|&(_, kind)| kind)
    }

    pub fn of_node(&self, guid: Guid) -> Option<Severity> {
        self.marks.get(&guid)?.iter().map(|&(_, severity)| severity).max()
    }

    pub fn of_port(&self, port: PortId) -> Option<Severity> {
        self.marks.get(&port.guid)?.iter().find(|(number, _)| *number == port.port).map(|&(_, severity)| severity)
    }
}

/// A finding as users get it. The engine works with [`Problem`](crate::model::problem::Problem), and words it last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// With the first port it identifies a finding from one round to the next.
    pub kind: FindingKind,
    pub severity: Severity,
    /// One line that names both ends, fit for a ticket and safe for a terminal.
    pub message: String,
    /// The port to look at first, then the other end. Empty if it is about the whole subnet.
    pub ports: Vec<PortId>,
    /// Of the nodes that `ports` and `evidence` name.
    pub names: BTreeMap<Guid, Name>,
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub muted: Option<Muting>,
}

/// Who has muted a finding, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Muting {
    pub user: Name,
    pub reason: Name,
    #[serde(with = "humantime_serde")]
    pub until: SystemTime,
}

impl fmt::Display for Muting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "muted by {} until {}: {}", self.user, time::stamp(self.until), self.reason)
    }
}

impl Finding {
    /// With the severity and the advice of its kind.
    pub fn new(kind: FindingKind, message: &str, ports: Vec<PortId>) -> Self {
        let evidence = Evidence { advice: kind.spec().advice.into(), ..Evidence::default() };
        Self {
            kind,
            severity: kind.spec().severity,
            message: printable(message).into_owned(),
            ports,
            names: BTreeMap::new(),
            evidence,
            muted: None,
        }
    }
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

/// Asks for all findings, or for those that touch some hosts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    /// Every port is sampled twice, this far apart. Without it, an engine that has been watching goes by the window
    /// of the `[health]` settings.
    pub window: Option<Duration>,
    /// A hostlist. An engine that has been watching answers for these at once, and sends no packet.
    pub hosts: Option<String>,
}

impl Check {
    /// For an engine that has not been watching.
    pub const DEFAULT_WINDOW: Duration = Duration::from_secs(5);

    pub fn over(window: Duration) -> Self {
        Self { window: Some(window), hosts: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// Worst first, with the notes.
    pub findings: Vec<Finding>,
    pub muted: Vec<Finding>,
    pub coverage: Coverage,
}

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
    let present = fabric.resolve_port(text).map(|port| fabric.id(port));
    if present.as_ref().is_ok_and(|&port| is_whole_name(fabric, port, text.trim())) {
        return present;
    }
    // A whole name that has gone wins over a part of another's, as `node1` does over `node10`.
    let lost_peers = fabric.ports().filter_map(|(_, port)| port.lost.as_deref());
    let mut departed = lost_peers.filter(|lost| fabric.node_id(lost.port.guid).is_none());
    match departed.find(|lost| names_lost_peer(text.trim(), lost)) {
        Some(lost) => Ok(lost.port),
        None => present,
    }
}

/// Whether `text` starts with the whole first word of the node's name.
fn is_whole_name(fabric: &Fabric, port: PortId, text: &str) -> bool {
    let name = fabric.node_id(port.guid).map(|node| fabric[node].name.raw()).unwrap_or_default();
    name.split(' ').next() == text.split([' ', ':']).next()
}

fn names_lost_peer(text: &str, lost: &LostPeer) -> bool {
    let name = lost.name.raw().trim();
    let node = text.strip_suffix(&format!(":{}", lost.port.port)).unwrap_or(text);
    node == name || name.split(' ').next() == Some(node) || node == lost.port.guid.to_string()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// In order, ending with the first that fails.
    pub checks: Vec<Verdict>,
    /// As far as the route leads.
    pub forward: Vec<Hop>,
    pub back: Vec<Hop>,
    /// What is wrong with the cables on the way, though packets pass.
    pub findings: Vec<Finding>,
}

impl Path {
    /// The first reason why the two cannot talk.
    pub fn failure(&self) -> Option<&Verdict> {
        self.checks.iter().find(|check| check.passed == Some(false) && check.check != PathCheck::Cables)
    }

    /// None if that could not be told.
    pub fn is_reachable(&self) -> Option<bool> {
        if self.failure().is_some() {
            return Some(false);
        }
        (self.has_passed(PathCheck::Route) && self.has_passed(PathCheck::ReturnRoute)).then_some(true)
    }

    pub fn has_passed(&self, check: PathCheck) -> bool {
        self.checks.iter().any(|verdict| verdict.check == check && verdict.passed == Some(true))
    }
}

/// What a trace checks, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathCheck {
    Link,
    Lid,
    Route,
    ReturnRoute,
    Partition,
    /// It alone can fail while the two still talk.
    Cables,
}

impl fmt::Display for PathCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Link => "link",
            Self::Lid => "lid",
            Self::Route => "route",
            Self::ReturnRoute => "return route",
            Self::Partition => "partition",
            Self::Cables => "cables",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub check: PathCheck,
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
