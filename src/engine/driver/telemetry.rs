//! Reading the physical layer from one device. Every request is a Get, and only one is in flight at a time.

use super::ib::telemetry as ib;
use super::kinds::Driver;
use super::opa::telemetry as opa;
pub use super::phy_pace::Pace;
use super::phy_profile::Profile;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{Device, Known, LinkFacts, Signal, Unavailable};
use crate::types::PortNumber;

/// What a device has proved to offer and to refuse. Whoever keeps it from one visit to the next saves asking again.
#[derive(Default)]
pub struct PhyProfile(Box<Profile>);

/// One visit to one device.
pub enum PhyAgent<'a> {
    InfiniBand(ib::Agent<'a>),
    OmniPath(opa::Agent<'a>),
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
            Self::OmniPath(opa) => Ok(PhyAgent::OmniPath(opa::Agent {
                opa,
                fabric,
                node: end_port.node,
                profile: &mut profile.0,
                pace,
                unused_monitors: None,
            })),
        }
    }
}

/// Each of these fails only if the device has stopped answering. What it lacks or refuses is told inside the answer.
impl PhyAgent<'_> {
    pub async fn device(&mut self) -> Known<Device> {
        match self {
            Self::InfiniBand(agent) => agent.device().await,
            Self::OmniPath(_) => Err(Unavailable::OtherFabric),
        }
    }

    /// For a link that has come up or gone down: what its port had refused before is asked again.
    pub fn start_afresh(&mut self, port: PortNumber) {
        match self {
            Self::InfiniBand(agent) => agent.start_afresh(port),
            Self::OmniPath(agent) => agent.profile.forget_port(port),
        }
    }

    pub async fn link(&mut self, port: PortNumber) -> Known<LinkFacts> {
        match self {
            Self::InfiniBand(agent) => agent.link(port).await,
            Self::OmniPath(agent) => Ok(agent.link(port).await),
        }
    }

    /// It corrects `link` if the module proves to be another.
    pub async fn signal(&mut self, port: PortNumber, link: &mut LinkFacts) -> Known<Signal> {
        match self {
            Self::InfiniBand(agent) => agent.signal(port, link).await,
            Self::OmniPath(agent) => Ok(agent.signal(port, link).await),
        }
    }
}
