//! The daemon's side of one connection.
//!
//! Nothing queues up for a client: it gets the latest state whenever it is ready for more. A large buffer is held only
//! during a turn, of which all the clients of a socket share a few, and one that stalls in its turn is disconnected.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, Semaphore, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::timeout;

use super::protocol::{self, CallId, FromDaemon, Interest, LARGEST_REQUEST, LARGEST_UPDATE, SMALL_MESSAGE, ToDaemon};
use crate::api::control::user_name;
use crate::api::failure::HostFailure;
use crate::api::seats::{Seat, Seats};
use crate::api::status::{Connection, Status};
use crate::api::{Answer, Asker, Command, Failure, Handle};

/// For each connection. More wait in the socket's own buffer.
const MOST_CALLS: usize = 16;
const SENDING_TURNS: usize = 4;
/// Only a request that is larger than [`SMALL_MESSAGE`] needs one.
const RECEIVING_TURNS: usize = 2;
/// How long a client may take over [`SMALL_MESSAGE`] bytes, while another waits for a turn.
const STALL: Duration = Duration::from_secs(1);
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// What the connections of one socket share.
#[derive(Clone)]
pub struct Service {
    engine: Handle,
    read_only: bool,
    sending_turns: Seats,
    answering_turns: Seats,
    receiving_turns: Seats,
}

impl Service {
    pub fn new(engine: Handle, read_only: bool) -> Self {
        Self {
            engine,
            read_only,
            sending_turns: Seats::new(SENDING_TURNS, STALL),
            answering_turns: Seats::new(SENDING_TURNS, STALL),
            receiving_turns: Seats::new(RECEIVING_TURNS, STALL),
        }
    }

    pub async fn serve(self, mut stream: UnixStream, seat: Seat) -> io::Result<()> {
        let greeted = async { timeout(GREETING_TIMEOUT, protocol::greet(&mut stream, Interest::Everything)).await? };
        let interest = seat.wait_for_client(greeted).await?;
        let uid = stream.peer_cred()?.uid();
        let (from, to) = stream.into_split();
        let (answers, answered) = mpsc::channel(1);
        // Held while something is being sent. No request is read meanwhile, so answers cannot pile up behind it.
        let sending = Mutex::new(());
        tokio::select! {
            biased;
            ended = self.send_updates(to, answered, &sending, interest) => ended,
            ended = self.take_calls(from, answers, &sending, &seat, uid) => ended,
        }
    }

    async fn take_calls(
        &self,
        mut from: OwnedReadHalf,
        answers: mpsc::Sender<FromDaemon>,
        sending: &Mutex<()>,
        seat: &Seat,
        uid: u32,
    ) -> io::Result<()> {
        let slots = Arc::new(Semaphore::new(MOST_CALLS));
        let mut calls = JoinSet::new();
        let mut running = FxHashMap::<CallId, AbortHandle>::default();
        loop {
            let message = seat.wait_for_client(self.receive(&mut from, sending)).await?;
            while calls.try_join_next().is_some() {}
            running.retain(|_, call| !call.is_finished());
            match message {
                ToDaemon::Heartbeat => {}
                ToDaemon::Cancel(id) => running.remove(&id).iter().for_each(AbortHandle::abort),
                ToDaemon::Call(id, command) => {
                    let slot = seat.wait_for_client(async { Ok(slots.clone().acquire_owned().await) }).await?;
                    let service = self.clone();
                    let answers = answers.clone();
                    let call = calls.spawn(async move {
                        let answer = service.answer(*command, uid).await;
                        let _ = answers.send(FromDaemon::Answer(id, Box::new(answer))).await;
                        drop(slot);
                    });
                    running.insert(id, call);
                }
            }
        }
    }

    async fn receive(&self, from: &mut OwnedReadHalf, sending: &Mutex<()>) -> io::Result<ToDaemon> {
        let length = protocol::read_length(from, LARGEST_REQUEST).await?;
        drop(sending.lock().await);
        if length <= SMALL_MESSAGE {
            return protocol::decode(protocol::read_body(from, length).await?).await;
        }
        let turn = self.receiving_turns.take().await;
        let mut json = Vec::with_capacity(length);
        while json.len() < length {
            let piece = SMALL_MESSAGE.min(length - json.len());
            json.extend(turn.wait_for_client(protocol::read_body(from, piece)).await?);
        }
        protocol::decode(json).await
    }

