//! The whole state of a simulation, and the ways of finding things in it.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::broadcast;

use super::cable::Cable;
use super::client::{Client, ClientId, SmpsInFlight};
use super::flows::Load;
use super::host::Host;
use super::node::Node;
use super::phy::Phy;
use super::port::Port;
use super::table::{CableIx, NodeIx, PortIx, Table};
use super::timers::{Event, Timers};
use crate::formats::scenario::Step;
use crate::sim::error::SimError;
use crate::types::{FabricKind, Guid, PortId, PortNumber};
use crate::wire::mad::{Class, Method};

/// Further off than any run, yet safe to add to a clock.
const NEVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub struct World {
    pub kind: FabricKind,
    pub nodes: Table<NodeIx, Node>,
    pub ports: Table<PortIx, Port>,
    pub cables: Table<CableIx, Cable>,
    pub by_guid: FxHashMap<Guid, NodeIx>,
    /// Where a client attaches unless it names a port.
    pub origin: PortIx,
    pub clients: BTreeMap<ClientId, Client>,
    /// The ports that a real kernel drives.
    pub hosts: FxHashMap<PortIx, Host>,
    pub load: Load,
    pub phy: Phy,

    /// The time since the simulation began.
    pub now: Duration,
    pub timers: Timers,
    pub random: fastrand::Rng,
    /// Numbers clients, traps and traffic.
    pub serial: u32,
    /// Steps whose times count from when an SM first activates a link.
    pub waiting_for_sm: Vec<(Duration, Step)>,
    pub journal: broadcast::Sender<Result<String, SimError>>,

    /// What each hop of a directed route adds to an SMP's journey.
    pub directed_hop_time: Duration,
    /// ibsim's clients see only the start of a MAD, so agents offer them no counters that lie beyond it.
    pub short_mads: bool,
    /// The MAD last sent, or its reply, is still on its way, in another client's hands, or lost to a full buffer.
    pub under_way: bool,

    /// How many MADs have arrived, by class, method and attribute.
    pub received: FxHashMap<(Class, Method, u16), u64>,
    pub vl15_drops: u64,
    pub smps_in_flight: FxHashMap<PortIx, SmpsInFlight>,
}

impl World {
    pub fn is_omni_path(&self) -> bool {
        self.kind == FabricKind::OmniPath
    }

    /// The time after `wait`, however long that is.
    pub fn after(&self, wait: Duration) -> Duration {
        self.now + wait.min(NEVER)
    }

    pub fn schedule(&mut self, wait: Duration, event: Event) {
        if matches!(event, Event::Arrive { .. } | Event::Depart { .. }) {
            self.under_way = true;
        }
        self.timers.add(self.after(wait), event);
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

    /// Where a program on the node would attach: at its first port that has a cable.
    pub fn usual_port(&self, node: NodeIx) -> PortIx {
        let first_cabled = self.cabled_ports(node).next();
        self.end_port(first_cabled.unwrap_or(self.nodes[node].first_port))
    }

    pub fn cabled_ports(&self, node: NodeIx) -> impl Iterator<Item = PortIx> {
        self.nodes[node].ports().filter(|&port| self.ports[port].cable.is_some())
    }
}
