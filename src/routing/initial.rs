//! First tables for any fabric, in time proportional to their size.
//!
//! Routes take the shortest way up and then down. Of ways that are as short, a switch takes the one that joins the LID's
//! main path highest up, and of those that are still equal, each in turn.
//!
//! The 64 LIDs of a block are routed side by side, in loops that the compiler turns into vector instructions. The
//! switches that can get to a LID going only down are done first, from the bottom, and then the others, from the top.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::{Destination, Graph};
use super::ids::SwitchId;
use super::main_paths::{MOST_STEPS, Step, main_paths};
use super::tables::{BLOCK, Block, NO_ROUTE, Routes, overwrite, resized};
use super::up_down::UpDownOrder;
use crate::types::PortNumber;

/// So many blocks are routed before they are copied into the tables, each table's in one piece.
const BLOCKS_PER_WAVE: usize = 32;

/// Routes each known port's base LID. Tables that `held` has already are shared with it.
pub fn initial_routes(graph: &Graph, up_down: &UpDownOrder, held: &Routes) -> Routes {
    let length = graph.table_length();
    let (layout, mut tables): (Layout, Vec<Arc<[PortNumber]>>) = rayon::join(
        || Layout::new(graph, up_down),
        || {
            graph
                .switches
                .par_iter()
                .map(|switch| resized(held.shared(switch.guid).unwrap_or_default(), length))
                .collect()
        },
    );
    let blocks: Vec<usize> = (0..length.div_ceil(BLOCK)).collect();
    for wave in blocks.chunks(BLOCKS_PER_WAVE) {
        let routed: Vec<Vec<Block>> =
            wave.par_iter().map_init(|| BlockRouter::new(&layout), |router, &block| router.route(block)).collect();
        tables.par_iter_mut().enumerate().for_each(|(switch, table)| {
            let mut entries = [[NO_ROUTE; BLOCK]; BLOCKS_PER_WAVE];
            for (block, by_switch) in entries.iter_mut().zip(&routed) {
                *block = by_switch[switch];
            }
            overwrite(table, wave[0] * BLOCK, entries.as_flattened());
        });
    }
    Routes::new(graph.switches.iter().map(|switch| switch.guid).zip(tables).collect())
}

/// What all blocks have in common.
struct Layout<'a> {
    graph: &'a Graph,
    up_down: &'a UpDownOrder,
    main_paths: Vec<Vec<Step>>,
    /// By LID, whose turn it is among equal ways that join no main path. It differs for the LIDs of one switch.
    turns: Vec<u32>,
    /// By switch, its cables in either direction.
    up: Vec<Vec<Exit>>,
    down: Vec<Vec<Exit>>,
    /// For each switch, the first one with the same exits upward. The leaves of a pod choose alike, for example.
    twins: Vec<SwitchId>,
}

#[derive(PartialEq, Eq, Hash)]
struct Exit {
    port: PortNumber,
    neighbour: SwitchId,
}

impl<'a> Layout<'a> {
    fn new(graph: &'a Graph, up_down: &'a UpDownOrder) -> Self {
        let exits = |switch: SwitchId, upward: bool| {
            let channels = graph.outgoing(switch).iter().filter(|out| up_down.goes_up(switch, out.to) == upward);
            channels.map(|channel| Exit { port: channel.port, neighbour: channel.to }).collect()
        };
        let up: Vec<Vec<Exit>> = graph.switch_ids().map(|switch| exits(switch, true)).collect();
        let down = graph.switch_ids().map(|switch| exits(switch, false)).collect();

        let mut twins: Vec<SwitchId> = graph.switch_ids().collect();
        let mut first_below = FxHashMap::default();
        for &switch in &up_down.switches {
            twins[switch] = *first_below.entry(&up[switch]).or_insert(switch);
        }

        let mut turns = vec![0; graph.table_length()];
        for at_one_switch in graph.known_destinations().chunk_by(|a, b| a.egress.switch == b.egress.switch) {
            let base_lids = at_one_switch.iter().filter(|destination| destination.lmc_offset == 0);
            for (turn, destination) in (at_one_switch[0].egress.switch.0..).zip(base_lids) {
                turns[destination.lid.index()] = turn;
            }
        }
        Self { graph, up_down, main_paths: main_paths(graph, up_down), turns, up, down, twins }
    }
}

