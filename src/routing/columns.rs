//! Forwarding tables as they are worked out, one LID at a time.
//!
//! Think of all tables as a matrix. A *row* is one switch's table, indexed by LID. A *column* is one LID's exit port on
//! every switch, indexed by `SwitchId`.

use rayon::prelude::*;

use super::graph::{Destination, Graph};
use super::tables::{BLOCK, NO_ROUTE, Routes, block_of};
use crate::types::{Lid, PortNumber};

/// Rows are made for this many switches at once: as many as share a cache line of each column.
const SWITCHES_PER_BAND: usize = 64;

/// Fills `columns` with the 64 columns of one block.
pub fn transpose_block(rows: &[&[PortNumber]], block: usize, columns: &mut [PortNumber]) {
    columns.fill(NO_ROUTE);
    for (switch, row) in rows.iter().enumerate() {
        for (column, &port) in columns.chunks_exact_mut(rows.len()).zip(block_of(row, block)) {
            column[switch] = port;
        }
    }
}

#[derive(Clone)]
pub struct Columns {
    switch_count: usize,
    ports: Vec<PortNumber>,
}

impl Columns {
    pub fn empty(graph: &Graph) -> Self {
        let switch_count = graph.switch_count();
        Self { switch_count, ports: vec![NO_ROUTE; switch_count * graph.table_length()] }
    }

    /// Leaves out the entries of LIDs that are no destination.
    pub fn from_rows(graph: &Graph, rows: &[&[PortNumber]]) -> Self {
        let mut columns = Self::empty(graph);
        let blocks = columns.ports.par_chunks_mut(BLOCK * graph.switch_count()).enumerate();
        blocks.for_each(|(block, ports)| transpose_block(rows, block, ports));
        for (lid, column) in columns.ports.chunks_exact_mut(graph.switch_count()).enumerate() {
            if graph.destination(lid).is_none() {
                column.fill(NO_ROUTE);
            }
        }
        columns
    }

    /// How many of the routed entries of `held` these would change.
    pub fn entries_changed_from(&self, held: &Self) -> usize {
        self.ports.iter().zip(&held.ports).filter(|&(&new, &old)| new != old && old != NO_ROUTE).count()
    }

    pub fn get(&self, lid: Lid) -> &[PortNumber] {
        &self.ports[lid.index() * self.switch_count..][..self.switch_count]
    }

    pub fn get_mut(&mut self, lid: Lid) -> &mut [PortNumber] {
        &mut self.ports[lid.index() * self.switch_count..][..self.switch_count]
    }

    pub fn copy(&mut self, from: Lid, to: Lid) {
        let start = from.index() * self.switch_count;
        self.ports.copy_within(start..start + self.switch_count, to.index() * self.switch_count);
    }

    /// Each destination with its column, so that several can be changed at once.
    pub fn split<'d>(
        &mut self,
        destinations: impl Iterator<Item = &'d Destination>,
    ) -> Vec<(&'d Destination, &mut [PortNumber])> {
        let mut by_lid: Vec<_> = self.ports.chunks_exact_mut(self.switch_count).map(Some).collect();
        destinations.filter_map(|destination| Some((destination, by_lid[destination.lid.index()].take()?))).collect()
    }

    /// Tables that `held` has already are shared with it.
    pub fn to_routes(&self, graph: &Graph, held: &Routes) -> Routes {
        let bands = graph.switches.par_chunks(SWITCHES_PER_BAND).enumerate();
        let tables = bands.flat_map_iter(|(band, switches)| {
            let mut rows = vec![vec![NO_ROUTE; graph.table_length()]; switches.len()];
            for (lid, column) in self.ports.chunks_exact(self.switch_count).enumerate() {
                for (row, &port) in rows.iter_mut().zip(&column[band * SWITCHES_PER_BAND..]) {
                    row[lid] = port;
                }
            }
            switches.iter().zip(rows).map(|(switch, row)| {
                let unchanged = held.shared(switch.guid).filter(|table| table[..] == row[..]);
                (switch.guid, unchanged.unwrap_or_else(|| row.into()))
            })
        });
        Routes::new(tables.collect())
    }
}
