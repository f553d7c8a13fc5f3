//! Subnet management packets (`struct opa_smp` in the kernel's `opa_smi.h`), and the attributes that describe a node
//! (`stl_sm_types.h`).

use super::lids::{PERMISSIVE, SHORT_PERMISSIVE};
use super::mad::{self, padded};
use crate::types::{DirectedRoute, Guid, Key, Lid, NodeType, PortNumber, SmState};
pub use crate::wire::ib::smp::{NodeDescription, SmControl, Target};
use crate::wire::layout::{catalogue, layout};
use crate::wire::mad::{Class, Header, Method, OPA_MAD_SIZE};
use crate::wire::{Layout, WireError};

/// Where the parts of an SMP start, in bytes.
pub const LID_ROUTED_DATA: usize = 32;
pub const INITIAL_PATH: usize = 40;
pub const RETURN_PATH: usize = 104;
pub const DIRECTED_DATA: usize = 176;

/// The most data that an SMP holds however it is routed.
pub const MOST_DATA: usize = OPA_MAD_SIZE - DIRECTED_DATA;

pub fn data_offset(class: Class) -> usize {
    if class == Class::DIRECTED { DIRECTED_DATA } else { LID_ROUTED_DATA }
}

/// The data of an SMP.
pub fn data(mad: &[u8]) -> Result<&[u8], WireError> {
    Ok(mad.get(data_offset(Header::decode(mad)?.class)..).unwrap_or_default())
}

/// The LID that the packet is addressed to. The kernel's interface has 16 bits for the permissive one.
pub fn destination(target: &Target) -> Lid {
    match *target {
        Target::Directed(_) => SHORT_PERMISSIVE,
        Target::Lid(lid) | Target::Mixed { via: lid, .. } => lid,
    }
}

/// A whole request. It is no longer than its data needs.
pub fn request(target: &Target, method: Method, attribute: u16, modifier: u32, m_key: Key, data: &[u8]) -> Vec<u8> {
    let directions: Option<(Lid, &DirectedRoute)> = match target {
        Target::Lid(_) => None,
        Target::Directed(route) => Some((PERMISSIVE, route)),
        Target::Mixed { from, route, .. } => Some((*from, route)),
    };
    let class = if directions.is_some() { Class::DIRECTED } else { Class::SUBNET };
    let mut header = mad::request(class, method, attribute, modifier);
    // The kernel takes no MAD that ends before an RMPP header would (`ib_umad_write`).
    let mut mad = vec![0; data_offset(class) + padded(data.len().max(1))];
    if let Some((dr_slid, route)) = directions {
        header.hop_count = route.hops();
        DirectedHeader { dr_slid, dr_dlid: PERMISSIVE }.encode(&mut mad);
        // Hops count from 1.
        mad[INITIAL_PATH + 1..][..route.ports().len()].copy_from_slice(route.ports());
    }
    header.encode(&mut mad);
    SmpHeader { m_key }.encode(&mut mad);
    mad[data_offset(class)..][..data.len()].copy_from_slice(data);
    mad
}

layout! {
    /// What follows the common header, on InfiniBand too. Offsets count from the start of the MAD.
    pub struct SmpHeader[32] {
        m_key: Key = (192, 64),
    }

    /// What follows that in a directed SMP.
    pub struct DirectedHeader[40] {
        dr_slid: Lid = (256, 32),
        dr_dlid: Lid = (288, 32),
    }

    pub struct NodeInfo[44] = 0x0011 {
        base_version: u8 = (0, 8).mask(0),
        class_version: u8 = (8, 8).mask(1),
        node_type: NodeType = (16, 8).mask(2),
        num_ports: u8 = (24, 8).mask(3),
        system_guid: Guid = (64, 64).mask(5),
        node_guid: Guid = (128, 64).mask(6),
        port_guid: Guid = (192, 64).mask(7),
        partition_cap: u16 = (256, 16).mask(8),
        device_id: u16 = (272, 16).hex().mask(9),
        revision: u32 = (288, 32).hex().mask(10),
        /// The port by which the request came in.
        local_port: PortNumber = (320, 8).mask(11),
        vendor_id: u32 = (328, 24).hex().mask(12),
    }

    pub struct SwitchInfo[84] = 0x0012 {
        linear_cap: u32 = (0, 32),
        port_group_table_cap: u32 = (32, 32),
        multicast_cap: u32 = (64, 32),
        linear_top: Lid = (96, 32),
        multicast_top: Lid = (128, 32).hex(),
        collective_cap: u32 = (160, 32),
        collective_top: Lid = (192, 32).hex(),
        ipv6_address: crate::types::Gid = (256, 128),
        ipv4_address: [u8; 4] = (384, 32),
        life_time: u8 = (536, 5),
        /// Set by the switch when a port goes up or down. Writing 1 clears it.
        port_state_change: bool = (541, 1),
        partition_enforcement_cap: u16 = (560, 16),
        port_group_cap: u8 = (576, 8),
        port_group_top: u8 = (584, 8),
        routing_mode_supported: u8 = (592, 8),
        routing_mode_enabled: u8 = (600, 8),
        enhanced_port0: bool = (612, 1),
        collective_mask: u8 = (618, 3),
        multicast_mask: u8 = (621, 3),
        adaptive_routing: bool = (624, 1),
        adaptive_routing_settings: u16 = (625, 15).hex(),
        capability_mask: u16 = (640, 16).hex(),
        collective_capability_mask: u16 = (656, 16).hex(),
    }

    pub struct SmInfo[26] = 0x0020 {
        guid: Guid = (0, 64).mask(0),
        sm_key: Key = (64, 64).mask(1),
        activity_count: u32 = (128, 32).mask(2),
        /// The seconds for which it has been in its state.
        elapsed_time: u32 = (160, 32).mask(3),
        priority: u8 = (192, 4).mask(4),
        elevated_priority: u8 = (196, 4).mask(5),
        initial_priority: u8 = (200, 4).mask(6),
        state: SmState = (204, 4).mask(7),
    }

    /// The modifier holds a count of ports, and the first.
    pub struct LedInfo[8] = 0x0031 {
        beacon: bool = (0, 1),
    }

    /// The start of one part of an Aggregate, whose modifier counts the parts. Room for the part's data follows it.
    pub struct Aggregate[8] = 0x0080 {
        part_attribute: u16 = (0, 16).hex(),
        /// Set in the part at which the agent stopped.
        failed: bool = (16, 1),
        /// In words of 8 bytes.
        length: u8 = (25, 7),
        part_modifier: u32 = (32, 32).hex(),
    }
}

