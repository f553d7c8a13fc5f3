//! Stepping back in time, and the file that makes it last.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fabtop::api::counters::Counter::XmitData;
use fabtop::api::counters::{ReadLoads, ReadPorts, ReadSummary, Window};
use fabtop::api::history::{Past, ReadEvents, ReadPast, ReadPastLoads, ReadPastPorts};
use fabtop::engine::{Options, Role};
use fabtop::model::event::EventKind;
use fabtop::sim::{Fault, Pattern, Step, Traffic};
use rusqlite::Connection;
use tokio::time::{sleep, timeout};

use crate::counters::helpers::{SMALL, kinds};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

pub fn file(dir: &Path) -> PathBuf {
    dir.join("history.sqlite")
}

pub async fn recording(lab: &Lab, dir: &Path, toml: &str) -> Running {
    Running::start(Options { state_dir: Some(dir.into()), ..lab.watching(toml) }).await
}

/// Leaves the history of half a minute in `dir`.
async fn record(lab: &Lab, dir: &Path) {
    let engine = recording(lab, dir, "").await;
    wait(30).await;
    drop(engine);
    wait(1).await;
}

pub async fn past(engine: &Running, time: SystemTime) -> Past {
    engine.ask(ReadPast { time, window: Window::default() }).await.unwrap()
}

