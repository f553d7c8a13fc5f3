//! The engine: sweeps, subnet management, the SA, counters and history, on one thread.
//!
//! `parts` holds the handles and channels that the areas share. `services` starts each area with those that it needs,
//! and passes it its part of the requests in [`crate::api`].

pub mod actions;
pub mod compare;
mod control;
pub mod counters;
mod device;
mod discovery;
pub mod driver;
pub mod found_ports;
pub mod health;
pub mod history;
mod journal;
pub mod local;
pub mod memory;
pub mod metrics;
mod options;
mod partitions;
mod parts;
pub mod recorded;
pub mod rehearsal;
pub mod report;
pub mod runtime;
pub mod sa;
mod services;
pub mod sm;
pub mod subnet;
pub mod sweep;
pub mod table;
pub mod telemetry;

use std::rc::Rc;

use tokio::sync::mpsc;

use crate::api::failure::HostFailure;
use crate::api::{Call, Handle};
use crate::model::event::{EventKind, HostEvent, Level};
use crate::transport::TransportError;
pub use options::{Options, Role};
pub use parts::Parts;
use runtime::tasks::{self, TaskFailure, spawn_local};
use services::{Equipment, Services};

/// An engine that has yet to run.
pub struct Engine {
    parts: Parts,
    equipment: Equipment,
    calls: mpsc::Receiver<Call>,
}

impl Engine {
    pub fn new(options: Options) -> Self {
        let (parts, calls) = Parts::new(&options);
        let equipment = Equipment { simulator: options.simulator, capture: options.capture, metrics: options.metrics };
        Self { parts, equipment, calls }
    }

    pub fn handle(&self) -> Handle {
        self.parts.handle.clone()
    }

    /// For tests and benchmarks that look inside.
    pub fn parts(&self) -> Parts {
        self.parts.clone()
    }

    /// To be awaited, beside [`Self::run`], before an orderly stop.
    pub fn preparation_to_stop(&self) -> impl Future<Output = ()> + use<> {
        let parts = self.parts.clone();
        async move { parts.prepare_to_stop().await }
    }

    /// Whoever stops the engine flushes these afterwards.
    pub fn state_files(&self) -> runtime::StateFiles {
        self.parts.state_files.clone()
    }

    /// Runs until the port is gone, or a task has failed. Dropping the future stops the engine and all its tasks.
    pub async fn run(self) {
        let Self { parts, equipment, mut calls } = self;
        let serve = async {
            let services = Rc::new(Services::start(&parts, equipment));
            let mut driver = spawn_local(parts.driver.clone().run());
            loop {
                tokio::select! {
                    Some(call) = calls.recv() => drop(spawn_local(services.clone().serve(call))),
                    Ok(closed) = &mut driver => break closed,
                }
            }
        };
        let ending = tasks::scope(serve).await;
        // The port may stay open for a while yet, and a standby takes over as soon as IsSM is gone.
        parts.driver.withdraw_manager();
        report_ending(&parts, ending);
    }
}

fn report_ending(parts: &Parts, ending: Result<TransportError, TaskFailure>) {
    // A task that listens on the port ends with it, and may be the first to be noticed.
    let (kind, event) = match ending.or_else(|failure| parts.driver.why_closed().ok_or(failure)) {
        Ok(closed) => (EventKind::Adapter, HostEvent::PortClosed { cause: closed.to_string() }),
        Err(failure) => (EventKind::Manager, HostEvent::TaskFailed(failure)),
    };
    let failure = HostFailure::EngineFailed { cause: event.to_string() };
    parts.events.emit(Level::Error, kind, event, Vec::new());
    parts.publish.status.send_modify(|status| {
        status.failure = Some(failure.into());
        status.progress = None;
    });
}
