//! When counters are read, and at what cost.

use std::sync::Mutex;
use std::time::Duration;

use fabtop::api::counters::Counter::*;
use fabtop::api::counters::{Collect, Counter, Freshness, ReadPorts, Window};
use fabtop::api::health::Trace;
use fabtop::engine::runtime::meter::Count;
use fabtop::engine::{Options, Role};
use fabtop::model::event::EventKind;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{FabricKind, Width};
use fabtop::wire::Layout;
use fabtop::wire::ib::perf::{self, capability};
use fabtop::wire::mad::{Class, ClassPortInfo, Header, Status};
use tokio::time::Instant;

use crate::counters::helpers::{SMALL, kinds, tampered};
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_port_takes_one_packet_if_its_device_has_wide_error_counters_and_else_two() {
    let lab = Lab::shape(SMALL);
    lab.quirk("leaf001", Quirk::PerfCapabilities { mask: capability::EXTENDED | capability::XMIT_WAIT, mask2: 0 });
    let old = lab.port("leaf001", 1);
    let new = lab.port("leaf002", 1);
    lab.set(old, "SymbolErrorCounter", 1 << 40);
    lab.set(new, "SymbolErrorCounter", 1 << 40);
    let engine = lab.manager().await;
    engine.rounds(1).await;
    let before = lab.perf_packets();
    engine.rounds(1).await;
    assert_eq!(lab.perf_packets() - before, 32 + 4);
    let old = engine.read(old, Window::DAY).await;
    let new = engine.read(new, Window::DAY).await;
    assert_eq!(old[SymbolErrors].unwrap().total, 0xffff);
    assert!(old[SymbolErrors].unwrap().saturated);
    assert_eq!(new[SymbolErrors].unwrap().total, 1 << 40);
    assert!(!new[SymbolErrors].unwrap().saturated);
    assert!(Counter::of(FabricKind::InfiniBand).all(|counter| new[counter].is_some()));
    assert!(old[XmitWait].is_some());
    assert!(old[Qp1Dropped].is_none());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_is_on_screen_is_read_every_second_until_nobody_looks() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, "counters.interval = '1h'").await;
    engine.rounds(4).await;
    let read = ReadPorts { ports: vec![lab.port("leaf001", 1)], window: Window::DAY, watch: true, charts: 1 };
    wait(1).await;
    let before = lab.perf_packets();
    for _ in 0..20 {
        engine.ask(read.clone()).await.unwrap();
        wait(1).await;
    }
    assert_eq!(lab.perf_packets() - before, 20);
    let series = engine.ask(read).await.unwrap().remove(0).series;
    assert!(series[series.len() - 20..].array_windows().all(|[a, b]| b.time == a.time + Duration::from_secs(1)));
    wait(10).await;
    let after = lab.perf_packets();
    wait(60).await;
    assert_eq!(lab.perf_packets(), after);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_cap_holds_in_every_second_and_the_rate_is_shown() {
    let lab = Lab::shape(TREE);
    let engine = lab.manager_with(None, "[counters]\ninterval = '1s'\npackets_per_second = 50").await;
    for _ in 0..20 {
        let before = lab.perf_packets();
        wait(1).await;
        assert!((45..=51).contains(&(lab.perf_packets() - before)), "{}", lab.perf_packets() - before);
    }
    let summary = engine.summary.borrow().clone();
    assert_eq!(summary.packet_rate, 50);
    assert_eq!(summary.packet_cap, Some(50));
    assert_eq!(summary.fabric.fresh, 128);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_agent_has_its_own_pace_and_the_fabric_no_cap() {
    let lab = Lab::shape("fat-tree2:32");
    let _sm = lab.quiet_manager().await;
    let engine = lab.one_shot().await;
    let packets_per_second = async |ports| {
        let before = lab.perf_packets();
        let started = Instant::now();
        engine.ask(Collect { ports }).await.unwrap();
        (lab.perf_packets() - before) as f64 / started.elapsed().as_secs_f64()
    };
    let one_switch = packets_per_second(Some((1..=32).map(|number| lab.port("leaf001", number)).collect())).await;
    // It is 2,000 after the first ten.
    assert!((2000.0..3100.0).contains(&one_switch), "{one_switch}");
    let all = packets_per_second(None).await;
    assert!(all > 10.0 * one_switch, "{all}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_silent_node_is_tried_less_often_and_is_fresh_again_when_it_answers() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("node00003", 1);
    let engine = Running::start(lab.watching("sweep.full_interval = '24h'")).await;
    wait(30).await;
    lab.fault(Fault::Silence { node: port.guid });
    wait(120).await;
    let sent = || {
        let counts = engine.parts.driver.packet_stats().counts;
        counts.iter().filter(|(count, _)| *count == Count::PerfPackets).map(|(_, sent)| sent).sum::<u64>()
    };
    engine.rounds(1).await;
    let before = sent();
    engine.rounds(32).await;
    // It is tried every eighth round, with one packet for each of two attributes.
    assert_eq!(sent() - before, 32 * 31 + 4 * 2);
    let read = engine.read(port, Window::DAY).await;
    assert_eq!(read.freshness, Freshness::Stale);
    assert_eq!(read.traffic.xmit, None);
    assert_eq!(read[XmitData].unwrap().rate, None);

    lab.fault(Fault::Restore { node: port.guid });
    engine.rounds(9).await;
    assert_eq!(engine.read(port, Window::DAY).await.freshness, Freshness::Fresh);
    assert_eq!(engine.findings().await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_node_that_answers_later_than_the_timeout_is_read_also_after_a_silence() {
    for silent_seconds in [0, 120] {
        let lab = Lab::shape(SMALL);
        let _sm = lab.quiet_manager().await;
        let port = lab.port("node00003", 1);
        let engine = Running::start(lab.watching("")).await;
        lab.fault(Fault::Silence { node: port.guid });
        wait(silent_seconds).await;
        lab.fault(Fault::Restore { node: port.guid });
        lab.quirk("node00003", Quirk::Slow(Duration::from_millis(300)));
        engine.rounds(10).await;
        assert_eq!(engine.read(port, Window::DAY).await.freshness, Freshness::Fresh, "{silent_seconds}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_window_has_its_own_baseline_and_none_touches_the_hardware() {
    let lab = Lab::shape("fat-tree2:4,2");
    let engine = lab.manager_with(None, "counters.interval = '1m'\nsweep.interval = '1h'").await;
    let port = lab.port("leaf001", 1);
    let mut total = 0;
    for (errors, minutes) in [(1000, 90), (200, 20), (30, 2)] {
        engine.rounds(1).await;
        total += errors;
        lab.set(port, "SymbolErrorCounter", total);
        wait(minutes * 60 + 30).await;
    }
    let zeroed = Window::Since(engine.parts.clock.now());
    assert_eq!(engine.read(port, zeroed).await.errors, 0);
    lab.set(port, "SymbolErrorCounter", total + 4);
    engine.rounds(1).await;
    for (window, delta) in [(zeroed, 4), (Window::FIVE_MINUTES, 34), (Window::HOUR, 234), (Window::DAY, 1234)] {
        assert_eq!(engine.read(port, window).await[SymbolErrors].map(|it| (it.delta, it.total)), Some((delta, 1234)));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_observer_notices_changes_unasked_in_each_of_three_ways() {
    let pull = |lab: &Lab| Fault::Pull { port: lab.port("leaf001", 3) };
    let narrow = |lab: &Lab| Fault::Degrade {
        port: lab.port("leaf001", 3),
        width: Some(Width::X1),
        speed: None,
        until_reset: false,
    };
    let rename = |lab: &Lab| Fault::Rename { node: lab.port("node00003", 1).guid, name: "renamed".into() };
    type Change = fn(&Lab) -> Fault;
    let ways: [(_, Change, _, _); 4] = [
        ("sweep.interval = '1h'", pull, EventKind::LinkDown, 11),
        ("counters.interval = '1h'", pull, EventKind::LinkDown, 11),
        ("counters.interval = '1h'", narrow, EventKind::Topology, 12),
        ("sweep.full_interval = '1m'", rename, EventKind::Topology, 71),
    ];
    for (toml, fault, kind, seconds) in ways {
        let lab = Lab::shape(SMALL);
        let _sm = lab.manager().await;
        let observer = Running::start(lab.watching(toml)).await;
        wait(25).await;
        let generation = observer.snapshot().generation;
        let started = Instant::now();
        lab.fault(fault(&lab));
        crate::support::until(toml, || observer.events.borrow().since(0).any(|event| event.kind == kind)).await;
        assert!(started.elapsed().as_secs() < seconds, "{toml}");
        assert!(observer.snapshot().generation > generation, "{toml}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_qp0_counters_findings_and_traces_come_by_way_of_the_sa() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.manager().await;
    let own = lab.port("node00008", 1);
    let far = lab.port("node00003", 1);
    let transport = lab.sim.attach_without_qp0(Some(own)).unwrap();
    let engine = Running::start(Options { transport, ..lab.options(Role::Observer, None) }).await;
    engine.rounds(2).await;
    assert_eq!(engine.summary.borrow().fabric.fresh, 32);
    assert_eq!(engine.findings().await, []);
    let path = engine.ask(Trace { from: own, to: far, window: Window::DAY }).await.unwrap();
    assert_eq!(path.checks.iter().map(|check| check.passed).collect::<Vec<_>>(), [Some(true); 6], "{:?}", path.checks);

    lab.set(far, "PortRcvErrors", 50);
    lab.fault(Fault::Pull { port: lab.port("leaf002", 3) });
    wait(25).await;
    assert_eq!(kinds(&engine.findings().await), ["cable_errors", "link_down"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_agent_that_redirects_is_followed() {
    let lab = Lab::shape(SMALL);
    let sm = lab.quiet_manager().await;
    let fabric = sm.snapshot();
    let asked = lab.port("leaf001", 1);
    let answering = lab.port("leaf002", 1);
    let from = fabric.lid(fabric.find(asked).unwrap());
    let to = fabric.lid(fabric.find(answering).unwrap());
    lab.set(answering, "PortRcvErrors", 7);
    let redirects = std::sync::Arc::new(Mutex::new(0));
    let counted = redirects.clone();
    let options = tampered(Options { continuous: false, ..lab.watching("") }, move |header, packet| {
        if header.class == Class::PERF && packet.from.lid == from {
            *counted.lock().unwrap() += 1;
            Header { status: Status::REDIRECT, ..*header }.encode(&mut packet.mad);
            let place =
                ClassPortInfo { redirect_lid: to, redirect_qp: 1, redirect_qkey: 0x8001_0000, ..Default::default() };
            place.encode(&mut packet.mad[perf::DATA..]);
        }
    });
    let read = Running::start(options).await.sample(asked).await;
    assert_eq!(read[RcvErrors].map(|value| value.total), Some(7));
    assert_eq!(*redirects.lock().unwrap(), 1);
}
