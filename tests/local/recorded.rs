//! The codecs against bytes that we did not make. Each file in `recorded/` has a command of infiniband-diags 44, what
//! it printed, and the MADs that it exchanged with ibsim 0.10 or OpenSM 3.3.23. Expected values are from the printout.

use fabtop::types::{DirectedRoute, Guid, Key, Lid, NodeType, PKey, PhysicalState, PortState, SmState, Speed, Width};
use fabtop::wire::ib::perf::{self, PortCounters, PortCountersExtended};
use fabtop::wire::ib::port_info::{PortInfo, VirtualLanes, capability};
use fabtop::wire::ib::smp::{self, NodeDescription, NodeInfo, SmInfo, SwitchInfo, Target};
use fabtop::wire::mad::{Class, Header, Method, Status, payload};
use fabtop::wire::sa::{self, LinkRecord, Mask, McMemberRecord, NodeRecord, PathRate, PathRecord, SaHeader, Selector};
use fabtop::wire::{Attribute, Layout};

pub struct Exchange {
    printed: String,
    pub request: Vec<u8>,
    pub reply: Vec<u8>,
}

impl Exchange {
    pub fn load(name: &str) -> Self {
        let path = format!("{}/tests/local/recorded/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        let (printed, mads) = text.split_once("\nrequest\n").unwrap();
        let (request, reply) = mads.split_once("\nreply\n").unwrap();
        let bytes = |hex: &str| -> Vec<u8> {
            hex.split_whitespace().flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_be_bytes()).collect()
        };
        Self { printed: printed.into(), request: bytes(request), reply: bytes(reply) }
    }

    /// Our request is the tool's, byte for byte, once it has the tool's transaction id.
    #[track_caller]
    fn was_asked_as(&self, mut ours: Vec<u8>) -> &Self {
        ours[8..16].copy_from_slice(&self.request[8..16]);
        assert_eq!(ours, self.request);
        self
    }

    #[track_caller]
    fn smp<A: Attribute>(&self, target: impl Into<Target>, modifier: u32) -> A {
        self.was_asked_as(target.into().request::<A>(Method::GET, modifier, Key(0), None)).attribute(smp::DATA)
    }

    /// Decodes the reply's attribute, which must encode to the same bytes again.
    #[track_caller]
    fn attribute<A: Attribute>(&self, at: usize) -> A {
        let header = Header::decode(&self.reply).unwrap();
        assert!(header.method.is_response());
        assert_eq!(header.status, Status::OK);
        assert_eq!(header.attribute, A::ID);
        assert_eq!(header.returning, header.class == Class::DIRECTED);
        let value: A = payload(&self.reply, at).unwrap();
        assert_eq!(value.to_bytes(), self.reply[at..][..A::SIZE]);
        value
    }

    #[track_caller]
    fn table<R: Attribute>(&self) -> Vec<R> {
        let stride = usize::from(SaHeader::decode(&self.reply).unwrap().attribute_offset) * 8;
        assert_eq!(stride, sa::stride(R::SIZE));
        (sa::DATA..self.reply.len()).step_by(stride).map(|at| self.attribute(at)).collect()
    }

    fn component_mask(&self) -> Mask {
        Mask(SaHeader::decode(&self.request).unwrap().component_mask)
    }
}

fn route(ports: &[u8]) -> DirectedRoute {
    DirectedRoute::new(ports).unwrap()
}

#[test]
fn directed_node_info() {
    let exchange = Exchange::load("node_info");
    let guid = Guid(0x0002_c903_00a0_0004);
    let expected = NodeInfo {
        base_version: 1,
        class_version: 1,
        node_type: NodeType::SWITCH,
        num_ports: 4,
        system_guid: guid,
        node_guid: guid,
        port_guid: guid,
        partition_cap: 8,
        device_id: 0xd2f0,
        revision: 0xa1,
        local_port: 1,
        vendor_id: 0x2c9,
    };
    assert_eq!(exchange.smp::<NodeInfo>(route(&[1, 3]), 0), expected);
}

