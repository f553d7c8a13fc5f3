//! What can still be reached when some cables are out of use.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, Name};

/// The fabric as seen from our own port, without some cables.
pub struct Reach<'a> {
    fabric: &'a Fabric,
    /// The cables' ends. One whose link is down has only one.
    ends: FxHashSet<PortRef>,
    /// By node. Only switches and our own node have a route.
    routes: Vec<Option<DirectedRoute>>,
}

impl<'a> Reach<'a> {
    pub fn without_cables_at(fabric: &'a Fabric, ports: impl IntoIterator<Item = PortRef>) -> Self {
        let ends: FxHashSet<PortRef> =
            ports.into_iter().flat_map(|port| [Some(port), fabric[port].peer]).flatten().collect();
        let mut routes = vec![None; fabric.nodes().len()];
        routes[fabric.local.node.index()] = Some(DirectedRoute::LOCAL);
        let mut queue = VecDeque::from([(fabric.local.node, DirectedRoute::LOCAL)]);
        while let Some((node, route)) = queue.pop_front() {
            for port in fabric[node].real_ports() {
                let exit = PortRef::new(node, port.number);
                // Our own adapter may have other ports, but an SMP leaves only by the one that we have opened.
                let can_leave = fabric[node].is_switch() || exit == fabric.local;
                if can_leave
                    && !ends.contains(&exit)
                    && let Some(peer) = port.peer
                    && fabric[peer.node].is_switch()
                    && routes[peer.node.index()].is_none()
                    && let Some(route) = route.then(exit.number)
                {
                    routes[peer.node.index()] = Some(route);
                    queue.push_back((peer.node, route));
                }
            }
        }
        Self { fabric, ends, routes }
    }

    /// A route to an end that crosses none of the cables. An adapter has none, unless it is our own.
    pub fn route_to(&self, end: PortRef) -> Option<DirectedRoute> {
        if self.fabric[end.node].is_switch() || end == self.fabric.local { self.routes[end.node.index()] } else { None }
    }

    pub fn loses_own_link(&self) -> bool {
        self.ends.contains(&self.fabric.local) && self.fabric[self.fabric.local].peer.is_some()
    }

    pub fn loses_a_switch(&self) -> bool {
        let is_up_on_a_switch = |end: &&PortRef| self.fabric[end.node].is_switch() && self.fabric[**end].peer.is_some();
        self.ends.iter().filter(is_up_on_a_switch).any(|&end| self.route_to(end).is_none())
    }

    /// The adapters that would lose us. If ours is the lesser part of the fabric, it is that part which is cut off.
    pub fn adapters_cut_off(&self) -> Vec<Name> {
        let fabric = self.fabric;
        let adapter_ports = fabric.end_ports().map(|(at, _)| at).filter(|at| fabric[at.node].is_adapter());
        let (near, far): (Vec<PortRef>, Vec<PortRef>) = adapter_ports.partition(|&port| self.is_on_our_side(port));
        // Those whose own links go are cut off whichever part is the lesser.
        let (unplugged, beyond): (Vec<PortRef>, Vec<PortRef>) =
            far.into_iter().partition(|port| self.ends.contains(port));
        let smaller = if beyond.len() <= near.len() { beyond } else { near };
        unplugged.into_iter().chain(smaller).map(|port| self.name(port)).collect()
    }

    fn is_on_our_side(&self, port: PortRef) -> bool {
        if port == self.fabric.local {
            return true;
        }
        let has_route = |peer: PortRef| self.routes[peer.node.index()].is_some();
        !self.ends.contains(&port) && self.fabric[port].peer.is_some_and(has_route)
    }

    /// The port is named only where its adapter has several links.
    fn name(&self, port: PortRef) -> Name {
        let links = self.fabric[port.node].real_ports().iter().filter(|port| port.peer.is_some()).count();
        if links > 1 { self.fabric.label(port).into() } else { self.fabric.node_label(port.node).into() }
    }
}
