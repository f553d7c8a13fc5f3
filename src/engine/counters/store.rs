//! The records of all ports. A clone is a cheap snapshot for work on another thread.

use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::record::{Faults, Record};
use super::sample::Sample;
use super::trail::{Micros, micros};
use crate::api::counters::Window;
use crate::types::{Guid, PortId};

/// How many marks all ports' trails hold together: about 200 MB.
const MARKS: usize = 2_400_000;
const FEWEST_MARKS: usize = 10;
const MOST_MARKS: usize = 64;
/// How many zeroed views are kept exact.
const PINS: usize = 6;

/// By port number. A node is copied only if it changes while a snapshot holds it.
type Ports = Arc<Vec<Option<Box<Record>>>>;

#[derive(Clone, Default)]
pub struct Store {
    nodes: FxHashMap<Guid, Ports>,
    count: usize,
    /// The moments at which consoles zeroed their views, the latest used last.
    pins: Vec<Micros>,
}

impl Store {
    pub fn get(&self, port: PortId) -> Option<&Record> {
        self.nodes.get(&port.guid)?.get(usize::from(port.port))?.as_deref()
    }

    pub fn of_node(&self, guid: Guid) -> impl Iterator<Item = (PortId, &Record)> {
        let ports = self.nodes.get(&guid).into_iter().flat_map(|ports| (0..=u8::MAX).zip(ports.iter()));
        ports.filter_map(move |(port, record)| Some((PortId { guid, port }, record.as_deref()?)))
    }

    /// How many ports have a record.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn guids(&self) -> impl Iterator<Item = Guid> {
        self.nodes.keys().copied()
    }

    pub fn entry(&mut self, port: PortId) -> &mut Record {
        entry(&mut self.nodes, &mut self.count, port)
    }

    /// Takes in a sample, and returns by how much each fault counter rose.
    pub fn add(&mut self, port: PortId, sample: Sample, time: SystemTime) -> Faults {
        let room = (MARKS / self.count.max(1)).clamp(FEWEST_MARKS, MOST_MARKS);
        entry(&mut self.nodes, &mut self.count, port).add(sample, time, room, &self.pins)
    }

    pub fn forget(&mut self, guid: Guid) {
        self.count -= self.nodes.remove(&guid).map_or(0, |ports| ports.iter().flatten().count());
    }

    /// Keeps the samples from which this window counts.
    pub fn pin(&mut self, window: Window) {
        let Window::Since(moment) = window else { return };
        self.pins.retain(|&pin| pin != micros(moment));
        self.pins.push(micros(moment));
        self.pins.drain(..self.pins.len().saturating_sub(PINS));
    }
}

fn entry<'a>(nodes: &'a mut FxHashMap<Guid, Ports>, count: &mut usize, port: PortId) -> &'a mut Record {
    let (ports, number) = (Arc::make_mut(nodes.entry(port.guid).or_default()), usize::from(port.port));
    if ports.len() <= number {
        ports.resize(number + 1, None);
    }
    ports[number].get_or_insert_with(|| {
        *count += 1;
        Box::default()
    })
}
