//! Carries out visits: asks each device one thing at a time, and keeps the records.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures::StreamExt;
use rustc_hash::FxHashMap;
use tokio::sync::{Mutex, Notify};

use super::ledger::Ledger;
use super::plan::{self, Visit};
use super::record::LinkState;
use super::service::Handles;
use super::store::Store;
use crate::engine::counters::timeline::Now;
use crate::engine::driver::pacer::{Pacer, Queue};
use crate::engine::driver::telemetry::{Pace, PhyProfile};
use crate::model::event::{EventKind, Level, PhyEvent};
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{Chassis, Device, Known, LinkFacts, ModuleId, Signal, Unavailable};
use crate::types::{Guid, PortId, PortNumber};

/// As many as the client lets the vendor's class have in flight.
const DEVICES_AT_ONCE: usize = 64;

/// Why ports are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Pass,
    /// They are on screen, under suspicion or newly up, and go ahead of a pass.
    Attention,
    /// Somebody waits for them.
    Request,
}

/// By the port that holds the LID. Whoever holds the lock has the device's one request.
type DeviceLock = Rc<Mutex<FxHashMap<PortNumber, PhyProfile>>>;

pub struct Poller {
    pub handles: Handles,
    pub store: RefCell<Store>,
    /// Shared with whoever is writing it to disk.
    pub ledger: RefCell<Arc<Ledger>>,
    pub background_pacer: Pacer,
    pub request_pacer: Pacer,
    /// The store has changed.
    pub news: Notify,
    devices: RefCell<FxHashMap<Guid, DeviceLock>>,
}

impl Poller {
    pub fn new(handles: Handles) -> Self {
        Self {
            handles,
            store: RefCell::default(),
            ledger: RefCell::default(),
            background_pacer: Pacer::default(),
            request_pacer: Pacer::default(),
            news: Notify::new(),
            devices: RefCell::default(),
        }
    }

    pub async fn run(&self, visits: Vec<Visit>, purpose: Purpose) {
        futures::stream::iter(visits).for_each_concurrent(DEVICES_AT_ONCE, |visit| self.visit(visit, purpose)).await;
    }

    /// What leaves the fabric starts afresh when it returns, perhaps with other firmware.
    pub fn forget_devices_outside(&self, fabric: &Fabric) {
        self.devices.borrow_mut().retain(|&guid, lock| fabric.node_id(guid).is_some() || Rc::strong_count(lock) > 1);
    }

    /// The lock is taken anew for each port, so that a port on screen waits for one other, and not for a whole switch.
    async fn visit(&self, visit: Visit, purpose: Purpose) {
        let lock = self.devices.borrow_mut().entry(visit.node).or_default().clone();
        let is_enabled = || self.handles.settings.get().telemetry.enabled;
        if visit.device && is_enabled() {
            self.read_device(visit.node, &mut *lock.lock().await, purpose).await;
        }
        for &port in visit.ports.iter().take_while(|_| is_enabled()) {
            self.read_port(PortId { guid: visit.node, port }, &mut *lock.lock().await, purpose).await;
            // Where nothing is sent, nothing else would let the engine's other tasks run.
            tokio::task::consume_budget().await;
        }
        self.store.borrow_mut().note_seen(visit.node, self.handles.clock.now());
        self.news.notify_one();
    }

