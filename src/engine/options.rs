//! What an engine is started with.

use std::path::PathBuf;
use std::sync::Arc;

use super::driver::Access;
use crate::api::status::Origin;
use crate::config::Config;
use crate::sim::Simulator;
use crate::transport::Transport;
use crate::transport::capture::Capture;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Watches, and allows no action.
    ReadOnly,
    /// Watches, and carries out confirmed actions.
    Observer,
    Manager,
    /// Works out what a manager would set, and sets nothing.
    DryRun,
}

impl Role {
    pub(super) fn access(self) -> Access {
        match self {
            Self::ReadOnly | Self::DryRun => Access::ReadOnly,
            Self::Observer => Access::Watch,
            Self::Manager => Access::Manage,
        }
    }
}

pub struct Options {
    /// The engine puts the write guard in front of it.
    pub transport: Arc<dyn Transport>,
    pub origin: Origin,
    pub role: Role,
    /// It sweeps, collects and records by itself. Otherwise, as for a subcommand, it does only what it is asked.
    pub continuous: bool,
    pub config: Config,
    /// Where this fabric's state is stored. Simulated and real fabrics get different folders.
    pub state_dir: Option<PathBuf>,
    /// The fabric behind `transport`, for injecting faults. Whoever made it also runs it.
    pub simulator: Option<Simulator>,
    /// The capture that `transport` passes through.
    pub capture: Option<Arc<Capture>>,
    /// Where to serve /metrics.
    pub metrics: Option<std::net::TcpListener>,
}

impl Options {
    /// A continuous engine with default settings that stores nothing.
    pub fn new(transport: Arc<dyn Transport>, origin: Origin, role: Role) -> Self {
        Self {
            transport,
            origin,
            role,
            continuous: true,
            config: Config::default(),
            state_dir: None,
            simulator: None,
            capture: None,
            metrics: None,
        }
    }
}
