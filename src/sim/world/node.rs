//! A switch, adapter or router.

use rustc_hash::FxHashMap;

use super::omni_path::OmniPathSwitch;
use super::quirks::Quirks;
use super::table::{NodeIx, PortIx};
use crate::types::{FabricKind, Guid, Lid, Name, NodeType, PortNumber, Speed};
use crate::wire::ib::smp::{NO_ROUTE, NodeInfo, SwitchInfo};

pub struct Node {
    /// Its identity in the topology, whatever `info` is made to say.
    pub guid: Guid,
    pub info: NodeInfo,
    pub description: Name,
    /// From a name map.
    pub alias: Option<Name>,
    /// Port 0 of a switch, or port 1. The others follow it.
    pub first_port: PortIx,
    /// Its fastest link, which decides what generation of device it is taken for.
    pub generation: Speed,
    pub switch: Option<Box<Switch>>,
    pub powered: bool,
    /// The node whose GUIDs it shows in place of its own.
    pub duplicates: Option<NodeIx>,
    pub quirks: Quirks,
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.info.node_type == NodeType::SWITCH
    }

    /// Whether it is a host's adapter, and so sends and receives data.
    pub fn is_host_adapter(&self) -> bool {
        self.info.node_type == NodeType::CA && !self.info.is_aggregation_node()
    }

    pub fn port(&self, number: PortNumber) -> Option<PortIx> {
        let first_number = if self.is_switch() { 0 } else { 1 };
        if number < first_number || number > self.info.num_ports {
            return None;
        }
        Some(PortIx(self.first_port.0 + u32::from(number - first_number)))
    }

    /// The Tick of its PortSamplesControl: 7 on a Quantum, and on all others 31, as on a Switch-IB.
    pub fn reported_tick(&self) -> u8 {
        if self.is_quantum() { 7 } else { 31 }
    }

    /// The bits that a link could have sent in one tick of PortXmitWait. A Quantum counts its bytes for the whole
    /// port, and other chips for each lane (ibdiagnet's manual, "Congestion Assessment on InfiniBand Links").
    pub fn wait_tick_bits(&self, kind: FabricKind, lanes: u8) -> f64 {
        if kind == FabricKind::OmniPath {
            // An HFI counts flits of 64 bits, and a switch cycles, in which each lane sends half a flit.
            return if self.is_switch() { 32.0 * f64::from(lanes) } else { 64.0 };
        }
        let lanes = if self.is_quantum() { 1 } else { lanes };
        8.0 * (f64::from(self.reported_tick()) + 1.0) * f64::from(lanes)
    }

    fn is_quantum(&self) -> bool {
        matches!(self.info.device_id, 0xd2f0 | 0xd2f2 | 0xd2f4)
    }

    /// All of them, a switch's port 0 included.
    pub fn ports(&self) -> impl Iterator<Item = PortIx> + use<> {
        let count = u32::from(self.info.num_ports) + u32::from(self.is_switch());
        (self.first_port.0..self.first_port.0 + count).map(PortIx)
    }

    /// The ports that have an address and keys: port 0 of a switch, or every port of an adapter.
    pub fn end_ports(&self) -> impl Iterator<Item = PortIx> + use<> {
        let count = if self.is_switch() { 1 } else { usize::from(self.info.num_ports) };
        self.ports().take(count)
    }

    /// The node as messages name it.
    pub fn label(&self) -> String {
        let name = self.alias.as_ref().unwrap_or(&self.description);
        if name.raw().is_empty() { self.guid.to_string() } else { name.to_string() }
    }

    /// Everything that it may be called by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.alias.iter().chain([&self.description]).map(Name::raw)
    }

    /// As ibnetdiscover and ibsim write it.
    pub fn ibsim_id(&self) -> String {
        let letter = match self.info.node_type {
            NodeType::SWITCH => 'S',
            NodeType::ROUTER => 'R',
            _ => 'H',
        };
        format!("{letter}-{:016x}", self.guid.0)
    }
}

#[derive(Default)]
pub struct Switch {
    pub info: SwitchInfo,
    /// As long as the last block that was written.
    pub linear: Vec<PortNumber>,
    /// By block of 32 LIDs, and by which 16 ports.
    pub multicast: FxHashMap<(u32, u8), [u16; 32]>,
    pub omni_path: Option<Box<OmniPathSwitch>>,
}

impl Switch {
    /// The port by which a packet for this LID leaves. Entries above LinearFDBTop do not count.
    pub fn exit(&self, lid: Lid) -> Option<PortNumber> {
        let port = *self.linear.get(lid.index())?;
        (port != NO_ROUTE && lid <= self.info.linear_top).then_some(port)
    }
}
