//! Packet captures: a wrapper that records what passes through any transport, and a reader of capture files.

mod attributes;
mod conversations;
mod frame;
mod headers;
mod message;
mod reader;
mod recent;
mod writer;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use conversations::{Conversations, Failures, Responder, Summary};
pub use frame::FrameKind;
pub use message::{Direction, Filter, Message, Section};
pub use reader::{Contents, Tally, read};
use recent::Recent;
pub use writer::FileStatus;
use writer::Writer;

use super::inbox::ReceiveStats;
use super::{Address, LocalPort, Packet, Transport, TransportError};
use crate::config::capture::Settings;

pub struct Capture {
    inner: Arc<dyn Transport>,
    state: Mutex<State>,
    /// Why the file has stopped growing, once it has.
    pub stopped: watch::Sender<Option<String>>,
}

struct State {
    recent: Recent,
    file: Option<Writer>,
}

/// A look at the latest MADs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latest {
    /// Those that the filter admits, oldest first.
    pub messages: Vec<Message>,
    /// How many were there to choose from.
    pub kept: usize,
    /// How many have ever passed.
    pub total: u64,
    pub file: Option<FileStatus>,
}

impl Capture {
    /// Returns the capture, and the transport that passes through it.
    pub fn wrap(
        inner: Arc<dyn Transport>,
        file: Option<&Path>,
        settings: &Settings,
    ) -> io::Result<(Arc<Self>, Arc<dyn Transport>)> {
        let file = file.map(|path| Writer::create(path, settings.max_size_mb.get())).transpose()?;
        let state = Mutex::new(State { recent: Recent::default(), file });
        let capture = Arc::new(Self { inner, state, stopped: watch::Sender::default() });
        Ok((capture.clone(), capture))
    }

    /// At most `limit` messages.
    pub fn latest(&self, filter: &Filter, limit: usize) -> Latest {
        let state = self.lock();
        let (entries, total, file) =
            (state.recent.entries(), state.recent.total, state.file.as_ref().map(Writer::status));
        drop(state);
        let own = self.inner.local_port().lid;
        let newest_first = entries.iter().rev().map(|entry| entry.message(own));
        let mut messages: Vec<_> = newest_first.filter(|message| filter.admits(message)).take(limit).collect();
        messages.reverse();
        Latest { messages, kept: entries.len(), total, file }
    }

    fn record(&self, state: &mut State, time: SystemTime, direction: Direction, peer: &Address, mad: &[u8]) {
        state.recent.add(time, direction, peer.lid, mad);
        // A timeout is no packet: in a file it shows as a request without a reply.
        if direction != Direction::TimedOut {
            self.with_file(state, |file| file.write(time, direction, self.inner.local_port().lid, peer, mad));
        }
    }

    fn with_file(&self, state: &mut State, work: impl FnOnce(&mut Writer)) {
        let Some(file) = state.file.as_mut().filter(|file| file.stopped.is_none()) else { return };
        work(file);
        if file.stopped.is_some() {
            self.stopped.send_replace(file.stopped.clone());
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transport for Capture {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let time = SystemTime::now();
        self.inner.send(to, mad, timeout)?;
        self.record(&mut self.lock(), time, Direction::Sent, to, mad);
        Ok(())
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        let polled = self.inner.poll_receive(cx, batch);
        let state = &mut *self.lock();
        if let Poll::Ready(Ok(())) = polled {
            let time = SystemTime::now();
            for packet in batch {
                let direction = if packet.timed_out { Direction::TimedOut } else { Direction::Received };
                self.record(state, time, direction, &packet.from, &packet.mad);
            }
        } else {
            // Whenever the port is idle the file is whole, and can be opened.
            self.with_file(state, Writer::flush);
        }
        polled
    }

    fn local_port(&self) -> LocalPort {
        self.inner.local_port()
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        self.inner.set_sm(on)
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.inner.receive_stats()
    }
}
