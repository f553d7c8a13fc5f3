//! Every device's and port's record. A clone is cheap, and is a snapshot.

use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::record::Record;
use crate::model::phy::{Device, PortPhy};
use crate::types::{Guid, PortId};

#[derive(Clone, Default)]
pub struct Store(FxHashMap<Guid, Arc<NodeRecord>>);

#[derive(Clone, Default)]
struct NodeRecord {
    device: Option<Device>,
    /// By number.
    ports: Vec<Option<Record>>,
    /// When it was last in the fabric.
    seen_at: Option<SystemTime>,
}

impl Store {
    pub fn device(&self, node: Guid) -> Option<&Device> {
        self.0.get(&node)?.device.as_ref()
    }

    pub fn phy(&self, port: PortId) -> Option<PortPhy> {
        self.record(port).map(Record::phy)
    }

    pub(super) fn record(&self, port: PortId) -> Option<&Record> {
        self.0.get(&port.guid)?.ports.get(usize::from(port.port))?.as_ref()
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = (PortId, &Record)> {
        self.0.iter().flat_map(|(&guid, node)| {
            let numbered = (0..=u8::MAX).zip(&node.ports);
            numbered.filter_map(move |(port, record)| Some((PortId { guid, port }, record.as_ref()?)))
        })
    }

    pub(super) fn record_mut(&mut self, port: PortId) -> &mut Record {
        self.slot(port).get_or_insert_default()
    }

    pub(super) fn insert(&mut self, port: PortId, record: Record) {
        *self.slot(port) = Some(record);
    }

    fn slot(&mut self, port: PortId) -> &mut Option<Record> {
        let ports = &mut self.node_mut(port.guid).ports;
        let index = usize::from(port.port);
        if ports.len() <= index {
            ports.reserve_exact(index + 1 - ports.len());
            ports.resize(index + 1, None);
        }
        &mut ports[index]
    }

    /// Returns what it held before.
    pub(super) fn set_device(&mut self, node: Guid, device: Device) -> Option<Device> {
        self.node_mut(node).device.replace(device)
    }

    pub(super) fn note_seen(&mut self, node: Guid, now: SystemTime) {
        self.node_mut(node).seen_at = Some(now);
    }

    pub(super) fn seen_at(&self, node: Guid) -> Option<SystemTime> {
        self.0.get(&node)?.seen_at
    }

    /// Says whether there was any such node.
    pub(super) fn forget_unseen_since(&mut self, time: SystemTime) -> bool {
        let before = self.0.len();
        self.0.retain(|_, node| node.seen_at.is_none_or(|seen_at| seen_at >= time));
        self.0.len() < before
    }

    fn node_mut(&mut self, node: Guid) -> &mut NodeRecord {
        Arc::make_mut(self.0.entry(node).or_default())
    }
}
