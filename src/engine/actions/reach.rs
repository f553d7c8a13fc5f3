//! What can still be reached when one cable is out of use.

use std::collections::VecDeque;

use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, Name};

/// The fabric as seen from our own port, without one cable.
pub struct Reach<'a> {
    fabric: &'a Fabric,
    /// The cable's ends, or one port twice if its link is down.
    ends: [PortRef; 2],
    /// By node. Only switches and our own node have a route.
    routes: Vec<Option<DirectedRoute>>,
}

impl<'a> Reach<'a> {
    pub fn without_cable_at(fabric: &'a Fabric, port: PortRef) -> Self {
        let ends = [port, fabric[port].peer.unwrap_or(port)];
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

    /// A route to one end of the cable that does not cross it. An adapter has none, unless it is our own.
    pub fn route_to(&self, end: PortRef) -> Option<DirectedRoute> {
        if self.fabric[end.node].is_switch() || end == self.fabric.local { self.routes[end.node.index()] } else { None }
    }

    /// Whether we would lose our own link, or sight of some switch.
    pub fn is_split(&self) -> bool {
        let is_up = self.ends[0] != self.ends[1];
        let is_lost_switch = |end: &PortRef| self.fabric[end.node].is_switch() && self.route_to(*end).is_none();
        is_up && (self.ends.contains(&self.fabric.local) || self.ends.iter().any(is_lost_switch))
    }

    /// The adapters on the smaller side, if the cable is the only one between two sides.
    pub fn adapters_cut_off(&self) -> Vec<Name> {
        let fabric = self.fabric;
        let adapter_ports = fabric.end_ports().map(|(at, _)| at).filter(|at| fabric[at.node].is_adapter());
        let (near, far): (Vec<PortRef>, Vec<PortRef>) = adapter_ports.partition(|&port| self.is_on_our_side(port));
        let smaller = if far.len() <= near.len() { far } else { near };
        smaller.into_iter().map(|port| self.name(port)).collect()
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
