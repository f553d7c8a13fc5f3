//! Histories of format 1 open whole, and no mishap while one is converted costs anything.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use fabtop::api::control::Action;
use fabtop::api::counters::{Counter, ReadPorts, Window};
use fabtop::api::history::ReadEvents;
use fabtop::api::history::ReadPastPorts;
use fabtop::engine::Options;
use fabtop::engine::history::Archive;
use fabtop::model::event::EventKind;
use fabtop::types::{Guid, PortId};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::counters::commands::{Home, until};
use crate::counters::helpers::{SMALL, kinds};
use crate::counters::history::{file, number, past};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

const RELEASED: &[u8] = include_bytes!("../releases/3ddcae0/state/simulated/fat-tree2-8/history.sqlite");
const RELEASED_RECORDS: usize = 21;
/// For each of those records, the [`outline`] of what release 3ddcae0 itself showed for it.
const RELEASED_OUTLINES: &str = include_str!("history-1-outlines.jsonl");

fn released() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(file(dir.path()), RELEASED).unwrap();
    dir
}

/// An engine that records nothing.
async fn reader(lab: &Lab, dir: &Path) -> Running {
    // That release judged a stall by its ticks, and its simulator had ticks of another length.
    let options = lab.watching("[health]\nwait_ticks_per_second = 10000000");
    Running::start(Options { state_dir: Some(dir.into()), continuous: false, ..options }).await
}

/// The findings, the size of the fabric, and sums over all ports' counters.
async fn outline(engine: &Running, time: SystemTime) -> Value {
    let then = past(engine, time).await;
    let ports = then.fabric.ports().map(|(at, _)| then.fabric.id(at)).collect();
    let read = ReadPorts { ports, window: Window::FIVE_MINUTES, watch: false, charts: 0 };
    let ports = engine.ask(ReadPastPorts { time, read }).await.unwrap();
    let values = || ports.iter().flat_map(|port| port.values.0.iter().flatten());
    json!({
        "findings": then.health.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(),
        "cables": then.fabric.counts().cables,
        "events": then.events.len(),
        "totals": values().map(|value| value.total).sum::<u64>(),
        "rises": values().map(|value| value.delta).sum::<u64>(),
        "rates": values().filter(|value| value.rate.is_some()).count(),
    })
}

