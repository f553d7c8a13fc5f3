//! How packets find their way, and what agents say to those that arrive.

use fabtop::sim::{Counter, Quirk};
use fabtop::transport::Address;
use fabtop::types::{DirectedRoute, Key, Lid, PKey};
use fabtop::wire::Layout;
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::perf;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::*;
use fabtop::wire::mad::{ClassPortInfo, Header, Method, Status};

use crate::simulator::bench::{Bench, Client, TIMEOUT, lid, path, to};

fn name(client: &Client, target: impl Into<Target>) -> Option<String> {
    Some(client.get::<NodeDescription>(target, 0)?.unwrap().name().to_string())
}

fn reaches(bench: &Bench, node: &str) -> bool {
    bench.client.perf(node, Method::GET, &ClassPortInfo::default()).is_some()
}

#[tokio::test(start_paused = true)]
async fn directed_routes_work_before_any_lid_is_set() {
    let bench = Bench::new();
    assert_eq!(name(&bench.client, path(&[1, 8, 2])).unwrap(), "delta");
    assert_eq!(bench.client.get::<NodeInfo>(path(&[1, 8]), 0).unwrap().unwrap().local_port, 8);
    assert_eq!(name(&bench.attach("right", 0), path(&[7, 2])).unwrap(), "beta");
    for dead_end in [&[1, 3][..], &[1, 9], &[1, 0], &[1, 2, 1]] {
        assert_eq!(name(&bench.client, path(dead_end)), None, "{dead_end:?}");
    }
    let longest: Vec<u8> = [1].into_iter().chain([7; 62]).collect();
    assert_eq!(name(&bench.client, path(&longest)).unwrap(), "left");
}

#[tokio::test(start_paused = true)]
async fn smps_cross_links_in_init_but_other_mads_do_not() {
    let bench = Bench::new();
    assert_eq!(name(&bench.client, lid("gamma")), None);
    let bench = bench.addressed();
    assert_eq!(name(&bench.client, lid("gamma")).unwrap(), "gamma");
    let route = DirectedRoute::new(&[2]).unwrap();
    assert_eq!(name(&bench.client, Target::Mixed { from: lid("alpha"), via: lid("right"), route }).unwrap(), "delta");
    assert!(!reaches(&bench, "gamma") && !reaches(&bench, "left"));
    let bench = bench.up();
    assert!(reaches(&bench, "gamma") && reaches(&bench, "left") && reaches(&bench, "alpha"));
}

#[tokio::test(start_paused = true)]
async fn wrong_tables_lose_packets_and_say_where() {
    let bench = Bench::new().up();
    bench.route("right", [7, 7, NO_ROUTE, 8, 7, 0]);
    assert!(!reaches(&bench, "gamma"));
    assert_eq!(bench.counter("right", 7, Counter::DlidMappingErrors), 1);
    assert!(!reaches(&bench, "delta"), "it goes round cables 7 and 8");

    bench.route("right", [NO_ROUTE, 7, 1, 1, 7, 0]);
    assert!(!reaches(&bench, "gamma"), "the reply has no way back");
    assert_eq!(bench.counter("right", 1, Counter::RcvSwitchRelayErrors), 1);

    bench.route("right", [7, 7, 1, 2, 7, 0]);
    bench.client.set(to("left"), 0, &SwitchInfo { linear_top: Lid(3), ..Default::default() });
    assert!(reaches(&bench, "gamma") && !reaches(&bench, "delta"));
}

#[tokio::test(start_paused = true)]
async fn partitions_are_checked_at_end_ports_and_where_switches_enforce_them() {
    let bench = Bench::new().up();
    let give = |node, keys: &[u16]| {
        bench.sim.set_quirk(bench.guid(node), Quirk::PKeys(keys.iter().copied().map(PKey).collect())).unwrap();
    };
    give("gamma", &[0x8001, 0, 0x7fff]);
    assert!(reaches(&bench, "gamma"));
    assert_eq!(bench.attach("gamma", 1).0.local_port().pkey_index, 2);
    give("alpha", &[0x7fff, 0x8001]);
    assert!(!reaches(&bench, "gamma"), "both are limited members");
    assert_eq!(bench.info("gamma", 1).p_key_violations, 1);

    let in_partition_1 = || {
        let request = perf::request(Method::GET, &ClassPortInfo::default());
        bench.client.ask::<ClassPortInfo>(Address::service(lid("gamma"), 1), request).is_some()
    };
    assert!(in_partition_1());
    bench.change_port("right", 1, |info| info.enforce_outbound = true);
    assert!(!in_partition_1());
    assert_eq!(bench.counter("right", 1, Counter::XmitConstraintErrors), 1);
    let mut table = PKeyTable::default();
    table.pkeys[5] = PKey(0x0001);
    bench.client.set(to("right"), PKeyTable::modifier(1, 0), &table);
    assert!(in_partition_1());
    bench.change_port("right", 1, |info| info.enforce_inbound = true);
    assert!(!in_partition_1(), "gamma answers as a full member, which the switch does not allow");
}

