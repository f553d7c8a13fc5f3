//! Decides between keeping, repairing and replacing the tables that the switches hold.

use std::sync::Arc;

use super::balance::{balance, is_even, rebalance};
use super::channel_order::ChannelOrder;
use super::columns::Columns;
use super::damage::{BrokenLid, Damage};
use super::graph::{Destination, Graph};
use super::hidden::Hidden;
use super::hot_links::unload_hot_links;
use super::initial::initial_routes;
use super::lmc;
use super::load::Load;
use super::proof::{Earlier, Followed, RoutingError, check_changes};
use super::rails::{find_rails, level_rails};
use super::repair::repair;
use super::search::NoAllowedPath;
use super::sink_tree::SinkTree;
use super::tables::{Basis, NO_ROUTE, Routes, entry_of};
use super::up_down::UpDownOrder;
use super::working_tables::WorkingTables;
use crate::model::fabric::Fabric;
use crate::types::PortNumber;

/// Working routes are replaced wholesale only for this many times their bandwidth, or if their busiest channel has
/// this many times the load.
const WORTHWHILE_BANDWIDTH_RATIO: f64 = 1.01;
const WORTHWHILE_PEAK_RATIO: f32 = 1.1;
/// The balance is reviewed once one in this many routes has been added one LID at a time, as when hosts boot.
const REVIEW_AFTER_ONE_IN: u64 = 8;
/// The detours around one cable take at most about this many entries for each LID and each switch.
const DETOUR_ENTRIES: usize = 4;

/// Verified tables for a fabric whose switches hold `held`. The same arguments always give the same tables.
///
/// All have one length, which reaches the highest LID of the model or of `hidden_lids`.
pub fn compute(fabric: &Fabric, held: &Routes) -> Result<Routes, RoutingError> {
    // A half-written mixture of old and new tables is no guide, so the work goes on from the last plan.
    let held = held.as_planned();
    let mut graph = Graph::new(fabric);
    let hidden = Hidden::find(fabric, &graph, &held);
    graph.add_hidden(hidden.destinations, &hidden.entrances);

    let mut basis = Basis { cables: graph.cable_hashes(), transit_ports: hidden.transit_ports, ..Basis::default() };
    let address_hash = Some(graph.address_hash());
    let same_cables = held.basis.as_ref().is_some_and(|before| before.cables == basis.cables);
    let is_up_to_date = same_cables && held.address_hash == address_hash && !held.is_provisional();
    if is_up_to_date && (!held.may_improve() || find_rails(fabric, &graph).is_empty()) {
        return Ok(held.settled());
    }
    if graph.switches.is_empty() {
        return Ok(Routes::default());
    }
    let router =
        Router { fabric, graph: &graph, up_down: UpDownOrder::new(&graph), held: &held, held_rows: graph.rows(&held) };
    let mut routes = router.route(&mut basis)?;
    routes.basis = Some(Arc::new(basis));
    routes.address_hash = address_hash;
    Ok(routes)
}

struct Router<'a> {
    fabric: &'a Fabric,
    graph: &'a Graph,
    up_down: UpDownOrder,
    held: &'a Routes,
    held_rows: Vec<&'a [PortNumber]>,
}

impl<'a> Router<'a> {
    /// `basis` comes as for tables that are balanced over all cables, and is changed where these are not.
    fn route(&self, basis: &mut Basis) -> Result<Routes, RoutingError> {
        let Some((kept, damage)) = self.tables_worth_keeping() else { return Ok(self.cold_tables()?.0) };
        let before = self.held.basis.as_deref();
        let is_new = |cable: &u64| before.is_some_and(|before| before.cables.binary_search(cable).is_err());
        // Tables that were read from the switches have no basis, so only they themselves can tell what they lack.
        let is_takeover = before.is_none();
        let new_cables =
            if is_takeover { kept.unused_cables() } else { basis.cables.iter().filter(|cable| is_new(cable)).count() };
        let added_routes = before.map_or(0, |before| before.added_routes) + damage.missing_routes;
        let needs_review = new_cables > 0
            || added_routes * REVIEW_AFTER_ONE_IN > damage.total_routes
            || self.held.is_provisional()
            || is_takeover && kept.has_credit_loop();

        // Cut routes lose traffic, so their repair goes first. The review is put off only once.
        let is_urgent = damage.cut_routes > 0 && !self.held.is_provisional();
        if needs_review && !is_urgent {
            return self.review(kept, &damage, new_cables);
        }
        basis.cables.retain(|cable| !is_new(cable));
        basis.added_routes = added_routes;
        basis.provisional = needs_review;
        basis.rails_unlevelled = damage.cut_routes > 0;
        let levels_rails = !basis.rails_unlevelled && before.is_some_and(|before| before.rails_unlevelled);
        self.repaired_routes(kept, &damage, levels_rails)
    }

    fn repaired_routes(
        &self,
        mut kept: WorkingTables,
        damage: &Damage,
        levels_rails: bool,
    ) -> Result<Routes, RoutingError> {
        let held_load = kept.load.clone();
        repair(&mut kept, &self.up_down, &damage.broken, &self.held_rows)?;
        if levels_rails {
            self.find_and_level_rails(&mut kept);
        }
        let routes = kept.columns.to_routes(self.graph, self.held);
        drop(kept);
        let broken = damage.broken.iter().map(|broken| broken.destination.lid).collect();
        check_changes(self.graph, &routes, Earlier { rows: &self.held_rows, load: &held_load, broken })?;
        Ok(routes)
    }

