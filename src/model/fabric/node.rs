//! Nodes and their ports. Attributes as read stay in the engine; a console gets the decoded values.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::PortRef;
use super::setup::{PortCapabilities, PortSetup, SwitchSetup};
use crate::types::link::Abilities;
use crate::types::{
    DirectedRoute, Guid, Key, Lid, Name, NodeType, PKey, PhysicalState, PortId, PortNumber, PortState, Rate, Speed,
};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{NodeDescription, NodeInfo, SwitchInfo};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeType,
    /// From the name map, or else the description.
    pub name: Name,
    pub description: Name,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// A SHARP aggregation node: part of a switch, and no host.
    pub internal: bool,
    pub enhanced_port0: bool,
    /// 1 for a switch with hosts, 2 for one above those, and so on. 0 for other nodes.
    pub tier: u8,
    /// It no longer answers though its link is still Active. What is known of it is from before.
    pub stale: bool,
    /// Indexed by number. Only a switch has a port 0; on other nodes that entry is a filler.
    pub ports: Vec<Port>,
    #[serde(skip)]
    pub route: DirectedRoute,
    /// `port_guid` and `local_port` are those of the port by which the node was first reached.
    #[serde(skip)]
    pub info: NodeInfo,
    #[serde(skip)]
    pub raw_description: NodeDescription,
    #[serde(skip)]
    pub switch_info: SwitchInfo,
    /// How many P_Keys each of its end ports holds.
    #[serde(skip)]
    pub pkey_capacity: u16,
    #[serde(skip)]
    pub switch: SwitchSetup,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub number: PortNumber,
    /// Whether its PortInfo has been read. If not, its state and rate mean nothing.
    pub known: bool,
    /// The port's own GUID, LID and LMC. All are zero on a switch, but for port 0.
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub state: PortState,
    pub physical_state: PhysicalState,
    /// None while the link is down, whatever the device reports.
    pub rate: Option<Rate>,
    pub abilities: Abilities,
    pub mtu_bytes: Option<u16>,
    pub peer: Option<PortRef>,
    /// Who was at the other end before the link went down.
    pub lost: Option<Box<LostPeer>>,
    /// Why the SM keeps routes off this port's cable.
    pub excluded: Option<Box<Exclusion>>,
    /// As last read, less the M_Key.
    #[serde(skip)]
    pub info: PortInfo,
    #[serde(skip)]
    pub setup: PortSetup,
    #[serde(skip)]
    pub capabilities: PortCapabilities,
    /// The P_Key table, where the SM has read or written it.
    #[serde(skip)]
    pub pkeys: Option<Arc<[PKey]>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostPeer {
    pub port: PortId,
    pub name: Name,
    pub since: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exclusion {
    /// Quarantined until then. Without it the port is marked down, and the next sweep tries again.
    pub until: Option<SystemTime>,
    pub reason: String,
}

impl Node {
    /// A node of which only NodeInfo is known.
    pub fn new(info: NodeInfo) -> Self {
        let mut node = Self {
            guid: info.node_guid,
            kind: info.node_type,
            name: Name::default(),
            description: Name::default(),
            system_guid: info.system_guid,
            vendor_id: info.vendor_id,
            device_id: info.device_id,
            internal: info.is_aggregation_node(),
            enhanced_port0: false,
            tier: 0,
            stale: false,
            ports: (0..=info.num_ports).map(|number| Port { number, ..Port::default() }).collect(),
            route: DirectedRoute::LOCAL,
            info,
            raw_description: NodeDescription::default(),
            switch_info: SwitchInfo::default(),
            pkey_capacity: info.partition_cap,
            switch: SwitchSetup::default(),
        };
        let own = if node.is_switch() { 0 } else { info.local_port };
        if let Some(port) = node.ports.get_mut(usize::from(own)) {
            port.guid = info.port_guid;
        }
        node
    }

    /// A copy that is cheap however many ports there are.
    pub fn without_ports(&self) -> Self {
        Self { name: self.name.clone(), description: self.description.clone(), ports: Vec::new(), ..*self }
    }

    /// Takes in the description, which is also the name until a name map says otherwise.
    pub fn describe(&mut self, description: NodeDescription) {
        self.raw_description = description;
        self.description = description.name();
        self.name = self.description.clone();
        // Simulators do not keep device ids, but the firmware's fixed description gives these nodes away too.
        self.internal |= self.kind == NodeType::CA && self.description.raw().ends_with("Aggregation Node");
    }

    pub fn set_switch_info(&mut self, info: SwitchInfo) {
        (self.switch_info, self.enhanced_port0) = (info, info.enhanced_port0);
        self.switch = SwitchSetup {
            linear_capacity: info.linear_cap.into(),
            multicast_capacity: info.multicast_cap.into(),
            linear_top: info.linear_top,
            lifetime: info.life_time,
            port_state_changed: info.port_state_change,
            pkey_capacity: info.partition_enforcement_cap,
            can_enforce_inbound: info.inbound_enforcement_cap,
            can_enforce_outbound: info.outbound_enforcement_cap,
        };
    }

    /// Takes in a port's PortInfo. On a switch, port 0 must come first, since it holds the capability masks.
    pub fn set_port_info(&mut self, number: PortNumber, info: PortInfo) {
        let external = self.is_switch() && number != 0;
        let masks = if external { self.ports[0].info } else { info };
        let Some(port) = self.ports.get_mut(usize::from(number)) else { return };
        let was_fdr10 = port.rate.is_some_and(|rate| rate.speed == Speed::Fdr10);
        port.known = true;
        (port.lid, port.lmc) = if external || !info.lid.is_unicast() { (Lid::NONE, 0) } else { (info.lid, info.lmc) };
        (port.state, port.physical_state) = (info.state, info.physical_state);
        port.rate = info.is_up().then(|| info.rate(&masks));
        port.abilities = info.abilities(&masks);
        port.mtu_bytes = info.neighbor_mtu.bytes();
        port.info = PortInfo { m_key: Key::default(), ..info };
        port.setup = PortSetup {
            lid: info.lid,
            lmc: info.lmc,
            subnet_prefix: info.gid_prefix,
            sm_lid: info.sm_lid,
            sm_sl: info.sm_sl,
            subnet_timeout: info.subnet_timeout,
            m_key_protection: info.m_key_protect,
            mtu: info.neighbor_mtu,
            data_vls: info.operational_vls.count(),
            vl_high_limit: info.vl_high_limit,
            head_of_queue_lifetime: info.hoq_life,
            vl_stall_count: info.vl_stall_count,
            enforce_inbound: info.enforce_inbound,
            enforce_outbound: info.enforce_outbound,
            link_error_threshold: info.local_phy_errors,
            overrun_threshold: info.overrun_errors,
        };
        port.capabilities = PortCapabilities {
            mtu: info.mtu_cap,
            data_vls: info.vl_cap.count(),
            runs_sm: info.has(capability::IS_SM),
            client_reregister: info.has(capability::CLIENT_REREGISTER),
        };
        if was_fdr10 {
            port.mark_fdr10();
        }
    }

    /// The number of its last port.
    pub fn port_count(&self) -> PortNumber {
        self.ports.last().map_or(0, |port| port.number)
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    pub fn is_router(&self) -> bool {
        self.kind == NodeType::ROUTER
    }

    pub fn is_host(&self) -> bool {
        self.kind == NodeType::CA && !self.internal
    }

    /// Its ports without the filler.
    pub fn real_ports(&self) -> &[Port] {
        &self.ports[usize::from(!self.is_switch())..]
    }

    /// The port that holds the LID, GUID and capability masks for port `number`.
    pub fn end_port(&self, number: PortNumber) -> &Port {
        &self.ports[if self.is_switch() { 0 } else { usize::from(number) }]
    }

    /// The modifier of a Get or Set of this port's PortInfo.
    pub fn port_modifier(&self, number: PortNumber) -> u32 {
        PortInfo::modifier(number, Some(&self.end_port(number).info))
    }
}

impl Port {
    pub fn is_up(&self) -> bool {
        self.state >= PortState::INIT
    }

    pub fn is_active(&self) -> bool {
        self.state >= PortState::ACTIVE
    }

    /// Notes that what PortInfo calls QDR is really FDR10.
    pub fn mark_fdr10(&mut self) {
        if let Some(rate) = self.rate.as_mut().filter(|rate| rate.speed == Speed::Qdr) {
            rate.speed = Speed::Fdr10;
            self.abilities = self.abilities.with_fdr10(true);
        }
    }
}
