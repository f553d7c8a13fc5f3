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
/// Routes that leave their LID's common path meet more others, which costs bandwidth.
const MOST_ADDED_CONTENTION: f64 = 0.001;
/// The most entries that all rounds together may look at.
const EFFORT_BUDGET: usize = 20_000_000;
/// Checking this many hot channels takes as long as following one entry.
const CHECKS_PER_EFFORT: usize = 8;

/// Some of the fabric's routes: from each of the senders to each of the destinations.
pub struct Traffic<'a> {
    /// By switch.
    pub senders: Vec<u32>,
    pub destinations: Vec<&'a Destination>,
}

impl<'a> Traffic<'a> {
    pub fn from_all_senders(graph: &Graph, destinations: Vec<&'a Destination>) -> Self {
        Self { senders: graph.senders().collect(), destinations }
    }
}

/// What is to be evened out, and at what price.
pub struct Goal {
    /// The routes that count, by channel.
    pub loads: Vec<u32>,
    /// No round starts once their contention has risen by this share.
    pub most_added_contention: f64,
    /// No move takes the weighted load of all routes on a channel above this.
    pub limit_for_all_routes: f32,
    /// It is met once no channel has more than this weighted load.
    pub low_enough: f32,
}

impl Goal {
    pub fn for_all_routes(tables: &WorkingTables) -> Self {
        Self {
            loads: tables.load.per_channel.clone(),
            most_added_contention: MOST_ADDED_CONTENTION,
            limit_for_all_routes: f32::INFINITY,
            low_enough: 0.0,
        }
    }
}

/// Changes only those entries of `destinations` for which `is_movable` holds, given the switch and its present port.
/// The routes must keep to the channel order, and still do afterwards.
pub fn unload_hot_links(
    tables: &mut WorkingTables,
    destinations: &[&Destination],
    is_movable: impl Fn(&Destination, SwitchId, PortNumber) -> bool,
) {
    if destinations.is_empty() {
        return;
    }
    let traffic = Traffic::from_all_senders(tables.graph, destinations.to_vec());
    unload(tables, &[traffic], Goal::for_all_routes(tables), is_movable);
}

/// As [`unload_hot_links`], where only some routes count.
pub fn unload(
    tables: &mut WorkingTables,
    traffic: &[Traffic],
    goal: Goal,
    is_movable: impl Fn(&Destination, SwitchId, PortNumber) -> bool,
) {
    let graph = tables.graph;
    let mut mover = RouteMover {
        graph,
        counted: Tally { loads: goal.loads, passing: Vec::new(), limit: 0.0 },
        all: Tally { loads: tables.load.per_channel.clone(), passing: Vec::new(), limit: goal.limit_for_all_routes },
        added_contention: 0.0,
    };
    let contention: f64 = mover.counted.weighted_loads(graph).map(|load| f64::from(load).powi(2)).sum();
    let allowance = contention * goal.most_added_contention;
    let mut tree = SinkTree::new(graph);
    let mut effort_left = EFFORT_BUDGET;
    loop {
        let peak = mover.counted.peak(graph);
        if peak <= goal.low_enough {
            return;
        }
        mover.counted.limit = goal.low_enough.max(peak * TARGET_SHARE_OF_PEAK);
        let hot: Vec<(ChannelId, &Channel)> =
            graph.channel_ids().zip(&graph.channels).filter(|&(id, _)| mover.is_hot(id)).collect();
        for Traffic { senders, destinations } in traffic {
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
                tree.count_senders(senders.iter().copied(), &mut mover.counted.passing);
                tree.count_senders(graph.senders(), &mut mover.all.passing);
                if mover.move_routes(&tree, &tables.order, column, |switch, port| is_movable(destination, switch, port))
                {
                    tables.load.remove(graph, destination, &tree);
                    tree.trace(graph, destination, column);
                    tables.load.add(graph, destination, &tree);
                }
            }
        }
        if mover.counted.peak(graph) >= peak || mover.added_contention > allowance {
            return;
        }
    }
}

