//! Finds the cheapest routes to one LID, given everybody else's: Dijkstra's algorithm, outwards from the destination.
//!
//! A route costs the other routes that it meets. Those to the same LID are free, as they share one receiver anyway,
//! and so are those that it goes on with, as they slow it down only once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::channel_order::ChannelOrder;
use super::graph::{Channel, Destination, Graph};
use super::ids::{ChannelId, SwitchId};
use super::load::Load;
use super::sink_tree::SinkTree;
use crate::types::PortNumber;

/// The cost of a hop over an idle channel, which keeps routes short.
pub const IDLE_HOP_COST: f32 = 0.1;
/// How much of a channel's cost grows with the square of its load, which keeps the busiest ones in check.
const QUADRATIC_SHARE: f32 = 0.2;
/// The tentative cost of a switch whose exit is final. Nothing can undercut it.
const SETTLED: f32 = -1.0;

/// What a search may do. A cost of 1 is that of a hop over a channel with the typical load.
#[derive(Clone, Copy)]
pub struct Rules {
    /// The cost of a turn that the channel order forbids.
    pub forbidden_turn_cost: f32,
    /// The cost of changing an entry.
    pub change_cost: f32,
    /// Whether routes that arrive and keep to the order stay as they are.
    pub keep_working_routes: bool,
}

impl Rules {
    /// Any route may change, and all keep to the order.
    pub fn strict(change_cost: f32) -> Self {
        Self { forbidden_turn_cost: f32::INFINITY, change_cost, keep_working_routes: false }
    }
}

/// The channel order leaves some switch with senders no path to the LID.
#[derive(Debug)]
pub struct NoAllowedPath;

pub struct Query<'a> {
    pub destination: &'a Destination,
    /// The LID's routes so far. They are not part of `load`.
    pub old: &'a SinkTree,
    pub load: &'a Load,
    pub order: &'a ChannelOrder,
    pub rules: Rules,
}

/// The best exit of a switch so far.
#[derive(Clone, Copy)]
struct Candidate {
    cost: f32,
    exit: ChannelId,
}

/// A cost and a switch in one word, which compares fastest. Floats that are not negative sort as their bits do.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueueEntry(u64);

impl QueueEntry {
    #[inline]
    fn new(cost: f32, switch: SwitchId) -> Self {
        Self(u64::from(cost.to_bits()) << 32 | u64::from(switch.0))
    }

    #[inline]
    fn switch(&self) -> SwitchId {
        SwitchId((self.0 & 0xffff_ffff) as u32)
    }
}

