//! The turns that packets take from one channel onto the next, kept free of credit loops.
//!
//! A packet that turns holds a buffer of its channel while it waits for one of the next. A ring of such waits can
//! deadlock, and unicast and multicast share the buffers of a VL. There is no ring as long as the channels can be put
//! in an order in which every turn leads forward. This keeps such an order while turns are added, by the method of
//! Marchetti-Spaccamela, Nanni and Rohnert.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::switch_graph::{ChannelId, SwitchGraph};
use crate::model::fabric::Fabric;
use crate::routing::Routes;
use crate::types::{Lid, PortNumber};

/// Neighbouring LIDs share cache lines of the tables, so one thread takes this many.
const LIDS_PER_JOB: usize = 256;

pub struct Turns {
    /// For each channel, those that packets turn onto from it.
    onward: Vec<Vec<ChannelId>>,
    order: Vec<ChannelId>,
    /// Each channel's place in `order`.
    places: Vec<usize>,
    /// The first channel of each turn that was added, so that the latest can be taken back.
    added: Vec<ChannelId>,
    /// All false between searches.
    visited: Vec<bool>,
    /// How many channels the searches have looked at.
    pub effort: usize,
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

/// The ports by which packets that came over one channel leave.
#[derive(Default)]
struct ExitPorts([AtomicU64; 4]);

impl Turns {
    /// The turns of the routes between adapters and routers. Switches exchange only management packets, which the
    /// routing does not count either.
    pub fn of_routes(graph: &SwitchGraph, fabric: &Fabric, routes: &Routes) -> Self {
        let mut onward = Vec::new();
        for (channel, exits) in graph.channels.iter().zip(exit_ports_in_use(graph, fabric, routes)) {
            let next = graph.switches[channel.to].channels.clone();
            onward.push(next.filter(|&next| exits.contains(graph.channels[next].exit.number)).collect());
        }
        Self::new(onward)
    }

    fn new(mut onward: Vec<Vec<ChannelId>>) -> Self {
        let order = topological_order(&onward);
        let mut places = vec![0; order.len()];
        for (place, &channel) in order.iter().enumerate() {
            places[channel] = place;
        }
        // Tables that could be written only in part may have a loop of their own, which no tree can mend.
        for (channel, next) in onward.iter_mut().enumerate() {
            next.retain(|&next| places[channel] < places[next]);
        }
        Self { visited: vec![false; order.len()], onward, order, places, added: Vec::new(), effort: 0 }
    }

    /// Adds a turn unless it would close a loop.
    pub fn try_add(&mut self, from: ChannelId, onto: ChannelId) -> bool {
        if self.places[from] > self.places[onto] && !self.try_move_behind(onto, from) {
            return false;
        }
        self.onward[from].push(onto);
        self.added.push(from);
        true
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.added.len())
    }

    /// Takes back the turns that were added since. The order stays valid for the rest.
    pub fn roll_back(&mut self, to: Checkpoint) {
        for from in self.added.drain(to.0..) {
            self.onward[from].pop();
        }
    }

    /// Moves `early`, and all that must follow it, behind `late`. That fails if `late` is among those.
    fn try_move_behind(&mut self, early: ChannelId, late: ChannelId) -> bool {
        let first = self.places[early];
        let last = self.places[late];
        let mut followers = vec![early];
        self.visited[early] = true;
        let mut explored = 0;
        while explored < followers.len() && !self.visited[late] {
            let onward = &self.onward[followers[explored]];
            for &next in onward {
                if self.places[next] <= last && !self.visited[next] {
                    self.visited[next] = true;
                    followers.push(next);
                }
            }
            self.effort += onward.len();
            explored += 1;
        }
        let can_move = !self.visited[late];
        if can_move {
            // The sort is stable, so both parts keep their own order.
            self.order[first..=last].sort_by_key(|&channel| self.visited[channel]);
            for place in first..=last {
                self.places[self.order[place]] = place;
            }
            self.effort += last - first;
        }
        for channel in followers {
            self.visited[channel] = false;
        }
        can_move
    }
}

