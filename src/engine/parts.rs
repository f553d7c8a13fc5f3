//! The handles and channels of one engine. No area is given all of them.

use std::sync::Arc;

use tokio::sync::{broadcast, mpsc, watch};

use super::driver::{Access, Driver};
use super::found_ports::FoundPorts;
use super::options::{Options, Role};
use super::runtime::meter::Meter;
use super::runtime::triggers::Triggers;
use super::runtime::{Clock, Events, Settings, StateFiles};
use super::subnet::{NoticeSender, Subnet};
use crate::api::status::Status;
use crate::api::{Call, Handle, Publishers};
use crate::config::Config;
use crate::types::SmState;

/// If the SA falls further behind the SM than this, as in a trap storm, it misses the oldest messages.
const MESSAGES_FOR_THE_SA: usize = 256;

#[derive(Clone)]
pub struct Parts {
    pub role: Role,
    pub continuous: bool,
    pub driver: Driver,
    pub clock: Clock,
    pub events: Events,
    pub settings: Settings,
    pub state_files: StateFiles,
    pub meter: Arc<Meter>,
    pub sweeps: Arc<Triggers>,
    /// The settings in force. A reload replaces them.
    pub config: watch::Sender<Arc<Config>>,
    pub publish: Publishers,
    /// For reading what the areas publish, and asking them things.
    pub handle: Handle,
    /// What we have configured, while we are the master.
    pub subnet: watch::Sender<Option<Arc<Subnet>>>,
    pub notices: NoticeSender,
    pub found_ports: broadcast::Sender<Arc<FoundPorts>>,
    /// Tells the SA that the engine is about to stop.
    pub stopping: watch::Sender<()>,
}

impl Parts {
    /// Lets a master's SA store all that it knows, after which it answers nothing. The engine must still be running.
    pub async fn prepare_to_stop(&self) {
        self.stopping.send_replace(());
        self.stopping.closed().await;
    }

    /// Also returns the requests that users will send through the handle.
    pub(super) fn new(options: &Options) -> (Self, mpsc::Receiver<Call>) {
        let access = options.role.access();
        let (handle, publish, calls) = Handle::new(Status {
            origin: options.origin.clone(),
            kind: options.transport.local_port().kind,
            sm: (options.role == Role::Manager).then_some(SmState::DISCOVERING),
            read_only: access == Access::ReadOnly,
            ..Status::default()
        });
        let config = watch::Sender::new(Arc::new(options.config.clone()));
        let clock = Clock::start();
        let events = Events::new(publish.events.clone(), clock.clone());
        let parts = Self {
            role: options.role,
            continuous: options.continuous,
            driver: Driver::open(options.transport.clone(), access, &options.config, handle.fabric.clone()),
            settings: Settings::new(config.subscribe()),
            state_files: StateFiles::new(options.state_dir.clone(), events.clone()),
            clock,
            events,
            meter: Arc::default(),
            sweeps: Arc::default(),
            config,
            publish,
            handle,
            subnet: watch::Sender::default(),
            notices: broadcast::Sender::new(MESSAGES_FOR_THE_SA),
            found_ports: broadcast::Sender::new(MESSAGES_FOR_THE_SA),
            stopping: watch::Sender::default(),
        };
        (parts, calls)
    }
}
