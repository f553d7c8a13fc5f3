//! The history of a host whose clock is stepped.

use std::time::Duration;

use fabtop::api::counters::{Counter, ReadPorts, Window};
use fabtop::api::history::ReadPastPorts;
use fabtop::engine::Options;

use crate::counters::helpers::SMALL;
use crate::counters::history::{file, past};
use crate::counters::recording::Recording;
use crate::support::{Lab, Running};

const INTERVAL: Duration = Duration::from_secs(10);

#[tokio::test(flavor = "local", start_paused = true)]
async fn records_keep_their_order_their_rates_and_their_windows() {
    let lab = Lab::shape(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let mut history = Recording::new(&file(dir.path()), lab.one_shot().await.snapshot(), 256);
    let port = history.ports[0];
    for round in 0..12 {
        match round {
            // The clock then shows the very times of three earlier records again.
            4 => history.now.time -= 3 * INTERVAL,
            6 => history.now.time += Duration::from_secs(86_400),
            9 => history.now.time -= Duration::from_secs(10 * 86_400),
            _ => {}
        }
        history.record(|_| 20 * round);
        history.pass(INTERVAL);
    }

    let options = Options { state_dir: Some(dir.path().into()), continuous: false, ..lab.watching("") };
    let engine = Running::start(options).await;
    let mut next = Some(past(&engine, engine.parts.clock.now()).await.time);
    for round in (0..12).rev() {
        let time = next.unwrap();
        let read = ReadPorts { ports: vec![port], window: Window::Last(3 * INTERVAL), watch: false, charts: 0 };
        let value = engine.ask(ReadPastPorts { time, read }).await.unwrap()[0][Counter::SymbolErrors].unwrap();
        assert_eq!(value.total, 20 * round);
        assert_eq!(value.delta, 20 * round.min(3));
        assert_eq!(value.rate, (round > 0).then_some(2.0));
        next = past(&engine, time).await.earlier;
    }
    assert_eq!(next, None);
}
