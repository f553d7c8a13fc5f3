//! Subnet management packets (SMPs) and their attributes. PortInfo has a file of its own.
//!
//! The packet is `struct ib_smp` in the kernel's `ib_smi.h`. The attributes are as in libibmad's `fields.c`, and their
//! mask bits as in OpenSM's `ib_types.h`.

use crate::types::codes::codes;
use crate::types::{DirectedRoute, Guid, Key, Lid, Name, NodeType, PKey, PortNumber, SmState};
use crate::wire::field::Kind;
use crate::wire::ib::lids::LidRanges;
use crate::wire::layout::{catalogue, layout};
use crate::wire::mad::{Class, Header, Method};
use crate::wire::{Attribute, Layout};

/// Where the parts of an SMP start, in bytes.
pub const HOP_POINTER: usize = 6;
pub const DATA: usize = 64;
pub const INITIAL_PATH: usize = 128;
pub const RETURN_PATH: usize = 192;

pub const DATA_SIZE: usize = 64;

/// The entry of a forwarding table that drops the packet.
pub const NO_ROUTE: PortNumber = 255;

/// How an SMP finds its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Directed(DirectedRoute),
    Lid(Lid),
    /// By LID from our port `from` to the switch `via`, and directed from there.
    Mixed {
        from: Lid,
        via: Lid,
        route: DirectedRoute,
    },
}

impl From<DirectedRoute> for Target {
    fn from(route: DirectedRoute) -> Self {
        Self::Directed(route)
    }
}

impl From<Lid> for Target {
    fn from(lid: Lid) -> Self {
        Self::Lid(lid)
    }
}

impl Target {
    /// The LID that the packet is addressed to.
    pub fn lid(&self) -> Lid {
        match *self {
            Self::Directed(_) => Lid::PERMISSIVE,
            Self::Lid(lid) | Self::Mixed { via: lid, .. } => lid,
        }
    }

    /// A whole request. A Get may leave the value out.
    pub fn request<A: Attribute>(&self, method: Method, modifier: u32, m_key: Key, value: Option<&A>) -> Vec<u8> {
        let mut mad = self.blank_request(method, A::ID, modifier, m_key);
        if let Some(value) = value {
            value.encode(&mut mad[DATA..]);
        }
        mad
    }

    /// A request whose data is all zeros.
    pub fn blank_request(&self, method: Method, attribute: u16, modifier: u32, m_key: Key) -> Vec<u8> {
        let header = Header { attribute, ..Header::request::<NodeInfo>(Class::SUBNET, method, modifier) };
        match self {
            Self::Lid(_) => lid_routed(header, m_key),
            Self::Directed(route) => directed(header, m_key, Lid::PERMISSIVE, route),
            Self::Mixed { from, route, .. } => directed(header, m_key, *from, route),
        }
    }
}

fn lid_routed(header: Header, m_key: Key) -> Vec<u8> {
    let mut mad = header.into_mad();
    SmpHeader { m_key, ..SmpHeader::default() }.encode(&mut mad);
    mad
}

/// `dr_slid` is where the reply goes by LID after its directed part, or the permissive LID if it is directed throughout.
fn directed(header: Header, m_key: Key, dr_slid: Lid, route: &DirectedRoute) -> Vec<u8> {
    let mut mad = Header { class: Class::DIRECTED, hop_count: route.hops(), ..header }.into_mad();
    SmpHeader { m_key, dr_slid, dr_dlid: Lid::PERMISSIVE }.encode(&mut mad);
    // Hops count from 1.
    mad[INITIAL_PATH + 1..][..route.ports().len()].copy_from_slice(route.ports());
    mad
}

codes! {
    /// What a Set(SMInfo) asks for, in its modifier.
    pub struct SmControl(u32) {
        HANDOVER = 1 "handover",
        ACKNOWLEDGE = 2 "acknowledge",
        DISABLE = 3 "disable",
        STANDBY = 4 "standby",
        DISCOVER = 5 "discover",
    }
}

