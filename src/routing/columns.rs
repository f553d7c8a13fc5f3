//! Forwarding tables as they are changed, one LID at a time.
//!
//! Think of all tables as a matrix. A *row* is one switch's table, indexed by LID. A *column* is one LID's exit port on
//! every switch, indexed by `SwitchId`. Only the columns that are worked on are copied out of the rows, so a small change
//! costs little time and memory.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::graph::{Destination, Graph};
use super::ids::SwitchId;
use super::tables::{NO_ROUTE, Routes, entry_of, resized};
use crate::types::{Lid, PortNumber};

#[derive(Clone)]
pub struct Columns {
    rows: Vec<Arc<[PortNumber]>>,
    /// By LID. A column that is here holds instead of the rows' entries.
    taken_out: Vec<Option<Box<[PortNumber]>>>,
}

impl Columns {
    pub fn new(graph: &Graph, routes: &Routes) -> Self {
        let rows = graph.switches.iter().map(|switch| routes.shared(switch.guid).unwrap_or_default()).collect();
        Self { rows, taken_out: vec![None; graph.table_length()] }
    }

    #[inline]
    pub fn entry(&self, lid: Lid, switch: SwitchId) -> PortNumber {
        match &self.taken_out[lid.index()] {
            Some(column) => column[switch],
            None => entry_of(&self.rows[switch], lid),
        }
    }

    pub fn get(&self, lid: Lid) -> Cow<'_, [PortNumber]> {
        match &self.taken_out[lid.index()] {
            Some(column) => Cow::Borrowed(column),
            None => Cow::Owned(gather(&self.rows, lid)),
        }
    }

    pub fn get_mut(&mut self, lid: Lid) -> &mut [PortNumber] {
        self.taken_out[lid.index()].get_or_insert_with(|| gather(&self.rows, lid).into())
    }

    /// Changes an entry that the switch has already.
    pub fn set(&mut self, lid: Lid, switch: SwitchId, port: PortNumber) {
        match &mut self.taken_out[lid.index()] {
            Some(column) => column[switch] = port,
            None => Arc::make_mut(&mut self.rows[switch])[lid.index()] = port,
        }
    }

    pub fn copy(&mut self, from: Lid, to: Lid) {
        self.taken_out[to.index()] = Some(self.get(from).into());
    }

    /// Each destination with its column, so that several can be changed at once.
    pub fn split<'d>(&mut self, destinations: &[&'d Destination]) -> Vec<(&'d Destination, &mut [PortNumber])> {
        for destination in destinations {
            self.get_mut(destination.lid);
        }
        let mut by_lid: Vec<_> = self.taken_out.iter_mut().map(Option::as_deref_mut).collect();
        let with_column = |&destination: &&'d Destination| Some((destination, by_lid[destination.lid.index()].take()?));
        destinations.iter().filter_map(with_column).collect()
    }

    /// Leaves out the entries of LIDs that are no destination. Tables that `held` has already are shared with it.
    pub fn to_routes(&self, graph: &Graph, held: &Routes) -> Routes {
        let no_routes = vec![NO_ROUTE; graph.switch_count()];
        let column_to_put_back = |(lid, column)| match graph.destination(lid) {
            Some(_) => Some((lid, Option::as_deref(column)?)),
            None => Some((lid, &no_routes[..])),
        };
        let columns: Vec<(usize, &[PortNumber])> =
            self.taken_out.iter().enumerate().filter_map(column_to_put_back).collect();

        let tables = graph.switches.par_iter().zip(&self.rows).enumerate().map(|(position, (switch, row))| {
            let mut table = resized(row.clone(), graph.table_length());
            if columns.iter().any(|&(lid, column)| table[lid] != column[position]) {
                let entries = Arc::make_mut(&mut table);
                for &(lid, column) in &columns {
                    entries[lid] = column[position];
                }
            }
            let same_as_held = held.shared(switch.guid).filter(|old| Arc::ptr_eq(old, &table) || *old == table);
            (switch.guid, same_as_held.unwrap_or(table))
        });
        Routes::new(tables.collect())
    }
}

fn gather(rows: &[Arc<[PortNumber]>], lid: Lid) -> Vec<PortNumber> {
    rows.iter().map(|row| entry_of(row, lid)).collect()
}
