//! What silent nodes cost the others, memory over a simulated day, and questions about a week of history.
//!
//! `cargo bench --bench counters`, or with `-- week` only the last. `FABTOP` names another build to ask.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../tests/counters/recording.rs"]
pub mod recording;
#[path = "../tests/support/mod.rs"]
pub mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use fabtop::api::counters::{Freshness, ReadPorts, Window};
use fabtop::config::parse_toml;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Pattern, Step, Traffic};
use recording::Recording;
use support::{Lab, Running};

fn main() {
    run(true, week_of_history());
    if std::env::args().any(|argument| argument == "week") {
        return;
    }
    run(true, simulated_day());
    for cap in [20_000, 0] {
        run(false, silent_nodes(cap));
    }
}

fn run(paused: bool, work: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(paused).build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, work);
}

/// Waits for a round, and returns the time from the first port that answered in it to the last.
async fn next_round(engine: &Running) -> Duration {
    let mut summary = engine.summary.clone();
    let last = engine.summary.borrow().round;
    summary.wait_for(|summary| summary.round > last).await.unwrap();
    let fabric = engine.snapshot();
    let mut times = Vec::new();
    let ports: Vec<_> = fabric.ports().map(|(at, _)| fabric.id(at)).collect();
    for ports in ports.chunks(ReadPorts::MOST) {
        let read = ReadPorts { ports: ports.to_vec(), window: Window::DAY, watch: false, charts: 0 };
        let fresh = engine.ask(read).await.unwrap().into_iter().filter(|port| port.freshness == Freshness::Fresh);
        times.extend(fresh.filter_map(|port| port.read_at));
    }
    times.iter().max().unwrap().duration_since(*times.iter().min().unwrap()).unwrap()
}

async fn silent_nodes(cap: u32) {
    let lab = Lab::shape("fat-tree3:20");
    let settings = format!("counters = {{ interval = '2s', packets_per_second = {cap} }}\nhistory.size_mb = 0");
    let engine = Running::start(Options { config: parse_toml(&settings).unwrap(), ..lab.options(Role::Manager, None) });
    let engine = engine.await;
    let rounds = async |count| {
        let mut times = Vec::new();
        for _ in 0..count {
            times.push(next_round(&engine).await);
        }
        let first = times[0];
        times.sort();
        (first, times[count / 2])
    };
    let (_, usual) = rounds(11).await;
    for node in lab.topology.nodes.iter().skip(50).step_by(100) {
        lab.sim.apply(&Fault::Silence { node: node.guid }).unwrap();
    }
    let (first, later) = rounds(11).await;
    let percent_longer = |time: Duration| 100.0 * (time.div_duration_f64(usual) - 1.0);
    let first = percent_longer(first);
    let later = percent_longer(later);
    println!("cap {cap}: a round takes {usual:.1?}; with 1% silent, {first:+.0}% at first and {later:+.0}% later");
}

async fn simulated_day() {
    let lab = Lab::shape("fat-tree2:16");
    let folder = tempfile::tempdir().unwrap();
    let options = Options { state_dir: Some(folder.path().into()), ..lab.options(Role::Manager, None) };
    let _engine = Running::start(options).await;
    lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Ring, 0.3))).unwrap();
    lab.sim.apply(&Fault::BitErrors { port: lab.port("leaf003", 12), rate: 1e-11 }).unwrap();
    for hours in (3..=24).step_by(3) {
        tokio::time::sleep(Duration::from_secs(3 * 3600)).await;
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim();
        println!("512 ports, after {hours:2} simulated hours: {resident}");
    }
}

/// 11,664 hosts, with a record every three hours: more than the default size holds.
async fn week_of_history() {
    const STEP: Duration = Duration::from_secs(3 * 3600);
    let lab = Lab::shape("fat-tree3:36");
    let fabric = Running::start(Options { continuous: false, ..lab.options(Role::ReadOnly, None) }).await.snapshot();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("simulated/week/history.sqlite");
    let mut week = Recording::new(&file, fabric, 256);
    let start = week.now.time;
    let bad_port = week.ports[7];
    let started = Instant::now();
    for step in 0..=56 {
        week.record(|port| if port == bad_port { step } else { 0 });
        week.bounce_links(1000);
        week.pass(STEP);
    }
    let megabytes = std::fs::metadata(&file).unwrap().len() / 1_000_000;
    println!("{} ports: 57 records and 57,000 events in {:.1?}, {megabytes} MB", week.ports.len(), started.elapsed());

    drop(week);

    // The real program, with no daemon, as an operator would ask.
    let program = std::env::var_os("FABTOP").unwrap_or_else(|| env!("CARGO_BIN_EXE_fabtop").into());
    let since = humantime::format_rfc3339(start);
    let at = humantime::format_rfc3339(start + 30 * STEP);
    for question in [
        format!("counters --since {since} --top 20"),
        format!("counters --since {since} --sort sent --top 20"),
        format!("counters --since {since} --where node[00001-00032] --json"),
        format!("counters {bad_port} --since {since} --graph symbol"),
        format!("events --since {since} --hosts node[00001-00032] --json"),
        format!("--at {at} check --hosts node[00001-00032]"),
        format!("--at {at} hosts"),
    ] {
        let mut fabtop = Command::new(&program);
        fabtop.args(["--sim", "week", "--state-dir"]).arg(folder.path()).args(question.split(' '));
        let started = Instant::now();
        let done = fabtop.output().unwrap();
        assert!(done.status.code() < Some(2), "{done:?}");
        println!(
            "{:.0?} for {} lines: {question}",
            started.elapsed(),
            done.stdout.split(|&byte| byte == b'\n').count() - 1
        );
    }
}
