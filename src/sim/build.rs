//! Devices as they leave the factory, and a world made of them from a topology.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::SimError;
use super::counters::Counters;
use super::model::{Cable, CableIx, Node, NodeIx, Port, PortIx, Switch, Table};
use super::quirk::Quirks;
use super::world::{Timers, World};
use crate::formats::topology::{self, Topology};
use crate::types::{Gid, Guid, Lid, Mtu, NodeType, PhysicalState, PortState, Rate, Speed, Width};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes, capability, capability2};
use crate::wire::ib::smp::{NodeInfo, SwitchInfo};

/// For a cable whose rate the topology does not give.
const DEFAULT_RATE: Rate = Rate { width: Width::X4, speed: Speed::Hdr };
const MELLANOX: u32 = 0x2c9;
const SWITCH_X: u16 = 0xc738;
const CONNECT_X3: u16 = 0x1003;

pub fn world(topology: &Topology, seed: u64) -> Result<World, SimError> {
    let port_count = topology.nodes.iter().map(|node| usize::from(node.port_count) + 1).sum();
    let mut world = World {
        nodes: Table::with_capacity(topology.nodes.len()),
        ports: Table::with_capacity(port_count),
        cables: Table::with_capacity(topology.cables.len()),
        by_guid: FxHashMap::default(),
        origin: PortIx(0),
        hosts: Default::default(),
        serial: 0,
        now: Duration::ZERO,
        timers: Timers::default(),
        random: fastrand::Rng::with_seed(seed),
        received: FxHashMap::default(),
        vl15_drops: 0,
        waiting: Vec::new(),
        load: Default::default(),
        journal: tokio::sync::broadcast::Sender::new(1024),
        smps_in_flight: FxHashMap::default(),
        short_mads: false,
        under_way: false,
    };
    topology.nodes.iter().try_for_each(|node| world.add_node(node))?;
    for cable in &topology.cables {
        let ends = [world.find_port(cable.a)?, world.find_port(cable.b)?];
        world.add_cable(ends, cable.rate.unwrap_or(DEFAULT_RATE))?;
    }
    for (index, given) in topology.nodes.iter().enumerate() {
        world.equip(NodeIx(index as u32), given);
    }
    for cable in (0..world.cables.len() as u32).map(CableIx) {
        world.link_up(cable);
    }
    let first = world.nodes.first().ok_or(SimError::Invalid("the topology has no nodes".into()))?;
    world.origin = match topology.origin {
        Some(origin) => world.end_port(world.find_port(origin)?),
        None => world.usual_port(first),
    };
    Ok(world)
}

impl World {
    /// Where a program on the node would attach.
    pub fn usual_port(&self, node: &Node) -> PortIx {
        self.end_port(node.ports().find(|&port| self.ports[port].cable.is_some()).unwrap_or(node.first_port))
    }

    fn add_node(&mut self, given: &topology::Node) -> Result<(), SimError> {
        let index = NodeIx(self.nodes.len() as u32);
        if self.by_guid.insert(given.guid, index).is_some() {
            return Err(SimError::Invalid(format!("two nodes have the GUID {}", given.guid)));
        }
        let is_switch = given.kind == NodeType::SWITCH;
        if given.port_count == 0 && !is_switch {
            return Err(SimError::Invalid(format!("the node {} has no ports", given.guid)));
        }
        let info = NodeInfo {
            base_version: 1,
            class_version: 1,
            node_type: given.kind,
            num_ports: given.port_count,
            system_guid: given.system_guid,
            node_guid: given.guid,
            partition_cap: if is_switch { 8 } else { 128 },
            device_id: given.device_id,
            revision: 0xa0,
            vendor_id: given.vendor_id,
            ..NodeInfo::default()
        };
        let switch = SwitchInfo { enhanced_port0: given.enhanced_port0, ..SwitchInfo::default() };
        self.nodes.push(Node {
            guid: given.guid,
            info,
            description: given.description.clone(),
            alias: None,
            first_port: PortIx(self.ports.len() as u32),
            generation: DEFAULT_RATE.speed,
            switch: is_switch.then(|| Box::new(Switch { info: switch, ..Switch::default() })),
            powered: true,
            twin: None,
            quirks: Quirks::default(),
        });
        self.ports.extend((u8::from(!is_switch)..=given.port_count).map(|number| Port {
            node: index,
            number,
            guid: Guid(given.guid.0.wrapping_add(number.into())),
            cable: None,
            peer: None,
            top_rate: DEFAULT_RATE,
            info: PortInfo::default(),
            fdr10_supported: false,
            fdr10_enabled: false,
            counters: Counters::default(),
            extras: None,
        }));
        Ok(())
    }

