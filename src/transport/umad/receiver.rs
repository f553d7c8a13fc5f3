//! The thread that moves a handle's arrivals into the inbox.
//!
//! It is a thread, not a task, because the preload libraries of simulators replace `poll` and not `epoll`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::envelope::{self, ENVELOPE};
use super::library::Handle;
use crate::transport::TransportError;
use crate::transport::inbox::Inbox;
use crate::types::adapter::DevicePort;
use crate::wire::Layout;
use crate::wire::mad::Header;

/// Nothing can interrupt a wait, so its length bounds the time to shut down. Waits start short after traffic, when a
/// one-shot command ends, and grow while the port is idle.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// How long a closing port still takes arrivals. A reply to a closed port crashes a client of ibsim.
const LINGER: Duration = Duration::from_millis(100);

pub struct Receiver {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Receiver {
    /// `pkey_count` is the length of the port's P_Key table, and `mad_size` the most that one of its MADs holds.
    pub fn start(
        handle: Arc<Handle>,
        inbox: Arc<Inbox>,
        port: DevicePort,
        pkey_count: usize,
        mad_size: usize,
    ) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopping = stop.clone();
        let thread = thread::Builder::new().name("umad".into()).spawn(move || {
            if let Err(error) = receive(&handle, &inbox, &stopping, pkey_count, mad_size) {
                inbox.close(gone(&port, &error));
            }
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

pub fn gone(port: &DevicePort, error: &io::Error) -> TransportError {
    TransportError::Closed(format!("{port} is gone: its device was removed or reset ({error})"))
}

/// Reads until nothing is left before it waits again, so that a burst costs one system call for each MAD.
fn receive(handle: &Handle, inbox: &Inbox, stop: &AtomicBool, pkey_count: usize, mad_size: usize) -> io::Result<()> {
    let mut buffer = vec![0; ENVELOPE + mad_size];
    let mut wait = SHORTEST_WAIT;
    let mut stopped_at = None;
    loop {
        if stop.load(Ordering::Relaxed) && stopped_at.get_or_insert_with(Instant::now).elapsed() > LINGER {
            return Ok(());
        }
        if let Some(length) = handle.receive(&mut buffer)? {
            let mut from = envelope::sender(&buffer);
            // ibsim leaves the index uninitialised.
            if usize::from(from.pkey_index) >= pkey_count {
                from.pkey_index = 0;
            }
            let mad = &buffer[ENVELOPE..][..length];
            let timed_out = envelope::timed_out(&buffer);
            // A long reply of ours that nobody acknowledged comes back too, under an id that another port chose.
            let is_our_reply = timed_out && Header::decode(mad).is_ok_and(|header| header.method.is_response());
            if !is_our_reply {
                inbox.push(from, mad, timed_out);
            }
            // A table of megabytes should not keep its memory.
            if length > mad_size {
                buffer = vec![0; ENVELOPE + mad_size];
            }
            wait = SHORTEST_WAIT;
        } else if !handle.wait(wait) {
            if stop.load(Ordering::Relaxed) {
                return Ok(());
            }
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }
}
