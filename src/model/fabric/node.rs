//! Nodes and their ports. What only the subnet manager needs stays in the engine; a console gets the rest.

use std::sync::Arc;
use std::time::SystemTime;

use petgraph::graph::NodeIndex;
use serde::{Deserialize, Serialize};

use super::features::FeatureSet;
use super::readings::{Description, Identity, LinkReport, PortReading, Raw, SwitchReading};
use super::reasons::{Drain, Exclusion};
use super::setup::{MKeyState, PortCapabilities, PortSetup, SwitchSetup};
use crate::types::description;
use crate::types::faceplate::Faceplate;
use crate::types::link::Abilities;
use crate::types::{
    DirectedRoute, Guid, Lid, Name, NodeType, PKey, PhysicalState, PortId, PortNumber, PortState, Rate,
};

/// A node's place in one snapshot. A [`Guid`] lasts.
pub type NodeId = NodeIndex<u32>;

/// A port's place in one snapshot. A [`PortId`] lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortRef {
    pub node: NodeId,
    pub number: PortNumber,
}

impl PortRef {
    pub fn new(node: NodeId, number: PortNumber) -> Self {
        Self { node, number }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeType,
    /// From the name map, or else the description.
    pub name: Name,
    pub description: Name,
    /// Another node has the same name, so its label comes with its GUID.
    pub has_namesake: bool,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// A SHARP aggregation node: part of a switch, and no host's adapter.
    pub internal: bool,
    pub enhanced_port0: bool,
    /// 1 for a leaf, 2 for a spine, 3 for a core. 0 for a node that is no switch.
    pub tier: u8,
    /// It no longer answers though its link is still Active. What is known of it is from before.
    pub stale: bool,
    /// Indexed by number. Only a switch has a port 0; on other nodes that entry is a filler.
    pub ports: Vec<Port>,
    #[serde(skip)]
    pub route: DirectedRoute,
    /// How many P_Keys each of its end ports holds.
    #[serde(skip)]
    pub pkey_capacity: u16,
    #[serde(skip)]
    pub switch: SwitchSetup,
    #[serde(skip)]
    pub raw: RawNode,
}

#[derive(Clone, Debug, Default)]
pub struct RawNode {
    /// As read through the port by which the node was first reached.
    pub identity: Raw,
    pub description: Raw,
    pub switch: Raw,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub number: PortNumber,
    /// Whether it has been read. If not, its state and rate mean nothing.
    pub known: bool,
    /// The port's own GUID, LID and LMC. All are zero on a switch, but for port 0.
    pub guid: Guid,
    /// While the SM configures, this is the LID that the port is to get, and `setup.lid` the one that it holds.
    pub lid: Lid,
    pub lmc: u8,
    pub state: PortState,
    pub physical_state: PhysicalState,
    /// None while the link is down, whatever the device reports.
    pub rate: Option<Rate>,
    pub abilities: Abilities,
    pub mtu_bytes: Option<u16>,
    /// Omni-Path only.
    pub link: Option<LinkReport>,
    pub peer: Option<PortRef>,
    /// Who was at the other end before the link went down.
    pub lost: Option<Box<LostPeer>>,
    /// Why the SM keeps routes off this port's cable.
    pub excluded: Option<Box<Exclusion>>,
    pub drain: Option<Drain>,
    /// Its link is down, but bounces so often that the routes to the adapter beyond it are left in place.
    #[serde(skip)]
    pub keeps_routes: bool,
    #[serde(skip)]
    pub setup: PortSetup,
    #[serde(skip)]
    pub capabilities: PortCapabilities,
    #[serde(skip)]
    pub m_key: MKeyState,
    #[serde(skip)]
    pub features: FeatureSet,
    /// The P_Key table, where the SM has read or written it.
    #[serde(skip)]
    pub pkeys: Option<Arc<[PKey]>>,
    #[serde(skip)]
    pub raw: Raw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostPeer {
    pub port: PortId,
    pub name: Name,
    pub since: SystemTime,
}

impl Node {
    /// A node of which only the identity is known.
    pub fn new(identity: &Identity) -> Self {
        let mut node = Self {
            guid: identity.guid,
            kind: identity.kind,
            system_guid: identity.system_guid,
            vendor_id: identity.vendor_id,
            device_id: identity.device_id,
            internal: identity.internal,
            ports: (0..=identity.port_count).map(|number| Port { number, ..Port::default() }).collect(),
            pkey_capacity: identity.pkey_capacity,
            raw: RawNode { identity: identity.raw.clone(), ..RawNode::default() },
            ..Self::default()
        };
        let end_port = if node.is_switch() { 0 } else { identity.arrival };
        if let Some(port) = node.ports.get_mut(usize::from(end_port)) {
            port.guid = identity.port_guid;
        }
        node
    }

