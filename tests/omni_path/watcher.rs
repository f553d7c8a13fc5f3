//! Watching a fabric that somebody else manages.

use std::time::Duration;

use fabtop::api::control::{Action, PlanAction};
use fabtop::api::counters::{Counter, ReadPorts, Window};
use fabtop::api::device::{Attribute as Asked, Content, Get, Target};
use fabtop::api::history::{ReadPast, ReadPastPorts};
use fabtop::api::telemetry::Topic;
use fabtop::engine::Role;
use fabtop::model::phy::Unavailable;
use fabtop::sim::Fault;
use fabtop::transport::guard::{Access, Guard};
use fabtop::transport::{Transport, TransportError};
use fabtop::types::{Lid, PhysicalState, PortState, Width};
use fabtop::wire::mad::Method;
use fabtop::wire::opa::cable::CableInfo;
use fabtop::wire::opa::perf::{self, ClearPortStatus};
use fabtop::wire::opa::port_info::{PortInfo, PortStateInfo, START_CONFIGURATION};
use fabtop::wire::opa::smp::Aggregate;
use fabtop::wire::opa::tables::id;
use fabtop::wire::{Attribute, Layout};

use super::directed;
use crate::counters::helpers::{SMALL, kinds, with_metrics};
use crate::counters::metrics::Scraped;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_planted_fault_is_a_finding_and_a_sound_fabric_has_none() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("leaf001", 3);
    assert_eq!(kinds(&lab.check(|| {}).await), [""; 0]);
    for counter in ["PortRcvErrors", "UncorrectableErrors", "FMConfigErrors"] {
        let findings = lab.check(|| lab.set(port, counter, 200)).await;
        assert!(!kinds(&findings).is_empty(), "{counter}");
        lab.set(port, counter, 0);
    }
    // These two rise on a healthy link.
    let findings = lab
        .check(|| {
            ["LocalLinkIntegrityErrors", "LinkErrorRecoveryCounter"]
                .into_iter()
                .for_each(|counter| lab.set(port, counter, 900))
        })
        .await;
    assert_eq!(kinds(&findings), [""; 0]);

    lab.fault(Fault::LinkQuality { port, quality: 2 });
    assert_eq!(kinds(&lab.check(|| {}).await), ["link_quality"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_lane_that_is_dropped_while_the_link_stays_up_is_seen_and_scored_with_no_set() {
    let lab = Lab::omni_path(SMALL);
    drop(lab.quiet_manager().await);
    let sets = lab.sets();
    let watcher = lab.bystander().await;
    watcher.rounds(1).await;
    let port = lab.port("leaf001", 3);
    lab.fault(Fault::Degrade { port, width: Some(Width::X3), speed: None, until_reset: true });
    lab.fault(Fault::LinkQuality { port, quality: 3 });
    lab.set(port, "PortRcvErrors", 2);
    watcher.sees("the lane is down", |fabric| fabric[fabric.find(port).unwrap()].link.unwrap().lanes_down() > 0).await;
    assert_eq!(lab.bounces(), 0);

    let scores = watcher.sample(port).await.scores.unwrap();
    assert_eq!(scores.quality, 3);
    // By opa-fm's weights: 100 for each error and each lane, and 40 times 3 for that quality.
    assert_eq!(scores.integrity, 200 + 100 + 120);
    assert_eq!(watcher.sample(lab.port("leaf002", 3)).await.scores.unwrap().integrity, 0);
    assert_eq!(lab.sets(), sets);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_metrics_have_quality_lanes_and_congestion() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("leaf001", 3);
    lab.fault(Fault::Degrade { port, width: Some(Width::X3), speed: None, until_reset: true });
    lab.fault(Fault::LinkQuality { port, quality: 2 });
    lab.set(port, "PortMarkFECN", 17);
    let (options, address) = with_metrics(lab.bystanding());
    let watcher = Running::start(options).await;
    watcher.rounds(2).await;
    let scraped = Scraped::from(address).await;
    assert_eq!(scraped.of("fabtop_port_link_quality", port), Some(2.0));
    assert_eq!(scraped.of("fabtop_port_lanes_down", port), Some(1.0));
    assert_eq!(scraped.sum("fabtop_port_congestion_total"), 17.0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn rises_carry_on_when_somebody_clears_the_counters() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let watcher = lab.bystander().await;
    let port = lab.port("leaf001", 3);
    for total in [0, 7, 0, 5, 2] {
        lab.set(port, "PortRcvErrors", total);
        watcher.rounds(2).await;
    }
    let read = watcher.read(port, Window::DAY).await;
    assert_eq!(read.values[Counter::RcvErrors].unwrap().delta, 7 + 5 + 2);
    assert!(read.cleared_at.is_some());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_round_asks_each_hfi_once_and_a_switch_once_for_14_ports() {
    let lab = Lab::omni_path("fat-tree2:16,2");
    let _sm = lab.quiet_manager().await;
    let watcher = lab.bystander().await;
    watcher.rounds(2).await;
    let before = lab.perf_packets();
    watcher.rounds(1).await;
    // 16 HFIs, 2 leaves with 16 linked ports, and spines with fewer than 14.
    let spines = lab.topology.nodes.iter().filter(|node| node.description.raw().starts_with("spine")).count();
    assert_eq!(lab.perf_packets() - before, 16 + 2 * 2 + spines as u64);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_action_works_and_says_why_the_link_went_down() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.manager().await;
    let operator = lab.engine(Role::Observer, Some(lab.port("node00002", 1))).await;
    let port = lab.port("leaf001", 3);
    let act = async |action| {
        let plan = operator.ask(PlanAction::on(action, port)).await.unwrap();
        operator.carry_out(plan.confirm(Some("test".into()), false)).await.unwrap().state
    };
    assert_eq!(act(Action::Reset).await, Some((PortState::ACTIVE, PhysicalState::LINK_UP)));
    assert_eq!(lab.bounces(), 1);
    assert_eq!(act(Action::Disable).await, Some((PortState::DOWN, PhysicalState::DISABLED)));
    assert_eq!(act(Action::Enable).await, Some((PortState::ACTIVE, PhysicalState::LINK_UP)));
    wait(30).await;
    let fabric = operator.snapshot();
    assert_ne!(fabric[fabric.find(port).unwrap()].link.unwrap().down_reason, Default::default());

    lab.set(port, "PortRcvErrors", 9);
    act(Action::Clear).await;
    assert_eq!(operator.sample(port).await.values[Counter::RcvErrors].unwrap().total, 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn get_reads_what_the_switch_holds_and_refuses_what_omni_path_lacks() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let watcher = lab.one_shot().await;
    let port = lab.port("leaf001", 3);
    let get = async |attribute| watcher.ask(Get { attribute, target: Target::Port(port) }).await;
    let Content::Routes(routes) = get(Asked::Lft).await.unwrap().content else { panic!("no routes") };
    let held = (0..).map(Lid).zip(lab.sim.linear_table(port.guid).unwrap());
    assert_eq!(routes, held.filter(|&(_, exit)| exit != u8::MAX).collect::<Vec<_>>());
    for attribute in [
        Asked::PortInfo,
        Asked::SwitchInfo,
        Asked::PKeys,
        Asked::SlToVl,
        Asked::BufferControl,
        Asked::PortStatus,
        Asked::CableInfo,
    ] {
        assert!(!get(attribute).await.unwrap().content.to_table(&watcher.snapshot()).rows.is_empty(), "{attribute:?}");
    }
    for attribute in [Asked::Guids, Asked::MellanoxPortInfo] {
        assert!(get(attribute).await.is_err(), "{attribute:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_guard_stops_the_gets_that_change_a_device() {
    let lab = Lab::omni_path(SMALL);
    let guard = Guard::new(lab.sim.attach(None).unwrap(), Access::Watch);
    let get = |attribute, modifier, data: &[u8]| directed(&[1], Method::GET, attribute, modifier, data);
    let port = PortInfo::modifier(1, 1);
    let mut parts = Vec::new();
    Aggregate::push(&mut parts, PortStateInfo::ID, port | START_CONFIGURATION, &PortStateInfo::default().to_bytes());
    let (to, harmless) = get(PortInfo::ID, port, &[]);
    let harmful = [
        get(PortInfo::ID, port | START_CONFIGURATION, &[]).1,
        get(Aggregate::ID, 1, &parts).1,
        get(id::SWITCH_CONGESTION_LOG, 0, &[]).1,
        perf::request(Method::GET, 1, &ClearPortStatus::default(), ClearPortStatus::SIZE),
    ];
    for mad in harmful {
        assert!(matches!(guard.send(&to, &mad, Duration::from_secs(1)), Err(TransportError::Forbidden(_))));
    }
    assert!(lab.sim.received().is_empty());
    guard.send(&to, &harmless, Duration::from_secs(1)).unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_cable_is_identified_once_and_then_only_its_sensors_are_read() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let requests = || lab.smps(|method, attribute| method == Method::GET && attribute == CableInfo::ID);
    let watcher = lab.bystander().await;
    wait(60).await;
    assert_eq!(requests(), 3 * 32);
    wait(300).await;
    assert_eq!(requests(), 3 * 32 + 16, "only the cables between switches are optical");

    let optical = watcher.end(lab.port("leaf001", 3)).await;
    assert_eq!(optical.words(Topic::Cable).unwrap(), "QSFP28 active cable, 10 m");
    assert_eq!(optical.phy.received_light().unwrap().lanes, [800; 4]);
    assert_eq!(optical.words(Topic::Margin), Err(Unavailable::OtherFabric));
    let copper = lab.port("leaf001", 1);
    assert_eq!(watcher.end(copper).await.phy.temperature(), Err(Unavailable::NotMeasured));
    assert!(!watcher.health.borrow().coverage.unseen().unwrap_or_default().contains("bit error"));
    lab.fault(Fault::Pull { port: copper });
    wait(60).await;
    assert_eq!(watcher.end(copper).await.phy.link.module, Err(Unavailable::Unplugged));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_past_has_the_quality_the_lanes_and_the_reasons_that_were_shown_then() {
    let lab = Lab::omni_path(SMALL);
    let engine = lab.manager().await;
    let poor = lab.port("leaf001", 3);
    wait(20).await;
    lab.fault(Fault::LinkQuality { port: poor, quality: 2 });
    lab.fault(Fault::Degrade { port: lab.port("leaf002", 3), width: Some(Width::X3), speed: None, until_reset: true });
    lab.fault(Fault::Pull { port: lab.port("leaf003", 4) });
    wait(45).await;
    let time = engine.parts.clock.now();
    let shown = engine.findings().await;
    assert_eq!(kinds(&shown), ["link_down", "degraded", "link_quality"]);
    assert!(shown[0].message.contains("(no cable installed)"), "{}", shown[0].message);
    let scores = engine.read(poor, Window::FIVE_MINUTES).await.scores.unwrap();
    lab.fault(Fault::Repair { port: poor });
    wait(60).await;

    let past = engine.ask(ReadPast { time, window: Window::FIVE_MINUTES }).await.unwrap();
    assert_eq!(past.health.findings, shown);
    assert_eq!(past.fabric.hosts().present(), 8);
    let read = ReadPorts { ports: vec![poor], window: Window::FIVE_MINUTES, watch: false, charts: 0 };
    let then = engine.ask(ReadPastPorts { time, read }).await.unwrap()[0].scores.unwrap();
    assert_eq!((then.quality, then.integrity), (2, scores.integrity));
}
