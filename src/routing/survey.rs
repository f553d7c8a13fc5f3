//! Follows every route of whole tables: which arrive, and what load those give.
//!
//! It takes the LIDs in batches of 64, with a bit for each, so that it looks at each cable once for all of them.

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::graph::{Channel, Destination, Graph};
use super::ids::{ChannelId, SwitchId, count};
use super::load::Load;
use super::tables::{BLOCK, Block, NO_ROUTE, entry_of};
use crate::types::{Lid, PortNumber};

/// Each thread has counts of its own, which are large.
const MOST_THREADS: usize = 4;
const FEWEST_BATCHES_PER_THREAD: usize = 16;

/// Some of a batch's LIDs, with a bit for each slot.
type Slots = u64;

/// Counts the routes to `lids`, which must be in ascending order, that arrive. Also collects what `inspect` makes of each
/// LID that some switches do not reach, and of those switches, in the order of LIDs.
pub fn survey<'a, T: Send>(
    graph: &'a Graph,
    rows: &[&[PortNumber]],
    lids: &[Lid],
    inspect: impl Fn(&'a Destination, &[SwitchId]) -> Option<T> + Sync,
) -> (Load, Vec<T>) {
    let batches = lids.len().div_ceil(BLOCK);
    let threads = rayon::current_num_threads().min(MOST_THREADS).min(batches.div_ceil(FEWEST_BATCHES_PER_THREAD));
    let cables = Cables::new(graph);
    let parts = (0..threads).into_par_iter().map(|thread| {
        let mut surveyor = Surveyor::new(graph, &cables);
        let mut found = Vec::new();
        for batch in lids.chunks(BLOCK).skip(thread).step_by(threads) {
            for (destination, unreached) in surveyor.survey(rows, batch) {
                found.extend(inspect(destination, &unreached).map(|finding| (destination.lid, finding)));
            }
        }
        (surveyor.into_load(), found)
    });
    let whole = parts.reduce_with(|(mut load, mut found), (more_load, more_found)| {
        load.add_all(&more_load);
        found.extend(more_found);
        (load, found)
    });
    let (load, mut found) = whole.unwrap_or_else(|| (Load::new(graph), Vec::new()));
    found.sort_by_key(|&(lid, _)| lid);
    (load, found.into_iter().map(|(_, finding)| finding).collect())
}

/// What a survey needs of the graph's channels, in lists that are small enough to stay in the cache.
struct Cables {
    /// By channel, as are the next two.
    ports: Vec<PortNumber>,
    far_ends: Vec<SwitchId>,
    reverses: Vec<ChannelId>,
    sender_groups: Vec<SenderGroup>,
}

/// Adjacent channels from one switch to neighbours that all have the same number of senders, such as a spine's leaves.
struct SenderGroup {
    switch: SwitchId,
    channels: Range<usize>,
    senders_each: u32,
}

impl Cables {
    fn new(graph: &Graph) -> Self {
        let channels = &graph.channels;
        let senders_beyond = |channel: &Channel| graph.switches[channel.to].senders;
        let mut sender_groups = Vec::new();
        let mut end = 0;
        for group in channels.chunk_by(|a, b| a.from == b.from && senders_beyond(a) == senders_beyond(b)) {
            let start = end;
            end += group.len();
            let senders_each = senders_beyond(&group[0]);
            if senders_each > 0 {
                sender_groups.push(SenderGroup { switch: group[0].from, channels: start..end, senders_each });
            }
        }
        Self {
            ports: channels.iter().map(|channel| channel.port).collect(),
            far_ends: channels.iter().map(|channel| channel.to).collect(),
            reverses: channels.iter().map(|channel| channel.reverse).collect(),
            sender_groups,
        }
    }
}

/// The routes that have come to a switch from others, and have yet to be followed further.
#[derive(Clone)]
struct Transit {
    slots: Slots,
    routes: [u32; BLOCK],
}

impl Transit {
    fn add(&mut self, slot: usize, routes: u32) {
        self.slots |= 1 << slot;
        self.routes[slot] += routes;
    }
}

