//! The counters of a block of ports, as columns with a row for each port.
//!
//! A row needs no other record to give totals, rates and the errors of any window, so any record can be thinned away.

use std::io;

use super::blob;
use super::columns::{ColumnWriter, Columns};
use crate::engine::counters::timeline::Moment;
use crate::model::counter::{Counter, PerCounter};
use crate::model::event::HistoryError;
use crate::types::{Guid, PortId};

/// The values of the column `status`.
pub mod status {
    /// The port has left the fabric, or has not been asked in this run.
    pub const UNREAD: u8 = 0;
    pub const FRESH: u8 = 1;
    pub const STALE: u8 = 2;
    pub const UNSUPPORTED: u8 = 3;
}

/// The bits of a counter's column `flags`.
pub mod flag {
    pub const SUPPORTED: u8 = 1;
    /// It was read as 64 bits.
    pub const WIDE: u8 = 2;
    pub const HAS_RATE: u8 = 4;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PortRow {
    pub port: PortId,
    pub status: u8,
    pub misses: u8,
    /// The reading is copied from the record before, so that its totals are not lost. The engine had none.
    pub inherited: bool,
    /// The first sample of the run. It tells one run of the engine from another.
    pub first_read_at: Option<Moment>,
    pub read_at: Option<Moment>,
    pub cleared_at: Option<Moment>,
    /// The Tick of PortSamplesControl.
    pub wait_tick: Option<u8>,
    /// Omni-Path's LinkQualityIndicator.
    pub link_quality: Option<u8>,
    pub counters: PerCounter<Cell>,
    /// When fault counters rose, oldest first, each with by how much every counter has risen since.
    pub checkpoints: Vec<(Moment, PerCounter<u64>)>,
}

/// One counter of one port.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub flags: u8,
    /// As the hardware held it.
    pub value: u64,
    /// The first value ever recorded and every rise since, across clears and restarts. It never falls, so the rise
    /// between any two records is the difference of their totals.
    pub total: u64,
    /// The same, from the first sample of the run.
    pub run_total: u64,
    pub rate: f32,
    /// How many samples of the run gave no rate. It wraps around.
    pub unrated: u16,
}

fn column_of(counter: Counter, field: &str) -> String {
    [counter.name(), ".", field].concat()
}

/// Moments are stored by their age at the record, plus one, which is shorter. 0 is none.
fn to_age(moment: Option<Moment>, record: Moment) -> u64 {
    moment.map_or(0, |moment| record.0.saturating_sub(moment.0).max(0).cast_unsigned() + 1)
}

/// 0 is none.
fn plus_1(value: Option<u8>) -> u64 {
    value.map_or(0, |value| u64::from(value) + 1)
}

fn from_age(age: u64, record: Moment) -> Option<Moment> {
    Some(Moment(record.0.saturating_sub_unsigned(age.checked_sub(1)?)))
}

/// `rows` are in the order of their ports.
pub fn pack(rows: &[PortRow], record: Moment) -> io::Result<Vec<u8>> {
    let mut out = ColumnWriter::default();
    let mut last_guid = 0;
    let guid_steps = rows.iter().map(|row| row.port.guid.0 - std::mem::replace(&mut last_guid, row.port.guid.0));
    out.integers("guid_step", guid_steps)?;
    out.integers("port", rows.iter().map(|row| row.port.port.into()))?;
    out.integers("status", rows.iter().map(|row| row.status.into()))?;
    out.integers("misses", rows.iter().map(|row| row.misses.into()))?;
    out.integers("inherited", rows.iter().map(|row| row.inherited.into()))?;
    out.integers("first_read_age", rows.iter().map(|row| to_age(row.first_read_at, record)))?;
    out.integers("read_age", rows.iter().map(|row| to_age(row.read_at, record)))?;
    out.integers("cleared_age", rows.iter().map(|row| to_age(row.cleared_at, record)))?;

    out.integers("wait_tick_plus_1", rows.iter().map(|row| plus_1(row.wait_tick)))?;
    out.integers("link_quality_plus_1", rows.iter().map(|row| plus_1(row.link_quality)))?;

    // The columns of checkpoints have a row for each checkpoint, port after port.
    let checkpoints: Vec<_> = rows.iter().flat_map(|row| &row.checkpoints).collect();
    out.integers("checkpoints", rows.iter().map(|row| row.checkpoints.len() as u64))?;
    out.integers("checkpoint_age", checkpoints.iter().map(|(at, _)| to_age(Some(*at), record)))?;

    for counter in Counter::ALL {
        let cells: Vec<Cell> = rows.iter().map(|row| row.counters[counter]).collect();
        let name = |field| column_of(counter, field);
        out.integers(&name("flags"), cells.iter().map(|cell| cell.flags.into()))?;
        out.integers(&name("value"), cells.iter().map(|cell| cell.value))?;
        // Both differences are 0 until a counter is cleared.
        out.integers(&name("carried"), cells.iter().map(|cell| cell.total.wrapping_sub(cell.value)))?;
        out.integers(&name("before_run"), cells.iter().map(|cell| cell.total.wrapping_sub(cell.run_total)))?;
        out.floats(&name("rate"), cells.iter().map(|cell| cell.rate))?;
        out.integers(&name("unrated"), cells.iter().map(|cell| cell.unrated.into()))?;
        out.integers(&name("since_checkpoint"), checkpoints.iter().map(|(_, rises)| rises[counter]))?;
    }
    out.pack(rows.len())
}

