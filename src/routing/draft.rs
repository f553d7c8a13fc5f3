//! Tables being worked on, with the traffic that they carry.

use rayon::prelude::*;

use super::graph::{Graph, NONE, Target};
use super::ranks::Ranks;
use super::search::{Impasse, Search, Task, Terms};
use super::tables::Columns;
use super::traffic::Traffic;
use super::tree::Tree;
use crate::types::PortNumber;

/// How many flows an estimate of bandwidth samples. Its error is then about a quarter of a percent.
const SAMPLED_FLOWS: usize = 40_000;
/// How many LIDs each of two cores lays before it sees what the other has done.
const LANE_BATCH: usize = 24;

#[derive(Clone)]
pub struct Draft<'a> {
    pub graph: &'a Graph,
    pub columns: Columns,
    pub traffic: Traffic,
    pub ranks: Ranks,
}

impl Draft<'_> {
    /// Takes up the routes to each target in turn and lays them again. One that meets an impasse keeps its old ones.
    pub fn reroute(&mut self, targets: &[&Target], terms: Terms) -> Result<(), Impasse> {
        let (graph, ranks, usual_load) = (self.graph, &self.ranks, self.usual_load());
        let lane = || Lane { graph, ranks, terms, tree: Tree::new(graph), search: Search::new(graph, usual_load) };
        let mut jobs = self.columns.of(targets.iter().copied());
        if terms.keep || jobs.len() < LANE_BATCH * 32 {
            return lane().lay(&mut jobs, &mut self.traffic);
        }
        // Always two lanes, however many cores there are, so that the tables do not depend on the machine.
        let mut lanes = [(); 2].map(|()| (lane(), self.traffic.clone()));
        let [(one, one_traffic), (other, other_traffic)] = &mut lanes;
        let mut outcome = Ok(());
        for batch in jobs.chunks_mut(2 * LANE_BATCH) {
            let (first, second) = batch.split_at_mut(batch.len() / 2);
            let outcomes = rayon::join(|| one.lay(first, one_traffic), || other.lay(second, other_traffic));
            outcome = outcome.and(outcomes.0).and(outcomes.1);
            self.traffic.merge(one_traffic, other_traffic);
        }
        outcome
    }

    /// Whether all data keeps to the order of the channels.
    pub fn is_in_order(&self) -> bool {
        let allowed = |onto| self.traffic.feeders(self.graph, onto).all(|from| self.ranks.allows(from, onto));
        (0..self.graph.channels.len() as u32).all(allowed)
    }

    /// Those of the targets to which some sender's route breaks the order.
    pub fn out_of_order<'t>(&self, targets: &[&'t Target]) -> Vec<&'t Target> {
        let graph = self.graph;
        let breaks = |target: &&Target| {
            let (column, mut seen) = (self.columns.get(target.lid), vec![false; graph.len()]);
            (0..graph.len() as u32).filter(|&from| graph.switches[from as usize].senders > 0).any(|mut at| {
                let mut before = NONE;
                loop {
                    let exit = graph.exit(at, column[at as usize]);
                    let breach = before != NONE && exit.leads_on() && !self.ranks.allows(before, exit.channel);
                    if breach || !exit.leads_on() || std::mem::replace(&mut seen[at as usize], true) {
                        return breach;
                    }
                    (before, at) = (exit.channel, exit.to);
                }
            })
        };
        targets.par_iter().copied().filter(breaks).collect()
    }

    /// How many cables between switches no entry points to, from either end.
    pub fn unused_cables(&self) -> usize {
        let graph = self.graph;
        let is_used = |channel: u32| {
            let way = &graph.channels[channel as usize];
            let named = |target: &Target| self.columns.get(target.lid)[way.from as usize] == way.port;
            self.traffic.loads[channel as usize] > 0 || graph.targets.iter().any(named)
        };
        (0..).zip(&graph.channels).filter(|&(id, way)| id < way.back && !is_used(id) && !is_used(way.back)).count()
    }

    /// In proportion to the pairs of routes that share a channel.
    pub fn contention(&self) -> f64 {
        self.strains().map(|strain| f64::from(strain).powi(2)).sum()
    }

    /// The strain on the busiest channel.
    pub fn peak(&self) -> f32 {
        self.strains().fold(0.0, f32::max)
    }

    /// The mean share of line rate that end ports get when they are paired at random, from a fixed sample.
    pub fn bandwidth(&self) -> f64 {
        let graph = self.graph;
        let mut ends = graph.base_targets();
        let (mut rng, mut sum, mut flows) = (fastrand::Rng::with_seed(0), 0.0, 0);
        // A small fabric has few different pairings.
        for _ in 0..SAMPLED_FLOWS.div_ceil(ends.len().max(1)).min(ends.len() * 4) {
            rng.shuffle(&mut ends);
            let pairs = || ends.iter().zip(ends.iter().cycle().skip(1)).map(|(from, to)| self.path(from.switch, to));
            let mut busy = vec![0.0; graph.channels.len()];
            pairs().flatten().for_each(|channel| busy[channel] += graph.channels[channel].slowness);
            sum +=
                pairs().map(|path| 1.0 / f64::from(path.map(|channel| busy[channel]).fold(1.0, f32::max))).sum::<f64>();
            flows += ends.len();
        }
        sum / flows.max(1) as f64
    }

    /// The channels from a switch to a target. The tables must be sound.
    fn path(&self, from: u32, to: &Target) -> impl Iterator<Item = usize> {
        let column = self.columns.get(to.lid);
        self.graph.way(self.graph.exit(from, column[from as usize]), column).map(|exit| exit.channel as usize)
    }

    fn strains(&self) -> impl Iterator<Item = f32> {
        (0..self.graph.channels.len() as u32).map(|channel| self.traffic.strain(self.graph, channel))
    }

    /// The strain that the average route finds on a channel.
    fn usual_load(&self) -> f32 {
        (self.contention() / self.strains().map(f64::from).sum::<f64>()).max(1.0) as f32
    }
}

/// One core's part in laying routes again.
struct Lane<'a> {
    graph: &'a Graph,
    ranks: &'a Ranks,
    terms: Terms,
    tree: Tree,
    search: Search<'a>,
}

impl Lane<'_> {
    fn lay(&mut self, jobs: &mut [(&Target, &mut [PortNumber])], traffic: &mut Traffic) -> Result<(), Impasse> {
        let Self { graph, ranks, terms, tree, search } = self;
        let mut outcome = Ok(());
        for (target, column) in jobs {
            tree.follow(graph, target, column);
            traffic.remove(graph, target, tree);
            outcome = outcome.and(search.run(&Task { target, old: tree, traffic, ranks, terms: *terms }, column));
            tree.follow(graph, target, column);
            traffic.add(graph, target, tree);
        }
        outcome
    }
}
