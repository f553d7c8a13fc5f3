//! Serves an InfiniBand fabric to the adapters of one guest kernel, over a Unix socket that QEMU connects to.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustc_hash::FxHashMap;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::sync::mpsc;

use super::guest_frames::{CapabilityChange, GuestFrameHeader, GuestFrameKind, frame_of};
use super::stream::port_named;
use crate::sim::error::SimError;
use crate::sim::host_adapter::HostAdapter;
use crate::sim::simulator::Simulator;
use crate::sim::world::{Datagram, DatagramHeader, HostEvent};
use crate::wire::Layout;

/// How many frames may wait for a guest that does not read. Datagrams get half, so that a flood loses no answer.
const QUEUE_LENGTH: usize = 1 << 15;
const FRAMES_PER_WRITE: usize = 64;

pub struct GuestServer {
    simulator: Simulator,
    listener: UnixListener,
}

impl GuestServer {
    pub fn bind(simulator: Simulator, path: &Path) -> io::Result<Self> {
        Ok(Self { simulator, listener: UnixListener::bind(path)? })
    }

    /// Serves one guest after another. The nodes of a guest that has gone are powered off.
    pub async fn run(self) -> io::Result<()> {
        loop {
            let (mut stream, _) = self.listener.accept().await?;
            let (reader, writer) = stream.split();
            let (frames, queued) = mpsc::channel(QUEUE_LENGTH);
            let mut guest = Guest { simulator: &self.simulator, adapters: FxHashMap::default(), frames };
            // Either ends only when the guest has gone.
            let _ = tokio::select! {
                ended = guest.take_frames(BufReader::with_capacity(1 << 16, reader)) => ended,
                ended = pass_frames(queued, writer) => ended,
            };
        }
    }
}

struct Guest<'a> {
    simulator: &'a Simulator,
    /// By slot.
    adapters: FxHashMap<u8, HostAdapter>,
    frames: mpsc::Sender<Vec<u8>>,
}

impl Guest<'_> {
    async fn take_frames(&mut self, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        loop {
            let mut bytes = [0; GuestFrameHeader::SIZE];
            reader.read_exact(&mut bytes).await?;
            let header = GuestFrameHeader::decode(&bytes).unwrap_or_default();
            let mut body = vec![0; header.length.into()];
            reader.read_exact(&mut body).await?;
            if header.kind == GuestFrameKind::DATAGRAM {
                self.send(header.slot, &body);
                continue;
            }
            let (kind, answer) = match self.answer(header, &body) {
                Ok(answer) => (GuestFrameKind::ANSWER, answer),
                Err(why) => (GuestFrameKind::REFUSED, why.to_string().into_bytes()),
            };
            let frame = GuestFrameHeader { kind, ..header }.with_body(&answer);
            self.frames.send(frame).await.map_err(|_| ErrorKind::BrokenPipe)?;
        }
    }

    /// What makes no sense is dropped.
    fn send(&self, slot: u8, body: &[u8]) {
        if let Some(adapter) = self.adapters.get(&slot)
            && let Ok(header) = DatagramHeader::decode(body)
        {
            adapter.send(Datagram { header, payload: body[DatagramHeader::SIZE..].to_vec() });
        }
    }

    fn answer(&mut self, header: GuestFrameHeader, body: &[u8]) -> Result<Vec<u8>, SimError> {
        let slot = header.slot;
        match header.kind {
            GuestFrameKind::PLUG => self.plug(slot, &String::from_utf8_lossy(body))?,
            GuestFrameKind::UNPLUG => drop(self.adapters.remove(&slot)),
            GuestFrameKind::CAPABILITIES => {
                let change = CapabilityChange::decode(body).map_err(|why| SimError::Invalid(why.to_string()))?;
                self.adapter(slot)?.change_capabilities(change.set, change.clear);
            }
            GuestFrameKind::LOCAL_MAD => {
                return Ok(self.adapter(slot)?.ask_agent(body).map(Vec::from).unwrap_or_default());
            }
            other => return Err(SimError::Invalid(format!("a frame of kind {other} is out of place"))),
        }
        Ok(Vec::new())
    }

    fn adapter(&self, slot: u8) -> Result<&HostAdapter, SimError> {
        self.adapters.get(&slot).ok_or_else(|| SimError::Invalid(format!("slot {slot} is empty")))
    }

    fn plug(&mut self, slot: u8, name: &str) -> Result<(), SimError> {
        if self.adapters.contains_key(&slot) {
            return Err(SimError::Invalid(format!("slot {slot} is taken")));
        }
        let port = self.simulator.with(|world| port_named(world, name))?;
        let frames = self.frames.clone();
        let adapter = self.simulator.plug(port, move |event| {
            let is_crowded = frames.capacity() < QUEUE_LENGTH / 2;
            if !(is_crowded && matches!(event, HostEvent::Datagram(_))) {
                let _ = frames.try_send(frame_of(slot, event));
            }
        })?;
        self.adapters.insert(slot, adapter);
        Ok(())
    }
}

async fn pass_frames(mut queued: mpsc::Receiver<Vec<u8>>, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut frames = Vec::new();
    while queued.recv_many(&mut frames, FRAMES_PER_WRITE).await > 0 {
        writer.write_all(&frames.concat()).await?;
        frames.clear();
    }
    Ok(())
}
