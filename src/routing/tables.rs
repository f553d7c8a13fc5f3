//! Forwarding tables: by switch, as they are kept and sent, and by LID, as they are worked out.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Target};
use crate::types::{Guid, Lid, PortNumber};

/// The entry of a LID that a switch drops.
pub const NO_ROUTE: PortNumber = PortNumber::MAX;
/// How many entries of a table are read or written at once.
pub const BLOCK: usize = 64;

pub type Block = [PortNumber; BLOCK];

/// The forwarding tables of a fabric's switches. Clones share the tables.
#[derive(Clone, Default)]
pub struct Routes {
    tables: Arc<FxHashMap<Guid, Arc<[PortNumber]>>>,
    /// The switches that did not get all that was planned for them.
    pub(super) backlog: Arc<FxHashMap<Guid, Backlog>>,
    /// None for tables that were read from the switches.
    pub(super) past: Option<Arc<Past>>,
    /// The graph's address mark, as long as the tables are exactly those that were verified.
    pub(super) addresses: Option<u64>,
}

/// What remains to be written to one switch.
#[derive(Clone)]
pub struct Backlog {
    pub planned: Arc<[PortNumber]>,
    /// Writes that were not confirmed, each with its block number. The switch may hold any of them.
    pub in_doubt: Vec<(usize, Block)>,
}

/// What tables were computed for, which tells the next computation what is new.
#[derive(Default)]
pub struct Past {
    /// The marks of the cables that the routes have been balanced over, sorted.
    pub cables: Vec<u64>,
    /// How many routes have been added one LID at a time since the whole was last judged.
    pub added: u64,
    /// A repair was urgent, so the balance has yet to be seen to.
    pub provisional: bool,
}

impl Routes {
    /// A switch's exit ports, indexed by LID. What it holds beyond the end is unknown.
    pub fn table(&self, switch: Guid) -> Option<&[PortNumber]> {
        self.tables.get(&switch).map(|table| &table[..])
    }

    /// As [`Self::table`], to keep.
    pub fn shared(&self, switch: Guid) -> Option<Arc<[PortNumber]>> {
        self.tables.get(&switch).cloned()
    }

    pub fn port(&self, switch: Guid, lid: Lid) -> Option<PortNumber> {
        self.table(switch)?.get(lid.index()).copied().filter(|&port| port != NO_ROUTE)
    }

    /// Whether no table is known.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Whether these tables only repair what was broken. Once they are in force, compute again for the balance.
    pub fn is_provisional(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.provisional)
    }

    /// Makes a switch's table unknown, so that all of it is written again.
    pub fn forget(&mut self, switch: Guid) {
        if self.tables.contains_key(&switch) {
            Arc::make_mut(&mut self.tables).remove(&switch);
            self.addresses = None;
        }
        self.drop_backlog(switch);
    }

    pub fn insert(&mut self, switch: Guid, table: impl Into<Arc<[PortNumber]>>) {
        Arc::make_mut(&mut self.tables).insert(switch, table.into());
        self.addresses = None;
        self.drop_backlog(switch);
    }

    /// Whether some switch has yet to get all that was planned for it.
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn drop_backlog(&mut self, switch: Guid) {
        if self.backlog.contains_key(&switch) {
            Arc::make_mut(&mut self.backlog).remove(&switch);
            self.addresses = None;
        }
    }

    /// The writes that a switch did not confirm, each with its block number.
    pub(super) fn in_doubt(&self, switch: Guid) -> &[(usize, Block)] {
        self.backlog.get(&switch).map_or(&[], |backlog| &backlog.in_doubt)
    }

    /// Notes that a switch holds only `confirmed`, and not the table that is planned for it here.
    pub(super) fn fall_behind(&mut self, switch: Guid, confirmed: Vec<PortNumber>, in_doubt: Vec<(usize, Block)>) {
        let tables = Arc::make_mut(&mut self.tables);
        let planned =
            if confirmed.is_empty() { tables.remove(&switch) } else { tables.insert(switch, confirmed.into()) };
        if let Some(planned) = planned {
            Arc::make_mut(&mut self.backlog).insert(switch, Backlog { planned, in_doubt });
        }
    }

    /// The tables as they would be had every write succeeded.
    pub(super) fn as_planned(&self) -> Self {
        let mut planned = Self { backlog: Arc::default(), ..self.clone() };
        for (&switch, backlog) in self.backlog.iter() {
            Arc::make_mut(&mut planned.tables).insert(switch, backlog.planned.clone());
        }
        planned
    }

    /// The tables in the graph's order. An unknown one is empty.
    pub(super) fn rows(&self, graph: &Graph) -> Vec<&[PortNumber]> {
        graph.switches.iter().map(|switch| self.table(switch.guid).unwrap_or_default()).collect()
    }
}

