//! The engine: sweeps, subnet management, the SA, counters and history, on one thread.
//!
//! Each area is a `Service` that starts its own local tasks and answers its part of the [`api`]. Long computations
//! go through `spawn_blocking`, so that packets keep flowing.

pub mod actions;
pub mod compare;
mod context;
mod control;
pub mod counters;
mod discovery;
pub mod driver;
pub mod found_ports;
pub mod health;
pub mod history;
mod journal;
pub mod local;
pub mod metrics;
pub mod rehearsal;
pub mod runtime;
pub mod sa;
pub mod sm;
pub mod subnet;
pub mod sweep;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::mpsc;

use crate::api::status::{Origin, Status};
use crate::api::{Answer, Call, Command, Failure, Handle};
use crate::config::Config;
use crate::model::event::{EventKind, HostEvent, Level};
use crate::sim::Simulator;
use crate::transport::Transport;
use crate::transport::capture::Capture;
use crate::transport::guard::Access;
use crate::types::SmState;
pub use context::Context;
use runtime::tasks::{self, EssentialTask, spawn_essential, spawn_local};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Watches, and allows no action.
    ReadOnly,
    /// Watches, and carries out confirmed actions.
    Observer,
    Manager,
    /// Works out what a manager would set, and sets nothing.
    DryRun,
}

impl Role {
    fn access(self) -> Access {
        match self {
            Self::ReadOnly | Self::DryRun => Access::ReadOnly,
            Self::Observer => Access::Watch,
            Self::Manager => Access::Manage,
        }
    }
}

pub struct Options {
    /// The engine puts the write guard in front of it.
    pub transport: Arc<dyn Transport>,
    pub origin: Origin,
    pub role: Role,
    /// It sweeps, collects and records by itself. Otherwise, as for a subcommand, it does only what it is asked.
    pub continuous: bool,
    pub config: Config,
    /// Where this fabric's state is stored. Simulated and real fabrics get different folders.
    pub state_dir: Option<PathBuf>,
    /// The fabric behind `transport`, for injecting faults. Whoever made it also runs it.
    pub simulator: Option<Simulator>,
    /// The capture that `transport` passes through.
    pub capture: Option<Arc<Capture>>,
    /// Where to serve /metrics.
    pub metrics: Option<std::net::TcpListener>,
}

impl Options {
    /// A continuous engine with default settings that stores nothing.
    pub fn new(transport: Arc<dyn Transport>, origin: Origin, role: Role) -> Self {
        let config = Config::default();
        Self {
            transport,
            origin,
            role,
            continuous: true,
            config,
            state_dir: None,
            simulator: None,
            capture: None,
            metrics: None,
        }
    }
}

/// An engine that has yet to run.
pub struct Engine {
    cx: Arc<Context>,
    calls: mpsc::Receiver<Call>,
    metrics: Option<std::net::TcpListener>,
}

struct Services {
    control: control::Service,
    counters: counters::Service,
    health: health::Service,
    history: history::Service,
    local: local::Service,
    sa: sa::Service,
    rehearsal: rehearsal::Service,
}

impl Engine {
    pub fn new(mut options: Options) -> Self {
        let (handle, publishers, calls) = Handle::new(Status {
            origin: options.origin.clone(),
            sm: (options.role == Role::Manager).then_some(SmState::DISCOVERING),
            read_only: options.role.access() == Access::ReadOnly,
            ..Status::default()
        });
        let metrics = options.metrics.take();
        Self { cx: Arc::new(Context::new(options, publishers, handle)), calls, metrics }
    }

    pub fn handle(&self) -> Handle {
        self.cx.handle.clone()
    }

    pub fn context(&self) -> Arc<Context> {
        self.cx.clone()
    }

    /// Whoever stops the engine flushes these afterwards.
    pub fn state_files(&self) -> runtime::StateFiles {
        self.cx.state_files.clone()
    }

    /// Runs until the port is gone, or a task has failed. Dropping the future stops the engine and all its tasks.
    pub async fn run(self) {
        let Self { cx, mut calls, metrics } = self;
        let serve = async {
            let services = Rc::new(Services::start(&cx, metrics));
            let mut client = spawn_local(cx.client.clone().run());
            loop {
                tokio::select! {
                    Some(call) = calls.recv() => drop(spawn_local(services.clone().serve(call))),
                    Ok(closed) = &mut client => break closed,
                }
            }
        };
        let (kind, ended) = match tasks::scope(serve).await {
            Ok(closed) => (EventKind::Adapter, HostEvent::PortClosed { cause: closed.to_string() }),
            Err(failure) => (EventKind::Manager, HostEvent::TaskFailed(failure)),
        };
        if cx.is_manager() {
            // The port may stay open for a while yet, and a standby takes over as soon as IsSM is gone.
            let _ = cx.guard.set_sm(false);
        }
        let why = ended.to_string();
        cx.events.emit(Level::Error, kind, ended, Vec::new());
        cx.publish.status.send_modify(|status| (status.failure, status.progress) = (Some(why), None));
    }
}