layout! {
    /// What follows the common header. Offsets count from the start of the MAD.
    pub struct SmpHeader[36] {
        m_key: Key = (192, 64),
        dr_slid: Lid = (256, 16),
        dr_dlid: Lid = (272, 16),
    }

    pub struct NodeDescription[64] = 0x0010 {
        description: [u8; 64] = (0, 512).kind(Kind::Text).mask(0),
    }

    pub struct NodeInfo[40] = 0x0011 {
        base_version: u8 = (0, 8).mask(0),
        class_version: u8 = (8, 8).mask(1),
        node_type: NodeType = (16, 8).mask(2),
        num_ports: u8 = (24, 8).mask(3),
        system_guid: Guid = (32, 64).mask(4),
        node_guid: Guid = (96, 64).mask(5),
        port_guid: Guid = (160, 64).mask(6),
        partition_cap: u16 = (224, 16).mask(7),
        device_id: u16 = (240, 16).hex().mask(8),
        revision: u32 = (256, 32).hex().mask(9),
        /// The port by which the request came in.
        local_port: PortNumber = (288, 8).mask(10),
        vendor_id: u32 = (296, 24).hex().mask(11),
    }

    pub struct SwitchInfo[20] = 0x0012 {
        linear_cap: u16 = (0, 16).mask(0),
        random_cap: u16 = (16, 16).mask(1),
        multicast_cap: u16 = (32, 16).mask(2),
        linear_top: Lid = (48, 16).mask(3),
        default_port: PortNumber = (64, 8).mask(4),
        default_multicast_primary_port: PortNumber = (72, 8).mask(5),
        default_multicast_other_port: PortNumber = (80, 8).mask(6),
        life_time: u8 = (88, 5).mask(7),
        /// Set by the switch when a port goes up or down. Writing 1 clears it.
        port_state_change: bool = (93, 1).mask(8),
        optimized_sl_to_vl: u8 = (94, 2).mask(9),
        lids_per_port: u16 = (96, 16).mask(10),
        partition_enforcement_cap: u16 = (112, 16).mask(11),
        inbound_enforcement_cap: bool = (128, 1).mask(12),
        outbound_enforcement_cap: bool = (129, 1).mask(13),
        filter_raw_inbound_cap: bool = (130, 1).mask(14),
        filter_raw_outbound_cap: bool = (131, 1).mask(15),
        enhanced_port0: bool = (132, 1).mask(16),
        multicast_top: Lid = (144, 16).mask(19),
    }

    /// The modifier is the block.
    pub struct GuidInfo[64] = 0x0014 {
        guids: [Guid; 8] = (0, 512),
    }

    /// The modifier is the block, with a switch's port number in bits 16 and up.
    pub struct PKeyTable[64] = 0x0016 {
        pkeys: [PKey; 32] = (0, 512),
    }

    /// On a switch the modifier holds the input port in bits 8 to 15, and the output port below.
    pub struct SlToVlTable[8] = 0x0017 {
        vls: [u8; 16] = (0, 64),
    }

    /// The modifier holds the block in bits 16 and up (1 and 2 are low priority, 3 and 4 high), and the port below.
    pub struct VlArbitrationTable[64] = 0x0018 {
        /// The VL in the high byte, its weight in the low one.
        entries: [u16; 32] = (0, 512),
    }

    /// The exit ports of 64 LIDs. The modifier is the block.
    pub struct LinearForwardingTable[64] = 0x0019 {
        ports: [PortNumber; 64] = (0, 512),
    }

    /// For 32 multicast LIDs, a mask of 16 ports. The modifier holds which 16 in bits 28 and up, and the block below.
    pub struct MulticastForwardingTable[64] = 0x001b {
        port_masks: [u16; 32] = (0, 512),
    }

    pub struct SmInfo[21] = 0x0020 {
        guid: Guid = (0, 64).mask(0),
        sm_key: Key = (64, 64).mask(1),
        activity_count: u32 = (128, 32).mask(2),
        priority: u8 = (160, 4).mask(3),
        state: SmState = (164, 4).mask(4),
    }

    /// Mellanox's own attribute, and the only place where FDR10 shows: bit 0 of each speed.
    pub struct MellanoxPortInfo[16] = 0xff90 {
        state_change_enable: u8 = (24, 8),
        speed_supported: u8 = (56, 8).hex(),
        speed_enabled: u8 = (88, 8).hex(),
        speed_active: u8 = (120, 8).hex(),
    }
}

