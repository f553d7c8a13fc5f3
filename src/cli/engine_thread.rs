//! An engine on a thread of its own, so that neither a terminal nor a client can hold it up.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::outcome::EXIT_FAILED;
use super::{log, output, watchdog};
use crate::api::Handle;
use crate::engine::{self, Engine, Role};

/// Far longer than any work on the engine's thread takes, and shorter than the 40 s for which a standby OpenSM polls a
/// silent master (sminfo_polling_timeout times polling_retry_number).
const HANG_LIMIT: Duration = Duration::from_secs(30);
/// For the SA to hand over what it knows. It may be waiting for a disk.
const PREPARATION_LIMIT: Duration = Duration::from_secs(1);
/// For work on other threads, such as a write to the history, once the engine has stopped.
const LAST_WORK_LIMIT: Duration = Duration::from_secs(3);
/// For everything that a stop involves, even if the engine or a disk hangs.
const STOP_LIMIT: Duration = Duration::from_secs(10);

/// Stops the engine when dropped, and waits for it: the port must be closed and the files written before exit.
pub struct EngineThread {
    stop: Option<oneshot::Sender<()>>,
    /// Nothing is sent on it. It closes when the thread has ended.
    ended: mpsc::Receiver<()>,
}

impl EngineThread {
    pub fn start(options: engine::Options) -> io::Result<(Self, Handle)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        if options.continuous || options.role == Role::Manager {
            watchdog::watch(&runtime, HANG_LIMIT, exit_for_hang)?;
        }
        if let Some(simulator) = options.simulator.clone() {
            runtime.spawn(simulator.run());
        }
        let engine = Engine::new(options);
        let handle = engine.handle();
        let (stop, stopped) = oneshot::channel();
        let (running, ended) = mpsc::channel();
        std::thread::Builder::new().name("engine".into()).spawn(move || {
            runtime.block_on(run_until(engine, stopped));
            runtime.shutdown_timeout(LAST_WORK_LIMIT);
            drop(running);
        })?;
        Ok((Self { stop: Some(stop), ended }, handle))
    }
}

impl Drop for EngineThread {
    fn drop(&mut self) {
        drop(self.stop.take());
        let _ = self.ended.recv_timeout(STOP_LIMIT);
    }
}

async fn run_until(engine: Engine, stopped: oneshot::Receiver<()>) {
    let state_files = engine.state_files();
    let preparation = engine.preparation_to_stop();
    let ready_to_stop = async {
        let _ = stopped.await;
        let _ = tokio::time::timeout(PREPARATION_LIMIT, preparation).await;
    };
    tokio::select! {
        () = engine.run() => {}
        () = ready_to_stop => {}
    }
    state_files.flush().await;
}

/// A thread cannot be stopped from outside. The process can, and the kernel then closes the issm device, which clears
/// IsSM (ib_umad_sm_close in user_mad.c).
fn exit_for_hang() {
    crate::ui::restore_terminal();
    output::say(format_args!("the engine has hung for {} s, so fabtop exits", HANG_LIMIT.as_secs()));
    log::finish_stderr();
    std::process::exit(EXIT_FAILED.into());
}