pub fn unpack(blob: &[u8], record: Moment) -> Result<Vec<PortRow>, HistoryError> {
    let bytes = blob::decompress(blob)?;
    let columns = Columns::parse(&bytes)?;
    let mut rows: Vec<PortRow> =
        ports(&columns)?.into_iter().map(|port| PortRow { port, ..Default::default() }).collect();
    fill(&columns, "status", &mut rows, |row, status| row.status = status)?;
    fill(&columns, "misses", &mut rows, |row, misses| row.misses = misses)?;
    fill(&columns, "inherited", &mut rows, |row, inherited: u8| row.inherited = inherited != 0)?;
    fill(&columns, "first_read_age", &mut rows, |row, age| row.first_read_at = from_age(age, record))?;
    fill(&columns, "read_age", &mut rows, |row, age| row.read_at = from_age(age, record))?;
    fill(&columns, "cleared_age", &mut rows, |row, age| row.cleared_at = from_age(age, record))?;
    fill(&columns, "wait_tick_plus_1", &mut rows, |row, stored| row.wait_tick = minus_1(stored))?;
    fill(&columns, "link_quality_plus_1", &mut rows, |row, stored| row.link_quality = minus_1(stored))?;
    for counter in Counter::ALL {
        for (row, cell) in rows.iter_mut().zip(cells(&columns, counter)?) {
            row.counters[counter] = cell;
        }
    }
    unpack_checkpoints(&columns, &mut rows, record)?;
    Ok(rows)
}

/// As much of a block as spans of time need.
pub struct Totals {
    pub heads: Vec<Head>,
    /// For each counter that was asked for, a cell for each port. Only `flags`, `value` and `total` are filled in.
    pub by_counter: Vec<Vec<Cell>>,
}

/// Those fields of a [`PortRow`].
#[derive(Default)]
pub struct Head {
    pub port: PortId,
    pub status: u8,
    pub first_read_at: Option<Moment>,
    pub read_at: Option<Moment>,
    pub wait_tick: Option<u8>,
}

/// It decodes no other counter.
pub fn unpack_totals(blob: &[u8], counters: &[Counter], record: Moment) -> Result<Totals, HistoryError> {
    let bytes = blob::decompress(blob)?;
    let columns = Columns::parse(&bytes)?;
    let mut heads: Vec<Head> = ports(&columns)?.into_iter().map(|port| Head { port, ..Head::default() }).collect();
    fill(&columns, "status", &mut heads, |head, status| head.status = status)?;
    fill(&columns, "first_read_age", &mut heads, |head, age| head.first_read_at = from_age(age, record))?;
    fill(&columns, "read_age", &mut heads, |head, age| head.read_at = from_age(age, record))?;
    fill(&columns, "wait_tick_plus_1", &mut heads, |head, stored| head.wait_tick = minus_1(stored))?;
    let by_counter = counters.iter().map(|&counter| cells_with_totals(&columns, counter)).collect::<Result<_, _>>()?;
    Ok(Totals { heads, by_counter })
}

fn minus_1(stored: u16) -> Option<u8> {
    stored.checked_sub(1)?.try_into().ok()
}

fn ports(columns: &Columns) -> Result<Vec<PortId>, HistoryError> {
    let mut ports = vec![PortId::default(); columns.rows];
    let mut guid = 0_u64;
    fill(columns, "guid_step", &mut ports, |port, step| {
        guid = guid.wrapping_add(step);
        port.guid = Guid(guid);
    })?;
    fill(columns, "port", &mut ports, |port, number| port.port = number)?;
    if ports.is_sorted() { Ok(ports) } else { Err(HistoryError::RecordInconsistent) }
}

/// Only `flags`, `value` and `total` are filled in.
fn cells_with_totals(columns: &Columns, counter: Counter) -> Result<Vec<Cell>, HistoryError> {
    let mut cells = vec![Cell::default(); columns.rows];
    fill(columns, &column_of(counter, "flags"), &mut cells, |cell, flags| cell.flags = flags)?;
    fill(columns, &column_of(counter, "value"), &mut cells, |cell, value| {
        cell.value = value;
        cell.total = value;
    })?;
    fill(columns, &column_of(counter, "carried"), &mut cells, |cell, carried| {
        cell.total = cell.value.wrapping_add(carried);
    })?;
    Ok(cells)
}

