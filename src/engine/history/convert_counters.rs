//! Between the engine's records of ports and the stored rows.

use std::array;

use super::stored::ports::{Cell, PortRow, flag, status};
use crate::api::counters::Freshness;
use crate::engine::counters::Record;
use crate::engine::counters::series::Checkpoint;
use crate::engine::counters::timeline::Moment;
use crate::engine::counters::traffic_series::CHARTED;
use crate::model::counter::{Counter, PerCounter};
use crate::model::sample::OmniPathSample;
use crate::types::PortId;

/// Its totals are those of this run. `to_history` takes a moment from the engine's timeline to the history's.
pub fn to_row(port: PortId, record: &Record, to_history: impl Fn(Moment) -> Moment) -> PortRow {
    let mut counters = PerCounter::from_fn(|counter| to_cell(record, counter));
    for (counter, unrated) in CHARTED.into_iter().zip(record.unrated) {
        counters[counter].unrated = unrated;
    }
    let mut checkpoints = Vec::new();
    for checkpoint in record.fault_checkpoints() {
        let mut rises = PerCounter::default();
        for (counter, then) in Counter::faults().zip(checkpoint.value) {
            rises[counter] = record.running_total(counter).saturating_sub(then);
        }
        checkpoints.push((to_history(checkpoint.at), rises));
    }
    PortRow {
        port,
        status: match record.freshness {
            Freshness::Unread => status::UNREAD,
            Freshness::Fresh => status::FRESH,
            Freshness::Stale => status::STALE,
            Freshness::Unsupported => status::UNSUPPORTED,
        },
        misses: record.misses,
        inherited: false,
        first_read_at: record.first_read_at.map(&to_history),
        read_at: record.read_at.map(&to_history),
        cleared_at: record.cleared_at().map(&to_history),
        wait_tick: record.last.wait_tick,
        link_quality: record.last.omni_path.as_ref().map(|sample| sample.quality),
        counters,
        checkpoints,
    }
}

fn to_cell(record: &Record, counter: Counter) -> Cell {
    let total = record.running_total(counter);
    let mut cell = Cell { value: record.last.values[counter], total, run_total: total, ..Cell::default() };
    if record.last.supported.contains(counter) {
        cell.flags |= flag::SUPPORTED;
    }
    if record.last.wide.contains(counter) {
        cell.flags |= flag::WIDE;
    }
    if record.rated.contains(counter) {
        cell.flags |= flag::HAS_RATE;
        cell.rate = record.rates[counter];
    }
    cell
}

/// The record that the engine had then, on the history's timeline. None if it had none.
pub fn to_record(row: &PortRow) -> Option<Record> {
    let mut record = Record::default();
    record.freshness = to_freshness(row.status);
    if record.freshness == Freshness::Unread {
        return None;
    }
    record.misses = row.misses;
    if row.inherited {
        return Some(record);
    }
    record.first_read_at = row.first_read_at;
    record.read_at = row.read_at;
    record.last.wait_tick = row.wait_tick;
    record.last.omni_path =
        row.link_quality.map(|quality| Box::new(OmniPathSample { quality, ..OmniPathSample::default() }));
    for (counter, cell) in row.counters.iter() {
        record.last.values.set(counter, cell.value);
        record.last.supported.set(counter, cell.flags & flag::SUPPORTED != 0);
        record.last.wide.set(counter, cell.flags & flag::WIDE != 0);
        record.rated.set(counter, cell.flags & flag::HAS_RATE != 0);
        record.rates.set(counter, cell.rate);
    }
    let totals = PerCounter::from_fn(|counter| row.counters[counter].run_total);
    let checkpoint = |(at, rises): &(Moment, PerCounter<u64>)| Checkpoint {
        at: *at,
        value: array::from_fn(|index| totals.0[index].saturating_sub(rises.0[index])),
    };
    record.restore(&totals, row.cleared_at, row.checkpoints.iter().map(checkpoint).collect());
    record.unrated = CHARTED.map(|counter| row.counters[counter].unrated);
    Some(record)
}

pub fn to_freshness(status: u8) -> Freshness {
    match status {
        status::FRESH => Freshness::Fresh,
        status::STALE => Freshness::Stale,
        status::UNSUPPORTED => Freshness::Unsupported,
        _ => Freshness::Unread,
    }
}

pub fn is_saturated(counter: Counter, cell: Cell) -> bool {
    cell.flags & flag::SUPPORTED != 0 && cell.value >= counter.maximum(cell.flags & flag::WIDE != 0)
}
