//! The folder in which one fabric's state is stored. All its I/O is done off the engine's thread, so that a disk
//! which hangs holds up no work on the fabric.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::disk::{DISK_TIMEOUT, disk_hangs, on_disk};
use super::events::Events;
use crate::formats::text;
use crate::model::event::{EventKind, HostEvent, Level};

const RETRY_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct StateFiles(Option<Arc<Folder>>);

struct Folder {
    path: PathBuf,
    events: Events,
    files: Mutex<BTreeMap<PathBuf, Backlog>>,
    /// How many threads are writing.
    writers: watch::Sender<usize>,
}

/// What has yet to reach one file.
#[derive(Default)]
struct Backlog {
    contents: Option<Vec<u8>>,
    /// A file has at most one writer, so a disk that hangs holds one thread for it, and no write overtakes another.
    has_writer: bool,
    /// The operator has been told of a failure, and is not told again until a write has succeeded.
    failing: bool,
}

impl StateFiles {
    /// Without a folder nothing is stored.
    pub fn new(folder: Option<PathBuf>, events: Events) -> Self {
        Self(
            folder
                .map(|path| Arc::new(Folder { path, events, files: Mutex::default(), writers: watch::Sender::new(0) })),
        )
    }

    /// The path of a file, which may not exist yet.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.as_ref().map(|folder| folder.path.join(name))
    }

    /// Runs `read` on the file's path, off the engine's thread. None if there is no such file, or no folder. An error
    /// means that the disk hangs, or cannot say whether the file exists: the caller must then not store over it.
    pub async fn read<T: Send + 'static>(
        &self,
        name: &str,
        read: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> io::Result<Option<T>> {
        let Some(file) = self.path(name) else { return Ok(None) };
        on_disk(move || Ok(file.try_exists()?.then(|| read(&file)))).await
    }

    /// Has the file replaced, whole or not at all, and returns at once. Contents that still wait for the disk are
    /// dropped for these. A failure or a hang becomes a warning in the event log, and the write is tried again.
    pub fn store(&self, name: &str, contents: Vec<u8>) {
        let Some(folder) = &self.0 else { return };
        let file = folder.path.join(name);
        folder.lock().entry(file.clone()).or_default().contents = Some(contents);
        folder.start_writer(file);
    }

    /// Waits until nothing is being written, or the disk has shown that it hangs. For a program that is about to end.
    pub async fn flush(&self) {
        let Some(folder) = &self.0 else { return };
        let mut writers = folder.writers.subscribe();
        let _ = timeout(DISK_TIMEOUT, writers.wait_for(|&count| count == 0)).await;
    }
}

impl Folder {
    fn start_writer(self: &Arc<Self>, file: PathBuf) {
        let mut files = self.lock();
        let backlog = files.entry(file.clone()).or_default();
        if backlog.has_writer || backlog.contents.is_none() {
            return;
        }
        backlog.has_writer = true;
        drop(files);
        self.writers.send_modify(|count| *count += 1);
        let writer = spawn_blocking({
            let folder = self.clone();
            let file = file.clone();
            move || {
                folder.write_backlog(&file);
                folder.writers.send_modify(|count| *count -= 1);
            }
        });
        tokio::spawn(watch_writer(Arc::downgrade(self), file, writer));
    }

    /// Blocks until the file holds the latest contents, or a write has failed.
    fn write_backlog(&self, file: &Path) {
        while let Some(contents) = self.next_contents(file) {
            let written = text::store(file, &contents);
            self.report(file, written.as_ref().err());
            if written.is_err() {
                let mut files = self.lock();
                let backlog = files.entry(file.into()).or_default();
                backlog.contents.get_or_insert(contents);
                backlog.has_writer = false;
                return;
            }
        }
    }

    /// If there are none, the writer is released under the same lock, so that no `store` falls between the two.
    fn next_contents(&self, file: &Path) -> Option<Vec<u8>> {
        let mut files = self.lock();
        let backlog = files.get_mut(file)?;
        backlog.has_writer = backlog.contents.is_some();
        backlog.contents.take()
    }

    /// Tells the operator when writing a file starts to fail, and when it works again.
    fn report(&self, file: &Path, error: Option<&io::Error>) {
        let was_failing = std::mem::replace(&mut self.lock().entry(file.into()).or_default().failing, error.is_some());
        let file = file.to_path_buf();
        let (level, event) = match error {
            Some(error) if !was_failing => (Level::Warning, HostEvent::NotStored { file, cause: error.to_string() }),
            None if was_failing => (Level::Info, HostEvent::StoredAgain { file }),
            _ => return,
        };
        self.events.emit(level, EventKind::Manager, event, Vec::new());
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Backlog>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reports a writer that hangs, and starts another after one that has failed. It does not outlive the engine.
async fn watch_writer(folder: Weak<Folder>, file: PathBuf, mut writer: JoinHandle<()>) {
    if timeout(DISK_TIMEOUT, &mut writer).await.is_err() {
        if let Some(folder) = folder.upgrade() {
            folder.report(&file, Some(&disk_hangs()));
        }
        let _ = writer.await;
    }
    let is_left_over = |folder: Arc<Folder>| folder.lock().get(&file).is_some_and(|backlog| backlog.failing);
    if folder.upgrade().is_some_and(is_left_over) {
        sleep(RETRY_PAUSE).await;
        if let Some(folder) = folder.upgrade() {
            folder.start_writer(file);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runtime::Clock;
    use crate::model::event::{EventLog, Fact};

    fn files_in(folder: &Path) -> (StateFiles, watch::Receiver<EventLog>) {
        let (log, logged) = watch::channel(EventLog::default());
        (StateFiles::new(Some(folder.into()), Events::new(log, Clock::start())), logged)
    }

    #[tokio::test]
    async fn the_last_contents_win() {
        let folder = tempfile::tempdir().unwrap();
        let (files, _) = files_in(folder.path());
        assert!(files.read("file", |_| ()).await.unwrap().is_none());
        for contents in 0..=100 {
            files.store("file", vec![contents]);
        }
        files.flush().await;
        assert_eq!(files.read("file", |file| std::fs::read(file).unwrap()).await.unwrap(), Some(vec![100]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_told_once_and_tried_until_it_is_over() {
        let folder = tempfile::tempdir().unwrap();
        let (files, logged) = files_in(folder.path());
        let file = folder.path().join("file");
        std::fs::create_dir(&file).unwrap();
        files.store("file", b"kept".into());
        sleep(RETRY_PAUSE * 5 / 2).await;
        std::fs::remove_dir(&file).unwrap();
        sleep(RETRY_PAUSE).await;

        assert_eq!(std::fs::read(&file).unwrap(), b"kept");
        let facts: Vec<Fact> = logged.borrow().since(0).map(|event| event.fact.clone()).collect();
        assert!(
            matches!(facts[..], [Fact::Host(HostEvent::NotStored { .. }), Fact::Host(HostEvent::StoredAgain { .. })]),
            "{facts:?}"
        );
    }
}
