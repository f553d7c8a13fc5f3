//! The console.
//!
//! [`Console`] holds all state and touches no terminal, so tests drive it as [`run`] does: they give it events, let
//! it update, and draw it when it says that something has changed.

mod actions;
mod availability;
mod bars;
mod cells;
mod composer;
mod console;
mod context;
mod convert;
mod counters;
mod dialogs;
mod feed;

mod keys;
mod remote;
mod state;
mod tabs;
mod terminal;
mod text;
mod theme;
mod view;
mod views;
mod widgets;

use std::io;
use std::time::SystemTime;

use crossterm::event::EventStream;
use futures::StreamExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::api::Handle;
use crate::config;
pub use console::{Console, TerminalRequest};
use terminal::Screen;
pub use terminal::restore as restore_terminal;
pub use view::{ViewGroup, ViewSpec};
pub use views::VIEWS;

/// Takes over the terminal until the operator quits. With `at`, it starts in the past.
pub async fn run(engine: Handle, settings: &config::Console, at: Option<SystemTime>) -> io::Result<()> {
    let mut settings = settings.clone();
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        settings.theme = config::Theme::Colorless;
    }
    let mut stop_signals = Vec::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()] {
        stop_signals.push(signal(kind)?);
    }
    let mut stopped = futures::future::select_all(stop_signals.iter_mut().map(|signal| Box::pin(signal.recv())));
    let mut continued = signal(SignalKind::from_raw(libc::SIGCONT))?;

    let mut screen = Screen::open()?;
    let mut console = Console::new(engine, &settings);
    if let Some(time) = at {
        console.go_to(time);
    }
    let mut events = EventStream::new();
    loop {
        let changed = console.update();
        if screen.is_lost() {
            return Err(io::Error::other("the console stopped because of the internal error above"));
        }
        for request in console.take_terminal_requests() {
            match request {
                TerminalRequest::Copy(text) => screen.copy(&text)?,
                TerminalRequest::Redraw => screen.take()?,
                TerminalRequest::Suspend => screen.suspend()?,
                TerminalRequest::Quit => return Ok(()),
            }
        }
        screen.set_mouse(console.wants_mouse())?;
        if changed {
            screen.draw(|frame| console.draw(frame))?;
        }
        tokio::select! {
            biased;
            _ = &mut stopped => return Ok(()),
            _ = continued.recv() => console.repaint(),
            event = events.next() => match event {
                Some(event) => console.handle(event?),
                None => return Ok(()),
            },
            () = console.changed() => {}
        }
    }
}
