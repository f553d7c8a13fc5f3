//! What a device holds after power-on, and how it shows its rate.

use crate::sim::world::{Counters, Node, NodeIx, Port, PortIx, Switch, World};
use crate::types::{Gid, Mtu, PhysicalState, PortState, Rate, Speed, Width};
use crate::wire::ib::extended_speeds::HAS_PORT_INFO_EXTENDED;
use crate::wire::ib::port_info::{PortInfo, SpeedFields, VirtualLanes, capability, capability2};
use crate::wire::ib::smp::SwitchInfo;

/// Room for every unicast LID.
const LINEAR_TABLE_SIZE: u16 = 0xc000;
const MULTICAST_TABLE_SIZE: u16 = 4096;
const ARBITRATION_ENTRIES: u8 = 8;

impl World {
    /// Puts a node whose links are down into its state after power-on: no LIDs, no keys and empty tables.
    pub fn boot(&mut self, index: NodeIx) {
        let node = &mut self.nodes[index];
        if let Some(switch) = &mut node.switch {
            **switch = Switch { info: switch_info(switch.info.enhanced_port0, node.generation), ..Switch::default() };
        }
        for port in node.ports() {
            let port = &mut self.ports[port];
            // The mark belongs to a client, which is still attached.
            let sm_mark = port.info.capability_mask & capability::IS_SM;
            port.info = port_info(node, port);
            port.info.capability_mask |= sm_mark;
            let speed = port.top_rate.speed;
            port.fdr10_supported =
                speed == Speed::Fdr10 || (speed > Speed::Fdr10 && node.info.has_mellanox_port_info());
            port.fdr10_enabled = port.fdr10_supported;
            port.counters = Counters::default();
            port.extras = None;
        }
        if self.is_omni_path() {
            self.boot_omni_path(index);
        }
    }

    /// Writes a port's active width and speed.
    pub fn show_rate(&mut self, port: PortIx, rate: Rate) {
        if matches!(rate.speed, Speed::Unknown(code) if SpeedFields::unpack(code).extended2 != 0) {
            // A device that trained at such a speed must have the field that shows it.
            let end = self.end_port(port);
            let masks = &mut self.ports[end].info;
            masks.capability_mask |= capability::EXTENDED_SPEEDS | capability::MASK2;
            masks.capability_mask2 |= capability2::EXTENDED_SPEEDS2;
        }
        set_active_rate(&mut self.ports[port].info, rate);
    }
}

/// The fields that are older than the one that counts hold their highest value.
fn set_active_rate(info: &mut PortInfo, rate: Rate) {
    let speed = SpeedFields::of(rate.speed);
    info.width_active = rate.width.code();
    info.speed_active = if speed.base == 0 { SpeedFields::of(Speed::Qdr).base } else { speed.base };
    info.ext_speed_active = if speed.extended2 == 0 { speed.extended } else { SpeedFields::of(Speed::Ndr).extended };
    info.ext2_speed_active = speed.extended2;
}

fn switch_info(enhanced_port0: bool, generation: Speed) -> SwitchInfo {
    SwitchInfo {
        linear_cap: LINEAR_TABLE_SIZE,
        multicast_cap: MULTICAST_TABLE_SIZE,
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
    let widths = supported_widths(port.top_rate);
    let speeds = supported_speeds(port.top_rate.speed);
    let mtu = if node.generation >= Speed::Qdr { Mtu::B4096 } else { Mtu::B2048 };
    let vls = if node.is_switch() { VirtualLanes::EIGHT } else { VirtualLanes::FOUR };
    let mut info = PortInfo {
        state: PortState::DOWN,
        physical_state: PhysicalState::POLLING,
        link_down_default: PhysicalState::POLLING,
        width_supported: widths,
        width_enabled: widths,
        width_active: Width::X4.code(),
        speed_supported: speeds.base,
        speed_enabled: speeds.base,
        speed_active: SpeedFields::of(Speed::Sdr).base,
        ext_speed_supported: speeds.extended,
        ext_speed_enabled: speeds.extended,
        ext2_speed_supported: speeds.extended2,
        ext2_speed_enabled: speeds.extended2,
        mtu_cap: mtu,
        neighbor_mtu: mtu,
        vl_cap: vls,
        operational_vls: vls,
        vl_arbitration_high_cap: ARBITRATION_ENTRIES,
        vl_arbitration_low_cap: ARBITRATION_ENTRIES,
        ..PortInfo::default()
    };
    let is_end_port = port.number == 0 || !node.is_switch();
    if is_end_port {
        announce_capabilities(node, &mut info);
        info.gid_prefix = Gid::DEFAULT_PREFIX;
        info.guid_cap = if node.is_switch() { 1 } else { 32 };
        // Both are exponents: 4.096 µs times 2 to this power.
        info.response_time = 16;
        info.subnet_timeout = 18;
    }
    if is_end_port && let Some(switch) = &node.switch {
        // Only an enhanced port 0 has a state for the SM to move.
        info.state = if switch.info.enhanced_port0 { PortState::INIT } else { PortState::ACTIVE };
        info.physical_state = PhysicalState::LINK_UP;
        set_active_rate(&mut info, port.top_rate);
    }
    info
}

/// Every width up to the port's own, except that 2x came only with HDR.
fn supported_widths(top: Rate) -> u8 {
    let has_2x = top.width == Width::X2 || top.speed >= Speed::Hdr;
    let mut mask = 0;
    for width in Width::INFINIBAND {
        if width <= top.width && (width != Width::X2 || has_2x) {
            mask |= width.code();
        }
    }
    mask
}

fn supported_speeds(top: Speed) -> SpeedFields {
    let speeds = Speed::INFINIBAND.into_iter().filter(|&speed| speed <= top);
    SpeedFields::unpack(speeds.fold(0, |mask, speed| mask | speed.code()))
}

fn announce_capabilities(node: &Node, info: &mut PortInfo) {
    let mut mask = capability::TRAP | capability::SL_MAPPING | capability::SYSTEM_GUID | capability::CAPABILITY_NOTICE;
    let mut mask2 = 0;
    mask |= if node.is_switch() { capability::MULTICAST_TOP } else { capability::CLIENT_REREGISTER };
    if node.generation >= Speed::Fdr {
        mask |= capability::EXTENDED_SPEEDS;
    }
    if node.generation >= Speed::Edr {
        mask2 |= HAS_PORT_INFO_EXTENDED;
    }
    if node.generation >= Speed::Hdr {
        mask2 |= capability2::WIDTH_2X | capability2::HDR;
    }
    if node.generation >= Speed::Ndr {
        mask2 |= capability2::NDR;
    }
    if node.generation >= Speed::Xdr {
        mask2 |= capability2::EXTENDED_SPEEDS2 | capability2::XDR;
    }
    if node.info.is_nvidia() && !node.is_switch() {
        mask2 |= capability2::VIRTUALIZATION;
    }
    if mask2 != 0 {
        mask |= capability::MASK2;
    }
    info.capability_mask = mask;
    info.capability_mask2 = mask2;
}
