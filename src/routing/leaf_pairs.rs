//! Gives the routes from one leaf to another of the same rail different cables.
//!
//! A ring, or a step of an all-to-all, sends from most hosts of one leaf to those of one other. Two such routes on one
//! cable are thus very likely to be in use together, however little that cable carries in all.
//!
//! Where cables are missing, some must share. Those should be the routes to a leaf's last hosts, since a ring enters a
//! leaf at the job's first host there.

use super::graph::Destination;
use super::hot_links::Traffic;
use super::ids::{ChannelId, SwitchId, count};
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// The most paths that are tried, which is a second's worth.
const EFFORT_BUDGET: usize = 10_000_000;

/// Whether a route may move to a path that is busier with routes within rails than its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BusierPaths {
    Allowed,
    Refused,
}

/// Changes only the sending leaves' entries. `rail_loads` are the routes within rails by channel, and stay so.
pub fn separate_routes(
    tables: &mut WorkingTables,
    rails: &[Traffic],
    rail_loads: &mut [u32],
    busier_paths: BusierPaths,
) {
    let graph = tables.graph;
    let mut separator = Separator {
        peak_load: tables.peak_load(),
        pair_loads: vec![PairLoad::default(); graph.channels.len()],
        effort_left: EFFORT_BUDGET,
        busier_paths,
        tables,
        rail_loads,
    };
    for rail in rails {
        let leaves: Vec<SwitchId> = graph.switch_ids().filter(|&switch| rail.senders[switch] > 0).collect();
        for at_one_leaf in rail.destinations.chunk_by(|a, b| a.egress.switch == b.egress.switch) {
            for &from in leaves.iter().filter(|&&from| from != at_one_leaf[0].egress.switch) {
                separator.separate(from, rail.senders[from], at_one_leaf);
            }
        }
    }
}

struct Separator<'t, 'a> {
    tables: &'t mut WorkingTables<'a>,
    rail_loads: &'t mut [u32],
    /// By channel.
    pair_loads: Vec<PairLoad>,
    /// No move takes a channel above this weighted load of all routes.
    peak_load: f32,
    effort_left: usize,
    busier_paths: BusierPaths,
}

/// What the leaf at hand sends over a channel to the other.
#[derive(Clone, Copy, Default)]
struct PairLoad {
    lids: u32,
    /// The sum of their routes' weights.
    weight: u32,
}

/// From the leaf at hand to one LID.
struct Route<'d> {
    destination: &'d Destination,
    /// 1 for the other leaf's last host, and one more for each host before it.
    weight: u32,
    path: Vec<ChannelId>,
}

impl Separator<'_, '_> {
    /// `destinations` start with the leaf's last host.
    fn separate<'d>(&mut self, from: SwitchId, rail_senders: u32, destinations: &[&'d Destination]) {
        let graph = self.tables.graph;
        let cables = graph.outgoing(from).len().min(graph.outgoing(destinations[0].egress.switch).len());
        let fair_share = count(destinations.len() / cables.max(1)).max(1);
        let route_to = |(weight, &destination): (u32, &&'d Destination)| {
            let path = self.path(from, self.tables.columns.entry(destination.lid, from), destination);
            Route { destination, weight, path }
        };
        let mut routes: Vec<Route> = (1..).zip(destinations).map(route_to).collect();
        for route in &routes {
            self.update_pair_loads(route, |sum, more| *sum += more);
        }
        for route in &mut routes {
            let is_crowded = route.path.iter().any(|&channel| self.pair_loads[channel].lids > fair_share);
            if is_crowded && self.effort_left > 0 && !self.passes_data_on(from, route.destination) {
                self.lay_again(from, rail_senders, route);
            }
        }
        for route in &routes {
            self.update_pair_loads(route, |sum, less| *sum -= less);
        }
    }

    fn update_pair_loads(&mut self, route: &Route, apply: impl Fn(&mut u32, u32)) {
        for &channel in &route.path {
            apply(&mut self.pair_loads[channel].lids, 1);
            apply(&mut self.pair_loads[channel].weight, route.weight);
        }
    }

    /// Takes the path that meets the fewest routes of this pair of leaves, then the lightest, then the fewest of any rail.
    fn lay_again(&mut self, from: SwitchId, rail_senders: u32, route: &mut Route) {
        let graph = self.tables.graph;
        let senders = graph.switches[from].senders;
        self.effort_left = self.effort_left.saturating_sub(graph.outgoing(from).len());
        self.update_pair_loads(route, |sum, less| *sum -= less);
        let Route { destination, path, .. } = route;
        self.tables.load.remove_path(graph, path, senders);
        for &channel in path.iter() {
            self.rail_loads[channel] -= rail_senders;
        }

        let others = graph.outgoing(from).iter().map(|exit| self.path(from, exit.port, destination));
        let usable = others.filter(|other| self.may_replace(path, other) && self.may_take(other, senders));
        if let Some(best) = usable.min_by_key(|other| self.routes_met(other))
            && self.routes_met(&best) < self.routes_met(path)
        {
            self.tables.columns.set(destination.lid, from, graph.channels[best[0]].port);
            *path = best;
        }

        self.tables.load.add_path(graph, path, senders);
        for &channel in path.iter() {
            self.rail_loads[channel] += rail_senders;
        }
        self.update_pair_loads(route, |sum, more| *sum += more);
    }

    fn routes_met(&self, path: &[ChannelId]) -> (u32, u32, u32) {
        let of_pair = || path.iter().map(|&channel| self.pair_loads[channel]);
        let of_rails = path.iter().map(|&channel| self.rail_loads[channel]).sum();
        (of_pair().map(|load| load.lids).sum(), of_pair().map(|load| load.weight).sum(), of_rails)
    }

    fn may_replace(&self, old: &[ChannelId], new: &[ChannelId]) -> bool {
        let busiest = |path: &[ChannelId]| path.iter().map(|&channel| self.rail_loads[channel]).max();
        new.len() <= old.len() && (self.busier_paths == BusierPaths::Allowed || busiest(new) <= busiest(old))
    }

    fn may_take(&self, path: &[ChannelId], routes: u32) -> bool {
        let WorkingTables { graph, load, order, .. } = &*self.tables;
        let has_room = |&channel: &ChannelId| {
            let slowness = graph.channels[channel].slowness;
            slowness <= 1.0 && (load.per_channel[channel] + routes) as f32 * slowness <= self.peak_load
        };
        path.iter().all(has_room) && order.allows_path(path)
    }

    /// Whether a neighbour sends a LID through the switch. Its routes would move too.
    fn passes_data_on(&self, switch: SwitchId, destination: &Destination) -> bool {
        let WorkingTables { graph, columns, .. } = &*self.tables;
        let mut inward = graph.outgoing(switch).iter().map(|outward| &graph.channels[outward.reverse]);
        inward.any(|channel| columns.entry(destination.lid, channel.from) == channel.port)
    }

    /// The way out of a port, and from there by the LID's entries.
    fn path(&self, from: SwitchId, port: PortNumber, destination: &Destination) -> Vec<ChannelId> {
        self.tables.channels_from(self.tables.graph.hop(from, port), destination.lid).collect()
    }
}