impl NodeDescription {
    /// Text beyond 64 bytes is cut off.
    pub fn new(text: &[u8]) -> Self {
        Self { description: std::array::from_fn(|i| text.get(i).copied().unwrap_or(0)) }
    }

    pub fn name(&self) -> Name {
        Name::from_padded(&self.description)
    }
}

impl NodeInfo {
    /// The vendor id of Mellanox, which NVIDIA's devices still carry.
    pub const NVIDIA: u32 = 0x0002c9;

    /// Whether the attributes in [`super::vendor`] may be asked of it.
    pub fn is_nvidia(&self) -> bool {
        self.vendor_id == Self::NVIDIA
    }

    /// Whether it is a SHARP aggregation node, which sits inside a switch and is no host.
    pub fn is_aggregation_node(&self) -> bool {
        self.node_type == NodeType::CA && self.device_id == 0xcf09
    }

    /// Whether the device is of a family that can run FDR10: SwitchX to Quantum, ConnectX-3 to ConnectX-6
    /// (`is_mlnx_ext_port_info_supported` in OpenSM).
    pub fn has_mellanox_port_info(&self) -> bool {
        matches!(self.device_id, 0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xd2f0 | 0x1003..=0x101b)
    }
}

impl LinearForwardingTable {
    pub const LIDS: usize = 64;
}

impl MulticastForwardingTable {
    pub const LIDS: u32 = 32;
    pub const PORTS: u8 = 16;
}

impl PKeyTable {
    pub const KEYS: usize = 32;

    pub fn modifier(switch_port: PortNumber, block: usize) -> u32 {
        (u32::from(switch_port) << 16) | u32::from(u16::try_from(block).unwrap_or(u16::MAX))
    }
}

catalogue!(
    super::notice::Notice,
    NodeDescription,
    NodeInfo,
    SwitchInfo,
    GuidInfo,
    super::port_info::PortInfo,
    PKeyTable,
    SlToVlTable,
    VlArbitrationTable,
    LinearForwardingTable,
    MulticastForwardingTable,
    SmInfo,
    MellanoxPortInfo,
    super::extended_speeds::PortInfoExtended,
    super::vendor::VendorCapabilities,
    super::vendor::AdaptiveRoutingInfo,
    super::vendor::MellanoxNodeInfo,
    super::vendor::VirtualizationInfo,
);

#[cfg(test)]
mod tests {
    use super::*;

    #[rustfmt::skip]
    const MIXED_REQUEST_BYTES: [u8; 36] = [
        0x01, 0x81, 0x01, 0x01, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
        0x00, 0x11, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88,
        0x00, 0x05, 0xff, 0xff,
    ];

    #[test]
    fn a_mixed_route_names_its_sender_and_counts_hops_from_1() {
        let target = Target::Mixed { from: Lid(5), via: Lid(9), route: DirectedRoute::new(&[3, 17]).unwrap() };
        let mad = target.request::<NodeInfo>(Method::GET, 0, Key(0x1122_3344_5566_7788), None);
        assert_eq!(mad[..36], MIXED_REQUEST_BYTES);
        assert_eq!(mad[INITIAL_PATH..][..4], [0, 3, 17, 0]);
        assert_eq!(target.lid(), Lid(9));
    }
}