impl Services {
    fn start(cx: &Arc<Context>, metrics: Option<std::net::TcpListener>) -> Self {
        let counters = counters::Service::start(counters::Handles {
            driver: cx.driver.clone(),
            clock: cx.clock.clone(),
            settings: cx.settings.clone(),
            engine: cx.handle.clone(),
            sweeps: cx.sweeps.clone(),
            summary: cx.publish.summary.clone(),
            continuous: cx.options.continuous,
        });
        let health = health::Service::start(health::Handles {
            driver: cx.driver.clone(),
            counters: counters.clone(),
            settings: cx.settings.clone(),
            events: cx.events.clone(),
            engine: cx.handle.clone(),
            health: cx.publish.health.clone(),
            continuous: cx.options.continuous,
        });
        if let Some(listener) = metrics {
            let handles = metrics::Handles {
                counters: counters.clone(),
                driver: cx.driver.clone(),
                engine: cx.handle.clone(),
                events: cx.events.clone(),
                meter: cx.meter.clone(),
            };
            metrics::start(handles, listener);
        }
        if cx.is_manager() {
            let handles = sa::Handles {
                driver: cx.driver.clone(),
                settings: cx.settings.clone(),
                events: cx.events.clone(),
                meter: cx.meter.clone(),
                sweeps: cx.sweeps.clone(),
                state_files: cx.state_files.clone(),
                status: cx.publish.status.clone(),
                continuous: cx.options.continuous,
            };
            let inputs = sa::Inputs {
                subnet: cx.subnet.subscribe(),
                found_ports: cx.found_ports.subscribe(),
                notices: cx.notices.subscribe(),
            };
            tasks::spawn_essential(tasks::EssentialTask::Sa, sa::serve(handles, inputs));
        }
        let local = local::Handles {
            driver: cx.driver.clone(),
            handle: cx.handle.clone(),
            events: cx.events.clone(),
            sweeps: cx.sweeps.clone(),
        };
        Self {
            history: history::Service::start(history::Handles {
                counters: counters.clone(),
                health: health.clone(),
                engine: cx.handle.clone(),
                settings: cx.settings.clone(),
                events: cx.events.clone(),
                state_files: cx.state_files.clone(),
                continuous: cx.options.continuous,
            }),
            control: start_sweeps(cx),
            local: local::Service::start(local, cx.options.capture.clone(), cx.options.continuous),
            sa: sa::Service::new(cx.driver.clone(), cx.settings.clone(), cx.subnet.subscribe()),
            rehearsal: rehearsal::Service::start(cx.options.simulator.clone(), cx.events.clone()),
            counters,
            health,
        }
    }

    async fn serve(self: Rc<Self>, Call { command, mut reply }: Call) {
        tokio::select! {
            answer = self.answer(command) => drop(reply.send(answer)),
            () = reply.closed() => {}
        }
    }

    async fn answer(&self, command: Command) -> Result<Answer, Failure> {
        match command {
            Command::Control(command) => self.control.handle(command).await.map(Answer::Control),
            Command::Counters(command) => self.counters.handle(command).await.map(Answer::Counters),
            Command::Health(command) => self.health.handle(command).await.map(Answer::Health),
            Command::History(command) => self.history.handle(command).await.map(Answer::History),
            Command::Local(command) => self.local.handle(command).await.map(Answer::Local),
            Command::Sa(command) => self.sa.handle(command).await.map(Answer::Sa),
            Command::Sim(command) => self.rehearsal.handle(command).await.map(Answer::Sim),
        }
    }
}

/// Starts the sweeps, with the subnet manager if the role has one. Returns what answers requests about them.
fn start_sweeps(cx: &Context) -> control::Service {
    let continuous = cx.options.continuous;
    let quarantine = Rc::new(RefCell::new(sm::Quarantine::new(cx.clock.clone(), cx.events.clone(), cx.meter.clone())));
    let reports = sweep::Reports::default();
    let mode = match cx.options.role {
        Role::ReadOnly | Role::Observer => None,
        Role::Manager if continuous => Some(sm::Mode::Resident),
        Role::Manager => Some(sm::Mode::Once),
        Role::DryRun => Some(sm::Mode::DryRun),
    };
    let manager = sm::Handles {
        driver: cx.driver.clone(),
        settings: cx.settings.clone(),
        events: cx.events.clone(),
        state_files: cx.state_files.clone(),
        meter: cx.meter.clone(),
        sweeps: cx.sweeps.clone(),
        fabric: cx.handle.fabric.clone(),
        status: cx.publish.status.clone(),
        subnet: cx.subnet.clone(),
        notices: cx.notices.clone(),
        quarantine: quarantine.clone(),
    };
    let sweeper = sweep::Handles {
        driver: cx.driver.clone(),
        settings: cx.settings.clone(),
        clock: cx.clock.clone(),
        events: cx.events.clone(),
        meter: cx.meter.clone(),
        sweeps: cx.sweeps.clone(),
        fabric: cx.publish.fabric.clone(),
        status: cx.publish.status.clone(),
        found_ports: cx.found_ports.clone(),
        continuous,
    };
    spawn_essential(EssentialTask::Sweeper, {
        let reports = reports.clone();
        async move {
            let manager = match mode {
                Some(mode) => Some(sm::Manager::start(mode, manager).await),
                None => None,
            };
            sweep::Sweeper::new(sweeper, manager, reports).run().await;
        }
    });
    let actions = actions::Handles {
        driver: cx.driver.clone(),
        handle: cx.handle.clone(),
        clock: cx.clock.clone(),
        events: cx.events.clone(),
        sweeps: cx.sweeps.clone(),
        quarantine,
    };
    control::Service {
        driver: cx.driver.clone(),
        events: cx.events.clone(),
        meter: cx.meter.clone(),
        sweeps: cx.sweeps.clone(),
        status: cx.handle.status.clone(),
        config: cx.config.clone(),
        reports,
        actions: Rc::new(actions::Actions::new(actions, &cx.state_files)),
        continuous,
    }
}