    /// A copy that is cheap however many ports there are.
    pub fn without_ports(&self) -> Self {
        Self {
            name: self.name.clone(),
            description: self.description.clone(),
            raw: self.raw.clone(),
            ports: Vec::new(),
            ..*self
        }
    }

    /// Takes in the description, which is also the name until a name map says otherwise.
    pub fn describe(&mut self, description: Description) {
        self.raw.description = description.raw;
        self.description = description.text;
        self.name = self.description.clone();
        // Simulators do not keep device ids, but the firmware's fixed description gives these nodes away too.
        self.internal |= self.kind == NodeType::CA && self.description.raw().ends_with("Aggregation Node");
    }

    pub fn update_port(&mut self, number: PortNumber, mut reading: PortReading) {
        // Most ports of a switch send the same bytes, which are kept only once.
        if let Some(alike) = self.ports.iter().find(|port| port.raw == reading.raw) {
            reading.raw = alike.raw.clone();
        }
        self.ports[usize::from(number)].update(reading);
    }

    pub fn update_switch(&mut self, reading: SwitchReading) {
        self.switch = reading.setup;
        self.enhanced_port0 = reading.enhanced_port0;
        self.raw.switch = reading.raw;
    }

    /// Its name for messages and tables, safe for a terminal.
    pub fn label(&self) -> String {
        description::label(self.name.raw(), self.guid, self.has_namesake)
    }

    pub fn faceplate(&self) -> Option<Faceplate> {
        if self.is_switch() {
            Faceplate::of_switch(self.device_id, self.port_count(), self.description.raw())
        } else {
            None
        }
    }

    /// The number of its last port.
    pub fn port_count(&self) -> PortNumber {
        self.ports.last().map_or(0, |port| port.number)
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    pub fn is_router(&self) -> bool {
        self.kind == NodeType::ROUTER
    }

    /// Whether it is a host's adapter.
    pub fn is_adapter(&self) -> bool {
        self.kind == NodeType::CA && !self.internal
    }

    /// Its ports without the filler.
    pub fn real_ports(&self) -> &[Port] {
        if self.is_switch() { &self.ports } else { &self.ports[1..] }
    }

    /// The port that holds the LID, GUID, M_Key and capabilities for port `number`.
    pub fn end_port(&self, number: PortNumber) -> &Port {
        &self.ports[if self.is_switch() { 0 } else { usize::from(number) }]
    }
}

impl Port {
    pub fn update(&mut self, reading: PortReading) {
        self.known = true;
        self.lid = reading.setup.lid;
        self.lmc = reading.setup.lmc;
        self.state = reading.state;
        self.physical_state = reading.physical_state;
        self.rate = reading.rate;
        self.abilities = reading.abilities;
        self.mtu_bytes = reading.setup.mtu.bytes();
        self.link = reading.link;
        self.setup = reading.setup;
        self.capabilities = reading.capabilities;
        self.m_key = reading.m_key;
        self.raw = reading.raw;
    }

    /// Whether the link has trained, so that SMPs cross it.
    pub fn is_up(&self) -> bool {
        self.state >= PortState::INIT
    }

    pub fn is_active(&self) -> bool {
        self.state >= PortState::ACTIVE
    }
}
