//! Serves an Omni-Path fabric on a Unix socket, to programs whose libibumad has been replaced by one that speaks it.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::frames::{self, FrameHeader, FrameKind, LONGEST_BODY};
use crate::sim::attachment::Attachment;
use crate::sim::error::SimError;
use crate::sim::simulator::Simulator;
use crate::sim::world::{Interface, World};
use crate::transport::{Transport, TransportError};
use crate::types::PortId;
use crate::wire::Layout;

/// How soon a client that gets no MAD learns that its port has changed.
const PORT_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How long to wait when no connection can be accepted, as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct StreamServer {
    simulator: Simulator,
    listener: UnixListener,
    path: PathBuf,
}

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
enum Ending {
    #[error(transparent)]
    Closed(#[from] io::Error),
    #[error(transparent)]
    NoSuchPort(#[from] SimError),
    #[error(transparent)]
    Port(#[from] TransportError),
    #[error("a frame of {0} bytes is too long")]
    TooLong(u32),
    #[error("a frame of kind {0} is out of place")]
    OutOfPlace(FrameKind),
}

impl StreamServer {
    /// It takes the place of a socket that nobody listens on, and of nothing else.
    pub fn bind(simulator: Simulator, path: &Path) -> io::Result<Self> {
        let is_socket = path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
        let is_dead = || {
            std::os::unix::net::UnixStream::connect(path).is_err_and(|why| why.kind() == ErrorKind::ConnectionRefused)
        };
        if is_socket && is_dead() {
            std::fs::remove_file(path)?;
        }
        Ok(Self { simulator, listener: UnixListener::bind(path)?, path: path.into() })
    }

    /// Serves until it is dropped. `complain` hears why a client was refused.
    pub async fn run(self, complain: fn(String)) -> io::Result<()> {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(self.simulator.clone(), stream, complain))),
                Err(why) => {
                    complain(format!("cannot accept a client: {why}"));
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

impl Drop for StreamServer {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

async fn serve(simulator: Simulator, mut stream: UnixStream, complain: fn(String)) {
    let Err(ending) = converse(&simulator, &mut stream).await;
    if !matches!(ending, Ending::Closed(_)) {
        complain(format!("refused a client: {ending}"));
        let mut frame = Vec::new();
        FrameHeader::of(FrameKind::REFUSED).write(ending.to_string().as_bytes(), &mut frame);
        let _ = stream.write_all(&frame).await;
    }
}

/// Only ever ends in an error, which for a client that has finished is the end of its stream.
type Conversation = Result<std::convert::Infallible, Ending>;

async fn converse(simulator: &Simulator, stream: &mut UnixStream) -> Conversation {
    let (reader, mut writer) = stream.split();
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let mut body = Vec::new();
    let interface = match read_frame(&mut reader, &mut body).await?.kind {
        FrameKind::ATTACH => Interface::Socket,
        FrameKind::MARK_SM => Interface::SmMark,
        other => return Err(Ending::OutOfPlace(other)),
    };
    let port = simulator.with(|world| port_named(world, &String::from_utf8_lossy(&body)))?;
    let attachment = Attachment::new(simulator, Some(port), interface)?;
    if interface == Interface::SmMark {
        attachment.set_sm(true)?;
    }
    tokio::select! {
        ended = take_mads(&mut reader, &attachment, interface) => ended,
        ended = pass_arrivals(&mut writer, simulator, &attachment, interface) => ended,
    }
}

/// A node, perhaps with a colon and a port's number. A name may itself end that way.
pub fn port_named(world: &World, name: &str) -> Result<PortId, SimError> {
    match world.node_named(name) {
        Ok(node) => Ok(world.port_id(world.usual_port(node))),
        Err(_) if name.contains(':') => world.port_named(name),
        Err(why) => Err(why),
    }
}

async fn read_frame(reader: &mut (impl AsyncRead + Unpin), body: &mut Vec<u8>) -> Result<FrameHeader, Ending> {
    let mut bytes = [0; FrameHeader::SIZE];
    reader.read_exact(&mut bytes).await?;
    let header = FrameHeader::decode(&bytes).unwrap_or_default();
    if header.length as usize > LONGEST_BODY {
        return Err(Ending::TooLong(header.length));
    }
    body.resize(header.length as usize, 0);
    reader.read_exact(body).await?;
    Ok(header)
}

async fn take_mads(
    reader: &mut (impl AsyncRead + Unpin),
    attachment: &Attachment,
    interface: Interface,
) -> Conversation {
    let mut mad = Vec::new();
    loop {
        let header = read_frame(reader, &mut mad).await?;
        if header.kind != FrameKind::MAD || interface != Interface::Socket {
            return Err(Ending::OutOfPlace(header.kind));
        }
        attachment.relay(header.destination(), header.pkey, &mut mad);
    }
}

/// A change of the port goes before the MADs that follow it, as a program that has just set its LID expects.
async fn pass_arrivals(
    writer: &mut (impl AsyncWrite + Unpin),
    simulator: &Simulator,
    attachment: &Attachment,
    interface: Interface,
) -> Conversation {
    let mut told = None;
    let mut batch = Vec::new();
    loop {
        let mut out = Vec::new();
        let (facts, pkeys) = simulator.with(|world| frames::describe(world, attachment.port));
        if told.as_ref().is_none_or(|(old_facts, old_pkeys)| *old_facts != facts || *old_pkeys != pkeys) {
            let mut body = facts.to_bytes();
            body.extend(pkeys.iter().flat_map(|key| key.0.to_be_bytes()));
            FrameHeader::of(FrameKind::PORT).write(&body, &mut out);
        }
        for packet in batch.drain(..) {
            FrameHeader::of_arrival(&packet, &pkeys).write(&packet.mad, &mut out);
        }
        told = Some((facts, pkeys));
        writer.write_all(&out).await?;
        if interface == Interface::SmMark {
            // Its client reads nothing more.
            return std::future::pending().await;
        }
        let arrivals = poll_fn(|cx| attachment.poll_receive(cx, &mut batch));
        tokio::time::timeout(PORT_CHECK_INTERVAL, arrivals).await.unwrap_or(Ok(()))?;
    }
}