impl NodeInfo {
    pub const INTEL: u32 = 0x00_1175;
}

impl SwitchInfo {
    pub const LINEAR_ROUTING: u8 = 1;
}

impl Aggregate {
    /// `subn_get_opa_aggregate` in hfi1.
    pub const MOST_PARTS: u8 = 117;

    /// Appends a part to the data of a request.
    pub fn push(parts: &mut Vec<u8>, attribute: u16, modifier: u32, data: &[u8]) {
        let length = u8::try_from(padded(data.len()) / 8).unwrap_or(u8::MAX);
        parts.extend(Self { part_attribute: attribute, failed: false, length, part_modifier: modifier }.to_bytes());
        parts.extend(data);
        parts.resize(padded(parts.len()), 0);
    }

    /// Each part with its data, as far as the parts are whole.
    pub fn parts(mut data: &[u8], modifier: u32) -> impl Iterator<Item = (Self, &[u8])> {
        (0..mad::port_in(modifier)).map_while(move |_| {
            let part = Self::decode(data).ok()?;
            let (own, rest) = data[Self::SIZE..].split_at_checked(usize::from(part.length) * 8)?;
            data = rest;
            Some((part, own))
        })
    }
}

catalogue!(
    super::notice::Notice,
    NodeDescription,
    NodeInfo,
    SwitchInfo,
    super::port_info::PortInfo,
    super::port_info::PortStateInfo,
    super::tables::PKeyTable,
    super::tables::SlToScTable,
    super::tables::ScToSlTable,
    super::tables::ScToScTable,
    super::tables::ScToScMultiSet,
    super::tables::ScToVlrTable,
    super::tables::ScToVltTable,
    super::tables::ScToVlntTable,
    super::tables::VlArbitrationTable,
    super::tables::BufferControlTable,
    super::tables::LinearForwardingTable,
    super::tables::MulticastForwardingTable,
    super::cable::CableInfo,
    SmInfo,
    LedInfo,
    Aggregate,
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Attribute;

    #[test]
    fn a_directed_request_has_32_bit_lids_and_its_path_before_its_data() {
        let target = Target::Mixed { from: Lid(0x1_0005), via: Lid(9), route: DirectedRoute::new(&[3, 17]).unwrap() };
        let mad = request(&target, Method::SET, NodeInfo::ID, 0, Key(0x1122), &[0xaa]);
        assert_eq!(mad[..8], [0x80, 0x81, 0x80, 0x02, 0, 0, 0, 2]);
        assert_eq!(mad[30..44], [0x11, 0x22, 0, 1, 0, 5, 0xff, 0xff, 0xff, 0xff, 0, 3, 17, 0]);
        assert_eq!(mad[176..], [0xaa, 0, 0, 0, 0, 0, 0, 0]);
    }

    #[test]
    fn the_parts_of_an_aggregate_are_padded_and_end_where_the_data_does() {
        let mut data = Vec::new();
        Aggregate::push(&mut data, 0x17, 0x0100_0002, &[7; 9]);
        assert_eq!(data[..8], [0, 0x17, 0, 2, 1, 0, 0, 2]);
        assert_eq!(Aggregate::parts(&data, 5).map(|(_, own)| own.len()).collect::<Vec<_>>(), [16]);
        assert_eq!(Aggregate::parts(&data[..20], 1).count(), 0);
    }
}
