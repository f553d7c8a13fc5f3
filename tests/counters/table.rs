//! The table of all ports, from memory and from the history.

use std::time::Duration;

use fabtop::api::counters::{Counter, Window};
use fabtop::api::table::{Column, Measure, Order, ReadTable};
use fabtop::sim::{Fault, Pattern, Step, Traffic};

use crate::counters::helpers::SMALL;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

const SENT: Column = Column::Counter(Counter::XmitData);

/// Each row as its label and its figure in the column that it is sorted by.
async fn rows(engine: &Running, read: ReadTable) -> Vec<String> {
    let column = if let Order::Column(column) = read.order { column } else { Column::Errors };
    let table = engine.ask(read.clone()).await.unwrap();
    table.rows.iter().map(|row| format!("{} {}", row.label, row.reading.text(column, read.measure))).collect()
}

fn top(count: usize, window: Window) -> ReadTable {
    ReadTable { rows: 0..count, ..ReadTable::over(window, None) }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn any_span_gives_its_own_rises_and_totals_stay_the_hardwares() {
    let lab = Lab::shape(SMALL);
    lab.set(lab.port("leaf003", 4), "PortRcvErrors", 900);
    let engine = lab.manager().await;
    wait(30).await;
    lab.set(lab.port("leaf001", 3), "SymbolErrorCounter", 40);
    lab.set(lab.port("leaf001", 3), "PortXmitDiscards", 2);
    wait(60).await;
    let between = engine.parts.clock.now();
    wait(600).await;
    lab.set(lab.port("node00007", 1), "PortRcvErrors", 7);
    wait(30).await;

    assert_eq!(rows(&engine, top(2, Window::FIVE_MINUTES)).await, ["node00007 mlx5_0:1 7", "leaf000:1 0"]);
    assert_eq!(rows(&engine, top(2, Window::DAY)).await, ["leaf001:3 42", "node00007 mlx5_0:1 7"]);
    let before = ReadTable { end: Some(between), ..top(2, Window::DAY) };
    assert_eq!(rows(&engine, before).await, ["leaf001:3 42", "leaf000:1 0"]);
    for window in [Window::FIVE_MINUTES, Window::DAY] {
        assert_eq!(rows(&engine, ReadTable { measure: Measure::Total, ..top(1, window) }).await, ["leaf003:4 900"]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_filters_by_the_span_sorts_by_anything_and_pages() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager().await;
    wait(30).await;
    lab.set(lab.port("node00003", 1), "SymbolErrorCounter", 5);
    wait(30).await;
    lab.fault(Fault::Pull { port: lab.port("node00003", 1) });
    wait(600).await;
    let filtered = |filter: &str, window| ReadTable { filter: filter.into(), ..top(9, window) };
    assert_eq!(rows(&engine, filtered("node[00003-00004]", Window::DAY)).await[0], "node00003 mlx5_0:1 5");
    assert_eq!(rows(&engine, filtered("errors>0", Window::FIVE_MINUTES)).await, [""; 0]);
    assert_eq!(rows(&engine, filtered("tier=spine port=2", Window::DAY)).await, ["spine000:2 0", "spine001:2 0"]);

    let by_name = ReadTable { order: Order::Port, reversed: true, rows: 3..5, ..top(0, Window::DAY) };
    assert_eq!(engine.ask(by_name.clone()).await.unwrap().matches, 32);
    assert_eq!(rows(&engine, by_name).await, ["spine001:1 0", "spine000:4 0"]);
    assert_eq!(rows(&engine, ReadTable { order: Order::Peer, ..top(1, Window::DAY) }).await, ["node00001 mlx5_0:1 0"]);
    assert_eq!(rows(&engine, ReadTable { rows: 99..200, ..top(0, Window::DAY) }).await, [""; 0]);
    assert!(engine.ask(filtered("heat>3", Window::DAY)).await.unwrap_err().to_string().contains("the fields are"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn rates_and_loads_are_the_means_of_the_span_with_or_without_a_history() {
    for settings in ["", "[history]\nsize_mb = 0"] {
        let lab = Lab::shape(SMALL);
        let engine = lab.manager_with(None, settings).await;
        lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Ring, 0.25))).unwrap();
        wait(900).await;
        for window in [Window::Last(Duration::from_secs(60)), Window::DAY] {
            let read = ReadTable {
                measure: Measure::Rate,
                filter: "node00004".into(),
                order: Order::Column(SENT),
                ..top(1, window)
            };
            let table = engine.ask(read).await.unwrap();
            let figure = |column| table.rows[0].reading.figure(column, Measure::Rate).unwrap().amount;
            assert!((figure(SENT) * 8.0 / 50e9 - 1.0).abs() < 0.02, "{}", figure(SENT));
            assert!((figure(Column::Load) - 0.25).abs() < 0.005, "{}", figure(Column::Load));
            assert!(table.span.end.duration_since(table.span.start).unwrap() <= Duration::from_secs(901));
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_full_counter_and_one_that_is_lacking_are_never_plain_numbers() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager().await;
    wait(30).await;
    lab.set(lab.port("leaf001", 3), "SymbolErrorCounter", u64::MAX);
    wait(30).await;
    for window in [Window::Last(Duration::from_secs(50)), Window::DAY] {
        let reading = engine.ask(top(1, window)).await.unwrap().rows.remove(0).reading;
        assert!(reading.text(Column::Errors, Measure::Rise).starts_with('≥'));
        assert_eq!(reading.text(Column::Counter(Counter::ConfigErrors), Measure::Rise), "n/a");
    }
}