/// One is reused for many batches, to save allocations.
struct Surveyor<'a, 'c> {
    graph: &'a Graph,
    cables: &'c Cables,
    /// Less the routes in `first_hops`.
    load: Load,
    /// By switch, as are the next three.
    entries: Vec<Block>,
    arriving: Vec<Slots>,
    /// Those of `arriving` that have yet to be passed on to the neighbours.
    newly_arriving: Vec<Slots>,
    transit: Vec<Transit>,
    /// The LIDs that come in over a channel's cable, against its direction. A switch's thus lie together.
    inbound: Vec<Slots>,
    /// Likewise, the routes that have that as their first hop.
    first_hops: Vec<u32>,
}

impl<'a, 'c> Surveyor<'a, 'c> {
    fn new(graph: &'a Graph, cables: &'c Cables) -> Self {
        let switches = graph.switch_count();
        Self {
            graph,
            cables,
            load: Load::new(graph),
            entries: Vec::new(),
            arriving: vec![0; switches],
            newly_arriving: vec![0; switches],
            transit: vec![Transit { slots: 0, routes: [0; BLOCK] }; switches],
            inbound: vec![0; graph.channels.len()],
            first_hops: vec![0; graph.channels.len()],
        }
    }

    fn into_load(mut self) -> Load {
        for (&channel, routes) in self.cables.reverses.iter().zip(self.first_hops) {
            self.load.per_channel[channel] += routes;
        }
        self.load
    }

    /// Returns the LIDs of a batch that some switches do not reach, each with those switches.
    fn survey(&mut self, rows: &[&[PortNumber]], lids: &[Lid]) -> Vec<(&'a Destination, Vec<SwitchId>)> {
        let graph = self.graph;
        let in_slot = |(slot, lid): (usize, &Lid)| Some((slot, graph.destination(lid.index())?));
        let destinations: Vec<(usize, &Destination)> = lids.iter().enumerate().filter_map(in_slot).collect();
        if destinations.is_empty() {
            return Vec::new();
        }
        self.entries.clear();
        self.entries.extend(rows.iter().map(|row| entries_of(row, lids)));
        self.find_inbound();
        self.find_arriving(&destinations);

        let all = destinations.iter().fold(0, |slots, (slot, _)| slots | 1 << slot);
        let data = destinations.iter().filter(|(_, destination)| destination.carries_data());
        self.count_first_hops(data.fold(0, |slots, (slot, _)| slots | 1 << slot));
        self.count_further_hops();

        let mut unreached = vec![Vec::new(); BLOCK];
        for (switch, arriving) in graph.switch_ids().zip(&self.arriving) {
            for slot in each_slot(all & !arriving) {
                unreached[slot].push(switch);
            }
        }
        let with_switches = |(slot, destination)| (destination, std::mem::take(&mut unreached[slot]));
        destinations.into_iter().map(with_switches).filter(|(_, switches): &(_, Vec<_>)| !switches.is_empty()).collect()
    }

    fn find_inbound(&mut self) {
        let mut by_port: [Slots; 256] = [0; 256];
        let mut sorted: &Block = &[0; BLOCK];
        by_port[0] = Slots::MAX;
        for (switch, entries) in self.graph.switch_ids().zip(&self.entries) {
            // The leaves of a pod mostly hold the same entries, and so do the cores.
            if entries != sorted {
                // Ports beyond these lead nowhere and are never read.
                by_port[..self.graph.most_ports()].fill(0);
                for (slot, &port) in entries.iter().enumerate() {
                    by_port[usize::from(port)] |= 1 << slot;
                }
                sorted = entries;
            }
            let outgoing = self.graph.outgoing_range(switch);
            for (&port, &reverse) in self.cables.ports[outgoing.clone()].iter().zip(&self.cables.reverses[outgoing]) {
                self.inbound[reverse] = by_port[usize::from(port)];
            }
        }
    }

