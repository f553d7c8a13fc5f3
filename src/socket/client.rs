//! A [`Handle`] whose engine is a daemon's. If the daemon goes away, it keeps trying to reach it again.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustc_hash::FxHashMap;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::protocol::{
    self, CallId, FromDaemon, HEARTBEAT_INTERVAL, Interest, LARGEST_REQUEST, LARGEST_UPDATE, ToDaemon,
};
use crate::api::failure::HostFailure;
use crate::api::status::{Connection, Status};
use crate::api::{Answer, Call, Command, Failure, Handle, Publishers};
use crate::model::event::Event;
use crate::model::fabric::Fabric;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// Messages are read while an earlier one is being parsed, so that the daemon does not take us for stalled.
const READ_AHEAD: usize = 8;

type Reply = oneshot::Sender<Result<Answer, Failure>>;

struct Client {
    path: PathBuf,
    publish: Publishers,
    /// Refuse here whatever would change anything, as `--read-only` asks.
    read_only: bool,
    interest: Interest,
    awaited: RefCell<FxHashMap<CallId, Reply>>,
    /// As the daemon numbered it.
    last_event: RefCell<Option<Arc<Event>>>,
}

/// One connection to the daemon.
struct Link {
    from: OwnedReadHalf,
    to: OwnedWriteHalf,
}

/// Returns once the daemon's present state has arrived. It must be called within a `LocalSet`.
pub async fn attach(path: &Path, read_only: bool, interest: Interest) -> io::Result<Handle> {
    let (handle, publish, calls) = Handle::new(Status::default());
    let client = Client {
        path: path.into(),
        publish,
        read_only,
        interest,
        awaited: RefCell::default(),
        last_event: None.into(),
    };
    let link = client.connect().await?;
    spawn_local(client.run(link, calls));
    Ok(handle)
}

impl Client {
    /// Ends when no handle is left.
    async fn run(self, mut link: Link, mut calls: mpsc::Receiver<Call>) {
        loop {
            tokio::select! {
                () = self.take_updates(link.from) => {}
                sent = self.send_calls(link.to, &mut calls) => if sent.is_ok() { return },
            }
            self.awaited.borrow_mut().clear();
            self.publish.status.send_modify(|status| {
                status.connection = Connection::Reconnecting;
                status.progress = None;
            });
            link = tokio::select! {
                link = self.reconnect() => link,
                () = refuse_all(&mut calls) => return,
            };
        }
    }

    async fn connect(&self) -> io::Result<Link> {
        let mut stream = UnixStream::connect(&self.path).await?;
        let greeted = timeout(GREETING_TIMEOUT, protocol::greet(&mut stream, self.interest)).await;
        greeted.map_err(|_| io::Error::new(ErrorKind::TimedOut, "the daemon does not answer"))??;
        // All of the first state is read before any is parsed, for the reason given at `READ_AHEAD`.
        let mut messages = Vec::new();
        for _ in 0..self.interest.first_messages() {
            messages.push(read_message(&mut stream).await?);
        }
        for json in messages {
            self.take(protocol::decode(json).await?);
        }
        let (from, to) = stream.into_split();
        Ok(Link { from, to })
    }

    async fn reconnect(&self) -> Link {
        loop {
            sleep(RETRY_INTERVAL).await;
            if let Ok(link) = self.connect().await {
                return link;
            }
        }
    }

    /// Ends when the connection has failed, and all that came before has been taken.
    async fn take_updates(&self, mut from: OwnedReadHalf) {
        let (queue, mut unparsed) = mpsc::channel(READ_AHEAD);
        let reading = async move {
            while let Ok(json) = read_message(&mut from).await
                && queue.send(json).await.is_ok()
            {}
            drop(queue);
            std::future::pending().await
        };
        let parsing = async {
            while let Some(json) = unparsed.recv().await
                && let Ok(message) = protocol::decode(json).await
            {
                self.take(message);
            }
        };
        tokio::select! {
            () = reading => {}
            () = parsing => {}
        }
    }

