//! The SA's records (`stl_sa_types.h`). Paths keep InfiniBand's layout, and groups and services may.

use super::cable::CableInfo;
use super::mad::ClassPortInfo;
use super::port_info::PortInfo;
use super::smp::{NodeDescription, NodeInfo, SmInfo, SwitchInfo};
use super::tables::{BufferControlTable, MulticastForwardingTable, VlArbitrationTable};
use crate::types::{Gid, Guid, Lid, Mtu, NodeType, PKey, PortNumber};
use crate::wire::field::{Kind, Rule};
use crate::wire::layout::{catalogue, layout};
use crate::wire::sa::{PathRate, Selector};

layout! {
    /// One for each end port.
    pub struct NodeRecord[116] = 0x0011 {
        lid: Lid = (0, 32).mask(0),
        info: NodeInfo = (64, 352).mask(2),
        description: NodeDescription = (416, 512).mask(15),
    }

    /// It ends with room for the last 8 reasons why the link went down, each with its time.
    pub struct PortInfoRecord[378] = 0x0012 {
        /// On a switch, the LID of port 0.
        end_port_lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        info: PortInfo = (64, 1936).mask(3),
    }

    pub struct ScToScRecord[40] = 0x0013 {
        lid: Lid = (0, 32).mask(0),
        in_port: PortNumber = (32, 8).mask(1),
        out_port: PortNumber = (40, 8).mask(2),
        scs: [u8; 32] = (64, 256),
    }

    pub struct SwitchInfoRecord[92] = 0x0014 {
        lid: Lid = (0, 32).mask(0),
        info: SwitchInfo = (64, 672),
    }

    /// The exit ports of the 64 LIDs from `64 * block` on.
    pub struct LinearForwardingRecord[72] = 0x0015 {
        lid: Lid = (0, 32).mask(0),
        block: u32 = (46, 18).mask(2),
        ports: [PortNumber; 64] = (64, 512),
    }

    pub struct MulticastForwardingRecord[72] = 0x0017 {
        lid: Lid = (0, 32).mask(0),
        position: u8 = (32, 2).mask(1),
        block: u32 = (43, 21).mask(3),
        table: MulticastForwardingTable = (64, 512),
    }

    pub struct SmInfoRecord[34] = 0x0018 {
        lid: Lid = (0, 32).mask(0),
        info: SmInfo = (64, 208).mask(2),
    }

    /// One for each direction of a cable.
    pub struct LinkRecord[12] = 0x0020 {
        from_lid: Lid = (0, 32).mask(0),
        from_port: PortNumber = (32, 8).mask(1),
        to_port: PortNumber = (40, 8).mask(2),
        to_lid: Lid = (64, 32).mask(4),
    }

    pub struct PKeyTableRecord[72] = 0x0033 {
        lid: Lid = (0, 32).mask(0),
        block: u16 = (32, 16).mask(1),
        port: PortNumber = (48, 8).mask(2),
        pkeys: [PKey; 32] = (64, 512).kind(Kind::HexList(16)),
    }

    pub struct VlArbitrationRecord[264] = 0x0036 {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        /// 0 is low priority and 1 high. 2 and 3 are for preemption.
        block: u8 = (40, 8).mask(2),
        table: VlArbitrationTable = (64, 2048),
    }

    pub struct McMemberRecord[56] = 0x0038 {
        mgid: Gid = (0, 128).mask(0),
        port_gid: Gid = (128, 128).mask(1),
        qkey: u32 = (256, 32).hex().mask(2),
        mtu_selector: Selector = (304, 2).mask(4).rule(Rule::Special),
        mtu: Mtu = (306, 6).mask(5).rule(Rule::Special),
        traffic_class: u8 = (312, 8).mask(6),
        pkey: PKey = (320, 16).mask(7),
        rate_selector: Selector = (336, 2).mask(8).rule(Rule::Special),
        rate: PathRate = (338, 6).mask(9).rule(Rule::Special),
        lifetime_selector: Selector = (344, 2).mask(10).rule(Rule::Special),
        lifetime: u8 = (346, 6).mask(11).rule(Rule::Special),
        sl: u8 = (352, 5).mask(12),
        hop_limit: u8 = (376, 8).mask(14),
        scope: u8 = (384, 4).mask(15),
        join_state: u8 = (388, 4).hex().mask(17),
        proxy_join: bool = (392, 1).mask(18),
        mlid: Lid = (416, 32).hex().mask(19),
    }

    /// One node on a path. A PathRecord asks for them, by GetTraceTable.
    pub struct TraceRecord[40] = 0x0039 {
        generation: u16 = (0, 16),
        node_type: NodeType = (24, 8),
        entry_port: PortNumber = (32, 8),
        exit_port: PortNumber = (40, 8),
        /// These four are GUIDs that have passed through [`Self::disguised`].
        node_id: Guid = (64, 64),
        chassis_id: Guid = (128, 64),
        entry_port_id: Guid = (192, 64),
        exit_port_id: Guid = (256, 64),
    }

    pub struct SlToScRecord[40] = 0x0080 {
        lid: Lid = (0, 32).mask(0),
        scs: [u8; 32] = (64, 256),
    }

    pub struct ScToSlRecord[40] = 0x0081 {
        lid: Lid = (0, 32).mask(0),
        sls: [u8; 32] = (64, 256),
    }

    pub struct ScToVlntRecord[40] = 0x0082 {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        vls: [u8; 32] = (64, 256),
    }

    pub struct ScToVltRecord[40] = 0x0083 {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        vls: [u8; 32] = (64, 256),
    }

    pub struct ScToVlrRecord[40] = 0x0084 {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        vls: [u8; 32] = (64, 256),
    }

    /// 64 bytes of a module's memory.
    pub struct CableInfoRecord[72] = 0x0088 {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        /// One less than the number of bytes.
        length: u8 = (40, 7).mask(2).rule(Rule::Special),
        address: u16 = (48, 12).mask(4).rule(Rule::Special),
        port_type: u8 = (60, 4),
        window: CableInfo = (64, 512),
    }

    /// A virtual fabric: a partition together with a service level.
    pub struct VirtualFabricRecord[128] = 0x0089 {
        index: u16 = (0, 16).mask(0),
        pkey: PKey = (16, 16).mask(1).rule(Rule::Special),
        name: [u8; 64] = (64, 512).kind(Kind::Text).mask(3),
        service_id: u64 = (576, 64).hex().mask(4).rule(Rule::Special),
        mgid: Gid = (640, 128).mask(5).rule(Rule::Special),
        /// Whether a query for a path must name the P_Key (1) or the SL (2) to get this one.
        select_flags: u8 = (768, 2).hex(),
        sl: u8 = (771, 5).mask(7),
        mtu_specified: bool = (776, 1),
        mtu: Mtu = (778, 6),
        rate_specified: bool = (784, 1),
        rate: PathRate = (786, 6),
        lifetime_specified: bool = (792, 1),
        lifetime_increment: u8 = (797, 3),
        flow_control_disabled: bool = (805, 1),
        qos: bool = (806, 1),
        /// Limited members cannot talk to each other.
        security: bool = (807, 1),
        bandwidth_percent: u8 = (808, 8),
        high_priority: bool = (823, 1),
        routing_sls: u8 = (824, 8),
        preemption_rank: u8 = (833, 7),
        hoq_life: u8 = (843, 5),
        response_sl_specified: bool = (848, 1),
        response_sl: u8 = (851, 5),
        multicast_sl_specified: bool = (856, 1),
        multicast_sl: u8 = (859, 5),
    }

    pub struct BufferControlRecord[140] = 0x008c {
        lid: Lid = (0, 32).mask(0),
        port: PortNumber = (32, 8).mask(1),
        table: BufferControlTable = (64, 1056),
    }

    /// An internal link stays within one chassis. An omitted one is kept out of the routes.
    pub struct FabricInfoRecord[408] = 0x008d {
        hfis: u32 = (0, 32),
        switches: u32 = (32, 32),
        internal_hfi_links: u32 = (64, 32),
        external_hfi_links: u32 = (96, 32),
        internal_switch_links: u32 = (128, 32),
        external_switch_links: u32 = (160, 32),
        degraded_hfi_links: u32 = (192, 32),
        degraded_switch_links: u32 = (224, 32),
        omitted_hfi_links: u32 = (256, 32),
        omitted_switch_links: u32 = (288, 32),
    }

    /// A node that opa-fm keeps out of the fabric, by the switch port that it is cabled to.
    pub struct QuarantinedNodeRecord[216] = 0x0090 {
        trusted_lid: Lid = (0, 32),
        trusted_port: PortNumber = (32, 8),
        trusted_guid: Guid = (64, 64),
        neighbor_guid: Guid = (128, 64),
        description: NodeDescription = (192, 512),
        info: NodeInfo = (704, 352),
        reasons: u32 = (1056, 32).hex(),
    }

    pub struct CongestionInfoRecord[12] = 0x0091 {
        lid: Lid = (0, 32).mask(0),
        flags: u16 = (64, 16).hex(),
        control_table_cap: u8 = (80, 8),
        log_length: u8 = (88, 8),
    }

    pub struct InformInfoRecord[48] = 0x00f3 {
        subscriber_lid: Lid = (0, 32).mask(0),
        number: u16 = (32, 16).mask(1),
        gid: Gid = (64, 128).mask(3),
        lid_begin: Lid = (192, 32).mask(4),
        lid_end: Lid = (224, 32).mask(5),
        generic: u8 = (256, 8).mask(6),
        subscribe: u8 = (264, 8).mask(7),
        notice_type: u16 = (272, 16).mask(8),
        trap: u16 = (304, 16).mask(10),
        qpn: u32 = (320, 24).mask(11),
        response_time: u8 = (347, 5).mask(13),
        producer: u32 = (360, 24).mask(15),
    }
}

/// The records of adaptive routing's port groups.
pub const PORT_GROUP_FORWARDING_RECORD: u16 = 0x0085;
pub const PORT_GROUP_RECORD: u16 = 0x008b;

impl TraceRecord {
    /// The SA flips these bits of a GUID, and its clients flip them back (`STL_TRACE_RECORD_COMP_ENCRYPT_MASK`).
    pub fn disguised(guid: Guid) -> Guid {
        Guid(guid.0 ^ 0x5555_5555)
    }
}

catalogue!(
    ClassPortInfo,
    NodeRecord,
    PortInfoRecord,
    ScToScRecord,
    SwitchInfoRecord,
    LinearForwardingRecord,
    MulticastForwardingRecord,
    SmInfoRecord,
    LinkRecord,
    PKeyTableRecord,
    VlArbitrationRecord,
    McMemberRecord,
    TraceRecord,
    SlToScRecord,
    ScToSlRecord,
    ScToVlntRecord,
    ScToVltRecord,
    ScToVlrRecord,
    CableInfoRecord,
    VirtualFabricRecord,
    BufferControlRecord,
    FabricInfoRecord,
    QuarantinedNodeRecord,
    CongestionInfoRecord,
    InformInfoRecord,
);
