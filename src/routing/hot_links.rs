//! Lowers the load of the busiest channels.
//!
//! A search sends all routes to a LID the same way, so loads come in steps of whole LIDs. This moves one switch's
//! share at a time, and only as much as fits elsewhere.

use super::channel_order::ChannelOrder;
use super::graph::{Channel, Destination, Graph, Hop};
use super::ids::{ChannelId, SwitchId};
use super::sink_tree::SinkTree;
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// Each round aims at this share of the peak load.
const TARGET_SHARE_OF_PEAK: f32 = 0.96;
/// Routes that leave their LID's common path meet more others, which costs bandwidth. No round starts once the
/// contention has risen by this share.
const MOST_ADDED_CONTENTION: f64 = 0.001;
/// The most entries that all rounds together may look at.
const EFFORT_BUDGET: usize = 20_000_000;
/// Checking this many hot channels takes as long as following one entry.
const CHECKS_PER_EFFORT: usize = 8;

/// Changes only those entries of `destinations` for which `is_movable` holds, given the switch and its present port.
/// The routes must keep to the channel order, and still do afterwards.
pub fn unload_hot_links(
    tables: &mut WorkingTables,
    destinations: &[&Destination],
    is_movable: impl Fn(&Destination, SwitchId, PortNumber) -> bool,
) {
    let graph = tables.graph;
    let mut mover = RouteMover {
        graph,
        loads: tables.load.per_channel.clone(),
        passing: Vec::new(),
        limit: 0.0,
        added_contention: 0.0,
    };
    let allowance = tables.contention() * MOST_ADDED_CONTENTION;
    let mut tree = SinkTree::new(graph);
    let mut effort_left = EFFORT_BUDGET;
    loop {
        let peak = tables.peak_load();
        mover.limit = peak * TARGET_SHARE_OF_PEAK;
        let hot: Vec<(ChannelId, &Channel)> =
            graph.channel_ids().zip(&graph.channels).filter(|&(id, _)| mover.is_hot(id)).collect();
        for destination in destinations {
            effort_left = effort_left.saturating_sub(hot.len() / CHECKS_PER_EFFORT);
            let is_used_and_hot = |&(id, channel): &(_, &Channel)| {
                tables.columns.entry(destination.lid, channel.from) == channel.port && mover.is_hot(id)
            };
            if effort_left == 0 || !hot.iter().any(is_used_and_hot) {
                continue;
            }
            effort_left = effort_left.saturating_sub(graph.switch_count());
            let column = tables.columns.get_mut(destination.lid);
            tree.trace(graph, destination, column);
            if mover.move_routes(&tree, &tables.order, column, |switch, port| is_movable(destination, switch, port)) {
                tables.load.remove(graph, destination, &tree);
                tree.trace(graph, destination, column);
                tables.load.add(graph, destination, &tree);
            }
        }
        if tables.peak_load() >= peak || mover.added_contention > allowance {
            return;
        }
    }
}

struct RouteMover<'a> {
    graph: &'a Graph,
    /// The routes on each channel. It is kept up to date with each move, which the tables' load is not.
    loads: Vec<u32>,
    /// How many senders' packets to the LID at hand pass each switch.
    passing: Vec<u32>,
    /// The weighted load above which a channel is hot.
    limit: f32,
    /// How many more pairs of routes to different LIDs meet, for all moves so far.
    added_contention: f64,
}

