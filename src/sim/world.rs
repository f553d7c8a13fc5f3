//! The whole state of a simulation, and its timers.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::broadcast;

use super::forward::Frame;
use super::host::{Host, HostId, InFlight};
use super::model::{Cable, CableIx, Node, NodeIx, Port, PortIx, Table};
use super::traffic::Load;
use super::{SimError, Step};
use crate::types::{Guid, PortId, PortNumber};
use crate::wire::mad::{Class, Method};

pub struct World {
    pub nodes: Table<NodeIx, Node>,
    pub ports: Table<PortIx, Port>,
    pub cables: Table<CableIx, Cable>,
    pub by_guid: FxHashMap<Guid, NodeIx>,
    pub origin: PortIx,
    pub hosts: BTreeMap<HostId, Host>,
    /// Numbers clients, traps and traffic.
    pub serial: u32,
    /// The time since the simulation began.
    pub now: Duration,
    pub timers: Timers,
    pub random: fastrand::Rng,
    pub received: FxHashMap<(Class, Method, u16), u64>,
    pub vl15_drops: u64,
    pub smps_in_flight: FxHashMap<PortIx, InFlight>,
    /// Steps whose times count from when an SM first activates a link.
    pub waiting: Vec<(Duration, Step)>,
    pub load: Load,
    pub journal: broadcast::Sender<Result<String, SimError>>,
    /// Clients see only the start of a MAD, so agents offer no counters that lie beyond it.
    pub short_mads: bool,
    /// The MAD last sent, or its reply, is still on its way or in another client's hands.
    pub under_way: bool,
}

/// Something that happens later. One that has been overtaken is recognised and ignored when it falls due.
pub enum Event {
    Arrive { port: PortIx, frame: Frame, mad: Vec<u8> },
    Depart { port: PortIx, frame: Frame, mad: Vec<u8> },
    Timeout { host: HostId, key: (Class, u64) },
    Trained { cable: CableIx, attempt: u32 },
    Flap { cable: CableIx, series: u32 },
    SendTrap { port: PortIx, transaction: u64 },
    LeaseEnds { port: PortIx },
    Step(Box<Step>),
    Reroute,
    TrafficEnds { job: u32 },
}

#[derive(Default)]
pub struct Timers {
    /// By time, then in the order of scheduling.
    queue: BTreeMap<(Duration, u64), Event>,
    scheduled: u64,
    alarm: Option<Duration>,
    rescheduled: bool,
}

impl Timers {
    /// Notes that the caller sleeps until the next event, and says when that is.
    pub fn set_alarm(&mut self) -> Option<Duration> {
        self.rescheduled = false;
        self.alarm = self.queue.first_key_value().map(|((due, _), _)| *due);
        self.alarm
    }

    /// Whether the sleeper has to be woken to set an earlier alarm.
    pub fn take_rescheduled(&mut self) -> bool {
        std::mem::take(&mut self.rescheduled)
    }

    fn pop(&mut self, now: Duration) -> Option<(Duration, Event)> {
        let ((due, _), event) = self.queue.first_entry().filter(|first| first.key().0 <= now)?.remove_entry();
        Some((due, event))
    }
}

impl World {
    /// Further off than any run, yet safe to add to a clock.
    const NEVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    /// The time after `wait`, however long that is.
    pub fn after(&self, wait: Duration) -> Duration {
        self.now + wait.min(Self::NEVER)
    }

    pub fn schedule(&mut self, wait: Duration, event: Event) {
        let due = self.after(wait);
        self.under_way |= matches!(event, Event::Arrive { .. } | Event::Depart { .. });
        let timers = &mut self.timers;
        timers.scheduled += 1;
        timers.queue.insert((due, timers.scheduled), event);
        if timers.alarm.is_none_or(|alarm| due < alarm) {
            (timers.alarm, timers.rescheduled) = (Some(due), true);
        }
    }

    /// Lets everything happen that is due by `now`, each at its own time.
    pub fn advance(&mut self, now: Duration) {
        let now = now.max(self.now);
        while let Some((due, event)) = self.timers.pop(now) {
            self.now = self.now.max(due);
            match event {
                Event::Arrive { port, frame, mut mad } => self.receive(port, frame, &mut mad),
                Event::Depart { port, frame, mut mad } => self.transmit(port, frame, &mut mad),
                Event::Timeout { host, key } => self.time_out(host, key),
                Event::Trained { cable, attempt } => self.finish_training(cable, attempt),
                Event::Flap { cable, series } => self.flap(cable, series),
                Event::SendTrap { port, transaction } => self.send_trap(port, transaction),
                Event::LeaseEnds { port } => self.end_lease(port),
                Event::Step(step) => {
                    let outcome = self.take(&step);
                    let _ = self.journal.send(outcome);
                }
                Event::Reroute => self.route_traffic(),
                Event::TrafficEnds { job } => self.stop_traffic(Some(job)),
            }
        }
        self.now = now;
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }

    pub fn find_node(&self, guid: Guid) -> Result<NodeIx, SimError> {
        self.by_guid.get(&guid).copied().ok_or(SimError::NoNode(guid))
    }

    pub fn find_port(&self, id: PortId) -> Result<PortIx, SimError> {
        self.nodes[self.find_node(id.guid)?].port(id.port).ok_or(SimError::NoPort(id))
    }

    pub fn find_cable(&self, id: PortId) -> Result<CableIx, SimError> {
        let port = self.find_port(id)?;
        self.ports[port].cable.ok_or_else(|| SimError::Invalid(format!("{} has no cable", self.label(port))))
    }

    pub fn port_id(&self, port: PortIx) -> PortId {
        PortId { guid: self.node_of(port).guid, port: self.ports[port].number }
    }

    pub fn node_of(&self, port: PortIx) -> &Node {
        &self.nodes[self.ports[port].node]
    }

    /// The port that holds the address and keys for `port`: on a switch, port 0.
    pub fn end_port(&self, port: PortIx) -> PortIx {
        let node = self.node_of(port);
        if node.is_switch() { node.first_port } else { port }
    }

    /// The port that a modifier or selector names, in a request that came in by `arrival`. On an adapter, 0 means
    /// the port of arrival.
    pub fn select_port(&self, arrival: PortIx, number: PortNumber) -> Option<PortIx> {
        self.node_of(arrival).port(number).or((number == 0).then_some(arrival))
    }

    /// A port as messages name it.
    pub fn label(&self, port: PortIx) -> String {
        format!("{}:{}", self.node_of(port).label(), self.ports[port].number)
    }
}
