//! History: events, topologies and counters in SQLite, and the fabric as it was at any record.

mod archive;
mod encoding;
mod past;
mod recorder;
mod writing;

use std::sync::{Arc, Mutex, PoisonError};

use super::counters::off_thread;
use super::counters::trail::micros;
use super::runtime::tasks::spawn_local;
use super::{Context, counters, health};
use crate::api::Failure;
use crate::api::history::{Answer, Command};
use crate::model::event::{EventKind, Level};
use archive::{Archive, Trouble};

const FILE: &str = "history.sqlite";

#[derive(Clone)]
pub struct Service {
    cx: Arc<Context>,
    /// Opened on first use, since checking a large file takes a while.
    archive: Arc<Mutex<Option<Archive>>>,
}

impl Service {
    pub fn start(cx: &Arc<Context>, counters: &counters::Service, health: &health::Service) -> Self {
        let service = Self { cx: cx.clone(), archive: Arc::default() };
        if cx.options.continuous {
            spawn_local(recorder::run(service.clone(), counters.clone(), health.clone()));
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        let (service, config) = (self.clone(), self.cx.settings());
        if config.history.size_mb == 0 {
            return Err(Failure::new("no history is kept, since history.size_mb is 0"));
        }
        let answer = move |archive: &mut Archive| {
            let mut past = archive.past(&config.health)?;
            Ok(match command {
                Command::ReadPast(read) => Answer::ReadPast(past.whole(&read)?),
                Command::ReadPastPorts(ask) => Answer::ReadPastPorts(past.ports(ask.time, &ask.read)?),
                Command::ReadPastLoads(ask) => Answer::ReadPastLoads(past.loads(ask.time, &ask.read)?),
                Command::ReadEvents(read) => Answer::ReadEvents(past.events(micros(read.before), read.limit)?),
            })
        };
        off_thread(move || service.with_archive(answer)).await?.map_err(Failure::new)
    }

    /// Blocks. A file that cannot be used is left as it is, and memory takes its place.
    fn with_archive<T>(&self, work: impl FnOnce(&mut Archive) -> Result<T, Trouble>) -> Result<T, Trouble> {
        let mut slot = self.archive.lock().unwrap_or_else(PoisonError::into_inner);
        let file = self.cx.state_file(FILE);
        let give_up = |why: &Trouble| {
            let file = file.clone().unwrap_or_default();
            let outcome = "It is left as it is, and history is kept in memory only";
            self.tell(Level::Warning, format!("{} cannot be used: {why}. {outcome}", file.display()));
            Archive::in_memory()
        };
        let archive = match (&mut *slot, &file) {
            (Some(archive), _) => archive,
            (None, None) => slot.insert(Archive::in_memory()?),
            (None, Some(file)) => {
                slot.insert(Archive::open(file, self.cx.options.origin.simulated).or_else(|why| give_up(&why))?)
            }
        };
        let result = work(archive);
        if let Some(why) = result.as_ref().err().filter(|why| matches!(why, Trouble::Damaged(_))) {
            *archive = give_up(why)?;
        }
        result
    }

    fn tell(&self, level: Level, message: String) {
        self.cx.event(level, EventKind::History, message, Vec::new());
    }
}