/// Oldest first.
async fn record_times(engine: &Running) -> Vec<SystemTime> {
    let mut times = Vec::new();
    let mut next = Some(past(engine, SystemTime::UNIX_EPOCH).await.time);
    while let Some(time) = next {
        times.push(time);
        next = past(engine, time).await.later;
    }
    times
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_record_shows_what_the_release_that_wrote_it_showed() {
    let dir = released();
    let engine = reader(&Lab::shape(SMALL), dir.path()).await;
    let times = record_times(&engine).await;
    assert_eq!(times.len(), RELEASED_RECORDS);
    assert_eq!(RELEASED_OUTLINES.lines().count(), RELEASED_RECORDS);
    for (time, line) in times.into_iter().zip(RELEASED_OUTLINES.lines()) {
        assert_eq!(outline(&engine, time).await, serde_json::from_str::<Value>(line).unwrap());
    }
    assert_eq!(engine.logged("converted from format 1 to format 2"), 1);
    assert_eq!(number(dir.path(), "PRAGMA user_version"), 2);
    assert!(fs::read(file(dir.path())).unwrap().len() <= RELEASED.len());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_first_history_ever_written_still_opens() {
    let dir = tempfile::tempdir().unwrap();
    Connection::open(file(dir.path())).unwrap().execute_batch(include_str!("history-1.sql")).unwrap();
    let micros = number(dir.path(), "SELECT max(time) FROM records");
    let time = SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().unwrap());
    let engine = reader(&Lab::shape(SMALL), dir.path()).await;
    let then = past(&engine, time).await;
    assert_eq!(then.fabric.counts().switches, 3);
    assert_eq!(kinds(&then.health.findings), ["cable_errors"]);
    assert_eq!(then.events.last().unwrap().kind, EventKind::Health);
    let ports = vec![PortId { guid: Guid(0x0002_c903_00a0_0000), port: 2 }];
    let read = ReadPorts { ports, window: Window::DAY, watch: false, charts: 0 };
    let value = engine.ask(ReadPastPorts { time, read }).await.unwrap()[0][Counter::SymbolErrors].unwrap();
    assert_eq!(value.total, 42);
    assert_eq!(value.delta, 42);
}

#[test]
fn a_reader_finds_the_operators_actions_and_leaves_the_file_as_it_is() {
    let dir = released();
    let archive = Archive::open_read_only(&file(dir.path()), true).unwrap();
    let ever = SystemTime::UNIX_EPOCH..SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 33);
    let events = archive.events(&ReadEvents::within(ever)).unwrap();
    let actions: Vec<Action> = events.iter().filter_map(|stored| stored.action).collect();
    assert_eq!(events.len(), 62);
    assert_eq!(actions, [Action::Disable, Action::Reset]);
    assert!(fs::read(file(dir.path())).unwrap() == RELEASED);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_with_a_damaged_record_is_left_as_it_is_and_its_other_records_are_shown() {
    let dir = released();
    let spoil = "UPDATE parts SET data = substr(data, 1, 50) WHERE part = 0 AND time = (SELECT max(time) FROM records)";
    Connection::open(file(dir.path())).unwrap().execute_batch(spoil).unwrap();
    let before = fs::read(file(dir.path())).unwrap();
    let engine = reader(&Lab::shape(SMALL), dir.path()).await;
    assert_eq!(record_times(&engine).await.len(), RELEASED_RECORDS - 1);
    assert_eq!(engine.logged("cannot be converted whole"), 1);
    assert!(fs::read(file(dir.path())).unwrap() == before);
    assert!(!dir.path().join("history.sqlite.new").exists());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_is_converted_only_once_the_older_fabtop_has_stopped_recording() {
    let dir = released();
    let older_fabtop = File::create(dir.path().join("history.lock")).unwrap();
    older_fabtop.lock().unwrap();
    let engine = reader(&Lab::shape(SMALL), dir.path()).await;
    assert_eq!(record_times(&engine).await.len(), RELEASED_RECORDS);
    assert!(fs::read(file(dir.path())).unwrap() == RELEASED);

    older_fabtop.unlock().unwrap();
    wait(15).await;
    assert_eq!(record_times(&engine).await.len(), RELEASED_RECORDS);
    assert_eq!(number(dir.path(), "PRAGMA user_version"), 2);
}

fn home_with_released_history() -> Home {
    let home = Home::new();
    fs::create_dir_all(home.history_file().parent().unwrap()).unwrap();
    fs::write(home.history_file(), RELEASED).unwrap();
    home
}

/// The released records are all there, whatever a daemon has added since.
fn assert_whole(home: &Home) {
    let original = released();
    let times = |file: &Path| -> Vec<i64> {
        let db = Connection::open(file).unwrap();
        let mut select = db.prepare("SELECT time FROM records").unwrap();
        select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let kept = times(&home.history_file());
    assert!(times(&file(original.path())).iter().all(|time| kept.contains(time)));
    Archive::open(&home.history_file(), true).unwrap();
}

#[test]
fn a_full_disk_at_any_point_leaves_the_old_file_and_no_draft() {
    let home = home_with_released_history();
    // In blocks of 512 bytes: within the tables, within the records, and near the end.
    for limit in ["16", "200", "480"] {
        let _daemon = home.daemon(limit);
        until("the daemon warns", || home.logged("cannot be used"));
        assert!(home.logged("may be full"));
        assert!(fs::read(home.history_file()).unwrap() == RELEASED);
        assert!(!home.history_file().with_added_extension("new").exists());
    }
    let daemon = home.daemon("unlimited");
    until("the file is converted", || home.logged("has been converted"));
    drop(daemon);
    assert_whole(&home);
}

#[test]
fn a_kill_at_any_point_leaves_one_whole_file() {
    let mut interrupted = 0;
    for delay_ms in [0, 10, 30, 100, 300] {
        let home = home_with_released_history();
        let draft = home.history_file().with_added_extension("new");
        let daemon = home.daemon("unlimited");
        until("the conversion has begun", || draft.exists() || home.logged("has been converted"));
        std::thread::sleep(Duration::from_millis(delay_ms));
        drop(daemon);
        if draft.exists() {
            interrupted += 1;
            assert!(fs::read(home.history_file()).unwrap() == RELEASED);
        }
        assert_whole(&home);
        assert!(!draft.exists());
    }
    assert!(interrupted > 0, "every conversion was over before its kill");
}
