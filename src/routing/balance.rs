//! Improves tables by routing each LID again, while the order of the channels adapts to the routes.
//!
//! At first a forbidden turn costs little, so routes go where there is room, and the order is changed to allow as many
//! as it can. The cost then rises until no route breaks the order.
//!
//! Effort is counted in channels that the searches look at, not timed, so that a fabric always gets the same tables.

use std::cmp::Reverse;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::{Destination, Graph};
use super::ids::SwitchId;
use super::load::Load;
use super::search::{NoAllowedPath, Rules};
use super::sink_tree::SinkTree;
use super::up_down::UpDownOrder;
use super::working_tables::WorkingTables;

/// A few seconds' worth.
const EFFORT_BUDGET: usize = 240_000_000;
/// Where one pass would take more, the order stays that of going up and then down, which suits large trees.
const LARGEST_PASS_EFFORT: usize = 400_000_000;
/// On a sparse fabric much depends on the order that is found. Below this effort, the best of several tries is taken.
const SMALL_FABRIC_EFFORT: usize = 4_000_000;
const SMALL_FABRIC_TRIES: u64 = 4;
/// Queueing a switch takes as long as looking at this many channels.
const EFFORT_PER_SWITCH: usize = 10;
/// More passes over all LIDs gain under one percent.
const MOST_PASSES: usize = 12;
/// The cost of a forbidden turn rises geometrically from the first pass to the last.
const FIRST_PASS_TURN_COST: f32 = 0.02;
const LAST_PASS_TURN_COST: f32 = 1.0;
/// Then only the LIDs with such turns are routed again, at these costs.
const CLOSING_TURN_COSTS: [f32; 8] = [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 32.0];
/// A pass that lowers the contention by less than this share is the last, once the order is kept.
const LEAST_GAIN_PER_PASS: f64 = 0.001;
/// Costs of changing an entry: just enough to break ties, and enough to move only routes that gain clearly.
const TIE_BREAKING_COST: f32 = 0.001;
const CLEAR_GAIN_COST: f32 = 0.15;

/// Whether channels in like positions all have the same load, as on a complete fat tree. Nothing is left to gain.
pub fn is_even(graph: &Graph, up_down: &UpDownOrder, load: &Load) -> bool {
    let level = |switch: SwitchId| up_down.remoteness[switch].to_bits();
    let mut load_between_levels = FxHashMap::default();
    graph.channels.iter().zip(&load.per_channel).all(|(channel, &routes)| {
        let first_seen = *load_between_levels.entry((level(channel.from), level(channel.to))).or_insert(routes);
        channel.slowness == 1.0 && routes == first_seen
    })
}

/// Balances the base LIDs of tables that no switch holds yet. Their channel order must be that of `up_down`.
pub fn balance(tables: &mut WorkingTables, up_down: &UpDownOrder) -> Result<(), NoAllowedPath> {
    let graph = tables.graph;
    let destinations = graph.base_destinations();
    let pass_effort = (destinations.len() * search_effort(graph)).max(1);
    if pass_effort > LARGEST_PASS_EFFORT {
        return tables.reroute(&most_congested(tables, &destinations), Rules::strict(TIE_BREAKING_COST));
    }
    let passes = (EFFORT_BUDGET / pass_effort).clamp(2, MOST_PASSES);
    let is_small = pass_effort * passes < SMALL_FABRIC_EFFORT;
    let start = is_small.then(|| tables.clone());
    let ending = negotiate(tables, &up_down.spanning_tree(graph), passes, 0)?;
    if ending == Ending::Forced
        && let Some(start) = start
        && let Some((bandwidth, best)) = best_without_escape(&start, passes)
        && bandwidth > tables.bandwidth()
    {
        *tables = best;
    }
    Ok(())
}

/// Without escape channels the order is freer, but may leave a switch no path. Such a try is dropped.
fn best_without_escape<'a>(start: &WorkingTables<'a>, passes: usize) -> Option<(f64, WorkingTables<'a>)> {
    let no_escape = vec![false; start.graph.channels.len()];
    let attempt = |seed| {
        let mut tables = start.clone();
        negotiate(&mut tables, &no_escape, passes, seed).ok()?;
        Some((tables.bandwidth(), tables))
    };
    let tries: Vec<_> = (1..SMALL_FABRIC_TRIES).into_par_iter().filter_map(attempt).collect();
    tries.into_iter().max_by(|(a, _), (b, _)| a.total_cmp(b))
}

