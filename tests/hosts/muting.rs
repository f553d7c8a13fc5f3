//! Muted faults stay counted, outlast a restart, and come back.

use std::time::Duration;

use fabtop::api::health::FindingKind;
use fabtop::api::mutes::{AddMute, MuteTarget};
use fabtop::sim::Fault;
use fabtop::types::{PortId, Width};

use super::{POD, assert_faults};
use crate::commands::home::Home;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

async fn mute(engine: &Running, target: MuteTarget) {
    let lasts = Duration::from_secs(1800);
    let add = AddMute { target, label: "it".into(), lasts, reason: "ticket 4711".into(), user: Some("ops".into()) };
    engine.ask(add).await.unwrap();
    wait(1).await;
}

async fn narrow(lab: &Lab, port: PortId, width: Width) {
    lab.fault(Fault::Degrade { port, width: Some(width), speed: None, until_reset: false });
    // Until the retraining has left the window.
    wait(400).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_muted_fault_is_counted_and_returns_when_its_time_is_up() {
    let lab = Lab::shape(POD);
    let port = lab.port("leaf000-r0", 5);
    lab.fault(Fault::Degrade { port, width: Some(Width::X2), speed: None, until_reset: false });
    wait(2).await;
    let engine = lab.manager().await;
    engine.rounds(2).await;
    mute(&engine, MuteTarget::of_ports(vec![port])).await;
    let health = engine.health.borrow().clone();
    assert_eq!([health.warnings, health.muted], [0, 1]);
    assert!(health.muted_findings[0].muted.as_ref().unwrap().to_string().starts_with("muted by ops until"));
    assert_faults(&engine.faults_of("gpu[0001-0008]").await, &[]);
    wait(1830).await;
    assert_faults(&engine.all_faults().await, &["degraded: leaf000-r0:5"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_muted_fault_returns_if_it_gets_worse() {
    let lab = Lab::shape(POD);
    let port = lab.port("leaf000-r0", 5);
    let engine = lab.manager_with(None, "[health]\ndowns_per_day = 9").await;
    narrow(&lab, port, Width::X2).await;
    mute(&engine, MuteTarget::of_ports(vec![port])).await;
    assert_faults(&engine.all_faults().await, &[]);
    narrow(&lab, port, Width::X1).await;
    let faults = engine.all_faults().await;
    assert!(faults.len() == 1 && faults[0].ends_with("(muted, but it has got worse)"), "{faults:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn errors_return_at_a_hundred_times_their_pace_and_not_at_the_same() {
    let lab = Lab::shape(POD);
    let port = lab.port("leaf000-r0", 5);
    let engine = lab.manager().await;
    lab.fault(Fault::BitErrors { port, rate: 1e-11 });
    wait(60).await;
    mute(&engine, MuteTarget::of_ports(vec![port])).await;
    wait(600).await;
    assert!(engine.all_faults().await.iter().all(|fault| !fault.starts_with("cable_errors")));
    lab.fault(Fault::BitErrors { port, rate: 1e-9 });
    wait(120).await;
    assert!(engine.all_faults().await.iter().any(|fault| fault.starts_with("cable_errors")));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_mute_lets_a_job_start_on_a_host_that_is_not_there() {
    let lab = Lab::shape(POD);
    let engine = lab.manager().await;
    engine.rounds(2).await;
    mute(&engine, MuteTarget::Kind(FindingKind::HostAbsent)).await;
    assert_faults(&engine.faults_of("gpu[0008-0010]").await, &["host_absent: gpu[0009-0010] are not on the fabric"]);
}

#[test]
fn the_subcommands_mute_list_and_unmute_across_runs() {
    let home = Home::new();
    home.write("short.topo", include_str!("cases/uplinks-missing.topo"));
    let fabric = "--sim short.topo --state-dir state";
    let check = format!("{fabric} check --window 0.1");
    let status = || home.command(&check).output().unwrap().status.code();
    assert_eq!(status(), Some(1));
    home.run(&format!("{fabric} mute leaf4 --for 2d --reason ticket-4711"));
    assert!(home.run(&check).contains("No findings, and 1 muted, on 24 hosts"));
    assert_eq!(home.json(&format!("{fabric} mute"))["mutes"][0]["reason"], "ticket-4711");
    home.run(&format!("{fabric} unmute leaf4"));
    assert_eq!(status(), Some(1));

    home.refuses(&format!("{fabric} unmute leaf4"), "that is not muted");
    home.refuses(&format!("{fabric} mute leaf4 --for soon --reason x"), "such as 4h");
    home.refuses(&format!("{fabric} mute leaf9 --for 1h --reason x"), "nor is it a kind of finding");
    home.refuses(&format!("{fabric} forget leaf4"), "nothing to forget");
}
