//! Carries each port's totals on from one record to the next, across restarts and while the port is gone.
//!
//! So the rise over any span takes only the records at its two ends, and thinning those between loses nothing.

use std::io;

use rusqlite::Connection;

use super::records::{self, Block, PackedCounters, RecordInfo};
use super::stored::ports::{self, Cell, PortRow, flag, status};
use crate::engine::counters::timeline::Moment;
use crate::model::counter::PerCounter;
use crate::model::event::HistoryError;
use crate::types::{Guid, PortId};

/// A chart reads one block of many records, so a block must be small however large the fabric.
const PORTS_PER_BLOCK: usize = 512;

/// Packs the rows of a new record, which must come in the order of their ports.
pub fn pack_counters(
    db: &Connection,
    moment: Moment,
    rows: impl Iterator<Item = PortRow>,
) -> Result<PackedCounters, HistoryError> {
    let oldest = records::oldest(db)?.map(|record| record.at.moment);
    let mut earlier = EarlierRows::of_latest_record(db)?;
    let mut blocks = BlockWriter::new(moment);
    let mut first_readings = BlockWriter::new(moment);
    // A port that was last read before the oldest record has no rise in any span.
    let is_worth_keeping = |gone: &PortRow| gone.read_at.is_some() && gone.read_at >= oldest;

    for mut row in rows {
        while let Some(gone) = earlier.next_if(|port| port < row.port)? {
            if is_worth_keeping(&gone) {
                blocks.push(inherit(gone, status::UNREAD, 0))?;
            }
        }
        match earlier.next_if(|port| port == row.port)? {
            Some(before) if before.read_at.is_some() && row.read_at.is_none() => {
                row = inherit(before, row.status, row.misses);
            }
            Some(before) if before.read_at.is_some() => carry_totals(&before, &mut row),
            _ if row.read_at.is_some() && oldest.is_some() => first_readings.push(first_reading(&row))?,
            _ => {}
        }
        blocks.push(row)?;
    }
    while let Some(gone) = earlier.next_if(|_| true)? {
        if is_worth_keeping(&gone) {
            blocks.push(inherit(gone, status::UNREAD, 0))?;
        }
    }
    Ok(PackedCounters { blocks: blocks.finish()?, first_readings: first_readings.finish()? })
}

/// Keeps of an earlier row only what later totals need.
fn inherit(mut row: PortRow, status: u8, misses: u8) -> PortRow {
    for cell in &mut row.counters.0 {
        cell.flags &= !flag::HAS_RATE;
        cell.rate = 0.0;
    }
    PortRow { status, misses, inherited: true, checkpoints: Vec::new(), ..row }
}

fn carry_totals(before: &PortRow, row: &mut PortRow) {
    let is_same_run = before.first_read_at == row.first_read_at;
    for (before, cell) in before.counters.0.iter().zip(&mut row.counters.0) {
        let rise =
            if is_same_run { cell.run_total.saturating_sub(before.run_total) } else { rise_between_runs(before, cell) };
        cell.total = before.total.saturating_add(rise);
    }
}

/// The hardware went on counting while no fabtop watched.
fn rise_between_runs(before: &Cell, after: &Cell) -> u64 {
    let register = |cell: &Cell| cell.flags & (flag::SUPPORTED | flag::WIDE);
    if register(before) != register(after) {
        return 0;
    }
    // A counter that has fallen was cleared, and all that it holds has been counted since.
    after.value.checked_sub(before.value).unwrap_or(after.value)
}

/// The totals from which a new port's rises count. Faults may have risen between its first sample and this record.
fn first_reading(row: &PortRow) -> PortRow {
    let risen = row.checkpoints.first().map(|(_, rises)| *rises).unwrap_or_default();
    let counters = PerCounter::from_fn(|counter| {
        let total = row.counters[counter].total.saturating_sub(risen[counter]);
        let flags = row.counters[counter].flags & flag::SUPPORTED;
        Cell { flags, value: total, total, run_total: total, ..Cell::default() }
    });
    PortRow { port: row.port, counters, ..PortRow::default() }
}

/// The rows of the latest record in the order of their ports, read one block at a time.
struct EarlierRows<'a> {
    db: &'a Connection,
    unread_blocks: std::vec::IntoIter<(RecordInfo, Guid)>,
    rows: std::vec::IntoIter<PortRow>,
}

impl<'a> EarlierRows<'a> {
    fn of_latest_record(db: &'a Connection) -> Result<Self, HistoryError> {
        let mut blocks = Vec::new();
        if let Some(record) = records::latest(db)? {
            let keys = unless_damaged(records::block_keys(db, record))?;
            blocks.extend(keys.into_iter().map(|key| (record, key)));
        }
        Ok(Self { db, unread_blocks: blocks.into_iter(), rows: Vec::new().into_iter() })
    }

    fn next_if(&mut self, is_wanted: impl Fn(PortId) -> bool) -> Result<Option<PortRow>, HistoryError> {
        loop {
            if let Some(next) = self.rows.as_slice().first() {
                return Ok(if is_wanted(next.port) { self.rows.next() } else { None });
            }
            let Some((record, key)) = self.unread_blocks.next() else { return Ok(None) };
            let data = records::block(self.db, record, key)?;
            self.rows = unless_damaged(ports::unpack(&data, record.at.moment))?.into_iter();
        }
    }
}

/// A damaged record must not stop the recording. Its ports count as new.
fn unless_damaged<T: Default>(read: Result<T, HistoryError>) -> Result<T, HistoryError> {
    match read {
        Err(error) if error.is_about_one_record() => Ok(T::default()),
        read => read,
    }
}

struct BlockWriter {
    moment: Moment,
    pending: Vec<PortRow>,
    blocks: Vec<Block>,
}

impl BlockWriter {
    fn new(moment: Moment) -> Self {
        Self { moment, pending: Vec::new(), blocks: Vec::new() }
    }

    /// A node's ports stay in one block.
    fn push(&mut self, row: PortRow) -> io::Result<()> {
        let starts_a_node = self.pending.last().is_some_and(|last| last.port.guid != row.port.guid);
        if starts_a_node && self.pending.len() >= PORTS_PER_BLOCK {
            self.flush()?;
        }
        self.pending.push(row);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(first) = self.pending.first() {
            self.blocks.push(Block { first_guid: first.port.guid, data: ports::pack(&self.pending, self.moment)? });
            self.pending.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<Vec<Block>> {
        self.flush()?;
        Ok(self.blocks)
    }
}