/// How good a way to a LID is, and less is better: its hops, and then how high up it joins the main path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rating(i16);

impl Rating {
    const PER_HOP: i16 = MOST_STEPS as i16 + 1;
    const NO_WAY: Self = Self(i16::MAX);
    const ARRIVED: Self = Self(MOST_STEPS as i16);

    fn one_hop_further(self) -> Self {
        Self(self.0.saturating_add(Self::PER_HOP))
    }

    /// The rating of the next switch up the main path.
    fn one_step_higher(self) -> Self {
        Self(self.one_hop_further().0 - 1)
    }

    fn hops(self) -> i16 {
        self.0 / Self::PER_HOP
    }

    /// How many steps of the main path the way takes.
    fn steps(self) -> usize {
        usize::from((Self::ARRIVED.0 - self.0 % Self::PER_HOP).unsigned_abs())
    }
}

type Ratings = [Rating; BLOCK];

/// For each LID of a block, the best way through one of some neighbours.
#[derive(Clone, Copy)]
struct Choice {
    ratings: Ratings,
    ports: Block,
}

impl Choice {
    const NONE: Self = Self { ratings: [Rating::NO_WAY; BLOCK], ports: [NO_ROUTE; BLOCK] };

    /// `offered` are the ratings of the neighbours behind `ports`.
    fn through(offered: &Ratings, mut ports: Block) -> Self {
        for slot in 0..BLOCK {
            ports[slot] = if offered[slot] == Rating::NO_WAY { NO_ROUTE } else { ports[slot] };
        }
        Self { ratings: offered.map(Rating::one_hop_further), ports }
    }
}

/// A step of the main path of one of the block's LIDs.
struct StepOfSlot {
    slot: usize,
    /// How many steps lie below it.
    height: usize,
    step: Step,
}

/// One is reused for many blocks, to save allocations. All but `first_lid` is by switch.
struct BlockRouter<'a> {
    layout: &'a Layout<'a>,
    first_lid: usize,
    ratings: Vec<Ratings>,
    entries: Vec<Block>,
    /// Whether any of the LIDs is at or below the switch.
    has_way: Vec<bool>,
    steps: Vec<Vec<StepOfSlot>>,
    /// Kept for the switch's twins.
    upward_choices: Vec<Choice>,
}

impl<'a> BlockRouter<'a> {
    fn new(layout: &'a Layout) -> Self {
        let switches = layout.graph.switch_count();
        Self {
            layout,
            first_lid: 0,
            ratings: vec![[Rating::NO_WAY; BLOCK]; switches],
            entries: Vec::new(),
            has_way: vec![false; switches],
            steps: (0..switches).map(|_| Vec::new()).collect(),
            upward_choices: vec![Choice::NONE; switches],
        }
    }

    /// Each switch's entries.
    fn route(&mut self, block: usize) -> Vec<Block> {
        let layout = self.layout;
        self.start(block);
        // A switch that can get there going only down must do so, since packets may reach it on their way down.
        for &switch in layout.up_down.switches.iter().rev() {
            let exits = &layout.down[switch];
            if exits.iter().any(|exit| self.has_way[exit.neighbour]) {
                self.take(switch, exits, self.choose(exits));
            }
        }
        for &switch in &layout.up_down.switches {
            let exits = &layout.up[switch];
            let twin = layout.twins[switch];
            if twin == switch {
                self.upward_choices[switch] = self.choose(exits);
            }
            self.take(switch, exits, self.upward_choices[twin]);
        }
        std::mem::take(&mut self.entries)
    }

