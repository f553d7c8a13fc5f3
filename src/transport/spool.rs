//! Output that never makes its writer wait: a bounded buffer, and a thread that empties it into a file or a pipe.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The most that is written at once. Each piece that is taken shows that the reader is alive.
const PIECE: usize = 16 << 10;

pub struct Spool {
    shared: Arc<Shared>,
    capacity: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpoolError {
    #[error("it cannot be written as fast as it grows")]
    Full,
    /// Nothing more is written after this.
    #[error("{cause}")]
    Failed { cause: String },
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// The bytes that wait, and those that the thread has taken and not yet written.
    unwritten: usize,
    failure: Option<SpoolError>,
    closed: bool,
}

impl Spool {
    /// `capacity` is in bytes.
    pub fn start(sink: impl Write + Send + 'static, capacity: usize) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        std::thread::Builder::new().name("spool".into()).spawn(move || for_thread.write_until_closed(sink))?;
        Ok(Self { shared, capacity })
    }

    /// Takes all of the bytes or none.
    pub fn push(&self, bytes: &[u8]) -> Result<(), SpoolError> {
        let mut state = self.shared.lock();
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        if state.unwritten + bytes.len() > self.capacity {
            return Err(SpoolError::Full);
        }
        if !bytes.is_empty() {
            state.waiting.extend_from_slice(bytes);
            state.unwritten += bytes.len();
            self.shared.changed.notify_all();
        }
        Ok(())
    }

    pub fn unwritten(&self) -> usize {
        self.shared.lock().unwritten
    }

    /// Blocks until all is written, or nothing has been for as long as `patience`.
    pub fn drain(&self, patience: Duration) {
        let mut state = self.shared.lock();
        while state.unwritten > 0 {
            let before = state.unwritten;
            let waited = self.shared.changed.wait_timeout_while(state, patience, |state| state.unwritten >= before);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return;
            }
            state = woken;
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn write_until_closed(&self, mut sink: impl Write) {
        while let Some(bytes) = self.take_waiting() {
            for piece in bytes.chunks(PIECE) {
                let written = sink.write_all(piece).and_then(|()| sink.flush());
                let mut state = self.lock();
                state.unwritten -= piece.len();
                self.changed.notify_all();
                if let Err(error) = written {
                    *state =
                        State { failure: Some(SpoolError::Failed { cause: error.to_string() }), ..State::default() };
                    return;
                }
            }
        }
    }

    fn take_waiting(&self) -> Option<Vec<u8>> {
        let woken = self.changed.wait_while(self.lock(), |state| state.waiting.is_empty() && !state.closed);
        let bytes = std::mem::take(&mut woken.unwrap_or_else(PoisonError::into_inner).waiting);
        (!bytes.is_empty()).then_some(bytes)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
