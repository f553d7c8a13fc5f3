//! What has happened on fabtop's own host: to its adapter, settings, files and simulator.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::adapter::AdapterEvent;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostEvent {
    Adapter(AdapterEvent),
    /// The engine has stopped, because its port is gone for good.
    PortClosed {
        cause: String,
    },
    /// The engine has stopped, because of a bug.
    TaskFailed(TaskFailure),
    NotStored {
        file: PathBuf,
        cause: String,
    },
    StoredAgain {
        file: PathBuf,
    },
    /// The capture's own account of why its file has stopped growing.
    CaptureStopped {
        cause: String,
    },
    /// An operator has had the simulator take a step. The simulator words it, as it does a scenario's.
    Injected {
        step: String,
    },
    ScenarioStep {
        step: String,
    },
    ScenarioStepFailed {
        cause: String,
    },
    /// More steps came at once than the simulator's journal holds.
    ScenarioStepsMissed {
        count: u64,
    },
}

impl fmt::Display for HostEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Adapter(event) => event.fmt(f),
            Self::PortClosed { cause } | Self::CaptureStopped { cause } => f.write_str(cause),
            Self::TaskFailed(failure) => write!(f, "the engine has stopped: {failure}"),
            Self::NotStored { file, cause } => {
                write!(f, "{}: cannot store it: {cause}; fabtop keeps trying", file.display())
            }
            Self::StoredAgain { file } => write!(f, "{}: stored again", file.display()),
            Self::Injected { step } => write!(f, "simulated: {step}"),
            Self::ScenarioStep { step } => write!(f, "scenario: {step}"),
            Self::ScenarioStepFailed { cause } => write!(f, "scenario: {cause}"),
            Self::ScenarioStepsMissed { count } => write!(f, "scenario: {count} steps at once"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TaskFailure {
    #[error("a task panicked: {message}")]
    Panicked { message: String },
    #[error("{0} has ended")]
    Ended(EssentialTask),
}

/// The tasks that an engine cannot do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EssentialTask {
    Sweeper,
    Responder,
    Election,
    Sa,
    CounterRounds,
}

impl fmt::Display for EssentialTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sweeper => "the task that sweeps",
            Self::Responder => "the task that answers traps and other SMs",
            Self::Election => "the task that polls the master",
            Self::Sa => "the subnet administrator",
            Self::CounterRounds => "the task that reads counters",
        })
    }
}
