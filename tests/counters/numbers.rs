//! Wrong numbers that operators have had from other tools.

use std::time::Duration;

use fabtop::api::control::{Action, ListDisabled, PlanAction, ReadStats, Sweep};
use fabtop::api::counters::Counter::*;
use fabtop::api::counters::{Freshness, ReadDetails, ReadLoads, ReadPorts, Window, units};
use fabtop::api::health::{Check, CheckRoutes, Severity, Trace};
use fabtop::api::history::ReadPast;
use fabtop::engine::Role;
use fabtop::formats::topology::Builder;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{PortId, Rate, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::perf::{PortCountersExtended, PortRcvErrorDetails};
use fabtop::wire::mad::{Class, ClassPortInfo, Status};

use crate::counters::helpers::{SMALL, kinds, with_metrics};
use crate::counters::metrics::Scraped;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_quarter_billion_words_a_second_are_eight_gigabits_at_any_width() {
    for (width, load) in [(Width::X1, 0.16), (Width::X4, 0.04), (Width::X12, 0.04 / 3.0)] {
        let mut plan = Builder::new();
        let switch = plan.switch("switch", 2);
        let own = plan.host("own", 1);
        let other = plan.host("other", 1);
        plan.link(switch, own);
        plan.link(switch, other).rate = Some(Rate { width, speed: Speed::Hdr });
        let lab = Lab::new(plan.build());
        let engine = lab.quiet_manager().await;
        let port = lab.port("switch", 2);
        lab.set(port, "PortXmitData", 1000);
        engine.sample(port).await;
        wait(1).await;
        lab.set(port, "PortXmitData", 250_001_000);
        let read = engine.sample(port).await;
        let bytes = read.traffic.xmit.unwrap();
        assert_eq!(units::bytes(bytes), "1.00 GB");
        assert_eq!(units::bit_rate(bytes), "8.00 Gb/s");
        assert!((read.xmit_load.unwrap() - load).abs() < 1e-3, "{:?} at {width}", read.xmit_load);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_counter_at_its_maximum_is_saturated_and_has_no_rate() {
    let lab = Lab::shape(SMALL);
    lab.quirk("leaf001", Quirk::PerfCapabilities { mask: 0, mask2: 0 });
    let engine = lab.quiet_manager().await;
    let port = lab.port("leaf001", 1);
    let full = [(LinkDowned, 0xff), (SymbolErrors, 0xffff), (XmitData, 0xffff_ffff)];
    for (counter, value) in full {
        lab.set(port, counter.name(), value);
    }
    engine.sample(port).await;
    wait(1).await;
    let read = engine.sample(port).await;
    for (counter, total) in full {
        assert_eq!(read[counter].map(|value| (value.total, value.saturated, value.rate)), Some((total, true, None)));
    }
    assert_eq!(read.traffic.xmit, None);
    assert_eq!(read.xmit_load, None);
    assert_eq!(read[RcvErrors].unwrap().rate, Some(0.0));
    let findings = lab.check(|| {}).await;
    assert_eq!(
        findings.iter().map(|it| (it.kind.name(), it.severity)).collect::<Vec<_>>(),
        [("saturated", Severity::Note)]
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_outside_clear_is_marked_and_exported_totals_never_fall() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("leaf001", 1);
    lab.set(port, "SymbolErrorCounter", 1_000_000);
    let (options, address) = with_metrics(lab.watching(""));
    let engine = Running::start(options).await;
    let mut seen = Vec::new();
    for value in [1_000_000, 200, 700] {
        lab.set(port, "SymbolErrorCounter", value);
        engine.rounds(1).await;
        let read = engine.read(port, Window::DAY).await;
        let exported = Scraped::from(address).await.of("infiniband_switch_port_symbol_error_total", port);
        seen.push((read.cleared_at.is_some(), read[SymbolErrors].unwrap().delta, exported.unwrap()));
    }
    assert_eq!(seen, [(false, 0, 1e6), (true, 0, 1e6), (true, 500, 1e6 + 500.0)]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_a_device_lacks_or_rejects_is_unknown_and_its_other_counters_stay() {
    let refuse = |attribute| Quirk::Refuse { class: Class::PERF, attribute, status: Status(0x0c) };
    let ignore = |attribute| Quirk::Ignore { class: Class::PERF, attribute, port: None };
    let lacking = Quirk::PerfCapabilities { mask: 0, mask2: 0 };
    let quirks = [
        refuse(PortCountersExtended::ID),
        refuse(ClassPortInfo::ID),
        ignore(PortCountersExtended::ID),
        ignore(ClassPortInfo::ID),
        lacking,
    ];
    for quirk in quirks {
        let lab = Lab::shape(SMALL);
        let engine = lab.quiet_manager().await;
        let port = lab.port("leaf001", 1);
        lab.quirk("leaf001", quirk.clone());
        lab.quirk("leaf001", refuse(PortRcvErrorDetails::ID));
        lab.set(port, "PortRcvErrors", 7);
        let read = engine.sample(port).await;
        assert_eq!(read.freshness, Freshness::Fresh, "{quirk:?}");
        assert_eq!(read[RcvErrors].unwrap().total, 7, "{quirk:?}");
        assert_eq!(read[UnicastXmitPackets], None, "{quirk:?}");
        let details = engine.ask(ReadDetails { port }).await.unwrap();
        assert_eq!(details[0].total, None, "{quirk:?}");
        assert_eq!(details[9].total, Some(0), "{quirk:?}");
        assert_eq!(kinds(&lab.check(|| {}).await), [""; 0], "{quirk:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn ten_silent_nodes_of_a_thousand_are_named_and_the_rest_are_on_time() {
    let mut plan = Builder::new();
    let spine = plan.switch("spine", 10);
    for number in 0..10 {
        let leaf = plan.switch(&format!("leaf{number}"), 101);
        for host in 0..100 {
            let host = plan.host(&format!("node{number}{host:02}"), 1);
            plan.link(leaf, host);
        }
        plan.link(leaf, spine);
    }
    let lab = Lab::new(plan.build());
    let engine = lab.manager_with(None, "sweep.interval = '1h'").await;
    engine.rounds(1).await;
    let usual = engine.summary.borrow().round_took;
    let silent: Vec<PortId> = (0..10).map(|leaf| lab.port(&format!("node{leaf}50"), 1)).collect();
    for port in &silent {
        lab.fault(Fault::Silence { node: port.guid });
    }

    let started = engine.summary.borrow().time.unwrap() - usual + Duration::from_secs(1);
    let hosts = lab.topology.nodes.iter().filter(|node| !node.is_switch());
    let ports: Vec<PortId> = hosts.map(|node| PortId { guid: node.guid, port: 1 }).collect();
    let read = || engine.ask(ReadPorts { ports: ports.clone(), window: Window::DAY, watch: false, charts: 0 });
    // The round still waits for the silent ones. It ends so late that the next follows at once.
    tokio::time::sleep(Duration::from_millis(1500)).await;
    let on_time = started - Duration::from_millis(10)..started + usual.mul_f64(1.2);
    assert_eq!(read().await.unwrap().iter().filter(|port| on_time.contains(&port.read_at.unwrap())).count(), 990);

    engine.rounds(1).await;
    let (fresh, stale): (Vec<_>, Vec<_>) =
        read().await.unwrap().into_iter().partition(|port| port.freshness == Freshness::Fresh);
    assert_eq!(fresh.len(), 990);
    assert_eq!(stale.iter().map(|port| port.port).collect::<Vec<_>>(), silent.clone());

    wait(20).await;
    let findings = engine.findings().await;
    assert_eq!(kinds(&findings), ["silent"; 10]);
    for (leaf, (finding, host)) in findings.iter().zip(silent).enumerate() {
        assert_eq!(finding.ports, [lab.peer(host), host]);
        assert!(finding.message.contains(&format!("leaf{leaf}:51")), "{}", finding.message);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn errors_at_the_adapters_end_alone_flag_the_cable_with_their_direction() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let host = lab.port("node00003", 1);
    let findings = lab.check(|| lab.set(host, "SymbolErrorCounter", 40)).await;
    assert_eq!(kinds(&findings), ["cable_errors"]);
    assert_eq!(&findings[0].ports[..], &[host, lab.peer(host)][..]);
    assert_eq!(findings[0].evidence.directions, [[lab.peer(host), host]]);
    assert_eq!(findings[0].message, "leaf001:1 -> node00003 mlx5_0:1: 40 symbol errors in 10 s");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn watching_sends_no_set() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let before = lab.sets();
    let engine = lab.engine(Role::Observer, Some(lab.port("node00008", 1))).await;
    let port = lab.port("leaf001", 1);
    let window = Window::Since(engine.parts.clock.now());
    engine.ask(ReadPorts { ports: vec![port], window, watch: true, charts: 1 }).await.unwrap();
    engine.ask(ReadDetails { port }).await.unwrap();
    engine.ask(ReadLoads { nodes: None, window }).await.unwrap();
    engine.ask(Check::over(Duration::from_secs(1))).await.unwrap();
    engine.ask(CheckRoutes).await.unwrap();
    engine.ask(Trace { from: lab.peer(port), to: lab.sim.origin(), window }).await.unwrap();
    engine.ask(PlanAction::on(Action::Reset, port)).await.unwrap();
    engine.ask(ListDisabled).await.unwrap();
    engine.ask(ReadStats).await.unwrap();
    engine.ask(Sweep::NOW).await.unwrap();
    wait(30).await;
    engine.ask(ReadPast { time: engine.parts.clock.now(), window }).await.unwrap();
    assert!(lab.perf_packets() > 100);
    assert_eq!(lab.sets(), before);
}
