//! A fabric as a file or a shape describes it.

use crate::wire::smp::NodeType;
use crate::wire::{Guid, Lid, Name, PortId, PortNumber, Rate};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub nodes: Vec<Node>,
    /// Each cable once.
    pub cables: Vec<Cable>,
    /// The port from which the fabric was seen.
    pub origin: Option<PortId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: NodeType,
    pub guid: Guid,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    pub description: Name,
    pub port_count: PortNumber,
    pub enhanced_port0: bool,
    /// A switch's port 0, or the cabled ports of an adapter or router.
    pub end_ports: Vec<EndPort>,
}

/// A port that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndPort {
    pub number: PortNumber,
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cable {
    pub a: PortId,
    pub b: PortId,
    /// None if the file does not say.
    pub rate: Option<Rate>,
}
