//! From the shared options to a running engine, or to a daemon's.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::allocator;
use super::engine_thread::EngineThread;
use super::options::Options;
use super::state_folder::{self, default_state_dir};
use super::{output, simulated};
use crate::api::Handle;
use crate::api::status::Origin;
use crate::config::{Config, Sources};
use crate::engine::{self, Role};
use crate::model::fabric::Fabric;
use crate::sim::Simulator;
use crate::socket::Interest;
use crate::transport::capture::Capture;
use crate::transport::{Transport, umad};

/// Where the systemd unit puts it, which has no XDG_RUNTIME_DIR.
const SYSTEM_SOCKET: &str = "/run/fabtop/socket";

pub fn default_socket() -> PathBuf {
    if let Some(runtime_dir) = std::env::var_os("XDG_RUNTIME_DIR") {
        return Path::new(&runtime_dir).join("fabtop/socket");
    }
    default_state_dir().map_or(SYSTEM_SOCKET.into(), |state_dir| state_dir.join("socket"))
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
    /// It asks questions and reads the status, and so a daemon need not send it the fabric.
    pub only_answers: bool,
    pub metrics: Option<TcpListener>,
}

/// The port that an engine is to run on.
struct OpenPort {
    transport: Arc<dyn Transport>,
    origin: Origin,
    simulator: Option<Simulator>,
}

impl Session {
    pub fn new(options: Options) -> Result<Self> {
        options.check()?;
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
        if options.omni_path && !options.is_simulated() {
            bail!("--omni-path is for --sim, --demo and `fabtop sim`: a real fabric is recognised without it");
        }
        if let Some(socket) = &options.attach {
            let interest = if needs.only_answers { Interest::StatusOnly } else { Interest::Everything };
            return self.attach_for(socket.as_deref(), interest).await;
        }
        if needs.continuous {
            allocator::give_back_large_blocks();
        }
        let role = self.role(&needs);
        let OpenPort { transport, origin, simulator } =
            if options.is_simulated() { self.open_simulated(role).await? } else { self.open_adapter()? };
        let capture_file = options.capture.as_deref();
        let (capture, transport) = Capture::wrap(transport, capture_file, &self.config.capture)
            .with_context(|| format!("cannot write the capture {}", capture_file.unwrap_or(Path::new("")).display()))?;
        self.spawn(engine::Options {
            state_dir: state_folder::of(options, &origin),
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

    /// For questions about the past: a daemon if one is attached to, or else the history's file, which takes no adapter
    /// and answers nothing else. `needs` says whether a daemon must send its fabric.
    pub async fn history(&self, needs: Needs) -> Result<Handle> {
        if self.options.attach.is_some() {
            return self.start(needs).await;
        }
        let (folder, origin) = state_folder::with_history(&self.options)?;
        let opened = engine::recorded::open(&folder, origin, self.config.clone());
        opened.with_context(|| format!("cannot read the history in {}", folder.display()))
    }

    /// The engine of the daemon at `socket`, or else of this user's or the system's.
    pub async fn attach(&self, socket: Option<&Path>) -> Result<Handle> {
        self.attach_for(socket, Interest::Everything).await
    }

    async fn attach_for(&self, socket: Option<&Path>, interest: Interest) -> Result<Handle> {
        let usual = || [default_socket(), SYSTEM_SOCKET.into()].into_iter().find(|path| path.exists());
        let path = socket.map(Path::to_owned).or_else(usual).unwrap_or_else(default_socket);
        let attached = crate::socket::attach(&path, self.options.read_only, interest).await;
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

    fn role(&self, needs: &Needs) -> Role {
        if needs.dry_run {
            Role::DryRun
        } else if self.options.read_only {
            Role::ReadOnly
        } else if self.options.sm || self.options.is_simulated() {
            Role::Manager
        } else {
            Role::Observer
        }
    }

    async fn open_simulated(&self, role: Role) -> Result<OpenPort> {
        let fabric = self.options.sim.as_deref();
        let simulator = simulated::open(fabric, &self.options, &self.config.names)?;
        let origin = state_folder::simulated_origin(&self.options);
        if role == Role::ReadOnly {
            // Somebody has to bring the simulated fabric up, and it must not be the read-only engine.
            let manager = engine::Options::new(simulator.attach(None)?, origin.clone(), Role::Manager);
            self.spawn(engine::Options { config: self.config.clone(), ..manager })?.surveyed().await?;
        }
        Ok(OpenPort { transport: simulator.attach(None)?, origin, simulator: Some(simulator) })
    }

    fn open_adapter(&self) -> Result<OpenPort> {
        if self.options.scenario.is_some() {
            bail!("--scenario needs a simulated fabric: add --sim FABRIC or --demo");
        }
        let transport = umad::open(self.options.device.as_deref())?;
        let port = transport.local_port();
        let origin = Origin { simulated: false, name: format!("{}:{}", port.device, port.number).into() };
        Ok(OpenPort { transport, origin, simulator: None })
    }

    fn spawn(&self, options: engine::Options) -> Result<Handle> {
        let (thread, handle) = EngineThread::start(options)?;
        self.threads.borrow_mut().push(thread);
        Ok(handle)
    }
}
