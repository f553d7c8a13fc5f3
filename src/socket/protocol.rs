//! What passes over the socket.
//!
//! Each side opens with its [`greeting`]. After that a message is its length in four bytes, big-endian, and then JSON.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::task::spawn_blocking;

use crate::api::counters::Summary;
use crate::api::health::Health;
use crate::api::status::Status;
use crate::api::{Answer, Command, Failure};
use crate::model::event::Event;
use crate::model::fabric::Fabric;

const MAGIC: &[u8; 6] = b"fabtop";
/// Rises with every release that changes the API's types.
const VERSION: u32 = 2;
const LENGTH_BYTES: usize = size_of::<u32>();

/// A request names at most a screenful of ports, or holds a cable plan.
pub const LARGEST_REQUEST: u32 = 16 << 20;
/// The counters of every port of the largest subnet take about half of this.
pub const LARGEST_UPDATE: u32 = 1 << 30;
/// A message of up to this many bytes costs little to hold or to parse.
pub const SMALL_MESSAGE: usize = 64 << 10;

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// A client numbers its calls, and may have several open at once.
pub type CallId = u64;

#[derive(Serialize, Deserialize)]
pub enum ToDaemon {
    Call(CallId, Box<Command>),
    Cancel(CallId),
    /// Tells a client that only watches from one that has stalled.
    Heartbeat,
}

#[derive(Serialize, Deserialize)]
pub enum FromDaemon {
    /// The last of the state that a new connection gets first.
    Status(Box<Status>),
    Fabric(Arc<Fabric>),
    Summary(Arc<Summary>),
    Health(Arc<Health>),
    Events(Vec<Arc<Event>>),
    Answer(CallId, Box<Result<Answer, Failure>>),
}

/// What a client wants streamed to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Everything,
    /// A large fabric takes far longer to send than one question takes to answer.
    StatusOnly,
}

impl Interest {
    /// How many messages a new connection gets first: the fabric, the summary, the health, the events and the status.
    pub fn first_messages(self) -> usize {
        match self {
            Self::Everything => 5,
            Self::StatusOnly => 1,
        }
    }
}

pub fn greeting(interest: Interest) -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_be_bytes(), &[u8::from(interest == Interest::StatusOnly)]].concat()
}

/// Sends our greeting, checks the other side's, and returns its interest.
pub async fn greet(stream: &mut UnixStream, interest: Interest) -> io::Result<Interest> {
    stream.write_all(&greeting(interest)).await?;
    let mut magic = [0; MAGIC.len()];
    stream.read_exact(&mut magic).await?;
    if &magic != MAGIC {
        return Err(invalid("the other side is not fabtop".into()));
    }
    match stream.read_u32().await? {
        VERSION => Ok(if stream.read_u8().await? == 0 { Interest::Everything } else { Interest::StatusOnly }),
        other => Err(invalid(format!(
            "the other side speaks protocol {other} and this one {VERSION}; use the same release for both"
        ))),
    }
}

pub fn encode(message: &impl Serialize, limit: u32) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; LENGTH_BYTES];
    serde_json::to_writer(&mut frame, message)?;
    let length = within(frame.len() - LENGTH_BYTES, limit)?;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

/// Reads the length of the next message.
pub async fn read_length(from: &mut (impl AsyncRead + Unpin), limit: u32) -> io::Result<usize> {
    let length = from.read_u32().await? as usize;
    within(length, limit)?;
    Ok(length)
}

/// Memory is taken as the bytes arrive, and not on the other side's word.
pub async fn read_body(from: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<Vec<u8>> {
    let mut json = Vec::new();
    if from.take(length as u64).read_to_end(&mut json).await? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(json)
}

pub async fn decode<T: DeserializeOwned + Send + 'static>(json: Vec<u8>) -> io::Result<T> {
    if json.len() <= SMALL_MESSAGE {
        return Ok(serde_json::from_slice(&json)?);
    }
    // A large fabric takes long enough to parse that a key press would wait for it.
    Ok(spawn_blocking(move || serde_json::from_slice(&json)).await??)
}

fn within(length: usize, limit: u32) -> io::Result<u32> {
    match u32::try_from(length) {
        Ok(length) if length <= limit => Ok(length),
        _ => Err(invalid(format!("a message of {length} bytes is over the limit of {} MiB", limit >> 20))),
    }
}

fn invalid(why: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}
