//! The demo under fabtop's own SM.

use std::time::Duration;

use fabtop::api::control::{Action, PlanAction};
use fabtop::api::counters::Window;
use fabtop::api::health::Trace;
use fabtop::engine::Role;
use fabtop::sim::{Counter, Scenario, Simulator, demo};
use fabtop::types::{FabricKind, PortId};
use tokio::time::sleep;

use crate::support::{Lab, Running, until};

fn findings(engine: &Running) -> Vec<(String, PortId)> {
    let health = engine.health.borrow().clone();
    let mut found: Vec<_> =
        health.findings.iter().map(|finding| (finding.kind.to_string(), finding.ports[0])).collect();
    found.sort();
    found
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_shows_its_faults_and_no_other() {
    show_faults(FabricKind::InfiniBand).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_shows_the_same_on_omni_path() {
    show_faults(FabricKind::OmniPath).await;
}

async fn show_faults(kind: FabricKind) {
    let topology = demo::topology_of(kind);
    let scenario = Scenario::parse(&demo::scenario(kind)).unwrap();
    let lab = Lab { kind, sim: Simulator::of_kind(kind, &topology, scenario.seed).unwrap(), topology };
    lab.sim.play(&scenario).unwrap();
    tokio::spawn(lab.sim.clone().run());
    let engine = lab.engine(Role::Manager, None).await;

    let faults = [
        ("cable_errors", "leaf04", 30),
        ("congestion", "leaf01", 13),
        ("degraded", "leaf07", 20),
        ("few_uplinks", "pod2-rail3", 0),
        ("flapping", "leaf09", 35),
        ("host_down", "leaf12", 18),
        ("missing_adapter", "dgx05 ", 1),
        ("swapped_rails", "pod2-rail2", 3),
    ];
    let faults = faults.map(|(kind, node, port)| (kind.to_owned(), lab.port(node, port)));
    let mut faults = faults.to_vec();
    if kind == FabricKind::OmniPath {
        // The bad cable's own port says so too.
        faults.push(("link_quality".into(), lab.port("leaf04", 30)));
    } else {
        faults.push(("bit_error_rate".into(), lab.port("leaf07", 27)));
    }
    faults.sort();
    until("all are found", || findings(&engine) == faults).await;
    for _ in 0..20 {
        sleep(Duration::from_secs(5)).await;
        assert_eq!(findings(&engine), faults);
    }
    let racks: Vec<_> = (1..=12).map(|number| lab.port(&format!("leaf{number:02}"), 0).guid).collect();
    let uplinks = lab.topology.cables.iter().filter(|cable| racks.contains(&cable.a.guid) && cable.a.port > 22);
    for end in uplinks.flat_map(|cable| [cable.a, cable.b]) {
        assert!(lab.sim.counter(end, Counter::XmitData).unwrap() > 1 << 30, "the uplink at {end} idles");
    }

    let trace = Trace { from: lab.port("cn001", 1), to: lab.port("cn150", 1), window: Window::default() };
    assert!(engine.ask(trace).await.unwrap().failure().is_some());

    let plan = engine.ask(PlanAction::on(Action::Reset, lab.port("cn042", 1))).await.unwrap();
    engine.ask(plan.confirm(None, false)).await.unwrap();
    until("the link is wide", || findings(&engine).iter().all(|(kind, _)| kind != "degraded")).await;
}
