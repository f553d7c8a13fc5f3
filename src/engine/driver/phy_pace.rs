//! When a request about the physical layer may go, and whether it can go as an SMP.

use std::time::Duration;

use super::agent::Agent;
use super::pacer::{Pacer, Queue};
use crate::engine::runtime::triggers::Triggers;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{Known, Unavailable};

/// On a fabric in turmoil one sweep follows another, and its cables are then most worth reading.
const LONGEST_WAIT_FOR_SWEEPS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Pace<'a> {
    pub pacer: &'a Pacer,
    pub queue: Queue,
    /// The sweeps to give way to. Each step of a repair would otherwise wait for the slowest busy firmware.
    pub sweeps: &'a Triggers,
}

impl Pace<'_> {
    /// Waits until one request may go.
    pub async fn wait(self) {
        self.pacer.wait_for_slot(self.queue).await;
        let _ = tokio::time::timeout(LONGEST_WAIT_FOR_SWEEPS, self.sweeps.idle()).await;
    }
}

/// The SMA of a port. A fabric comes from the SA only if our own port cannot send SMPs.
pub fn subnet_agent(fabric: &Fabric, port: PortRef) -> Known<Agent> {
    if fabric.from_sa {
        return Err(Unavailable::NotSent);
    }
    Agent::of_port(fabric, port).ok_or(Unavailable::NotSent)
}