    /// Outwards from the LIDs' own switches: a switch reaches the LIDs that it sends to a neighbour that reaches them.
    fn find_arriving(&mut self, destinations: &[(usize, &Destination)]) {
        let arriving = &mut self.arriving[..];
        let newly_arriving = &mut self.newly_arriving[..];
        let mut queue = VecDeque::new();
        arriving.fill(0);
        for &(slot, destination) in destinations {
            for egress in destination.egresses().filter(|egress| self.entries[egress.switch][slot] == egress.port) {
                newly_arriving[egress.switch] |= 1 << slot;
                queue.push_back(egress.switch);
            }
        }
        while let Some(switch) = queue.pop_front() {
            let news = std::mem::take(&mut newly_arriving[switch]);
            arriving[switch] |= news;
            let outgoing = self.graph.outgoing_range(switch);
            for (&inbound, &neighbour) in self.inbound[outgoing.clone()].iter().zip(&self.cables.far_ends[outgoing]) {
                // A LID has one exit from each switch, so no switch hears of it twice.
                let passed_on = inbound & news;
                if passed_on != 0 {
                    if newly_arriving[neighbour] == 0 {
                        queue.push_back(neighbour);
                    }
                    newly_arriving[neighbour] |= passed_on;
                }
            }
        }
    }

    /// Counts the senders' routes on their first hop and turn. Leaves that send a spine the same LIDs count together.
    fn count_first_hops(&mut self, data: Slots) {
        let graph = self.graph;
        for &SenderGroup { switch, ref channels, senders_each } in &self.cables.sender_groups {
            let first_of_switch = graph.outgoing_range(switch).start;
            let mut end = channels.start;
            for alike in self.inbound[channels.clone()].chunk_by(|a, b| a == b) {
                let start = end;
                end += alike.len();
                let slots = alike[0] & data & self.arriving[switch];
                add_to_each(&mut self.first_hops[start..end], senders_each * slots.count_ones());
                for slot in each_slot(slots) {
                    let next = graph.hop(switch, self.entries[switch][slot]).channel;
                    if next != ChannelId::NONE {
                        let turns = &mut self.load.per_turn[graph.turns_onto(next)];
                        add_to_each(&mut turns[start - first_of_switch..end - first_of_switch], senders_each);
                        self.transit[switch].add(slot, senders_each * count(alike.len()));
                    }
                }
            }
        }
    }

    /// Only routes that arrive are followed, so none circles.
    fn count_further_hops(&mut self) {
        let graph = self.graph;
        let mut has_followed = true;
        while std::mem::take(&mut has_followed) {
            for switch in graph.switch_ids() {
                for slot in each_slot(std::mem::take(&mut self.transit[switch].slots)) {
                    has_followed = true;
                    let routes = std::mem::take(&mut self.transit[switch].routes[slot]);
                    let hop = graph.hop(switch, self.entries[switch][slot]);
                    self.load.per_channel[hop.channel] += routes;
                    let next = graph.hop(hop.to, self.entries[hop.to][slot]).channel;
                    if next != ChannelId::NONE {
                        self.load.per_turn[graph.turn(hop.channel, next)] += routes;
                        self.transit[hop.to].add(slot, routes);
                    }
                }
            }
        }
    }
}

/// A table's entries for a batch of LIDs.
#[inline]
fn entries_of(table: &[PortNumber], lids: &[Lid]) -> Block {
    let first = lids[0].index();
    let are_adjacent = lids.len() == BLOCK && lids[BLOCK - 1].index() == first + BLOCK - 1;
    if are_adjacent && let Some(entries) = table.get(first..).and_then(<[_]>::first_chunk) {
        return *entries;
    }
    let mut entries = [NO_ROUTE; BLOCK];
    for (entry, &lid) in entries.iter_mut().zip(lids) {
        *entry = entry_of(table, lid);
    }
    entries
}

fn add_to_each(counts: &mut [u32], routes: u32) {
    for sum in counts {
        *sum += routes;
    }
}

fn each_slot(mut slots: Slots) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = slots.trailing_zeros() as usize;
        slots &= slots.wrapping_sub(1);
        (lowest < BLOCK).then_some(lowest)
    })
}
