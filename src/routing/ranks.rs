//! An order of the channels. Routes that only turn onto channels of higher rank cannot form a credit loop.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use super::levels::Levels;
use super::traffic::Traffic;

/// Each sweep lets a channel move once more, after its neighbours have.
const SWEEPS: usize = 2;

#[derive(Clone)]
pub struct Ranks(Vec<f64>);

impl Ranks {
    /// Allows every route that goes up and then down.
    pub fn up_down(graph: &Graph, levels: &Levels) -> Self {
        let place = |switch: u32| f64::from(levels.place[switch as usize]);
        let rank = |from, to| if place(to) < place(from) { -place(from) } else { place(from) };
        let mut ranks = Self(graph.channels.iter().map(|channel| rank(channel.from, channel.to)).collect());
        ranks.renumber();
        ranks
    }

    #[inline]
    pub fn of(&self, channel: u32) -> f64 {
        self.0[channel as usize]
    }

    #[inline]
    pub fn allows(&self, from: u32, onto: u32) -> bool {
        self.of(from) < self.of(onto)
    }

    /// Moves channels forward as far as is needed to allow all the traffic. It must be free of credit loops.
    pub fn admit(&mut self, graph: &Graph, traffic: &Traffic) {
        let channels = 0..self.0.len() as u32;
        let mut waits = traffic.waits(graph);
        let entry = |ranks: &Self, channel: u32| (ranks.of(channel) as u32, channel);
        let mut free: BinaryHeap<_> =
            channels.clone().filter(|&c| waits[c as usize] == 0).map(|c| entry(self, c)).collect();
        for rank in channels.rev() {
            let Some((_, channel)) = free.pop() else { break };
            self.0[channel as usize] = rank.into();
            for from in traffic.feeders(graph, channel) {
                waits[from as usize] -= 1;
                free.extend((waits[from as usize] == 0).then(|| entry(self, from)));
            }
        }
    }

    /// Changes the order to allow more of the traffic. Turns between `lifelines`, which must be allowed, stay so.
    pub fn adapt(&mut self, graph: &Graph, traffic: &Traffic, lifelines: &[bool], rng: &mut fastrand::Rng) {
        (0..SWEEPS).for_each(|_| self.sift(graph, traffic, lifelines, rng));
    }

    /// Moves each channel in turn to where it allows the most routes. Of places that are as good, it takes any, so
    /// that the order keeps changing where it can.
    fn sift(&mut self, graph: &Graph, traffic: &Traffic, lifelines: &[bool], rng: &mut fastrand::Rng) {
        let mut passed: Vec<(f64, i64)> = Vec::new();
        for (id, channel) in (0..).zip(&graph.channels) {
            // What the channel gains by moving past each of its neighbours. An unused turn is worth a little too.
            let gain = |from: u32, onto: u32| match lifelines[from as usize] && lifelines[onto as usize] {
                true => 1 << 48,
                false => 8 * i64::from(traffic.turns[graph.turn(from, onto)]) + 1,
            };
            let before = graph.leaving(channel.from).iter().filter(|other| other.to != channel.to);
            let after = graph.span(channel.to).filter(|&onto| graph.channels[onto].to != channel.from);
            passed.clear();
            passed.extend(before.map(|other| (self.of(other.back), gain(other.back, id))));
            passed.extend(after.map(|onto| (self.0[onto], -gain(id, onto as u32))));
            passed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (mut sum, mut best) = (0, (0, Reverse(rng.u32(..)), 0_usize));
            for (count, (_, gain)) in (1..).zip(&passed) {
                sum += gain;
                best = best.max((sum, Reverse(rng.u32(..)), count));
            }
            let low = best.2.checked_sub(1).map_or(-1.0, |last: usize| passed[last].0);
            let high = passed.get(best.2).map_or(self.0.len() as f64, |next| next.0);
            self.0[id as usize] = low + (high - low) * rng.f64();
        }
        self.renumber();
    }

    /// Makes the ranks whole and distinct.
    fn renumber(&mut self) {
        let mut channels: Vec<usize> = (0..self.0.len()).collect();
        channels.sort_by(|&a, &b| self.0[a].total_cmp(&self.0[b]));
        for (rank, channel) in channels.into_iter().enumerate() {
            self.0[channel] = rank as f64;
        }
    }
}
