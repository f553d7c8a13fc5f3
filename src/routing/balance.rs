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

/// How many channels the searches may look at: a few seconds' worth. Work is counted, not timed, so that the same
/// fabric always gets the same tables.
const EFFORT: usize = 240_000_000;
/// Where one pass would take more, the order stays that of going up and then down, which suits large trees.
const LARGEST_PASS: usize = 400_000_000;
/// On a sparse fabric much depends on the order that is found. Below this effort, the best of several tries is taken.
const SMALL: usize = 4_000_000;
const TRIES: u64 = 4;
/// More passes over all LIDs gain under one percent.
const MOST_PASSES: usize = 12;
/// The price of a turn against the order, in the first pass and the last.
const BREACH: (f32, f32) = (0.02, 1.0);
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

/// Balances the base LIDs of tables that no switch holds yet. Their ranks must be those of `levels`.
pub fn balance(draft: &mut Draft, levels: &Levels) -> Result<(), Impasse> {
    let graph = draft.graph;
    let targets = graph.base_targets();
    let pass = (targets.len() * search_effort(graph)).max(1);
    if pass > LARGEST_PASS {
        return draft.reroute(&hottest(draft, &targets), Terms::strict(TIE));
    }
    let passes = (EFFORT / pass).clamp(2, MOST_PASSES);
    let start = (pass * passes < SMALL).then(|| draft.clone());
    let constrained = negotiate(draft, &levels.spanning_tree(graph), passes, 0)?;
    if let Some(start) = start.filter(|_| constrained) {
        // Without lifelines the order is freer, but may leave a switch no way. Such a try is dropped.
        let attempt = |seed| {
            let mut other = start.clone();
            negotiate(&mut other, &vec![false; graph.channels.len()], passes, seed).ok()?;
            Some((other.bandwidth(), other))
        };
        let others: Vec<_> = (1..TRIES).into_par_iter().filter_map(attempt).collect();
        let best = others.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, best)) = best.filter(|(bandwidth, _)| *bandwidth > draft.bandwidth()) {
            *draft = best;
        }
    }
    Ok(())
}

/// Returns whether the order held routes back to the end.
fn negotiate(draft: &mut Draft, lifelines: &[bool], passes: usize, seed: u64) -> Result<bool, Impasse> {
    let graph = draft.graph;
    let (mut targets, mut rng) = (graph.base_targets(), Rng::with_seed(seed));
    for pass in 0..passes {
        let breach = BREACH.0 * (BREACH.1 / BREACH.0).powf(pass as f32 / (passes - 1) as f32);
        let before = draft.contention();
        rng.shuffle(&mut targets);
        for half in targets.chunks(targets.len().div_ceil(2).max(1)) {
            draft.reroute(half, Terms { breach, change: TIE, keep: false })?;
            draft.ranks.adapt(graph, &draft.traffic, lifelines, &mut rng);
        }
        if draft.contention() >= before * (1.0 - WORTHWHILE) && draft.is_in_order() {
            return Ok(false);
        }
    }
    let mut searches = affordable(graph).max(targets.len());
    for breach in LAST_CALLS {
        let late = draft.out_of_order(&targets);
        if late.is_empty() || late.len() > searches {
            break;
        }
        searches -= late.len();
        draft.reroute(&late, Terms { breach, change: TIE, keep: false })?;
        draft.ranks.adapt(graph, &draft.traffic, lifelines, &mut rng);
    }
    draft.reroute(&draft.out_of_order(&targets), Terms::strict(TIE))?;
    Ok(true)
}

/// Moves the routes to `targets` that gain clearly, as onto a new cable. Those that cannot move stay as they are.
pub fn relieve(draft: &mut Draft, targets: &[&Target]) {
    let _ = draft.reroute(&hottest(draft, targets), Terms::strict(CLEAR_GAIN));
}

/// How many searches the effort pays for.
pub fn affordable(graph: &Graph) -> usize {
    EFFORT / search_effort(graph)
}

/// Queueing a switch takes as long as looking at ten channels.
fn search_effort(graph: &Graph) -> usize {
    graph.channels.len() + 10 * graph.len()
}

/// As many of the targets as the effort pays for, starting with those whose routes meet the most others.
fn hottest<'a>(draft: &Draft, targets: &[&'a Target]) -> Vec<&'a Target> {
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
    let mut targets: Vec<_> = targets.par_iter().copied().map_init(|| Tree::new(graph), heat).collect();
    targets.sort_by_key(|&(heat, _)| heat);
    targets.into_iter().map(|(_, target)| target).take(affordable(graph)).collect()
}
