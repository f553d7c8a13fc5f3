//! What the parts of a running engine share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::{broadcast, watch};

use super::driver::Driver;
use super::found_ports::FoundPorts;
use super::runtime::meter::Meter;
use super::runtime::triggers::Triggers;
use super::runtime::{Clock, Events, Settings, StateFiles};
use super::subnet::Subnet;
use super::{Options, Role};
use crate::api::{Handle, Publishers};
use crate::config::Config;
use crate::model::event::Fact;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::Fabric;
use crate::transport::client::Client;
use crate::transport::guard::Guard;
use crate::types::{Gid, PortId};
use crate::wire::ib::notice::Notice;

/// A listener that falls further behind than this, as in a trap storm, misses the oldest.
const NOTICE_QUEUE: usize = 256;

pub struct Context {
    pub options: Options,
    pub client: Client,
    pub guard: Arc<Guard>,
    /// The settings in force. A reload replaces them.
    pub config: watch::Sender<Arc<Config>>,
    pub publish: Publishers,
    /// For reading what other parts publish, and asking them things.
    pub handle: Handle,
    /// What we have configured, while we are the master.
    pub subnet: watch::Sender<Option<Arc<Subnet>>>,
    /// The traps that we receive as an SM, each with its issuer.
    pub notices: broadcast::Sender<(Notice, Gid)>,
    /// What the master finds on end ports before it configures them, for the SA.
    pub found_ports: broadcast::Sender<Arc<FoundPorts>>,
    pub sweeps: Arc<Triggers>,
    pub meter: Arc<Meter>,
    pub driver: Driver,
    pub clock: Clock,
    pub events: Events,
    pub settings: Settings,
    pub state_files: StateFiles,
}

impl Context {
    pub(super) fn new(options: Options, publish: Publishers, handle: Handle) -> Self {
        let guard = Arc::new(Guard::new(options.transport.clone(), options.role.access()));
        let client = Client::new(guard.clone(), &options.config.transport);
        let driver = Driver::infiniband(client.clone(), guard.clone(), handle.fabric.clone());
        driver.configure(&options.config);
        let config = watch::Sender::new(Arc::new(options.config.clone()));
        let clock = Clock::start();
        let events = Events::new(publish.events.clone(), clock.clone());
        Self {
            driver,
            settings: Settings::new(config.subscribe()),
            state_files: StateFiles::new(options.state_dir.clone(), events.clone()),
            events,
            clock,
            client,
            config,
            subnet: watch::Sender::default(),
            notices: broadcast::Sender::new(NOTICE_QUEUE),
            found_ports: broadcast::Sender::new(NOTICE_QUEUE),
            sweeps: Arc::default(),
            meter: Arc::default(),
            options,
            guard,
            publish,
            handle,
        }
    }

    /// The time of day by tokio's clock, so that it follows a paused one.
    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    pub fn settings(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn fabric(&self) -> Arc<Fabric> {
        self.handle.snapshot()
    }

    pub fn is_manager(&self) -> bool {
        self.options.role == Role::Manager
    }

    /// The path of a file in this fabric's state folder, which may not exist yet. None if nothing is to be stored.
    pub fn state_file(&self, name: &str) -> Option<PathBuf> {
        self.options.state_dir.as_ref().map(|dir| dir.join(name))
    }

    /// Adds to the event log, and to the process's log.
    pub fn event(&self, level: Level, kind: EventKind, message: impl AsRef<str>, ports: Vec<PortId>) {
        self.events.emit(level, kind, Fact::Recorded(message.as_ref().into()), ports);
    }
}
