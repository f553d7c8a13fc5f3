//! Decides between keeping, mending and replacing the tables that the switches hold.

use super::Routes;
use super::balance::{balance, is_even, relieve};
use super::draft::Draft;
use super::graph::{Graph, Target};
use super::levels::Levels;
use super::mend::mend;
use super::ranks::Ranks;
use super::search::Impasse;
use super::spread::spread;
use super::tables::Columns;
use super::traffic::Traffic;
use crate::engine::fabric::Fabric;
use crate::wire::Lid;

/// Working routes are replaced wholesale only for this much more bandwidth, or this much less on the busiest channel.
const MORE_BANDWIDTH: f64 = 1.03;
const LESS_LOAD: f32 = 1.25;

/// Why there are no tables to send. Each is a fault of the router, since any fabric can be routed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoutingError {
    #[error("the computed routes do not deliver LID {0} from every switch")]
    Lost(Lid),
    #[error("the computed routes have a credit loop")]
    CreditLoop,
}

impl From<Impasse> for RoutingError {
    fn from(_: Impasse) -> Self {
        Self::CreditLoop
    }
}

/// Verified tables for a fabric whose switches hold `held`. The same arguments always give the same tables.
pub fn compute(fabric: &Fabric, held: &Routes) -> Result<Routes, RoutingError> {
    let graph = Graph::new(fabric);
    let (wiring, addresses) = graph.fingerprints();
    if (held.wiring, held.addresses) == (Some(wiring), Some(addresses)) {
        return Ok(held.clone());
    }
    if graph.switches.is_empty() {
        return Ok(Routes::default());
    }
    let planner = Planner { graph: &graph, levels: Levels::new(&graph), held };
    let mut routes = planner.plan(wiring)?;
    (routes.wiring, routes.addresses) = (Some(wiring), Some(addresses));
    Ok(routes)
}

struct Planner<'a> {
    graph: &'a Graph,
    levels: Levels,
    held: &'a Routes,
}

impl<'a> Planner<'a> {
    fn plan(&self, wiring: u64) -> Result<Routes, RoutingError> {
        let Some((mut kept, broken)) = self.salvage() else { return Ok(self.fresh()?.0) };
        let new_cables = if self.held.wiring == Some(wiring) { 0 } else { kept.unused_cables() };
        let new_rates = self.held.wiring.is_some_and(|before| before != wiring) && broken.is_empty();
        if new_cables == 0 && !new_rates {
            mend(&mut kept, &self.levels, &broken)?;
            return Ok(self.finish(&kept.columns)?.0);
        }

        let (routes, fresh) = self.fresh()?;
        // When a cable returns, these are the tables from before it left, which differ only in its detours.
        let detours = new_cables * 4 * (self.graph.lids() + self.graph.len());
        if fresh.columns.distance(&kept.columns) <= detours && fresh.traffic.loads != kept.traffic.loads {
            return Ok(routes);
        }
        mend(&mut kept, &self.levels, &broken)?;
        relieve(&mut kept);
        if fresh.bandwidth() > kept.bandwidth() * MORE_BANDWIDTH || fresh.peak() * LESS_LOAD < kept.peak() {
            return Ok(routes);
        }
        drop((routes, fresh));
        Ok(self.finish(&kept.columns)?.0)
    }

    /// The held tables and the LIDs that they fail, unless most of the routes between end ports are missing.
    fn salvage(&self) -> Option<(Draft<'a>, Vec<&'a Target>)> {
        let (graph, rows) = (self.graph, self.held.rows(self.graph));
        if rows.iter().all(|row| row.is_empty()) {
            return None;
        }
        let senders = |switch: u32| u64::from(graph.switches[switch as usize].senders);
        let (traffic, broken) = Traffic::survey(graph, &rows, |target, tree| {
            let lost = || u64::from(target.carries_data()) * tree.lost(graph, target).map(senders).sum::<u64>();
            (tree.order.len() < graph.len()).then(|| (target, lost()))
        });
        let lids = graph.targets.iter().filter(|target| target.carries_data()).count() as u64;
        let pairs = lids * (0..graph.len() as u32).map(senders).sum::<u64>();
        let lost: u64 = broken.iter().map(|(_, lost)| lost).sum();
        let mut broken: Vec<&Target> = broken.into_iter().map(|(target, _)| target).collect();
        broken.sort_by_key(|target| (target.switch, target.port));
        (lost * 4 <= pairs * 3).then(|| (self.draft(Columns::from_rows(graph, &rows), traffic), broken))
    }

    /// The tables that this fabric gets from cold.
    fn fresh(&self) -> Result<(Routes, Draft<'a>), RoutingError> {
        let columns = spread(self.graph, &self.levels);
        let (routes, traffic) = self.finish(&columns)?;
        let mut draft = self.draft(columns, traffic);
        if is_even(self.graph, &self.levels, &draft.traffic) {
            return Ok((routes, draft));
        }
        drop(routes);
        balance(&mut draft, &self.levels)?;
        Ok((self.finish(&draft.columns)?.0, draft))
    }

    fn draft(&self, columns: Columns, traffic: Traffic) -> Draft<'a> {
        Draft { graph: self.graph, columns, traffic, ranks: Ranks::up_down(self.graph, &self.levels) }
    }

    /// Verifies the very tables that will be sent, and relies on nothing that went into making them.
    fn finish(&self, columns: &Columns) -> Result<(Routes, Traffic), RoutingError> {
        let graph = self.graph;
        let routes = columns.to_routes(graph, self.held);
        let (traffic, lost) = Traffic::survey(graph, &routes.rows(graph), |target, tree| {
            tree.lost(graph, target).next().map(|_| target.lid)
        });
        match (lost.first(), traffic.credit_loop(graph)) {
            (Some(&lid), _) => Err(RoutingError::Lost(lid)),
            (None, Some(_)) => Err(RoutingError::CreditLoop),
            (None, None) => Ok((routes, traffic)),
        }
    }
}
