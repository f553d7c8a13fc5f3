//! One cause gives one finding, and a link that goes down is judged by what went with it.

use std::time::Duration;

use fabtop::api::control::Action;
use fabtop::api::counters::Window;
use fabtop::api::health::{Check, Trace};
use fabtop::engine::Role;
use fabtop::sim::Fault;
use fabtop::types::{PortId, Width};

use super::{POD, assert_faults};
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

/// Keeps a day of a paused clock quick.
const SLOWLY: &str =
    "[counters]\ninterval = '5m'\n[sweep]\ninterval = '5m'\n[history]\nsize_mb = 0\n[telemetry]\nenabled = false\n";

async fn watched(shape: &str) -> (Lab, Running) {
    let lab = Lab::shape(shape);
    let engine = lab.manager().await;
    engine.rounds(2).await;
    (lab, engine)
}

async fn bounce(lab: &Lab, port: PortId) {
    lab.fault(Fault::Pull { port });
    wait(5).await;
    lab.fault(Fault::Plug { port });
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dead_leaf_is_one_finding_that_lists_the_hosts_cut_off() {
    let (lab, engine) = watched(TREE).await;
    lab.fault(Fault::PowerOff { node: lab.switch("leaf002").guid });
    wait(30).await;
    let gone = "switch_down: leaf002 is gone, which cuts off 4 hosts: node[00009-00012]; 4 links down";
    assert_faults(&engine.all_faults().await, &[gone]);
    assert_faults(&engine.faults_of("node00010").await, &["host_absent: node00010 has left the fabric", gone]);
    assert_faults(&engine.faults_of("node[00001-00008]").await, &[]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dead_leaf_of_a_rail_names_the_hosts_that_it_weakens() {
    let (lab, engine) = watched(POD).await;
    lab.fault(Fault::PowerOff { node: lab.switch("leaf001-r2").guid });
    wait(30).await;
    let gone = "switch_down: leaf001-r2 is gone, and with it adapters of 4 hosts: gpu[0005-0008]";
    assert_faults(&engine.all_faults().await, &[gone]);
    assert_faults(&engine.faults_of("gpu0006").await, &[gone]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_is_off_is_one_note_and_one_dead_adapter_an_error() {
    let (lab, engine) = watched(POD).await;
    for node in lab.adapters_of("gpu0003") {
        lab.fault(Fault::PowerOff { node });
    }
    wait(30).await;
    let findings = engine.findings().await;
    assert_eq!(findings.len(), 1, "{findings:#?}");
    assert!(findings[0].message.starts_with("gpu0003 is off or unplugged: its 4 links are down"));
    assert_faults(&engine.all_faults().await, &[]);

    lab.fault(Fault::Pull { port: lab.port("gpu0006 mlx5_1", 1) });
    wait(30).await;
    let dead = "link_down: leaf001-r1:2 <-> gpu0006 mlx5_1:1 is down, while the host has 3 of its 4 links up";
    assert_faults(&engine.all_faults().await, &[dead]);
    assert_eq!(engine.health.borrow().errors, 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_bounce_is_a_fault_if_the_hosts_other_links_stayed_up() {
    let (lab, engine) = watched(POD).await;
    bounce(&lab, lab.port("gpu0002 mlx5_3", 1)).await;
    wait(30).await;
    assert_faults(&engine.all_faults().await, &["bounced: leaf000-r3:2 <-> gpu0002 mlx5_3:1 went down once"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_downs_in_a_day_are_a_finding_until_the_day_is_over() {
    let lab = Lab::shape(POD);
    let engine = lab.manager_with(None, SLOWLY).await;
    engine.rounds(2).await;
    let uplink = lab.port("leaf000-r1", 6);
    bounce(&lab, uplink).await;
    wait(3 * 3600).await;
    assert_faults(&engine.all_faults().await, &[]);
    bounce(&lab, uplink).await;
    wait(3600).await;
    assert_faults(
        &engine.all_faults().await,
        &["repeated_downs: leaf000-r1:6 <-> spine001:2 went down 2 times in 24 h"],
    );
    wait(21 * 3600).await;
    assert_faults(&engine.all_faults().await, &[]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn reboots_and_an_operators_resets_do_not_count() {
    for (shape, host) in [(POD, "gpu0007"), (TREE, "node00007")] {
        let lab = Lab::shape(shape);
        let engine = lab.manager_with(None, SLOWLY).await;
        engine.rounds(2).await;
        for _ in 0..3 {
            lab.adapters_of(host).into_iter().for_each(|node| lab.fault(Fault::PowerOff { node }));
            wait(120).await;
            lab.adapters_of(host).into_iter().for_each(|node| lab.fault(Fault::PowerOn { node }));
            engine.act(Action::Reset, lab.port("spine001", 1)).await.unwrap();
            wait(1800).await;
        }
        assert_faults(&engine.all_faults().await, &[]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flap_between_two_sweeps_leaves_an_event() {
    let lab = Lab::shape(POD);
    let _manager = lab.manager().await;
    let watcher = lab.engine(Role::ReadOnly, Some(lab.port("gpu0002 mlx5_0", 1))).await;
    watcher.rounds(2).await;
    wait(2).await;
    let every = Duration::from_secs(1);
    lab.fault(Fault::Flap { port: lab.port("leaf001-r0", 7), every, down_for: every / 2, times: Some(1) });
    wait(60).await;
    assert_eq!(
        watcher.logged("link down: leaf001-r0:7 <-> spine002:5, once between two sweeps")
            + watcher.logged("link down: spine002:5 <-> leaf001-r0:7, once between two sweeps"),
        1
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_verdict_covers_no_more_time_than_was_watched() {
    let (_lab, engine) = watched(POD).await;
    let coverage = engine.ask(Check::default()).await.unwrap().coverage;
    assert!(coverage.watched < Duration::from_secs(60), "{coverage:?}");
    assert_eq!(coverage.hosts, 8);
    assert_eq!(coverage.cables, 64);
    wait(600).await;
    assert_eq!(engine.ask(Check::default()).await.unwrap().coverage.watched, Duration::from_secs(300));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_path_over_a_narrowed_link_is_not_fine() {
    let (lab, engine) = watched(TREE).await;
    let to = lab.port("node00009", 1);
    lab.fault(Fault::Degrade { port: to, width: Some(Width::X1), speed: None, until_reset: false });
    wait(30).await;
    let path = engine.ask(Trace { from: lab.port("node00001", 1), to, window: Window::default() }).await.unwrap();
    let last = path.checks.last().unwrap();
    assert_eq!(path.is_reachable(), Some(true));
    assert!(last.passed == Some(false) && last.message.contains("runs at 1x HDR"), "{last:?}");
}
