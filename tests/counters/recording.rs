//! Writes a history with no engine, so that a week takes seconds and the clock can be stepped.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fabtop::api::counters::Counter;
use fabtop::engine::counters::Store;
use fabtop::engine::counters::timeline::TimedEvents;
use fabtop::engine::counters::timeline::{Moment, Now};
use fabtop::engine::health::Circumstances;
use fabtop::engine::health::observed::Observed;
use fabtop::engine::history::{Archive, Snapshot};
use fabtop::model::event::{Event, EventKind, EventLog, Level, SweepEvent};
use fabtop::model::fabric::Fabric;
use fabtop::model::sample::Sample;
use fabtop::types::PortId;

pub struct Recording {
    pub archive: Archive,
    pub now: Now,
    /// Every port that has a cable.
    pub ports: Vec<PortId>,
    fabric: Arc<Fabric>,
    store: Store,
    size_mb: u32,
    log: EventLog,
    events: TimedEvents,
    random: fastrand::Rng,
}

impl Recording {
    /// It starts in 2020.
    pub fn new(file: &Path, fabric: Arc<Fabric>, size_mb: u32) -> Self {
        let cabled = fabric.ports().filter(|(_, port)| port.peer.is_some());
        Self {
            archive: Archive::open(file, true).unwrap(),
            now: Now { moment: Moment(0), time: SystemTime::UNIX_EPOCH + Duration::from_secs(1_600_000_000) },
            ports: cabled.map(|(at, _)| fabric.id(at)).collect(),
            fabric,
            store: Store::default(),
            size_mb,
            log: EventLog::default(),
            events: TimedEvents::default(),
            random: fastrand::Rng::with_seed(1),
        }
    }

    pub fn pass(&mut self, span: Duration) {
        self.now.moment = self.now.moment + span;
        self.now.time += span;
    }

    /// Logs that so many links, picked at random, have gone down.
    pub fn bounce_links(&mut self, count: usize) {
        for _ in 0..count {
            let port = self.ports[self.random.usize(..self.ports.len())];
            let ports = [port].into_iter().chain(self.fabric.other_end(port)).collect();
            let fact = SweepEvent::LinkDown { cable: self.fabric.label_id(port) }.into();
            self.log.push(Event {
                sequence: 0,
                time: self.now.time,
                level: Level::Warning,
                kind: EventKind::LinkDown,
                fact,
                ports,
            });
        }
        self.events.catch_up(&self.log, self.now);
        self.archive.add_events(&self.events, self.now, self.size_mb).unwrap();
    }

    /// Samples every port, with traffic that does not compress and with these totals of symbol errors.
    pub fn record(&mut self, symbol_errors: impl Fn(PortId) -> u64) {
        for &port in &self.ports {
            let mut sample = self.store.get(port).map_or_else(Sample::default, |record| record.last.clone());
            for counter in Counter::ALL {
                let rise = if counter.is_fault() { 0 } else { self.random.u64(..1 << 36) };
                sample.set_wide(counter, sample.values[counter] + rise);
            }
            sample.set_wide(Counter::SymbolErrors, symbol_errors(port));
            self.store.add(port, sample, self.now.moment);
        }
        let snapshot = Snapshot {
            now: self.now,
            fabric: self.fabric.clone(),
            store: self.store.clone(),
            summary: Arc::default(),
            circumstances: Circumstances {
                managing: true,
                warnings: Vec::new(),
                observed: Observed::default(),
                unsteady: Vec::new(),
                is_first_run: false,
                physical: Arc::default(),
            },
        };
        self.archive.add_record(snapshot, self.size_mb).unwrap();
    }
}
