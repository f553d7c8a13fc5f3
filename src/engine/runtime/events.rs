//! Writes to the event log, and to the process's log.

use tokio::sync::watch;

use super::clock::Clock;
use crate::model::event::{Event, EventKind, EventLog, Fact, Level};
use crate::types::PortId;

#[derive(Clone)]
pub struct Events {
    log: watch::Sender<EventLog>,
    clock: Clock,
}

impl Events {
    pub fn new(log: watch::Sender<EventLog>, clock: Clock) -> Self {
        Self { log, clock }
    }

    /// `ports` are those on whose pages the event belongs.
    pub fn emit(&self, level: Level, kind: EventKind, fact: impl Into<Fact>, ports: Vec<PortId>) {
        let event = Event { sequence: 0, time: self.clock.now(), level, kind, fact: fact.into(), ports };
        match level {
            Level::Info => tracing::info!("{}", event.message()),
            Level::Warning => tracing::warn!("{}", event.message()),
            Level::Error => tracing::error!("{}", event.message()),
        }
        self.log.send_modify(|log| log.push(event));
    }
}
