//! A simulated fabric: switches and adapters with their own agents, joined by cables that can be broken.
//!
//! Nothing but MAD bytes passes between it and its clients. A MAD makes its whole journey inside the call that sends
//! it, unless something delays it, and counters are brought up to date only when they are read.

mod build;
mod counters;
pub mod demo;
mod fault;
mod forward;
mod host;
mod inspect;
mod link;
mod model;
mod names;
mod offers;
mod perf_agent;
mod port_agent;
mod quirk;
mod receive;
mod scenario;
pub mod serve;
mod subnet_agent;
mod traffic;
mod traps;
mod vendor_agent;
mod world;

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{Notify, broadcast};
use tokio::time::Instant;

use crate::formats::topology::Topology;
use crate::transport::Transport;
use crate::types::{Guid, Name, PortId};
pub use counters::Counter;
pub use fault::Fault;
use host::{Attachment, Interface};
pub use offers::Offer;
pub use quirk::Quirk;
pub use scenario::{Scenario, Step};
pub use traffic::{Pattern, Traffic};
use world::World;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SimError {
    #[error("the simulated fabric has no node {0}")]
    NoNode(Guid),
    #[error("the simulated fabric has no port {0}")]
    NoPort(PortId),
    #[error("{0}")]
    Invalid(String),
}

/// A handle on one simulated fabric. Clones share it.
#[derive(Clone)]
pub struct Simulator(Arc<Shared>);

struct Shared {
    world: Mutex<World>,
    started: Instant,
    /// Wakes [`Simulator::run`] when something falls due before its alarm.
    rescheduled: Notify,
}

impl Simulator {
    /// A fabric as it is before any SM has run: links trained, tables empty, and LIDs as the topology gives them.
    pub fn new(topology: &Topology, seed: u64) -> Result<Self, SimError> {
        let world = Mutex::new(build::world(topology, seed)?);
        Ok(Self(Arc::new(Shared { world, started: Instant::now(), rescheduled: Notify::new() })))
    }

    /// A client's port: the given one, or else where the topology was taken, or else its first node.
    /// Dropping the transport detaches it.
    pub fn attach(&self, at: Option<PortId>) -> Result<Arc<dyn Transport>, SimError> {
        Ok(Arc::new(Attachment::new(self, at, Interface::Kernel)?))
    }

    /// As [`Self::attach`], for a virtual function, which cannot send SMPs.
    pub fn attach_without_qp0(&self, at: Option<PortId>) -> Result<Arc<dyn Transport>, SimError> {
        Ok(Arc::new(Attachment::new(self, at, Interface::VirtualFunction)?))
    }

    /// Breaks or mends something, and says what was done.
    pub fn apply(&self, fault: &Fault) -> Result<String, SimError> {
        self.with(|world| world.apply(fault))
    }

    /// Makes a node behave as some real devices do.
    pub fn set_quirk(&self, node: Guid, quirk: Quirk) -> Result<(), SimError> {
        self.with(|world| world.set_quirk(node, quirk))
    }

    /// Gives nodes the names that scenarios, commands and messages know them by. Their descriptions stay.
    pub fn name_nodes(&self, name: impl Fn(Guid) -> Option<Name>) {
        self.with(|world| world.nodes.iter_mut().for_each(|node| node.alias = name(node.guid)));
    }

    /// What a scenario does from now on, or why it could not.
    pub fn journal(&self) -> broadcast::Receiver<Result<String, SimError>> {
        self.with(|world| world.journal.subscribe())
    }

    /// Drives whatever takes time. It never ends, and sleeps while nothing is due.
    pub async fn run(self) {
        loop {
            let alarm = self.with(|world| world.timers.set_alarm());
            let rescheduled = self.0.rescheduled.notified();
            match alarm {
                Some(due) => drop(tokio::time::timeout_at(self.0.started + due, rescheduled).await),
                None => rescheduled.await,
            }
        }
    }

    /// Brings the world up to the present and lends it.
    fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.0.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance(self.0.started.elapsed());
        let result = act(&mut world);
        if world.timers.take_rescheduled() {
            self.0.rescheduled.notify_one();
        }
        result
    }
}
