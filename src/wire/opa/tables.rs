//! The tables of ports and switches (`stl_sm_types.h`). One SMP may hold several blocks, which its modifier counts.

use super::mad::{PortMask, with_count};
use crate::types::PortNumber;
use crate::wire::field::Kind;
pub use crate::wire::ib::smp::{LinearForwardingTable, NO_ROUTE, PKeyTable};
use crate::wire::layout::layout;

/// In the modifier of a table that each port has: the first port that is named, and all above it.
pub const ALL_PORTS: u32 = 0x100;
/// In that of SC to VLt: the link may be past Init.
pub const ASYNCHRONOUS: u32 = 0x1000;

/// The SC of SMPs. A service level that is mapped to it, or an SC that is mapped to VL15, carries no data.
pub const MANAGEMENT_SC: u8 = 15;

layout! {
    /// Of an end port: the service channel on which each service level leaves.
    pub struct SlToScTable[32] = 0x0017 {
        scs: [u8; 32] = (0, 256),
    }

    /// The modifier holds a section in bits 16 to 23, and the port below.
    pub struct VlArbitrationTable[256] = 0x0018 {
        /// The VL in the high byte, its weight in the low one.
        entries: [u16; 128] = (0, 2048).kind(Kind::HexList(16)),
    }

    /// For 8 multicast LIDs, a mask of 64 ports.
    pub struct MulticastForwardingTable[64] = 0x001b {
        port_masks: [u64; 8] = (0, 512).kind(Kind::HexList(64)),
    }

    /// Of a switch. The modifier holds the input port in bits 8 to 15, and the output port below.
    pub struct ScToScTable[32] = 0x0081 {
        scs: [u8; 32] = (0, 256),
    }

    pub struct ScToSlTable[32] = 0x0082 {
        sls: [u8; 32] = (0, 256),
    }

    /// The VL on which each SC is received.
    pub struct ScToVlrTable[32] = 0x0083 {
        vls: [u8; 32] = (0, 256),
    }

    /// The VL on which each SC is sent.
    pub struct ScToVltTable[32] = 0x0084 {
        vls: [u8; 32] = (0, 256),
    }

    /// The VL on which the neighbour sends each SC, and so the one whose credits are returned.
    pub struct ScToVlntTable[32] = 0x0085 {
        vls: [u8; 32] = (0, 256),
    }

    /// How a port shares out its neighbour's buffer, in the neighbour's units.
    pub struct BufferControlTable[132] = 0x008a {
        overall_shared_limit: u16 = (16, 16),
        /// For each VL its dedicated limit, then its shared limit.
        limits: [u16; 64] = (32, 1024).kind(Kind::HexList(16)),
    }

    /// One [`ScToScTable`] for many pairs of ports. It can only be set.
    pub struct ScToScMultiSet[96] = 0x0094 {
        inputs: [u64; 4] = (0, 256).kind(Kind::HexList(64)),
        outputs: [u64; 4] = (256, 256).kind(Kind::HexList(64)),
        scs: [u8; 32] = (512, 256),
    }
}

/// The attributes that fabtop's simulator keeps without looking into them.
pub mod id {
    pub const PORT_GROUP_FORWARDING_TABLE: u16 = 0x0088;
    pub const PORT_GROUP_TABLE: u16 = 0x0089;
    pub const CONGESTION_INFO: u16 = 0x008b;
    /// Reading either log empties it (`__subn_get_opa_hfi1_cong_log` in hfi1).
    pub const SWITCH_CONGESTION_LOG: u16 = 0x008c;
    pub const SWITCH_CONGESTION_SETTING: u16 = 0x008d;
    pub const SWITCH_PORT_CONGESTION_SETTING: u16 = 0x008e;
    pub const HFI_CONGESTION_LOG: u16 = 0x008f;
    pub const HFI_CONGESTION_SETTING: u16 = 0x0090;
    pub const HFI_CONGESTION_TABLE: u16 = 0x0091;
}

/// Only a switch's modifier names a port.
pub fn pkey_modifier(switch_port: PortNumber, first_block: u16, count: u8) -> u32 {
    with_count(count) | u32::from(switch_port) << 16 | u32::from(first_block)
}

impl VlArbitrationTable {
    pub const LOW: u8 = 0;
    pub const HIGH: u8 = 1;
    /// The other two are for preemption.
    pub const SECTIONS: u8 = 4;

    pub fn modifier(port: PortNumber, section: u8) -> u32 {
        with_count(1) | u32::from(section) << 16 | u32::from(port)
    }
}

impl MulticastForwardingTable {
    pub const LIDS: u32 = 8;
    pub const PORTS: u8 = 64;

    /// `position` says which 64 ports.
    pub fn modifier(first_block: u32, position: u8, count: u8) -> u32 {
        with_count(count) | u32::from(position) << 22 | first_block
    }
}

impl ScToScTable {
    /// In the modifier: the port that is named, and all above it.
    pub const ALL_INPUTS: u32 = 1 << 17;
    pub const ALL_OUTPUTS: u32 = 1 << 16;

    pub fn modifier(input: PortNumber, output: PortNumber) -> u32 {
        with_count(1) | u32::from(input) << 8 | u32::from(output)
    }
}

impl ScToScMultiSet {
    pub fn masks(&self) -> [PortMask; 2] {
        [self.inputs, self.outputs].map(|port_mask| PortMask { port_mask })
    }
}

impl BufferControlTable {
    pub fn set_dedicated(&mut self, vl: u8, limit: u16) {
        self.limits[2 * usize::from(vl)] = limit;
    }

    pub fn has_credits(&self, vl: u8) -> bool {
        let vl = usize::from(vl);
        self.limits[2 * vl] > 0 || self.limits[2 * vl + 1].min(self.overall_shared_limit) > 0
    }
}
