//! Gives the routes from one leaf to another of the same rail different cables.
//!
//! A ring, or a step of an all-to-all, sends from most hosts of one leaf to those of one other. Two such routes on one
//! cable are thus very likely to be in use together, however little that cable carries in all.

use super::graph::Destination;
use super::hot_links::Traffic;
use super::ids::{ChannelId, SwitchId, count};
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// The most paths that are tried, which is a second's worth.
const EFFORT_BUDGET: usize = 10_000_000;

/// Changes only the sending leaves' entries. `rail_loads` are the routes within rails by channel, and stay so.
pub fn separate_routes(tables: &mut WorkingTables, rails: &[Traffic], rail_loads: &mut [u32]) {
    let graph = tables.graph;
    let mut separator = Separator {
        peak_load: tables.peak_load(),
        pair_loads: vec![0; graph.channels.len()],
        effort_left: EFFORT_BUDGET,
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
    /// By channel, how many of the LIDs at hand the leaf at hand sends over it.
    pair_loads: Vec<u32>,
    /// No move takes a channel above this weighted load of all routes.
    peak_load: f32,
    effort_left: usize,
}

impl Separator<'_, '_> {
    fn separate(&mut self, from: SwitchId, rail_senders: u32, destinations: &[&Destination]) {
        let graph = self.tables.graph;
        let cables = graph.outgoing(from).len().min(graph.outgoing(destinations[0].egress.switch).len());
        let fair_share = count(destinations.len() / cables.max(1)).max(1);
        let mut paths: Vec<Vec<ChannelId>> =
            destinations.iter().map(|to| self.path(from, self.tables.columns.entry(to.lid, from), to)).collect();
        for &channel in paths.iter().flatten() {
            self.pair_loads[channel] += 1;
        }
        for (destination, path) in destinations.iter().zip(&mut paths) {
            let is_crowded = path.iter().any(|&channel| self.pair_loads[channel] > fair_share);
            if is_crowded && self.effort_left > 0 && !self.passes_data_on(from, destination) {
                self.lay_again(from, rail_senders, destination, path);
            }
        }
        for &channel in paths.iter().flatten() {
            self.pair_loads[channel] = 0;
        }
    }

    /// Takes the path that meets the fewest routes of this pair of leaves, and then the fewest of any rail.
    fn lay_again(&mut self, from: SwitchId, rail_senders: u32, destination: &Destination, path: &mut Vec<ChannelId>) {
        let graph = self.tables.graph;
        let senders = graph.switches[from].senders;
        self.effort_left = self.effort_left.saturating_sub(graph.outgoing(from).len());
        self.tables.load.remove_path(graph, path, senders);
        for &channel in path.iter() {
            self.pair_loads[channel] -= 1;
            self.rail_loads[channel] -= rail_senders;
        }

        let others = graph.outgoing(from).iter().map(|exit| self.path(from, exit.port, destination));
        let usable = others.filter(|other| other.len() <= path.len() && self.may_take(other, senders));
        if let Some(best) = usable.min_by_key(|other| self.routes_met(other))
            && self.routes_met(&best) < self.routes_met(path)
        {
            self.tables.columns.set(destination.lid, from, graph.channels[best[0]].port);
            *path = best;
        }

        self.tables.load.add_path(graph, path, senders);
        for &channel in path.iter() {
            self.pair_loads[channel] += 1;
            self.rail_loads[channel] += rail_senders;
        }
    }

    fn routes_met(&self, path: &[ChannelId]) -> (u32, u32) {
        let on_path = |loads: &[u32]| path.iter().map(|&channel| loads[channel]).sum();
        (on_path(&self.pair_loads), on_path(self.rail_loads))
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