/// Counts of routes that are kept up to date with each move, which the tables' load is not.
struct Tally {
    /// By channel.
    loads: Vec<u32>,
    /// How many senders' packets to the LID at hand pass each switch.
    passing: Vec<u32>,
    /// The weighted load above which a channel is too busy.
    limit: f32,
}

impl Tally {
    fn weighted_loads(&self, graph: &Graph) -> impl Iterator<Item = f32> {
        self.loads.iter().zip(&graph.channels).map(|(&routes, channel)| routes as f32 * channel.slowness)
    }

    fn peak(&self, graph: &Graph) -> f32 {
        self.weighted_loads(graph).fold(0.0, f32::max)
    }

    fn has_room(&self, graph: &Graph, channel: ChannelId, more_routes: u32) -> bool {
        (self.loads[channel] + more_routes) as f32 * graph.channels[channel].slowness <= self.limit
    }
}

struct RouteMover<'a> {
    graph: &'a Graph,
    counted: Tally,
    all: Tally,
    /// How many more pairs of routes to different LIDs meet, for all moves so far.
    added_contention: f64,
}

impl RouteMover<'_> {
    fn is_hot(&self, channel: ChannelId) -> bool {
        !self.counted.has_room(self.graph, channel, 0)
    }

    /// Whether a channel can take the routes that pass a switch.
    fn has_room(&self, channel: ChannelId, switch: SwitchId) -> bool {
        [&self.counted, &self.all].iter().all(|tally| tally.has_room(self.graph, channel, tally.passing[switch]))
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

        let mut any_moved = false;
        for &switch in tree.forwarders() {
            let routes = self.counted.passing[switch];
            if routes == 0 || !is_movable(switch, column[switch]) {
                continue;
            }
            let old = graph.hop(switch, column[switch]);
            if !graph.path(old, column).any(|hop| self.is_hot(hop.channel)) {
                continue;
            }
            self.update_path(switch, column, |sum, routes| *sum -= routes);
            if let Some((routes_met, port)) = self.best_exit(switch, tree, order, column) {
                let more_met = routes_met - self.routes_met(switch, old, column);
                self.added_contention += f64::from(routes) * f64::from(more_met);
                column[switch] = port;
                any_moved = true;
            }
            self.update_path(switch, column, |sum, routes| *sum += routes);
        }
        any_moved
    }

    /// Applies the routes that pass a switch to the counts along their way from there.
    fn update_path(&mut self, switch: SwitchId, column: &[PortNumber], apply: impl Fn(&mut u32, u32)) {
        for tally in [&mut self.counted, &mut self.all] {
            let routes = tally.passing[switch];
            for hop in self.graph.path(self.graph.hop(switch, column[switch]), column) {
                apply(&mut tally.loads[hop.channel], routes);
                apply(&mut tally.passing[hop.to], routes);
            }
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

        let old_length = graph.path(graph.hop(switch, column[switch]), column).count();
        let highest_inbound = self.highest_inbound_channel(switch, order, column);
        let fits = |port: PortNumber| {
            let mut previous = highest_inbound;
            for (hops_before, hop) in graph.path(graph.hop(switch, port), column).enumerate() {
                let is_allowed = previous.is_none_or(|previous| order.allows(previous, hop.channel));
                if hops_before >= old_length || hop.to == switch || !is_allowed || !self.has_room(hop.channel, switch) {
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
            self.all.passing[neighbour] > 0 && self.graph.hop(neighbour, column[neighbour]).channel == outward.reverse
        };
        let inbound = self.graph.outgoing(switch).iter().filter(brings_data).map(|outward| outward.reverse);
        inbound.max_by(|&a, &b| order.rank(a).total_cmp(&order.rank(b)))
    }

    /// The routes to other LIDs on a path from `switch`, whose own have been taken off the loads.
    fn routes_met(&self, switch: SwitchId, first: Hop, column: &[PortNumber]) -> f32 {
        let others_on = |hop: Hop| {
            let channel = &self.graph.channels[hop.channel];
            let to_same_lid = if channel.from == switch { 0 } else { self.counted.passing[channel.from] };
            (self.counted.loads[hop.channel] - to_same_lid) as f32 * channel.slowness
        };
        self.graph.path(first, column).map(others_on).sum()
    }
}
