//! The two ends of the channels between an engine and its users.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::control::Sweep;
use super::counters::Summary;
use super::failure::HostFailure;
use super::health::Health;
use super::status::Status;
use super::{Answer, Command, Failure, Request};
use crate::model::event::EventLog;
use crate::model::fabric::Fabric;

/// How many commands may wait for the engine.
const COMMAND_QUEUE: usize = 64;

/// A command on its way. If the caller stops waiting, the work is dropped.
pub struct Call {
    pub command: Command,
    pub asker: Asker,
    pub reply: oneshot::Sender<Result<Answer, Failure>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// The engine's own user, who could read its file of keys.
    Owner,
    /// Whoever can reach the read-only socket. They learn no more of partitions and groups than an SA tells without
    /// its key.
    Anybody,
}

/// A user's end. Each channel keeps only the latest state, so a stalled user costs the engine nothing, as long as
/// it does not hold on to a `borrow()`.
#[derive(Clone)]
pub struct Handle {
    calls: mpsc::Sender<Call>,
    pub status: watch::Receiver<Status>,
    pub fabric: watch::Receiver<Arc<Fabric>>,
    pub summary: watch::Receiver<Arc<Summary>>,
    pub health: watch::Receiver<Arc<Health>>,
    pub events: watch::Receiver<EventLog>,
}

/// The engine's end, or that of a connection to a daemon.
#[derive(Clone)]
pub struct Publishers {
    pub status: watch::Sender<Status>,
    pub fabric: watch::Sender<Arc<Fabric>>,
    pub summary: watch::Sender<Arc<Summary>>,
    pub health: watch::Sender<Arc<Health>>,
    pub events: watch::Sender<EventLog>,
}

impl Handle {
    pub fn new(status: Status) -> (Self, Publishers, mpsc::Receiver<Call>) {
        let (calls, queue) = mpsc::channel(COMMAND_QUEUE);
        let publishers = Publishers {
            status: watch::Sender::new(status),
            fabric: watch::Sender::default(),
            summary: watch::Sender::default(),
            health: watch::Sender::default(),
            events: watch::Sender::default(),
        };
        let handle = Self {
            calls,
            status: publishers.status.subscribe(),
            fabric: publishers.fabric.subscribe(),
            summary: publishers.summary.subscribe(),
            health: publishers.health.subscribe(),
            events: publishers.events.subscribe(),
        };
        (handle, publishers, queue)
    }

    /// Dropping the future cancels the request. Sweeps and actions on ports still run to their end.
    pub async fn ask<R: Request>(&self, request: R) -> Result<R::Answer, Failure> {
        let answer = self.call(request.into_command()).await?;
        R::from_answer(answer).ok_or(HostFailure::WrongAnswer.into())
    }

    pub async fn call(&self, command: Command) -> Result<Answer, Failure> {
        self.call_as(Asker::Owner, command).await
    }

    pub async fn call_as(&self, asker: Asker, command: Command) -> Result<Answer, Failure> {
        let (reply, answer) = oneshot::channel();
        self.calls.send(Call { command, asker, reply }).await.map_err(|_| self.why_stopped())?;
        answer.await.map_err(|_| self.why_stopped())?
    }

    /// Waits until the engine has stopped for good, and says why.
    pub async fn stopped(&self) -> Failure {
        self.calls.closed().await;
        self.why_stopped()
    }

    fn why_stopped(&self) -> Failure {
        self.status.borrow().failure.clone().unwrap_or(HostFailure::EngineStopped.into())
    }

    /// The latest snapshot.
    pub fn snapshot(&self) -> Arc<Fabric> {
        self.fabric.borrow().clone()
    }

    /// The latest snapshot, after a sweep if there has been none yet.
    pub async fn surveyed(&self) -> Result<Arc<Fabric>, Failure> {
        if self.status.borrow().last_sweep.is_none() {
            self.ask(Sweep::FIRST).await?;
        }
        Ok(self.snapshot())
    }
}
