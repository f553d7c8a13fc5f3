//! The counters of many ports over one span, whether they come from memory or from the history.

use std::ops::Range;
use std::time::SystemTime;

use super::View;
use crate::api::table::{Cell, Reading};
use crate::model::counter::{Counter, PerCounter};
use crate::model::event::HistoryError;
use crate::types::Guid;

/// What to read. More may be read than this.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub counters: &'a [Counter],
    /// None is all of them. No node comes twice.
    pub nodes: Option<&'a [Guid]>,
}

pub trait Readings {
    fn span(&self) -> Range<SystemTime>;

    /// Hands over each port that has ever been read, with the Tick of its PortSamplesControl. What a reading says of
    /// the link is left for the caller to fill in.
    fn visit(&self, wanted: Wanted, each: &mut dyn FnMut(Reading, Option<u8>)) -> Result<(), HistoryError>;
}

impl Readings for View<'_> {
    fn span(&self) -> Range<SystemTime> {
        let records = self.store.guids().flat_map(|guid| self.store.of_node(guid));
        let first_read = records.filter_map(|(_, record)| record.first_read_at).min();
        self.now.time_of(first_read.unwrap_or(self.now.moment).max(self.start))..self.now.time
    }

    fn visit(&self, wanted: Wanted, each: &mut dyn FnMut(Reading, Option<u8>)) -> Result<(), HistoryError> {
        let nodes = wanted.nodes.map_or_else(|| self.store.guids().collect(), <[Guid]>::to_vec);
        for (port, record) in nodes.into_iter().flat_map(|guid| self.store.of_node(guid)) {
            let Some(read_at) = record.read_at else { continue };
            let values = record.values(self.start);
            let cell =
                |counter| values[counter].map(|it| Cell { total: it.total, rise: it.delta, saturated: it.saturated });
            let reading = Reading {
                port,
                freshness: record.freshness,
                seconds: read_at.since(record.baseline(self.start).unwrap_or(read_at)).as_secs_f64(),
                cells: PerCounter::from_fn(cell),
                ..Reading::default()
            };
            each(reading, record.last.wait_tick);
        }
        Ok(())
    }
}