    async fn answer(&self, mut command: Command, uid: u32) -> Result<Answer, Failure> {
        if self.read_only && command.writes() {
            return Err(HostFailure::ReadOnlySocket.into());
        }
        // The kernel says who is asking, whatever the client claims.
        if let Some(user) = command.user_mut() {
            *user = Some(spawn_blocking(move || user_name(uid)).await.map_err(|_| HostFailure::EngineStopped)?);
        }
        let asker = if self.read_only { Asker::Anybody } else { Asker::Owner };
        self.engine.call_as(asker, command).await
    }

    async fn send_updates(
        &self,
        mut to: OwnedWriteHalf,
        mut answered: mpsc::Receiver<FromDaemon>,
        sending: &Mutex<()>,
        interest: Interest,
    ) -> io::Result<()> {
        let mut updates = Updates::new(self.engine.clone(), self.read_only, interest);
        let mut answer = None;
        loop {
            let is_sending = sending.lock().await;
            // A prolog must not wait behind consoles that are sent whole fabrics.
            let turns = if interest == Interest::StatusOnly { &self.answering_turns } else { &self.sending_turns };
            let turn = turns.take().await;
            // An answer follows the state that it led to: whoever asked for a sweep then looks at the fabric.
            for message in updates.take().into_iter().chain(answer.take()) {
                let frame = spawn_blocking(move || protocol::encode(&message, LARGEST_UPDATE)).await??;
                for piece in frame.chunks(SMALL_MESSAGE) {
                    turn.wait_for_client(to.write_all(piece)).await?;
                }
            }
            drop(turn);
            drop(is_sending);
            tokio::select! {
                next = answered.recv() => answer = next,
                changed = updates.changed() => changed?,
            }
        }
    }
}

/// What one client has yet to see of the engine's state.
struct Updates {
    engine: Handle,
    last_event: u64,
    read_only: bool,
    interest: Interest,
}

impl Updates {
    fn new(mut engine: Handle, read_only: bool, interest: Interest) -> Self {
        engine.fabric.mark_changed();
        engine.summary.mark_changed();
        engine.health.mark_changed();
        engine.events.mark_changed();
        engine.status.mark_changed();
        Self { engine, last_event: 0, read_only, interest }
    }

    /// Waits until there is something to take. It fails once the engine is gone.
    async fn changed(&self) -> io::Result<()> {
        // Waiting marks a change as seen, so a copy does it.
        let mut copy = self.engine.clone();
        if self.interest == Interest::StatusOnly {
            return copy.status.changed().await.map_err(io::Error::other);
        }
        let changed = tokio::select! {
            changed = copy.fabric.changed() => changed,
            changed = copy.summary.changed() => changed,
            changed = copy.health.changed() => changed,
            changed = copy.events.changed() => changed,
            changed = copy.status.changed() => changed,
        };
        changed.map_err(io::Error::other)
    }

    fn take(&mut self) -> Vec<FromDaemon> {
        let engine = &mut self.engine;
        let mut messages = Vec::new();
        if self.interest == Interest::Everything {
            messages.extend(if_changed(&mut engine.fabric, |fabric| FromDaemon::Fabric(fabric.clone())));
            messages.extend(if_changed(&mut engine.summary, |summary| FromDaemon::Summary(summary.clone())));
            messages.extend(if_changed(&mut engine.health, |health| FromDaemon::Health(health.clone())));
            messages.extend(if_changed(&mut engine.events, |log| {
                let unseen = log.since(self.last_event).cloned().collect();
                self.last_event = log.last_sequence();
                FromDaemon::Events(unseen)
            }));
        }
        messages.extend(if_changed(&mut engine.status, |status| {
            let read_only = self.read_only || status.read_only;
            FromDaemon::Status(Box::new(Status { connection: Connection::Attached, read_only, ..status.clone() }))
        }));
        messages
    }
}

fn if_changed<T>(channel: &mut watch::Receiver<T>, message: impl FnOnce(&T) -> FromDaemon) -> Option<FromDaemon> {
    let value = channel.borrow_and_update();
    value.has_changed().then(|| message(&value))
}
