//! Which devices to visit, and for which ports.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Guid, PortId, PortNumber};

pub struct Visit {
    pub node: Guid,
    /// Also read the device itself.
    pub device: bool,
    pub ports: Vec<PortNumber>,
}

/// Whether a cable is, or lately was, in the port. The link to a switch's own SHARP node has none.
pub fn has_cable(fabric: &Fabric, at: PortRef) -> bool {
    let port = &fabric[at];
    let is_internal = |node: NodeId| fabric[node].internal;
    let is_linked = port.peer.map_or(port.lost.is_some(), |peer| !is_internal(peer.node));
    at.number != 0 && is_linked && !is_internal(at.node)
}

pub fn cabled_ports(fabric: &Fabric) -> impl Iterator<Item = PortRef> {
    fabric.ports().map(|(at, _)| at).filter(|&at| has_cable(fabric, at))
}

/// The visits that cover these devices and ports. Switches take longest, so they go first.
pub fn visits(devices: impl IntoIterator<Item = Guid>, ports: impl IntoIterator<Item = PortId>) -> Vec<Visit> {
    let mut by_node: FxHashMap<Guid, Visit> = FxHashMap::default();
    for node in devices {
        by_node.insert(node, Visit { node, device: true, ports: Vec::new() });
    }
    for PortId { guid: node, port } in ports {
        let visit = by_node.entry(node).or_insert_with(|| Visit { node, device: false, ports: Vec::new() });
        if !visit.ports.contains(&port) {
            visit.ports.push(port);
        }
    }
    let mut visits: Vec<Visit> = by_node.into_values().collect();
    visits.sort_by_key(|visit| (Reverse(visit.ports.len()), visit.node));
    visits
}

/// The port that holds the LID by which a port's device is asked, if packets can reach it.
pub fn end_port(fabric: &Fabric, at: PortRef) -> Option<PortRef> {
    let node = &fabric[at.node];
    let end_port = PortRef::new(at.node, node.end_port(at.number).number);
    // A reply carries no GUID, so a LID that another port also claims could yield that one's figures.
    let owns_lid = fabric.port_at(fabric[end_port].lid) == Some(end_port);
    let takes_packets = if node.is_switch() {
        node.ports.iter().any(|port| port.number != 0 && port.is_active())
    } else {
        fabric[end_port].is_active()
    };
    (owns_lid && takes_packets).then_some(end_port)
}