    fn take(&self, message: FromDaemon) {
        match message {
            FromDaemon::Status(status) => {
                self.publish.status.send_replace(Status { read_only: self.read_only || status.read_only, ..*status });
            }
            FromDaemon::Fabric(fabric) => self.take_fabric(fabric),
            FromDaemon::Summary(summary) => drop(self.publish.summary.send_replace(summary)),
            FromDaemon::Health(health) => drop(self.publish.health.send_replace(health)),
            FromDaemon::Events(events) => self.take_events(&events),
            FromDaemon::Answer(id, answer) => {
                if let Some(caller) = self.awaited.borrow_mut().remove(&id) {
                    let _ = caller.send(*answer);
                }
            }
        }
    }

    /// A restarted daemon counts generations from 1 again, but users take an equal one for the same snapshot.
    fn take_fabric(&self, mut fabric: Arc<Fabric>) {
        let shown = self.publish.fabric.borrow().generation;
        let least = if fabric.is_empty() { shown } else { shown + 1 };
        if fabric.generation < least {
            Arc::make_mut(&mut fabric).generation = least;
        }
        self.publish.fabric.send_replace(fabric);
    }

    /// A new connection starts with the daemon's whole log. Unless the daemon has restarted, that holds the last event
    /// that we know. Times alone cannot tell which are new, since the clock may have been set back.
    fn take_events(&self, events: &[Arc<Event>]) {
        let mut last = self.last_event.borrow_mut();
        let is_last = |event: &Arc<Event>| {
            last.as_ref().is_some_and(|last| last.sequence == event.sequence && last.time == event.time)
        };
        let first_new = events.iter().position(is_last).map_or(0, |known| known + 1);
        self.publish.events.send_modify(|log| {
            for event in &events[first_new..] {
                log.push(Event::clone(event));
            }
        });
        if let Some(newest) = events.last() {
            *last = Some(newest.clone());
        }
    }

    /// Ends well when no handle is left.
    async fn send_calls(&self, mut to: OwnedWriteHalf, calls: &mut mpsc::Receiver<Call>) -> io::Result<()> {
        let mut open = FuturesUnordered::new();
        let mut heartbeat = interval(HEARTBEAT_INTERVAL);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut id: CallId = 0;
        loop {
            let frame = tokio::select! {
                call = calls.recv() => {
                    let Some(Call { command, reply, .. }) = call else { return Ok(()) };
                    id += 1;
                    match self.encode_call(id, command) {
                        Ok(frame) => {
                            let (answered, answer) = oneshot::channel();
                            self.awaited.borrow_mut().insert(id, answered);
                            open.push(relay(id, answer, reply));
                            frame
                        }
                        Err(failure) => {
                            let _ = reply.send(Err(failure.into()));
                            continue;
                        }
                    }
                }
                Some(cancelled) = open.next() => {
                    let Some(id) = cancelled else { continue };
                    self.awaited.borrow_mut().remove(&id);
                    protocol::encode(&ToDaemon::Cancel(id), LARGEST_REQUEST)?
                }
                _ = heartbeat.tick() => protocol::encode(&ToDaemon::Heartbeat, LARGEST_REQUEST)?,
            };
            to.write_all(&frame).await?;
        }
    }

    fn encode_call(&self, id: CallId, command: Command) -> Result<Vec<u8>, HostFailure> {
        if self.read_only && command.writes() {
            return Err(HostFailure::ReadOnly);
        }
        let frame = protocol::encode(&ToDaemon::Call(id, Box::new(command)), LARGEST_REQUEST);
        frame.map_err(|why| HostFailure::RequestNotSent { cause: why.to_string() })
    }
}

async fn read_message(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = protocol::read_length(from, LARGEST_UPDATE).await?;
    protocol::read_body(from, length).await
}

async fn refuse_all(calls: &mut mpsc::Receiver<Call>) {
    while let Some(call) = calls.recv().await {
        let _ = call.reply.send(Err(HostFailure::ConnectionLost.into()));
    }
}

/// Passes the answer on. Returns the call's id if its caller gave up first.
async fn relay(id: CallId, answer: oneshot::Receiver<Result<Answer, Failure>>, mut reply: Reply) -> Option<CallId> {
    tokio::select! {
        answer = answer => drop(reply.send(answer.unwrap_or_else(|_| Err(HostFailure::ConnectionLost.into())))),
        () = reply.closed() => return Some(id),
    }
    None
}
