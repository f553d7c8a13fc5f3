//! Questions about a span of the history, asked of the file alone.

use std::path::Path;
use std::time::{Duration, SystemTime};

use fabtop::api::control::{Action, PlanAction};
use fabtop::api::counters::Counter;
use fabtop::api::counters::Window;
use fabtop::api::filter::Filter;
use fabtop::api::history::ReadEvents;
use fabtop::api::history::ReadGraph;
use fabtop::api::table::{Column, Order, ReadTable, Table};
use fabtop::engine::history::Archive;
use fabtop::engine::table;
use fabtop::engine::{Options, Role};
use fabtop::model::event::EventKind;
use fabtop::sim::Fault;
use fabtop::types::PortId;

use crate::counters::helpers::SMALL;
use crate::counters::history::{file, number, recording};
use crate::counters::recording::Recording;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

const SYMBOL_ERRORS: Column = Column::Counter(Counter::SymbolErrors);
const HOUR: Duration = Duration::from_secs(3600);

fn open(dir: &Path) -> Archive {
    Archive::open_read_only(&file(dir), true).unwrap()
}

/// The ports whose symbol errors rose, most first.
fn risen(archive: &mut Archive, from: SystemTime, to: SystemTime) -> Vec<(PortId, u64)> {
    let rows = errors_between(archive, from, to).rows.into_iter();
    let rises = rows.map(|row| (row.reading.port, row.reading.cells[Counter::SymbolErrors].unwrap().rise));
    rises.filter(|&(_, rise)| rise > 0).collect()
}

fn errors_between(archive: &mut Archive, from: SystemTime, to: SystemTime) -> Table {
    let read = ReadTable { order: Order::Column(SYMBOL_ERRORS), ..ReadTable::over(Window::Since(from), Some(to)) };
    table::from_history(archive, None, &read, &Filter::default(), SystemTime::now()).unwrap()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_rise_is_lost_to_a_clear_a_restart_or_a_host_that_comes_or_goes() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let cleared = lab.port("leaf001", 3);
    let unwatched = lab.port("leaf002", 3);
    let leaving = lab.port("node00003", 1);
    let arriving = lab.port("node00005", 1);
    lab.set(unwatched, "SymbolErrorCounter", 5000);
    lab.set(arriving, "SymbolErrorCounter", 7000);
    lab.fault(Fault::Pull { port: arriving });
    let _sm = lab.manager().await;

    let first = recording(&lab, dir.path(), "").await;
    for errors in [0, 300, 0, 100] {
        lab.set(cleared, "SymbolErrorCounter", errors);
        first.rounds(2).await;
    }
    lab.set(leaving, "SymbolErrorCounter", 20);
    wait(15).await;
    drop(first);
    lab.set(unwatched, "SymbolErrorCounter", 5050);
    lab.fault(Fault::Pull { port: leaving });
    wait(5).await;

    // On a paused clock each engine starts at the same time of day, so this one must outlast the first.
    let second = recording(&lab, dir.path(), "").await;
    lab.fault(Fault::Plug { port: arriving });
    wait(60).await;
    lab.set(arriving, "SymbolErrorCounter", 7003);
    wait(60).await;
    let now = second.parts.clock.now();
    drop(second);

    let expected = [(cleared, 400), (unwatched, 50), (leaving, 20), (arriving, 3)];
    assert_eq!(risen(&mut open(dir.path()), SystemTime::UNIX_EPOCH, now), expected);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn thinning_a_week_loses_no_rise_and_no_event() {
    let dir = tempfile::tempdir().unwrap();
    let fabric = Lab::shape("fat-tree2:12").one_shot().await.snapshot();
    let mut week = Recording::new(&file(dir.path()), fabric, 1);
    let port = week.ports[7];
    let start = week.now.time;
    for hour in 0..=168 {
        week.record(|sampled| if sampled == port { 3 * hour } else { 0 });
        week.bounce_links(2);
        week.pass(HOUR);
    }
    let records = number(dir.path(), "SELECT count(*) FROM records");
    assert!((10..100).contains(&records), "{records} records are left");

    let mut archive = open(dir.path());
    assert_eq!(errors_between(&mut archive, SystemTime::UNIX_EPOCH, week.now.time).span.start, start);
    assert_eq!(archive.events(&ReadEvents::within(start..week.now.time)).unwrap().len(), 2 * 169);
    for hours_ago in [2, 24, 100, 169] {
        let asked = week.now.time - hours_ago * HOUR;
        let rises = errors_between(&mut archive, asked, week.now.time);
        let covered = rises.span.end.duration_since(rises.span.start).unwrap();
        assert!(rises.span.start <= asked);
        assert_eq!(risen(&mut archive, asked, week.now.time), [(port, 3 * covered.as_secs() / 3600)]);
        assert_eq!(rises.rows[0].reading.seconds, covered.as_secs_f64());
    }
    for most in [5, 1000] {
        let read = ReadGraph { port, column: SYMBOL_ERRORS, span: start..week.now.time, most };
        let stretches = archive.stretches(&read, SystemTime::now()).unwrap();
        assert!((4..=most).contains(&stretches.len()));
        assert!(stretches.iter().all(|stretch| stretch.rise == 3 * stretch.length.as_secs() / 3600));
        assert_eq!(stretches.iter().map(|stretch| stretch.rise).sum::<u64>(), 3 * 168);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn events_are_found_by_span_port_node_and_kind_and_an_operators_are_marked() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let options = Options { state_dir: Some(dir.path().into()), ..lab.options(Role::Manager, None) };
    let engine = Running::start(options).await;
    let host = lab.port("node00003", 1);
    let uplink = lab.port("leaf001", 3);
    wait(10).await;
    lab.fault(Fault::Pull { port: host });
    wait(10).await;
    let between = engine.parts.clock.now();
    let plan = engine.ask(PlanAction::on(Action::Disable, uplink)).await.unwrap();
    engine.ask(plan.confirm(None, false)).await.unwrap();
    wait(10).await;
    let now = engine.parts.clock.now();
    drop(engine);

    let archive = open(dir.path());
    let count = |filter: ReadEvents| archive.events(&filter).unwrap().len();
    let downs = || ReadEvents { kinds: vec![EventKind::LinkDown], ..ReadEvents::within(now - 24 * HOUR..now) };
    assert_eq!(count(downs()), 2);
    assert_eq!(count(ReadEvents { span: between..now, ..downs() }), 1);
    assert_eq!(count(ReadEvents { ports: vec![uplink], ..downs() }), 1);
    assert_eq!(count(ReadEvents { ports: vec![lab.port("leaf001", 4)], ..downs() }), 0);
    assert_eq!(count(ReadEvents { nodes: vec![host.guid], ..downs() }), 1);
    assert_eq!(count(ReadEvents { nodes: vec![uplink.guid], ..downs() }), 2);

    let actions_at = |port| -> Vec<Action> {
        let filter = ReadEvents { ports: vec![port], ..ReadEvents::within(now - 24 * HOUR..now) };
        archive.events(&filter).unwrap().iter().filter_map(|stored| stored.action).collect()
    };
    assert_eq!(actions_at(uplink), [Action::Disable]);
    assert_eq!(actions_at(host), []);
}
