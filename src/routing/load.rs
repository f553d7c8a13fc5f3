//! Counts the routes on each channel and each turn, when every end port sends to every data LID.
//!
//! A turn that routes use makes one channel wait for the credits of the next. The used turns are thus the channel
//! dependency graph, and a ring in it is a credit loop.

use petgraph::graph::{DiGraph, NodeIndex};

use super::graph::{Destination, Graph};
use super::ids::ChannelId;
use super::sink_tree::SinkTree;

#[derive(Clone)]
pub struct Load {
    pub per_channel: Vec<u32>,
    /// Indexed by `Graph::turn`.
    pub per_turn: Vec<u32>,
    /// How many senders' packets pass each switch, in the tree last counted.
    passing: Vec<u32>,
}

impl Load {
    pub fn new(graph: &Graph) -> Self {
        Self {
            per_channel: vec![0; graph.channels.len()],
            per_turn: written_zeros(graph.turn_count),
            passing: vec![0; graph.switch_count()],
        }
    }

    pub fn add_all(&mut self, more: &Self) {
        add_counts(&mut self.per_channel, &more.per_channel);
        add_counts(&mut self.per_turn, &more.per_turn);
    }

    pub fn add(&mut self, graph: &Graph, destination: &Destination, tree: &SinkTree) {
        self.count(graph, destination, tree, |sum, routes| *sum += routes);
    }

    pub fn remove(&mut self, graph: &Graph, destination: &Destination, tree: &SinkTree) {
        self.count(graph, destination, tree, |sum, routes| *sum -= routes);
    }

    /// Counts routes that all take one path.
    pub fn add_path(&mut self, graph: &Graph, path: &[ChannelId], routes: u32) {
        self.count_path(graph, path, |sum| *sum += routes);
    }

    pub fn remove_path(&mut self, graph: &Graph, path: &[ChannelId], routes: u32) {
        self.count_path(graph, path, |sum| *sum -= routes);
    }

    fn count_path(&mut self, graph: &Graph, path: &[ChannelId], apply: impl Fn(&mut u32)) {
        for &channel in path {
            apply(&mut self.per_channel[channel]);
        }
        for &[from, onto] in path.array_windows() {
            apply(&mut self.per_turn[graph.turn(from, onto)]);
        }
    }

    fn count(&mut self, graph: &Graph, destination: &Destination, tree: &SinkTree, apply: impl Fn(&mut u32, u32)) {
        if !destination.carries_data() {
            return;
        }
        for (passing, switch) in self.passing.iter_mut().zip(&graph.switches) {
            *passing = switch.senders;
        }
        for &switch in tree.forwarders().iter().rev() {
            let routes = self.passing[switch];
            let hop = tree.hops[switch];
            if routes > 0 {
                self.passing[hop.to] += routes;
                apply(&mut self.per_channel[hop.channel], routes);
                let next = tree.hops[hop.to].channel;
                if next != ChannelId::NONE {
                    apply(&mut self.per_turn[graph.turn(hop.channel, next)], routes);
                }
            }
        }
    }

    /// Takes in what has changed in two copies of these counts, and brings both up to date.
    pub fn merge(&mut self, one: &mut Self, other: &mut Self) {
        merge_counts(&mut self.per_channel, &mut one.per_channel, &mut other.per_channel);
        merge_counts(&mut self.per_turn, &mut one.per_turn, &mut other.per_turn);
    }

    /// A channel's routes, weighted so that a cable of half the rate counts as twice as busy.
    pub fn weighted(&self, graph: &Graph, channel: ChannelId) -> f32 {
        self.per_channel[channel] as f32 * graph.channels[channel].slowness
    }

    /// The channels from which routes turn onto this one. They depend on its credits.
    pub fn dependents<'a>(&'a self, graph: &'a Graph, onto: ChannelId) -> impl Iterator<Item = ChannelId> + 'a {
        let siblings = graph.outgoing(graph.channels[onto].from);
        let turns = siblings.iter().zip(&self.per_turn[graph.turns_onto(onto)]);
        turns.filter(|(_, routes)| **routes > 0).map(|(sibling, _)| sibling.reverse)
    }

    /// For each channel, how many others its routes turn onto.
    pub fn dependency_counts(&self, graph: &Graph) -> Vec<u32> {
        // They are summed up at the reverse channels, which lie together for each switch as its turns do.
        let mut by_reverse = vec![0; graph.channels.len()];
        for onto in graph.channel_ids() {
            let siblings = graph.outgoing_range(graph.channels[onto].from);
            for (count, &routes) in by_reverse[siblings].iter_mut().zip(&self.per_turn[graph.turns_onto(onto)]) {
                *count += u32::from(routes > 0);
            }
        }
        graph.channels.iter().map(|channel| by_reverse[channel.reverse]).collect()
    }

    /// Channels that wait for one another in a ring, in the direction of travel.
    pub fn credit_loop(&self, graph: &Graph) -> Option<Vec<ChannelId>> {
        // Peel off the channels that wait for nothing. Whatever is left leads into a ring.
        let mut waits = self.dependency_counts(graph);
        let mut free: Vec<ChannelId> = graph.channel_ids().filter(|&channel| waits[channel] == 0).collect();
        while let Some(channel) = free.pop() {
            for from in self.dependents(graph, channel) {
                waits[from] -= 1;
                if waits[from] == 0 {
                    free.push(from);
                }
            }
        }
        let stuck = graph.channel_ids().filter(|&channel| waits[channel] > 0);
        let turns = stuck.flat_map(|onto| self.dependents(graph, onto).map(move |from| (from.0, onto.0)));
        shortest_ring(&DiGraph::from_edges(turns))
    }
}

/// `vec![0; length]` would leave the pages to the kernel, which then stops every thread for each one that is read before
/// it is written.
fn written_zeros(length: usize) -> Vec<u32> {
    std::iter::repeat_n(std::hint::black_box(0), length).collect()
}

fn add_counts(sums: &mut [u32], more: &[u32]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}

fn merge_counts(base: &mut [u32], one: &mut [u32], other: &mut [u32]) {
    for ((base, one), other) in base.iter_mut().zip(one).zip(other) {
        *base = *one + *other - *base;
        *one = *base;
        *other = *base;
    }
}

/// The shortest ring through the first channel that is on any.
fn shortest_ring(dependencies: &DiGraph<(), ()>) -> Option<Vec<ChannelId>> {
    let components = petgraph::algo::kosaraju_scc(dependencies);
    let first = *components.iter().filter(|component| component.len() > 1).flatten().min()?;
    let closes_ring = |node: NodeIndex| dependencies.contains_edge(node, first);
    let (_, ring) = petgraph::algo::astar(dependencies, first, closes_ring, |_| 1, |_| 0)?;
    Some(ring.into_iter().map(|node| ChannelId::new(node.index())).collect())
}
