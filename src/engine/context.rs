//! What the parts of a running engine share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;

use super::runtime::meter::Meter;
use super::sweep::Triggers;
use super::{Options, Role};
use crate::api::event::{Event, EventKind, Level};
use crate::api::{Handle, Publishers};
use crate::config::Config;
use crate::formats::partitions::Partition;
use crate::model::fabric::Fabric;
use crate::routing::Routes;
use crate::transport::client::Client;
use crate::transport::guard::Guard;
use crate::types::name::printable;
use crate::types::{Gid, Guid, PortId};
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
    pub sweeps: Triggers,
    pub meter: Meter,
    started: (Instant, SystemTime),
}

/// The outcome of the master's last sweep that changed anything.
pub struct Subnet {
    /// Its end ports have their `pkeys`.
    pub fabric: Arc<Fabric>,
    /// The tables that the switches hold.
    pub routes: Arc<Routes>,
    pub prefix: u64,
    /// The default one first.
    pub partitions: Arc<[Partition]>,
    /// For each switch, a number that changes whenever the switch may have lost its tables.
    pub boots: FxHashMap<Guid, u64>,
}

impl Context {
    pub(super) fn new(options: Options, publish: Publishers, handle: Handle) -> Self {
        let guard = Arc::new(Guard::new(options.transport.clone(), options.role.access()));
        let client = Client::new(guard.clone(), &options.config.transport);
        client.set_m_key(options.config.keys.m_key.unwrap_or_default());
        Self {
            client,
            config: watch::Sender::new(Arc::new(options.config.clone())),
            subnet: watch::Sender::default(),
            notices: broadcast::Sender::new(NOTICE_QUEUE),
            sweeps: Triggers::default(),
            meter: Meter::default(),
            started: (Instant::now(), SystemTime::now()),
            options,
            guard,
            publish,
            handle,
        }
    }

    /// The time of day by tokio's clock, so that it follows a paused one.
    pub fn now(&self) -> SystemTime {
        self.started.1 + self.started.0.elapsed()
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
        let message = printable(message.as_ref()).into_owned();
        match level {
            Level::Info => tracing::info!("{message}"),
            Level::Warning => tracing::warn!("{message}"),
            Level::Error => tracing::error!("{message}"),
        }
        let event = Event { sequence: 0, time: self.now(), level, kind, message, ports };
        self.publish.events.send_modify(|log| log.push(event));
    }
}
