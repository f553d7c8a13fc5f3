//! The part of a fabric that a job on some hosts depends on.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fabric::Drain;
use super::fabric::{Fabric, NodeId, PortRef};
use super::hosts::HostId;
use crate::types::PortId;

/// The hosts' links, their leaves with their uplinks, and every link that a route between them could take.
#[derive(Debug, Default)]
pub struct Scope {
    /// Both ends of each link, and port 0 of each switch on the way.
    ports: FxHashSet<PortId>,

    /// The hosts are in a mesh, where a route could take any link between switches.
    takes_any_trunk: bool,
    pub cables: usize,
}

impl Scope {
    /// A name that no host has adds nothing.
    pub fn of_named(fabric: &Fabric, names: &[String]) -> Self {
        let hosts: Vec<HostId> = names.iter().flat_map(|name| fabric.hosts().named(name)).copied().collect();
        Self::of(fabric, &hosts)
    }

    pub fn of(fabric: &Fabric, hosts: &[HostId]) -> Self {
        let mut scope = Self::default();
        let mut leaves = Vec::new();
        for link in hosts.iter().flat_map(|&host| &fabric.hosts()[host].links) {
            scope.ports.extend(link.ends());
            scope.cables += usize::from(link.is_present);
            leaves.extend(link.leaf().and_then(|leaf| fabric.node_id(leaf)));
        }
        leaves.sort_unstable();
        leaves.dedup();

        let mut joined = Joined::default();
        let mut ring = scope.climb(fabric, &leaves, &mut joined);
        while hosts.len() > 1 && !joined.holds_all(&leaves) {
            if ring.is_empty() {
                scope.takes_any_trunk = true;
                break;
            }
            ring = scope.climb(fabric, &ring, &mut joined);
        }
        scope
    }

    /// Takes in these switches' uplinks, and returns the switches above them.
    fn climb(&mut self, fabric: &Fabric, ring: &[NodeId], joined: &mut Joined) -> Vec<NodeId> {
        let mut above = Vec::new();
        for &id in ring {
            let switch = &fabric[id];

            self.ports.insert(PortId { guid: switch.guid, port: 0 });
            for port in &switch.ports {
                let at = PortRef::new(id, port.number);
                let Some(far) = fabric.far_id(at) else { continue };
                let is_uplink = match fabric.node_id(far.guid) {
                    Some(far) => fabric[far].tier >= switch.tier,
                    // The tier of a switch that is gone is unknown, but all that a leaf is cabled to is above it.
                    None => {
                        switch.tier == 1
                            && fabric.lost_cable(fabric.id(at), far).is_some_and(|cable| cable.ends[1].is_switch())
                    }
                };
                if !is_uplink || port.drain == Some(Drain::RoutesOff) {
                    continue;
                }
                let is_new = self.ports.insert(fabric.id(at));
                self.ports.insert(far);
                let Some(peer) = port.peer else { continue };
                self.cables += usize::from(is_new);
                if fabric[peer.node].tier > switch.tier {
                    joined.join(id, peer.node);
                    above.push(peer.node);
                }
            }
        }
        above.sort_unstable();
        above.dedup();
        above
    }

    /// Whether a finding about these ports touches it. One about no port is about the whole subnet.
    pub fn is_touched_by(&self, fabric: &Fabric, ports: &[PortId]) -> bool {
        let is_switch = |port: &PortId| fabric.node_id(port.guid).is_some_and(|node| fabric[node].is_switch());
        let is_on_trunks = || ports.iter().all(is_switch) || ports[0].port == 0;
        ports.is_empty()
            || ports.iter().any(|port| self.ports.contains(port))
            || (self.takes_any_trunk && is_on_trunks())
    }

    /// The ports in it, in no order, with port 0 of each switch. None in a mesh, where a route may take any.
    pub fn ports(&self) -> Option<Vec<PortId>> {
        (!self.takes_any_trunk).then(|| self.ports.iter().copied().collect())
    }

    /// As [`Self::ports`], less those that take no cable.
    pub fn cable_ends(&self) -> Option<Vec<PortId>> {
        Some(self.ports()?.into_iter().filter(|port| port.port != 0).collect())
    }
}

/// Which switches have a switch above them in common.
struct Joined {
    places: FxHashMap<NodeId, usize>,
    sets: UnionFind<usize>,
}

impl Default for Joined {
    fn default() -> Self {
        Self { places: FxHashMap::default(), sets: UnionFind::new_empty() }
    }
}

impl Joined {
    fn place(&mut self, node: NodeId) -> usize {
        *self.places.entry(node).or_insert_with(|| self.sets.new_set())
    }

    fn join(&mut self, a: NodeId, b: NodeId) {
        let a = self.place(a);
        let b = self.place(b);
        self.sets.union(a, b);
    }

    fn holds_all(&mut self, nodes: &[NodeId]) -> bool {
        let places: Vec<usize> = nodes.iter().map(|&node| self.place(node)).collect();
        places.windows(2).all(|pair| self.sets.equiv(pair[0], pair[1]))
    }
}
