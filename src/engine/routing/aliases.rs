//! Routes for a port's further LIDs, which it has with an LMC.
//!
//! Its second LID takes the routes of the next port on its switch, the third those of the one after, and so on. Each
//! layer of LIDs is then as well balanced as the first, adds no turn to it, and gives a port different paths.

use super::draft::Draft;
use super::graph::{Graph, Target};
use super::tables::Columns;
use super::traffic::Traffic;
use super::tree::Tree;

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