    /// Lays a cable between two free ports. It does not train yet.
    pub fn add_cable(&mut self, ends: [PortIx; 2], rated: Rate) -> Result<CableIx, SimError> {
        for end in ends {
            let port = &self.ports[end];
            if port.number == 0 || ends[0] == ends[1] || port.cable.is_some_and(|cable| self.cables[cable].plugged) {
                return Err(SimError::Invalid(format!("{} is not free to take a cable", self.label(end))));
            }
        }
        let cable = CableIx(self.cables.len() as u32);
        self.cables.push(Cable::new(ends, rated));
        for end in ends {
            // A pulled cable that loses one of its places is gone for good.
            if let Some(old) = self.ports[end].cable {
                self.cables[old].trouble = None;
                self.cables[old].ends.into_iter().for_each(|old_end| self.ports[old_end].cable = None);
            }
            self.ports[end].cable = Some(cable);
        }
        Ok(cable)
    }

    /// Gives a node the abilities that its cables imply, and the addresses that the topology gives.
    fn equip(&mut self, index: NodeIx, given: &topology::Node) {
        let ports = || self.nodes[index].ports();
        let rated = |port: &Port| port.cable.map(|cable| self.cables[cable].rated);
        let known = |speed| if matches!(speed, Speed::Unknown(_)) { Speed::Xdr } else { speed };
        let fastest = ports().filter_map(|port| rated(&self.ports[port])).map(|rate| known(rate.speed)).max();
        let generation = fastest.unwrap_or(DEFAULT_RATE.speed);
        for port in ports() {
            let rate = rated(&self.ports[port]).unwrap_or(Rate { width: Width::X4, speed: generation });
            // Nobody builds a port with one lane, so such a link is a narrow one between wider ports.
            let width = if rate.width <= Width::X1 { Width::X4 } else { rate.width };
            self.ports[port].top_rate = Rate { width, speed: known(rate.speed) };
        }
        let runs_fdr10 = ports().any(|port| self.ports[port].top_rate.speed == Speed::Fdr10);
        let node = &mut self.nodes[index];
        node.generation = generation;
        // Only some makes are asked for FDR10, and not every form of file gives the make.
        if runs_fdr10 && !node.info.has_mellanox_port_info() {
            node.info.vendor_id = MELLANOX;
            node.info.device_id = if node.is_switch() { SWITCH_X } else { CONNECT_X3 };
        }
        self.boot(index);
        for end in &given.end_ports {
            let Some(port) = self.nodes[index].port(end.number) else { continue };
            let port = &mut self.ports[port];
            port.guid = end.guid;
            if end.lid.is_unicast() {
                (port.info.lid, port.info.lmc) = (end.lid, end.lmc.min(7));
            }
        }
        if self.nodes[index].is_switch() && given.end_ports.is_empty() {
            self.ports[self.nodes[index].first_port].guid = given.guid;
        }
    }

    /// Puts a node whose links are down into its state after power-on.
    pub fn boot(&mut self, index: NodeIx) {
        let node = &mut self.nodes[index];
        if let Some(switch) = &mut node.switch {
            **switch = Switch { info: switch_info(switch.info.enhanced_port0, node.generation), ..Switch::default() };
        }
        for port in node.ports() {
            let port = &mut self.ports[port];
            let is_sm = port.info.capability_mask & capability::IS_SM;
            port.info = port_info(node, port);
            port.info.capability_mask |= is_sm;
            let speed = port.top_rate.speed;
            port.fdr10_supported = speed == Speed::Fdr10 || speed > Speed::Fdr10 && node.info.has_mellanox_port_info();
            port.fdr10_enabled = port.fdr10_supported;
            (port.counters, port.extras) = (Counters::default(), None);
        }
    }
}

fn switch_info(enhanced_port0: bool, generation: Speed) -> SwitchInfo {
    SwitchInfo {
        linear_cap: Lid::FIRST_MULTICAST.0 as u16,
        multicast_cap: 4096,
        life_time: 19,
        optimized_sl_to_vl: u8::from(generation >= Speed::Fdr10),
        partition_enforcement_cap: 32,
        inbound_enforcement_cap: true,
        outbound_enforcement_cap: true,
        enhanced_port0,
        ..SwitchInfo::default()
    }
}

