//! What a frame costs on a small and on the largest fabric, and how soon a key is answered in mid-sweep.
//!
//! `cargo bench --bench console`

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../tests/console/pty.rs"]
pub mod pty;

use std::io::{Sink, sink};
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use fabtop::api::status::Origin;
use fabtop::api::{Handle, counters};
use fabtop::config;
use fabtop::engine::{Engine, Options, Role};
use fabtop::formats::topology;
use fabtop::sim::Simulator;
use fabtop::ui::Console;
use pty::{FABTOP, Pty};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use tokio::time::timeout;

const SMALL: &str = "fat-tree2:36";
const LARGEST: &str = "fat-tree3:54";
const SIZE: (u16, u16) = (200, 50);
const FRAMES: usize = 300;
/// What is measured, and the keys that lead there from the screen before.
const SCREENS: [(&str, &str); 10] = [
    ("tree, all expanded", "2EG"),
    ("tree alone, zoomed", "z"),
    ("health", "z1"),
    ("map", "3"),
    ("load", "4"),
    ("counters", "T"),
    ("hosts", "H"),
    ("cables", "B"),
    ("events", "7"),
    ("SM", "8"),
];

fn main() {
    let small = frame_costs(SMALL);
    let largest = frame_costs(LARGEST);
    println!("Median frame at {}x{}: a key, the update, drawing, and the terminal's bytes", SIZE.0, SIZE.1);
    println!("{:<20} {:>12} {:>15} {:>7}", "", "648 adapters", "39,366 adapters", "ratio");
    for (((name, _), small), largest) in SCREENS.into_iter().zip(&small).zip(&largest) {
        println!("{name:<20} {small:>12.2?} {largest:>15.2?} {:>7.2}", largest.div_duration_f64(*small));
    }
    let is_fast = largest[0] < Duration::from_millis(5) && largest[0] <= small[0] * 2;
    println!("Target for the expanded tree: a ratio of at most 2, and under 5 ms: {}\n", verdict(is_fast));

    let waits = key_waits();
    let median = waits[waits.len() / 2];
    let slowest = waits[waits.len() - 1];
    println!("{} keys on a terminal during sweeps of 39,366 adapters", waits.len());
    println!("median {median:.2?}, 99th percentile {:.2?}, slowest {slowest:.2?}", waits[waits.len() * 99 / 100]);
    println!("Target: every key within 50 ms: {}", verdict(slowest <= Duration::from_millis(50)));
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Against a real engine on its own thread, as in the program.
fn frame_costs(shape: &str) -> Vec<Duration> {
    let sim = Simulator::new(&topology::shape(shape).unwrap(), 1).unwrap();
    let origin = Origin { simulated: true, name: shape.into() };
    let mut options = Options::new(sim.attach(None).unwrap(), origin, Role::Manager);
    // Every port is to have figures, and under the usual cap a round of the largest fabric is slow.
    options.config.counters.packets_per_second = 0;
    let engine = Engine::new(options);
    let handle = engine.handle();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let thread = std::thread::spawn(move || {
        let runtime = runtime();
        runtime.spawn(sim.run());
        runtime.block_on(futures::future::select(Box::pin(engine.run()), stopped));
    });
    let costs = tokio::task::LocalSet::new().block_on(&runtime(), measure(handle));
    drop(stop);
    thread.join().unwrap();
    costs
}

async fn measure(engine: Handle) -> Vec<Duration> {
    engine.surveyed().await.unwrap();
    for _ in 0..2 {
        engine.ask(counters::Collect { ports: None }).await.unwrap();
    }
    let viewport = Viewport::Fixed(Rect::new(0, 0, SIZE.0, SIZE.1));
    let mut terminal = Terminal::with_options(CrosstermBackend::new(sink()), TerminalOptions { viewport }).unwrap();
    let mut console = Console::new(engine, &config::Console::default());
    let mut costs = Vec::new();
    for (_, keys) in SCREENS {
        for key in keys.chars() {
            frame(&mut console, &mut terminal, key);
        }
        let mut times = Vec::new();
        for index in 0..FRAMES {
            // Answers arrive between keys, as they do at the speed at which a key repeats.
            let _ = timeout(Duration::from_millis(5), async {
                loop {
                    console.changed().await;
                    console.update();
                }
            })
            .await;
            times.push(frame(&mut console, &mut terminal, if index < FRAMES / 2 { 'k' } else { 'j' }));
        }
        times.sort();
        costs.push(times[FRAMES / 2]);
    }
    costs
}

fn frame(console: &mut Console, terminal: &mut Terminal<CrosstermBackend<Sink>>, key: char) -> Duration {
    let start = Instant::now();
    console.handle(Event::Key(KeyCode::Char(key).into()));
    assert!(console.update());
    terminal.draw(|frame| console.draw(frame)).unwrap();
    start.elapsed()
}

/// From writing a key to the real program until its screen has the cursor in a new row. Sorted.
fn key_waits() -> Vec<Duration> {
    const KEYS: usize = 500;
    let cursor = |pty: &Pty| (0..SIZE.1).find(|&row| pty.parser.screen().cell(row, 1).unwrap().contents() == "▌");
    let mut pty = Pty::run(&[FABTOP, "--sim", LARGEST], SIZE);
    pty.sees("39,366 adapters");
    pty.press("2 E");
    pty.until("the tree", |pty| cursor(pty).is_some() && pty.screen().contains("Active"));
    let mut waits = Vec::new();
    while waits.len() < KEYS {
        if !pty.screen().contains("sweep: ") {
            pty.press("s");
            pty.sees("sweep: ");
        }
        let before = cursor(&pty);
        let start = Instant::now();
        pty.press(if waits.len() % 20 < 10 { "j" } else { "k" });
        pty.until("the cursor's move", |pty| cursor(pty).is_some_and(|row| Some(row) != before));
        waits.push(start.elapsed());
        std::thread::sleep(Duration::from_millis(30));
    }
    waits.sort();
    waits
}
