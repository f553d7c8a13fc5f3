//! Decides when to write: events as they come, and a record after each round and each change of the topology.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::storage::Storage;
use super::writing::Snapshot;
use crate::api::Handle;
use crate::engine::counters::timeline::{Now, TimedEvents};
use crate::engine::runtime::{Events, Settings};
use crate::engine::{counters, health};
use crate::model::event::{CountersEvent, EventKind, HistoryError, HistoryPlace, Level};

/// The pause after each write, so that a fabric in turmoil does not keep the disk busy.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// On a large fabric or a slow disk the pause is this many times as long as the write took.
const PAUSE_FACTOR: u32 = 2;
/// How long an engine that has stopped waits for its last events to be written.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// What became of the last write.
#[derive(Clone, PartialEq)]
enum Outcome {
    Written,
    OtherFabtopRecords,
    Failed(HistoryError),
}

pub struct Sources {
    pub engine: Handle,
    pub counters: counters::Service,
    pub health: health::Service,
    pub settings: Settings,
}

pub struct Recorder {
    sources: Sources,
    storage: Storage,
    events: Events,
    timed_events: TimedEvents,
    /// The last event that is known to have been written.
    written_sequence: u64,
    /// What the operator was last told.
    told: Outcome,
}

impl Recorder {
    pub fn new(sources: Sources, storage: Storage, events: Events) -> Self {
        Self {
            sources,
            storage,
            events,
            timed_events: TimedEvents::default(),
            written_sequence: 0,
            told: Outcome::Written,
        }
    }

    pub async fn run(mut self) {
        let mut engine = self.sources.engine.clone();
        loop {
            let is_record_due = tokio::select! {
                biased;
                Ok(()) = engine.summary.changed() => true,
                Ok(()) = engine.fabric.changed() => true,
                Ok(()) = engine.events.changed() => false,
                else => return,
            };
            engine.events.mark_unchanged();
            if is_record_due {
                engine.summary.mark_unchanged();
                engine.fabric.mark_unchanged();
            }
            let started = Instant::now();
            self.write(is_record_due).await;
            sleep(SHORTEST_PAUSE.max(started.elapsed() * PAUSE_FACTOR)).await;
        }
    }

    /// Events that cannot be written wait in the live log for the next try.
    async fn write(&mut self, is_record_due: bool) {
        let now = self.catch_up();
        let size_mb = self.sources.settings.get().history.size_mb;
        if size_mb == 0 {
            self.written_sequence = self.timed_events.last_sequence();
            return;
        }
        let events = self.timed_events.clone();
        let snapshot = if is_record_due { self.snapshot(now) } else { None };
        let has_record = snapshot.is_some();
        let written = self.storage.run(move |archive| {
            let is_ours = archive.add_events(&events, now, size_mb)?;
            if is_ours && let Some(snapshot) = snapshot {
                archive.add_record(snapshot, size_mb)?;
            }
            Ok(is_ours)
        });
        let written = written.await;
        if written.is_ok() {
            self.written_sequence = self.timed_events.last_sequence();
        }
        match written {
            // The storage has told of it, and changed to memory.
            Err(HistoryError::Damaged { .. }) => {}
            Err(why) => self.tell_if_new(Outcome::Failed(why)),
            Ok(false) => self.tell_if_new(Outcome::OtherFabtopRecords),
            Ok(true) if has_record => self.tell_if_new(Outcome::Written),
            // A few events may fit where a record does not.
            Ok(true) => {}
        }
    }

    fn catch_up(&mut self) -> Now {
        let now = self.sources.counters.now();
        self.timed_events.catch_up(&self.sources.engine.events.borrow(), now);
        now
    }

    /// None before the first sweep.
    fn snapshot(&self, now: Now) -> Option<Snapshot> {
        let Sources { engine, counters, health, .. } = &self.sources;
        let fabric = engine.snapshot();
        if fabric.is_empty() {
            return None;
        }
        let summary = engine.summary.borrow().clone();
        Some(Snapshot { now, fabric, store: counters.snapshot(), summary, circumstances: health.circumstances() })
    }

    fn tell_if_new(&mut self, outcome: Outcome) {
        if outcome == self.told {
            return;
        }
        self.told = outcome.clone();
        let place = self.storage.place.clone();
        let (level, event) = match outcome {
            Outcome::Written => (Level::Info, CountersEvent::HistoryWritten { place }),
            Outcome::OtherFabtopRecords => (Level::Info, CountersEvent::HistoryWrittenByOther { place }),
            Outcome::Failed(why) => (Level::Warning, CountersEvent::HistoryNotWritten { place, why }),
        };
        self.events.emit(level, EventKind::History, event, Vec::new());
    }
}

impl Drop for Recorder {
    /// An orderly end loses no event, unless the disk hangs.
    fn drop(&mut self) {
        let now = self.catch_up();
        let size_mb = self.sources.settings.get().history.size_mb;
        let has_new_events = self.timed_events.last_sequence() > self.written_sequence;
        if !has_new_events || size_mb == 0 || self.storage.place == HistoryPlace::Memory {
            return;
        }
        let storage = self.storage.clone();
        let events = std::mem::take(&mut self.timed_events);
        let (done, outcome) = mpsc::channel();
        // The runtime may be shutting down, and would then start no more blocking work.
        let writer = thread::Builder::new().spawn(move || {
            let written = storage.run_blocking(|archive| archive.add_events(&events, now, size_mb));
            drop(storage);
            done.send(written)
        });
        match writer.map(|_| outcome.recv_timeout(FINAL_WRITE_TIMEOUT)) {
            Ok(Ok(Ok(_))) => {}
            Ok(Ok(Err(why))) => tracing::warn!("the last events could not be written to the history: {why}"),
            Ok(Err(_)) | Err(_) => tracing::warn!("the last events could not be written to the history in time"),
        }
    }
}
