//! Moves a handle's arrivals into the inbox.
//!
//! Waiting takes a thread, not a task, because the preload libraries of simulators replace `poll` and not `epoll`. To
//! hand each MAD from one thread to another costs more than to read it, so a client that is busy reads for itself, and
//! the thread steps in when the client is idle, stalls or falls behind.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::envelope::{self, ENVELOPE};
use super::library::Handle;
use crate::transport::TransportError;
use crate::transport::inbox::{BATCH, Inbox};
use crate::types::adapter::DevicePort;
use crate::wire::Layout;
use crate::wire::mad::Header;

/// Nothing can interrupt a wait, so its length bounds the time to shut down. Waits start short after traffic, when a
/// one-shot command ends, and grow while the port is idle.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// How long a closing port still takes arrivals. A reply to a closed port crashes a client of ibsim.
const LINGER: Duration = Duration::from_millis(100);
/// How long the thread leaves the reading to a busy client. Meanwhile a flood would pile up in the kernel, whose queue
/// is not bounded as the inbox is.
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct Receiver {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    /// The thread holds it also while it waits.
    reader: Mutex<Reader>,
    stop: AtomicBool,
}

struct Reader {
    handle: Arc<Handle>,
    inbox: Arc<Inbox>,
    port: DevicePort,
    pkey_count: usize,
    mad_size: usize,
    buffer: Vec<u8>,
}

/// What a turn of reading has found.
#[derive(PartialEq, Eq)]
enum Found {
    Nothing,
    AllThatWaited,
    /// A whole batch, behind which more may wait.
    Backlog,
    DeviceGone,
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
        let reader = Reader { handle, inbox, port, pkey_count, mad_size, buffer: vec![0; ENVELOPE + mad_size] };
        let shared = Arc::new(Shared { reader: Mutex::new(reader), stop: AtomicBool::new(false) });
        let for_thread = shared.clone();
        let thread = thread::Builder::new().name("umad".into()).spawn(move || for_thread.watch())?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Reads what waits, on the caller's thread and without blocking, unless the thread is at it.
    pub fn read_now(&self) {
        let found = self.shared.reader.try_lock().map(|mut reader| reader.read_batch());
        if matches!(found, Ok(Found::Backlog)) {
            self.hand_over();
        }
    }

    /// Lets the thread take the next arrivals. A client calls it before it sleeps.
    pub fn hand_over(&self) {
        if let Some(thread) = &self.thread {
            thread.thread().unpark();
        }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.hand_over();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

pub fn gone(port: &DevicePort, error: &io::Error) -> TransportError {
    TransportError::Closed(format!("{port} is gone: its device was removed or reset ({error})"))
}

impl Shared {
    /// The thread's work.
    fn watch(&self) {
        let is_stopping = || self.stop.load(Ordering::Relaxed);
        let mut wait = SHORTEST_WAIT;
        let mut stopped_at = None;
        loop {
            if is_stopping() && stopped_at.get_or_insert_with(Instant::now).elapsed() > LINGER {
                return;
            }
            let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
            match reader.read_batch() {
                Found::DeviceGone => return,
                Found::Backlog => wait = SHORTEST_WAIT,
                Found::AllThatWaited => {
                    wait = SHORTEST_WAIT;
                    drop(reader);
                    thread::park_timeout(LONGEST_PAUSE);
                }
                Found::Nothing if reader.handle.wait(wait) => {}
                Found::Nothing if is_stopping() => return,
                Found::Nothing => wait = LONGEST_WAIT.min(wait * 2),
            }
        }
    }
}

impl Reader {
    fn read_batch(&mut self) -> Found {
        for taken in 0..BATCH {
            match self.handle.receive(&mut self.buffer) {
                Ok(Some(length)) => self.deliver(length),
                Ok(None) if taken == 0 => return Found::Nothing,
                Ok(None) => return Found::AllThatWaited,
                Err(error) => {
                    self.inbox.close(gone(&self.port, &error));
                    return Found::DeviceGone;
                }
            }
        }
        Found::Backlog
    }

    /// Passes on the MAD that is in the buffer.
    fn deliver(&mut self, length: usize) {
        let mut from = envelope::sender(&self.buffer);
        // ibsim leaves the index uninitialised.
        if usize::from(from.pkey_index) >= self.pkey_count {
            from.pkey_index = 0;
        }
        let mad = &self.buffer[ENVELOPE..][..length];
        let timed_out = envelope::timed_out(&self.buffer);
        // A long reply of ours that nobody acknowledged comes back too, under an id that another port chose.
        let is_our_reply = timed_out && Header::decode(mad).is_ok_and(|header| header.method.is_response());
        if !is_our_reply {
            self.inbox.push(from, mad, timed_out);
        }
        // A table of megabytes should not keep its memory.
        if length > self.mad_size {
            self.buffer = vec![0; ENVELOPE + self.mad_size];
        }
    }
}
