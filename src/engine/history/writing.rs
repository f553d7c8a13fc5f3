//! Adding to the history, within its size.

use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::archive::{Archive, HEADING, Trouble, pragma};
use super::encoding::{Heading, pack_counters, pack_fabric, pack_json};
use crate::engine::counters::Store;
use crate::engine::counters::trail::{Micros, least_missed, micros};
use crate::model::event::Event;
use crate::model::fabric::Fabric;

const MEGABYTE: u64 = 1_000_000;
/// With this many, a year is covered and the last hour has every round.
const MOST_RECORDS: usize = 4096;
const MOST_RECORDS_IN_MEMORY: usize = 512;
/// One event is kept for each so many bytes of the size, so that events take about a quarter of it.
const BYTES_PER_EVENT: u64 = 1000;
const MOST_EVENTS_IN_MEMORY: u64 = 20_000;

/// The fabric at one moment.
pub struct Snapshot {
    pub time: SystemTime,
    pub fabric: Arc<Fabric>,
    pub store: Store,
    pub heading: Heading,
}

impl Archive {
    /// Without a size it removes nothing, and leaves that to the fabtop that records.
    pub fn add_events(&mut self, events: &[Arc<Event>], size_mb: Option<u32>) -> Result<(), Trouble> {
        let most = if self.is_in_memory() { MOST_EVENTS_IN_MEMORY } else { u64::MAX };
        let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for event in events {
            db.prepare_cached(
                "INSERT INTO events (time, level, kind, message, ports)
                 VALUES (?1, ?2 ->> 'level', ?2 ->> 'kind', ?3, ?2 -> 'ports')",
            )?
            .execute(params![
                micros(event.time) as i64,
                serde_json::to_string(event).map_err(std::io::Error::from)?,
                event.message()
            ])?;
        }
        if let Some(size) = size_mb.map(|size| u64::from(size) * MEGABYTE) {
            let most = most.min(size / BYTES_PER_EVENT) as i64;
            db.execute("DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?", [most])?;
            fit(&db, size)?;
        }
        Ok(db.commit()?)
    }

    /// One transaction, so that a kill leaves either all of it or none.
    pub fn add_record(&mut self, snapshot: Snapshot, size_mb: u32) -> Result<(), Trouble> {
        let Snapshot { time, fabric, store, heading } = snapshot;
        let (time, size) = (micros(time) as i64, u64::from(size_mb) * MEGABYTE);
        let shards = pack_counters(&store)?;
        // The collector must copy whatever it changes while a snapshot is held.
        drop(store);
        let heading = pack_json(&heading)?;
        let mut row = None;
        if let Some((_, stored)) = self.stored.filter(|&(generation, _)| generation == fabric.generation) {
            row = self.db.query_row("SELECT id FROM topologies WHERE id = ?", [stored], |row| row.get(0)).optional()?;
        }
        let topology = if row.is_none() { pack_fabric(&fabric)? } else { Vec::new() };
        let bytes = shards.iter().chain([&heading, &topology]).map(|blob| blob.len() as u64).sum::<u64>();
        if bytes > size / 2 {
            return Err(Trouble::TooLarge(bytes.div_ceil(MEGABYTE)));
        }

        let most = if self.is_in_memory() { MOST_RECORDS_IN_MEMORY } else { MOST_RECORDS };
        let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        forget(&db, time as Micros, row)?;
        // Room is made first, so that the file never outgrows its size. SQLite's own needs are well under a quarter.
        make_room(&db, size - bytes - bytes / 4, most - 1, row)?;
        if row.is_none() {
            db.execute("INSERT INTO topologies (data) VALUES (?)", [topology])?;
            row = Some(db.last_insert_rowid());
        }
        db.execute("INSERT INTO records VALUES (?, ?, ?)", params![time, row, shards.len() as i64])?;
        for (part, data) in (HEADING..).zip([heading].into_iter().chain(shards)) {
            db.prepare_cached("INSERT INTO parts VALUES (?, ?, ?)")?.execute(params![time, part, data])?;
        }
        fit(&db, size)?;
        db.commit()?;
        self.stored = row.map(|row| (fabric.generation, row));
        Ok(())
    }
}

fn bytes_of(db: &Connection, pages: &str) -> rusqlite::Result<u64> {
    Ok((pragma(db, pages)? * pragma(db, "page_size")?) as u64)
}

fn used(db: &Connection) -> rusqlite::Result<u64> {
    Ok(bytes_of(db, "page_count")? - bytes_of(db, "freelist_count")?)
}

/// Shrinks a file that is over its size, as it is after the setting was lowered.
fn fit(db: &Connection, size: u64) -> rusqlite::Result<()> {
    if bytes_of(db, "page_count")? > size {
        make_room(db, size, usize::MAX, None)?;
        db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    }
    Ok(())
}

/// Thins the records so that their spacing grows with their age. Events go only once no record is left.
fn make_room(db: &Connection, size: u64, most: usize, topology_in_use: Option<i64>) -> rusqlite::Result<()> {
    let mut select = db.prepare_cached("SELECT time FROM records ORDER BY time")?;
    let times = select.query_map([], |row| row.get(0).map(|time: i64| time as Micros))?;
    let mut times: Vec<Micros> = times.collect::<Result<_, _>>()?;
    while times.len() > most || used(db)? > size {
        if !times.is_empty() {
            let least = least_missed(times.len(), |i| times[i], |_| true).unwrap_or(0);
            forget(db, times.remove(least), topology_in_use)?;
        } else if db.execute("DELETE FROM events WHERE id < (SELECT min(id) FROM events) + 100", [])? == 0 {
            break;
        }
    }
    Ok(())
}

fn forget(db: &Connection, time: Micros, topology_in_use: Option<i64>) -> rusqlite::Result<()> {
    db.prepare_cached(
        "DELETE FROM topologies WHERE id = (SELECT topology FROM records WHERE time = ?1) AND id IS NOT ?2
         AND NOT EXISTS (SELECT 1 FROM records WHERE topology = topologies.id AND time != ?1)",
    )?
    .execute(params![time as i64, topology_in_use])?;
    db.prepare_cached("DELETE FROM parts WHERE time = ?")?.execute([time as i64])?;
    db.prepare_cached("DELETE FROM records WHERE time = ?")?.execute([time as i64])?;
    Ok(())
}
