//! Faults on a simulated fabric.

use serde::{Deserialize, Serialize};

pub use crate::formats::scenario::{Offer, Step};
use crate::types::{Guid, PortNumber};

super::requests!(Sim {
    ListFaults => Vec<Offer>,
    ListRepairs => Vec<Offer>,
    Inject => String [writes],
});

/// Asks what can be done to a port and its node. With no port, a host's cable is meant, or a switch alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListFaults {
    pub node: Guid,
    pub port: Option<PortNumber>,
}

/// Asks for the faults that are in force, each with the step that ends it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListRepairs;

/// Takes an offer's step. The answer says what was done, as does the event log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inject(pub Step);
