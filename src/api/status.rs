//! What the engine is and what it is doing.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::model::finding::FindingKind;
pub use crate::model::standing::Standing;
pub use crate::model::sweep::{PlannedChange, Stage, StageReport, SweepProblem, SweepReport, Work};
use crate::types::{FabricKind, Name, PortId, SmState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub origin: Origin,
    /// Of the fabric that our port is on. It is known before the first sweep.
    pub kind: FabricKind,
    /// None for an observer.
    pub sm: Option<SmState>,
    /// Why our SM is in that state.
    pub standing: Option<Standing>,
    /// No action on a port is possible.
    pub read_only: bool,
    /// The sweep that is running.
    pub progress: Option<Progress>,
    /// The last sweep that succeeded.
    pub last_sweep: Option<SweepReport>,
    /// Why the last sweep failed, or the engine stopped. A good sweep clears it.
    pub failure: Option<Failure>,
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
pub struct Progress {
    pub stage: Stage,
    pub started: SystemTime,
    /// Sent by this sweep so far.
    pub packets: u64,
}
