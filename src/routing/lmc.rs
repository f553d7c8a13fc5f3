//! Routes for the further LIDs that a port has with an LMC.
//!
//! Its second LID takes the routes of the next port on its switch, the third those of the one after, and so on. Each
//! layer of LIDs is then as well balanced as the first, adds no turn to it, and gives a port different paths.

use super::balance::affordable_searches;
use super::columns::Columns;
use super::graph::{Destination, Graph};
use super::ids::ChannelId;
use super::load::Load;
use super::search::Rules;
use super::sink_tree::SinkTree;
use super::working_tables::WorkingTables;

/// How many times over a LID's routes count as load, when the next LID of its port looks for other paths.
const SAME_PORT_WEIGHT: u32 = 4;

/// Fills the columns of further LIDs from those of the base LIDs.
pub fn copy_from_base_lids(graph: &Graph, columns: &mut Columns) {
    // A switch's own LIDs form a group apart from those of its end ports.
    let same_group =
        |a: &Destination, b: &Destination| a.egress.switch == b.egress.switch && a.carries_data() == b.carries_data();
    for group in graph.known_destinations().chunk_by(same_group) {
        let ports: Vec<&[Destination]> = group.chunk_by(|a, b| a.egress == b.egress).collect();
        for (position, lids) in ports.iter().enumerate() {
            for further in &lids[1..] {
                let model_port = ports[(position + usize::from(further.lmc_offset)) % ports.len()];
                columns.copy(model_port[0].lid, further.lid);
                columns.get_mut(further.lid)[further.egress.switch] = further.egress.port;
            }
        }
    }
}

/// Lets `work` change the routes to base LIDs as if there were no others, which then follow them.
pub fn with_base_lids_only<T>(tables: &mut WorkingTables, work: impl FnOnce(&mut WorkingTables) -> T) -> T {
    count_further_lids(tables, Load::remove);
    let outcome = work(tables);
    copy_from_base_lids(tables.graph, &mut tables.columns);
    count_further_lids(tables, Load::add);
    outcome
}

fn count_further_lids(tables: &mut WorkingTables, apply: fn(&mut Load, &Graph, &Destination, &SinkTree)) {
    let graph = tables.graph;
    let mut tree = SinkTree::new(graph);
    for further in graph.known_destinations().iter().filter(|destination| destination.lmc_offset > 0) {
        tree.trace(graph, further, &tables.columns.get(further.lid));
        apply(&mut tables.load, graph, further, &tree);
    }
}

/// The LIDs that got the same routes as another of their port's, though their switch has more cables to offer.
pub fn lids_with_repeated_paths(graph: &Graph) -> Vec<&Destination> {
    let repeats = |destination: &&Destination| {
        let switch = destination.egress.switch;
        let ports = graph.switches[switch].senders as usize;
        let has_spare_cables = ports < graph.outgoing(switch).len();
        destination.carries_data() && usize::from(destination.lmc_offset) >= ports && has_spare_cables
    };
    graph.known_destinations().iter().filter(repeats).collect()
}

/// Routes each of `repeated` again, away from the paths to the earlier LIDs of its port.
pub fn separate_paths(tables: &mut WorkingTables, repeated: &[&Destination]) {
    let mut tree = SinkTree::new(tables.graph);
    for &destination in repeated.iter().take(affordable_searches(tables.graph)) {
        let extra_load = load_of_earlier_lids(tables, destination, &mut tree);
        for &(channel, routes) in &extra_load {
            tables.load.per_channel[channel] += routes;
        }
        // If it finds no allowed path, it keeps the routes that it has.
        let _ = tables.reroute(&[destination], Rules::strict(0.0));
        for &(channel, routes) in &extra_load {
            tables.load.per_channel[channel] -= routes;
        }
    }
}

fn load_of_earlier_lids(
    tables: &WorkingTables,
    destination: &Destination,
    tree: &mut SinkTree,
) -> Vec<(ChannelId, u32)> {
    let graph = tables.graph;
    let mut load = Vec::new();
    let mut passing = Vec::new();
    for back in 1..=usize::from(destination.lmc_offset) {
        let Some(earlier) = graph.destination(destination.lid.index() - back) else { continue };
        tree.trace(graph, earlier, &tables.columns.get(earlier.lid));
        tree.count_senders(graph.senders(), &mut passing);
        for &switch in tree.forwarders() {
            load.push((tree.hops[switch].channel, passing[switch] * SAME_PORT_WEIGHT));
        }
    }
    load
}
