//! An open history, in a file or in memory. Every call on it blocks.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::schema::{self, FORMAT};
use super::upgrade;
use crate::model::event::HistoryError;
use crate::model::fabric::Fabric;

/// Another fabtop holds the database only while it writes or reads one record.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Archive {
    pub(super) db: Connection,
    /// Whoever holds it records. None in memory, and for a reader.
    lock: Option<File>,
    /// The format that the file had, if opening it has converted it.
    pub(super) upgraded_from: Option<i64>,
    /// The last event of the live log that has been dealt with.
    pub(super) written_sequence: u64,
    /// How far the history's timeline is ahead of the engine's, in microseconds. It is fixed once we record.
    pub(super) timeline_shift: Option<i64>,
    pub(super) last_stored: Option<StoredTopology>,
    /// The topology that was last read, with its row.
    pub(super) last_loaded: Option<(i64, Arc<Fabric>)>,
}

#[derive(Clone, Copy)]
pub(super) struct StoredTopology {
    pub generation: u64,
    pub row: i64,
}

impl Archive {
    fn new(db: Connection) -> Self {
        Self {
            db,
            lock: None,
            upgraded_from: None,
            written_sequence: 0,
            timeline_shift: None,
            last_stored: None,
            last_loaded: None,
        }
    }

    pub fn in_memory() -> Result<Self, HistoryError> {
        let mut db = Connection::open_in_memory()?;
        schema::create(&mut db, true)?;
        Ok(Self::new(db))
    }

    /// For recording. It writes to the file only if that is new, or sound and of an older format.
    pub fn open(file: &Path, simulated: bool) -> Result<Self, HistoryError> {
        fs::create_dir_all(file.parent().unwrap_or(Path::new(".")))?;
        let mut db = connect(file, OpenFlags::default())?;
        if schema::is_blank(&db)? {
            // SQLite takes a file of one byte for an empty one.
            if fs::metadata(file)?.len() == 1 {
                return Err(HistoryError::CutShort);
            }
            schema::create(&mut db, simulated)?;
        }
        let format = schema::format_of(&db)?;
        let lock = File::options().create(true).append(true).open(lock_file(file))?;
        if format < FORMAT {
            // An older fabtop may still be recording, and must keep its file.
            if !try_lock(&lock) {
                return Err(HistoryError::InUse);
            }
            // Another fabtop may have replaced the file before we had the lock.
            db = connect(file, OpenFlags::default())?;
        }
        schema::check_integrity(&db)?;
        schema::check_origin(&db, simulated)?;
        let mut upgraded_from = None;
        if schema::format_of(&db)? < FORMAT {
            upgrade::replace_file(db, file, simulated)?;
            db = connect(file, OpenFlags::default())?;
            upgraded_from = Some(format);
        }
        if format < FORMAT {
            lock.unlock()?;
        }
        Ok(Self { lock: Some(lock), upgraded_from, ..Self::new(db) })
    }

    /// For questions, with or without a fabtop that records. It changes nothing: an older format is converted in
    /// memory, less any damaged records.
    pub fn open_read_only(file: &Path, simulated: bool) -> Result<Self, HistoryError> {
        let db = connect(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let format = schema::format_of(&db)?;
        schema::check_origin(&db, simulated)?;
        if format == FORMAT {
            return Ok(Self::new(db));
        }
        let mut copy = Self::in_memory()?;
        let source = db.unchecked_transaction()?;
        upgrade::convert(&source, &mut copy.db)?;
        Ok(copy)
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.db.path().is_none_or(str::is_empty)
    }

    /// Whether it is for us to record: one fabtop does, and the next takes over when that one ends.
    pub(super) fn claim(&self) -> bool {
        self.lock.as_ref().is_none_or(try_lock)
    }
}

fn connect(file: &Path, flags: OpenFlags) -> Result<Connection, HistoryError> {
    // An absolute path is never taken for a URI.
    let db = Connection::open_with_flags(std::path::absolute(file)?, flags)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    // Merely closing a file that has a write-ahead log would change it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(db)
}

fn lock_file(file: &Path) -> PathBuf {
    file.with_extension("lock")
}

/// Any other failure counts as success: where locks do not work, SQLite has already refused the file.
fn try_lock(lock: &File) -> bool {
    !matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
}
