//! Takes up the routes to one LID after another, and lays each again on the cheapest paths.

use super::channel_order::ChannelOrder;
use super::graph::{Destination, Graph};
use super::load::Load;
use super::search::{NoAllowedPath, Query, Rules, Search};
use super::sink_tree::SinkTree;
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// How many LIDs each of two workers routes before it sees what the other has done.
const LIDS_PER_BATCH: usize = 24;
/// With fewer LIDs, working on stale loads would cost too much quality.
const FEWEST_LIDS_TO_SHARE: usize = LIDS_PER_BATCH * 32;

impl WorkingTables<'_> {
    /// A destination for which no allowed path is found keeps its old routes, and the others are still done.
    pub fn reroute(&mut self, destinations: &[&Destination], rules: Rules) -> Result<(), NoAllowedPath> {
        let typical_load = self.typical_load();
        let Self { graph, columns, load, order } = self;
        let new_worker =
            || Worker { graph, order, rules, tree: SinkTree::new(graph), search: Search::new(graph, typical_load) };
        let mut jobs = columns.split(destinations);
        if rules.keep_working_routes || jobs.len() < FEWEST_LIDS_TO_SHARE {
            return new_worker().reroute(&mut jobs, load);
        }

        // Always two workers, however many cores there are, so that the tables do not depend on the machine.
        let mut first = new_worker();
        let mut second = new_worker();
        let mut first_load = load.clone();
        let mut second_load = load.clone();
        let mut outcome = Ok(());
        for batch in jobs.chunks_mut(2 * LIDS_PER_BATCH) {
            let (first_jobs, second_jobs) = batch.split_at_mut(batch.len() / 2);
            let (first_outcome, second_outcome) = rayon::join(
                || first.reroute(first_jobs, &mut first_load),
                || second.reroute(second_jobs, &mut second_load),
            );
            outcome = outcome.and(first_outcome).and(second_outcome);
            load.merge(&mut first_load, &mut second_load);
        }
        outcome
    }
}

struct Worker<'a> {
    graph: &'a Graph,
    order: &'a ChannelOrder,
    rules: Rules,
    tree: SinkTree,
    search: Search<'a>,
}

impl Worker<'_> {
    fn reroute(
        &mut self,
        jobs: &mut [(&Destination, &mut [PortNumber])],
        load: &mut Load,
    ) -> Result<(), NoAllowedPath> {
        let Self { graph, order, rules, tree, search } = self;
        let mut outcome = Ok(());
        for (destination, column) in jobs {
            tree.trace(graph, destination, column);
            load.remove(graph, destination, tree);
            let query = Query { destination, old: tree, load, order, rules: *rules };
            outcome = outcome.and(search.run(&query, column));
            tree.trace(graph, destination, column);
            load.add(graph, destination, tree);
        }
        outcome
    }
}
