//! Evens out the routes within rails.
//!
//! On a GPU cluster nearly all traffic stays within a rail: the same adapter of every host. Those are few of all
//! routes, so tables that are balanced over all of them can still crowd a rail's onto few cables.

use std::collections::BTreeMap;

use super::graph::{Destination, Graph};
use super::hot_links::{Goal, Traffic, unload};
use super::ids::SwitchId;
use super::leaf_pairs::{BusierPaths, separate_routes};
use super::sink_tree::SinkTree;
use super::working_tables::WorkingTables;
use crate::model::fabric::Fabric;
use crate::model::hosts::Rail;
use crate::types::Guid;

/// A job waits for its busiest channel, so that is worth more here than among routes in general.
const MOST_ADDED_CONTENTION: f64 = 0.05;
/// The busiest channel may get this many times as busy, until routes between rails have been moved off it.
const PEAK_HEADROOM: f32 = 1.1;
/// The share of the bandwidth between random pairs that must be left. Where hosts have few rails, as on a storage
/// network, the routes within them are many of all, and moving them costs more.
const LEAST_BANDWIDTH_KEPT: f64 = 0.99;

/// Each rail's traffic. A rail that has only one leaf is left out, as it uses no cable between switches.
pub fn find_rails<'a>(fabric: &Fabric, graph: &'a Graph) -> Vec<Traffic<'a>> {
    let leaves = fabric.hosts().units.iter().flat_map(|unit| &unit.leaves);
    let rail_of: BTreeMap<Guid, Rail> = leaves.map(|&(rail, leaf)| (leaf, rail)).collect();
    let mut rails = BTreeMap::<Rail, Traffic>::new();
    // Of routes that meet, the first one moves, and may have to share again. `leaf_pairs` wants that to be a last host's.
    for destination in graph.base_destinations().into_iter().rev() {
        let leaf = destination.egress.switch;
        let is_adapter = fabric.port_at(destination.lid).is_some_and(|port| fabric[port.node].is_adapter());
        if is_adapter && let Some(&rail) = rail_of.get(&graph.switches[leaf].guid) {
            let no_traffic = || Traffic { senders: vec![0; graph.switch_count()], destinations: Vec::new() };
            let traffic = rails.entry(rail).or_insert_with(no_traffic);
            traffic.senders[leaf] += 1;
            traffic.destinations.push(destination);
        }
    }
    let leaf_count = |rail: &Traffic| rail.senders.iter().filter(|&&senders| senders > 0).count();
    rails.into_values().filter(|rail| leaf_count(rail) > 1).collect()
}

/// Spreads the routes within rails, unless that costs the others too much.
pub fn level_rails(tables: &mut WorkingTables, rails: &[Traffic]) {
    if rails.is_empty() {
        return;
    }
    let mut levelled = tables.clone();
    spread(&mut levelled, rails);
    if levelled.bandwidth() >= tables.bandwidth() * LEAST_BANDWIDTH_KEPT {
        *tables = levelled;
    }
}

/// Lowers the most routes within rails that share a channel. Routes between rails make room for that.
fn spread(tables: &mut WorkingTables, rails: &[Traffic]) {
    let peak_before = tables.peak_load();
    let mut loads = count_routes(tables, rails);
    separate_routes(tables, rails, &mut loads, BusierPaths::Allowed);
    let goal = Goal {
        loads,
        most_added_contention: MOST_ADDED_CONTENTION,
        limit_for_all_routes: peak_before * PEAK_HEADROOM,
        low_enough: 0.0,
    };
    unload(tables, rails, goal, |_, _, _| true);

    // That has paid no heed to pairs of leaves.
    let mut loads = count_routes(tables, rails);
    separate_routes(tables, rails, &mut loads, BusierPaths::Refused);

    let rail_of = |leaf: SwitchId| rails.iter().position(|rail| rail.senders[leaf] > 0);
    let is_between_rails = |destination: &Destination, switch, _| {
        rail_of(switch).is_some_and(|rail| rail_of(destination.egress.switch) != Some(rail))
    };
    let all = Traffic::from_all_senders(tables.graph, tables.graph.base_destinations());
    let goal = Goal { low_enough: peak_before, ..Goal::for_all_routes(tables) };
    unload(tables, &[all], goal, is_between_rails);
}

/// By channel.
fn count_routes(tables: &WorkingTables, rails: &[Traffic]) -> Vec<u32> {
    let graph = tables.graph;
    let mut loads = vec![0; graph.channels.len()];
    let mut tree = SinkTree::new(graph);
    let mut passing = Vec::new();
    for rail in rails {
        for destination in &rail.destinations {
            tree.trace(graph, destination, &tables.columns.get(destination.lid));
            tree.count_senders(rail.senders.iter().copied(), &mut passing);
            for &switch in tree.forwarders() {
                loads[tree.hops[switch].channel] += passing[switch];
            }
        }
    }
    loads
}
