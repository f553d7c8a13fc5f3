//! The fabric as it was. A record becomes a fabric and a store again, and is then looked at as the present is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::Transaction;

use super::archive::Archive;
use super::convert_counters::to_record;
use super::convert_fabric::{load_circumstances, unpack_fabric};
use super::events;
use super::events::StoredEvent;
use super::records::{self, RecordInfo};
use super::stored::heading::Heading;
use super::stored::ports;
use crate::api::counters::{Loads, PortCounters, ReadLoads, ReadPorts, Summary, Window};
use crate::api::history::{Past, ReadPast};
use crate::api::history::{PastCheck, PastFabric, ReadEvents};
use crate::config::health::Settings;
use crate::engine::counters::timeline::{Moment, Now};
use crate::engine::counters::{SHORTEST_CHART, Store, View};
use crate::engine::health::Judged;
use crate::engine::health::diagnose;
use crate::engine::health::link_events::LinkEvents;
use crate::model::event::HistoryError;
use crate::model::fabric::Fabric;
use crate::types::{Guid, PortId};

/// Above every generation that a live snapshot will reach.
const PAST_GENERATIONS: u64 = 1 << 52;
/// As many as the live log holds.
pub const MOST_EVENTS: usize = 5000;
/// How many records a chart is drawn from.
const CHART_POINTS: usize = 60;

/// The history at one record.
pub struct Replay<'a> {
    /// One transaction, so that another fabtop cannot thin away a record that is half read.
    db: Transaction<'a>,
    limits: &'a Settings,
    records: Vec<RecordInfo>,
    index: usize,
    fabric: Arc<Fabric>,
}

impl Archive {
    /// At the record that tells of `time`.
    pub(super) fn replay<'a>(
        &'a mut self,
        time: SystemTime,
        present: SystemTime,
        limits: &'a Settings,
    ) -> Result<Replay<'a>, HistoryError> {
        let db = self.db.transaction()?;
        let records = records::all(&db)?;
        let index = records::index_at(&records, time, present)?;
        let fabric = load_fabric(&db, records[index].topology, &mut self.last_loaded)?;
        Ok(Replay { db, limits, records, index, fabric })
    }

    /// The topology of the record that tells of `time`.
    pub fn fabric_at(&mut self, time: SystemTime, present: SystemTime) -> Result<Arc<Fabric>, HistoryError> {
        let db = self.db.transaction()?;
        let records = records::all(&db)?;
        load_fabric(&db, records[records::index_at(&records, time, present)?].topology, &mut self.last_loaded)
    }
}

fn load_fabric(
    db: &Transaction,
    row: i64,
    last_loaded: &mut Option<(i64, Arc<Fabric>)>,
) -> Result<Arc<Fabric>, HistoryError> {
    if let Some((loaded, fabric)) = last_loaded
        && *loaded == row
    {
        return Ok(fabric.clone());
    }
    let mut fabric = unpack_fabric(&records::topology(db, row)?)?;
    fabric.generation = PAST_GENERATIONS | row.cast_unsigned();
    Ok(last_loaded.insert((row, Arc::new(fabric))).1.clone())
}