impl ExitPorts {
    fn contains(&self, port: PortNumber) -> bool {
        self.0[usize::from(port / 64)].load(Ordering::Relaxed) >> (port % 64) & 1 == 1
    }

    fn insert(&self, port: PortNumber) {
        // It is nearly always there, and reading is much cheaper than writing.
        if !self.contains(port) {
            self.0[usize::from(port / 64)].fetch_or(1 << (port % 64), Ordering::Relaxed);
        }
    }
}

/// Follows the tables from every switch that has end ports to every LID of one. The result is by channel.
fn exit_ports_in_use(graph: &SwitchGraph, fabric: &Fabric, routes: &Routes) -> Vec<ExitPorts> {
    let tables: Vec<_> = graph.switches.iter().map(|switch| routes.table(switch.guid).unwrap_or_default()).collect();
    let end_ports = fabric.end_ports().filter(|(at, port)| at.number != 0 && port.lid.is_assigned());
    let mut lids: Vec<Lid> = end_ports.flat_map(|(_, port)| port.lid.range(port.lmc)).collect();
    lids.sort_unstable();
    let senders: Vec<_> = (0..graph.switches.len()).filter(|&switch| graph.switches[switch].has_end_ports).collect();
    let in_use: Vec<ExitPorts> = graph.channels.iter().map(|_| ExitPorts::default()).collect();
    lids.par_chunks(LIDS_PER_JOB).for_each(|lids| {
        let mut last_followed = vec![Lid::NONE; graph.switches.len()];
        for &lid in lids {
            for &sender in &senders {
                let mut switch = sender;
                while last_followed[switch] != lid {
                    last_followed[switch] = lid;
                    let exit = tables[switch].get(lid.index());
                    let Some(channel) = exit.and_then(|&port| graph.channel_at(switch, port)) else { break };
                    switch = graph.channels[channel].to;
                    if let Some(&port) = tables[switch].get(lid.index()) {
                        in_use[channel].insert(port);
                    }
                }
            }
        }
    });
    in_use
}

/// Kahn's method, breadth first: on a fat tree that puts all channels up before all channels down, so that a tree's
/// turns need no search. Channels in a loop, or behind one, come last.
fn topological_order(onward: &[Vec<ChannelId>]) -> Vec<ChannelId> {
    let mut waits_for = vec![0_usize; onward.len()];
    for &next in onward.iter().flatten() {
        waits_for[next] += 1;
    }
    let mut ready: VecDeque<ChannelId> = (0..onward.len()).filter(|&channel| waits_for[channel] == 0).collect();
    let mut order = Vec::with_capacity(onward.len());
    while let Some(channel) = ready.pop_front() {
        order.push(channel);
        for &next in &onward[channel] {
            waits_for[next] -= 1;
            if waits_for[next] == 0 {
                ready.push_back(next);
            }
        }
    }
    order.extend((0..onward.len()).filter(|&channel| waits_for[channel] > 0));
    order
}

#[cfg(test)]
mod tests {
    use petgraph::algo::has_path_connecting;
    use petgraph::graph::{DiGraph, NodeIndex};

    use super::*;

    #[test]
    fn exactly_the_turns_that_close_a_loop_are_refused() {
        const CHANNELS: usize = 30;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut turns = Turns::new(vec![Vec::new(); CHANNELS]);
        let start = turns.checkpoint();
        for _ in 0..20 {
            let mut reference = DiGraph::<(), ()>::new();
            let nodes: Vec<NodeIndex> = (0..CHANNELS).map(|_| reference.add_node(())).collect();
            for _ in 0..100 {
                let from = rng.usize(..CHANNELS);
                let onto = (from + rng.usize(1..CHANNELS)) % CHANNELS;
                let closes_loop = has_path_connecting(&reference, nodes[onto], nodes[from], None);
                assert_eq!(turns.try_add(from, onto), !closes_loop);
                if !closes_loop {
                    reference.add_edge(nodes[from], nodes[onto], ());
                }
            }
            turns.roll_back(start);
        }
    }
}
