//! The account of a sweep: its stages, what it set, and what went wrong.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::fabric::{DeviceError, GapReason, Step};
use super::standing::Obstacle;
use crate::types::{Lid, PortId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepReport {
    /// Counts from 1.
    pub number: u64,
    /// What started it, for people.
    pub reason: String,
    /// It read every port, and not only those of switches that report a change.
    pub full: bool,
    /// It was the master's. Any other sweep only rediscovers.
    pub configured: bool,
    pub started: SystemTime,
    pub took: Duration,
    pub stages: Vec<StageReport>,
    pub done: Vec<(Work, u64)>,
    pub problems: Vec<SweepProblem>,
    /// In a dry run, what would have been set.
    pub planned: Vec<PlannedChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Discover,
    Elect,
    AssignLids,
    ConfigurePorts,
    Partitions,
    Route,
    Program,
    Arm,
    Activate,
    Publish,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageReport {
    pub stage: Stage,
    pub took: Duration,
    pub packets: u64,
}

/// What a sweep counts of the things that it sets. The names that serde gives are the keys in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    LidsAssigned,
    PortsConfigured,
    PKeyBlocksWritten,
    PortsArmed,
    QosTablesWritten,
    PortsActivated,
    ForwardingBlocksWritten,
}

/// What a sweep could not read or set. A `port` is named as it was then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SweepProblem {
    #[error("{port}: {why}")]
    Unknown { port: String, why: GapReason },
    #[error("could not {step} {port}: {why}")]
    StepFailed { step: Step, port: String, why: DeviceError },
    #[error("{port}: no LID is left for it up to {top}")]
    NoLidLeft { port: String, top: Lid },
    #[error("{port}: no room for {count} of its P_Keys")]
    NoRoomForPKeys { port: String, count: usize },
    #[error("{port} was taken down: it holds P_Keys that it must not, and its switch cannot stop it using them")]
    TakenDown { port: String },
    #[error("an SM with these settings would not take this fabric: {0}")]
    WouldNotManage(Obstacle),
    #[error("and {0} more")]
    More(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedChange {
    pub port: PortId,
    pub change: String,
    pub kinds: Vec<ChangeKind>,
}

macro_rules! kinds {
    ($($name:ident: $title:literal, $harm:expr;)*) => {
        /// In the order in which a summary lists them. The names that serde gives are those in JSON.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum ChangeKind {
            $($name,)*
        }

        impl ChangeKind {
            pub fn title(self) -> &'static str {
                match self { $(Self::$name => $title,)* }
            }

            /// None if running traffic does not notice it.
            pub fn harm(self) -> Option<&'static str> {
                match self { $(Self::$name => $harm,)* }
            }
        }
    };
}

kinds! {
    LinkTakenDown: "an Active link is taken down", Some("all traffic on it stops");
    AddressChanged: "an Active port gets another LID, LMC or prefix", Some("its connections break");
    PKeysTaken: "an Active port loses a P_Key, or has it moved", Some("its connections in that partition break");
    RoutesMoved: "a switch's routes move", Some("packets under way may be reordered or lost, and are sent again");
    LanesChanged: "an Active port gets another SL-to-VL map", Some("packets may be reordered, and VL15 drops them");
    SharesChanged: "an Active port shares its link otherwise", Some("some VLs get less bandwidth");
    AddressGiven: "a port gets its LID or prefix", None;
    ManagerNamed: "a port is told where the SM is", None;
    MKey: "a port gets its M_Key, or another protection", None;
    Buffers: "a link that is not up gets its MTU and VLs", None;
    Timeouts: "timeouts, lifetimes and error thresholds", None;
    PKeysGiven: "a P_Key table is written", None;
    Enforcement: "a switch's port starts or stops checking P_Keys", None;
    Qos: "QoS of a port that carries no data", None;
    SwitchSettings: "a switch's top LID or packet lifetime", None;
    RoutesAdded: "a switch gains routes, or drops dead ones", None;
    LinkBroughtUp: "a port is brought up", None;
}

/// Why a sweep ended before its last stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SweepFailure {
    #[error("our own port cannot be read: {}", GapReason::SwitchUnread(.0.clone()))]
    OwnPortUnread(DeviceError),
    #[error("our own port {port} is down")]
    OwnPortDown { port: String },
    #[error("our own port {port} reaches no neighbour")]
    NoNeighbour { port: String },
    #[error("could not {step} our own port: {why}")]
    OwnPortNotSet { step: Step, why: DeviceError },
    #[error("this port cannot send SMPs, so it cannot be a subnet manager; see `fabtop doctor`")]
    NoSmps,
    #[error("cannot be a subnet manager on this port: {why}")]
    NotAnnounced { why: String },
    #[error("{master} is the master SM, so nothing was configured")]
    MasterExists { master: String },
    #[error("{master} may still be the master SM, though it does not answer, so nothing was configured")]
    MasterMayExist { master: String },
    #[error("nothing was configured: {0}")]
    CannotManage(Obstacle),
    #[error("no routes could be computed, so the last good tables stay: {why}")]
    NoRoutes { why: String },
    #[error("our port cannot send SMPs, and the SA gives no {record}: {why}")]
    SaGivesNoRecords { record: String, why: String },
    #[error("our port cannot send SMPs, and the SA has no record of it")]
    UnknownToSa,
    #[error("the engine has stopped")]
    Stopped,
}

impl SweepReport {
    /// Whether every switch has taken its routes.
    pub fn has_set_routes(&self) -> bool {
        let may_leave_routes = |problem: &SweepProblem| {
            matches!(problem, SweepProblem::StepFailed { step: Step::Program, .. } | SweepProblem::More(_))
        };
        !self.problems.iter().any(may_leave_routes)
    }

    pub fn packets(&self) -> u64 {
        self.stages.iter().map(|stage| stage.packets).sum()
    }
}

/// One line, as in the event log.
impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.configured { "configured" } else { "rediscovered" };
        write!(f, "sweep {} ({}) {verb} the fabric", self.number, self.reason)?;
        write!(f, " in {:.3} s with {} packets", self.took.as_secs_f64(), self.packets())?;
        for (work, count) in &self.done {
            write!(f, "; {work}: {count}")?;
        }
        match &self.problems[..] {
            [] => Ok(()),
            [only] => write!(f, "; {only}"),
            [first, ..] => write!(f, "; {first}, and more problems"),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discover => "discover",
            Self::Elect => "elect",
            Self::AssignLids => "assign LIDs",
            Self::ConfigurePorts => "configure ports",
            Self::Partitions => "partitions",
            Self::Route => "route",
            Self::Program => "program",
            Self::Arm => "arm",
            Self::Activate => "activate",
            Self::Publish => "publish",
        })
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LidsAssigned => "LIDs assigned",
            Self::PortsConfigured => "ports configured",
            Self::PKeyBlocksWritten => "P_Key blocks written",
            Self::PortsArmed => "ports armed",
            Self::QosTablesWritten => "QoS tables written",
            Self::PortsActivated => "ports activated",
            Self::ForwardingBlocksWritten => "forwarding blocks written",
        })
    }
}
