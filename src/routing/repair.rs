//! Makes the tables that switches hold sound again, changing as little as it can.

use std::collections::VecDeque;

use fastrand::Rng;

use super::channel_order::ChannelOrder;
use super::damage::BrokenLid;
use super::detour::Detours;
use super::graph::{Channel, Destination, Graph};
use super::hot_links::unload_hot_links;
use super::search::{NoAllowedPath, Rules};
use super::sink_tree::SinkTree;
use super::tables::NO_ROUTE;
use super::up_down::UpDownOrder;
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// The cost of changing one more entry of a broken route. It is well under a hop, so that routes stay short.
const CHANGE_COST: f32 = 0.2;
/// The rising cost of a forbidden turn, while the channel order adapts to the new routes.
const FORBIDDEN_TURN_COSTS: [f32; 6] = [1.5, 2.0, 3.0, 5.0, 10.0, 30.0];

/// Gives every switch a route to the `broken` LIDs, and opens any credit loop.
pub fn repair(
    tables: &mut WorkingTables,
    up_down: &UpDownOrder,
    broken: &[BrokenLid],
    held_rows: &[&[PortNumber]],
) -> Result<(), NoAllowedPath> {
    let graph = tables.graph;
    let was_in_order = tables.is_in_order();
    if !was_in_order && !tables.has_credit_loop() {
        tables.order.allow_all(graph, &tables.load);
    }
    let mut detours = Detours::new(tables);
    let mut is_mended =
        |lid: &BrokenLid| lid.lost_nearby.as_ref().is_some_and(|lost| detours.lay(lid.destination, lost));
    let broken: Vec<&BrokenLid> = broken.iter().filter(|lid| !is_mended(lid)).collect();

    let losing_data = broken.iter().filter(|lid| lid.may_lose_data(graph));
    let broken_data: Vec<&Destination> = losing_data.map(|lid| lid.destination).collect();
    tables.reroute(&broken_data, repair_rules(FORBIDDEN_TURN_COSTS[0]))?;
    // Detours keep to the order.
    let may_be_out_of_order = !was_in_order || !broken_data.is_empty();
    if may_be_out_of_order && !tables.is_in_order() {
        restore_order(tables, up_down)?;
    }
    let mut tree = SinkTree::new(graph);
    for BrokenLid { destination, .. } in broken {
        route_management_packets(graph, destination, &mut tree, tables.columns.get_mut(destination.lid));
    }
    // Entries that must be written anyway can as well spread the detours.
    unload_hot_links(tables, &broken_data, |destination, switch, port| {
        held_rows[switch].get(destination.lid.index()) != Some(&port)
    });
    Ok(())
}

fn repair_rules(forbidden_turn_cost: f32) -> Rules {
    Rules { forbidden_turn_cost, change_cost: CHANGE_COST, keep_working_routes: true }
}

/// First tries to find an order near the present one. That can fail, whereas one that protects a spanning tree cannot.
fn restore_order(tables: &mut WorkingTables, up_down: &UpDownOrder) -> Result<(), NoAllowedPath> {
    let graph = tables.graph;
    let mut rng = Rng::with_seed(0);
    let no_escape = vec![false; graph.channels.len()];
    if open_credit_loops(tables, &no_escape, &mut rng).is_ok() {
        return Ok(());
    }
    tables.order = ChannelOrder::up_down(graph, up_down);
    open_credit_loops(tables, &up_down.spanning_tree(graph), &mut rng)
}

/// Adapts the order to the routes and the routes to the order, in turn, until they agree.
fn open_credit_loops(tables: &mut WorkingTables, escape: &[bool], rng: &mut Rng) -> Result<(), NoAllowedPath> {
    let graph = tables.graph;
    let data: Vec<&Destination> = graph.destinations().iter().filter(|each| each.carries_data()).collect();
    for cost in FORBIDDEN_TURN_COSTS {
        if !tables.has_credit_loop() {
            tables.order.allow_all(graph, &tables.load);
            return Ok(());
        }
        tables.order.adapt(graph, &tables.load, escape, rng);
        tables.reroute(&tables.out_of_order(&data), repair_rules(cost))?;
    }
    tables.reroute(&tables.out_of_order(&data), repair_rules(f32::INFINITY))
}

/// Joins the switches that still lack a route to the nearest that have one. No data takes these entries, so any path
/// will do.
fn route_management_packets(graph: &Graph, destination: &Destination, tree: &mut SinkTree, column: &mut [PortNumber]) {
    for egress in destination.egresses() {
        column[egress.switch] = egress.port;
    }
    tree.trace(graph, destination, column);
    let mut has_route: Vec<bool> = graph.switch_ids().map(|switch| tree.arrives(switch)).collect();
    let mut distance = vec![0_u32; graph.switch_count()];
    for &switch in tree.forwarders() {
        distance[switch] = distance[tree.hops[switch].to] + 1;
    }

    let exits_of_lost = tree.lost(graph, destination).flat_map(|switch| graph.outgoing(switch));
    let mut exits: Vec<&Channel> = exits_of_lost.filter(|exit| has_route[exit.to]).collect();
    // A switch whose own entry is the fault goes first, as that may repair those behind it.
    exits.sort_by_key(|exit| (graph.hop(exit.from, column[exit.from]).reaches_switch(), distance[exit.to]));
    let mut exits = VecDeque::from(exits);
    while let Some(exit) = exits.pop_front() {
        if has_route[exit.from] {
            continue;
        }
        has_route[exit.from] = true;
        column[exit.from] = exit.port;
        for inward in graph.outgoing(exit.from).iter().map(|outward| &graph.channels[outward.reverse]) {
            if has_route[inward.from] {
                continue;
            }
            // A neighbour that already points here keeps its entry.
            if column[inward.from] == inward.port {
                exits.push_front(inward);
            } else {
                exits.push_back(inward);
            }
        }
    }
    for (port, has_route) in column.iter_mut().zip(has_route) {
        if !has_route {
            *port = NO_ROUTE;
        }
    }
}
