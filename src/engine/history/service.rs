//! Starts the recorder, and answers requests about the past.

use std::time::SystemTime;

use super::archive::Archive;
use super::events::EventFilter;
use super::past::MOST_EVENTS;
use super::recorder::{Recorder, Sources};
use super::storage::Storage;
use crate::api::failure::CountersFailure;
use crate::api::history::{Answer, Command};
use crate::api::{Failure, Handle};
use crate::engine::runtime::tasks::spawn_local;
use crate::engine::runtime::{Events, Settings, StateFiles};
use crate::engine::{counters, health};
use crate::model::event::HistoryError;

const FILE: &str = "history.sqlite";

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

pub struct Service {
    storage: Storage,
    settings: Settings,
    counters: counters::Service,
}

impl Service {
    pub fn start(handles: Handles) -> Self {
        let Handles { counters, health, engine, settings, events, state_files, continuous } = handles;
        let simulated = engine.status.borrow().origin.simulated;
        let storage = Storage::new(state_files.path(FILE), simulated, events.clone());
        if continuous {
            let sources = Sources { engine, counters: counters.clone(), health, settings: settings.clone() };
            spawn_local(Recorder::new(sources, storage.clone(), events).run());
        }
        Self { storage, settings, counters }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        let config = self.settings.get();
        if config.history.size_mb == 0 {
            return Err(CountersFailure::HistoryOff.into());
        }
        if let Command::ReadPastPorts(past) = &command {
            past.read.check()?;
        }
        let present = self.counters.now().time;
        let answer = self.storage.run(move |archive| answer(archive, command, present, &config.health)).await;
        Ok(answer.map_err(CountersFailure::History)?)
    }
}

fn answer(
    archive: &mut Archive,
    command: Command,
    present: SystemTime,
    limits: &crate::config::health::Settings,
) -> Result<Answer, HistoryError> {
    Ok(match command {
        Command::ReadPast(read) => Answer::ReadPast(archive.replay(read.time, present, limits)?.whole(&read)?),
        Command::ReadPastPorts(past) => {
            Answer::ReadPastPorts(archive.replay(past.time, present, limits)?.ports(&past.read)?)
        }
        Command::ReadPastLoads(past) => {
            Answer::ReadPastLoads(archive.replay(past.time, present, limits)?.loads(&past.read)?)
        }
        Command::ReadEvents(read) => {
            let limit = read.limit.min(MOST_EVENTS);
            let filter = EventFilter { limit, ..EventFilter::within(SystemTime::UNIX_EPOCH..read.before) };
            Answer::ReadEvents(archive.events(&filter)?.into_iter().map(|stored| stored.event).collect())
        }
    })
}
