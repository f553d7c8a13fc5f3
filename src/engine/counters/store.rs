//! The records of all ports. A clone is a cheap snapshot for work on another thread.

use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::record::{Faults, Record};
use super::series::Retention;
use super::timeline::{Moment, Now};
use crate::api::counters::Window;
use crate::model::sample::Sample;
use crate::types::{Guid, PortId, PortNumber};

/// How many checkpoints all ports hold together: about 120 MB if they are all busy.
const CHECKPOINTS_IN_ALL: usize = 2_400_000;
const FEWEST_CHECKPOINTS_A_PORT: usize = 10;
const MOST_CHECKPOINTS_A_PORT: usize = 64;
/// How many zeroed views are kept exact.
const MOST_PINS: usize = 6;

#[derive(Clone, Default)]
pub struct Store {
    records: Records,
    pins: Pins,
}

#[derive(Clone, Default)]
struct Records {
    /// Each node's by port number. A node is copied only if it changes while a snapshot holds it.
    by_node: FxHashMap<Guid, Arc<Vec<Option<Box<Record>>>>>,
    count: usize,
}

/// When consoles zeroed their views, the latest used last. The two lists run in parallel.
#[derive(Clone, Default)]
struct Pins {
    /// A console goes on naming the same time of day after the clock has been stepped.
    times: Vec<SystemTime>,
    moments: Vec<Moment>,
}

impl Store {
    pub fn get(&self, port: PortId) -> Option<&Record> {
        self.records.by_node.get(&port.guid)?.get(usize::from(port.port))?.as_deref()
    }

    /// In the order of the ports' numbers.
    pub fn of_node(&self, guid: Guid) -> impl Iterator<Item = (PortId, &Record)> {
        let records = self.records.by_node.get(&guid).map_or(&[][..], |records| records.as_slice());
        let numbered = (0..=PortNumber::MAX).zip(records);
        numbered.filter_map(move |(port, record)| Some((PortId { guid, port }, record.as_deref()?)))
    }

    /// In no particular order.
    pub fn guids(&self) -> impl Iterator<Item = Guid> {
        self.records.by_node.keys().copied()
    }

    /// Makes an empty record if the port has none.
    pub fn entry(&mut self, port: PortId) -> &mut Record {
        self.records.entry(port)
    }

    /// Takes in a sample, and returns by how much each fault counter rose.
    pub fn add(&mut self, port: PortId, sample: Sample, at: Moment) -> Faults {
        let share = CHECKPOINTS_IN_ALL / self.records.count.max(1);
        let capacity = share.clamp(FEWEST_CHECKPOINTS_A_PORT, MOST_CHECKPOINTS_A_PORT);
        self.records.entry(port).add(sample, at, Retention { capacity, pinned: &self.pins.moments })
    }

    pub fn forget(&mut self, guid: Guid) {
        if let Some(records) = self.records.by_node.remove(&guid) {
            self.records.count -= records.iter().flatten().count();
        }
    }

    /// Where the window starts. For a zeroed view, the samples from which it counts are kept from now on.
    pub fn pin(&mut self, window: Window, now: Now) -> Moment {
        match window {
            Window::Last(span) => now.moment - span,
            Window::Since(time) => self.pins.renew(time, now),
        }
    }
}

impl Records {
    fn entry(&mut self, port: PortId) -> &mut Record {
        let records = Arc::make_mut(self.by_node.entry(port.guid).or_default());
        let number = usize::from(port.port);
        if records.len() <= number {
            records.resize(number + 1, None);
        }
        records[number].get_or_insert_with(|| {
            self.count += 1;
            Box::default()
        })
    }
}

impl Pins {
    fn renew(&mut self, time: SystemTime, now: Now) -> Moment {
        let moment = match self.times.iter().position(|&pinned| pinned == time) {
            Some(index) => self.remove(index),
            None => now.moment_of(time),
        };
        if self.times.len() == MOST_PINS {
            self.remove(0);
        }
        self.times.push(time);
        self.moments.push(moment);
        moment
    }

    fn remove(&mut self, index: usize) -> Moment {
        self.times.remove(index);
        self.moments.remove(index)
    }
}
