//! Finds the cheapest routes to one LID, given everybody else's.
//!
//! A route costs the other routes that it meets. Those to the same LID are free, as they share one receiver anyway,
//! and so are those that it goes on with, as they slow it down only once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::graph::{Channel, Graph, NONE, Target};
use super::ranks::Ranks;
use super::traffic::Traffic;
use super::tree::Tree;
use crate::types::PortNumber;

/// The price of a hop over an idle channel, which keeps routes short.
const HOP: f32 = 0.1;
/// How much of a channel's price grows with the square of its load, which keeps the busiest ones in check.
const STEEPNESS: f32 = 0.2;

/// What a search may do. Prices are in hops over a channel with the usual load.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The price of a turn that the ranks do not allow.
    pub breach: f32,
    /// The price of changing an entry.
    pub change: f32,
    /// Whether routes that arrive and are allowed stay as they are.
    pub keep: bool,
}

impl Terms {
    /// Any route may change, and all keep to the order.
    pub fn strict(change: f32) -> Self {
        Self { breach: f32::INFINITY, change, keep: false }
    }
}

/// Some switch with senders has no allowed way to the LID.
#[derive(Debug)]
pub struct Impasse;

#[derive(Clone, Copy)]
struct Label {
    cost: f32,
    exit: u32,
}

/// The cost of a switch whose exit is final. Nothing can undercut it.
const SETTLED: f32 = -1.0;

pub struct Search<'a> {
    graph: &'a Graph,
    labels: Vec<Label>,
    /// What the way from each settled switch costs.
    costs: Vec<f32>,
    queue: BinaryHeap<Reverse<u64>>,
    /// The price of meeting one route.
    per_route: f32,
    /// The price of meeting one flow, when each end port sends one.
    per_flow: f32,
}

