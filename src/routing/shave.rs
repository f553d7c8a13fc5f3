//! Lowers the load of the busiest channels.
//!
//! A search sends all routes to a LID the same way, so loads come in steps of whole LIDs. This moves one switch's
//! share at a time, and only as much as fits elsewhere.

use super::draft::Draft;
use super::graph::{Exit, Graph, NONE, Target};
use super::ranks::Ranks;
use super::tree::Tree;
use crate::types::PortNumber;

/// Each round aims at this share of the peak.
const STEP: f32 = 0.96;
/// Routes that leave their LID's common way meet more others, which costs bandwidth. No round starts once the
/// contention has risen by this share.
const TOLL: f64 = 0.001;
/// The most entries that all rounds together may look at.
const EFFORT: usize = 20_000_000;

/// Changes only the entries of `targets` for which `movable` holds. The traffic must keep to the order, and still does.
pub fn shave(draft: &mut Draft, targets: &[&Target], movable: impl Fn(&Target, u32, PortNumber) -> bool) {
    let graph = draft.graph;
    let mut shaver = Shaver { graph, loads: draft.traffic.loads.clone(), passing: Vec::new(), limit: 0.0, toll: 0.0 };
    let allowance = draft.contention() * TOLL;
    let (mut tree, mut effort) = (Tree::new(graph), EFFORT);
    loop {
        let peak = draft.peak();
        shaver.limit = peak * STEP;
        let hot: Vec<_> = (0..).zip(&graph.channels).filter(|&(id, _)| shaver.is_over(id, 0)).collect();
        for target in targets {
            let column = draft.columns.get_mut(target.lid);
            effort = effort.saturating_sub(hot.len() / 8);
            if effort == 0
                || !hot.iter().any(|&(id, way)| column[way.from as usize] == way.port && shaver.is_over(id, 0))
            {
                continue;
            }
            effort = effort.saturating_sub(graph.len());
            tree.follow(graph, target, column);
            if shaver.relieve(&tree, &draft.ranks, column, |switch, port| movable(target, switch, port)) {
                draft.traffic.remove(graph, target, &tree);
                tree.follow(graph, target, column);
                draft.traffic.add(graph, target, &tree);
            }
        }
        if draft.peak() >= peak || shaver.toll > allowance {
            return;
        }
    }
}

struct Shaver<'a> {
    graph: &'a Graph,
    /// Kept up to date with each move, which the draft's are not.
    loads: Vec<u32>,
    /// How many senders' packets to the LID at hand pass each switch.
    passing: Vec<u32>,
    limit: f32,
    /// How many more pairs of routes to different LIDs meet, for all moves so far.
    toll: f64,
}

impl Shaver<'_> {
    fn strain(&self, channel: u32, more: u32) -> f32 {
        (self.loads[channel as usize] + more) as f32 * self.graph.channels[channel as usize].slowness
    }

    fn is_over(&self, channel: u32, more: u32) -> bool {
        self.strain(channel, more) > self.limit
    }

    /// Moves one LID's routes off the channels that are over the limit. Returns whether any moved.
    fn relieve(
        &mut self,
        tree: &Tree,
        ranks: &Ranks,
        column: &mut [PortNumber],
        movable: impl Fn(u32, PortNumber) -> bool,
    ) -> bool {
        let graph = self.graph;
        tree.count_senders(graph, &mut self.passing);
        let mut moved = false;
        for &switch in tree.order.iter().skip(1) {
            let (routes, old) = (self.passing[switch as usize], graph.exit(switch, column[switch as usize]));
            let is_hot = |exit: Exit| self.is_over(exit.channel, 0);
            if routes == 0 || !movable(switch, column[switch as usize]) || !graph.way(old, column).any(is_hot) {
                continue;
            }
            self.carry(old, column, |sum| *sum -= routes);
            if let Some((met, port)) = self.other_exit(switch, tree, ranks, column) {
                self.toll += f64::from(routes) * f64::from(met - self.met(switch, old, column));
                (column[switch as usize], moved) = (port, true);
            }
            self.carry(graph.exit(switch, column[switch as usize]), column, |sum| *sum += routes);
        }
        moved
    }

    fn carry(&mut self, first: Exit, column: &[PortNumber], apply: impl Fn(&mut u32)) {
        for exit in self.graph.way(first, column) {
            apply(&mut self.loads[exit.channel as usize]);
            apply(&mut self.passing[exit.to as usize]);
        }
    }

    /// The exit to the least loaded way that is allowed, is no longer than the old one and stays within the limit.
    fn other_exit(&self, switch: u32, tree: &Tree, ranks: &Ranks, column: &[PortNumber]) -> Option<(f32, PortNumber)> {
        let (graph, routes) = (self.graph, self.passing[switch as usize]);
        let hops = graph.way(graph.exit(switch, column[switch as usize]), column).count();
        let feeds = |from: u32, channel: u32| {
            self.passing[from as usize] > 0 && graph.exit(from, column[from as usize]).channel == channel
        };
        let feeders = graph.leaving(switch).iter().filter(|way| feeds(way.to, way.back)).map(|way| way.back);
        let last_feeder = feeders.max_by(|&a, &b| ranks.of(a).total_cmp(&ranks.of(b))).unwrap_or(NONE);
        let fits = |port: &PortNumber| {
            let mut before = last_feeder;
            graph.way(graph.exit(switch, *port), column).enumerate().all(|(hop, exit)| {
                let before = std::mem::replace(&mut before, exit.channel);
                let allowed = before == NONE || ranks.allows(before, exit.channel);
                hop < hops && exit.to != switch && allowed && !self.is_over(exit.channel, routes)
            })
        };
        let ports = graph.leaving(switch).iter().filter(|way| tree.arrives(way.to)).map(|way| way.port).filter(fits);
        ports.map(|port| (self.met(switch, graph.exit(switch, port), column), port)).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The routes to other LIDs on a way from `switch`, whose own have been taken up.
    fn met(&self, switch: u32, first: Exit, column: &[PortNumber]) -> f32 {
        let others = |exit: Exit| {
            let way = &self.graph.channels[exit.channel as usize];
            let own = if way.from == switch { 0 } else { self.passing[way.from as usize] };
            (self.loads[exit.channel as usize] - own) as f32 * way.slowness
        };
        self.graph.way(first, column).map(others).sum()
    }
}
