//! The tables of the database, and the checks before a file is trusted.

use std::io;

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::model::event::HistoryError;

/// `fabt`, which marks the file as ours.
const APPLICATION_ID: i64 = 0x6661_6274;
pub const FORMAT: i64 = 2;

/// A `time` is microseconds since 1970, as the clock showed them. A `moment` is on the history's own timeline, which
/// never jumps; it orders the records and measures spans. A GUID is its 64 bits as a signed number.
///
/// The journal stays SQLite's default, since a write-ahead log does not work on NFS, where home folders often are.
const TABLES: &str = "
    CREATE TABLE origin (simulated INTEGER NOT NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time INTEGER NOT NULL, level TEXT NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, ports TEXT NOT NULL,
        moment INTEGER NOT NULL, action TEXT
    );
    CREATE INDEX events_by_time ON events (time);
    CREATE TABLE event_ports (
        guid INTEGER NOT NULL, port INTEGER NOT NULL, event INTEGER NOT NULL, PRIMARY KEY (guid, port, event)
    ) WITHOUT ROWID;
    CREATE TABLE topologies (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL);
    CREATE TABLE records (
        moment INTEGER PRIMARY KEY,
        time INTEGER NOT NULL UNIQUE, topology INTEGER NOT NULL, last_event INTEGER NOT NULL, blocks INTEGER NOT NULL,
        heading BLOB NOT NULL
    );
    CREATE INDEX records_by_topology ON records (topology);
    CREATE TABLE blocks (
        record INTEGER NOT NULL, first_guid INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (record, first_guid)
    );
    CREATE TABLE first_readings (moment INTEGER NOT NULL, data BLOB NOT NULL);
";

impl From<rusqlite::Error> for HistoryError {
    fn from(error: rusqlite::Error) -> Self {
        let cause = error.to_string();
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged { cause },
            Some(ErrorCode::DatabaseBusy) => Self::InUse,
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            Some(ErrorCode::SystemIoFailure) => Self::Disk { cause },
            _ => Self::System { cause },
        }
    }
}

impl From<io::Error> for HistoryError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull => Self::DiskFull,
            _ => Self::System { cause: error.to_string() },
        }
    }
}

pub fn pragma(db: &Connection, name: &str) -> rusqlite::Result<i64> {
    db.pragma_query_value(None, name, |row| row.get(0))
}

pub fn is_blank(db: &Connection) -> rusqlite::Result<bool> {
    Ok(pragma(db, "schema_version")? == 0 && pragma(db, "application_id")? == 0 && pragma(db, "user_version")? == 0)
}

pub fn create(db: &mut Connection, simulated: bool) -> Result<(), HistoryError> {
    db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another fabtop may have been quicker.
    if is_blank(&transaction)? {
        transaction.execute_batch(TABLES)?;
        transaction.execute("INSERT INTO origin VALUES (?)", [simulated])?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(transaction.commit()?)
}

/// The file's format, if it is a history that this fabtop can read.
pub fn format_of(db: &Connection) -> Result<i64, HistoryError> {
    if pragma(db, "application_id")? != APPLICATION_ID {
        return Err(HistoryError::Foreign);
    }
    match pragma(db, "user_version")? {
        found @ 1..=FORMAT => Ok(found),
        found if found > FORMAT => Err(HistoryError::Newer { found, known: FORMAT }),
        found => Err(HistoryError::NoSuchFormat { found }),
    }
}

/// Reads the whole file.
pub fn check_integrity(db: &Connection) -> Result<(), HistoryError> {
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(HistoryError::Damaged { cause: verdict.lines().last().unwrap_or_default().into() });
    }
    Ok(())
}

pub fn check_origin(db: &Connection, simulated: bool) -> Result<(), HistoryError> {
    let stored = db.query_row("SELECT simulated FROM origin", [], |row| row.get(0))?;
    if stored == simulated { Ok(()) } else { Err(HistoryError::OtherKind { simulated: stored }) }
}
