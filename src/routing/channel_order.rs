//! An order of the channels. Routes that only turn onto channels of higher rank cannot form a credit loop.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use super::graph::Graph;
use super::ids::{ChannelId, SwitchId};
use super::load::Load;
use super::up_down::UpDownOrder;

/// Each pass of `adapt` lets a channel move once more, after its neighbours have.
const ADAPT_PASSES: usize = 2;
/// What it is worth to allow a turn: for each route that uses it, and for the turn itself, so that unused ones count a
/// little too.
const WORTH_PER_ROUTE: i64 = 8;
const WORTH_PER_TURN: i64 = 1;
/// More than all other turns together.
const WORTH_OF_ESCAPE_TURN: i64 = 1 << 48;

#[derive(Clone)]
pub struct ChannelOrder {
    /// Whole and distinct, except while `adapt` puts channels between others.
    ranks: Vec<f64>,
}

impl ChannelOrder {
    /// Allows every route that goes up and then down.
    pub fn up_down(graph: &Graph, up_down: &UpDownOrder) -> Self {
        let leaving = |switch: SwitchId, upward: bool| {
            graph.outgoing_ids(switch).filter(move |&id| up_down.goes_up(switch, graph.channels[id].to) == upward)
        };
        let upward = up_down.switches.iter().rev().flat_map(|&switch| leaving(switch, true));
        let downward = up_down.switches.iter().flat_map(|&switch| leaving(switch, false));
        let mut ranks = vec![0.0; graph.channels.len()];
        for (rank, channel) in upward.chain(downward).enumerate() {
            ranks[channel] = rank as f64;
        }
        Self { ranks }
    }

    #[inline]
    pub fn rank(&self, channel: ChannelId) -> f64 {
        self.ranks[channel]
    }

    #[inline]
    pub fn allows(&self, from: ChannelId, onto: ChannelId) -> bool {
        self.rank(from) < self.rank(onto)
    }

    pub fn allows_path(&self, path: &[ChannelId]) -> bool {
        path.array_windows().all(|&[from, onto]| self.allows(from, onto))
    }

    /// Changes the order as little as is needed to allow all of `load`, which must be free of credit loops.
    pub fn allow_all(&mut self, graph: &Graph, load: &Load) {
        // A topological sort from the top rank down. Of the channels that are free to go next, the one that had the
        // highest rank does. Ranks are never negative, so they sort as their bits do.
        let mut waits = load.dependency_counts(graph);
        let unblocked = graph.channel_ids().filter(|&channel| waits[channel] == 0);
        let mut free: BinaryHeap<_> = unblocked.map(|channel| (self.rank(channel).to_bits(), channel)).collect();
        for rank in (0..self.ranks.len()).rev() {
            let Some((_, channel)) = free.pop() else { break };
            self.ranks[channel] = rank as f64;
            for from in load.dependents(graph, channel) {
                waits[from] -= 1;
                if waits[from] == 0 {
                    free.push((self.rank(from).to_bits(), from));
                }
            }
        }
    }

    /// Changes the order to allow more of `load`. Turns between `escape` channels, which must be allowed, stay so.
    pub fn adapt(&mut self, graph: &Graph, load: &Load, escape: &[bool], rng: &mut Rng) {
        let mut neighbours = Vec::new();
        for _ in 0..ADAPT_PASSES {
            for channel in graph.channel_ids() {
                self.list_neighbours(graph, load, escape, channel, &mut neighbours);
                self.ranks[channel] = self.best_rank(&neighbours, rng);
            }
            self.renumber();
        }
    }

    /// Fills `neighbours` with the channels that can come right before or after this one, by rank.
    fn list_neighbours(
        &self,
        graph: &Graph,
        load: &Load,
        escape: &[bool],
        id: ChannelId,
        neighbours: &mut Vec<Neighbour>,
    ) {
        let worth = |from: ChannelId, onto: ChannelId| {
            if escape[from] && escape[onto] {
                return WORTH_OF_ESCAPE_TURN;
            }
            WORTH_PER_ROUTE * i64::from(load.per_turn[graph.turn(from, onto)]) + WORTH_PER_TURN
        };
        // No route turns back to the switch that it came from.
        let channel = &graph.channels[id];
        let before = graph.outgoing(channel.from).iter().filter(|out| out.to != channel.to).map(|out| out.reverse);
        let after = graph.outgoing_ids(channel.to).filter(|&onto| graph.channels[onto].to != channel.from);
        neighbours.clear();
        neighbours.extend(before.map(|from| Neighbour { rank: self.rank(from), gain: worth(from, id) }));
        neighbours.extend(after.map(|onto| Neighbour { rank: self.rank(onto), gain: -worth(id, onto) }));
        neighbours.sort_unstable_by(|a, b| a.rank.total_cmp(&b.rank));
    }

    /// The rank at which a channel allows the most routes. Of places that are as good it takes any, so that the order
    /// keeps changing where it can.
    fn best_rank(&self, neighbours: &[Neighbour], rng: &mut Rng) -> f64 {
        let mut gain = 0;
        let mut best = (gain, Reverse(rng.u32(..)), 0_usize);
        for (passed, neighbour) in (1..).zip(neighbours) {
            gain += neighbour.gain;
            best = best.max((gain, Reverse(rng.u32(..)), passed));
        }
        let (_, _, passed) = best;
        let low = neighbours[..passed].last().map_or(-1.0, |below| below.rank);
        let high = neighbours.get(passed).map_or(self.ranks.len() as f64, |above| above.rank);
        low + (high - low) * rng.f64()
    }

    /// Makes the ranks whole and distinct.
    fn renumber(&mut self) {
        let mut channels: Vec<ChannelId> = ChannelId::all(self.ranks.len()).collect();
        channels.sort_by(|&a, &b| self.rank(a).total_cmp(&self.rank(b)));
        for (rank, channel) in channels.into_iter().enumerate() {
            self.ranks[channel] = rank as f64;
        }
    }
}

/// A channel that shares a turn with the one being placed.
struct Neighbour {
    rank: f64,
    /// What is gained by taking a rank above this one's. It is negative for a channel that comes after.
    gain: i64,
}