fn cells(columns: &Columns, counter: Counter) -> Result<Vec<Cell>, HistoryError> {
    let mut cells = cells_with_totals(columns, counter)?;
    for cell in &mut cells {
        cell.run_total = cell.total;
    }
    fill(columns, &column_of(counter, "before_run"), &mut cells, |cell, before_run| {
        cell.run_total = cell.total.wrapping_sub(before_run);
    })?;
    fill(columns, &column_of(counter, "unrated"), &mut cells, |cell, unrated| cell.unrated = unrated)?;
    let rates = columns.floats(&column_of(counter, "rate"), columns.rows)?;
    for (cell, rate) in cells.iter_mut().zip(rates) {
        cell.rate = rate;
    }
    Ok(cells)
}

fn unpack_checkpoints(columns: &Columns, rows: &mut [PortRow], record: Moment) -> Result<(), HistoryError> {
    let mut counts = vec![0_usize; rows.len()];
    fill(columns, "checkpoints", &mut counts, |count, stored: u8| *count = stored.into())?;
    let mut checkpoints = vec![(record, PerCounter::<u64>::default()); counts.iter().sum()];
    fill(columns, "checkpoint_age", &mut checkpoints, |(at, _), age| *at = from_age(age, record).unwrap_or(record))?;
    for counter in Counter::ALL {
        let name = column_of(counter, "since_checkpoint");
        fill(columns, &name, &mut checkpoints, |(_, rises), rise| rises[counter] = rise)?;
    }
    let mut checkpoints = checkpoints.into_iter();
    for (row, count) in rows.iter_mut().zip(counts) {
        row.checkpoints = checkpoints.by_ref().take(count).collect();
    }
    Ok(())
}

/// Hands each item its number of a column. A column that was left out leaves them as they are.
fn fill<T, N: TryFrom<u64>>(
    columns: &Columns,
    name: &str,
    items: &mut [T],
    mut set: impl FnMut(&mut T, N),
) -> Result<(), HistoryError> {
    let numbers = columns.integers(name, items.len())?;
    for (item, number) in items.iter_mut().zip(numbers) {
        set(item, N::try_from(number).map_err(|_| HistoryError::RecordInconsistent)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: Moment = Moment(1_000_000);

    #[test]
    fn every_field_of_a_row_reads_back() {
        let cell = |counter: Counter| {
            let value = counter.index() as u64 * 1000;
            Cell { flags: 7, value, total: value + 5, run_total: u64::MAX - value, rate: 0.25, unrated: 9 }
        };
        let full = PortRow {
            port: PortId { guid: Guid(u64::MAX), port: 255 },
            status: status::STALE,
            misses: 3,
            inherited: true,
            first_read_at: Some(Moment(-5)),
            read_at: Some(RECORD),
            cleared_at: Some(Moment(17)),
            wait_tick: Some(255),
            link_quality: Some(0),
            counters: PerCounter::from_fn(cell),
            checkpoints: vec![(Moment(1), PerCounter::from_fn(|_| 4)), (Moment(2), PerCounter::default())],
        };
        let rows = [PortRow::default(), full];
        assert_eq!(unpack(&pack(&rows, RECORD).unwrap(), RECORD).unwrap(), rows);
    }

    #[test]
    fn an_unknown_counter_or_gauge_is_passed_over_and_a_missing_one_is_unsupported() {
        let mut out = ColumnWriter::default();
        out.integers("guid_step", [7].into_iter()).unwrap();
        out.integers("PortFutureErrors.value", [99].into_iter()).unwrap();
        out.floats("module_celsius", [41.5].into_iter()).unwrap();
        out.integers("SymbolErrorCounter.flags", [1].into_iter()).unwrap();
        out.integers("SymbolErrorCounter.value", [42].into_iter()).unwrap();
        let blob = out.pack(1).unwrap();

        let row = unpack(&blob, RECORD).unwrap().remove(0);
        assert_eq!(row.counters[Counter::SymbolErrors].total, 42);
        assert_eq!(row.counters[Counter::XmitData], Cell::default());
        let totals = unpack_totals(&blob, &[Counter::SymbolErrors, Counter::XmitData], RECORD).unwrap();
        assert_eq!(totals.by_counter[0][0].total, 42);
        assert_eq!(totals.by_counter[1], [Cell::default()]);
    }

    #[test]
    fn a_column_of_the_wrong_length_is_an_error() {
        let mut out = ColumnWriter::default();
        out.integers("port", [1, 2].into_iter()).unwrap();
        assert_eq!(unpack(&out.pack(3).unwrap(), RECORD), Err(HistoryError::RecordInconsistent));
    }
}
