//! The SQLite database: its schema, and the checks before it is trusted.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::api::Failure;
use crate::model::fabric::Fabric;

/// `fabt`, which marks the file as ours.
const APPLICATION_ID: i64 = 0x6661_6274;
const VERSION: i64 = 1;
/// Another fabtop holds the database only while it writes or reads one record.
const PATIENCE: Duration = Duration::from_secs(5);

/// Times are microseconds since 1970. The journal stays SQLite's default, since a write-ahead log does not work on
/// NFS, where home folders often are.
const SCHEMA: &str = "
    CREATE TABLE origin (simulated INTEGER NOT NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time INTEGER NOT NULL, level TEXT NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, ports TEXT NOT NULL
    );
    CREATE INDEX events_by_time ON events (time);
    CREATE TABLE topologies (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL);
    CREATE TABLE records (time INTEGER PRIMARY KEY, topology INTEGER NOT NULL, shards INTEGER NOT NULL);
    CREATE INDEX records_by_topology ON records (topology);
    CREATE TABLE parts (time INTEGER NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (time, part));
";
/// The part of a record that holds its heading. The shards of its counters count from 0.
pub const HEADING: i64 = -1;

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("it is damaged ({0}); move it away to start a new one")]
    Damaged(String),
    #[error("it has format {0}, from a newer fabtop; this one knows format {VERSION}")]
    Newer(i64),
    #[error("it is the database of some other program")]
    Foreign,
    #[error("it is the history of a {} fabric", if *.simulated { "simulated" } else { "real" })]
    OtherKind { simulated: bool },
    #[error("the disk is full")]
    Full,
    #[error("one record of this fabric takes {0} MB, which is too much for history.size_mb")]
    TooLarge(u64),
    #[error("nothing has been recorded yet")]
    Empty,
    #[error("this record of the history is damaged ({0})")]
    Unreadable(String),
    #[error("{0}")]
    Other(String),
}

impl From<rusqlite::Error> for Trouble {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::SystemIoFailure) => Self::Other(format!("{error}; the disk or a quota may be full")),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Other(failure.to_string())
    }
}

pub struct Archive {
    pub db: Connection,
    /// Whoever holds it records. None in memory.
    lock: Option<File>,
    /// The generation of the snapshot that was last stored, and its row.
    pub stored: Option<(u64, i64)>,
    /// The topology that was last read, by its row.
    pub loaded: Option<(i64, Arc<Fabric>)>,
}

impl Archive {
    pub fn in_memory() -> Result<Self, Trouble> {
        let mut db = Connection::open_in_memory()?;
        create(&mut db, true)?;
        Ok(Self { db, lock: None, stored: None, loaded: None })
    }

    /// Writes to the file only if it is new.
    pub fn open(file: &Path, simulated: bool) -> Result<Self, Trouble> {
        fs::create_dir_all(file.parent().unwrap_or(Path::new(".")))?;
        // An absolute path is never taken for a URI.
        let mut db = Connection::open(std::path::absolute(file)?)?;
        db.busy_timeout(PATIENCE)?;
        // Merely closing a file that has a write-ahead log would change it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if is_blank(&db)? {
            // SQLite takes a file of one byte for an empty one.
            if fs::metadata(file)?.len() == 1 {
                return Err(Trouble::Damaged("it is cut short".into()));
            }
            create(&mut db, simulated)?;
        }
        verify(&db, simulated)?;
        let lock = File::options().create(true).append(true).open(file.with_extension("lock"))?;
        Ok(Self { db, lock: Some(lock), stored: None, loaded: None })
    }

    pub fn is_in_memory(&self) -> bool {
        self.lock.is_none()
    }

    /// Whether it is for us to record: one fabtop does, and the next takes over when that one ends.
    pub fn claim(&self) -> bool {
        // Where locks do not work, SQLite has already refused the file.
        !matches!(self.lock.as_ref().map(File::try_lock), Some(Err(TryLockError::WouldBlock)))
    }
}

pub fn pragma(db: &Connection, name: &str) -> rusqlite::Result<i64> {
    db.pragma_query_value(None, name, |row| row.get(0))
}

fn is_blank(db: &Connection) -> rusqlite::Result<bool> {
    Ok([pragma(db, "schema_version")?, pragma(db, "application_id")?, pragma(db, "user_version")?] == [0; 3])
}

fn create(db: &mut Connection, simulated: bool) -> Result<(), Trouble> {
    db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another fabtop may have been quicker.
    if is_blank(&transaction)? {
        transaction.execute_batch(SCHEMA)?;
        transaction.execute("INSERT INTO origin VALUES (?)", [simulated])?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    Ok(transaction.commit()?)
}

fn verify(db: &Connection, simulated: bool) -> Result<(), Trouble> {
    match (pragma(db, "application_id")?, pragma(db, "user_version")?) {
        (APPLICATION_ID, VERSION) => {}
        (APPLICATION_ID, version) if version > VERSION => return Err(Trouble::Newer(version)),
        (APPLICATION_ID, version) => return Err(Trouble::Damaged(format!("there is no format {version}"))),
        _ => return Err(Trouble::Foreign),
    }
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Trouble::Damaged(verdict.lines().last().unwrap_or_default().into()));
    }
    match db.query_row("SELECT simulated FROM origin", [], |row| row.get(0))? {
        stored if stored == simulated => Ok(()),
        simulated => Err(Trouble::OtherKind { simulated }),
    }
}