#[test]
fn directed_switch_info() {
    let expected = SwitchInfo {
        linear_cap: 49152,
        multicast_cap: 1024,
        linear_top: Lid(14),
        life_time: 18,
        partition_enforcement_cap: 64,
        filter_raw_inbound_cap: true,
        filter_raw_outbound_cap: true,
        enhanced_port0: true,
        ..SwitchInfo::default()
    };
    assert_eq!(Exchange::load("switch_info").smp::<SwitchInfo>(route(&[1]), 0), expected);
}

#[test]
fn lid_routed_description_and_sm_info() {
    assert_eq!(Exchange::load("node_description").smp::<NodeDescription>(Lid(2), 0).name().raw(), "leaf000");
    let SmInfo { guid, activity_count, priority, state, .. } = Exchange::load("sm_info").attribute(smp::DATA);
    assert_eq!(guid, Guid(0x2_c903_0010_0001));
    assert_eq!(activity_count, 328);
    assert_eq!(priority, 0);
    assert_eq!(state, SmState::MASTER);
}

#[test]
fn lid_routed_port_info() {
    let port: PortInfo = Exchange::load("port_info").smp(Lid(1), 1);
    assert_eq!(port.gid_prefix, 0xfe80 << 48);
    assert_eq!(port.lid, Lid(1));
    assert_eq!(port.sm_lid, Lid(1));
    assert_eq!(port.lmc, 0);
    assert_eq!(port.capability_mask, 0x50_c04a);
    assert_eq!(port.capability_mask2, 0x30);
    assert!(port.has(capability::IS_SM) && port.has(capability::EXTENDED_SPEEDS) && !port.has(capability::SM_DISABLED));
    assert_eq!(port.state, PortState::ACTIVE);
    assert_eq!(port.physical_state, PhysicalState::LINK_UP);
    assert_eq!(port.link_down_default, PhysicalState::POLLING);
    assert_eq!(port.m_key_lease, 4089);
    assert_eq!(port.local_port, 1);
    assert_eq!(port.neighbor_mtu.bytes(), Some(2048));
    assert_eq!(port.mtu_cap.bytes(), Some(2048));
    assert_eq!(port.vl_cap, VirtualLanes::EIGHT);
    assert_eq!(port.operational_vls, VirtualLanes::EIGHT);
    assert_eq!(port.vl_arbitration_high_cap, 8);
    assert_eq!(port.vl_stall_count, 7);
    assert_eq!(port.guid_cap, 32);
    assert_eq!(port.subnet_timeout, 31);
    // 53.125 Gb/s a lane, out of 14.0625, 25.78125 and 53.125.
    assert_eq!(port.ext_speed_supported, 0b111);
    assert_eq!(port.ext_speed_enabled, 0b111);
    assert_eq!(port.rate(&port).width, Width::X4);
    assert_eq!(port.rate(&port).speed, Speed::Hdr);
}

#[test]
fn classic_counters() {
    let question = PortCounters { port_select: 2, ..PortCounters::default() };
    let expected = PortCounters {
        symbol_errors: 513,
        link_error_recoveries: 3,
        link_downed: 255,
        rcv_errors: 1027,
        rcv_remote_physical_errors: 5,
        rcv_switch_relay_errors: 6,
        xmit_discards: 7,
        xmit_constraint_errors: 8,
        rcv_constraint_errors: 9,
        local_link_integrity_errors: 10,
        excessive_buffer_overruns: 11,
        // perfquery prints VL15Dropped's bits under this name too; on the wire it is 0.
        qp1_dropped: 0,
        vl15_dropped: 12,
        xmit_data: 720,
        rcv_data: 720,
        xmit_packets: 10,
        rcv_packets: 10,
        xmit_wait: 4_000_000_000,
        ..question
    };
    let exchange = Exchange::load("port_counters");
    exchange.was_asked_as(perf::request(Method::GET, &question));
    assert_eq!(exchange.attribute::<PortCounters>(perf::DATA), expected);
}

