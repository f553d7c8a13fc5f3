//! Reading the history. A record becomes a fabric and a store again, and is then looked at as the present is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::{OptionalExtension, Transaction, params};

use super::archive::{Archive, HEADING, Trouble};
use super::encoding::{Heading, shard_of, unpack_fabric, unpack_json, unpack_shard, unreadable};
use crate::api::counters::{Loads, PortCounters, ReadLoads, ReadPorts, Summary, Window};
use crate::api::history::{Past, ReadPast};
use crate::engine::counters::trail::{Micros, micros, time_of};
use crate::engine::counters::{Store, View};
use crate::engine::health;
use crate::model::event::{Event, EventLog};
use crate::model::fabric::Fabric;
use crate::types::{Guid, PortId};

/// Above every generation that a live snapshot will reach.
const PAST_GENERATIONS: u64 = 1 << 52;
/// As many as the live log holds.
const MOST_EVENTS: usize = 5000;
/// How many records a chart is drawn from.
const CHART_POINTS: usize = 60;

/// One transaction, so that another fabtop cannot thin away a record that is half read.
pub struct Reader<'a> {
    db: Transaction<'a>,
    loaded: &'a mut Option<(i64, Arc<Fabric>)>,
    limits: &'a crate::config::health::Settings,
}

#[derive(Clone, Copy)]
struct Entry {
    time: Micros,
    topology: i64,
    shards: u32,
}

impl Archive {
    pub fn past<'a>(&'a mut self, limits: &'a crate::config::health::Settings) -> Result<Reader<'a>, Trouble> {
        Ok(Reader { db: self.db.transaction()?, loaded: &mut self.loaded, limits })
    }
}

