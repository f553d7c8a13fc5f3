//! Faults on a simulated fabric. The rest of the engine learns of them only by MADs, as it would on hardware.

use std::sync::Arc;

use tokio::sync::broadcast::error::RecvError;

use super::Context;
use crate::api::Failure;
use crate::api::sim::{Answer, Command, Inject, ListFaults, Step};
use crate::model::event::{EventKind, Level};

pub struct Service {
    cx: Arc<Context>,
    reporter: Option<tokio::task::JoinHandle<()>>,
}

impl Service {
    /// Copies what a scenario does into the event log.
    pub fn start(cx: &Arc<Context>) -> Self {
        let reporter = cx.options.simulator.as_ref().map(|simulator| {
            let (cx, mut journal) = (cx.clone(), simulator.journal());
            tokio::spawn(async move {
                loop {
                    let (level, message) = match journal.recv().await {
                        Ok(Ok(done)) => (Level::Info, done),
                        Ok(Err(why)) => (Level::Warning, why.to_string()),
                        Err(RecvError::Lagged(count)) => (Level::Info, format!("{count} steps at once")),
                        Err(RecvError::Closed) => return,
                    };
                    cx.event(level, EventKind::Simulator, format!("scenario: {message}"), Vec::new());
                }
            })
        });
        Self { cx: cx.clone(), reporter }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        let simulator = self.cx.options.simulator.as_ref();
        let simulator = simulator.ok_or_else(|| Failure::new("faults can be made only on a simulated fabric"))?;
        match command {
            Command::ListFaults(ListFaults { node, port }) => {
                simulator.offers(node, port).map(Answer::ListFaults).map_err(Failure::new)
            }
            Command::ListRepairs(_) => Ok(Answer::ListRepairs(simulator.repairs())),
            Command::Inject(Inject(step)) => {
                let done = simulator.take(&step).map_err(Failure::new)?;
                let port = if let Step::Fault(fault) = &step { fault.cable() } else { None };
                self.cx.event(Level::Info, EventKind::Simulator, format!("simulated: {done}"), Vec::from_iter(port));
                Ok(Answer::Inject(done))
            }
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.reporter.iter().for_each(tokio::task::JoinHandle::abort);
    }
}
