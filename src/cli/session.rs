//! From the shared options to a running engine, or to a daemon's.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::oneshot;

use super::args::Options;
use super::{output, simulated};
use crate::api::Handle;
use crate::api::status::Origin;
use crate::config::{self, Config, Sources};
use crate::engine::{self, Engine, Role};
use crate::model::fabric::Fabric;
use crate::transport::capture::Capture;
use crate::transport::umad;

/// Where the systemd unit puts it, which has no XDG_RUNTIME_DIR.
const SYSTEM_SOCKET: &str = "/run/fabtop/socket";

pub fn default_socket() -> PathBuf {
    let in_runtime_dir = std::env::var_os("XDG_RUNTIME_DIR").map(|dir| Path::new(&dir).join("fabtop/socket"));
    let in_state_dir = || Some(config::xdg_dir("XDG_STATE_HOME", ".local/state")?.join("socket"));
    in_runtime_dir.or_else(in_state_dir).unwrap_or(SYSTEM_SOCKET.into())
}

pub struct Session {
    pub options: Options,
    pub config: Config,
    threads: RefCell<Vec<EngineThread>>,
}

/// What a subcommand needs of its engine.
#[derive(Default)]
pub struct Needs {
    pub continuous: bool,
    pub dry_run: bool,
    pub metrics: Option<TcpListener>,
}

impl Session {
    pub fn new(options: Options) -> Result<Self> {
        options.check().map_err(|why| anyhow!(why))?;
        let config = Config::load(&Sources {
            file: options.config.clone(),
            node_name_map: options.node_name_map.clone(),
            partitions: options.partitions.clone(),
            priority: options.priority,
        })?;
        config.warnings.iter().for_each(output::warn);
        Ok(Self { options, config, threads: RefCell::default() })
    }

    /// An engine that does only what it is asked. A real fabric has not been swept yet; a simulated one is up.
    pub async fn connect(&self) -> Result<Handle> {
        let engine = self.start(Needs::default()).await?;
        if self.options.is_simulated() || self.options.sm {
            output::with_progress(&engine, "sweeping", engine.surveyed()).await?;
        }
        Ok(engine)
    }

    /// As [`Self::connect`], with the fabric discovered.
    pub async fn survey(&self) -> Result<(Handle, Arc<Fabric>)> {
        let engine = self.start(Needs::default()).await?;
        let fabric = output::with_progress(&engine, "sweeping", engine.surveyed()).await?;
        Ok((engine, fabric))
    }

    pub async fn start(&self, needs: Needs) -> Result<Handle> {
        let options = &self.options;
        if let Some(socket) = &options.attach {
            return self.attach(socket.as_deref()).await;
        }
        let role = match () {
            () if needs.dry_run => Role::DryRun,
            () if options.read_only => Role::ReadOnly,
            () if options.sm || options.is_simulated() => Role::Manager,
            () => Role::Observer,
        };
        let (transport, origin, simulator) = if options.is_simulated() {
            let simulator = simulated::open(options.sim.as_deref(), options.scenario.as_deref(), &self.config.names)?;
            let origin = Origin { simulated: true, name: options.sim.as_deref().unwrap_or("demo").into() };
            if role == Role::ReadOnly {
                // Somebody has to bring the simulated fabric up, and it must not be the read-only engine.
                let manager = engine::Options::new(simulator.attach(None)?, origin.clone(), Role::Manager);
                self.spawn(engine::Options { config: self.config.clone(), ..manager })?.surveyed().await?;
            }
            (simulator.attach(None)?, origin, Some(simulator))
        } else if options.scenario.is_some() {
            bail!("--scenario needs a simulated fabric: add --sim FABRIC or --demo");
        } else {
            let transport = umad::open(options.device.as_deref())?;
            let port = transport.local_port();
            (transport, Origin { simulated: false, name: format!("{}:{}", port.device, port.number).into() }, None)
        };
        let (capture, transport) = Capture::wrap(transport, options.capture.as_deref(), &self.config.capture)
            .with_context(|| {
                format!("cannot write the capture {}", options.capture.clone().unwrap_or_default().display())
            })?;
        self.spawn(engine::Options {
            state_dir: self.state_dir(&origin),
            transport,
            origin,
            role,
            continuous: needs.continuous,
            config: self.config.clone(),
            simulator,
            capture: Some(capture),
            metrics: needs.metrics,
        })
    }

    /// The engine of the daemon at `socket`, or else of this user's or the system's.
    pub async fn attach(&self, socket: Option<&Path>) -> Result<Handle> {
        let usual = || [default_socket(), SYSTEM_SOCKET.into()].into_iter().find(|path| path.exists());
        let path = socket.map(Path::to_owned).or_else(usual).unwrap_or_else(default_socket);
        let attached = crate::socket::attach(&path, self.options.read_only).await;
        let engine = attached.map_err(|why| match why.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                anyhow!("no daemon listens on {}; start one with `fabtop daemon`", path.display())
            }
            _ => anyhow!("cannot attach to {}: {why}", path.display()),
        })?;
        if self.options.node_name_map.is_some() {
            output::warn("--node-name-map has no effect with --attach: the daemon's own names are shown");
        }
        Ok(engine)
    }

    /// A simulated fabric starts afresh on every run, so it stores something only in a folder that the user names,
    /// and there apart from real fabrics.
    fn state_dir(&self, origin: &Origin) -> Option<PathBuf> {
        let named = self.options.state_dir.clone();
        let plain = origin.name.raw().replace(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c), "-");
        if origin.simulated {
            let tail = &plain[plain.len().saturating_sub(100)..];
            return Some(named?.join("simulated").join(tail.trim_start_matches(['.', '-'])));
        }
        Some(named.or_else(|| config::xdg_dir("XDG_STATE_HOME", ".local/state"))?.join(plain))
    }

    fn spawn(&self, options: engine::Options) -> Result<Handle> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let simulator = options.simulator.clone();
        let engine = Engine::new(options);
        let handle = engine.handle();
        let (stop, stopped) = oneshot::channel::<()>();
        let thread = std::thread::Builder::new().name("engine".into()).spawn(move || {
            if let Some(simulator) = simulator {
                runtime.spawn(simulator.run());
            }
            runtime.block_on(futures::future::select(Box::pin(engine.run()), stopped));
        })?;
        self.threads.borrow_mut().push(EngineThread { stop: Some(stop), thread: Some(thread) });
        Ok(handle)
    }
}

/// Stops the engine when dropped, and waits for it: the port must be closed and the files flushed before exit.
struct EngineThread {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for EngineThread {
    fn drop(&mut self) {
        self.stop.take();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