#[tokio::test(start_paused = true)]
async fn unknown_things_get_their_own_statuses() {
    let bench = Bench::new();
    let status = |node, change: fn(&mut Header)| {
        let mut mad = to(node).request::<NodeInfo>(Method::GET, 0, Key(0), None);
        let mut header = Header::decode(&mad).unwrap();
        change(&mut header);
        header.encode(&mut mad);
        bench.client.ask::<NodeInfo>(Address::smp(Lid::PERMISSIVE), mad).unwrap().unwrap_err()
    };
    assert_eq!(status("left", |header| header.class_version = 9), Status::BAD_VERSION);
    assert_eq!(status("left", |header| header.method = Method::DELETE), Status::UNSUPPORTED_METHOD);
    assert_eq!(status("left", |header| header.attribute = 0x7777), Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(status("left", |header| header.method = Method::SET), Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(bench.client.get::<SwitchInfo>(to("beta"), 0), Some(Err(Status::UNSUPPORTED_ATTRIBUTE)));
    assert_eq!(bench.client.get::<PortInfo>(to("left"), 9), Some(Err(Status::INVALID_VALUE)));
    assert_eq!(bench.client.get::<LinearForwardingTable>(to("left"), 768), Some(Err(Status::INVALID_VALUE)));
    assert_eq!(bench.client.get::<PKeyTable>(to("beta"), 4), Some(Err(Status::INVALID_VALUE)));
}

#[tokio::test(start_paused = true)]
async fn tables_keep_what_the_device_has_room_for() {
    let Bench { client, sim, .. } = &Bench::new();
    let left = client.get::<NodeInfo>(to("left"), 0).unwrap().unwrap().node_guid;
    client.set(to("left"), 1, &MulticastForwardingTable { port_masks: [0xff06; 32] });
    assert_eq!(sim.multicast_ports(left, Lid(0xc020)).unwrap(), [1, 2, 8]);
    assert!(sim.multicast_ports(left, Lid(0xc01f)).unwrap().is_empty());

    let table = SlToVlTable { vls: [3; 16] };
    client.set(to("left"), 0x3_0000, &table);
    assert_eq!(client.get(to("left"), 0x0207), Some(Ok(table)));
    let kept = client.set(to("beta"), 1 << 16, &VlArbitrationTable { entries: [0x0140; 32] }).unwrap().unwrap();
    assert_eq!(kept.entries[7..9], [0x0140, 0]);
    let own = client.get::<NodeInfo>(to("beta"), 0).unwrap().unwrap().port_guid;
    let kept = client.set(to("beta"), 0, &GuidInfo { guids: [left; 8] }).unwrap().unwrap();
    assert_eq!(kept.guids[..2], [own, left]);
}

/// Valid requests with a few bytes changed reach far more code than noise does.
#[tokio::test(start_paused = true)]
async fn mangled_mads_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..100 {
        let bench = Bench::new().up();
        for _ in 0..200 {
            let node = random.choice(["alpha", "gamma", "left", "right"]).unwrap();
            let (address, mut mad) = match random.u8(..3) {
                0 => (Address::smp(Lid::PERMISSIVE), to(node).request::<NodeInfo>(Method::SET, 1, Key(0), None)),
                1 => {
                    (Address::smp(lid(node)), Target::Lid(lid(node)).request::<NodeInfo>(Method::SET, 0, Key(0), None))
                }
                _ => (Address::service(lid(node), 0), perf::request(Method::SET, &ClassPortInfo::default())),
            };
            mad[17] = random.u8(0x10..0x21);
            for _ in 0..random.u8(..12) {
                let end = random.choice([24, 40, 135, 256]).unwrap();
                mad[random.usize(..end)] = random.u8(..) >> random.u8(..8);
            }
            mad.truncate(random.usize(..2000));
            let _ = bench.client.0.send(&address, &mad, TIMEOUT * random.u32(..2));
        }
        crate::simulator::bench::wait(2000).await;
        assert!(bench.sim.received().len() > 10);
    }
}
