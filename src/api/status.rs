//! What the engine is and what it is doing.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::finding::FindingKind;
use crate::types::{Name, PortId, SmState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub origin: Origin,
    /// None for an observer.
    pub sm: Option<SmState>,
    /// No action on a port is possible.
    pub read_only: bool,
    /// The sweep that is running.
    pub progress: Option<Progress>,
    /// The last sweep that succeeded.
    pub last_sweep: Option<SweepReport>,
    /// Why the last sweep failed, or the engine stopped. A good sweep clears it.
    pub failure: Option<String>,
    /// What the SM has noticed and left as it is.
    pub warnings: Vec<Warning>,
    /// What our SA cannot do for the hosts.
    pub sa_warnings: Vec<Warning>,
    pub connection: Connection,
}

impl Status {
    pub fn all_warnings(&self) -> Vec<Warning> {
        [&self.warnings[..], &self.sa_warnings].concat()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub simulated: bool,
    /// `mlx5_0:1`, or the simulated fabric's file or shape, or `demo`.
    pub name: Name,
}

/// How a user reaches the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Connection {
    #[default]
    InProcess,
    Attached,
    /// The daemon has gone, and what is shown is from before.
    Reconnecting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// The `kind` of the finding that it becomes.
    pub kind: FindingKind,
    pub message: String,
    pub ports: Vec<PortId>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: Stage,
    pub started: SystemTime,
    /// Sent by this sweep so far.
    pub packets: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepReport {
    /// Counts from 1.
    pub number: u64,
    pub reason: String,
    /// It read every port, and not only those of switches that report a change.
    pub full: bool,
    /// It was the master's. Any other sweep only rediscovers.
    pub configured: bool,
    pub started: SystemTime,
    pub took: Duration,
    pub stages: Vec<StageReport>,
    /// What it set, such as `("LIDs assigned", 12)`.
    pub done: Vec<(String, u64)>,
    /// What could not be read or set.
    pub problems: Vec<String>,
    /// In a dry run, what would have been set.
    pub planned: Vec<PlannedChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageReport {
    pub stage: Stage,
    pub took: Duration,
    pub packets: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedChange {
    pub port: PortId,
    pub change: String,
}

impl SweepReport {
    pub fn packets(&self) -> u64 {
        self.stages.iter().map(|stage| stage.packets).sum()
    }
}

/// One line, as in the event log.
impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.configured { "configured" } else { "rediscovered" };
        let (seconds, packets) = (self.took.as_secs_f64(), self.packets());
        write!(
            f,
            "sweep {} ({}) {kind} the fabric in {seconds:.3} s with {packets} packets",
            self.number, self.reason
        )?;
        for (what, count) in &self.done {
            write!(f, "; {what}: {count}")?;
        }
        match &self.problems[..] {
            [] => Ok(()),
            [only] => write!(f, "; {only}"),
            [first, ..] => write!(f, "; {first}, and more problems"),
        }
    }
}
