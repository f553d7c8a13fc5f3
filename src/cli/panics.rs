//! A panic on any thread ends the program, whether or not the code that started the thread looks at its result.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;

use tokio::sync::Notify;

use super::output;

static PANICKED: Notify = Notify::const_new();

/// The standard hook is replaced, since it writes straight to stderr, which may be a pipe that nobody reads.
pub fn install_hook() {
    std::panic::set_hook(Box::new(|panic| {
        output::say(describe(panic));
        PANICKED.notify_one();
    }));
}

/// Waits until some thread has panicked.
pub async fn first() {
    PANICKED.notified().await;
}

fn describe(panic: &PanicHookInfo) -> String {
    let thread = std::thread::current();
    let mut text = format!("thread '{}' {panic}", thread.name().unwrap_or("unnamed"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        text = format!("{text}\n{backtrace}");
    }
    text
}
