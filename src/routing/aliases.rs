//! Routes for a port's further LIDs, which it has with an LMC.
//!
//! Its second LID takes the routes of the next port on its switch, the third those of the one after, and so on. Each
//! layer of LIDs is then as well balanced as the first, adds no turn to it, and gives a port different paths.

use super::balance::affordable;
use super::draft::Draft;
use super::graph::{Graph, Target};
use super::search::Terms;
use super::tables::Columns;
use super::traffic::Traffic;
use super::tree::Tree;

/// How many times its load a LID's way counts when the next LID of its port looks for another.
const AVERSION: u32 = 4;

/// Fills the columns of further LIDs from those of the base LIDs.
pub fn copy(graph: &Graph, columns: &mut Columns) {
    for targets in graph.targets.chunk_by(|a, b| a.switch == b.switch) {
        for kind in targets.chunk_by(|a, b| a.carries_data() == b.carries_data()) {
            let ports: Vec<&[Target]> = kind.chunk_by(|a, b| a.port == b.port).collect();
            for (i, lids) in ports.iter().enumerate() {
                for alias in &lids[1..] {
                    columns.copy(ports[(i + usize::from(alias.offset)) % ports.len()][0].lid, alias.lid);
                    columns.get_mut(alias.lid)[alias.switch as usize] = alias.port;
                }
            }
        }
    }
}

/// Lets `work` change the routes to base LIDs as if there were no others, which then follow them.
pub fn without<T>(draft: &mut Draft, work: impl FnOnce(&mut Draft) -> T) -> T {
    count(draft, Traffic::remove);
    let outcome = work(draft);
    copy(draft.graph, &mut draft.columns);
    count(draft, Traffic::add);
    outcome
}

fn count(draft: &mut Draft, apply: fn(&mut Traffic, &Graph, &Target, &Tree)) {
    let (graph, mut tree) = (draft.graph, Tree::new(draft.graph));
    for alias in graph.targets.iter().filter(|target| target.offset > 0) {
        tree.follow(graph, alias, draft.columns.get(alias.lid));
        apply(&mut draft.traffic, graph, alias, &tree);
    }
}

/// The LIDs that got the same routes as another of their port's, though their switch has more cables to offer.
pub fn repeated(graph: &Graph) -> Vec<&Target> {
    let repeats = |target: &&Target| {
        let ports = graph.switches[target.switch as usize].senders;
        target.carries_data() && u32::from(target.offset) >= ports && (ports as usize) < graph.span(target.switch).len()
    };
    graph.targets.iter().filter(repeats).collect()
}

/// Lays the routes to each of `aliases` again, away from those to the earlier LIDs of its port.
pub fn diverge(draft: &mut Draft, aliases: &[&Target]) {
    let (graph, mut tree, mut passing) = (draft.graph, Tree::new(draft.graph), Vec::new());
    for &alias in aliases.iter().take(affordable(graph)) {
        let mut extra = Vec::new();
        for earlier in (1..=usize::from(alias.offset)).filter_map(|back| graph.target(alias.lid.index() - back)) {
            tree.follow(graph, earlier, draft.columns.get(earlier.lid));
            tree.count_senders(graph, &mut passing);
            let ways = tree.order.iter().skip(1).map(|&switch| switch as usize);
            extra.extend(ways.map(|switch| (tree.exits[switch].channel as usize, passing[switch] * AVERSION)));
        }
        extra.iter().for_each(|&(channel, routes)| draft.traffic.loads[channel] += routes);
        // At an impasse it keeps the routes that it has.
        let _ = draft.reroute(&[alias], Terms::strict(0.0));
        extra.iter().for_each(|&(channel, routes)| draft.traffic.loads[channel] -= routes);
    }
}
