//! Faults on a simulated fabric. The rest of the engine learns of them only by MADs, as it would on hardware.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::runtime::Events;
use super::runtime::tasks::spawn_local;
use crate::api::Failure;
use crate::api::failure::HostFailure;
use crate::api::sim::{Answer, Command, Inject, ListFaults, Step};
use crate::model::event::{EventKind, HostEvent, Level};
use crate::sim::{SimError, Simulator};

pub struct Service {
    /// None on a real fabric.
    simulator: Option<Simulator>,
    events: Events,
}

impl Service {
    pub fn start(simulator: Option<Simulator>, events: Events) -> Self {
        if let Some(simulator) = &simulator {
            spawn_local(log_scenario(simulator.journal(), events.clone()));
        }
        Self { simulator, events }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        let simulator = self.simulator.as_ref().ok_or(HostFailure::NotSimulated)?;
        let refused = |why: SimError| HostFailure::SimulatorRefused { cause: why.to_string() };
        match command {
            Command::ListFaults(ListFaults { node, port }) => {
                Ok(Answer::ListFaults(simulator.offers(node, port).map_err(refused)?))
            }
            Command::ListRepairs(_) => Ok(Answer::ListRepairs(simulator.repairs())),
            Command::Inject(Inject(step)) => {
                let done = simulator.take(&step).map_err(refused)?;
                let port = if let Step::Fault(fault) = &step { fault.cable() } else { None };
                let event = HostEvent::Injected { step: done.clone() };
                self.events.emit(Level::Info, EventKind::Simulator, event, Vec::from_iter(port));
                Ok(Answer::Inject(done))
            }
        }
    }
}

/// Copies what a scenario does into the event log.
async fn log_scenario(mut journal: Receiver<Result<String, SimError>>, events: Events) {
    loop {
        let (level, event) = match journal.recv().await {
            Ok(Ok(step)) => (Level::Info, HostEvent::ScenarioStep { step }),
            Ok(Err(why)) => (Level::Warning, HostEvent::ScenarioStepFailed { cause: why.to_string() }),
            Err(RecvError::Lagged(count)) => (Level::Info, HostEvent::ScenarioStepsMissed { count }),
            Err(RecvError::Closed) => return,
        };
        events.emit(level, EventKind::Simulator, event, Vec::new());
    }
}
