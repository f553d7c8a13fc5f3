//! The daemon's side. It runs off the engine's thread, and holds only the latest state for each connection.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::{FromDaemon, LARGEST_REQUEST, LARGEST_UPDATE, ToDaemon, encode, greet, receive};
use crate::api::control::user_name;
use crate::api::status::{Connection, Status};
use crate::api::{Command, Failure, Handle, control};

const MOST_CONNECTIONS: usize = 64;
/// For each connection. More wait in the socket's own buffer.
const MOST_CALLS: usize = 16;
const GREETING_WITHIN: Duration = Duration::from_secs(5);

/// A listening socket. Its file goes when it is dropped.
pub struct Server {
    listener: UnixListener,
    path: PathBuf,
    read_only: bool,
}

impl Server {
    /// Only the owner can use the socket; a read-only one is open to all who can reach its folder.
    pub fn bind(path: &Path, read_only: bool) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
            match std::os::unix::net::UnixStream::connect(path) {
                Err(why) if why.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
                _ => return Err(io::Error::new(ErrorKind::AddrInUse, "another daemon is listening there")),
            }
        }
        // Nobody can connect before `listen`, so the permissions are in place first.
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(if read_only { 0o666 } else { 0o600 }))?;
        Ok(Self { listener: socket.listen(MOST_CONNECTIONS as u32)?, path: path.into(), read_only })
    }

    pub async fn serve(self, engine: Handle) {
        let mut connections = JoinSet::new();
        loop {
            let accepted = self.listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if connections.len() < MOST_CONNECTIONS => {
                    connections.spawn(converse(stream, engine.clone(), self.read_only));
                }
                Ok(_) => tracing::warn!("{}: refused a connection beyond {MOST_CONNECTIONS}", self.path.display()),
                // Out of descriptors, most likely, which passes.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn converse(mut stream: UnixStream, engine: Handle, read_only: bool) -> io::Result<()> {
    timeout(GREETING_WITHIN, greet(&mut stream)).await??;
    let user = user_name(stream.peer_cred()?.uid());
    let (from, to) = stream.into_split();
    let (answers, answered) = mpsc::channel(1);
    tokio::select! {
        ended = take_calls(from, engine.clone(), answers, user, read_only) => ended,
        ended = send_updates(to, engine, answered, read_only) => ended,
    }
}

async fn take_calls(
    mut from: OwnedReadHalf,
    engine: Handle,
    answers: mpsc::Sender<FromDaemon>,
    user: String,
    read_only: bool,
) -> io::Result<()> {
    let (mut calls, slots) = (JoinSet::new(), Arc::new(Semaphore::new(MOST_CALLS)));
    let mut running = FxHashMap::<u64, AbortHandle>::default();
    loop {
        let message = receive(&mut from, LARGEST_REQUEST).await?;
        while calls.try_join_next().is_some() {}
        running.retain(|_, call| !call.is_finished());
        let (id, mut command) = match message {
            ToDaemon::Call(id, command) => (id, *command),
            ToDaemon::Cancel(id) => {
                running.remove(&id).inspect(|call| call.abort());
                continue;
            }
        };
        if let Command::Control(control::Command::Act(act)) = &mut command {
            act.user = Some(user.clone());
        }
        let (engine, answers, slot) = (engine.clone(), answers.clone(), slots.clone().acquire_owned().await);
        let call = calls.spawn(async move {
            let refused = read_only && command.writes();
            let answer =
                if refused { Err(Failure::new("this socket is read-only")) } else { engine.call(command).await };
            let _ = answers.send(FromDaemon::Answer(id, Box::new(answer))).await;
            drop(slot);
        });
        running.insert(id, call);
    }
}

async fn send_updates(
    mut to: OwnedWriteHalf,
    mut engine: Handle,
    mut answered: mpsc::Receiver<FromDaemon>,
    read_only: bool,
) -> io::Result<()> {
    let (mut first, mut last_event, mut answer) = (true, 0, None);
    // Copies of the receivers do the waiting, so that the originals still tell what has changed.
    let mut alarm = engine.clone();
    loop {
        let mut messages = Vec::new();
        let mut add = |changed: Result<bool, _>, message: &mut dyn FnMut() -> FromDaemon| {
            messages.extend((first || changed.unwrap_or(false)).then(message));
        };
        add(engine.fabric.has_changed(), &mut || FromDaemon::Fabric(engine.fabric.borrow_and_update().clone()));
        add(engine.summary.has_changed(), &mut || FromDaemon::Summary(engine.summary.borrow_and_update().clone()));
        add(engine.health.has_changed(), &mut || FromDaemon::Health(engine.health.borrow_and_update().clone()));
        add(engine.events.has_changed(), &mut || {
            let log = engine.events.borrow_and_update();
            FromDaemon::Events(log.since(std::mem::replace(&mut last_event, log.last_sequence())).cloned().collect())
        });
        add(engine.status.has_changed(), &mut || {
            let status = engine.status.borrow_and_update().clone();
            FromDaemon::Status(Box::new(Status {
                connection: Connection::Attached,
                read_only: read_only || status.read_only,
                ..status
            }))
        });
        // An answer follows the state that it led to: whoever asked for a sweep then looks at the fabric.
        for message in messages.into_iter().chain(answer.take()) {
            to.write_all(&tokio::task::spawn_blocking(move || encode(&message, LARGEST_UPDATE)).await??).await?;
        }
        first = false;
        tokio::select! {
            next = answered.recv() => answer = next,
            _ = alarm.fabric.changed() => {}
            _ = alarm.summary.changed() => {}
            _ = alarm.health.changed() => {}
            _ = alarm.events.changed() => {}
            ended = alarm.status.changed() => ended.map_err(io::Error::other)?,
        }
    }
}