pub fn number(dir: &Path, select: &str) -> i64 {
    Connection::open(file(dir)).unwrap().query_row(select, [], |row| row.get(0)).unwrap()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_past_is_what_was_shown_then() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager().await;
    let bad = lab.port("leaf001", 1);
    let pulled = lab.port("leaf002", 3);
    lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Ring, 0.2))).unwrap();
    wait(60).await;
    let healthy = engine.parts.clock.now();
    lab.set(bad, "SymbolErrorCounter", 40);
    lab.fault(Fault::Pull { port: pulled });
    engine.rounds(3).await;
    wait(1).await;

    let time = engine.parts.clock.now();
    let window = Window::Last(Duration::from_secs(45));
    let ports = ReadPorts { ports: vec![bad, pulled], window, watch: false, charts: 1 };
    let loads = ReadLoads { nodes: None, window };
    let summary = engine.summary.borrow().clone();
    let health = engine.health.borrow().clone();
    let fabric = engine.snapshot();
    let shown_ports = engine.ask(ports.clone()).await.unwrap();
    let shown_loads = engine.ask(loads.clone()).await.unwrap();
    lab.fault(Fault::Plug { port: pulled });
    lab.sim.take(&Step::StopTraffic).unwrap();
    wait(400).await;
    assert_eq!(engine.findings().await, []);

    let then = past(&engine, time).await;
    assert_eq!(then.summary.switches, summary.switches);
    assert_eq!(then.summary.busiest, summary.busiest);
    assert_eq!(then.health, health);
    assert_eq!(kinds(&then.health.findings), ["cable_errors", "link_down"]);
    assert!(then.fabric.cables().eq(fabric.cables()));
    assert!(then.fabric.generation > engine.snapshot().generation);
    assert!(then.events.iter().any(|event| event.kind == EventKind::LinkDown));
    assert!(then.events.iter().all(|event| event.kind != EventKind::LinkUp));
    assert_eq!(engine.ask(ReadPastLoads { time, read: loads }).await.unwrap(), shown_loads);
    let read = engine.ask(ReadPastPorts { time, read: ports }).await.unwrap();
    assert_eq!(read[0].values, shown_ports[0].values);
    assert_eq!(read[1].values, shown_ports[1].values);
    assert_eq!(read[0].series, shown_ports[0].series);
    assert!(read[0][XmitData].unwrap().delta > 1 << 30);
    assert!(read[0].series.len() > 8);

    let before = past(&engine, healthy).await;
    assert_eq!(before.health.findings.len(), 0);
    assert_eq!(before.fabric.counts().cables, 16);
    assert_eq!(past(&engine, past(&engine, then.earlier.unwrap()).await.later.unwrap()).await.time, then.time);
    let first = past(&engine, SystemTime::UNIX_EPOCH).await;
    assert_eq!(first.time, then.first);
    assert_eq!(first.earlier, None);
    assert_eq!(past(&engine, engine.parts.clock.now()).await.later, None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn history_outlives_the_engine() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.manager().await;
    let port = lab.port("leaf001", 3);
    let first = recording(&lab, dir.path(), "").await;
    wait(5).await;
    lab.fault(Fault::Pull { port });
    wait(30).await;
    let time = first.parts.clock.now();
    drop(first);
    lab.fault(Fault::Plug { port });
    wait(5).await;

    let second = recording(&lab, dir.path(), "").await;
    assert_eq!(kinds(&past(&second, time).await.health.findings), ["link_down"]);
    let events = second.ask(ReadEvents::within(SystemTime::UNIX_EPOCH..time)).await.unwrap();
    assert!(events.iter().any(|event| event.kind == EventKind::LinkDown && event.ports.contains(&port)));
    assert_eq!(second.logged("history"), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_file_keeps_to_its_size_with_the_oldest_and_the_latest_records() {
    let lab = Lab::shape("fat-tree2:12");
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.quiet_manager().await;
    let length = || fs::metadata(file(dir.path())).unwrap().len();
    let settings = |size| format!("history.size_mb = {size}\nsweep.interval = '1h'\nsweep.full_interval = '24h'");
    let engine = recording(&lab, dir.path(), &settings(2)).await;
    let started = engine.parts.clock.now();
    lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Uniform, 0.1))).unwrap();
    while !file(dir.path()).exists() || length() < 1_500_000 {
        engine.rounds(1).await;
    }
    // Lowering the size shrinks the file.
    engine
        .parts
        .config
        .send_replace(fabtop::config::parse_toml::<fabtop::config::Config>(&settings(1)).unwrap().into());
    engine.rounds(1).await;
    for _ in 0..20 {
        engine.rounds(1).await;
        assert!((800_000..=1_000_000).contains(&length()), "{}", length());
    }
    let latest = past(&engine, engine.parts.clock.now()).await;
    assert_eq!(latest.time.duration_since(latest.earlier.unwrap()).unwrap().as_secs_f64().round(), 10.0);
    assert!(latest.first < started + Duration::from_secs(1));
    assert_eq!(past(&engine, started).await.fabric.counts().adapters, 72);
    assert_eq!(engine.logged("history"), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_that_cannot_be_trusted_is_left_as_it_is_and_watching_goes_on() {
    let sql = |sql: &'static str| move |file: &Path| Connection::open(file).unwrap().execute_batch(sql).unwrap();
    let edit = |edit: fn(&mut Vec<u8>)| {
        move |file: &Path| {
            let mut bytes = fs::read(file).unwrap();
            edit(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
    };
    type Spoil<'a> = &'a dyn Fn(&Path);
    let cases: [(Spoil, &str); 8] = [
        (&sql("PRAGMA user_version = 3"), "format 3, from a newer fabtop"),
        (&sql("PRAGMA journal_mode = WAL; PRAGMA user_version = 9"), "format 9, from a newer fabtop"),
        (&sql("PRAGMA application_id = 0"), "some other program"),
        (&sql("UPDATE origin SET simulated = 0"), "the history of a real fabric"),
        (&edit(|bytes| *bytes = b"my notes\n".to_vec()), "damaged"),
        (&edit(|bytes| bytes.truncate(1)), "damaged"),
        (&edit(|bytes| bytes.truncate(bytes.len() / 2)), "damaged"),
        (&edit(|bytes| bytes[12_288..16_384].fill(0x55)), "damaged"),
    ];
    let lab = Lab::shape(SMALL);
    let original = tempfile::tempdir().unwrap();
    let _sm = lab.quiet_manager().await;
    record(&lab, original.path()).await;
    for (spoil, warning) in cases {
        let dir = tempfile::tempdir().unwrap();
        fs::copy(file(original.path()), file(dir.path())).unwrap();
        spoil(&file(dir.path()));
        let before = fs::read(file(dir.path())).unwrap();
        let engine = recording(&lab, dir.path(), "").await;
        wait(10).await;
        assert_eq!(engine.logged(warning), 1, "{warning}");
        assert_eq!(engine.logged("history.sqlite"), 1, "{warning}");
        assert_eq!(past(&engine, engine.parts.clock.now()).await.summary.fabric.fresh, 32);
        drop(engine);
        wait(1).await;
        assert!(fs::read(file(dir.path())).unwrap() == before, "{warning}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_damaged_record_gives_an_error_and_spoils_no_other() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.quiet_manager().await;
    let engine = recording(&lab, dir.path(), "").await;
    wait(25).await;
    let latest = past(&engine, engine.parts.clock.now()).await;
    let db = Connection::open(file(dir.path())).unwrap();
    let newest = "record = (SELECT max(moment) FROM records)";
    let mut data: Vec<u8> =
        db.query_row(&format!("SELECT data FROM blocks WHERE {newest}"), [], |row| row.get(0)).unwrap();
    data[100] ^= 1;
    db.execute(&format!("UPDATE blocks SET data = ? WHERE {newest}"), [data]).unwrap();
    let failure = engine.ask(ReadPast { time: latest.time, window: Window::DAY }).await.unwrap_err();
    assert!(failure.to_string().starts_with("this record of the history is damaged"), "{failure}");
    assert_eq!(past(&engine, latest.earlier.unwrap()).await.summary.fabric.fresh, 32);
    wait(10).await;
    assert_eq!(past(&engine, engine.parts.clock.now()).await.summary.fabric.fresh, 32);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_failed_write_is_told_once_and_its_events_are_written_later() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.manager().await;
    let engine = recording(&lab, dir.path(), "").await;
    wait(5).await;
    let db = Connection::open(file(dir.path())).unwrap();
    db.execute_batch("CREATE TRIGGER stop BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'no room'); END").unwrap();
    lab.fault(Fault::Pull { port: lab.port("leaf001", 3) });
    wait(60).await;
    assert_eq!(engine.logged("history cannot be written"), 1);
    assert_eq!(kinds(&engine.findings().await), ["link_down"]);
    db.execute_batch("DROP TRIGGER stop").unwrap();
    wait(15).await;
    assert_eq!(engine.logged("history is written"), 1);
    assert_eq!(number(dir.path(), "SELECT count(*) FROM events WHERE kind = 'link_down'"), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn of_two_fabtops_one_records_and_the_other_reads_and_then_takes_over() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.manager().await;
    let first = recording(&lab, dir.path(), "").await;
    wait(1).await;
    let second =
        Running::start(Options { state_dir: Some(dir.path().into()), ..lab.options(Role::Observer, None) }).await;
    lab.fault(Fault::Pull { port: lab.port("leaf001", 3) });
    wait(30).await;
    let count = |select| number(dir.path(), select);
    assert_eq!(count("SELECT count(*) FROM events WHERE kind = 'link_down'"), 1);
    assert_eq!(second.logged("another fabtop"), 1);
    assert_eq!(past(&second, first.parts.clock.now()).await.time, past(&first, first.parts.clock.now()).await.time);

    drop(first);
    let before = count("SELECT count(*) FROM records");
    wait(60).await;
    assert_eq!(count("SELECT count(*) FROM records") - before, 6);
    assert_eq!(second.logged("history is written"), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_size_of_0_keeps_nothing() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let engine = recording(&lab, dir.path(), "history.size_mb = 0").await;
    wait(15).await;
    let failure = engine.ask(ReadPast { time: engine.parts.clock.now(), window: Window::DAY }).await.unwrap_err();
    assert!(failure.to_string().contains("size_mb"), "{failure}");
    assert!(!file(dir.path()).exists());
}

/// On real time, since a paused clock stands still while a thread waits for the disk.
#[tokio::test(flavor = "local")]
async fn a_disk_that_does_not_answer_holds_up_neither_the_engine_nor_its_threads() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let options = Options { state_dir: Some(dir.path().into()), ..lab.options(Role::Manager, None) };
    let engine = Running::start(options).await;
    engine.rounds(1).await;
    while engine.ask(ReadPast { time: engine.parts.clock.now(), window: Window::DAY }).await.is_err() {
        sleep(Duration::from_millis(50)).await;
    }

    // While this is held, each read or write of the history takes seconds. There are more reads than tokio has threads.
    let db = Connection::open(file(dir.path())).unwrap();
    db.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let reads = (0..600)
        .map(|_| engine.ask(ReadEvents { limit: 1, ..ReadEvents::within(SystemTime::UNIX_EPOCH..SystemTime::now()) }));
    let other_work = async {
        sleep(Duration::from_millis(500)).await;
        timeout(Duration::from_secs(4), engine.ask(ReadSummary { window: Window::DAY })).await
    };
    tokio::select! {
        _ = futures::future::join_all(reads) => panic!("the history was read in spite of the lock"),
        summary = other_work => assert_eq!(summary.unwrap().unwrap().fabric.fresh, 32),
    }
    db.execute_batch("ROLLBACK").unwrap();
}
