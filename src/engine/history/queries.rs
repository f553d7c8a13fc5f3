//! Questions about one port, and about events. They need no engine, and read no more than their answers take.

use std::time::SystemTime;

use rusqlite::Connection;

use super::archive::Archive;
use super::events::{self, StoredEvent};
use super::records::{self, RecordInfo};
use super::stored::ports::{flag, unpack_totals};
use crate::api::history::{ReadEvents, ReadGraph, Stretch};
use crate::engine::counters::timeline::Moment;
use crate::model::counter::Counter;
use crate::model::event::HistoryError;
use crate::types::PortId;

/// A port's total in one record.
#[derive(Clone, Copy)]
struct Point {
    time: SystemTime,
    read_at: Moment,
    total: u64,
}

impl Archive {
    /// It reads one block for each stretch.
    pub fn stretches(&self, read: &ReadGraph, present: SystemTime) -> Result<Vec<Stretch>, HistoryError> {
        let db = self.db.unchecked_transaction()?;
        let records = records::within(&db, &read.span, present)?;
        let counters = read.column.counters();
        let mut stretches = Vec::new();
        let mut previous: Option<Point> = None;
        for record in spread_evenly(&records, read.most.clamp(1, ReadGraph::MOST)) {
            let Some(point) = point_of(&db, record, read.port, &counters)? else { continue };
            match previous {
                // It has not been read since, which is not the same as no rise.
                Some(before) if point.read_at <= before.read_at => continue,
                Some(before) => stretches.push(Stretch {
                    end: point.time,
                    length: point.read_at.since(before.read_at),
                    rise: point.total.saturating_sub(before.total),
                }),
                None => {}
            }
            previous = Some(point);
        }
        Ok(stretches)
    }

    /// Oldest first.
    pub fn events(&self, read: &ReadEvents) -> Result<Vec<StoredEvent>, HistoryError> {
        events::matching(&self.db, read)
    }
}

/// The first record, and the last of each of `most` equal parts of their time.
fn spread_evenly(records: &[RecordInfo], most: usize) -> Vec<RecordInfo> {
    let start = records[0].at.moment;
    let length = records[records.len() - 1].at.moment.since(start).as_micros() + 1;
    let part_of = |record: &RecordInfo| record.at.moment.since(start).as_micros() * most as u128 / length;
    let parts = records[1..].chunk_by(|a, b| part_of(a) == part_of(b));
    [records[0]].into_iter().chain(parts.filter_map(|part| part.last().copied())).collect()
}

/// None if the port has none of the counters.
fn point_of(
    db: &Connection,
    record: RecordInfo,
    port: PortId,
    counters: &[Counter],
) -> Result<Option<Point>, HistoryError> {
    let Some(&key) = records::keys_for(db, record, Some(&[port.guid]))?.first() else { return Ok(None) };
    let block = unpack_totals(&records::block(db, record, key)?, counters, record.at.moment)?;
    let Some(row) = block.heads.iter().position(|head| head.port == port) else { return Ok(None) };
    let cells = block.by_counter.iter().map(|cells| cells[row]).filter(|cell| cell.flags & flag::SUPPORTED != 0);
    let total = cells.map(|cell| cell.total).reduce(u64::saturating_add);
    let point = |(total, read_at)| Point { time: record.at.time_of(read_at), read_at, total };
    Ok(total.zip(block.heads[row].read_at).map(point))
}
