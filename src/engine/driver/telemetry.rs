//! Reading the physical layer from one device. Every request is a Get, and only one is in flight at a time.

use std::time::Duration;

use super::ib::telemetry as ib;
use super::kinds::Driver;
use super::pacer::{Pacer, Queue};
use crate::engine::runtime::triggers::Triggers;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{Device, Known, LinkFacts, Signal, Unavailable};
use crate::types::PortNumber;

/// On a fabric in turmoil one sweep follows another, and its cables are then most worth reading.
const LONGEST_WAIT_FOR_SWEEPS: Duration = Duration::from_secs(2);

/// What a device has proved to offer and to refuse. Whoever keeps it from one visit to the next saves asking again.
#[derive(Default)]
pub struct PhyProfile(ib::Profile);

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

/// One visit to one device.
pub enum PhyAgent<'a> {
    InfiniBand(ib::Agent<'a>),
}

impl Driver {
    /// `end_port` holds the LID and the keys by which the device is reached.
    pub fn phy_agent<'a>(
        &'a self,
        fabric: &'a Fabric,
        end_port: PortRef,
        profile: &'a mut PhyProfile,
        pace: Pace<'a>,
    ) -> Known<PhyAgent<'a>> {
        match self {
            Self::InfiniBand(ib) => ib.phy_agent(fabric, end_port, &mut profile.0, pace).map(PhyAgent::InfiniBand),
            // Its ports rate their own links, and the counters bring that.
            Self::OmniPath(_) => Err(Unavailable::OtherFabric),
        }
    }
}

/// Each of these fails only if the device has stopped answering. What it lacks or refuses is told inside the answer.
impl PhyAgent<'_> {
    pub async fn device(&mut self) -> Known<Device> {
        match self {
            Self::InfiniBand(agent) => agent.device().await,
        }
    }

    /// For a link that has come up or gone down: what its port had refused before is asked again.
    pub fn start_afresh(&mut self, port: PortNumber) {
        match self {
            Self::InfiniBand(agent) => agent.start_afresh(port),
        }
    }

    pub async fn link(&mut self, port: PortNumber) -> Known<LinkFacts> {
        match self {
            Self::InfiniBand(agent) => agent.link(port).await,
        }
    }

    /// It corrects `link` if the module proves to be another.
    pub async fn signal(&mut self, port: PortNumber, link: &mut LinkFacts) -> Known<Signal> {
        match self {
            Self::InfiniBand(agent) => agent.signal(port, link).await,
        }
    }
}