impl Reader<'_> {
    pub fn whole(&mut self, read: &ReadPast) -> Result<Past, Trouble> {
        let (entries, at) = self.entries(read.time)?;
        let (entry, time) = (entries[at], |i: usize| entries.get(i).map(|entry| time_of(entry.time)));
        let Heading { round, round_took, packet_rate, packet_cap, circumstances } =
            unpack_json(&self.part(entry, HEADING)?)?;
        let (store, events) = (self.counters(entry, None)?, self.events(entry.time + 1, MOST_EVENTS)?);
        let mut log = EventLog::default();
        events.iter().cloned().for_each(|event| log.push(event));
        let fabric = self.fabric(entry)?;
        let view = self.view(entry, &fabric, &store, read.window);
        let summary = Summary { round, time: time(at), round_took, packet_rate, packet_cap, ..view.summary() };
        Ok(Past {
            time: view.now,
            earlier: at.checked_sub(1).and_then(time),
            later: time(at + 1),
            first: time_of(entries[0].time),
            summary: summary.into(),
            health: health::in_hindsight(view, circumstances, &log, round >= 2).into(),
            fabric,
            events,
        })
    }

    pub fn loads(&mut self, time: SystemTime, read: &ReadLoads) -> Result<Loads, Trouble> {
        let (entries, at) = self.entries(time)?;
        let (fabric, store) = (self.fabric(entries[at])?, self.counters(entries[at], read.nodes.as_deref())?);
        Ok(self.view(entries[at], &fabric, &store, read.window).loads(read.nodes.as_deref()))
    }

    pub fn ports(&mut self, time: SystemTime, read: &ReadPorts) -> Result<Vec<PortCounters>, Trouble> {
        read.check()?;
        let (entries, at) = self.entries(time)?;
        let nodes = |ports: &[PortId]| ports.iter().map(|port| port.guid).collect::<Vec<_>>();
        let (fabric, now) = (self.fabric(entries[at])?, time_of(entries[at].time));
        let mut store = self.counters(entries[at], Some(&nodes(&read.ports)))?;

        // For each earlier record, the ports whose window starts there or whose chart has a point there.
        let mut earlier = BTreeMap::<usize, Vec<PortId>>::new();
        let start = |window: Window| last_until(&entries[..=at], window.start(now));
        for (i, &port) in read.ports.iter().enumerate() {
            let Some(first_read) = store.get(port).and_then(|record| record.first_read_at) else { continue };
            let first = entries.partition_point(|entry| entry.time < micros(first_read));
            let baseline = start(read.window).max(first);
            let chart = if i < read.charts { baseline.min(start(Window::FIVE_MINUTES)).max(first)..at } else { 0..0 };
            let stride = chart.len().div_ceil(CHART_POINTS).max(1);
            for record in chart.step_by(stride).chain([baseline]).filter(|&record| record < at) {
                earlier.entry(record).or_default().push(port);
            }
        }
        for (i, ports) in earlier.into_iter().rev() {
            let then = self.counters(entries[i], Some(&nodes(&ports)))?;
            for (port, record) in ports.into_iter().filter_map(|port| Some((port, then.get(port)?))) {
                store.entry(port).precede_with(record);
            }
        }
        Ok(self.view(entries[at], &fabric, &store, read.window).ports(read)?)
    }

    /// The latest events before a time, oldest first.
    pub fn events(&self, before: Micros, limit: usize) -> Result<Vec<Event>, Trouble> {
        let mut select = self.db.prepare_cached(
            "SELECT id, time, level, kind, message, ports FROM events WHERE time < ? ORDER BY time DESC, id DESC LIMIT ?",
        )?;
        let mut rows = select.query([before.min(i64::MAX as u64) as i64, limit.min(MOST_EVENTS) as i64])?;
        let mut events = Vec::new();
        while let Some(row) = rows.next()? {
            let (id, time, level, kind, message, ports): (i64, i64, String, String, String, String) = row.try_into()?;
            events.push(Event {
                sequence: id as u64,
                time: time_of(time as Micros),
                level: serde_json::from_value(level.into()).map_err(unreadable)?,
                kind: serde_json::from_value(kind.into()).map_err(unreadable)?,
                fact: crate::model::event::Fact::Recorded(message),
                ports: serde_json::from_str(&ports).map_err(unreadable)?,
            });
        }
        events.reverse();
        Ok(events)
    }

    /// All records, oldest first, and which of them tells of `time`.
    fn entries(&self, time: SystemTime) -> Result<(Vec<Entry>, usize), Trouble> {
        let mut select = self.db.prepare_cached("SELECT time, topology, shards FROM records ORDER BY time")?;
        let entries = select.query_map([], |row| {
            Ok(Entry { time: row.get::<_, i64>(0)? as Micros, topology: row.get(1)?, shards: row.get(2)? })
        })?;
        let entries: Vec<Entry> = entries.collect::<Result<_, _>>()?;
        let at = last_until(&entries, time);
        if entries.is_empty() { Err(Trouble::Empty) } else { Ok((entries, at)) }
    }

    fn blob(&self, select: &str, key: &[&dyn rusqlite::ToSql]) -> Result<Vec<u8>, Trouble> {
        let blob = self.db.prepare_cached(select)?.query_row(key, |row| row.get(0)).optional()?;
        blob.ok_or_else(|| unreadable("a part of it is missing"))
    }

    fn part(&self, entry: Entry, part: i64) -> Result<Vec<u8>, Trouble> {
        self.blob("SELECT data FROM parts WHERE time = ? AND part = ?", params![entry.time as i64, part])
    }

    /// The counters of at least these nodes, or of all.
    fn counters(&self, entry: Entry, nodes: Option<&[Guid]>) -> Result<Store, Trouble> {
        let wanted = nodes.map(|nodes| nodes.iter().map(|&guid| shard_of(guid, entry.shards)).collect::<BTreeSet<_>>());
        let mut store = Store::default();
        for shard in (0..entry.shards).filter(|shard| wanted.as_ref().is_none_or(|wanted| wanted.contains(shard))) {
            unpack_shard(&self.part(entry, shard.into())?)?.for_each(|(port, record)| *store.entry(port) = record);
        }
        Ok(store)
    }

    fn fabric(&mut self, entry: Entry) -> Result<Arc<Fabric>, Trouble> {
        if let Some((_, fabric)) = self.loaded.as_ref().filter(|(row, _)| *row == entry.topology) {
            return Ok(fabric.clone());
        }
        let mut fabric = unpack_fabric(&self.blob("SELECT data FROM topologies WHERE id = ?", &[&entry.topology])?)?;
        fabric.generation = PAST_GENERATIONS | entry.topology as u64;
        Ok(self.loaded.insert((entry.topology, fabric.into())).1.clone())
    }

    fn view<'v>(&'v self, entry: Entry, fabric: &'v Fabric, store: &'v Store, window: Window) -> View<'v> {
        View { fabric, store, limits: self.limits, window, now: time_of(entry.time) }
    }
}

/// The last entry at or before `time`, or else the first.
fn last_until(entries: &[Entry], time: SystemTime) -> usize {
    entries.partition_point(|entry| entry.time <= micros(time)).saturating_sub(1)
}
