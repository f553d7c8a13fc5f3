//! Keeps the history within its size.

use rusqlite::{Connection, params};

use super::records;
use super::schema::pragma;
use crate::engine::counters::series::least_missed;
use crate::engine::counters::timeline::Moment;

/// Events go in batches of at least this many, since each batch takes a pass over `event_ports`.
const EVENTS_AT_ONCE: i64 = 100;

#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: i64,
    pub records: usize,
    /// The row of a topology to keep though no record has it.
    pub spare_topology: Option<i64>,
}

/// Shrinks a file that is over its size, as it is after the setting was lowered.
pub fn shrink_to(db: &Connection, bytes: i64) -> rusqlite::Result<()> {
    if pages_in_bytes(db, "page_count")? > bytes {
        make_room(db, Room { bytes, records: usize::MAX, spare_topology: None })?;
        db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    }
    Ok(())
}

/// Thins the records so that their spacing grows with their age. Events go only once no record is left.
pub fn make_room(db: &Connection, room: Room) -> rusqlite::Result<()> {
    let mut moments: Vec<Moment> = records::all(db)?.iter().map(|record| record.at.moment).collect();
    while moments.len() > room.records || used_bytes(db)? > room.bytes {
        if moments.is_empty() {
            let Some(oldest) = oldest_event(db)? else { break };
            remove_events_before(db, oldest + EVENTS_AT_ONCE)?;
            continue;
        }
        let index = least_missed(moments.len(), |index| moments[index], |_| true).unwrap_or(0);
        remove_record(db, moments.remove(index), room.spare_topology)?;
        if index == 0 {
            // A span starts at a record, and that record has all the ports that came before it.
            let oldest = moments.first().map_or(i64::MAX, |moment| moment.0);
            db.execute("DELETE FROM first_readings WHERE moment <= ?", [oldest])?;
        }
    }
    Ok(())
}

/// Removes the oldest events beyond `most`, and never one from among those that stay.
pub fn limit_events(db: &Connection, most: i64, last_id: i64) -> rusqlite::Result<()> {
    let first_kept = last_id - most + 1;
    if oldest_event(db)?.is_some_and(|oldest| oldest + EVENTS_AT_ONCE.max(most / 100) <= first_kept) {
        remove_events_before(db, first_kept)?;
    }
    Ok(())
}

fn oldest_event(db: &Connection) -> rusqlite::Result<Option<i64>> {
    db.query_row("SELECT min(id) FROM events", [], |row| row.get(0))
}

fn remove_events_before(db: &Connection, id: i64) -> rusqlite::Result<()> {
    db.execute("DELETE FROM events WHERE id < ?", [id])?;
    db.execute("DELETE FROM event_ports WHERE event < ?", [id])?;
    Ok(())
}

fn remove_record(db: &Connection, moment: Moment, spare_topology: Option<i64>) -> rusqlite::Result<()> {
    let mut remove_unshared_topology = db.prepare_cached(
        "DELETE FROM topologies WHERE id = (SELECT topology FROM records WHERE moment = ?1) AND id IS NOT ?2
         AND NOT EXISTS (SELECT 1 FROM records WHERE topology = topologies.id AND moment != ?1)",
    )?;
    remove_unshared_topology.execute(params![moment.0, spare_topology])?;
    db.prepare_cached("DELETE FROM blocks WHERE record = ?")?.execute([moment.0])?;
    db.prepare_cached("DELETE FROM records WHERE moment = ?")?.execute([moment.0])?;
    Ok(())
}

fn pages_in_bytes(db: &Connection, count: &str) -> rusqlite::Result<i64> {
    Ok(pragma(db, count)? * pragma(db, "page_size")?)
}

fn used_bytes(db: &Connection) -> rusqlite::Result<i64> {
    Ok(pages_in_bytes(db, "page_count")? - pages_in_bytes(db, "freelist_count")?)
}
