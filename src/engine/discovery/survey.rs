//! The nodes and cables that a walk has found so far.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::engine::driver::EndPortReport;
use crate::model::fabric::{
    Description, Duplicate, Gap, GapReason, Identity, Node, NodeId, Port, PortReading, PortRef,
};
use crate::types::{DirectedRoute, Guid, PortId, PortNumber};

#[derive(Default)]
pub struct Survey {
    pub nodes: Vec<Node>,
    pub gaps: Vec<Gap>,
    pub duplicates: Vec<Duplicate>,
    pub unsettled: bool,
    by_guid: FxHashMap<Guid, NodeId>,
    /// For each node, the port by whose cable it was first reached.
    found_from: FxHashMap<NodeId, PortRef>,
}

/// What came of a node answering at the far end of a cable.
pub enum Arrival {
    Linked(PortRef),
    /// The cable had been seen from its other end.
    Again,
    /// The GUID is known at the end of `route`, beyond the port `first`, and does not fit here as well.
    Taken {
        first: PortId,
        route: DirectedRoute,
    },
    /// It contradicts what was read a moment ago.
    Stale,
}

impl Survey {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node_id(&self, guid: Guid) -> Option<NodeId> {
        self.by_guid.get(&guid).copied()
    }

    pub fn id(&self, port: PortRef) -> PortId {
        PortId { guid: self[port.node].guid, port: port.number }
    }

    pub fn switches_from(&self, first: usize) -> Vec<NodeId> {
        (first..self.len()).map(NodeId::new).filter(|&id| self[id].is_switch()).collect()
    }

    /// The ports of these nodes that SMPs can leave by. Only switches and our own port forward them.
    pub fn open_ports(&self, ring: &[NodeId], local: PortRef) -> Vec<PortRef> {
        let ports = ring.iter().flat_map(|&id| (1..=self[id].port_count()).map(move |number| PortRef::new(id, number)));
        ports.filter(|&port| self[port].is_up() && (self[port.node].is_switch() || port == local)).collect()
    }

    pub fn add(&mut self, node: Node, route: DirectedRoute) -> NodeId {
        let id = NodeId::new(self.len());
        self.by_guid.insert(node.guid, id);
        self.nodes.push(Node { route, ..node });
        id
    }

    pub fn gap(&mut self, port: PortRef, why: GapReason) {
        self.gaps.push(Gap { port: self.id(port), why });
    }

    pub fn take_port(&mut self, at: PortRef, reading: PortReading) {
        // Unless the link has stayed Active and the LID the same, the device may have rebooted and lost its P_Keys.
        let was_active = self[at].is_active();
        let old_lid = self[at].setup.lid;
        self[at.node].update_port(at.number, reading);
        let port = &mut self[at];
        if !(was_active && port.is_active() && port.setup.lid == old_lid) {
            port.pkeys = None;
        }
    }

    pub fn take_end_port(&mut self, at: PortRef, report: EndPortReport) {
        if let Some(description) = report.description {
            self[at.node].describe(description);
        }
        self.take_port(at, report.port);
    }

    /// Takes in the identity that came back by `route`, out of `port`.
    pub fn arrive(&mut self, port: PortRef, route: DirectedRoute, identity: &Identity) -> Arrival {
        let node = self.node_id(identity.guid).unwrap_or_else(|| self.add(Node::new(identity), route));
        let peer = PortRef::new(node, identity.arrival);
        let taken = |first: Option<PortRef>, route| Arrival::Taken { first: self.id(first.unwrap_or(port)), route };
        if self[node].kind != identity.kind || self[node].port_count() != identity.port_count || peer == port {
            return taken(self.found_from.get(&node).copied(), self[node].route);
        }
        match (self[port].peer, self[peer].peer) {
            (Some(known), _) if known == peer => Arrival::Again,
            (Some(_), _) => Arrival::Stale,
            (None, Some(first)) => taken(Some(first), self[first.node].route.then(first.number).unwrap_or(route)),
            (None, None) => {
                if !self[node].is_switch() {
                    self[peer].guid = identity.port_guid;
                }
                self.link(port, peer);
                Arrival::Linked(peer)
            }
        }
    }

    /// Links `port` to a port of a node from the last snapshot, if that still fits.
    pub fn adopt(&mut self, port: PortRef, old: &Node, number: PortNumber) -> bool {
        let Some(route) = self[port.node].route.then(port.number) else { return false };
        let node = self.node_id(old.guid).unwrap_or_else(|| {
            // An adapter's other ports are filled in only if their own cables are found.
            let carry = |port: &Port| {
                if old.is_switch() { unlinked(port) } else { Port { number: port.number, ..Port::default() } }
            };
            let ports = old.ports.iter().map(carry);
            self.add(Node { ports: ports.collect(), ..old.without_ports() }, route)
        });
        let peer = PortRef::new(node, number);
        let far_end = self[node].ports.get(usize::from(number));
        if far_end.is_none_or(|far_end| far_end.peer.is_some() || far_end.known && !far_end.is_up()) {
            return false;
        }
        if !self[node].is_switch() && !self[peer].known {
            self.fall_back_port(peer, old);
        }
        self.link(port, peer);
        true
    }

    /// Fills in a switch that does not answer from the last snapshot.
    pub fn fall_back(&mut self, id: NodeId, old: &Node) {
        if old.ports.len() == self[id].ports.len() {
            for number in 0..=old.port_count() {
                self.fall_back_port(PortRef::new(id, number), old);
            }
            self[id].switch = old.switch;
            self[id].enhanced_port0 = old.enhanced_port0;
            self[id].raw.switch = old.raw.switch.clone();
        }
    }

    /// Fills in a port that does not answer from `old`, its node in the last snapshot.
    pub fn fall_back_port(&mut self, port: PortRef, old: &Node) {
        self[port] = Port { peer: self[port].peer, ..unlinked(&old.ports[usize::from(port.number)]) };
        if self[port.node].description.raw().is_empty() {
            self[port.node].describe(Description { text: old.description.clone(), raw: old.raw.description.clone() });
        }
    }

    pub fn unlink(&mut self, port: PortRef) {
        if let Some(peer) = self[port].peer.take() {
            self[peer].peer = None;
        }
    }

    pub fn link(&mut self, port: PortRef, peer: PortRef) {
        self[port].peer = Some(peer);
        self[peer].peer = Some(port);
        self.found_from.entry(peer.node).or_insert(port);
    }
}

fn unlinked(port: &Port) -> Port {
    Port { peer: None, lost: None, excluded: None, drain: None, keeps_routes: false, ..port.clone() }
}

impl Index<NodeId> for Survey {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}

impl IndexMut<NodeId> for Survey {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.index()]
    }
}

impl Index<PortRef> for Survey {
    type Output = Port;

    fn index(&self, port: PortRef) -> &Port {
        &self[port.node].ports[usize::from(port.number)]
    }
}

impl IndexMut<PortRef> for Survey {
    fn index_mut(&mut self, port: PortRef) -> &mut Port {
        &mut self[port.node].ports[usize::from(port.number)]
    }
}
