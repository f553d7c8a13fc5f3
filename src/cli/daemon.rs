//! `fabtop daemon`.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;

use super::log;
use super::outcome::Outcome;
use super::session::{Needs, Session, default_socket};
use crate::api::Handle;
use crate::api::control::Reload;
use crate::socket::Server;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The socket for --attach, which only this user can use [default: $XDG_RUNTIME_DIR/fabtop/socket]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// A second socket, on which every user can watch and none can change anything
    #[arg(long, value_name = "PATH")]
    read_only_socket: Option<PathBuf>,
    /// Serve Prometheus metrics, as in 127.0.0.1:9315
    #[arg(long, value_name = "ADDR:PORT")]
    metrics: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    ensure!(session.options.attach.is_none(), "a daemon cannot attach to another; name its own socket with --socket");
    tracing_subscriber::fmt().with_writer(|| log::Stderr).with_target(false).log_internal_errors(false).init();
    let hangups = signal(SignalKind::hangup())?;
    let servers = bind_sockets(&args)?;
    let metrics = match &args.metrics {
        Some(address) => {
            Some(TcpListener::bind(address).with_context(|| format!("cannot serve metrics on {address}"))?)
        }
        None => None,
    };
    let engine = session.start(Needs { continuous: true, metrics, ..Needs::default() }).await?;
    // Not sooner: opening a port or a capture can block, and until now these signals end the process by themselves.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    let origin = engine.status.borrow().origin.clone();
    tracing::info!("running on {}{}", if origin.simulated { "the SIMULATED fabric " } else { "" }, origin.name);
    let mut tasks = JoinSet::from_iter(servers.into_iter().map(|server| server.serve(engine.clone())));
    tasks.spawn(reload_on(hangups, engine.clone()));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        why = engine.stopped() => bail!(why),
    }
    tracing::info!("stopping; the fabric keeps its configuration");
    tasks.shutdown().await;
    Ok(Outcome::Done)
}

fn bind_sockets(args: &Args) -> Result<Vec<Server>> {
    let bind = |path: &Path, read_only| {
        Server::bind(path, read_only).with_context(|| format!("cannot listen on {}", path.display()))
    };
    let mut servers = Vec::new();
    match &args.socket {
        Some(path) => servers.push(bind(path, false)?),
        // A second daemon on one host, for another port, must still come up and manage its fabric.
        None => match bind(&default_socket(), false) {
            Ok(server) => servers.push(server),
            Err(why) => tracing::warn!("{why:#}; running without a socket, unless --socket names another"),
        },
    }
    if let Some(path) = &args.read_only_socket {
        servers.push(bind(path, true)?);
    }
    Ok(servers)
}

/// A task of its own, so that a config on a disk that hangs does not keep the daemon from stopping.
async fn reload_on(mut hangups: Signal, engine: Handle) {
    while hangups.recv().await.is_some() {
        // The engine logs what came of it.
        let _ = engine.ask(Reload).await;
    }
}
