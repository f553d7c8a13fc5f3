//! Starts the recorder, and answers requests about the past.

use std::cmp::Ordering;
use std::time::SystemTime;

use super::archive::Archive;
use super::recorder::{Recorder, Sources};
use super::storage::Storage;
use crate::api::failure::CountersFailure;
use crate::api::history::{Answer, Command, ReadEvents};
use crate::api::{Failure, Handle};
use crate::engine::counters::timeline::unix_micros;
use crate::engine::runtime::tasks::spawn_local;
use crate::engine::runtime::{Events, Settings, StateFiles};
use crate::engine::{counters, health};
use crate::model::event::{Action, Event, EventKind, HistoryError};
use crate::types::hostlist;

pub const FILE: &str = "history.sqlite";

pub struct Handles {
    pub counters: counters::Service,
    pub health: health::Service,
    pub engine: Handle,
    pub settings: Settings,
    pub events: Events,
    pub state_files: StateFiles,
    /// Whether it records, or only reads.
    pub continuous: bool,
}

#[derive(Clone)]
pub struct Service {
    storage: Storage,
    settings: Settings,
    counters: counters::Service,
    engine: Handle,
}
impl Service {
    pub fn start(handles: Handles) -> Self {
        let Handles { counters, health, engine, settings, events, state_files, continuous } = handles;
        let simulated = engine.status.borrow().origin.simulated;
        let storage = Storage::new(state_files.path(FILE), simulated, events.clone());
        if continuous {
            let sources =
                Sources { engine: engine.clone(), counters: counters.clone(), health, settings: settings.clone() };
            spawn_local(Recorder::new(sources, storage.clone(), events).run());
        }
        Self { storage, settings, counters, engine }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        if let Command::ReadEvents(read) = command {
            return Ok(Answer::ReadEvents(self.events(read).await?));
        }
        let config = self.settings.get();
        let present = self.counters.now().time;
        Ok(self
            .with_archive(move |archive| history_error_first(answer(archive, command, present, &config.health)))
            .await??)
    }

    /// Those of the history, and after them those of the live log that it has yet to get.
    async fn events(&self, mut read: ReadEvents) -> Result<Vec<Event>, CountersFailure> {
        read.ports.sort_unstable();
        let asked = read.clone();
        let mut events = match self.with_archive(move |archive| stored_events(archive, asked)).await {
            Err(CountersFailure::HistoryOff) => Vec::new(),
            stored => stored?,
        };
        let newest = events.last().map_or(0, |event| unix_micros(event.time));
        let of_that_moment = events.iter().rev().take_while(|event| unix_micros(event.time) == newest);
        let known: Vec<String> = of_that_moment.map(Event::message).collect();
        let is_new = |event: &Event| match unix_micros(event.time).cmp(&newest) {
            Ordering::Equal => !known.contains(&event.message()),
            order => order.is_gt(),
        };
        let log = self.engine.events.borrow();
        events
            .extend(log.since(0).filter(|event| read.admits(event) && is_new(event)).map(|event| Event::clone(event)));
        events.drain(..events.len().saturating_sub(read.limit));
        Ok(events)
    }

    /// Runs `work` on another thread.
    pub async fn with_archive<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Archive) -> Result<T, HistoryError> + Send + 'static,
    ) -> Result<T, CountersFailure> {
        if self.settings.get().history.size_mb == 0 {
            return Err(CountersFailure::HistoryOff);
        }
        Ok(self.storage.run(work).await?)
    }
}

/// The storage must see an error of the file's, since it gives up one that is damaged.
fn history_error_first<T>(result: Result<T, CountersFailure>) -> Result<Result<T, CountersFailure>, HistoryError> {
    match result {
        Err(CountersFailure::History(why)) => Err(why),
        other => Ok(other),
    }
}

pub fn answer(
    archive: &mut Archive,
    command: Command,
    present: SystemTime,
    limits: &crate::config::health::Settings,
) -> Result<Answer, CountersFailure> {
    Ok(match command {
        Command::ReadPast(read) => Answer::ReadPast(archive.replay(read.time, present, limits)?.whole(&read)?),
        Command::ReadPastFabric(read) => Answer::ReadPastFabric(archive.replay(read.time, present, limits)?.topology()),
        Command::CheckPast(check) => {
            let hosts = check.hosts.as_deref().map(hostlist::expand).transpose();
            let hosts = hosts.map_err(|why| CountersFailure::BadList { cause: why.to_string() })?;
            Answer::CheckPast(archive.replay(check.time, present, limits)?.check(check.window, hosts.as_deref())?)
        }
        Command::ReadPastPorts(past) => {
            past.read.check()?;
            Answer::ReadPastPorts(archive.replay(past.time, present, limits)?.ports(&past.read)?)
        }
        Command::ReadPastLoads(past) => {
            Answer::ReadPastLoads(archive.replay(past.time, present, limits)?.loads(&past.read)?)
        }
        Command::ReadGraph(read) => Answer::ReadGraph(archive.stretches(&read, present)?),
        Command::ReadEvents(read) => Answer::ReadEvents(stored_events(archive, read)?),
        Command::ReadTakedowns(read) => {
            let actions =
                archive.events(&ReadEvents { kinds: vec![EventKind::Action], ..ReadEvents::within(read.span) })?;
            let takedowns =
                actions.into_iter().filter(|stored| matches!(stored.action, Some(Action::Reset | Action::Disable)));
            Answer::ReadTakedowns(takedowns.map(|stored| (stored.event.time, stored.event.ports)).collect())
        }
    })
}

fn stored_events(archive: &Archive, read: ReadEvents) -> Result<Vec<Event>, HistoryError> {
    let read = ReadEvents { limit: read.limit.min(ReadEvents::MOST), ..read };
    Ok(archive.events(&read)?.into_iter().map(|stored| stored.event).collect())
}
