//! Known faults: muting them for a time, and forgetting what was removed on purpose.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::health::Muting;
use crate::model::fabric::LostCable;
use crate::model::finding::{FindingKind, Severity};
use crate::types::{Name, PortId};

super::requests!(Mutes {
    AddMute => Mute [writes],
    Unmute => Vec<Mute> [writes],
    ListMutes => Vec<Mute>,
    Forget => Vec<LostCable> [writes],
});

/// The faults of a link that keeps failing turn into each other, without it getting any worse.
const KINDS_OF_OUTAGE: [FindingKind; 5] = [
    FindingKind::LinkDown,
    FindingKind::Bounced,
    FindingKind::Flapping,
    FindingKind::RepeatedDowns,
    FindingKind::Quarantined,
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MuteTarget {
    Kind(FindingKind),
    /// In order. Port 0 stands for a switch as a whole.
    Ports(Vec<PortId>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    pub target: MuteTarget,
    /// The target as the operator named it.
    pub label: String,
    pub since: SystemTime,
    pub until: SystemTime,
    pub user: Name,
    pub reason: Name,
    /// The faults that it covered when it began. If there were none, it covers whatever comes, as during maintenance.
    pub baselines: Vec<Baseline>,
}

/// How bad a fault is, or was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub kind: FindingKind,
    /// The least of its ports. With the kind it tells the fault from others.
    pub port: Option<PortId>,
    pub severity: Severity,
    /// In the fault's own measure. For a mute it is the most that still counts as no worse.
    pub extent: f64,
}

impl MuteTarget {
    pub fn of_ports(mut ports: Vec<PortId>) -> Self {
        ports.sort_unstable();
        ports.dedup();
        Self::Ports(ports)
    }

    pub fn ports(&self) -> &[PortId] {
        match self {
            Self::Kind(_) => &[],
            Self::Ports(ports) => ports,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self == other || self.ports().iter().any(|port| other.ports().binary_search(port).is_ok())
    }

    /// Whether a finding is about it. Muting one cable does not hide the loss of a switch or a rail that it is part of.
    pub fn covers(&self, kind: FindingKind, ports: &[PortId]) -> bool {
        let is_named = |port: &PortId| self.ports().binary_search(port).is_ok();
        match (self, ports) {
            (Self::Kind(muted), _) => *muted == kind,
            (_, [switch, ..]) if switch.port == 0 => ports.iter().filter(|port| port.port == 0).all(is_named),
            _ if kind == FindingKind::MissingRail => ports.iter().all(is_named),
            _ => ports.iter().any(is_named),
        }
    }
}

impl From<&Mute> for Muting {
    fn from(mute: &Mute) -> Self {
        Self { user: mute.user.clone(), reason: mute.reason.clone(), until: mute.until }
    }
}

impl Mute {
    /// Whether it covers a fault, and the fault is no worse than it was.
    pub fn silences(&self, fault: Baseline, ports: &[PortId]) -> bool {
        if !self.target.covers(fault.kind, ports) {
            return false;
        }
        let is_same = |then: &&Baseline| then.kind == fault.kind && then.port.is_none_or(|port| ports.contains(&port));
        if let Some(then) = self.baselines.iter().find(is_same) {
            return fault.severity <= then.severity && fault.extent <= then.extent;
        }
        let Some(worst) = self.baselines.iter().map(|then| then.severity).max() else { return true };
        let was_failing = |then: &Baseline| {
            KINDS_OF_OUTAGE.contains(&then.kind) && then.port.is_some_and(|port| ports.contains(&port))
        };
        let is_expected = matches!(self.target, MuteTarget::Kind(_))
            || (KINDS_OF_OUTAGE.contains(&fault.kind) && self.baselines.iter().any(was_failing));
        fault.severity < worst || (fault.severity == worst && is_expected)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddMute {
    pub target: MuteTarget,
    pub label: String,
    pub lasts: Duration,
    pub reason: String,
    /// The daemon fills this in from the socket. None is the engine's own user.
    pub user: Option<String>,
}

impl AddMute {
    pub const LONGEST: Duration = Duration::from_secs(366 * 86_400);
}

/// Ends the mutes that overlap the target, and answers with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmute {
    pub target: MuteTarget,
    pub user: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListMutes;

/// Expects the lost cables at these ports no longer, and answers with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forget {
    pub ports: Vec<PortId>,
    pub user: Option<String>,
}
