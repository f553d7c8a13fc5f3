//! What an Omni-Path device is, and what it holds after power-on.

use crate::sim::world::{CableIx, NodeIx, OmniPathPort, OmniPathSwitch, PortIx, World};
use crate::types::{Guid, Lid, LinkDownReason, Mtu, NodeType, PKey, PortNumber, Rate, Speed, Width};
use crate::wire::Attribute;
use crate::wire::ib::port_info::VirtualLanes;
use crate::wire::mad::base_version;
use crate::wire::opa::mad::CLASS_VERSION;
use crate::wire::opa::port_info::{
    MANAGEMENT_VL, PortInfo, capability, capability3, packet_format, port_type, speed_bit, width_bit,
};
use crate::wire::opa::smp::{NodeInfo, SwitchInfo};
use crate::wire::opa::tables::BufferControlTable;

/// The device ids of the 100 series.
const HFI: u16 = 0x24f0;
const SWITCH: u16 = 0x2718;
const HFI_PKEYS: u16 = 16;
const SWITCH_PKEYS: u16 = 32;
const MULTICAST_TABLE_SIZE: u16 = 8192;

/// The partition of applications, then limited and full membership of the management partition. An HFI adds the last
/// when its neighbour allows it (`add_full_mgmt_pkey` in hfi1), as every port here does.
const FACTORY_PKEYS: [PKey; 3] = [PKey(0x8001), PKey(0x7fff), PKey::DEFAULT];

impl World {
    /// Turns a node of the topology into a switch or an HFI, whatever its make was. Omni-Path has no routers.
    pub fn make_omni_path(&mut self, index: NodeIx) {
        let node = &mut self.nodes[index];
        let is_switch = node.is_switch();
        let info = &mut node.info;
        info.base_version = base_version::OMNI_PATH;
        info.class_version = CLASS_VERSION;
        info.node_type = if is_switch { NodeType::SWITCH } else { NodeType::CA };
        info.vendor_id = NodeInfo::INTEL;
        info.device_id = if is_switch { SWITCH } else { HFI };
        info.partition_cap = if is_switch { SWITCH_PKEYS } else { HFI_PKEYS };
        info.revision = 0x11;
        for port in node.ports() {
            let port = &mut self.ports[port];
            port.top_rate = Rate { width: Width::X4, speed: Speed::Opa25 };
            port.guid = if is_switch { node.guid } else { hfi_port_guid(node.guid, port.number) };
        }
    }

    /// Follows [`Self::boot`], and changes what differs from InfiniBand.
    pub fn boot_omni_path(&mut self, index: NodeIx) {
        let node = &mut self.nodes[index];
        let is_switch = node.is_switch();
        if let Some(switch) = &mut node.switch {
            switch.info.multicast_cap = MULTICAST_TABLE_SIZE;
            let info = SwitchInfo {
                routing_mode_supported: SwitchInfo::LINEAR_ROUTING,
                routing_mode_enabled: SwitchInfo::LINEAR_ROUTING,
                ..SwitchInfo::default()
            };
            switch.omni_path = Some(Box::new(OmniPathSwitch { info, sc_to_sc: Vec::new() }));
        }
        for port in node.ports() {
            let port = &mut self.ports[port];
            port.info.capability_mask &= capability::IS_SM;
            if port.number == 0 || !is_switch {
                port.info.capability_mask |= capability::CAPABILITY_NOTICE;
            }
            if !is_switch {
                port.info.capability_mask |= capability::AUTOMATIC_MIGRATION | capability::CONNECTION_MANAGEMENT;
            }
            port.info.mtu_cap = if port.number == 0 { Mtu::B2048 } else { Mtu::B10240 };
            port.info.vl_cap = VirtualLanes::EIGHT;
            port.extras_mut().pkeys = Some(FACTORY_PKEYS.to_vec());
            let info = port_info(is_switch, port.number == 0);
            port.omni_path = Some(Box::new(OmniPathPort { info, ..OmniPathPort::default() }));
        }
    }

