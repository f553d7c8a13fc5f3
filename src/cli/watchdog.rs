//! Notices a runtime whose thread hangs.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use tokio::runtime::Runtime;

/// How many heartbeats in a row may be missed. They are counted, and not timed, so that a process which was stopped as
/// a whole, as by Ctrl-Z, is not taken to hang once it continues.
const MOST_MISSED: u32 = 30;

/// Calls `on_hang` from another thread if the runtime has run no task for `limit`. It ends with the runtime.
pub fn watch(runtime: &Runtime, limit: Duration, on_hang: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let interval = limit / MOST_MISSED;
    let (heart, beats) = mpsc::sync_channel(1);
    runtime.spawn(async move {
        loop {
            let _ = heart.try_send(());
            tokio::time::sleep(interval).await;
        }
    });
    std::thread::Builder::new().name("watchdog".into()).spawn(move || {
        if hangs(&beats, interval) {
            on_hang();
        }
    })?;
    Ok(())
}

/// False once the runtime is gone.
fn hangs(beats: &Receiver<()>, interval: Duration) -> bool {
    let mut missed = 0;
    while missed < MOST_MISSED {
        match beats.recv_timeout(interval) {
            Ok(()) => missed = 0,
            Err(RecvTimeoutError::Timeout) => missed += 1,
            Err(RecvTimeoutError::Disconnected) => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_millis(600);

    fn watched() -> (Runtime, Receiver<()>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (alarm, alarms) = mpsc::channel();
        watch(&runtime, LIMIT, move || alarm.send(()).unwrap()).unwrap();
        (runtime, alarms)
    }

    #[test]
    fn a_thread_that_blocks_is_noticed() {
        let (runtime, alarms) = watched();
        assert_eq!(runtime.block_on(async { alarms.recv_timeout(LIMIT * 100) }), Ok(()));
    }

    #[test]
    fn one_that_idles_and_ends_is_not() {
        let (runtime, alarms) = watched();
        runtime.block_on(async { tokio::time::sleep(LIMIT * 2).await });
        drop(runtime);
        assert!(alarms.recv().is_err());
    }
}
