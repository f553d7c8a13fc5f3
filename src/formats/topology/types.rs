//! The nodes and cables of a topology, whatever form it came in.

use rustc_hash::FxHashMap;

use crate::types::faceplate::Faceplate;
use crate::types::{Guid, Lid, Name, NodeType, PortId, PortNumber, Rate};
use crate::wire::ib::smp::NodeInfo;

/// Four times as many as a subnet has LIDs.
pub const MOST_NODES: usize = 200_000;
/// Of all nodes together. The largest subnet has 236,000.
pub const MOST_PORTS: usize = 4_000_000;
/// PortInfo's LMC field has three bits.
pub const HIGHEST_LMC: u8 = 7;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub nodes: Vec<Node>,
    /// Each cable once.
    pub cables: Vec<Cable>,
    /// The port from which the fabric was seen.
    pub origin: Option<PortId>,
    /// The ports that discovery could not see past. If there are any, the topology is partial.
    pub unexplored: Vec<PortId>,
    pub identity: Identity,
}

/// What tells the nodes of a file apart. The GUIDs that it does not give are made up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    #[default]
    NodeGuids,
    /// `ibnetdiscover -p` knows an adapter only by its ports.
    PortGuids,
    /// ibsim's short form has no GUIDs at all.
    Names,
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

impl Topology {
    /// For each cabled port, the other end and the rate.
    pub fn peers(&self) -> FxHashMap<PortId, (PortId, Option<Rate>)> {
        self.cables.iter().flat_map(|&Cable { a, b, rate }| [(a, (b, rate)), (b, (a, rate))]).collect()
    }

    pub fn nodes_by_guid(&self) -> FxHashMap<Guid, &Node> {
        self.nodes.iter().map(|node| (node.guid, node)).collect()
    }
}

impl Node {
    /// A node of no known make, with no end port yet.
    pub fn new(kind: NodeType, guid: Guid, description: Name, port_count: PortNumber) -> Self {
        Self {
            kind,
            guid,
            system_guid: guid,
            vendor_id: 0,
            device_id: 0,
            description,
            port_count,
            enhanced_port0: false,
            end_ports: Vec::new(),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    pub fn faceplate(&self) -> Option<Faceplate> {
        if self.is_switch() {
            Faceplate::of_switch(self.device_id, self.port_count, self.description.raw())
        } else {
            None
        }
    }

    /// Whether it is a SHARP aggregation node, which is part of a switch.
    pub fn is_internal(&self) -> bool {
        let info = NodeInfo { node_type: self.kind, device_id: self.device_id, ..NodeInfo::default() };
        info.is_aggregation_node()
            || (self.kind == NodeType::CA && self.description.raw().ends_with("Aggregation Node"))
    }

    /// The port that holds the address of port `number`.
    pub fn end_port(&self, number: PortNumber) -> Option<&EndPort> {
        self.end_ports.iter().find(|port| port.number == number || self.is_switch())
    }
}