    /// Leaves only the LIDs' own switches with a way.
    fn start(&mut self, block: usize) {
        let Layout { graph, main_paths, .. } = self.layout;
        self.first_lid = block * BLOCK;
        self.ratings.fill([Rating::NO_WAY; BLOCK]);
        self.entries = vec![[NO_ROUTE; BLOCK]; graph.switch_count()];
        self.has_way.fill(false);
        self.steps.iter_mut().for_each(Vec::clear);
        for slot in 0..BLOCK {
            let lid = self.first_lid + slot;
            let Some(&Destination { egress, lmc_offset: 0, .. }) = graph.known_destination(lid) else { continue };
            self.ratings[egress.switch][slot] = Rating::ARRIVED;
            self.entries[egress.switch][slot] = egress.port;
            self.has_way[egress.switch] = true;
            for (height, &step) in main_paths[lid].iter().enumerate() {
                self.steps[graph.channels[step.channel].from].push(StepOfSlot { slot, height, step });
            }
        }
    }

    fn choose(&self, exits: &[Exit]) -> Choice {
        let with_way = exits.iter().filter(|exit| self.has_way[exit.neighbour]);
        let offers: Vec<(PortNumber, &Ratings)> =
            with_way.map(|exit| (exit.port, &self.ratings[exit.neighbour])).collect();
        // On the way down a tree there is mostly one.
        if let [(port, offered)] = offers[..] {
            return Choice::through(offered, [port; BLOCK]);
        }
        let mut best = [Rating::NO_WAY; BLOCK];
        for (_, offered) in &offers {
            for slot in 0..BLOCK {
                best[slot] = Rating(best[slot].0.min(offered[slot].0));
            }
        }
        let mut equals = [0_u8; BLOCK];
        for (_, offered) in &offers {
            for slot in 0..BLOCK {
                equals[slot] += u8::from(offered[slot] == best[slot]);
            }
        }

        let mut to_pass = self.whose_turn(&best, &equals);
        let mut ports = Choice::NONE.ports;
        for &(port, offered) in &offers {
            for slot in 0..BLOCK {
                let is_best = offered[slot] == best[slot];
                ports[slot] = if is_best & (to_pass[slot] == 0) { port } else { ports[slot] };
                to_pass[slot] = to_pass[slot].wrapping_sub(u8::from(is_best));
            }
        }
        Choice::through(&best, ports)
    }

    /// For each LID, how many of its `equals` best ways come before the one to take.
    #[expect(clippy::cast_possible_truncation, reason = "a remainder is less than its divisor")]
    fn whose_turn(&self, best: &Ratings, equals: &[u8; BLOCK]) -> [u8; BLOCK] {
        let mut to_pass = [0; BLOCK];
        for slot in (0..BLOCK).filter(|&slot| equals[slot] > 1 && best[slot] != Rating::NO_WAY) {
            let lid = self.first_lid + slot;
            let joined = self.layout.main_paths[lid][..best[slot].steps()].last();
            let turn = joined.map_or(self.layout.turns[lid], |step| step.serial);
            to_pass[slot] = (turn % u32::from(equals[slot])) as u8;
        }
        to_pass
    }

    /// Gives a switch the chosen ways to the LIDs that it has none to.
    fn take(&mut self, switch: SwitchId, exits: &[Exit], choice: Choice) {
        let Choice { mut ratings, mut ports } = choice;
        for &StepOfSlot { slot, height, step } in &self.steps[switch] {
            let channel = &self.layout.graph.channels[step.channel];
            let below = self.ratings[channel.to][slot];
            // A main path ends where it would be a detour, or go the wrong way.
            let is_shortest = below != Rating::NO_WAY && below.hops() + 1 == ratings[slot].hops();
            if is_shortest && below.steps() == height && exits.iter().any(|exit| exit.neighbour == channel.to) {
                ratings[slot] = below.one_step_higher();
                ports[slot] = channel.port;
            }
        }

        if self.has_way[switch] {
            let old_ratings = self.ratings[switch];
            let old_ports = self.entries[switch];
            for slot in 0..BLOCK {
                let has_way = old_ratings[slot] != Rating::NO_WAY;
                ratings[slot] = if has_way { old_ratings[slot] } else { ratings[slot] };
                ports[slot] = if has_way { old_ports[slot] } else { ports[slot] };
            }
        }
        self.ratings[switch] = ratings;
        self.entries[switch] = ports;
        self.has_way[switch] = true;
    }
}
