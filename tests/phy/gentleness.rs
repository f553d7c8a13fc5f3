//! What reading the physical layer costs the fabric, with firmware that takes 5 ms over each request and answers
//! nothing else meanwhile. The times are those of the paused clock.
//!
//! `FABTOP_SHAPE=fat-tree3:36 cargo test --profile quick --test integration phy::gentleness::a_pass -- --nocapture`
//! measures another fabric.

use std::time::Duration;

use fabtop::api::telemetry::{CollectPhy, ReadEnds, ReadRanking};
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Quirk};
use tokio::time::{Instant, sleep};

use super::helpers::{MINUTE, ndr};
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

const FIRMWARE_TAKES: Duration = Duration::from_millis(5);
/// Any other request's way there and back.
const AGENT_TAKES: Duration = Duration::from_millis(1);

fn slow_lab(shape: &str) -> Lab {
    let lab = Lab::new(ndr(shape));
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, Quirk::SlowRegisters(FIRMWARE_TAKES)).unwrap();
        lab.sim.set_quirk(node.guid, Quirk::Slow(AGENT_TAKES)).unwrap();
    }
    lab
}

/// Waits for a pass that takes another time than `last`, and so is another.
async fn next_pass(engine: &Running, last: Option<Duration>) -> Duration {
    loop {
        wait(1).await;
        let ranking = engine.ask(ReadRanking::default()).await.unwrap().unwrap();
        if let Some(took) = ranking.pass_took.filter(|&took| Some(took) != last) {
            assert_eq!(ranking.coverage.missing, []);
            return took;
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pass_asks_each_device_one_thing_at_a_time_and_for_identity_only_once() {
    let lab = slow_lab(&std::env::var("FABTOP_SHAPE").unwrap_or(TREE.into()));
    let engine = lab.manager_with(None, "[history]\nsize_mb = 0").await;
    let first = next_pass(&engine, None).await;
    let first_requests = lab.vendor_requests();
    let later = next_pass(&engine, Some(first)).await;
    let later_requests = lab.vendor_requests() - first_requests;
    println!("first pass {first:?} and {first_requests} requests, later ones {later:?} and {later_requests}");

    assert_eq!(lab.sim.overlapping_vendor_requests(), 0);
    assert_eq!(lab.sets(), lab.smps(|method, _| method == fabtop::wire::mad::Method::SET));
    if std::env::var_os("FABTOP_SHAPE").is_none() {
        // Errors, histogram, retransmissions and sensors; versions and temperature; and a switch's fans and supplies.
        assert_eq!(later_requests, 4 * 128 + 2 * 44 + 9 * 12);
    }
}

/// The mean time of a round of the counters, and of a repair, while one pass follows another or with none at all.
async fn round_and_repair(telemetry: &str) -> [Duration; 2] {
    const TRIALS: u32 = 3;
    let lab = slow_lab(&std::env::var("FABTOP_SHAPE").unwrap_or("fat-tree2:16".into()));
    let engine = lab
        .manager_with(
            None,
            &format!("[history]\nsize_mb = 0\n[counters]\ninterval = \"1500ms\"\n[telemetry]\n{telemetry}"),
        )
        .await;
    engine.rounds(2).await;
    let mut rounds = Duration::ZERO;
    let mut repairs = Duration::ZERO;
    for trial in 0..TRIALS {
        engine.rounds(1).await;
        rounds += engine.summary.borrow().round_took;

        sleep(Duration::from_millis(600 + 131 * u64::from(trial))).await;
        let leaf = lab.leaf(trial as usize, 0).guid;
        let port = lab.topology.peers().into_keys().filter(|port| port.guid == leaf).max().unwrap();
        let sweep = engine.status.borrow().last_sweep.as_ref().unwrap().number;
        let pulled = Instant::now();
        lab.fault(Fault::Pull { port });
        let mut status = engine.status.clone();
        status.wait_for(|status| status.last_sweep.as_ref().unwrap().number > sweep).await.unwrap();
        repairs += pulled.elapsed();
    }
    [rounds / TRIALS, repairs / TRIALS]
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn endless_passes_slow_neither_a_round_nor_a_repair_by_a_twentieth() {
    let without = round_and_repair("enabled = false").await;
    let with = round_and_repair("interval = \"1s\"").await;
    println!("a round and a repair take {without:?} without, and {with:?} with endless passes");
    for (without, with) in without.into_iter().zip(with) {
        assert!(with <= without.mul_f64(1.05), "{with:?} against {without:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_port_on_screen_and_a_suspect_are_read_sooner_than_the_rest() {
    let lab = slow_lab(TREE);
    let [watched, suspect, other] = [1, 2, 3].map(|leaf| lab.leaf(leaf, 5));
    lab.decay(suspect, 3e-5, 0);
    let engine = lab.manager().await;
    wait(3 * MINUTE).await;
    for _ in 0..20 {
        engine.ask(ReadEnds { ports: vec![watched], watch: 1, at: None }).await.unwrap();
        wait(1).await;
    }
    let age = async |port| {
        engine.parts.clock.now().duration_since(engine.end(port).await.phy.read_at.unwrap()).unwrap().as_secs()
    };
    assert!(age(watched).await <= 6);
    assert!(age(suspect).await <= 70);
    assert!(age(other).await >= 3 * MINUTE);

    // Once nobody looks, it waits its turn like the rest.
    wait(MINUTE).await;
    assert!(age(watched).await >= 50);
    assert_eq!(lab.sim.overlapping_vendor_requests(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn requests_at_once_for_one_device_take_turns() {
    let lab = slow_lab(&std::env::var("FABTOP_SHAPE").unwrap_or(TREE.into()));
    let engine = Running::start(Options { continuous: false, ..lab.options(Role::Manager, None) }).await;
    let started = Instant::now();
    let (all, one) =
        tokio::join!(engine.ask(CollectPhy::Everything), engine.ask(CollectPhy::Ports(vec![lab.leaf(0, 1)])));
    println!("reading everything on request takes {:?} and {} requests", started.elapsed(), lab.vendor_requests());
    assert_eq!((all, one), (Ok(()), Ok(())));
    assert_eq!(lab.sim.overlapping_vendor_requests(), 0);
}