    /// The held tables and what is wrong with them.
    fn tables_worth_keeping(&self) -> Option<(WorkingTables<'a>, Damage<'a>)> {
        if self.held_rows.iter().all(|row| row.is_empty()) {
            return None;
        }
        let (damage, load) = Damage::survey(self.graph, &self.held_rows);
        if damage.is_beyond_repair() {
            return None;
        }
        let columns = Columns::new(self.graph, self.held);
        Some((self.working_tables(columns, load), damage))
    }

    /// Chooses between the held tables, repaired and rebalanced, and those from cold.
    fn review(&self, mut kept: WorkingTables, damage: &Damage, new_cables: usize) -> Result<Routes, RoutingError> {
        let graph = self.graph;
        let (cold_routes, cold) = self.cold_tables()?;
        let same_load = cold.load.per_channel == kept.load.per_channel;
        // When a cable returns, the cold tables are those from before it left, which differ only in its detours.
        let detour_entries = new_cables * DETOUR_ENTRIES * (graph.table_length() + graph.switch_count());
        if !same_load && self.entries_changed_by(&cold_routes) <= detour_entries {
            return Ok(cold_routes);
        }
        let cold_bandwidth = cold.bandwidth();
        let cold_peak = cold.peak_load();
        // Tables are large, so each copy goes as soon as it has served.
        drop(cold);

        repair(&mut kept, &self.up_down, &damage.broken, &self.held_rows)?;
        if new_cables > 0 && !same_load {
            let data: Vec<&Destination> =
                graph.known_destinations().iter().filter(|each| each.carries_data()).collect();
            rebalance(&mut kept, &data);
            unload_hot_links(&mut kept, &data, |_, _, _| true);
            self.find_and_level_rails(&mut kept);
        }
        if cold_bandwidth > kept.bandwidth() * WORTHWHILE_BANDWIDTH_RATIO
            || cold_peak * WORTHWHILE_PEAK_RATIO < kept.peak_load()
        {
            return Ok(cold_routes);
        }
        drop(cold_routes);
        self.verified_routes(&kept.columns)
    }

    /// How many of the held routes' entries other tables would change.
    fn entries_changed_by(&self, routes: &Routes) -> usize {
        let graph = self.graph;
        let changed_in = |(&old, new): (&&[PortNumber], &[PortNumber])| {
            let differing = old.iter().zip(new).enumerate().filter(|&(_, (old, new))| old != new);
            differing.filter(|&(lid, (&old, _))| old != NO_ROUTE && graph.destination(lid).is_some()).count()
        };
        self.held_rows.iter().zip(graph.rows(routes)).filter(|&(&old, new)| old != new).map(changed_in).sum()
    }

    /// The tables that this fabric gets from cold. Only the hidden LIDs keep their held entries.
    fn cold_tables(&self) -> Result<(Routes, WorkingTables<'a>), RoutingError> {
        let graph = self.graph;
        let mut columns = Columns::new(graph, &initial_routes(graph, &self.up_down, self.held));
        lmc::copy_from_base_lids(graph, &mut columns);
        let routes = columns.to_routes(graph, self.held);
        // Tables are large, so each copy goes as soon as it has served.
        drop(columns);
        let followed = Followed::all(graph, &routes);
        let even = is_even(graph, &self.up_down, &followed.load);
        let repeated = lmc::lids_with_repeated_paths(graph);
        let columns = Columns::new(graph, &routes);
        if even && repeated.is_empty() && graph.hidden_destinations().is_empty() {
            followed.check(graph)?;
            return Ok((routes, self.working_tables(columns, followed.load)));
        }

        let mut tables = self.working_tables(columns, followed.load);
        if !even {
            lmc::with_base_lids_only(&mut tables, |tables| self.balance_base_lids(tables))?;
        }
        lmc::separate_paths(&mut tables, &repeated);
        self.restore_hidden_lids(&mut tables)?;
        Ok((self.verified_routes(&tables.columns)?, tables))
    }

    fn balance_base_lids(&self, tables: &mut WorkingTables) -> Result<(), NoAllowedPath> {
        balance(tables, &self.up_down)?;
        unload_hot_links(tables, &self.graph.base_destinations(), |_, _, _| true);
        self.find_and_level_rails(tables);
        Ok(())
    }

    fn find_and_level_rails(&self, tables: &mut WorkingTables) {
        level_rails(tables, &find_rails(self.fabric, self.graph));
    }

    /// Puts the held entries of the hidden LIDs into tables that lack them, and repairs what does not fit.
    fn restore_hidden_lids(&self, tables: &mut WorkingTables) -> Result<(), NoAllowedPath> {
        let graph = self.graph;
        let hidden: Vec<BrokenLid> = graph.hidden_destinations().iter().map(BrokenLid::anywhere).collect();
        if hidden.is_empty() {
            return Ok(());
        }
        let mut tree = SinkTree::new(graph);
        for destination in graph.hidden_destinations() {
            let column = tables.columns.get_mut(destination.lid);
            for (port, row) in column.iter_mut().zip(&self.held_rows) {
                *port = entry_of(row, destination.lid);
            }
            tree.trace(graph, destination, column);
            tables.load.add(graph, destination, &tree);
        }
        repair(tables, &self.up_down, &hidden, &self.held_rows)
    }

    fn working_tables(&self, columns: Columns, load: Load) -> WorkingTables<'a> {
        WorkingTables { graph: self.graph, columns, load, order: ChannelOrder::up_down(self.graph, &self.up_down) }
    }

    fn verified_routes(&self, columns: &Columns) -> Result<Routes, RoutingError> {
        let routes = columns.to_routes(self.graph, self.held);
        Followed::all(self.graph, &routes).check(self.graph)?;
        Ok(routes)
    }
}