    fn pace(&self, purpose: Purpose) -> Pace<'_> {
        let sweeps = &self.handles.sweeps;
        match purpose {
            Purpose::Pass => Pace { pacer: &self.background_pacer, queue: Queue::Background, sweeps },
            Purpose::Attention => Pace { pacer: &self.background_pacer, queue: Queue::Interactive, sweeps },
            Purpose::Request => Pace { pacer: &self.request_pacer, queue: Queue::Background, sweeps },
        }
    }

    async fn read_device(&self, guid: Guid, profiles: &mut FxHashMap<PortNumber, PhyProfile>, purpose: Purpose) {
        let fabric = self.handles.engine.snapshot();
        let Some(node) = fabric.node_id(guid) else { return };
        let mut ports = fabric[node].real_ports().iter().map(|port| PortRef::new(node, port.number));
        let reading = async {
            let end_port = ports.find_map(|at| plan::end_port(&fabric, at)).ok_or(Unavailable::Unreachable)?;
            let profile = profiles.entry(end_port.number).or_default();
            self.handles.driver.phy_agent(&fabric, end_port, profile, self.pace(purpose))?.device().await
        };
        let reading = reading.await;

        let mut store = self.store.borrow_mut();
        let device = reading.unwrap_or_else(|why| what_lasts(store.device(guid), why));
        let version = device.firmware.as_ref().ok().map(|firmware| firmware.version);
        let before = store.set_device(guid, Device { read_at: Some(self.handles.clock.now()), ..device });
        let version_before = before.and_then(|before| before.firmware.ok()).map(|firmware| firmware.version);
        if let Some((from, to)) = version_before.zip(version)
            && from != to
        {
            let event = PhyEvent::FirmwareChanged { node: fabric.node_label(node), from, to };
            self.handles.events.emit(Level::Info, EventKind::Topology, event, vec![PortId { guid, port: 0 }]);
        }
    }

    async fn read_port(&self, port: PortId, profiles: &mut FxHashMap<PortNumber, PhyProfile>, purpose: Purpose) {
        let fabric = self.handles.engine.snapshot();
        let Some(at) = fabric.find(port) else { return };
        let state = self.link_state(&fabric, at);
        let reading = self.ask_port(&fabric, at, state, profiles, purpose).await;
        let now = Now { moment: self.handles.counters.now().moment, time: self.handles.clock.now() };
        match reading {
            Ok((link, signal)) => {
                if let Ok(module) = &link.module {
                    self.note_module(&fabric, at, &module.id);
                }
                self.store.borrow_mut().record_mut(port).add(state, link, signal, now);
            }
            Err(why) => self.store.borrow_mut().record_mut(port).fail(why, now),
        }
    }

    async fn ask_port(
        &self,
        fabric: &Fabric,
        at: PortRef,
        state: LinkState,
        profiles: &mut FxHashMap<PortNumber, PhyProfile>,
        purpose: Purpose,
    ) -> Known<(LinkFacts, Signal)> {
        let end_port = plan::end_port(fabric, at).ok_or(Unavailable::Unreachable)?;
        let profile = profiles.entry(end_port.number).or_default();
        let mut agent = self.handles.driver.phy_agent(fabric, end_port, profile, self.pace(purpose))?;
        let known = {
            let store = self.store.borrow();
            let current = store.record(fabric.id(at)).filter(|record| !record.is_outdated(state));
            current.map(|record| record.phy().link)
        };
        let mut link = match known {
            // A cable may be put into a port that stays down.
            Some(link) if !link.has_gaps() && state.rate.is_some() => link,
            Some(_) => agent.link(at.number).await?,
            None => {
                agent.start_afresh(at.number);
                agent.link(at.number).await?
            }
        };
        let signal = agent.signal(at.number, &mut link).await?;
        Ok((link, signal))
    }

    fn link_state(&self, fabric: &Fabric, at: PortRef) -> LinkState {
        self.handles.counters.with_store(|counters| LinkState::of(fabric, counters, at))
    }

    /// Tells of a cable that has been replaced or moved.
    fn note_module(&self, fabric: &Fabric, at: PortRef, module: &ModuleId) {
        let port = fabric.id(at);
        if self.ledger.borrow().holds(port, module) {
            return;
        }
        let is_still_in = |place: PortId| {
            let store = self.store.borrow();
            let Some((at, record)) = fabric.find(place).zip(store.record(place)) else { return false };
            let is_read_there = record.phy().link.module.is_ok_and(|held| held.id == *module);
            is_read_there && !record.is_outdated(self.link_state(fabric, at))
        };
        let peer = fabric.far_id(at);
        let change = Arc::make_mut(&mut self.ledger.borrow_mut()).note(port, peer, module, is_still_in);
        let Some(change) = change else { return };
        self.store.borrow_mut().record_mut(port).forget_cable(self.handles.clock.now());
        if change.is_told_already {
            return;
        }
        let event = PhyEvent::CableChanged {
            port: fabric.label(at),
            module: module.clone(),
            replaces: change.replaces,
            last_seen_in: change.moved_from.map(|place| fabric.label_id(place)),
        };
        let ports = [Some(port), peer, change.moved_from].into_iter().flatten().collect();
        self.handles.events.emit(Level::Info, EventKind::Topology, event, ports);
    }
}

/// What is still true of a device that has stopped answering: its identity, and none of its readings.
fn what_lasts(before: Option<&Device>, why: Unavailable) -> Device {
    let Some(before) = before else { return Device::unavailable(why) };
    let chassis = before.chassis.as_ref().map(|_| Chassis { fans: Err(why), supplies: Err(why) });
    Device { temperature: Err(why), chassis, ..before.clone() }
}
