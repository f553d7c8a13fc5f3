//! Why the simulator cannot do what it was asked.

use crate::types::{Guid, PortId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SimError {
    #[error("the simulated fabric has no node {0}")]
    NoNode(Guid),
    #[error("the simulated fabric has no port {0}")]
    NoPort(PortId),
    /// A mistake in a topology, a scenario or a command, for its author to read.
    #[error("{0}")]
    Invalid(String),
}

impl SimError {
    pub(super) fn invalid(why: impl Into<String>) -> Self {
        Self::Invalid(why.into())
    }
}
