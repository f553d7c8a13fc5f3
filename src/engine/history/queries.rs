//! Questions about a span of time. They need no engine, and read no more than their answers take.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::archive::Archive;
use super::events::{self, EventFilter, StoredEvent};
use super::records::{self, RecordInfo};
use super::stored::ports::unpack_totals;
use crate::engine::counters::timeline::from_unix_micros;
use crate::model::counter::Counter;
use crate::model::event::HistoryError;
use crate::types::PortId;

#[derive(Clone, Debug)]
pub struct Rises {
    /// The times of the two records between which the rises are. Each is the last at or before the time asked for.
    pub span: Range<SystemTime>,
    /// Every port that has one of the counters, also if it has left the fabric since. Highest rise first.
    pub ports: Vec<(PortId, u64)>,
}

/// The time between two records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub end: SystemTime,
    /// As it really was, even if the clock was stepped.
    pub length: Duration,
    pub rise: u64,
}

impl Archive {
    /// The time from which no rise and no event has been lost.
    pub fn complete_since(&self) -> Result<SystemTime, HistoryError> {
        let first_record = records::oldest(&self.db)?.ok_or(HistoryError::Empty)?.at.time;
        let select = "SELECT id, time FROM events ORDER BY id LIMIT 1";
        let first_event: Option<(i64, i64)> = self.db.query_row(select, [], |row| row.try_into()).optional()?;
        Ok(match first_event {
            Some((id, time)) if id > 1 => first_record.max(from_unix_micros(time)),
            _ => first_record,
        })
    }

    /// For each port, the rise of these counters together. It reads two records, however long the span.
    pub fn rises(&self, counters: &[Counter], span: Range<SystemTime>) -> Result<Rises, HistoryError> {
        let db = self.db.unchecked_transaction()?;
        let records = records_within(&db, &span)?;
        let (Some(&first), Some(&last)) = (records.first(), records.last()) else { return Err(HistoryError::Empty) };

        let mut baselines: FxHashMap<PortId, u64> = totals(&db, first, counters)?.into_iter().collect();
        let mut select = db.prepare_cached("SELECT data FROM first_readings WHERE moment > ? AND moment <= ?")?;
        let mut arrivals = select.query([first.at.moment.0, last.at.moment.0])?;
        while let Some(block) = arrivals.next()? {
            baselines.extend(unpack_totals(&block.get::<_, Vec<u8>>(0)?, counters)?);
        }

        let mut ports = totals(&db, last, counters)?;
        for (port, total) in &mut ports {
            *total = total.saturating_sub(baselines.get(port).copied().unwrap_or(0));
        }
        ports.sort_by_key(|&(_, rise)| Reverse(rise));
        Ok(Rises { span: first.at.time..last.at.time, ports })
    }

    /// One port's counter, in at most `most` stretches. It reads one block for each.
    pub fn stretches(
        &self,
        port: PortId,
        counter: Counter,
        span: Range<SystemTime>,
        most: usize,
    ) -> Result<Vec<Stretch>, HistoryError> {
        let db = self.db.unchecked_transaction()?;
        let records = records_within(&db, &span)?;
        let last = records.len() - 1;
        let stride = last.div_ceil(most.max(1)).max(1);

        let mut stretches = Vec::new();
        let mut previous: Option<(RecordInfo, u64)> = None;
        for index in (0..last).step_by(stride).chain([last]) {
            let record = records[index];
            let Some(total) = total_of(&db, record, port, counter)? else { continue };
            if let Some((before, total_before)) = previous {
                let length = record.at.moment.since(before.at.moment);
                stretches.push(Stretch { end: record.at.time, length, rise: total.saturating_sub(total_before) });
            }
            previous = Some((record, total));
        }
        Ok(stretches)
    }

    /// Oldest first.
    pub fn events(&self, filter: &EventFilter) -> Result<Vec<StoredEvent>, HistoryError> {
        events::matching(&self.db, filter)
    }
}

/// At least one record: from that which tells of the span's start to that which tells of its end.
fn records_within(db: &Connection, span: &Range<SystemTime>) -> Result<Vec<RecordInfo>, HistoryError> {
    let records = records::all(db)?;
    let present = SystemTime::now();
    let last = records::index_at(&records, span.end, present)?;
    let first = records::index_at(&records, span.start, present)?.min(last);
    Ok(records[first..=last].to_vec())
}

fn totals(db: &Connection, record: RecordInfo, counters: &[Counter]) -> Result<Vec<(PortId, u64)>, HistoryError> {
    let mut totals = Vec::new();
    for key in records::block_keys(db, record)? {
        totals.extend(unpack_totals(&records::block(db, record, key)?, counters)?);
    }
    Ok(totals)
}

fn total_of(db: &Connection, record: RecordInfo, port: PortId, counter: Counter) -> Result<Option<u64>, HistoryError> {
    let Some(key) = records::key_of(&records::block_keys(db, record)?, port.guid) else { return Ok(None) };
    let totals = unpack_totals(&records::block(db, record, key)?, &[counter])?;
    Ok(totals.into_iter().find(|&(id, _)| id == port).map(|(_, total)| total))
}
