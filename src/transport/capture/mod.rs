//! A wrapper that records what passes through any transport: the latest MADs in memory, and all of them in a file.

mod file;
mod recent;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use super::inbox::ReceiveStats;
use super::{Address, LocalPort, Packet, Transport, TransportError};
use crate::config::capture::Settings;
use crate::formats::capture::{Direction, Filter, Latest, Passage, Record};
use file::CaptureFile;
use recent::Recent;

pub struct Capture {
    inner: Arc<dyn Transport>,
    recent: Mutex<Recent>,
    file: Option<CaptureFile>,
    /// Why the file has stopped growing, once it has.
    pub stopped: watch::Sender<Option<String>>,
}

impl Capture {
    /// Returns the capture, and the transport that passes through it. Dropping both completes the file.
    pub fn wrap(
        inner: Arc<dyn Transport>,
        path: Option<&Path>,
        settings: &Settings,
    ) -> io::Result<(Arc<Self>, Arc<dyn Transport>)> {
        let stopped = watch::Sender::default();
        let file = match path {
            Some(path) => Some(CaptureFile::create(path, settings.max_size_mb.get(), stopped.clone())?),
            None => None,
        };
        let capture = Arc::new(Self { inner, recent: Mutex::default(), file, stopped });
        Ok((capture.clone(), capture))
    }

    /// At most `limit` messages.
    pub fn latest(&self, filter: &Filter, limit: usize) -> Latest {
        // Decoding is slow, and must not hold up the port.
        let recent = self.recent();
        let entries = recent.entries();
        let total = recent.total;
        drop(recent);

        let own = self.inner.local_port().lid;
        let newest_first = entries.iter().rev().map(|entry| entry.message(own));
        let mut messages: Vec<_> = newest_first.filter(|message| filter.admits(message)).take(limit).collect();
        messages.reverse();
        Latest { messages, kept: entries.len(), total, file: self.file.as_ref().map(CaptureFile::status) }
    }

    /// Blocks until the file has all that has passed so far, or has stalled. Not for the engine's thread.
    pub fn complete_file(&self) {
        if let Some(file) = &self.file {
            file.wait_until_written();
        }
    }

    fn record(&self, time: SystemTime, direction: Direction, peer: &Address, mad: &[u8]) {
        self.recent().add(time, direction, peer.lid, mad);
        // A timeout is no packet: in a file it shows as a request without a reply.
        if direction != Direction::TimedOut
            && let Some(file) = &self.file
            && !file.has_stopped()
        {
            let passage = Passage { time, direction, own: self.inner.local_port().lid, peer: peer.lid, sl: peer.sl };
            file.add(Record::of(passage, mad));
        }
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transport for Capture {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let time = SystemTime::now();
        self.inner.send(to, mad, timeout)?;
        self.record(time, Direction::Sent, to, mad);
        Ok(())
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        let polled = self.inner.poll_receive(cx, batch);
        if let Poll::Ready(Ok(())) = polled {
            let time = SystemTime::now();
            for packet in batch {
                let direction = if packet.timed_out { Direction::TimedOut } else { Direction::Received };
                self.record(time, direction, &packet.from, &packet.mad);
            }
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
