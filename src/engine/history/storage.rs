//! Which archive is in use: the file, or memory in place of a file that cannot be used.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::archive::Archive;
use super::schema::FORMAT;
use crate::engine::runtime::Events;
use crate::engine::runtime::tasks::off_thread;
use crate::model::event::{CountersEvent, EventKind, HistoryError, HistoryPlace, Level};

/// How soon a file is tried again that another fabtop was using.
const RETRY_WHEN_IN_USE: Duration = Duration::from_secs(10);
/// The same for a disk that was full or failed. Each try at converting a file may fill the disk again for a moment.
const RETRY_AFTER_DISK_ERROR: Duration = Duration::from_secs(600);

/// A clone shares the archive.
#[derive(Clone)]
pub struct Storage {
    pub place: HistoryPlace,
    /// Callers wait for it on the engine's thread. So a disk that hangs holds one thread of the pool, and not one for
    /// each request, which would leave none for routing.
    state: Arc<Mutex<State>>,
}

struct State {
    file: Option<PathBuf>,
    simulated: bool,
    events: Events,
    /// Opened on first use, since checking a large file takes a while.
    archive: Option<Archive>,
    retry_at: Option<Instant>,
}

impl Storage {
    pub fn new(file: Option<PathBuf>, simulated: bool, events: Events) -> Self {
        let place = file.clone().map_or(HistoryPlace::Memory, HistoryPlace::File);
        Self { place, state: Arc::new(Mutex::new(State { file, simulated, events, archive: None, retry_at: None })) }
    }

    /// Runs `work` on another thread.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Archive) -> Result<T, HistoryError> + Send + 'static,
    ) -> Result<T, HistoryError> {
        let mut state = self.state.clone().lock_owned().await;
        off_thread(move || state.run(work)).await
    }

    /// For a thread of its own.
    pub fn run_blocking<T>(
        &self,
        work: impl FnOnce(&mut Archive) -> Result<T, HistoryError>,
    ) -> Result<T, HistoryError> {
        self.state.blocking_lock().run(work)
    }
}

impl State {
    fn run<T>(&mut self, work: impl FnOnce(&mut Archive) -> Result<T, HistoryError>) -> Result<T, HistoryError> {
        let mut archive = match self.archive.take() {
            Some(archive) => self.retry_file().unwrap_or(archive),
            None => self.open()?,
        };
        let result = work(&mut archive);
        if let Err(why @ HistoryError::Damaged { .. }) = &result {
            self.tell_unusable(why);
            archive = Archive::in_memory()?;
        }
        self.archive = Some(archive);
        result
    }

    fn open(&mut self) -> Result<Archive, HistoryError> {
        let Some(file) = self.file.clone() else { return Archive::in_memory() };
        self.open_file(&file).or_else(|why| {
            self.tell_unusable(&why);
            // A file of an older format that cannot be replaced can still be read, into memory.
            match Archive::open_read_only(&file, self.simulated) {
                Ok(copy) if copy.is_in_memory() => Ok(copy),
                _ => Archive::in_memory(),
            }
        })
    }

    /// The file, if it could not be used before and now can.
    fn retry_file(&mut self) -> Option<Archive> {
        if Instant::now() < self.retry_at? {
            return None;
        }
        let file = self.file.clone()?;
        let archive = self.open_file(&file).ok()?;
        self.tell(Level::Info, CountersEvent::HistoryWritten { place: HistoryPlace::File(file) });
        Some(archive)
    }

    fn open_file(&mut self, file: &Path) -> Result<Archive, HistoryError> {
        let opened = Archive::open(file, self.simulated);
        self.retry_at = match &opened {
            Err(HistoryError::InUse) => Some(Instant::now() + RETRY_WHEN_IN_USE),
            Err(HistoryError::DiskFull | HistoryError::Disk { .. } | HistoryError::System { .. }) => {
                Some(Instant::now() + RETRY_AFTER_DISK_ERROR)
            }
            _ => None,
        };
        let archive = opened?;
        if let Some(from) = archive.upgraded_from {
            self.tell(Level::Info, CountersEvent::HistoryUpgraded { file: file.into(), from, to: FORMAT });
        }
        Ok(archive)
    }

    fn tell_unusable(&self, why: &HistoryError) {
        let file = self.file.clone().unwrap_or_default();
        self.tell(Level::Warning, CountersEvent::HistoryUnusable { file, why: why.clone() });
    }

    fn tell(&self, level: Level, event: CountersEvent) {
        self.events.emit(level, EventKind::History, event, Vec::new());
    }
}