fn port_info(node: &Node, port: &Port) -> PortInfo {
    let top = port.top_rate;
    let has_2x = top.width == Width::X2 || top.speed >= Speed::Hdr;
    let widths = Width::ALL.into_iter().filter(|&width| width <= top.width && (width != Width::X2 || has_2x));
    let widths = widths.fold(0, |mask, width| mask | width.code());
    let speeds = Speed::ALL.into_iter().filter(|&speed| speed <= top.speed).fold(0, |mask, speed| mask | speed.code());
    let [base, extended, extended2] = split_speeds(speeds);
    let mtu = if node.generation >= Speed::Qdr { Mtu::B4096 } else { Mtu::B2048 };
    let lanes = if node.is_switch() { VirtualLanes::EIGHT } else { VirtualLanes::FOUR };
    let mut info = PortInfo {
        state: PortState::DOWN,
        physical_state: PhysicalState::POLLING,
        link_down_default: PhysicalState::POLLING,
        width_supported: widths,
        width_enabled: widths,
        width_active: Width::X4.code(),
        speed_supported: base,
        speed_enabled: base,
        speed_active: Speed::Sdr.code() as u8,
        ext_speed_supported: extended,
        ext_speed_enabled: extended,
        ext2_speed_supported: extended2,
        ext2_speed_enabled: extended2,
        mtu_cap: mtu,
        neighbor_mtu: mtu,
        vl_cap: lanes,
        operational_vls: lanes,
        vl_arbitration_high_cap: 8,
        vl_arbitration_low_cap: 8,
        ..PortInfo::default()
    };
    if port.number == 0 || !node.is_switch() {
        (info.capability_mask, info.capability_mask2) = capabilities(node);
        info.gid_prefix = Gid::DEFAULT_PREFIX;
        info.guid_cap = if node.is_switch() { 1 } else { 32 };
        (info.response_time, info.subnet_timeout) = (16, 18);
    }
    if let (0, Some(switch)) = (port.number, &node.switch) {
        // Only an enhanced port 0 has a state for the SM to move.
        info.state = if switch.info.enhanced_port0 { PortState::INIT } else { PortState::ACTIVE };
        info.physical_state = PhysicalState::LINK_UP;
        show_rate(&mut info, top);
    }
    info
}

fn capabilities(node: &Node) -> (u32, u16) {
    let mut mask = capability::TRAP | capability::SL_MAPPING | capability::SYSTEM_GUID | capability::CAPABILITY_NOTICE;
    mask |= if node.is_switch() { capability::MULTICAST_TOP } else { capability::CLIENT_REREGISTER };
    let mut mask2 = 0;
    for (since, bits, bits2) in [
        (Speed::Fdr, capability::EXTENDED_SPEEDS, 0),
        (Speed::Hdr, capability::MASK2, capability2::WIDTH_2X | capability2::HDR),
        (Speed::Ndr, 0, capability2::NDR),
        (Speed::Xdr, 0, capability2::EXTENDED_SPEEDS2 | capability2::XDR),
    ] {
        if node.generation >= since {
            (mask, mask2) = (mask | bits, mask2 | bits2);
        }
    }
    if node.info.is_nvidia() && !node.is_switch() {
        mask |= capability::MASK2;
        mask2 |= capability2::VIRTUALIZATION;
    }
    (mask, mask2)
}

/// A mask of [`Speed::code`] as PortInfo's three fields.
fn split_speeds(codes: u16) -> [u8; 3] {
    [0, 4, 8].map(|shift| (codes >> shift & 0xf) as u8)
}

/// Writes the active width and speed. Fields older than the one that counts hold their highest value.
pub fn show_rate(info: &mut PortInfo, rate: Rate) {
    let [base, extended, extended2] = split_speeds(rate.speed.code());
    let [_, ndr, _] = split_speeds(Speed::Ndr.code());
    info.width_active = rate.width.code();
    info.speed_active = if base == 0 { Speed::Qdr.code() as u8 } else { base };
    info.ext_speed_active = if extended2 == 0 { extended } else { ndr };
    info.ext2_speed_active = extended2;
}
