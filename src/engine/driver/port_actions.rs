//! What an operator can do to a port. Only these operations take a permit from the write guard.

use super::{Driver, RequestError};
use crate::model::fabric::Node;
use crate::types::{DirectedRoute, Guid, Lid, PhysicalState, PortId, PortNumber, PortState, Rate};

/// A port, and the way to its node.
#[derive(Clone, Copy)]
pub struct LinkEnd<'a> {
    pub node: &'a Node,
    pub number: PortNumber,
    pub route: DirectedRoute,
}

/// A link as one of its ends sees it now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkStatus {
    pub state: PortState,
    pub physical_state: PhysicalState,
    /// Whether packets can cross it, if only SMPs.
    pub is_up: bool,
    /// None unless it has trained.
    pub rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkCommand {
    /// Takes the link down if it is up, and lets it train. It also ends `Disable`.
    Retrain,
    Disable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkCommandError {
    NotSent(RequestError),
    /// The Set may have taken effect all the same.
    Sent(RequestError),
}

impl Driver {
    /// The node that a route leads to, and the port by which it enters.
    pub async fn port_at_end_of(&self, route: DirectedRoute) -> Result<PortId, RequestError> {
        match self {
            Self::InfiniBand(driver) => driver.port_at_end_of(route).await,
            Self::OmniPath(opa) => opa.port_at_end_of(route).await,
        }
    }

    /// The node that answers at a LID.
    pub async fn owner_of_lid(&self, lid: Lid) -> Result<Guid, RequestError> {
        match self {
            Self::InfiniBand(driver) => driver.owner_of_lid(lid).await,
            Self::OmniPath(opa) => opa.owner_of_lid(lid).await,
        }
    }

    pub async fn link_status(&self, end: LinkEnd<'_>) -> Result<LinkStatus, RequestError> {
        match self {
            Self::InfiniBand(driver) => driver.link_status(end).await,
            Self::OmniPath(opa) => opa.link_status(end).await,
        }
    }

    /// One Set, which is never repeated: a second could bounce the link twice.
    pub async fn command_link(&self, end: LinkEnd<'_>, command: LinkCommand) -> Result<(), LinkCommandError> {
        match self {
            Self::InfiniBand(driver) => driver.command_link(end, command).await,
            Self::OmniPath(opa) => opa.command_link(end, command).await,
        }
    }

    /// Zeroes the hardware counters of one port of the node at `lid`.
    pub async fn clear_port_counters(&self, lid: Lid, port: PortNumber) -> Result<(), RequestError> {
        match self {
            Self::InfiniBand(driver) => driver.clear_port_counters(lid, port).await,
            Self::OmniPath(opa) => opa.clear_port_counters(lid, port).await,
        }
    }
}