impl PartialEq for Routes {
    fn eq(&self, other: &Self) -> bool {
        self.tables == other.tables
    }
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Routes of {} switches", self.tables.len())
    }
}

/// The part of a table that is known of one block.
pub fn block_of(table: &[PortNumber], block: usize) -> &[PortNumber] {
    &table[table.len().min(block * BLOCK)..table.len().min((block + 1) * BLOCK)]
}

/// Fills `columns` with one block of every row, turned so that each LID's ports lie together.
pub fn transpose_block(rows: &[&[PortNumber]], block: usize, columns: &mut [PortNumber]) {
    columns.fill(NO_ROUTE);
    for (switch, row) in rows.iter().enumerate() {
        for (column, &port) in columns.chunks_exact_mut(rows.len()).zip(block_of(row, block)) {
            column[switch] = port;
        }
    }
}

/// For each LID, the exit port of every switch.
#[derive(Clone)]
pub struct Columns {
    switches: usize,
    ports: Vec<PortNumber>,
}

impl Columns {
    pub fn empty(graph: &Graph) -> Self {
        Self { switches: graph.len(), ports: vec![NO_ROUTE; graph.len() * graph.lids()] }
    }

    /// Leaves out the entries of LIDs that nobody has.
    pub fn from_rows(graph: &Graph, rows: &[&[PortNumber]]) -> Self {
        let mut columns = Self::empty(graph);
        let blocks = columns.ports.par_chunks_mut(BLOCK * graph.len()).enumerate();
        blocks.for_each(|(block, ports)| transpose_block(rows, block, ports));
        let unused =
            columns.ports.chunks_exact_mut(graph.len()).enumerate().filter(|&(lid, _)| graph.target(lid).is_none());
        unused.for_each(|(_, column)| column.fill(NO_ROUTE));
        columns
    }

    /// How many entries differ, of those that `other` has.
    pub fn distance(&self, other: &Self) -> usize {
        self.ports.iter().zip(&other.ports).filter(|(own, other)| own != other && **other != NO_ROUTE).count()
    }

    pub fn get(&self, lid: Lid) -> &[PortNumber] {
        &self.ports[lid.index() * self.switches..][..self.switches]
    }

    pub fn get_mut(&mut self, lid: Lid) -> &mut [PortNumber] {
        &mut self.ports[lid.index() * self.switches..][..self.switches]
    }

    pub fn copy(&mut self, from: Lid, to: Lid) {
        let from = from.index() * self.switches;
        self.ports.copy_within(from..from + self.switches, to.index() * self.switches);
    }

    /// Each target with its column.
    pub fn of<'t>(&mut self, targets: impl Iterator<Item = &'t Target>) -> Vec<(&'t Target, &mut [PortNumber])> {
        let mut by_lid: Vec<_> = self.ports.chunks_exact_mut(self.switches).map(Some).collect();
        targets.filter_map(|target| Some((target, by_lid[target.lid.index()].take()?))).collect()
    }

    /// Tables that `held` has already are shared with it.
    pub fn to_routes(&self, graph: &Graph, held: &Routes) -> Routes {
        // As many switches as share a cache line of each column.
        const BAND: usize = 64;
        let bands = graph.switches.par_chunks(BAND).enumerate().flat_map_iter(|(band, switches)| {
            let mut rows = vec![vec![NO_ROUTE; graph.lids()]; switches.len()];
            for (lid, column) in self.ports.chunks_exact(self.switches).enumerate() {
                for (row, &port) in rows.iter_mut().zip(&column[band * BAND..]) {
                    row[lid] = port;
                }
            }
            switches.iter().zip(rows).map(|(switch, row)| {
                let same = held.tables.get(&switch.guid).filter(|table| table[..] == row[..]);
                (switch.guid, same.cloned().unwrap_or_else(|| row.into()))
            })
        });
        Routes { tables: Arc::new(bands.collect()), ..Routes::default() }
    }
}
