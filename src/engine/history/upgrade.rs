//! Converts a history of format 1.
//!
//! The old file is only read. The new one is built beside it and takes its place in one rename, so a kill or a full
//! disk at any point leaves one of the two whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::events::EventRow;
use super::records::{self, NewRecord};
use super::stored::blob;
use super::{format_1, schema, totals};
use crate::engine::counters::timeline::{Moment, Now, from_unix_micros};
use crate::model::event::HistoryError;

/// The part of a record that holds its heading. The shards of its counters count from 0.
const HEADING_PART: i64 = -1;

/// The caller holds the lock of the fabtop that records.
pub fn replace_file(mut old: Connection, file: &Path, simulated: bool) -> Result<(), HistoryError> {
    // If the name is a link, it is the file behind it that must be replaced.
    let file = fs::canonicalize(file)?;
    let draft = file.with_added_extension("new");
    // Somebody may have given the file a write-ahead log, which SQLite would apply to its successor.
    old.pragma_update(None, "journal_mode", "DELETE")?;
    // This keeps out a fabtop that does not record, but would add its operator's actions.
    let old = old.transaction_with_behavior(TransactionBehavior::Immediate)?;
    remove_if_present(&draft)?;
    if let Err(error) = write_draft(&old, &file, &draft, simulated) {
        remove_if_present(&draft)?;
        return Err(error);
    }
    fs::rename(&draft, &file)?;
    if let Some(folder) = file.parent() {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn write_draft(old: &Connection, file: &Path, draft: &Path, simulated: bool) -> Result<(), HistoryError> {
    let handle = File::create_new(draft)?;
    handle.set_permissions(fs::metadata(file)?.permissions())?;
    let mut new = Connection::open(draft)?;
    // An unfinished draft is thrown away, so it needs no journal.
    new.pragma_update(None, "journal_mode", "OFF")?;
    schema::create(&mut new, simulated)?;
    let count = convert(old, &mut new)?;
    if count > 0 {
        return Err(HistoryError::NotConvertible { count });
    }
    new.close().map_err(|(_, error)| error)?;
    Ok(handle.sync_all()?)
}

fn remove_if_present(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Fills an empty history. Returns how many events and records were damaged, and are left out.
pub fn convert(old: &Connection, new: &mut Connection) -> Result<usize, HistoryError> {
    let new = new.transaction()?;
    let mut damaged = 0;
    let mut count_if_damaged = |outcome: Result<(), HistoryError>| match outcome {
        Err(error) if error.is_about_one_record() => {
            damaged += 1;
            Ok(())
        }
        outcome => outcome,
    };

    let mut select = old.prepare("SELECT id, time, level, kind, message, ports FROM events ORDER BY id")?;
    let mut events = select.query([])?;
    while let Some(event) = events.next()? {
        count_if_damaged(convert_event(event, &new))?;
    }

    let mut select = old.prepare("SELECT time, topology, shards FROM records ORDER BY time")?;
    let mut records = select.query([])?;
    while let Some(record) = records.next()? {
        let record = OldRecord { time: record.get(0)?, topology: record.get(1)?, shards: record.get(2)? };
        count_if_damaged(convert_record(old, &record, &new))?;
    }
    new.commit()?;
    Ok(damaged)
}

fn convert_event(old: &rusqlite::Row, new: &Connection) -> Result<(), HistoryError> {
    let time = old.get(1)?;
    let kind: String = old.get(3)?;
    let message: String = old.get(4)?;
    let row = EventRow {
        id: old.get(0)?,
        moment: Moment(time),
        time,
        level: old.get(2)?,
        action: format_1::action_started(&kind, &message),
        kind,
        message,
        ports: serde_json::from_str(&old.get::<_, String>(5)?).map_err(blob::damaged)?,
    };
    row.insert(new)
}

struct OldRecord {
    time: i64,
    topology: i64,
    shards: i64,
}

fn convert_record(old: &Connection, record: &OldRecord, new: &Connection) -> Result<(), HistoryError> {
    let part = |part: i64| -> Result<Vec<u8>, HistoryError> {
        let mut select = old.prepare_cached("SELECT data FROM parts WHERE time = ? AND part = ?")?;
        select.query_row([record.time, part], |row| row.get(0)).optional()?.ok_or(HistoryError::RecordInconsistent)
    };
    let heading = format_1::convert_heading(&part(HEADING_PART)?)?;
    let mut ports = Vec::new();
    for shard in 0..record.shards {
        ports.extend(format_1::unpack_shard(&part(shard)?)?);
    }
    if !new.prepare_cached("SELECT 1 FROM topologies WHERE id = ?")?.exists([record.topology])? {
        // The table of topologies has the same columns in both formats.
        let data = format_1::convert_topology(&records::topology(old, record.topology)?)?;
        new.execute("INSERT INTO topologies VALUES (?, ?)", params![record.topology, data])?;
    }

    // Format 1 ordered its records by their times, so those are also their moments.
    let at = Now { moment: Moment(record.time), time: from_unix_micros(record.time) };
    let counters = totals::pack_counters(new, at.moment, format_1::to_rows(ports))?;
    let mut select = new.prepare_cached("SELECT id FROM events WHERE time <= ? ORDER BY time DESC, id DESC LIMIT 1")?;
    let last_event = select.query_row([record.time], |row| row.get(0)).optional()?.unwrap_or(0);
    Ok(records::insert(new, NewRecord { at, topology: record.topology, last_event, heading: &heading, counters })?)
}