#[test]
fn extended_counters() {
    let question = PortCountersExtended { port_select: 2, ..PortCountersExtended::default() };
    let expected = PortCountersExtended {
        xmit_data: 81_985_529_216_486_895,
        rcv_data: 5_000_000_000,
        xmit_packets: 10,
        rcv_packets: 10,
        unicast_xmit_packets: 21,
        unicast_rcv_packets: 22,
        multicast_xmit_packets: 23,
        ..question
    };
    let exchange = Exchange::load("port_counters_extended");
    exchange.was_asked_as(perf::request(Method::GET, &question));
    assert_eq!(exchange.attribute::<PortCountersExtended>(perf::DATA), expected);
}

#[test]
fn a_long_table_of_node_records() {
    let exchange = Exchange::load("node_records");
    let printed = |label: &str| -> Vec<String> {
        let values = exchange.printed.lines().filter_map(|line| line.trim().strip_prefix(label));
        values.map(|value| value.trim_start_matches('.').into()).collect()
    };
    let records = exchange.table::<NodeRecord>();
    let ours = |show: fn(&NodeRecord) -> String| records.iter().map(show).collect::<Vec<_>>();
    assert_eq!(records.len(), 14);
    assert_eq!(ours(|record| record.lid.to_string()), printed("lid"));
    assert_eq!(ours(|record| record.info.port_guid.to_string()), printed("port_guid"));
    assert_eq!(ours(|record| record.info.num_ports.to_string()), printed("num_ports"));
    assert_eq!(ours(|record| record.description.name().to_string()), printed("NodeDescription"));
}

#[test]
fn link_records() {
    let exchange = Exchange::load("link_records");
    assert_eq!(exchange.component_mask(), Mask::named::<LinkRecord>(&["from_lid"]));
    let link = |(from_port, to)| LinkRecord { from_lid: Lid(2), from_port, to_port: 1, to_lid: Lid(to) };
    assert_eq!(exchange.table::<LinkRecord>(), [(1, 1), (2, 5), (3, 7), (4, 9)].map(link));
}

#[test]
fn a_path_record() {
    let exchange = Exchange::load("path_record");
    assert_eq!(exchange.component_mask(), Mask::named::<PathRecord>(&["slid", "dlid"]));
    let [path] = exchange.table::<PathRecord>()[..] else { panic!("there should be one path") };
    assert_eq!([path.sgid, path.dgid].map(|gid| gid.to_string()), ["fe80::2:c903:10:1", "fe80::2:c903:10:3"]);
    assert_eq!(path.slid, Lid(1));
    assert_eq!(path.dlid, Lid(5));
    assert_eq!(path.pkey, PKey::DEFAULT);
    assert_eq!(path.sl, 0);
    assert!(path.reversible);
    // Printed as 0x84, 0x91 and 0x92.
    assert_eq!([path.mtu_selector, path.rate_selector, path.lifetime_selector], [Selector::EXACTLY; 3]);
    assert_eq!(path.mtu.bytes(), Some(2048));
    assert_eq!(path.rate, PathRate::G200);
    assert_eq!(path.lifetime, 18);
}

#[test]
fn a_multicast_group() {
    let [group] = Exchange::load("multicast_group").table::<McMemberRecord>()[..] else {
        panic!("there should be one")
    };
    assert_eq!(group.mgid.to_string(), "ff12:401b:ffff::ffff:ffff");
    assert_eq!(group.qkey, 0xb1b);
    assert_eq!(group.mlid, Lid(0xc000));
    assert_eq!(group.pkey, PKey::DEFAULT);
    assert_eq!(group.scope, 2);
    assert_eq!(group.mtu.bytes(), Some(2048));
    assert_eq!(group.rate, PathRate::G10);
    assert_eq!(group.lifetime, 18);
}
