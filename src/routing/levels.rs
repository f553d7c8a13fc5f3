//! Finds which way is up in any fabric, without being told its shape.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NONE};

/// Each further hop makes a host count this many times more. The farthest hosts then decide, so that the top of a
/// tree is on top however unequal its branches, while a few hosts in odd places change nothing.
const HOP_FACTOR: f64 = 4.0;

pub struct Levels {
    /// How far each switch is from the hosts. The top of a tree has the least.
    pub remoteness: Vec<f64>,
    /// Each switch's place in an order in which all but the first of an island follow a neighbour. Routes that move
    /// only to earlier places and then only to later ones join all pairs and cannot form a credit loop.
    pub place: Vec<u32>,
    /// The switches by place.
    pub order: Vec<u32>,
}

impl Levels {
    /// The order starts at a leaf and takes the highest neighbour each time. On a tree that allows every route over
    /// the top, and also gives the top switches a way to one another, through that leaf.
    pub fn new(graph: &Graph) -> Self {
        let remoteness = remoteness(graph);
        let mut roots: Vec<u32> = (0..graph.len() as u32).collect();
        let reach = |switch: u32| graph.leaving(switch).iter().map(|up| graph.span(up.to).len()).sum::<usize>();
        roots.sort_by_cached_key(|&root| (graph.switches[root as usize].hosts == 0, Reverse(reach(root))));

        let (mut place, mut order) = (vec![NONE; graph.len()], Vec::new());
        let mut queued = vec![false; graph.len()];
        for root in roots {
            let mut frontier = BinaryHeap::from([Reverse((0, 0, root))]);
            while let Some(Reverse((_, _, switch))) = frontier.pop() {
                if place[switch as usize] != NONE {
                    continue;
                }
                place[switch as usize] = order.len() as u32;
                order.push(switch);
                for next in graph.leaving(switch).iter().map(|channel| channel.to) {
                    if !std::mem::replace(&mut queued[next as usize], true) {
                        frontier.push(Reverse((remoteness[next as usize].to_bits(), order.len(), next)));
                    }
                }
            }
        }
        Self { remoteness, place, order }
    }

    /// Marks both channels of one cable up from each switch. While turns among these are allowed, so is some route
    /// between any two switches. The tree is shallow and bushy, so that it constrains other routes little.
    pub fn spanning_tree(&self, graph: &Graph) -> Vec<bool> {
        let mut marked = vec![false; graph.channels.len()];
        let (mut depth, mut children) = (vec![0; graph.len()], vec![0; graph.len()]);
        for &switch in &self.order {
            let ways = graph.span(switch).map(|channel| (channel, graph.channels[channel].to as usize));
            let ups = ways.filter(|&(_, to)| self.place[to] < self.place[switch as usize]);
            if let Some((up, parent)) = ups.min_by_key(|&(_, to)| (depth[to], children[to])) {
                (marked[up], marked[graph.channels[up].back as usize]) = (true, true);
                depth[switch as usize] = depth[parent] + 1;
                children[parent] += 1;
            }
        }
        marked
    }
}

/// Searches outwards from 64 leaves at a time, with a bit for each.
fn remoteness(graph: &Graph) -> Vec<f64> {
    let hosts = |switch: &usize| graph.switches[*switch].hosts;
    let mut leaves: Vec<usize> = (0..graph.len()).filter(|switch| hosts(switch) > 0).collect();
    leaves.sort_by_key(hosts);
    let mut sums = vec![0.0; graph.len()];
    for batch in leaves.chunk_by(|a, b| hosts(a) == hosts(b)).flat_map(|alike| alike.chunks(64)) {
        let mut seen = vec![0_u64; graph.len()];
        batch.iter().enumerate().for_each(|(bit, &leaf)| seen[leaf] = 1 << bit);
        let (mut fresh, mut weight) = (seen.clone(), f64::from(hosts(&batch[0])));
        while fresh.iter().any(|&bits| bits != 0) {
            sums.iter_mut().zip(&fresh).for_each(|(sum, bits)| *sum += weight * f64::from(bits.count_ones()));
            let near = |switch| graph.leaving(switch).iter().fold(0, |bits, next| bits | fresh[next.to as usize]);
            fresh = (0..).zip(&seen).map(|(switch, seen)| near(switch) & !seen).collect();
            seen.iter_mut().zip(&fresh).for_each(|(seen, fresh)| *seen |= fresh);
            weight = (weight * HOP_FACTOR).min(f64::from(f32::MAX));
        }
    }
    sums
}
