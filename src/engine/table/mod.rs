//! The table of all ports' counters. `build` makes it from any readings, and this file picks which.

mod build;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use self::build::build;
use super::counters::timeline::Now;
use super::history::Archive;
use super::{counters, history};
use crate::api::counters::Window;
use crate::api::failure::CountersFailure;
use crate::api::filter::Filter;
use crate::api::table::{Answer, Command, ReadTable, Table};
use crate::api::{Failure, Handle};
use crate::model::event::HistoryError;
use crate::model::fabric::Fabric;

/// Further back, memory keeps few samples of each port, and the history keeps more.
const LONGEST_FROM_MEMORY: Duration = Duration::from_secs(3600);

pub struct Service {
    engine: Handle,
    counters: counters::Service,
    history: history::Service,
    started: Now,
}

impl Service {
    pub fn new(engine: Handle, counters: counters::Service, history: history::Service) -> Self {
        Self { started: counters.now(), engine, counters, history }
    }

    pub async fn handle(&self, Command::ReadTable(read): Command) -> Result<Answer, Failure> {
        let filter = Arc::new(parse_filter(&read)?);
        let now = self.counters.now();
        let start = read.window.start(now.time);
        let is_in_memory = now.moment_of(start) >= self.started.moment.max(now.moment - LONGEST_FROM_MEMORY);
        if read.end.is_some() || !is_in_memory {
            match self.read_history(read.clone(), filter.clone(), now.time).await {
                // Memory is better than nothing, and the table says what it covers.
                Err(CountersFailure::HistoryOff | CountersFailure::History(HistoryError::Empty))
                    if read.end.is_none() => {}
                answer => return Ok(Answer::ReadTable(answer?)),
            }
        }
        let table = self.counters.with_view(read.window, move |view| build(&view, view.fabric, &read, &filter)).await;
        Ok(Answer::ReadTable(table.map_err(CountersFailure::History)?))
    }

    async fn read_history(
        &self,
        read: ReadTable,
        filter: Arc<Filter>,
        now: SystemTime,
    ) -> Result<Table, CountersFailure> {
        let present = Some(self.engine.snapshot()).filter(|fabric| read.end.is_none() && !fabric.is_empty());
        self.history.with_archive(move |archive| from_history(archive, present, &read, &filter, now)).await
    }
}

pub fn parse_filter(read: &ReadTable) -> Result<Filter, CountersFailure> {
    let mut filter = Filter::default();
    filter.set(&read.filter).map_err(|cause| CountersFailure::BadList { cause })?;
    Ok(filter)
}

/// Without a `fabric`, ports are named as they were at the end of the span.
pub fn from_history(
    archive: &mut Archive,
    fabric: Option<Arc<Fabric>>,
    read: &ReadTable,
    filter: &Filter,
    now: SystemTime,
) -> Result<Table, HistoryError> {
    let end = read.end.unwrap_or(now);
    let fabric = match fabric {
        Some(fabric) => fabric,
        None => archive.fabric_at(end, now)?,
    };
    let start = Window::start(read.window, end);
    build(&archive.between(start..end, now)?, &fabric, read, filter)
}
