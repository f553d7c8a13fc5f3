//! The daemon's unix socket, which carries the engine's API to consoles and subcommands.
//!
//! Each side opens with [`GREETING`] and its version, in four bytes. After that a message is its length in four
//! bytes, big-endian, and then JSON.

mod client;
mod server;

use std::io::{self, ErrorKind};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::api::counters::Summary;
use crate::api::health::Health;
use crate::api::status::Status;
use crate::api::{Answer, Command, Failure};
use crate::model::event::Event;
use crate::model::fabric::Fabric;
pub use client::attach;
pub use server::Server;

const GREETING: &[u8; 6] = b"fabtop";
/// Rises with every change to the API's types.
const VERSION: u32 = 1;
/// A request names at most a screenful of ports, or holds a cable plan.
const LARGEST_REQUEST: usize = 16 << 20;
/// The counters of every port of the largest subnet take about half of this.
const LARGEST_UPDATE: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
enum ToDaemon {
    Call(u64, Box<Command>),
    Cancel(u64),
}

#[derive(Serialize, Deserialize)]
enum FromDaemon {
    /// The last of the state that a new connection gets first.
    Status(Box<Status>),
    Fabric(Arc<Fabric>),
    Summary(Arc<Summary>),
    Health(Arc<Health>),
    Events(Vec<Arc<Event>>),
    Answer(u64, Box<Result<Answer, Failure>>),
}

async fn greet(stream: &mut UnixStream) -> io::Result<()> {
    stream.write_all(&[&GREETING[..], &VERSION.to_be_bytes()].concat()).await?;
    let mut greeting = [0; GREETING.len()];
    stream.read_exact(&mut greeting).await?;
    if &greeting != GREETING {
        return Err(io::Error::new(ErrorKind::InvalidData, "the other side is not fabtop"));
    }
    match stream.read_u32().await? {
        VERSION => Ok(()),
        other => {
            let why =
                format!("the other side speaks protocol {other} and this one {VERSION}; use the same release for both");
            Err(io::Error::new(ErrorKind::InvalidData, why))
        }
    }
}

fn encode(message: &impl Serialize, limit: usize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    serde_json::to_writer(&mut frame, message)?;
    let length = within(frame.len() - 4, limit)? as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

/// Not safe to cancel: it may have read half a message.
async fn receive<T: DeserializeOwned + Send + 'static>(
    from: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<T> {
    let length = within(from.read_u32().await? as usize, limit)?;
    let mut json = Vec::new();
    from.take(length as u64).read_to_end(&mut json).await?;
    // A large fabric takes long enough to parse that a key would wait for it.
    Ok(tokio::task::spawn_blocking(move || serde_json::from_slice(&json)).await??)
}

fn within(length: usize, limit: usize) -> io::Result<usize> {
    let why = || format!("a message of {length} bytes is over the limit of {} MiB", limit >> 20);
    if length <= limit { Ok(length) } else { Err(io::Error::new(ErrorKind::InvalidData, why())) }
}
