//! The tables of records and of their blocks: finding, reading and adding rows.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::stored::blob;
use super::stored::heading::Heading;
use crate::engine::counters::timeline::{Moment, Now, from_unix_micros, unix_micros};
use crate::model::event::HistoryError;
use crate::types::Guid;

/// A record, less its blobs.
#[derive(Clone, Copy)]
pub struct RecordInfo {
    pub at: Now,
    pub topology: i64,
    /// The id of the latest event that had been stored by then.
    pub last_event: i64,
    pub blocks: u32,
}

/// The counters of the nodes from `first_guid` up to the next block's.
pub struct Block {
    pub first_guid: Guid,
    pub data: Vec<u8>,
}

/// Whoever asks for the present has read the clock at another instant than we have.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
const SELECT_INFO: &str = "SELECT moment, time, topology, last_event, blocks FROM records ORDER BY moment";

fn info_of(row: &Row) -> rusqlite::Result<RecordInfo> {
    Ok(RecordInfo {
        at: Now { moment: Moment(row.get(0)?), time: from_unix_micros(row.get(1)?) },
        topology: row.get(2)?,
        last_event: row.get(3)?,
        blocks: row.get(4)?,
    })
}

/// Oldest first.
pub fn all(db: &Connection) -> rusqlite::Result<Vec<RecordInfo>> {
    db.prepare_cached(SELECT_INFO)?.query_map([], info_of)?.collect()
}

pub fn oldest(db: &Connection) -> rusqlite::Result<Option<RecordInfo>> {
    db.query_row(&format!("{SELECT_INFO} LIMIT 1"), [], info_of).optional()
}

pub fn latest(db: &Connection) -> rusqlite::Result<Option<RecordInfo>> {
    db.query_row(&format!("{SELECT_INFO} DESC LIMIT 1"), [], info_of).optional()
}

/// Which of `records` tells of `time`: the last at or before it, or else the first of all.
///
/// After the clock was set back, the records' times do not rise with their order. A record's own time still names it,
/// and the time since the latest record still belongs to that one.
pub fn index_at(records: &[RecordInfo], time: SystemTime, present: SystemTime) -> Result<usize, HistoryError> {
    let latest = records.len().checked_sub(1).ok_or(HistoryError::Empty)?;
    let until_then = (0..records.len()).filter(|&index| records[index].at.time <= time);
    let nearest = until_then.max_by_key(|&index| records[index].at.time).unwrap_or(0);
    let is_since_latest = (records[latest].at.time..=present + CLOCK_SLACK).contains(&time);
    Ok(if is_since_latest && records[nearest].at.time != time { latest } else { nearest })
}

/// At least one record: from that which tells of the span's start to that which tells of its end.
pub fn within(db: &Connection, span: &Range<SystemTime>, present: SystemTime) -> Result<Vec<RecordInfo>, HistoryError> {
    let records = all(db)?;
    let last = index_at(&records, span.end, present)?;
    let first = index_at(&records, span.start, present)?.min(last);
    Ok(records[first..=last].to_vec())
}

pub fn heading(db: &Connection, record: RecordInfo) -> Result<Heading, HistoryError> {
    let select = "SELECT heading FROM records WHERE moment = ?";
    let data: Vec<u8> = db.query_row(select, [record.at.moment.0], |row| row.get(0))?;
    blob::from_json(&data)
}

pub fn topology(db: &Connection, row: i64) -> Result<Vec<u8>, HistoryError> {
    let data = db.query_row("SELECT data FROM topologies WHERE id = ?", [row], |row| row.get(0)).optional()?;
    data.ok_or(HistoryError::RecordInconsistent)
}

/// The first GUID of each of the record's blocks, rising.
pub fn block_keys(db: &Connection, record: RecordInfo) -> Result<Vec<Guid>, HistoryError> {
    let mut select = db.prepare_cached("SELECT first_guid FROM blocks WHERE record = ?")?;
    let keys = select.query_map([record.at.moment.0], |row| Ok(Guid(row.get::<_, i64>(0)?.cast_unsigned())))?;
    let mut keys: Vec<Guid> = keys.collect::<Result<_, _>>()?;
    keys.sort_unstable();
    if keys.len() == record.blocks as usize { Ok(keys) } else { Err(HistoryError::RecordInconsistent) }
}

/// The keys of the only blocks that can hold these nodes, or of all blocks.
pub fn keys_for(db: &Connection, record: RecordInfo, nodes: Option<&[Guid]>) -> Result<Vec<Guid>, HistoryError> {
    let keys = block_keys(db, record)?;
    let Some(nodes) = nodes else { return Ok(keys) };
    let key_of = |&node: &Guid| keys[..keys.partition_point(|&key| key <= node)].last().copied();
    Ok(nodes.iter().filter_map(key_of).collect::<BTreeSet<_>>().into_iter().collect())
}

pub fn block(db: &Connection, record: RecordInfo, key: Guid) -> rusqlite::Result<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT data FROM blocks WHERE record = ? AND first_guid = ?")?;
    select.query_row([record.at.moment.0, key.0.cast_signed()], |row| row.get(0))
}

/// A record's counters, ready to be stored.
#[derive(Default)]
pub struct PackedCounters {
    pub blocks: Vec<Block>,
    /// Blocks with the first totals of the ports that no earlier record has.
    pub first_readings: Vec<Block>,
}

impl PackedCounters {
    pub fn bytes(&self) -> usize {
        self.blocks.iter().chain(&self.first_readings).map(|block| block.data.len()).sum()
    }
}

pub struct NewRecord<'a> {
    pub at: Now,
    pub topology: i64,
    pub last_event: i64,
    pub heading: &'a [u8],
    pub counters: PackedCounters,
}

pub fn insert(db: &Connection, record: NewRecord) -> rusqlite::Result<()> {
    let NewRecord { at, topology, last_event, heading, counters } = record;
    // Requests name a record by its time, and a clock that was set back shows some times twice.
    let mut time = unix_micros(at.time);
    while db.prepare_cached("SELECT 1 FROM records WHERE time = ?")?.exists([time])? {
        time += 1;
    }
    let blocks = u32::try_from(counters.blocks.len()).unwrap_or(u32::MAX);
    let mut insert = db.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![at.moment.0, time, topology, last_event, blocks, heading])?;
    for block in counters.blocks {
        let mut insert = db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?)")?;
        insert.execute(params![at.moment.0, block.first_guid.0.cast_signed(), block.data])?;
    }
    for block in counters.first_readings {
        db.prepare_cached("INSERT INTO first_readings VALUES (?, ?)")?.execute(params![at.moment.0, block.data])?;
    }
    Ok(())
}