/// One is reused for many LIDs, to save allocations.
pub struct Search<'a> {
    graph: &'a Graph,
    candidates: Vec<Candidate>,
    /// What the path from each settled switch costs.
    final_costs: Vec<f32>,
    queue: BinaryHeap<Reverse<QueueEntry>>,
    /// The cost of meeting one route.
    cost_per_route: f32,
    /// The cost of meeting one flow, when each end port sends one.
    cost_per_flow: f32,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, typical_load: f32) -> Self {
        Self {
            graph,
            candidates: Vec::new(),
            final_costs: vec![0.0; graph.switch_count()],
            queue: BinaryHeap::new(),
            cost_per_route: typical_load.recip(),
            cost_per_flow: graph.sender_count() as f32 / typical_load,
        }
    }

    /// Sets the entries of the switches that data passes. If it fails, the column stays as it was.
    pub fn run(&mut self, query: &Query, column: &mut [PortNumber]) -> Result<(), NoAllowedPath> {
        let graph = self.graph;
        self.start(query);
        let island = graph.switches[query.destination.egress.switch].island;
        let switches = (0..).map(SwitchId).zip(&graph.switches);
        let sources = switches.filter(|(_, switch)| switch.senders > 0 && switch.island == island).map(|(id, _)| id);
        for source in sources.clone() {
            self.search_until_settled(query, source)?;
        }

        for egress in query.destination.egresses() {
            column[egress.switch] = egress.port;
        }
        for mut at in sources {
            // Each exit is taken out as it is written, so a walk ends where it meets an earlier one.
            while let Some(exit) = graph.channels.get(self.candidates[at].exit.index()) {
                self.candidates[at].exit = ChannelId::NONE;
                column[at] = exit.port;
                at = exit.to;
            }
        }
        Ok(())
    }

    fn start(&mut self, query: &Query) {
        self.queue.clear();
        self.candidates.clear();
        self.candidates.resize(self.graph.switch_count(), Candidate { cost: f32::INFINITY, exit: ChannelId::NONE });
        for egress in query.destination.egresses() {
            self.candidates[egress.switch].cost = SETTLED;
            self.final_costs[egress.switch] = 0.0;
        }
        if query.rules.keep_working_routes {
            self.start_from_working_routes(query);
        } else {
            for egress in query.destination.egresses() {
                self.relax_neighbours(query, egress.switch);
            }
        }
    }

    fn start_from_working_routes(&mut self, query: &Query) {
        let graph = self.graph;
        for &switch in query.old.forwarders() {
            let hop = query.old.hops[switch];
            if self.is_settled(hop.to) && self.may_join(query, hop.channel) {
                self.settle(query, switch, hop.channel);
            }
        }
        // Few are left, so they look at their neighbours rather than the other way round.
        for switch in graph.switch_ids() {
            if self.is_settled(switch) {
                continue;
            }
            for exit in graph.outgoing_ids(switch) {
                if self.is_settled(graph.channels[exit].to) {
                    self.consider(switch, exit, self.path_cost(query, exit));
                }
            }
        }
    }

    #[inline]
    fn search_until_settled(&mut self, query: &Query, source: SwitchId) -> Result<(), NoAllowedPath> {
        while !self.is_settled(source) {
            let Some(Reverse(cheapest)) = self.queue.pop() else { return self.force_path(query, source) };
            let switch = cheapest.switch();
            if !self.is_settled(switch) {
                self.final_costs[switch] = self.candidates[switch].cost;
                self.candidates[switch].cost = SETTLED;
                self.relax_neighbours(query, switch);
            }
        }
        Ok(())
    }

    fn is_settled(&self, switch: SwitchId) -> bool {
        self.candidates[switch].cost == SETTLED
    }

    /// Makes `exit`, which leads to a settled switch, final.
    fn settle(&mut self, query: &Query, switch: SwitchId, exit: ChannelId) {
        self.final_costs[switch] = self.path_cost(query, exit);
        self.candidates[switch] = Candidate { cost: SETTLED, exit };
    }

    /// Whether a channel may be followed by the exit of the settled switch that it leads to.
    fn may_join(&self, query: &Query, channel: ChannelId) -> bool {
        let next = self.candidates[self.graph.channels[channel].to].exit;
        next == ChannelId::NONE || query.order.allows(channel, next)
    }

    /// The cost of the path that starts with a channel to a settled switch.
    fn path_cost(&self, query: &Query, channel: ChannelId) -> f32 {
        let to = self.graph.channels[channel].to;
        let next = self.candidates[to].exit;
        let shared = if next == ChannelId::NONE { 0 } else { query.load.per_turn[self.graph.turn(channel, next)] };
        let turn_cost = if self.may_join(query, channel) { 0.0 } else { query.rules.forbidden_turn_cost };
        self.final_costs[to] + self.hop_cost(query, channel, shared) + turn_cost
    }

    /// The cost of one hop, on which `shared` of the routes also take the same next one.
    fn hop_cost(&self, query: &Query, channel: ChannelId, shared: u32) -> f32 {
        let reverse = self.graph.channels[channel].reverse;
        self.cost_against(query, &self.graph.channels[reverse], shared)
    }

    /// The same for the opposite direction of `outward`, which is what a search from the destination has at hand.
    #[inline]
    fn cost_against(&self, query: &Query, outward: &Channel, shared: u32) -> f32 {
        let scale = self.cost_per_route * outward.slowness;
        let load = query.load.per_channel[outward.reverse] as f32 * scale;
        let met = load - shared as f32 * scale;
        let is_old_exit = query.old.hops[outward.to].channel == outward.reverse;
        let change = if is_old_exit { 0.0 } else { query.rules.change_cost };
        // Alone on a cable of a quarter of the rate, a flow fares as if it met three others.
        let slow_cable = (outward.slowness - 1.0).max(0.0) * self.cost_per_flow;
        let congestion = met * (1.0 - QUADRATIC_SHARE + QUADRATIC_SHARE * load);
        IDLE_HOP_COST * outward.slowness + slow_cable + congestion + change
    }

    /// Offers a settled switch's path to its neighbours.
    fn relax_neighbours(&mut self, query: &Query, switch: SwitchId) {
        let exit = self.candidates[switch].exit;
        let cost = self.final_costs[switch];
        let is_egress = exit == ChannelId::NONE;
        let routes_onto_exit = if is_egress { &[] } else { &query.load.per_turn[self.graph.turns_onto(exit)] };
        let exit_rank = if is_egress { f64::INFINITY } else { query.order.rank(exit) };
        for (position, outward) in self.graph.outgoing(switch).iter().enumerate() {
            if cost < self.candidates[outward.to].cost {
                let is_allowed = query.order.rank(outward.reverse) < exit_rank;
                let turn_cost = if is_allowed { 0.0 } else { query.rules.forbidden_turn_cost };
                let shared = routes_onto_exit.get(position).copied().unwrap_or(0);
                let hop_cost = self.cost_against(query, outward, shared);
                self.consider(outward.to, outward.reverse, cost + hop_cost + turn_cost);
            }
        }
    }

    #[inline]
    fn consider(&mut self, switch: SwitchId, exit: ChannelId, cost: f32) {
        if cost < self.candidates[switch].cost {
            self.candidates[switch] = Candidate { cost, exit };
            self.queue.push(Reverse(QueueEntry::new(cost, switch)));
        }
    }

    /// Finds a path for a switch that may join none of its neighbours' routes, by moving some of them onto exits of
    /// higher rank. That keeps every route through them allowed, so it succeeds whenever any allowed path exists.
    fn force_path(&mut self, query: &Query, stuck: SwitchId) -> Result<(), NoAllowedPath> {
        let mut moved = Vec::new();
        for channel in self.allowed_path_reversed(query, stuck)? {
            let switch = self.graph.channels[channel].from;
            // Where the path passes a switch twice, the later exit has the higher rank and serves both.
            if !moved.contains(&switch) {
                self.settle(query, switch, channel);
                moved.push(switch);
            }
        }
        for switch in moved {
            self.relax_neighbours(query, switch);
        }
        Ok(())
    }

    /// The cheapest channels of rising rank from `start` to a settled route that they may join, the last one first.
    fn allowed_path_reversed(&self, query: &Query, start: SwitchId) -> Result<Vec<ChannelId>, NoAllowedPath> {
        let graph = self.graph;
        let step = |cost_so_far: f32, channel: ChannelId, previous: ChannelId| {
            let cost = cost_so_far + self.hop_cost(query, channel, 0);
            Reverse((cost.to_bits(), channel, previous))
        };
        let mut queue: BinaryHeap<_> = graph.outgoing_ids(start).map(|exit| step(0.0, exit, ChannelId::NONE)).collect();
        let mut came_from = FxHashMap::default();
        let mut last = loop {
            let Reverse((cost, channel, previous)) = queue.pop().ok_or(NoAllowedPath)?;
            if came_from.contains_key(&channel) {
                continue;
            }
            came_from.insert(channel, previous);
            let to = graph.channels[channel].to;
            if self.is_settled(to) && self.may_join(query, channel) {
                break channel;
            }
            let onward = graph.outgoing_ids(to).filter(|&onto| query.order.allows(channel, onto));
            queue.extend(onward.map(|onto| step(f32::from_bits(cost), onto, channel)));
        };
        let mut path = Vec::new();
        while last != ChannelId::NONE {
            path.push(last);
            last = came_from[&last];
        }
        Ok(path)
    }
}