impl RouteMover<'_> {
    fn is_hot(&self, channel: ChannelId) -> bool {
        self.would_be_hot(channel, 0)
    }

    fn would_be_hot(&self, channel: ChannelId, more_routes: u32) -> bool {
        (self.loads[channel] + more_routes) as f32 * self.graph.channels[channel].slowness > self.limit
    }

    /// Moves one LID's routes off the hot channels. Returns whether any moved.
    fn move_routes(
        &mut self,
        tree: &SinkTree,
        order: &ChannelOrder,
        column: &mut [PortNumber],
        is_movable: impl Fn(SwitchId, PortNumber) -> bool,
    ) -> bool {
        let graph = self.graph;
        tree.count_senders(graph, &mut self.passing);
        let mut any_moved = false;
        for &switch in tree.forwarders() {
            let routes = self.passing[switch];
            if routes == 0 || !is_movable(switch, column[switch]) {
                continue;
            }
            let old = graph.hop(switch, column[switch]);
            if !graph.path(old, column).any(|hop| self.is_hot(hop.channel)) {
                continue;
            }
            self.update_path(old, column, |sum| *sum -= routes);
            if let Some((routes_met, port)) = self.best_exit(switch, tree, order, column) {
                let more_met = routes_met - self.routes_met(switch, old, column);
                self.added_contention += f64::from(routes) * f64::from(more_met);
                column[switch] = port;
                any_moved = true;
            }
            self.update_path(graph.hop(switch, column[switch]), column, |sum| *sum += routes);
        }
        any_moved
    }

    fn update_path(&mut self, first: Hop, column: &[PortNumber], apply: impl Fn(&mut u32)) {
        for hop in self.graph.path(first, column) {
            apply(&mut self.loads[hop.channel]);
            apply(&mut self.passing[hop.to]);
        }
    }

    /// The exit to the least loaded path that is allowed, is no longer than the old one and makes no channel hot.
    fn best_exit(
        &self,
        switch: SwitchId,
        tree: &SinkTree,
        order: &ChannelOrder,
        column: &[PortNumber],
    ) -> Option<(f32, PortNumber)> {
        let graph = self.graph;
        let routes = self.passing[switch];
        let old_length = graph.path(graph.hop(switch, column[switch]), column).count();
        let highest_inbound = self.highest_inbound_channel(switch, order, column);
        let fits = |port: PortNumber| {
            let mut previous = highest_inbound;
            for (hops_before, hop) in graph.path(graph.hop(switch, port), column).enumerate() {
                let is_allowed = previous.is_none_or(|previous| order.allows(previous, hop.channel));
                if hops_before >= old_length
                    || hop.to == switch
                    || !is_allowed
                    || self.would_be_hot(hop.channel, routes)
                {
                    return false;
                }
                previous = Some(hop.channel);
            }
            true
        };
        let exits = graph.outgoing(switch).iter().filter(|exit| tree.arrives(exit.to) && fits(exit.port));
        let rated = exits.map(|exit| (self.routes_met(switch, graph.hop(switch, exit.port), column), exit.port));
        rated.min_by(|(a, _), (b, _)| a.total_cmp(b))
    }

    /// Of the channels that bring this LID's data to a switch, the one of the highest rank. A new exit must be above it.
    fn highest_inbound_channel(
        &self,
        switch: SwitchId,
        order: &ChannelOrder,
        column: &[PortNumber],
    ) -> Option<ChannelId> {
        let brings_data = |outward: &&Channel| {
            let neighbour = outward.to;
            self.passing[neighbour] > 0 && self.graph.hop(neighbour, column[neighbour]).channel == outward.reverse
        };
        let inbound = self.graph.outgoing(switch).iter().filter(brings_data).map(|outward| outward.reverse);
        inbound.max_by(|&a, &b| order.rank(a).total_cmp(&order.rank(b)))
    }

    /// The routes to other LIDs on a path from `switch`, whose own have been taken off the loads.
    fn routes_met(&self, switch: SwitchId, first: Hop, column: &[PortNumber]) -> f32 {
        let others_on = |hop: Hop| {
            let channel = &self.graph.channels[hop.channel];
            let to_same_lid = if channel.from == switch { 0 } else { self.passing[channel.from] };
            (self.loads[hop.channel] - to_same_lid) as f32 * channel.slowness
        };
        self.graph.path(first, column).map(others_on).sum()
    }
}