impl Replay<'_> {
    pub fn whole(&self, read: &ReadPast) -> Result<Past, HistoryError> {
        let record = self.records[self.index];
        let heading = records::heading(&self.db, record)?;
        let store = self.store(record, None)?;
        let view = self.view(&store, read.window);
        let summary = Summary {
            round: heading.round,
            time: Some(record.at.time),
            round_took: Duration::from_micros(heading.round_micros),
            packet_rate: heading.packet_rate,
            packet_cap: heading.packet_cap,
            ..view.summary()
        };

        let mut events = events::up_to(&self.db, record.last_event, MOST_EVENTS)?;
        let health = self.judge(view, heading, &events).health(&[], summary.round >= 2);
        // Where records are thinned, what was asked about may have happened well after this one.
        let since = ReadEvents { limit: MOST_EVENTS, ..ReadEvents::within(record.at.time..read.time) };
        let later = events::matching(&self.db, &since)?.into_iter();
        events.extend(later.filter(|stored| stored.event.sequence > record.last_event.cast_unsigned()));

        let time_of = |index: usize| self.records.get(index).map(|record| record.at.time);
        Ok(Past {
            time: record.at.time,
            earlier: self.index.checked_sub(1).and_then(time_of),
            later: time_of(self.index + 1),
            first: self.records[0].at.time,
            fabric: self.fabric.clone(),
            summary: summary.into(),
            health: health.into(),
            events: events.into_iter().map(|stored| stored.event).collect(),
        })
    }

    /// `hosts` are names. Nothing is muted in the past.
    pub fn check(&self, window: Window, hosts: Option<&[String]>) -> Result<PastCheck, HistoryError> {
        let record = self.records[self.index];
        let store = self.store(record, None)?;
        let events = events::up_to(&self.db, record.last_event, MOST_EVENTS)?;
        let judged = self.judge(self.view(&store, window), records::heading(&self.db, record)?, &events);
        let checked = match hosts {
            Some(names) => judged.check_hosts(names, &[]),
            None => judged.check_all(&[]),
        };
        Ok(PastCheck { time: record.at.time, checked })
    }

    fn judge(&self, view: View, heading: Heading, events: &[StoredEvent]) -> Judged {
        let mut link_events = LinkEvents::new(view.start, view.now);
        for stored in events {
            link_events.add(stored.moment, &stored.event, stored.action);
        }
        diagnose(self.fabric.clone(), view, &mut load_circumstances(heading), &link_events, self.limits.stuck_after)
    }

    pub fn topology(&self) -> PastFabric {
        PastFabric { time: self.records[self.index].at.time, fabric: self.fabric.clone() }
    }

    pub fn loads(&self, read: &ReadLoads) -> Result<Loads, HistoryError> {
        let store = self.store(self.records[self.index], read.nodes.as_deref())?;
        Ok(self.view(&store, read.window).loads(read.nodes.as_deref()))
    }

    pub fn ports(&self, read: &ReadPorts) -> Result<Vec<PortCounters>, HistoryError> {
        let mut store = self.store(self.records[self.index], Some(&nodes_of(&read.ports)))?;
        // A record holds only the latest checkpoint of the traffic. The others come from the records before it.
        for (index, ports) in self.earlier_records_for(read, &store).into_iter().rev() {
            let then = self.store(self.records[index], Some(&nodes_of(&ports)))?;
            for port in ports {
                if let Some(earlier) = then.get(port) {
                    store.entry(port).prepend_traffic(earlier);
                }
            }
        }
        Ok(self.view(&store, read.window).ports(read))
    }

    /// By the index of each earlier record, the ports whose window starts there or whose chart has a point there.
    fn earlier_records_for(&self, read: &ReadPorts, store: &Store) -> BTreeMap<usize, Vec<PortId>> {
        let now = self.records[self.index].at;
        let last_until = |moment: Moment| {
            self.records[..=self.index].partition_point(|record| record.at.moment <= moment).saturating_sub(1)
        };
        let window_start = last_until(start_of(read.window, now));
        let chart_start = window_start.min(last_until(now.moment - SHORTEST_CHART));

        let mut needed = BTreeMap::<usize, Vec<PortId>>::new();
        for (position, &port) in read.ports.iter().enumerate() {
            let Some(first_read_at) = store.get(port).and_then(|record| record.first_read_at) else { continue };
            let run_start = self.records.partition_point(|record| record.at.moment < first_read_at);
            let mut indices = vec![window_start.max(run_start)];
            if position < read.charts {
                let charted = chart_start.max(run_start)..self.index;
                let stride = charted.len().div_ceil(CHART_POINTS).max(1);
                indices.extend(charted.step_by(stride));
            }
            for index in indices.into_iter().filter(|&index| index < self.index) {
                needed.entry(index).or_default().push(port);
            }
        }
        needed
    }

    /// The counters of at least these nodes, or of all.
    fn store(&self, record: RecordInfo, nodes: Option<&[Guid]>) -> Result<Store, HistoryError> {
        let mut store = Store::default();
        for key in records::keys_for(&self.db, record, nodes)? {
            for row in ports::unpack(&records::block(&self.db, record, key)?, record.at.moment)? {
                if let Some(record) = to_record(&row) {
                    *store.entry(row.port) = record;
                }
            }
        }
        Ok(store)
    }

    fn view<'v>(&'v self, store: &'v Store, window: Window) -> View<'v> {
        let now = self.records[self.index].at;
        View { fabric: &self.fabric, store, limits: self.limits, window, start: start_of(window, now), now }
    }
}

fn start_of(window: Window, now: Now) -> Moment {
    match window {
        Window::Last(span) => now.moment - span,
        Window::Since(time) => now.moment_of(time),
    }
}

fn nodes_of(ports: &[PortId]) -> Vec<Guid> {
    ports.iter().map(|port| port.guid).collect()
}
