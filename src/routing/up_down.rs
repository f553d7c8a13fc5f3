//! Finds which way is up in any fabric, without being told its shape.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use super::ids::{SwitchId, count};

/// Each further hop makes an adapter count this many times more. The farthest ones then decide, so that the top of a
/// tree is on top however unequal its branches, while a few adapters in odd places change nothing.
const HOP_FACTOR: f64 = 4.0;
/// The position of a switch that has none yet.
const UNPLACED: u32 = u32::MAX;

/// An order of the switches in which all but the first of an island follow a neighbour. "Up" is towards the first.
/// Routes that go only up and then only down join all pairs, and cannot form a credit loop.
pub struct UpDownOrder {
    /// How far each switch is from the adapters as a whole. The top of a tree has the least.
    pub remoteness: Vec<f64>,
    /// Each switch's position in `switches`.
    pub position: Vec<u32>,
    pub switches: Vec<SwitchId>,
}

impl UpDownOrder {
    /// The order starts at a leaf and takes the most central neighbour each time. On a tree that allows every route
    /// over the top, and also gives the top switches a way to one another, through that leaf.
    pub fn new(graph: &Graph) -> Self {
        let remoteness = remoteness(graph);
        let mut position = vec![UNPLACED; graph.switch_count()];
        let mut switches = Vec::new();
        let mut queued = vec![false; graph.switch_count()];
        for root in root_candidates(graph) {
            // By remoteness, and then by how early the switch was met. Positive floats sort as their bits do.
            let mut frontier = BinaryHeap::from([Reverse((0, 0, root))]);
            while let Some(Reverse((_, _, switch))) = frontier.pop() {
                if position[switch] != UNPLACED {
                    continue;
                }
                position[switch] = count(switches.len());
                switches.push(switch);
                for next in graph.outgoing(switch).iter().map(|channel| channel.to) {
                    if !queued[next] {
                        queued[next] = true;
                        frontier.push(Reverse((remoteness[next].to_bits(), switches.len(), next)));
                    }
                }
            }
        }
        Self { remoteness, position, switches }
    }

    pub fn goes_up(&self, from: SwitchId, to: SwitchId) -> bool {
        self.position[to] < self.position[from]
    }

    /// Marks both channels of one cable up from each switch. While turns among these are allowed, so is some route
    /// between any two switches. The tree is shallow and bushy, so that it constrains other routes little.
    pub fn spanning_tree(&self, graph: &Graph) -> Vec<bool> {
        let mut in_tree = vec![false; graph.channels.len()];
        let mut depth = vec![0_u32; graph.switch_count()];
        let mut children = vec![0_u32; graph.switch_count()];
        for &switch in &self.switches {
            let uplinks = graph.outgoing(switch).iter().filter(|channel| self.goes_up(switch, channel.to));
            let Some(uplink) = uplinks.min_by_key(|uplink| (depth[uplink.to], children[uplink.to])) else { continue };
            in_tree[uplink.reverse] = true;
            in_tree[graph.channels[uplink.reverse].reverse] = true;
            depth[switch] = depth[uplink.to] + 1;
            children[uplink.to] += 1;
        }
        in_tree
    }
}

/// All switches: leaves first, and of those the ones whose neighbours have the most cables.
fn root_candidates(graph: &Graph) -> Vec<SwitchId> {
    let mut candidates: Vec<SwitchId> = graph.switch_ids().collect();
    candidates.sort_by_cached_key(|&switch| {
        let neighbours_cables: usize = graph.outgoing(switch).iter().map(|out| graph.outgoing(out.to).len()).sum();
        (graph.switches[switch].adapters == 0, Reverse(neighbours_cables))
    });
    candidates
}

/// For each switch, the sum over all adapters of `HOP_FACTOR` to the power of their distance.
fn remoteness(graph: &Graph) -> Vec<f64> {
    let adapters = |switch: &SwitchId| graph.switches[*switch].adapters;
    let mut leaves: Vec<SwitchId> = graph.switch_ids().filter(|switch| adapters(switch) > 0).collect();
    leaves.sort_by_key(adapters);
    let mut sums = vec![0.0; graph.switch_count()];
    for equal_leaves in leaves.chunk_by(|a, b| adapters(a) == adapters(b)) {
        for batch in equal_leaves.chunks(u64::BITS as usize) {
            add_distances(graph, batch, adapters(&batch[0]), &mut sums);
        }
    }
    sums
}

/// A breadth-first search from up to 64 leaves at once, with a bit for each.
fn add_distances(graph: &Graph, leaves: &[SwitchId], adapters_each: u32, sums: &mut [f64]) {
    let mut seen = vec![0_u64; graph.switch_count()];
    for (bit, &leaf) in leaves.iter().enumerate() {
        seen[leaf] = 1 << bit;
    }
    let mut newly_seen = seen.clone();
    let mut weight = f64::from(adapters_each);
    while newly_seen.iter().any(|&bits| bits != 0) {
        for (sum, bits) in sums.iter_mut().zip(&newly_seen) {
            *sum += weight * f64::from(bits.count_ones());
        }
        let at_neighbours = |switch| graph.outgoing(switch).iter().fold(0, |bits, out| bits | newly_seen[out.to]);
        newly_seen = graph.switch_ids().map(|switch| at_neighbours(switch) & !seen[switch]).collect();
        for (seen, bits) in seen.iter_mut().zip(&newly_seen) {
            *seen |= bits;
        }
        // The cap keeps the sums finite on a long chain of switches.
        weight = (weight * HOP_FACTOR).min(f64::from(f32::MAX));
    }
}
