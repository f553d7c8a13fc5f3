//! Counts the routes on each channel and each turn, when every end port sends to every data LID.

use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;

use super::graph::{Graph, NONE, Target};
use super::tables::{BLOCK, transpose_block};
use super::tree::Tree;
use crate::types::PortNumber;

#[derive(Clone)]
pub struct Traffic {
    pub loads: Vec<u32>,
    /// A used turn makes one channel wait for the credits of the next.
    pub turns: Vec<u32>,
    /// How many senders' packets pass each switch, in the tree last counted.
    passing: Vec<u32>,
}

impl Traffic {
    pub fn new(graph: &Graph) -> Self {
        Self { loads: vec![0; graph.channels.len()], turns: vec![0; graph.turns], passing: vec![0; graph.len()] }
    }

    /// Counts the routes of whole tables, and collects what `note` makes of each LID's tree, in the order of LIDs.
    pub fn survey<'a, T: Send>(
        graph: &'a Graph,
        rows: &[&[PortNumber]],
        note: impl Fn(&'a Target, &Tree) -> Option<T> + Sync,
    ) -> (Self, Vec<T>) {
        // Each share has counts of its own, which are large.
        let shares = rayon::current_num_threads().min(4);
        let blocks = graph.lids().div_ceil(BLOCK);
        let parts = (0..shares).into_par_iter().map(|share| {
            let (mut traffic, mut tree, mut notes) = (Self::new(graph), Tree::new(graph), Vec::new());
            let mut columns = vec![0; BLOCK * graph.len()];
            for block in blocks * share / shares..blocks * (share + 1) / shares {
                transpose_block(rows, block, &mut columns);
                for (lid, column) in (block * BLOCK..).zip(columns.chunks_exact(graph.len().max(1))) {
                    let Some(target) = graph.target(lid) else { continue };
                    tree.follow(graph, target, column);
                    traffic.add(graph, target, &tree);
                    notes.extend(note(target, &tree));
                }
            }
            (traffic, notes)
        });
        let whole = parts.reduce_with(|(mut traffic, mut notes), (other, more)| {
            traffic.loads.iter_mut().zip(other.loads).for_each(|(sum, load)| *sum += load);
            traffic.turns.iter_mut().zip(other.turns).for_each(|(sum, load)| *sum += load);
            notes.extend(more);
            (traffic, notes)
        });
        whole.unwrap_or_else(|| (Self::new(graph), Vec::new()))
    }

    pub fn add(&mut self, graph: &Graph, target: &Target, tree: &Tree) {
        self.count(graph, target, tree, |sum, routes| *sum += routes);
    }

    pub fn remove(&mut self, graph: &Graph, target: &Target, tree: &Tree) {
        self.count(graph, target, tree, |sum, routes| *sum -= routes);
    }

    fn count(&mut self, graph: &Graph, target: &Target, tree: &Tree, apply: impl Fn(&mut u32, u32)) {
        if !target.carries_data() {
            return;
        }
        self.passing.iter_mut().zip(&graph.switches).for_each(|(passing, switch)| *passing = switch.senders);
        for &switch in tree.order.iter().skip(1).rev() {
            let (routes, exit) = (self.passing[switch as usize], tree.exits[switch as usize]);
            if routes > 0 {
                self.passing[exit.to as usize] += routes;
                apply(&mut self.loads[exit.channel as usize], routes);
                let next = tree.exits[exit.to as usize].channel;
                if next != NONE {
                    apply(&mut self.turns[graph.turn(exit.channel, next)], routes);
                }
            }
        }
    }

    /// Takes in what has changed in two copies of these counts, and brings both up to date.
    pub fn merge(&mut self, one: &mut Self, other: &mut Self) {
        let lists =
            [(&mut self.loads, &mut one.loads, &mut other.loads), (&mut self.turns, &mut one.turns, &mut other.turns)];
        for (base, one, other) in lists {
            for ((base, one), other) in base.iter_mut().zip(one).zip(other) {
                *base = *one + *other - *base;
                (*one, *other) = (*base, *base);
            }
        }
    }

    /// A channel's load, as if it had the usual rate.
    pub fn strain(&self, graph: &Graph, channel: u32) -> f32 {
        self.loads[channel as usize] as f32 * graph.channels[channel as usize].slowness
    }

    /// The channels from which routes turn onto this one.
    pub fn feeders<'a>(&'a self, graph: &'a Graph, onto: u32) -> impl Iterator<Item = u32> + 'a {
        let neighbours = graph.leaving(graph.channels[onto as usize].from);
        let turns = neighbours.iter().zip(&self.turns[graph.turns_onto(onto)]);
        turns.filter(|(_, routes)| **routes > 0).map(|(channel, _)| channel.back)
    }

    /// For each channel, how many others its routes turn onto.
    pub fn waits(&self, graph: &Graph) -> Vec<u32> {
        let mut waits = vec![0; graph.channels.len()];
        let turns = (0..graph.channels.len() as u32).flat_map(|onto| self.feeders(graph, onto));
        turns.for_each(|from| waits[from as usize] += 1);
        waits
    }

    /// Channels that wait for one another in a ring, in the direction of travel.
    pub fn credit_loop(&self, graph: &Graph) -> Option<Vec<u32>> {
        let channels = 0..graph.channels.len() as u32;
        // Peel off the channels that wait for nothing. Whatever is left leads into a ring.
        let mut waits = self.waits(graph);
        let mut free: Vec<u32> = channels.clone().filter(|&channel| waits[channel as usize] == 0).collect();
        while let Some(channel) = free.pop() {
            for from in self.feeders(graph, channel) {
                waits[from as usize] -= 1;
                free.extend((waits[from as usize] == 0).then_some(from));
            }
        }
        let stuck = channels.filter(|&channel| waits[channel as usize] > 0);
        let turns = stuck.flat_map(|onto| self.feeders(graph, onto).map(move |from| (from, onto)));
        shortest_ring(&DiGraph::from_edges(turns))
    }
}

/// The shortest ring through the first node that is on any.
fn shortest_ring(waits: &DiGraph<(), ()>) -> Option<Vec<u32>> {
    let knots = petgraph::algo::kosaraju_scc(waits);
    let first = *knots.iter().filter(|knot| knot.len() > 1).flatten().min()?;
    let closes = |node: NodeIndex| waits.contains_edge(node, first);
    let (_, ring) = petgraph::algo::astar(waits, first, closes, |_| 1, |_| 0)?;
    Some(ring.into_iter().map(|node| node.index() as u32).collect())
}
