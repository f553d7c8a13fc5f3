//! Cables that are replaced or moved, and what is kept across a restart.

use std::time::{Duration, SystemTime};

use fabtop::api::history::ReadPast;
use fabtop::api::telemetry::ReadEnds;
use fabtop::formats::topology::Builder;
use fabtop::model::phy::{Measure, Unavailable};
use fabtop::sim::Fault;
use fabtop::types::PortId;

use super::helpers::{HOUR, MINUTE, SLOW_COUNTERS};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

/// Three hosts on ports 1 to 3 of a leaf that has free ports.
fn one_leaf() -> Lab {
    let mut builder = Builder::new();
    let leaf = builder.switch("leaf", 8);
    for name in ["a", "b", "c"] {
        let host = builder.host(name, 1);
        builder.link(leaf, host);
    }
    Lab::new(builder.build())
}

async fn serial(engine: &Running, port: PortId) -> String {
    engine.end(port).await.phy.link.module.unwrap().id.serial.to_string()
}

fn changes(engine: &Running) -> Vec<String> {
    engine
        .events
        .borrow()
        .since(0)
        .map(|event| event.message())
        .filter(|message| message.contains("now holds"))
        .collect()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_replaced_cable_is_told_of_once_and_a_reseated_one_never() {
    let lab = one_leaf();
    let port = lab.leaf(0, 2);
    let engine = lab.manager().await;
    wait(MINUTE).await;
    let old = serial(&engine, port).await;
    lab.fault(Fault::Pull { port });
    wait(MINUTE).await;
    assert_eq!(engine.end(port).await.phy.link.module, Err(Unavailable::Unplugged));
    lab.fault(Fault::Plug { port });
    wait(MINUTE).await;
    assert_eq!(changes(&engine), [""; 0]);

    lab.fault(Fault::ReplaceCable { port });
    wait(MINUTE).await;
    let new = serial(&engine, port).await;
    let [change] = &changes(&engine)[..] else { panic!("{:?}", changes(&engine)) };
    assert!(change.ends_with(&format!("S/N {new}, in place of Simulated SIM-QSFP-DAC S/N {old}")), "{change}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_moved_cable_is_followed_by_its_serial_number() {
    let lab = one_leaf();
    let [from, to] = [lab.leaf(0, 2), lab.leaf(0, 7)];
    let engine = lab.manager().await;
    wait(MINUTE).await;
    let moved = serial(&engine, from).await;
    lab.fault(Fault::Pull { port: from });
    lab.fault(Fault::Connect { port: lab.peer(from), peer: to });
    wait(MINUTE).await;
    assert_eq!(changes(&engine), [format!("leaf:7 now holds Simulated SIM-QSFP-DAC S/N {moved}, moved from leaf:2")]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_two_ports_of_one_transceiver_are_no_move_and_have_their_own_light() {
    let lab = Lab::ndr();
    let [first, second] = [lab.leaf(0, 3), lab.leaf(0, 4)];
    lab.fault(Fault::Dim { port: second, lane: Some(1), decibels: 20.0 });
    let engine = lab.manager().await;
    wait(MINUTE).await;
    assert_eq!(serial(&engine, first).await, serial(&engine, second).await);
    assert_eq!(changes(&engine), [""; 0]);
    assert_eq!(engine.only_fault("light").await.ports[0], second);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restart_keeps_the_trends_and_notices_what_was_replaced_meanwhile() {
    let lab = one_leaf();
    let [kept, replaced] = [lab.leaf(0, 2), lab.leaf(0, 3)];
    let dir = tempfile::tempdir().unwrap();
    let engine = lab.manager_in(dir.path(), None, SLOW_COUNTERS).await;
    wait(HOUR + MINUTE).await;
    let counted = async |engine: &Running, port| engine.end(port).await.phy.trend.between(0, u32::MAX).seconds;
    let before = counted(&engine, kept).await;
    assert!(before > 3000.0);
    engine.parts.state_files.flush().await;
    drop(engine);

    lab.fault(Fault::ReplaceCable { port: replaced });
    wait(5).await;
    let engine = lab.manager_in(dir.path(), None, SLOW_COUNTERS).await;
    wait(MINUTE).await;
    assert!(counted(&engine, kept).await >= before);
    assert!(counted(&engine, replaced).await < 100.0);
    assert_eq!(changes(&engine).len(), 1, "{:?}", changes(&engine));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_that_cannot_be_read_is_reported_and_left_alone() {
    for (contents, why) in
        [(&b"fabtop cables\n\x02later"[..], "newer fabtop"), (b"fabtop cables\n\x01torn", "damaged"), (b"", "damaged")]
    {
        let lab = one_leaf();
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("cables.records");
        std::fs::write(&file, contents).unwrap();
        let engine = lab.manager_in(dir.path(), None, "").await;
        wait(6 * MINUTE).await;
        engine.parts.state_files.flush().await;
        assert_eq!(engine.logged(why), 1);
        assert_eq!(std::fs::read(&file).unwrap(), contents);
        assert!(engine.end(lab.leaf(0, 1)).await.margin.is_some());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_past_has_the_findings_and_the_rates_of_its_time() {
    let lab = one_leaf();
    let port = lab.leaf(0, 2);
    let engine = lab.manager_with(None, "[counters]\ninterval = \"5m\"\n[sweep]\ninterval = \"10m\"").await;
    wait(HOUR).await;
    let sound = engine.parts.clock.now() - Duration::from_secs(6 * MINUTE);
    lab.decay(port, 1.4e-5, 0);
    wait(HOUR).await;
    let failing = engine.parts.clock.now();
    lab.fault(Fault::Repair { port });
    wait(5 * HOUR).await;
    assert_eq!(engine.faults().await, []);

    let findings_at = async |time: SystemTime| {
        let past = engine.ask(ReadPast { time, window: Default::default() }).await.unwrap();
        past.health.findings.iter().map(|finding| finding.kind.name()).collect::<Vec<_>>()
    };
    assert_eq!(findings_at(sound).await, [""; 0]);
    assert_eq!(findings_at(failing).await, ["bit_error_rate"]);
    let raw_at = async |time| {
        let ends = engine.ask(ReadEnds { ports: vec![port], watch: 0, at: Some(time) }).await.unwrap();
        assert_eq!(ends[0].phy.signal.optics, Err(Unavailable::NotRecorded));
        ends[0].phy.rate(Measure::Raw).unwrap().ratio
    };
    assert!(raw_at(sound).await < 1e-8);
    assert!(raw_at(failing).await > 1e-6);
}
