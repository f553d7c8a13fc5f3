//! `fabtop daemon`.

use std::io::stderr;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::session::{Needs, default_socket};
use super::{Outcome, Session};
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
    tracing_subscriber::fmt().with_writer(stderr).with_target(false).log_internal_errors(false).init();
    let [mut hangup, mut terminate, mut interrupt] =
        [signal(SignalKind::hangup())?, signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];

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
    servers.extend(args.read_only_socket.map(|path| bind(&path, true)).transpose()?);
    let listen =
        |address: String| TcpListener::bind(&address).with_context(|| format!("cannot serve metrics on {address}"));
    let metrics = args.metrics.map(listen).transpose()?;

    let engine = session.start(Needs { continuous: true, metrics, ..Needs::default() }).await?;
    let origin = engine.status.borrow().origin.clone();
    tracing::info!("running on {}{}", if origin.simulated { "the SIMULATED fabric " } else { "" }, origin.name);
    let mut serving = JoinSet::from_iter(servers.into_iter().map(|server| server.serve(engine.clone())));
    loop {
        tokio::select! {
            // The engine logs what came of it.
            _ = hangup.recv() => drop(engine.ask(Reload).await),
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            why = engine.stopped() => bail!(why),
        }
    }
    tracing::info!("stopping; the fabric keeps its configuration");
    serving.shutdown().await;
    Ok(Outcome::Done)
}
