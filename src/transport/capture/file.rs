//! The file of a capture. A thread of its own opens and writes it, so that no disk or pipe can hold up the fabric's
//! work. If the thread falls too far behind, the capture ends and says so: a file with gaps would show timeouts that
//! never happened.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use tokio::sync::watch;

use crate::formats::capture::{FileStatus, Record, Writer};

/// About 130 MB of memory, or several seconds of the busiest real port.
const MOST_UNWRITTEN: u64 = 400_000;
/// A file that is slower to open, as a FIFO is until it has a reader, opens in the background.
const OPEN_PATIENCE: Duration = Duration::from_secs(1);
/// How long completing the file waits for a write that does not return.
const STALL_PATIENCE: Duration = Duration::from_secs(2);
/// How long packets gather between writes, so that a sweep does not wake the thread for each.
const GATHER_TIME: Duration = Duration::from_millis(20);
/// The packets of one write. Progress is noted after each.
const RECORDS_PER_WRITE: usize = 200;
const WRITE_BUFFER_SIZE: usize = 1 << 16;

pub struct CaptureFile {
    shared: Arc<Shared>,
    limit_mb: u64,
}

struct Shared {
    path: PathBuf,
    queue: Mutex<Queue>,
    /// Wakes the thread for new records, and whoever waits for it to have written them.
    changed: Condvar,
    stopped: watch::Sender<Option<String>>,
}

#[derive(Default)]
struct Queue {
    /// Those that the thread has not taken yet.
    records: Vec<Record>,
    accepted: u64,
    written: u64,
    /// The same two in bytes.
    accepted_bytes: u64,
    written_bytes: u64,
    /// The thread is to end once it has nothing left.
    closed: bool,
    has_failed: bool,
}

impl CaptureFile {
    /// `stopped` is told why, once the file takes no more.
    pub fn create(path: &Path, limit_mb: u64, stopped: watch::Sender<Option<String>>) -> io::Result<Self> {
        let shared = Arc::new(Shared { path: path.into(), queue: Mutex::default(), changed: Condvar::new(), stopped });
        let (opened, outcome) = mpsc::channel();
        let for_thread = shared.clone();
        thread::Builder::new().name("capture".into()).spawn(move || for_thread.run(&opened))?;
        if let Ok(Err(error)) = outcome.recv_timeout(OPEN_PATIENCE) {
            return Err(error);
        }
        Ok(Self { shared, limit_mb })
    }

    /// Queues the packets of one message: all of them, or none. It never waits for the disk.
    pub fn add(&self, records: Vec<Record>) {
        let mut queue = self.shared.queue();
        let accepted = queue.accepted + records.len() as u64;
        let accepted_bytes = queue.accepted_bytes + Record::size_in_file(&records);
        if Record::file_size(accepted_bytes) > self.limit_mb.saturating_mul(1_000_000) {
            self.shared.stop(format!("it has reached its limit of {} MB (capture.max_size_mb)", self.limit_mb));
        } else if accepted - queue.written > MOST_UNWRITTEN {
            self.shared.stop("its disk or pipe does not take the packets as fast as they come");
        } else {
            if queue.records.is_empty() {
                self.shared.changed.notify_all();
            }
            queue.records.extend(records);
            queue.accepted = accepted;
            queue.accepted_bytes = accepted_bytes;
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.shared.stopped.borrow().is_some()
    }

    pub fn status(&self) -> FileStatus {
        let Queue { written: packets, written_bytes, .. } = *self.shared.queue();
        FileStatus {
            path: self.shared.path.display().to_string(),
            bytes: Record::file_size(written_bytes),
            packets,
            stopped: self.shared.stopped.borrow().clone(),
        }
    }

    /// Waits for as long as the thread makes progress, and gives the number of packets that it has not written.
    pub fn wait_until_written(&self) -> u64 {
        let mut queue = self.shared.queue();
        while queue.written < queue.accepted && !queue.has_failed {
            let before = queue.written;
            let is_stuck = |queue: &mut Queue| queue.written == before && !queue.has_failed;
            let waited = self.shared.changed.wait_timeout_while(queue, STALL_PATIENCE, is_stuck);
            let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            queue = guard;
            if wait.timed_out() {
                break;
            }
        }
        queue.accepted - queue.written
    }
}

impl Drop for CaptureFile {
    /// A thread that is stuck in a write is left behind, and ends with the process.
    fn drop(&mut self) {
        self.shared.queue().closed = true;
        self.shared.changed.notify_all();
        let missing = self.wait_until_written();
        if missing > 0 {
            tracing::warn!("the last {missing} packets did not reach the capture {}", self.shared.path.display());
        }
    }
}

impl Shared {
    fn run(&self, opened: &mpsc::Sender<io::Result<()>>) {
        let file = File::create(&self.path).map(|file| BufWriter::with_capacity(WRITE_BUFFER_SIZE, file));
        // Whoever asked for the file may have stopped waiting, and then hears of a failure as of any later one.
        match file.and_then(Writer::new) {
            Ok(mut writer) => {
                let _ = opened.send(Ok(()));
                if let Err(error) = self.write_until_closed(&mut writer) {
                    self.fail(&error);
                }
            }
            Err(error) => {
                self.fail(&error);
                let _ = opened.send(Err(error));
            }
        }
    }

    fn write_until_closed(&self, writer: &mut Writer<BufWriter<File>>) -> io::Result<()> {
        while let Some(records) = self.take_records() {
            for chunk in records.chunks(RECORDS_PER_WRITE) {
                writer.write(chunk)?;
                self.queue().written_bytes += Record::size_in_file(chunk);
                self.queue().written += chunk.len() as u64;
                self.changed.notify_all();
            }
        }
        Ok(())
    }

    /// Waits for records. None once the capture is closed and all are written.
    fn take_records(&self) -> Option<Vec<Record>> {
        let idle = self.changed.wait_while(self.queue(), |queue| queue.records.is_empty() && !queue.closed);
        let queue = idle.unwrap_or_else(PoisonError::into_inner);
        let gathering = self.changed.wait_timeout_while(queue, GATHER_TIME, |queue| !queue.closed);
        let (mut queue, _) = gathering.unwrap_or_else(PoisonError::into_inner);
        let records = std::mem::take(&mut queue.records);
        (!records.is_empty()).then_some(records)
    }

    fn fail(&self, error: &io::Error) {
        self.stop(error);
        let mut queue = self.queue();
        queue.has_failed = true;
        queue.records = Vec::new();
        self.changed.notify_all();
    }

    /// Only the first reason is kept.
    fn stop(&self, why: impl Display) {
        self.stopped.send_if_modified(|stopped| {
            let is_first = stopped.is_none();
            stopped.get_or_insert_with(|| format!("the capture {} has stopped: {why}", self.path.display()));
            is_first
        });
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
