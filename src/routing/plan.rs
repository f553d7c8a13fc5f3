//! Decides between keeping, mending and replacing the tables that the switches hold.

use std::sync::Arc;

use super::balance::{balance, is_even, relieve};
use super::damage::Damage;
use super::draft::Draft;
use super::graph::Graph;
use super::levels::Levels;
use super::mend::mend;
use super::ranks::Ranks;
use super::search::Impasse;
use super::shave::shave;
use super::spread::spread;
use super::tables::{Columns, Past};
use super::traffic::Traffic;
use super::{Routes, aliases};
use crate::model::fabric::Fabric;
use crate::types::{Lid, PortNumber};

/// Working routes are replaced wholesale only for this much more bandwidth, or this much less on the busiest channel.
const MORE_BANDWIDTH: f64 = 1.01;
const LESS_LOAD: f32 = 1.1;
/// The whole is judged again once this part of its routes has been added one LID at a time, as when hosts boot.
const ADDED_PART: u64 = 8;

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
    // A half-written mixture of old and new tables is no guide, so the work goes on from the last plan.
    let held = &held.as_planned();
    let graph = Graph::new(fabric);
    let (cables, addresses) = (graph.cable_marks(), Some(graph.address_mark()));
    if held.addresses == addresses && held.past.as_ref().is_some_and(|past| past.cables == cables && !past.provisional)
    {
        return Ok(held.clone());
    }
    if graph.switches.is_empty() {
        return Ok(Routes::default());
    }
    let planner = Planner { graph: &graph, levels: Levels::new(&graph), held, rows: held.rows(&graph) };
    let mut past = Past { cables, ..Past::default() };
    let mut routes = planner.plan(&mut past)?;
    (routes.past, routes.addresses) = (Some(Arc::new(past)), addresses);
    Ok(routes)
}

struct Planner<'a> {
    graph: &'a Graph,
    levels: Levels,
    held: &'a Routes,
    rows: Vec<&'a [PortNumber]>,
}

impl<'a> Planner<'a> {
    /// `past` comes as for tables that are balanced over all cables, and is changed where these are not.
    fn plan(&self, past: &mut Past) -> Result<Routes, RoutingError> {
        let Some((mut kept, damage)) = self.salvage() else { return Ok(self.fresh()?.0) };
        let before = self.held.past.as_deref();
        let is_known = |cable: &u64| before.is_some_and(|before| before.cables.binary_search(cable).is_ok());
        let new_cables = match before {
            Some(_) => past.cables.iter().filter(|cable| !is_known(cable)).count(),
            None => kept.unused_cables(),
        };
        let added = before.map_or(0, |before| before.added) + damage.missing;
        let can_deadlock = before.is_none() && kept.traffic.credit_loop(self.graph).is_some();
        let review = new_cables > 0 || added * ADDED_PART > damage.routes || can_deadlock || self.held.is_provisional();
        if review && (damage.cut == 0 || self.held.is_provisional()) {
            return self.review(kept, &damage, new_cables);
        }
        if review {
            past.cables.retain(|cable| before.is_none() || is_known(cable));
        }
        (past.added, past.provisional) = (added, review);
        mend(&mut kept, &self.levels, &damage.broken, &self.rows)?;
        Ok(self.finish(&kept.columns)?.0)
    }

    /// The held tables and what is wrong with them, unless they are not worth keeping.
    fn salvage(&self) -> Option<(Draft<'a>, Damage<'a>)> {
        if self.rows.iter().all(|row| row.is_empty()) {
            return None;
        }
        let (damage, traffic) = Damage::survey(self.graph, &self.rows);
        (!damage.is_ruin()).then(|| (self.draft(Columns::from_rows(self.graph, &self.rows), traffic), damage))
    }

    /// Chooses between the held tables, mended and relieved, and those from cold.
    fn review(&self, mut kept: Draft, damage: &Damage, new_cables: usize) -> Result<Routes, RoutingError> {
        let (routes, fresh) = self.fresh()?;
        let as_good = fresh.traffic.loads == kept.traffic.loads;
        // When a cable returns, these are the tables from before it left, which differ only in its detours.
        let detours = new_cables * 4 * (self.graph.lids() + self.graph.len());
        if !as_good && fresh.columns.distance(&kept.columns) <= detours {
            return Ok(routes);
        }
        let (bandwidth, peak) = (fresh.bandwidth(), fresh.peak());
        drop(fresh);
        mend(&mut kept, &self.levels, &damage.broken, &self.rows)?;
        if new_cables > 0 && !as_good {
            let targets = self.graph.data_targets();
            relieve(&mut kept, &targets);
            shave(&mut kept, &targets, |_, _, _| true);
        }
        if bandwidth > kept.bandwidth() * MORE_BANDWIDTH || peak * LESS_LOAD < kept.peak() {
            return Ok(routes);
        }
        drop(routes);
        Ok(self.finish(&kept.columns)?.0)
    }

    /// The tables that this fabric gets from cold.
    fn fresh(&self) -> Result<(Routes, Draft<'a>), RoutingError> {
        let (graph, repeated) = (self.graph, aliases::repeated(self.graph));
        let mut columns = spread(graph, &self.levels);
        aliases::copy(graph, &mut columns);
        let (routes, traffic) = self.finish(&columns)?;
        let mut draft = self.draft(columns, traffic);
        let even = is_even(graph, &self.levels, &draft.traffic);
        if even && repeated.is_empty() {
            return Ok((routes, draft));
        }
        drop(routes);
        if !even {
            aliases::without(&mut draft, |draft| {
                balance(draft, &self.levels).map(|()| shave(draft, &graph.base_targets(), |_, _, _| true))
            })?;
        }
        aliases::diverge(&mut draft, &repeated);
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
