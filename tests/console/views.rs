//! Health, Map, Load, Trace, SM, Local, Packets and the simulator's faults.

use std::time::Duration;

use fabtop::model::fabric::{Feature, FeatureUse};
use fabtop::model::standing::{Obstacle, Standing};
use fabtop::types::SmState;
use insta::assert_snapshot;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{LARGE, SMALL, TestConsole, demo};

#[tokio::test(flavor = "local", start_paused = true)]
async fn health_shows_the_verdict_and_the_evidence() {
    let fake = FakeEngine::demo();
    assert_snapshot!("health", TestConsole::new(&fake.handle, SMALL).await.snapshot());
    assert_snapshot!("health_large", TestConsole::new(&fake.handle, LARGE).await.snapshot());
    let healthy = FakeEngine::new(&fabtop::sim::demo::topology());
    assert_snapshot!("healthy", TestConsole::new(&healthy.handle, SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_large_count_of_adapters_is_whole_on_a_small_screen() {
    let fake = FakeEngine::new(&fabtop::formats::topology::shape("fat-tree3:16").unwrap());
    let ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.assert_shows("· 1,024 adapters");
    ui.assert_shows(" 1,024 HCAs ");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_map_leads_to_the_worst_port_and_its_peer() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("3").await;
    assert_snapshot!("map", ui.snapshot());
    ui.press("m n").await;
    assert_snapshot!("map_errors", ui.snapshot());
    ui.press("enter").await;
    ui.sees("Out of leaf04:30").await;
    ui.press("p").await;
    ui.sees("Out of spine03:11").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_sm_that_does_not_manage_says_why() {
    let fake = FakeEngine::demo();
    let stand_by = |standing| {
        fake.publish.status.send_modify(|status| {
            status.sm = Some(SmState::STANDBY);
            status.standing = Some(standing);
        });
    };
    let top_line = |ui: &TestConsole| ui.screen().lines().next().unwrap().to_owned();
    stand_by(Standing::OtherLeads { leader: "ufm01\x1b[2J".into() });
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("8").await;
    ui.assert_shows("fabtop is not the master: ufm01\\x1b[2J leads");
    assert!(!top_line(&ui).contains("cannot manage"));

    let used = FeatureUse { feature: Feature::AdaptiveRouting, count: 18, first: fake.port("leaf01:1") };
    fake.change(|fabric| fabric.features = vec![used]);
    stand_by(Standing::CannotManage(Obstacle::Feature(used)));
    ui.sees("fabtop cannot manage this fabric").await;
    ui.press("→ →").await;
    assert_snapshot!("cannot_manage", ui.snapshot());

    ui.press("1").await;
    ui.resize(LARGE).await;
    assert!(top_line(&ui).contains("cannot manage (see 8): the fabric uses adaptive routing on 18 switches"));
    for size in [(0, 0), (3, 9), (14, 40), (141, 35), (141, 45)] {
        ui.press("8").await;
        ui.resize(size).await;
        assert!(size.0 < 100 || top_line(&ui).contains("SIMULATED"));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_views_of_a_live_engine() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.wait(Duration::from_secs(20)).await;
    ui.press("4").await;
    ui.sees("victim").await;
    assert_snapshot!("load", ui.layout());
    ui.press("5 enter").await;
    ui.type_text("cn001\n").await;
    ui.type_text("oss07\n").await;
    ui.sees("both are in partition").await;
    assert_snapshot!("trace", ui.layout());
    ui.press("8 G").await;
    ui.sees("LIDs assigned").await;
    assert_snapshot!("sweeps", ui.layout());
    ui.press("→").await;
    ui.sees("This sweep").await;
    assert_snapshot!("stats", ui.layout());
    ui.press("9").await;
    ui.sees("GIDs").await;
    assert_snapshot!("local", ui.layout());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_is_pulled_and_plugged_from_the_console() {
    let (lab, engine) = demo().await;
    let mut ui = crate::console::pages::open(&engine, "gpu017", SMALL).await;
    let adapter = lab.port("gpu017", 1);
    ui.press("x").await;
    assert_snapshot!("faults", ui.layout());
    ui.press("enter").await;
    engine.sees("the adapter to go", |fabric| fabric.find(adapter).is_none()).await;
    ui.sees("Down").await;
    ui.press("x").await;
    ui.type_text("plug\n").await;
    engine.sees("the adapter to return", |fabric| fabric.find(adapter).is_some_and(|at| fabric[at].is_active())).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn packets_are_decoded_and_filtered() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("6 j j j j j enter 0 /").await;
    ui.type_text("SMInfoRecord\n").await;
    ui.sees("GetTableResp SmInfoRecord").await;
    assert!(!ui.screen().contains("PortCounters"));
    assert_snapshot!("packets", ui.layout());
}
