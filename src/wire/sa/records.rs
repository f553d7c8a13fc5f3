//! The records that describe the fabric. Most are an SMP attribute behind the address that it was read from.

use crate::types::{Guid, Lid, PKey, PortNumber};
use crate::wire::field::{Kind, Rule};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{NO_ROUTE, NodeDescription, NodeInfo, SmInfo, SwitchInfo};
use crate::wire::layout::layout;

/// The bits of a GUIDInfoRecord's component mask.
pub mod guid_info_bit {
    pub const LID: u8 = 0;
    pub const BLOCK: u8 = 1;
    /// The other seven follow.
    pub const FIRST_GUID: u8 = 4;
}

layout! {
    /// One for each end port.
    pub struct NodeRecord[108] = 0x0011 {
        lid: Lid = (0, 16).mask(0),
        info: NodeInfo = (32, 320).mask(2),
        description: NodeDescription = (352, 512).mask(14),
    }

    pub struct PortInfoRecord[68] = 0x0012 {
        /// On a switch, the LID of port 0.
        end_port_lid: Lid = (0, 16).mask(0),
        port: PortNumber = (16, 8).mask(1),
        options: u8 = (24, 8).hex().mask(2).rule(Rule::Special),
        info: PortInfo = (32, 512).mask(3),
    }

    pub struct SlToVlRecord[16] = 0x0013 {
        lid: Lid = (0, 16).mask(0),
        in_port: PortNumber = (16, 8).mask(1),
        out_port: PortNumber = (24, 8).mask(2),
        vls: [u8; 16] = (64, 64),
    }

    pub struct SwitchInfoRecord[24] = 0x0014 {
        lid: Lid = (0, 16).mask(0),
        info: SwitchInfo = (32, 160).mask(2),
    }

    /// The exit ports of the 64 LIDs from `64 * block` on.
    pub struct LinearForwardingRecord[72] = 0x0015 {
        lid: Lid = (0, 16).mask(0),
        block: u16 = (16, 16).mask(1),
        ports: [PortNumber; 64] = (64, 512),
    }

    /// For 32 multicast LIDs, a mask of the 16 ports from `16 * position` on.
    pub struct MulticastForwardingRecord[72] = 0x0017 {
        lid: Lid = (0, 16).mask(0),
        position: u8 = (16, 4).mask(1),
        block: u16 = (23, 9).mask(3),
        port_masks: [u16; 32] = (64, 512).kind(Kind::HexList(16)),
    }

    pub struct SmInfoRecord[25] = 0x0018 {
        lid: Lid = (0, 16).mask(0),
        info: SmInfo = (32, 168).mask(2),
    }

    /// One for each direction of a cable.
    pub struct LinkRecord[6] = 0x0020 {
        from_lid: Lid = (0, 16).mask(0),
        from_port: PortNumber = (16, 8).mask(1),
        to_port: PortNumber = (24, 8).mask(2),
        to_lid: Lid = (32, 16).mask(3),
    }

    pub struct GuidInfoRecord[72] = 0x0030 {
        lid: Lid = (0, 16).mask(guid_info_bit::LID),
        block: u8 = (16, 8).mask(guid_info_bit::BLOCK),
        guids: [Guid; 8] = (64, 512).kind(Kind::HexList(64)).mask(guid_info_bit::FIRST_GUID),
    }

    pub struct PKeyTableRecord[72] = 0x0033 {
        lid: Lid = (0, 16).mask(0),
        block: u16 = (16, 16).mask(1),
        port: PortNumber = (32, 8).mask(2),
        pkeys: [PKey; 32] = (64, 512).kind(Kind::HexList(16)),
    }

    pub struct VlArbitrationRecord[72] = 0x0036 {
        lid: Lid = (0, 16).mask(0),
        port: PortNumber = (16, 8).mask(1),
        /// 1 and 2 are low priority, 3 and 4 high.
        block: u8 = (24, 8).mask(2),
        /// The VL in the high byte, its weight in the low one.
        entries: [u16; 32] = (64, 512).kind(Kind::HexList(16)),
    }
}

impl LinearForwardingRecord {
    pub const LIDS: usize = 64;

    /// The LIDs past the end of `exits` have no route.
    pub fn new(lid: Lid, block: u16, exits: &[PortNumber]) -> Self {
        let ports = std::array::from_fn(|i| exits.get(i).copied().unwrap_or(NO_ROUTE));
        Self { lid, block, ports }
    }
}

impl GuidInfoRecord {
    pub const GUIDS: u16 = 8;

    /// The place of its first GUID in the port's table.
    pub fn first_index(&self) -> u16 {
        u16::from(self.block) * Self::GUIDS
    }
}

impl PortInfoRecord {
    /// The bit of `options` by which a requester says that it knows extended speeds.
    pub const KNOWS_EXTENDED_SPEEDS: u8 = 0x80;
    /// The bit of the modifier that asks for ports with all of the given capabilities, whatever else they have.
    pub const MATCH_CAPABILITY_BITS: u32 = 1 << 31;
}