#[derive(PartialEq, Eq)]
enum Ending {
    /// The routes kept to the order of their own accord.
    Converged,
    /// The order held routes back to the end.
    Forced,
}

fn negotiate(tables: &mut WorkingTables, escape: &[bool], passes: usize, seed: u64) -> Result<Ending, NoAllowedPath> {
    let graph = tables.graph;
    let mut destinations = graph.base_destinations();
    let mut rng = Rng::with_seed(seed);
    let rules = |forbidden_turn_cost| Rules { forbidden_turn_cost, ..Rules::strict(TIE_BREAKING_COST) };
    for pass in 0..passes {
        let progress = pass as f32 / (passes - 1) as f32;
        let turn_cost = FIRST_PASS_TURN_COST * (LAST_PASS_TURN_COST / FIRST_PASS_TURN_COST).powf(progress);
        let contention_before = tables.contention();
        rng.shuffle(&mut destinations);
        for half in destinations.chunks(destinations.len().div_ceil(2).max(1)) {
            tables.reroute(half, rules(turn_cost))?;
            tables.order.adapt(graph, &tables.load, escape, &mut rng);
        }
        if tables.contention() >= contention_before * (1.0 - LEAST_GAIN_PER_PASS) && tables.is_in_order() {
            return Ok(Ending::Converged);
        }
    }

    let mut searches_left = affordable_searches(graph).max(destinations.len());
    for turn_cost in CLOSING_TURN_COSTS {
        let offenders = tables.out_of_order(&destinations);
        if offenders.is_empty() || offenders.len() > searches_left {
            break;
        }
        searches_left -= offenders.len();
        tables.reroute(&offenders, rules(turn_cost))?;
        tables.order.adapt(graph, &tables.load, escape, &mut rng);
    }
    tables.reroute(&tables.out_of_order(&destinations), Rules::strict(TIE_BREAKING_COST))?;
    Ok(Ending::Forced)
}

/// Moves the routes to `destinations` that gain clearly, as onto a new cable.
pub fn rebalance(tables: &mut WorkingTables, destinations: &[&Destination]) {
    // Those that find no allowed path stay as they are.
    let _ = tables.reroute(&most_congested(tables, destinations), Rules::strict(CLEAR_GAIN_COST));
}

pub fn affordable_searches(graph: &Graph) -> usize {
    EFFORT_BUDGET / search_effort(graph)
}

fn search_effort(graph: &Graph) -> usize {
    graph.channels.len() + EFFORT_PER_SWITCH * graph.switch_count()
}

/// As many of the destinations as the budget pays for, starting with those whose routes meet the most others.
fn most_congested<'a>(tables: &WorkingTables, destinations: &[&'a Destination]) -> Vec<&'a Destination> {
    let graph = tables.graph;
    let measure = |tree: &mut SinkTree, destination| (congestion(tables, destination, tree), destination);
    let mut measured: Vec<_> = destinations.par_iter().copied().map_init(|| SinkTree::new(graph), measure).collect();
    measured.sort_by_key(|(congestion, _)| Reverse(congestion.to_bits()));
    measured.into_iter().map(|(_, destination)| destination).take(affordable_searches(graph)).collect()
}

/// The load of the busiest channel on each sender's route to a destination, summed.
fn congestion(tables: &WorkingTables, destination: &Destination, tree: &mut SinkTree) -> f32 {
    let graph = tables.graph;
    tree.trace(graph, destination, &tables.columns.get(destination.lid));
    let mut bottleneck = vec![0.0; graph.switch_count()];
    let mut sum = 0.0;
    for &switch in tree.forwarders() {
        let hop = tree.hops[switch];
        bottleneck[switch] = tables.load.weighted(graph, hop.channel).max(bottleneck[hop.to]);
        sum += bottleneck[switch] * graph.switches[switch].senders as f32;
    }
    sum
}
