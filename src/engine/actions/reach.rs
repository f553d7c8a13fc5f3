//! What can still be reached when one cable is out of use.

use std::collections::VecDeque;

use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, Name};

/// The fabric as seen from our own port without the cable at one port.
pub struct Without<'a> {
    fabric: &'a Fabric,
    ends: [PortRef; 2],
    /// By node, for switches and our own node.
    routes: Vec<Option<DirectedRoute>>,
}

impl<'a> Without<'a> {
    pub fn cable_at(fabric: &'a Fabric, port: PortRef) -> Self {
        let ends = [port, fabric[port].peer.unwrap_or(port)];
        let mut routes = vec![None; fabric.nodes().len()];
        routes[fabric.local.node.index()] = Some(DirectedRoute::LOCAL);
        let mut queue = VecDeque::from([(fabric.local.node, DirectedRoute::LOCAL)]);
        while let Some((node, route)) = queue.pop_front() {
            let exits = fabric[node].real_ports().iter().map(|port| PortRef::new(node, port.number));
            for exit in exits.filter(|exit| !ends.contains(exit) && (fabric[node].is_switch() || *exit == fabric.local))
            {
                let next = fabric[exit].peer.map(|peer| peer.node);
                let next = next.filter(|&next| fabric[next].is_switch() && routes[next.index()].is_none());
                if let Some((next, route)) = next.zip(route.then(exit.number)) {
                    routes[next.index()] = Some(route);
                    queue.push_back((next, route));
                }
            }
        }
        Self { fabric, ends, routes }
    }

    /// A route to one end of the cable that does not cross it. An adapter has none, unless it is our own.
    pub fn route_to(&self, end: PortRef) -> Option<DirectedRoute> {
        self.routes[end.node.index()].filter(|_| self.fabric[end.node].is_switch() || end == self.fabric.local)
    }

    /// Whether we would lose our own link, or sight of some switch.
    pub fn splits_the_fabric(&self) -> bool {
        let lost_switch = |end: &PortRef| self.fabric[end.node].is_switch() && self.routes[end.node.index()].is_none();
        self.ends[0] != self.ends[1] && (self.ends.contains(&self.fabric.local) || self.ends.iter().any(lost_switch))
    }

    /// The hosts on the smaller side, if the cable is the only one between two sides.
    pub fn hosts_cut_off(&self) -> Vec<Name> {
        let fabric = self.fabric;
        let with_us = |port: PortRef| {
            let switch = fabric[port].peer.filter(|_| !self.ends.contains(&port));
            port == fabric.local || switch.is_some_and(|peer| self.routes[peer.node.index()].is_some())
        };
        let hosts = fabric.end_ports().map(|(at, _)| at).filter(|at| fabric[at.node].is_host());
        let (near, far): (Vec<PortRef>, Vec<PortRef>) = hosts.partition(|&port| with_us(port));
        let smaller = if far.len() <= near.len() { far } else { near };
        let name =
            |port: PortRef| match fabric[port.node].real_ports().iter().filter(|port| port.peer.is_some()).count() {
                0 | 1 => fabric.node_label(port.node),
                _ => fabric.label(port),
            };
        smaller.into_iter().map(|port| name(port).into()).collect()
    }
}