/// One search's circumstances.
pub struct Task<'a> {
    pub target: &'a Target,
    /// The LID's routes so far. They are not part of `traffic`.
    pub old: &'a Tree,
    pub traffic: &'a Traffic,
    pub ranks: &'a Ranks,
    pub terms: Terms,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, usual_load: f32) -> Self {
        let costs = vec![0.0; graph.len()];
        let per_flow = graph.switches.iter().map(|switch| switch.senders).sum::<u32>() as f32 / usual_load;
        Self { graph, labels: Vec::new(), costs, queue: BinaryHeap::new(), per_route: usual_load.recip(), per_flow }
    }

    /// Sets the entries of the switches that data passes. On an impasse the column stays as it was.
    pub fn run(&mut self, task: &Task, column: &mut [PortNumber]) -> Result<(), Impasse> {
        let graph = self.graph;
        self.start(task);
        let island = graph.switches[task.target.switch as usize].island;
        let senders =
            (0..).zip(&graph.switches).filter(|(_, at)| at.senders > 0 && at.island == island).map(|(at, _)| at);
        for sender in senders.clone() {
            while !self.is_settled(sender) {
                let Some(Reverse(entry)) = self.queue.pop() else {
                    self.rescue(task, sender)?;
                    break;
                };
                let next = entry as u32;
                if !self.is_settled(next) {
                    self.costs[next as usize] = std::mem::replace(&mut self.labels[next as usize].cost, SETTLED);
                    self.offer(task, next);
                }
            }
        }
        column[task.target.switch as usize] = task.target.port;
        for mut at in senders {
            while let Some(exit) =
                graph.channels.get(std::mem::replace(&mut self.labels[at as usize].exit, NONE) as usize)
            {
                column[at as usize] = exit.port;
                at = exit.to;
            }
        }
        Ok(())
    }

    fn is_settled(&self, switch: u32) -> bool {
        self.labels[switch as usize].cost == SETTLED
    }

    fn start(&mut self, task: &Task) {
        let (graph, goal) = (self.graph, task.target.switch);
        self.queue.clear();
        self.labels.clear();
        self.labels.resize(graph.len(), Label { cost: f32::INFINITY, exit: NONE });
        (self.labels[goal as usize].cost, self.costs[goal as usize]) = (SETTLED, 0.0);
        if !task.terms.keep {
            return self.offer(task, goal);
        }
        for &switch in task.old.order.iter().skip(1) {
            let exit = task.old.exits[switch as usize];
            if self.is_settled(exit.to) && self.may_join(task, exit.channel) {
                self.labels[switch as usize].exit = exit.channel;
                self.settle(task, switch);
            }
        }
        // Few are left, so they look at their neighbours rather than the other way round.
        for switch in 0..graph.len() as u32 {
            for channel in if self.is_settled(switch) { 0..0 } else { graph.span(switch) } {
                let to = graph.channels[channel].to;
                if self.is_settled(to) {
                    self.consider(switch, channel as u32, self.cost_by(task, channel as u32));
                }
            }
        }
    }

    /// Whether a channel may be followed by the exit of the settled switch that it leads to.
    fn may_join(&self, task: &Task, channel: u32) -> bool {
        let next = self.labels[self.graph.channels[channel as usize].to as usize].exit;
        next == NONE || task.ranks.allows(channel, next)
    }

    /// The cost of the way that starts with a channel to a settled switch.
    fn cost_by(&self, task: &Task, channel: u32) -> f32 {
        let to = self.graph.channels[channel as usize].to as usize;
        let next = self.labels[to].exit;
        let shared = if next == NONE { 0 } else { task.traffic.turns[self.graph.turn(channel, next)] };
        let breach = if self.may_join(task, channel) { 0.0 } else { task.terms.breach };
        self.costs[to] + self.price(task, channel, shared) + breach
    }

    /// The price of one hop, on which `shared` of the routes also take the same next one.
    fn price(&self, task: &Task, channel: u32, shared: u32) -> f32 {
        self.price_into(task, &self.graph.channels[self.graph.channels[channel as usize].back as usize], shared)
    }

    /// The same for the opposite direction of `way`, which a search has at hand.
    #[inline]
    fn price_into(&self, task: &Task, way: &Channel, shared: u32) -> f32 {
        let scale = self.per_route * way.slowness;
        let load = task.traffic.loads[way.back as usize] as f32 * scale;
        let met = load - shared as f32 * scale;
        let change = if task.old.exits[way.to as usize].channel == way.back { 0.0 } else { task.terms.change };
        // Alone on a cable of a quarter of the rate, a flow fares as if it met three others.
        let own = (way.slowness - 1.0).max(0.0) * self.per_flow;
        HOP * way.slowness + own + met * (1.0 - STEEPNESS + STEEPNESS * load) + change
    }

    fn settle(&mut self, task: &Task, switch: u32) {
        self.costs[switch as usize] = self.cost_by(task, self.labels[switch as usize].exit);
        self.labels[switch as usize].cost = SETTLED;
    }

    /// Offers a settled switch's way to its neighbours.
    fn offer(&mut self, task: &Task, switch: u32) {
        let (next, cost) = (self.labels[switch as usize].exit, self.costs[switch as usize]);
        let (turns, limit) = match next {
            NONE => (&[][..], f64::INFINITY),
            _ => (&task.traffic.turns[self.graph.turns_onto(next)], task.ranks.of(next)),
        };
        for (i, way) in self.graph.leaving(switch).iter().enumerate() {
            if cost < self.labels[way.to as usize].cost {
                let breach = if task.ranks.of(way.back) < limit { 0.0 } else { task.terms.breach };
                let price = self.price_into(task, way, turns.get(i).copied().unwrap_or(0));
                self.consider(way.to, way.back, cost + price + breach);
            }
        }
    }

    #[inline]
    fn consider(&mut self, switch: u32, exit: u32, cost: f32) {
        if cost < self.labels[switch as usize].cost {
            self.labels[switch as usize] = Label { cost, exit };
            self.queue.push(Reverse(u64::from(cost.to_bits()) << 32 | u64::from(switch)));
        }
    }

    /// Finds a way for a switch that may join none of its neighbours' routes, by moving some of them onto exits of
    /// higher rank. That keeps every route through them allowed, so it succeeds whenever any allowed way exists.
    fn rescue(&mut self, task: &Task, stuck: u32) -> Result<(), Impasse> {
        let graph = self.graph;
        let entry = |cost: f32, channel: usize, before: u32| Reverse((cost.to_bits(), channel as u32, before));
        let mut open: BinaryHeap<_> =
            graph.span(stuck).map(|c| entry(self.price(task, c as u32, 0), c, NONE)).collect();
        let mut came_from = FxHashMap::default();
        let mut last = loop {
            let Reverse((cost, channel, before)) = open.pop().ok_or(Impasse)?;
            if came_from.contains_key(&channel) {
                continue;
            }
            came_from.insert(channel, before);
            let to = graph.channels[channel as usize].to;
            if self.is_settled(to) && self.may_join(task, channel) {
                break channel;
            }
            let onward = graph.span(to).filter(|&onto| task.ranks.allows(channel, onto as u32));
            open.extend(
                onward.map(|onto| entry(f32::from_bits(cost) + self.price(task, onto as u32, 0), onto, channel)),
            );
        };
        let mut moved = Vec::new();
        while last != NONE {
            let from = graph.channels[last as usize].from;
            // Where the way passes a switch twice, the later exit has the higher rank and serves both.
            if !moved.contains(&from) {
                self.labels[from as usize].exit = last;
                self.settle(task, from);
                moved.push(from);
            }
            last = came_from[&last];
        }
        moved.into_iter().for_each(|switch| self.offer(task, switch));
        Ok(())
    }
}
