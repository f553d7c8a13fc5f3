//! Keeps the routes to nodes that forward packets but do not answer the manager.
//!
//! After a restart the model lacks such a node and all that lies behind it. What remains is an Active switch port with
//! no peer, and the entries that lead out through it. A LID that no known port holds and that has such an entry is
//! *hidden*. It is routed like any other, with those ports as its egresses.

use std::collections::BTreeMap;

use super::graph::{Destination, Egress, Graph};
use super::ids::SwitchId;
use super::tables::{NO_ROUTE, Routes, entry_of};
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Lid, PortId, PortNumber};

/// The LIDs that no port in the model holds, and that `held` sends out through an unexplored Active port. Somebody
/// probably has them, so they must not be given away. In ascending order.
pub fn hidden_lids(fabric: &Fabric, held: &Routes) -> Vec<Lid> {
    if !fabric.switches().any(|(_, switch)| switch.ports.iter().any(is_unexplored)) {
        return Vec::new();
    }
    let hidden = Hidden::find(fabric, &Graph::new(fabric), &held.as_planned());
    hidden.destinations.iter().map(|destination| destination.lid).collect()
}

fn is_unexplored(port: &Port) -> bool {
    names_a_cable(port.number) && port.peer.is_none() && (port.is_active() || port.keeps_routes)
}

fn names_a_cable(entry: PortNumber) -> bool {
    entry != 0 && entry != NO_ROUTE
}

/// What the held tables tell of the unexplored parts of a fabric.
pub struct Hidden {
    pub destinations: Vec<Destination>,
    /// The unexplored ports, if anything is known to be behind them.
    pub entrances: Vec<Egress>,
    /// The unexplored ports that known adapters' LIDs are or were sent through. A switch is behind each, which passes
    /// packets back into the known fabric. Sorted.
    pub transit_ports: Vec<PortId>,
}

impl Hidden {
    pub fn find(fabric: &Fabric, graph: &Graph, held: &Routes) -> Self {
        let survey = Survey { fabric, graph, rows: graph.rows(held) };
        let unexplored = survey.unexplored_ports();
        // Known LIDs are moved off unexplored ports at once, so later tables no longer show the transit.
        let seen_before = held.basis.as_ref().map_or(&[][..], |basis| &basis.transit_ports);
        let is_transit = |&port: &Egress| {
            seen_before.binary_search(&survey.port_id(port)).is_ok() || survey.carries_known_data(port)
        };
        let transit: Vec<Egress> = unexplored.iter().copied().filter(is_transit).collect();

        let mut egresses_by_lid: BTreeMap<Lid, Vec<Egress>> = BTreeMap::new();
        for &port in &unexplored {
            for lid in survey.lids_sent_to(port).filter(|&lid| fabric.port_at(lid).is_none()) {
                egresses_by_lid.entry(lid).or_default().push(port);
            }
        }
        egresses_by_lid.retain(|&lid, _| !survey.ends_at_port_without_lid(lid));

        let mut destinations = Vec::new();
        for (lid, mut egresses) in egresses_by_lid {
            if egresses.iter().any(|egress| transit.contains(egress)) {
                survey.add_dead_ends(lid, &transit, &mut egresses);
            }
            let egress = egresses.remove(0);
            destinations.push(Destination { lid, egress, other_egresses: egresses, lmc_offset: 0 });
        }
        Self {
            entrances: if destinations.is_empty() { Vec::new() } else { unexplored },
            destinations,
            transit_ports: transit.into_iter().map(|port| survey.port_id(port)).collect(),
        }
    }
}

struct Survey<'a> {
    fabric: &'a Fabric,
    graph: &'a Graph,
    rows: Vec<&'a [PortNumber]>,
}

impl Survey<'_> {
    /// In the order of their `PortId`s.
    fn unexplored_ports(&self) -> Vec<Egress> {
        let mut ports = Vec::new();
        for switch in self.graph.switch_ids() {
            let node = &self.fabric[self.graph.switches[switch].node];
            let unexplored = node.ports.iter().filter(|port| is_unexplored(port));
            ports.extend(unexplored.map(|port| Egress { switch, port: port.number }));
        }
        ports
    }

    fn carries_known_data(&self, port: Egress) -> bool {
        self.lids_sent_to(port).any(|lid| self.graph.destination(lid.index()).is_some_and(Destination::carries_data))
    }

    fn port_id(&self, egress: Egress) -> PortId {
        PortId { guid: self.graph.switches[egress.switch].guid, port: egress.port }
    }

    fn lids_sent_to(&self, egress: Egress) -> impl Iterator<Item = Lid> {
        let entries = (0..).map(Lid).zip(self.rows[egress.switch]);
        entries.filter(move |&(lid, &port)| lid.is_assigned() && port == egress.port).map(|(lid, _)| lid)
    }

    /// Whether some switch delivers `lid` to a known port that has lost its LID, as in a reboot. The LID is then that
    /// port's, and only passes through the unexplored part.
    fn ends_at_port_without_lid(&self, lid: Lid) -> bool {
        self.graph.switches.iter().zip(&self.rows).any(|(switch, row)| {
            let Some(exit) = self.fabric[switch.node].ports.get(usize::from(entry_of(row, lid))) else { return false };
            let end_port = if exit.number == 0 {
                Some(PortRef::new(switch.node, 0))
            } else {
                exit.peer.filter(|peer| !self.fabric[peer.node].is_switch())
            };
            end_port.is_some_and(|port| !self.fabric[port].lid.is_assigned())
        })
    }

    /// A hidden switch may hand `lid` back through any of the `transit` ports, on its way to an adapter that has since
    /// gone. If the route from there were repaired to lead to the hidden switch again, packets would circle. So it stays
    /// as it ends, unless known LIDs end there too, which shows that a cable between switches was pulled.
    fn add_dead_ends(&self, lid: Lid, transit: &[Egress], egresses: &mut Vec<Egress>) {
        for way_back in transit {
            if let Some(end) = self.end_of_route(way_back.switch, lid)
                && names_a_cable(end.port)
                && !egresses.contains(&end)
                && !self.carries_known_data(end)
            {
                egresses.push(end);
            }
        }
    }

    /// None if the route circles.
    fn end_of_route(&self, mut switch: SwitchId, lid: Lid) -> Option<Egress> {
        for _ in 0..self.graph.switch_count() {
            let port = entry_of(self.rows[switch], lid);
            let hop = self.graph.hop(switch, port);
            if !hop.reaches_switch() {
                return Some(Egress { switch, port });
            }
            switch = hop.to;
        }
        None
    }
}