    /// A link that has gone down has to be configured anew, and its ends remember why.
    pub fn note_link_loss(&mut self, index: CableIx) {
        let cable = &self.cables[index];
        let [near, far] = cable.ends;
        match cable.ends.into_iter().find(|&end| !self.node_of(end).powered) {
            Some(end) => self.give_down_reason(end, LinkDownReason::REBOOT),
            None if cable.plugged => self.give_down_reason(near, LinkDownReason::UNKNOWN),
            None => {
                for end in [near, far] {
                    let info = &mut self.omni_path_port_mut(end).info;
                    info.link_down_reason = LinkDownReason::NO_CABLE;
                    info.neighbor_link_down_reason = LinkDownReason::NONE;
                }
            }
        }
        for end in [near, far] {
            let own = self.omni_path_port_mut(end);
            own.info.states.configuration_started = false;
            own.info.lid = Lid::NONE;
            own.info.lmc = 0;
            // The credits were those of the neighbour's buffer.
            own.tables.retain(|id, _| id.attribute != BufferControlTable::ID);
        }
    }

    /// The port that takes a link down tells its neighbour why.
    pub(super) fn give_down_reason(&mut self, port: PortIx, reason: LinkDownReason) {
        let Some(cable) = self.ports[port].cable else { return };
        let far = self.cables[cable].other_end(port);
        for (end, own, neighbor) in [(port, reason, LinkDownReason::NONE), (far, LinkDownReason::NONE, reason)] {
            let info = &mut self.omni_path_port_mut(end).info;
            info.link_down_reason = own;
            info.neighbor_link_down_reason = neighbor;
        }
    }

    pub(super) fn omni_path_port_mut(&mut self, port: PortIx) -> &mut OmniPathPort {
        self.ports[port].omni_path.get_or_insert_default()
    }
}

/// opa-fm quarantines an HFI whose port has any other (`NodeGUIDtoPortGUID` in `stl_helper.h`).
fn hfi_port_guid(node: Guid, number: PortNumber) -> Guid {
    const SHIFT: u32 = 30;
    Guid(node.0 & !(3 << SHIFT) ^ u64::from(number - 1) << SHIFT)
}

fn port_info(is_on_switch: bool, is_port0: bool) -> PortInfo {
    const OMNI_PATH_LINK_MODE: u8 = 4;
    const ALL_WIDTHS: u16 = 0xf;
    let speeds = speed_bit(Speed::Opa12) | speed_bit(Speed::Opa25);
    let mut info = PortInfo {
        vl_arbitration_high_cap: 16,
        vl_arbitration_low_cap: 16,
        port_type: if is_port0 { port_type::FIXED } else { port_type::STANDARD },
        operational_vls: 8,
        sa_qp: 1,
        speed_supported: speeds,
        speed_enabled: speeds,
        width_supported: ALL_WIDTHS,
        width_enabled: width_bit(Width::X4),
        downgrade_supported: ALL_WIDTHS,
        downgrade_enabled: ALL_WIDTHS,
        link_mode_supported: OMNI_PATH_LINK_MODE,
        link_mode_enabled: OMNI_PATH_LINK_MODE,
        link_mode_active: OMNI_PATH_LINK_MODE,
        // CRCs of 14 and 16 bits, with the first in use.
        crc_mode_supported: 3,
        crc_mode_enabled: 3,
        crc_mode_active: 1,
        packet_formats_supported: packet_format::B9 | packet_format::B16,
        packet_formats_enabled: packet_format::B9,
        flit_distance_supported: 1,
        flit_distance_enabled: 1,
        // In units of 64 bytes: two SMPs for VL15, out of 136 KiB.
        buffer_alloc: 3,
        vl15_init: 0x110,
        buffer_space: 0x880,
        replay_depth: 0x8010,
        capability_mask3: capability3::SHARED_SPACE | if is_on_switch { capability3::ASYNC_SC_TO_VL } else { 0 },
        response_time: 8,
        ..PortInfo::default()
    };
    info.neighbor_mtu[usize::from(MANAGEMENT_VL)] = Mtu::B2048;
    info
}
