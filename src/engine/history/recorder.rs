//! Decides when to write: events as they come, and a record after each round and each change of the topology.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::archive::{Archive, Trouble};
use super::encoding::Heading;
use super::writing::Snapshot;
use super::{FILE, Service};
use crate::api::Failure;
use crate::api::counters::Summary;
use crate::engine::counters::{self, off_thread};
use crate::engine::health;
use crate::model::event::{Event, EventKind, Level};

/// The rest after each write, so that a fabric in turmoil does not keep the disk busy.
const LEAST_REST: Duration = Duration::from_millis(500);
/// On a large fabric the rest is this many times as long as the write took.
const REST_FACTOR: u32 = 2;

struct Recorder {
    service: Service,
    /// The last event that has been written, or is being written.
    sequence: u64,
    /// What the operator was last told keeps us from recording.
    obstacle: Option<(Level, String)>,
}

pub async fn run(service: Service, counters: counters::Service, health: health::Service) -> Result<(), Failure> {
    let (cx, mut from) = (service.cx.clone(), service.cx.handle.clone());
    let mut recorder = Recorder { service, sequence: 0, obstacle: None };
    loop {
        let due = tokio::select! {
            biased;
            Ok(()) = from.summary.changed() => true,
            Ok(()) = from.fabric.changed() => true,
            Ok(()) = from.events.changed() => false,
            else => return Ok(()),
        };
        from.events.mark_unchanged();
        let snapshot = due.then(|| {
            let Summary { round, round_took, packet_rate, packet_cap, .. } = **from.summary.borrow_and_update();
            let heading = Heading { round, round_took, packet_rate, packet_cap, circumstances: health.circumstances() };
            Snapshot {
                time: cx.now(),
                fabric: from.fabric.borrow_and_update().clone(),
                store: counters.snapshot(),
                heading,
            }
        });
        let started = Instant::now();
        recorder.write(snapshot.filter(|snapshot| !snapshot.fabric.is_empty())).await?;
        sleep(LEAST_REST.max(started.elapsed() * REST_FACTOR)).await;
    }
}

impl Recorder {
    /// Takes the events that are not yet written. None if no history is kept.
    fn take_events(&mut self) -> Option<(Vec<Arc<Event>>, u32)> {
        let (log, size_mb) = (self.service.cx.handle.events.borrow(), self.service.cx.settings().history.size_mb);
        let since = std::mem::replace(&mut self.sequence, log.last_sequence());
        (size_mb > 0).then(|| (log.since(since).cloned().collect(), size_mb))
    }

    async fn write(&mut self, snapshot: Option<Snapshot>) -> Result<(), Failure> {
        let (service, before, whole) = (self.service.clone(), self.sequence, snapshot.is_some());
        let Some((events, size_mb)) = self.take_events() else { return Ok(()) };
        let (logged, recorded) = off_thread(move || {
            let logged = service.with_archive(|archive| log(archive, events, size_mb));
            let snapshot = snapshot.filter(|_| matches!(logged, Ok(true)));
            (logged, snapshot.map(|snapshot| service.with_archive(|archive| archive.add_record(snapshot, size_mb))))
        })
        .await?;
        if logged.is_err() {
            // They wait in the live log for the next try.
            self.sequence = before;
        }
        let file = self.service.cx.state_file(FILE).map_or("memory".into(), |file| file.display().to_string());
        let obstacle = match (logged, recorded) {
            // The service has told of it, and changed to memory.
            (Err(Trouble::Damaged(_)), _) | (_, Some(Err(Trouble::Damaged(_)))) => return Ok(()),
            (Err(why), _) | (_, Some(Err(why))) => {
                Some((Level::Warning, format!("history cannot be written to {file}: {why}. Watching goes on")))
            }
            (Ok(false), _) => Some((Level::Info, format!("another fabtop records to {file}; its history is shown"))),
            // A few events may fit where a record does not.
            (Ok(true), _) if !whole => return Ok(()),
            (Ok(true), _) => None,
        };
        if obstacle != self.obstacle {
            let (level, message) = obstacle.clone().unwrap_or((Level::Info, format!("history is written to {file}")));
            self.service.tell(level, message);
            self.obstacle = obstacle;
        }
        Ok(())
    }
}

/// Says whether it is for us to record. If not, the other fabtop sees all that we see, but for our operator's actions.
fn log(archive: &mut Archive, mut events: Vec<Arc<Event>>, size_mb: u32) -> Result<bool, Trouble> {
    let ours = archive.claim();
    events.retain(|event| ours || event.kind == EventKind::Action);
    if !events.is_empty() {
        archive.add_events(&events, ours.then_some(size_mb))?;
    }
    Ok(ours)
}

impl Drop for Recorder {
    /// An orderly end loses no event.
    fn drop(&mut self) {
        let on_disk = self.service.cx.state_file(FILE).is_some();
        let pending = self.take_events().filter(|(events, _)| on_disk && !events.is_empty());
        if let Some((events, size_mb)) = pending
            && let Err(why) = self.service.with_archive(|archive| log(archive, events, size_mb))
        {
            tracing::warn!("the last events could not be written to the history: {why}");
        }
    }
}
