//! Cables that were seen and are there no longer. They stay expected until they return or an operator forgets them.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::types::faceplate::Faceplate;
use crate::types::{Guid, Name, NodeType, PhysicalState, PortId, PortNumber, description};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostCable {
    /// A switch's end comes first.
    pub ends: [KnownEnd; 2],
    pub last_up: SystemTime,
    /// It was removed on purpose. It is kept so that its node is not found wanting beside its peers.
    pub forgotten: bool,
}

/// A cable's end as it was last seen. Its node may have left the fabric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownEnd {
    pub port: PortId,
    pub name: Name,
    pub has_namesake: bool,
    pub kind: NodeType,
    pub system_guid: Guid,
    pub faceplate: Option<Faceplate>,
    pub is_disabled: bool,
}

impl KnownEnd {
    pub fn of(node: &Node, number: PortNumber) -> Self {
        Self {
            port: PortId { guid: node.guid, port: number },
            name: node.name.clone(),
            has_namesake: node.has_namesake,
            kind: node.kind,
            system_guid: node.system_guid,
            faceplate: node.faceplate(),
            is_disabled: node.ports[usize::from(number)].physical_state == PhysicalState::DISABLED,
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    pub fn node_label(&self) -> String {
        description::label(self.name.raw(), self.port.guid, self.has_namesake)
    }

    pub fn label(&self) -> String {
        port_label(&self.node_label(), self.port.port, self.faceplate)
    }
}

/// `leaf1:38 (19/2)`, or without a label on the box `leaf1:38`.
pub fn port_label(node: &str, number: PortNumber, faceplate: Option<Faceplate>) -> String {
    match faceplate.and_then(|faceplate| faceplate.label(number)) {
        Some(label) => format!("{node}:{number} ({label})"),
        None => format!("{node}:{number}"),
    }
}

impl LostCable {
    pub fn new(mut ends: [KnownEnd; 2], last_up: SystemTime) -> Self {
        ends.sort_by_key(|end| (!end.is_switch(), end.port));
        Self { ends, last_up, forgotten: false }
    }

    pub fn ports(&self) -> [PortId; 2] {
        [self.ends[0].port, self.ends[1].port]
    }

    /// Each end, with the other.
    pub fn both_ways(&self) -> [(&KnownEnd, &KnownEnd); 2] {
        [(&self.ends[0], &self.ends[1]), (&self.ends[1], &self.ends[0])]
    }

    pub fn label(&self) -> String {
        format!("{} <-> {}", self.ends[0].label(), self.ends[1].label())
    }
}
