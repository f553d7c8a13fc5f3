//! Forwarding tables as the switches hold them: for each switch, the exit port of every LID.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::types::{Guid, Lid, PortId, PortNumber};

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
    backlog: Arc<FxHashMap<Guid, Backlog>>,
    /// None for tables that were read from the switches.
    pub(super) basis: Option<Arc<Basis>>,
    /// The graph's `address_hash`, as long as the plan is exactly the one that was verified.
    pub(super) address_hash: Option<u64>,
}

/// What remains to be written to one switch.
#[derive(Clone)]
struct Backlog {
    planned: Arc<[PortNumber]>,
    /// Writes that were not confirmed, each with its block number. The switch may hold any of them.
    in_doubt: Vec<(usize, Block)>,
}

/// What tables were computed for, which tells the next computation what is new.
#[derive(Clone, Default)]
pub struct Basis {
    /// The hashes of the cables that the routes have been balanced over, sorted.
    pub cables: Vec<u64>,
    /// How many routes have been added one LID at a time since the balance was last reviewed.
    pub added_routes: u64,
    /// A repair was urgent, so the balance has yet to be reviewed.
    pub provisional: bool,
    /// A repair was urgent, so it paid no heed to rails.
    pub rails_unlevelled: bool,
    /// Unexplored ports behind which packets were seen to come back into the known fabric, sorted.
    pub transit_ports: Vec<PortId>,
}

impl Routes {
    pub(super) fn new(tables: FxHashMap<Guid, Arc<[PortNumber]>>) -> Self {
        Self { tables: Arc::new(tables), ..Self::default() }
    }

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
        self.basis.as_ref().is_some_and(|basis| basis.provisional)
    }

    /// Whether computing again, once these tables are in force, may improve on them.
    pub fn may_improve(&self) -> bool {
        self.basis.as_ref().is_some_and(|basis| basis.provisional || basis.rails_unlevelled)
    }

    /// The same tables, with nothing left to improve.
    pub(super) fn settled(mut self) -> Self {
        if self.may_improve()
            && let Some(basis) = &mut self.basis
        {
            Arc::make_mut(basis).rails_unlevelled = false;
        }
        self
    }

    /// Whether some switch has yet to get all that was planned for it.
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Makes a switch's table unknown, so that all of it is written again.
    pub fn forget(&mut self, switch: Guid) {
        if self.tables.contains_key(&switch) {
            Arc::make_mut(&mut self.tables).remove(&switch);
            self.address_hash = None;
        }
        self.drop_backlog(switch);
    }

    pub fn insert(&mut self, switch: Guid, table: impl Into<Arc<[PortNumber]>>) {
        Arc::make_mut(&mut self.tables).insert(switch, table.into());
        self.address_hash = None;
        self.drop_backlog(switch);
    }

    fn drop_backlog(&mut self, switch: Guid) {
        if self.backlog.contains_key(&switch) {
            Arc::make_mut(&mut self.backlog).remove(&switch);
            self.address_hash = None;
        }
    }

    /// The writes that a switch did not confirm, each with its block number.
    pub(super) fn in_doubt(&self, switch: Guid) -> &[(usize, Block)] {
        self.backlog.get(&switch).map_or(&[], |backlog| &backlog.in_doubt)
    }

    /// Notes that a switch holds only `confirmed`, and not the table that is planned for it here.
    pub(super) fn fall_behind(&mut self, switch: Guid, confirmed: Vec<PortNumber>, in_doubt: Vec<(usize, Block)>) {
        let tables = Arc::make_mut(&mut self.tables);
        let Some(planned) = tables.remove(&switch) else { return };
        if !confirmed.is_empty() {
            tables.insert(switch, confirmed.into());
        }
        Arc::make_mut(&mut self.backlog).insert(switch, Backlog { planned, in_doubt });
    }

    /// The tables as they would be had every write succeeded.
    pub(super) fn as_planned(&self) -> Self {
        let mut planned = Self { backlog: Arc::default(), ..self.clone() };
        for (&switch, backlog) in self.backlog.iter() {
            Arc::make_mut(&mut planned.tables).insert(switch, backlog.planned.clone());
        }
        planned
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
    let start = table.len().min(block * BLOCK);
    let end = table.len().min((block + 1) * BLOCK);
    &table[start..end]
}

/// A table's entry for a LID. One that is unknown counts as no route.
pub fn entry_of(table: &[PortNumber], lid: Lid) -> PortNumber {
    table.get(lid.index()).copied().unwrap_or(NO_ROUTE)
}

/// One block of a table. Entries that are unknown count as no route.
#[inline]
pub fn padded_block(table: &[PortNumber], block: usize) -> Block {
    let known = block_of(table, block);
    Block::try_from(known).unwrap_or_else(|_| {
        let mut ports = [NO_ROUTE; BLOCK];
        ports[..known.len()].copy_from_slice(known);
        ports
    })
}

/// The same table, cut or filled up with "no route". It is copied only if its length changes.
pub fn resized(table: Arc<[PortNumber]>, length: usize) -> Arc<[PortNumber]> {
    if table.len() == length {
        return table;
    }
    let mut copy: Arc<[PortNumber]> = std::iter::repeat_n(NO_ROUTE, length).collect();
    overwrite(&mut copy, 0, &table);
    copy
}

/// Puts as many `entries` as fit into a table. One that is shared is copied first, unless it has them already.
#[inline]
pub fn overwrite(table: &mut Arc<[PortNumber]>, first_lid: usize, entries: &[PortNumber]) {
    let entries = &entries[..entries.len().min(table.len() - first_lid)];
    if !table[first_lid..].starts_with(entries) {
        Arc::make_mut(table)[first_lid..][..entries.len()].copy_from_slice(entries);
    }
}
