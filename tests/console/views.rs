//! Health, Map, Load, Trace, SM, Local, Packets and the simulator's faults.

use std::time::Duration;

use insta::assert_snapshot;

use crate::rig::{LARGE, Rig, SMALL, demo};
use crate::stage::Stage;

#[tokio::test(flavor = "local", start_paused = true)]
async fn health_shows_the_verdict_and_the_evidence() {
    let stage = Stage::demo();
    assert_snapshot!("health", Rig::new(&stage.handle, SMALL).await.snapshot());
    assert_snapshot!("health_large", Rig::new(&stage.handle, LARGE).await.snapshot());
    let healthy = Stage::new(&fabtop::sim::demo::topology());
    assert_snapshot!("healthy", Rig::new(&healthy.handle, SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_map_leads_to_the_worst_port_and_its_peer() {
    let stage = Stage::demo();
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    rig.press("3").await;
    assert_snapshot!("map", rig.snapshot());
    rig.press("m n").await;
    assert_snapshot!("map_errors", rig.snapshot());
    rig.press("enter").await;
    rig.sees("Out of leaf04:30").await;
    rig.press("p").await;
    rig.sees("Out of spine03:11").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_views_of_a_live_engine() {
    let (_lab, engine) = demo().await;
    let mut rig = Rig::new(&engine, SMALL).await;
    rig.wait(Duration::from_secs(20)).await;
    rig.press("4").await;
    rig.sees("victim").await;
    assert_snapshot!("load", rig.layout());
    rig.press("5 enter").await;
    rig.write("cn001\n").await;
    rig.write("oss07\n").await;
    rig.sees("both are in partition").await;
    assert_snapshot!("trace", rig.layout());
    rig.press("8 G").await;
    rig.sees("LIDs assigned").await;
    assert_snapshot!("sweeps", rig.layout());
    rig.press("→").await;
    rig.sees("This sweep").await;
    assert_snapshot!("stats", rig.layout());
    rig.press("9").await;
    rig.sees("GIDs").await;
    assert_snapshot!("local", rig.layout());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_is_pulled_and_plugged_from_the_console() {
    let (lab, engine) = demo().await;
    let (mut rig, host) = (crate::pages::open(&engine, "gpu017", SMALL).await, lab.port("gpu017", 1));
    rig.press("x").await;
    assert_snapshot!("faults", rig.layout());
    rig.press("enter").await;
    engine.sees("the host to go", |fabric| fabric.find(host).is_none()).await;
    rig.sees("Down").await;
    rig.press("x").await;
    rig.write("plug\n").await;
    engine.sees("the host to return", |fabric| fabric.find(host).is_some_and(|at| fabric[at].is_active())).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn packets_are_decoded_and_filtered() {
    let (_lab, engine) = demo().await;
    let mut rig = Rig::new(&engine, SMALL).await;
    rig.press("6 j j j j j enter 0 /").await;
    rig.write("SMInfoRecord\n").await;
    rig.sees("GetTableResp SmInfoRecord").await;
    assert!(!rig.screen().contains("PortCounters"));
    assert_snapshot!("packets", rig.layout());
}
