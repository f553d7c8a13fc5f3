//! The daemon's listening socket. It runs off the engine's thread.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::{UnixListener, UnixSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::connection::Service;
use super::protocol::HEARTBEAT_INTERVAL;
use crate::api::Handle;
use crate::api::seats::Seats;

const MOST_CONNECTIONS: u16 = 64;
/// The prologs of a large job all call at once, and the kernel refuses a connection beyond these. It is Linux's own limit.
const WAITING_CONNECTIONS: u32 = 4096;
/// A client that has been silent for this long gives way to a new one, if there is no room for both.
const SILENCE: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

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
        remove_if_abandoned(path)?;
        // Nobody can connect before `listen`, so the permissions are in place first.
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(if read_only { 0o666 } else { 0o600 }))?;
        Ok(Self { listener: socket.listen(WAITING_CONNECTIONS)?, path: path.into(), read_only })
    }

    /// Each socket has limits of its own, so the users of the read-only one cannot crowd out the owner.
    pub async fn serve(self, engine: Handle) {
        let service = Service::new(engine, self.read_only);
        let seats = Seats::new(MOST_CONNECTIONS.into(), SILENCE);
        let mut connections = JoinSet::new();
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of descriptors, most likely, which passes.
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            match timeout(SILENCE + HEARTBEAT_INTERVAL, seats.take()).await {
                Ok(seat) => drop(connections.spawn(service.clone().serve(stream, seat))),
                Err(_) => tracing::warn!("{}: refused a connection beyond {MOST_CONNECTIONS}", self.path.display()),
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A daemon that was killed leaves its socket behind.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        return Ok(());
    }
    match std::os::unix::net::UnixStream::connect(path) {
        Err(why) if why.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        _ => Err(io::Error::new(ErrorKind::AddrInUse, "another daemon is listening there")),
    }
}
