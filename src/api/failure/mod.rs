//! Why a request could not be met. `Display` words it for the operator.

mod action;
mod console;
mod counters;
mod device;
mod host;
mod memory;
mod reload;
mod report;
mod sa;

use serde::{Deserialize, Serialize};

pub use crate::model::sweep::SweepFailure;
pub use action::*;
pub use console::*;
pub use counters::*;
pub use device::*;
pub use host::*;
pub use memory::*;
pub use reload::*;
pub use report::*;
pub use sa::*;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Action(#[from] ActionFailure),
    #[error(transparent)]
    Counters(#[from] CountersFailure),
    #[error(transparent)]
    Device(#[from] DeviceFailure),
    #[error(transparent)]
    Host(#[from] HostFailure),
    #[error(transparent)]
    Memory(#[from] MemoryFailure),
    #[error(transparent)]
    Sa(#[from] SaFailure),
    #[error(transparent)]
    Sweep(#[from] SweepFailure),
    #[error(transparent)]
    Reload(#[from] ReloadFailure),
    #[error(transparent)]
    Report(#[from] ReportFailure),
    #[error(transparent)]
    Console(#[from] ConsoleFailure),
}
