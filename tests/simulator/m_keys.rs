//! M_Keys, as `check_mkey` in the kernel's `qib_mad.c` treats them.

use std::time::Duration;

use fabtop::formats::topology::Builder;
use fabtop::sim::{Fault, Quirk};
use fabtop::transport::{Address, Packet};
use fabtop::types::{Key, Lid, PortId};
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::notice::{Notice, Trap};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{DATA, SmInfo, SmpHeader, Target};
use fabtop::wire::mad::{Method, Status, payload};
use fabtop::wire::{Attribute, Layout};

use crate::simulator::bench::{Bench, Reply, header, path, to, wait};

const KEY: Key = Key(0x1122_3344_5566_7788);
const WRONG: Key = Key(0x0102_0304_0506_0708);

fn ask<A: Attribute>(bench: &Bench, target: Target, method: Method, modifier: u32, key: Key, value: &A) -> Reply<A> {
    bench.client.ask(Address::smp(Lid::PERMISSIVE), target.request(method, modifier, key, Some(value)))
}

/// The key that a Get(PortInfo) shows, if it is answered.
fn shown_key(bench: &Bench, target: Target, port: u32, key: Key) -> Option<Key> {
    ask(bench, target, Method::GET, port, key, &PortInfo::default()).map(|reply| reply.unwrap().m_key)
}

fn protect(bench: &Bench, name: &str, level: u8) {
    bench.sim.set_quirk(bench.guid(name), Quirk::MKey { key: KEY, protect: level }).unwrap();
}

fn repress(bench: &Bench, trap: &Packet, m_key: Key) {
    let mut mad = trap.mad.clone();
    header(trap).reply(Status::OK).encode(&mut mad);
    SmpHeader { m_key, ..SmpHeader::default() }.encode(&mut mad);
    bench.client.0.send(&trap.from, &mad, Duration::ZERO).unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_protection_level_decides_what_a_get_without_the_key_sees() {
    for (level, seen) in [(0, Some(KEY)), (1, Some(Key(0))), (2, None), (3, None)] {
        let bench = Bench::new();
        protect(&bench, "beta", level);
        assert_eq!(shown_key(&bench, to("beta"), 1, WRONG), seen, "level {level}");
        assert_eq!(bench.info("beta", 1).m_key_violations, u16::from(seen.is_none()));
        assert_eq!(shown_key(&bench, to("beta"), 1, KEY), Some(KEY));
        assert_eq!(ask(&bench, to("beta"), Method::SET, 1, WRONG, &bench.info("beta", 1).unchanged()), None);
    }
}

#[tokio::test(start_paused = true)]
async fn the_old_key_sets_the_new_one_and_power_on_clears_it() {
    let bench = Bench::new();
    protect(&bench, "right", 2);
    let changed = PortInfo { m_key: Key(7), ..bench.info("right", 0).unchanged() };
    ask(&bench, to("right"), Method::SET, 0, KEY, &changed).unwrap().unwrap();
    assert_eq!(bench.sim.m_key(bench.port("right", 3)), Ok(Key(7)));
    assert_eq!(shown_key(&bench, to("right"), 3, KEY), None);

    bench.apply(Fault::PowerOff { node: bench.guid("right") });
    bench.apply(Fault::PowerOn { node: bench.guid("right") });
    assert_eq!(bench.sim.m_key(bench.port("right", 0)), Ok(Key(0)));
}

#[tokio::test(start_paused = true)]
async fn each_port_of_an_adapter_has_its_own_key() {
    let mut builder = Builder::new();
    let adapter = builder.host("twin", 2);
    let switch = builder.switch("leaf", 4);
    builder.link(adapter, switch);
    let bench = Bench::of(builder.build(), 1);
    let second = bench.sim.port_info(PortId { guid: adapter, port: 2 }).unwrap();
    let locked = PortInfo { m_key: KEY, m_key_protect: 2, ..second.unchanged() };
    ask(&bench, path(&[]), Method::SET, 2, Key(0), &locked).unwrap().unwrap();

    assert_eq!(shown_key(&bench, path(&[]), 1, WRONG), Some(Key(0)));
    assert_eq!(shown_key(&bench, path(&[]), 2, WRONG), None);
    assert_eq!(shown_key(&bench, path(&[]), 2, KEY), Some(KEY));
}

#[tokio::test(start_paused = true)]
async fn sm_info_reaches_a_manager_only_with_its_ports_key() {
    let bench = Bench::new();
    let manager = bench.attach("beta", 1);
    manager.0.set_sm(true).unwrap();
    protect(&bench, "beta", 1);
    for (method, key, arrives) in [(Method::GET, WRONG, 1), (Method::SET, WRONG, 0), (Method::SET, KEY, 1)] {
        ask(&bench, to("beta"), method, 0, key, &SmInfo::default());
        assert_eq!(manager.arrivals().len(), arrives, "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_violation_is_reported_until_the_right_key_represses_the_trap() {
    let bench = Bench::new().up();
    protect(&bench, "beta", 2);
    bench.client.0.set_sm(true).unwrap();
    let bad_key_traps = || -> Vec<Packet> {
        let mut arrivals = bench.client.arrivals();
        arrivals.retain(|trap| payload::<Notice>(&trap.mad, DATA).is_ok_and(|notice| notice.trap == Trap::BAD_M_KEY));
        arrivals
    };
    let request = to("beta").request::<PortInfo>(Method::GET, 1, WRONG, None);
    bench.client.post(Address::smp(Lid::PERMISSIVE), request);
    wait(1).await;
    let [trap] = &bad_key_traps()[..] else { panic!("one trap") };
    let details = payload::<Notice>(&trap.mad, DATA).unwrap().details;
    assert_eq!(details[6..22], [0x01, 0, 0x00, 0x15, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8]);

    repress(&bench, trap, WRONG);
    wait(1500).await;
    assert_eq!(bad_key_traps().len(), 1);
    assert_eq!(bench.info("beta", 1).m_key_violations, 2);

    repress(&bench, trap, KEY);
    wait(60_000).await;
    assert!(bad_key_traps().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_key_protects_until_its_lease_runs_out() {
    let bench = Bench::new();
    let leased = PortInfo { m_key: KEY, m_key_protect: 2, m_key_lease: 10, ..bench.info("beta", 1).unchanged() };
    ask(&bench, to("beta"), Method::SET, 1, Key(0), &leased).unwrap().unwrap();

    assert_eq!(shown_key(&bench, to("beta"), 1, WRONG), None);
    wait(9_000).await;
    assert_eq!(shown_key(&bench, to("beta"), 1, KEY), Some(KEY));
    wait(9_000).await;
    assert_eq!(shown_key(&bench, to("beta"), 1, WRONG), None, "the owner has renewed the lease");
    wait(11_000).await;
    assert_eq!(shown_key(&bench, to("beta"), 1, WRONG), Some(KEY));
    assert_eq!(bench.info("beta", 1).m_key_violations, 2);
}
