//! The burn-in report: whether a fabric, or a part of it, has kept within stated limits over a span of its history.

mod json;
mod markdown;
mod words;

use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::coverage::BlindSpot;
use super::health::{FindingKind, Rise};
use super::status::Origin;
use crate::model::phy::{Concern, Limit, Measure, ModuleId};
use crate::types::{PortId, Rate};

super::requests!(Report {
    MakeReport => Report,
});

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeReport {
    pub terms: Terms,
    /// A plan's file with its text, since a daemon reads no file for its clients.
    pub plan: Option<(PathBuf, String)>,
}

/// What is to be judged, and by which limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub since: SystemTime,
    /// None is the present.
    pub until: Option<SystemTime>,
    /// A hostlist.
    pub hosts: Option<String>,
    /// Both are for one cable in the whole span.
    pub most_errors: u64,
    pub most_downs: u64,
}

impl Terms {
    /// The whole fabric until now, with no error allowed.
    pub fn since(since: SystemTime) -> Self {
        Self { since, until: None, hosts: None, most_errors: 0, most_downs: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub origin: Origin,
    pub terms: Terms,
    pub plan: Option<PathBuf>,
    /// What the history really covers of the span.
    pub span: Range<SystemTime>,
    pub covered: Covered,
    pub gaps: Vec<Gap>,
    /// Each limit that some link's bit error rate was held to.
    pub rate_limits: Vec<RateLimit>,
    /// Those with the most evidence first.
    pub cables: Vec<BadCable>,
    /// What fails, and is not known to be a cable's fault.
    pub faults: Vec<Fault>,
    /// What happened, and fails nothing.
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub hosts: usize,
    pub switches: usize,
    pub cables: usize,
    /// The ends of cables whose bit errors were counted within the span, and for how long at the least.
    pub measured_ends: usize,
    pub measured_for: Option<Duration>,
    /// Over the cables, each by its busier direction. From 0 to 1.
    pub mean_load: Option<f32>,
}

/// What the verdict does not speak of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gap {
    /// The history starts after the span does, or ends before it.
    Before(SystemTime),
    After(SystemTime),
    OtherCables(usize),
    NoPlan,
    UnmeasuredEnds(usize),
    /// Their rates after FEC have too few bits behind them to clear the link.
    BrieflyMeasuredEnds(usize),
    IdleCables(usize),
    /// Congestion, discards and the like, which depend on the jobs.
    Traffic,
    Routes,
    Blind(BlindSpot),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateLimit {
    pub measure: Measure,
    pub limit: Limit,
    pub ends: usize,
}

/// One row of the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    Errors,
    LinkDowns,
    BitErrors,
    LightAndHeat,
    Links,
    Cabling,
    Devices,
    Subnet,
    Counted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BadCable {
    pub ends: [CableEnd; 2],
    /// None if it is down.
    pub rate: Option<Rate>,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CableEnd {
    pub port: PortId,
    pub node: String,
    /// What the box says beside the port, if that is not its number.
    pub label: Option<String>,
    pub module: Option<ModuleId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub evidence: Evidence,
    pub ports: Vec<PortId>,
}

/// A field named `port`, `link` or `node` is a label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    Errors {
        port: String,
        rises: Vec<Rise>,
    },
    /// `times` has the latest of those that a sweep saw.
    Downs {
        link: String,
        count: u64,
        times: Vec<SystemTime>,
        /// It is its host's only link.
        may_be_restart: bool,
    },
    SwitchRestarts {
        node: String,
        count: u64,
    },
    /// Over the whole span.
    BitErrors {
        port: String,
        concern: Concern,
    },
    Uncounted {
        port: String,
    },
    Saturated {
        port: String,
    },
    /// At the end of the span.
    Finding {
        kind: FindingKind,
        criterion: Criterion,
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    HostRestarts {
        host: String,
        count: u64,
    },
    TakenDown {
        link: String,
        count: u64,
    },
    /// What its port counted before then is left out.
    Replaced {
        link: String,
        at: SystemTime,
    },
    Note {
        message: String,
    },
}

impl Criterion {
    pub const ALL: [Self; 9] = [
        Self::Errors,
        Self::LinkDowns,
        Self::BitErrors,
        Self::LightAndHeat,
        Self::Links,
        Self::Cabling,
        Self::Devices,
        Self::Subnet,
        Self::Counted,
    ];
}

impl Evidence {
    pub fn criterion(&self) -> Criterion {
        match self {
            Self::Errors { .. } => Criterion::Errors,
            Self::Downs { .. } | Self::SwitchRestarts { .. } => Criterion::LinkDowns,
            Self::BitErrors { .. } => Criterion::BitErrors,
            Self::Uncounted { .. } | Self::Saturated { .. } => Criterion::Counted,
            Self::Finding { criterion, .. } => *criterion,
        }
    }
}

impl Report {
    pub fn passes(&self) -> bool {
        self.cables.is_empty() && self.faults.is_empty()
    }

    /// How many cables and other things fail it.
    pub fn failures(&self, criterion: Criterion) -> usize {
        let fails = |evidence: &Evidence| evidence.criterion() == criterion;
        let cables = self.cables.iter().filter(|cable| cable.evidence.iter().any(fails));
        cables.count() + self.faults.iter().filter(|fault| fails(&fault.evidence)).count()
    }

    /// Whether there was anything to hold against it. Otherwise it is neither passed nor failed.
    pub fn has_judged(&self, criterion: Criterion) -> bool {
        let needs_readings = matches!(criterion, Criterion::BitErrors | Criterion::LightAndHeat);
        !needs_readings || self.covered.measured_ends > 0 || self.failures(criterion) > 0
    }
}
