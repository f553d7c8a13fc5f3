//! Improves tables by laying each LID's routes again, while the order of the channels adapts to them.
//!
//! At first a turn against the order costs little, so routes go where there is room, and the order is changed to
//! allow as many as it can. The price then rises until no route breaks the order.

use std::cmp::Reverse;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::graph::{Graph, Target};
use super::levels::Levels;
use super::search::{Impasse, Terms};
use super::traffic::Traffic;
use super::tree::Tree;

/// The most channels that all searches together may look at: about two seconds. Work is counted, not timed, so that
/// the same fabric always gets the same tables.
const EFFORT: usize = 600_000_000;
/// More passes over all LIDs gain under one percent.
const MOST_PASSES: usize = 12;
/// The price of a turn against the order, in the first pass and the last.
const BREACH: (f32, f32) = (0.02, 2.0);
/// Then only the LIDs with such turns are laid again, at these prices.
const LAST_CALLS: [f32; 8] = [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 32.0];
/// A pass that relieves the channels by less than this share is the last, once the order is kept.
const WORTHWHILE: f64 = 0.001;
/// The price of changing an entry: just enough to break ties, and enough to move only routes that gain clearly.
const TIE: f32 = 0.001;
const CLEAR_GAIN: f32 = 0.15;

/// Whether channels in like positions all have the same load, as on a complete fat tree. Nothing is left to gain.
pub fn is_even(graph: &Graph, levels: &Levels, traffic: &Traffic) -> bool {
    let level = |switch: u32| levels.remoteness[switch as usize].to_bits();
    let mut loads = FxHashMap::default();
    graph.channels.iter().zip(&traffic.loads).all(|(channel, &load)| {
        channel.slowness == 1.0 && *loads.entry((level(channel.from), level(channel.to))).or_insert(load) == load
    })
}

/// Balances tables that no switch holds yet. Their ranks must be those of `levels`.
pub fn balance(draft: &mut Draft, levels: &Levels) -> Result<(), Impasse> {
    let graph = draft.graph;
    let mut targets: Vec<&Target> = graph.targets.iter().filter(|target| target.carries_data()).collect();
    let passes = (searches(graph) / targets.len().max(1)).min(MOST_PASSES);
    if passes < 2 {
        return draft.reroute(&hottest(draft), Terms::strict(TIE));
    }
    let (mut rng, lifelines) = (Rng::with_seed(0), levels.spanning_tree(graph));
    for pass in 0..passes {
        let breach = BREACH.0 * (BREACH.1 / BREACH.0).powf(pass as f32 / (passes - 1) as f32);
        let before = draft.contention();
        rng.shuffle(&mut targets);
        for half in targets.chunks(targets.len().div_ceil(2).max(1)) {
            draft.reroute(half, Terms { breach, change: TIE, keep: false })?;
            draft.ranks.adapt(graph, &draft.traffic, &lifelines, &mut rng);
        }
        if draft.contention() >= before * (1.0 - WORTHWHILE) && draft.is_in_order() {
            break;
        }
    }
    for breach in LAST_CALLS {
        if !draft.is_in_order() {
            draft.reroute(&draft.out_of_order(&targets), Terms { breach, change: TIE, keep: false })?;
            draft.ranks.adapt(graph, &draft.traffic, &lifelines, &mut rng);
        }
    }
    let all: Vec<&Target> = graph.targets.iter().collect();
    draft.reroute(&draft.out_of_order(&all), Terms::strict(TIE))
}

/// Moves the routes that gain clearly, as onto a new cable. Those that cannot move stay, so this cannot fail.
pub fn relieve(draft: &mut Draft) {
    let _ = draft.reroute(&hottest(draft), Terms::strict(CLEAR_GAIN));
}

/// How many searches the effort pays for. Queueing a switch takes as long as looking at ten channels.
fn searches(graph: &Graph) -> usize {
    EFFORT / (graph.channels.len() + 10 * graph.len())
}

/// As many data LIDs as the effort pays for, starting with those whose routes meet the most others.
fn hottest<'a>(draft: &Draft<'a>) -> Vec<&'a Target> {
    let graph = draft.graph;
    let heat = |tree: &mut Tree, target: &'a Target| {
        tree.follow(graph, target, draft.columns.get(target.lid));
        let (mut met, mut heat) = (vec![0.0; graph.len()], 0.0);
        for switch in tree.order.iter().skip(1).map(|&switch| switch as usize) {
            let exit = tree.exits[switch];
            met[switch] = draft.traffic.strain(graph, exit.channel).max(met[exit.to as usize]);
            heat += met[switch] * graph.switches[switch].senders as f32;
        }
        (Reverse(heat.to_bits()), target)
    };
    let targets = graph.targets.par_iter().filter(|target| target.carries_data());
    let mut targets: Vec<_> = targets.map_init(|| Tree::new(graph), heat).collect();
    targets.sort_by_key(|&(heat, _)| heat);
    targets.into_iter().map(|(_, target)| target).take(searches(graph)).collect()
}
