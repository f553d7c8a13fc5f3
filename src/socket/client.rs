//! A [`Handle`] whose engine is a daemon's. If the daemon goes away, it keeps trying to reach it again.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustc_hash::FxHashMap;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::{FromDaemon, LARGEST_REQUEST, LARGEST_UPDATE, ToDaemon, encode, greet, receive};
use crate::api::status::{Connection, Status};
use crate::api::{Answer, Call, Failure, Handle, Publishers};

const RETRY_EVERY: Duration = Duration::from_millis(500);
const GREETING_WITHIN: Duration = Duration::from_secs(10);

struct Link {
    publish: Publishers,
    /// Refuse here whatever would change anything, as `--read-only` asks.
    read_only: bool,
    awaited: RefCell<FxHashMap<u64, oneshot::Sender<Result<Answer, Failure>>>>,
}

/// Returns once the daemon's present state has arrived. It must be called within a `LocalSet`.
pub async fn attach(path: &Path, read_only: bool) -> io::Result<Handle> {
    let (handle, publish, mut calls) = Handle::new(Status::default());
    let link = Link { publish, read_only, awaited: RefCell::default() };
    let mut stream = link.connect(path).await?;
    let path = path.to_owned();
    spawn_local(async move {
        loop {
            let (from, to) = stream.into_split();
            tokio::select! {
                _ = link.take_updates(from) => {}
                sent = link.send_calls(to, &mut calls) => if sent.is_ok() { return },
            }
            link.awaited.borrow_mut().clear();
            link.publish
                .status
                .send_modify(|status| (status.connection, status.progress) = (Connection::Reconnecting, None));
            stream = tokio::select! {
                stream = link.reconnect(&path) => stream,
                () = refuse_all(&mut calls) => return,
            };
        }
    });
    Ok(handle)
}

fn gone() -> Failure {
    Failure::new("the connection to the daemon was lost")
}

async fn refuse_all(calls: &mut mpsc::Receiver<Call>) {
    while let Some(call) = calls.recv().await {
        let _ = call.reply.send(Err(gone()));
    }
}

impl Link {
    async fn connect(&self, path: &Path) -> io::Result<UnixStream> {
        let mut stream = UnixStream::connect(path).await?;
        let greeted = timeout(GREETING_WITHIN, greet(&mut stream)).await;
        greeted.map_err(|_| io::Error::new(ErrorKind::TimedOut, "the daemon does not answer"))??;
        loop {
            let message = receive(&mut stream, LARGEST_UPDATE).await?;
            let last = matches!(message, FromDaemon::Status(_));
            self.take(message, true);
            if last {
                return Ok(stream);
            }
        }
    }

    async fn reconnect(&self, path: &Path) -> UnixStream {
        loop {
            sleep(RETRY_EVERY).await;
            if let Ok(stream) = self.connect(path).await {
                return stream;
            }
        }
    }

    async fn take_updates(&self, mut from: OwnedReadHalf) -> io::Result<()> {
        loop {
            self.take(receive(&mut from, LARGEST_UPDATE).await?, false);
        }
    }

    fn take(&self, message: FromDaemon, connecting: bool) {
        let to = &self.publish;
        match message {
            FromDaemon::Status(status) => {
                drop(to.status.send_replace(Status { read_only: self.read_only || status.read_only, ..*status }))
            }
            FromDaemon::Fabric(mut fabric) => {
                // A restarted daemon counts from 1 again, but users take an equal generation for the same snapshot.
                let generation = fabric.generation.max(to.fabric.borrow().generation + u64::from(!fabric.is_empty()));
                std::sync::Arc::make_mut(&mut fabric).generation = generation;
                to.fabric.send_replace(fabric);
            }
            FromDaemon::Summary(summary) => drop(to.summary.send_replace(summary)),
            FromDaemon::Health(health) => drop(to.health.send_replace(health)),
            FromDaemon::Events(events) => to.events.send_modify(|log| {
                let seen = log.since(0).next_back().map(|event| event.time).filter(|_| connecting);
                events.iter().filter(|event| Some(event.time) > seen).for_each(|event| log.push((**event).clone()));
            }),
            FromDaemon::Answer(id, answer) => {
                if let Some(caller) = self.awaited.borrow_mut().remove(&id) {
                    let _ = caller.send(*answer);
                }
            }
        }
    }

    /// Ends well when no handle is left.
    async fn send_calls(&self, mut to: OwnedWriteHalf, calls: &mut mpsc::Receiver<Call>) -> io::Result<()> {
        let mut open = FuturesUnordered::new();
        for id in 0.. {
            let message = tokio::select! {
                call = calls.recv() => {
                    let Some(Call { command, reply }) = call else { break };
                    if self.read_only && command.writes() {
                        let _ = reply.send(Err(Failure::new("fabtop is running read-only")));
                        continue;
                    }
                    match encode(&ToDaemon::Call(id, Box::new(command)), LARGEST_REQUEST) {
                        Ok(frame) => {
                            let (answered, answer) = oneshot::channel();
                            self.awaited.borrow_mut().insert(id, answered);
                            open.push(relay(id, answer, reply));
                            frame
                        }
                        Err(why) => {
                            let _ = reply.send(Err(Failure::new(why)));
                            continue;
                        }
                    }
                }
                Some(cancelled) = open.next() => {
                    let Some(id) = cancelled else { continue };
                    self.awaited.borrow_mut().remove(&id);
                    encode(&ToDaemon::Cancel(id), LARGEST_REQUEST)?
                }
            };
            to.write_all(&message).await?;
        }
        Ok(())
    }
}

/// Passes the answer on. Returns the call's id if its caller gave up first.
async fn relay(
    id: u64,
    answer: oneshot::Receiver<Result<Answer, Failure>>,
    mut reply: oneshot::Sender<Result<Answer, Failure>>,
) -> Option<u64> {
    tokio::select! {
        answer = answer => drop(reply.send(answer.unwrap_or_else(|_| Err(gone())))),
        () = reply.closed() => return Some(id),
    }
    None
}
