//! Reading counters from a device's performance management agent (PMA).
//!
//! Ports are read in batches whose size the agent sets, since InfiniBand reads one port at a time and Omni-Path
//! several in one MAD.

use super::ib::counters as ib;
use super::kinds::Driver;
use super::opa::counters as opa;
use super::pacer::{Pacer, Queue};
use crate::api::counters::Detail;
use crate::model::sample::Sample;
use crate::types::{Lid, PortNumber};

/// The agent did not answer, or not sensibly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoAnswer;

/// How the requests to an agent are sent.
#[derive(Clone, Copy)]
pub struct Sending<'a> {
    pub pacer: &'a Pacer,
    pub queue: Queue,
    /// Whether a request that gets no answer is sent again.
    pub retry: bool,
}

/// Which counters an agent offers. Whoever keeps it from one visit to the next saves asking again.
#[derive(Clone, Copy, Debug)]
pub enum AgentProfile {
    InfiniBand(ib::Profile),
    /// Every agent has every counter.
    OmniPath,
}

/// All that one request brings of one port.
pub struct PortReading {
    pub port: PortNumber,
    pub sample: Sample,
}

/// One visit to one agent.
pub enum CounterAgent<'a> {
    InfiniBand(ib::Agent<'a>),
    OmniPath(opa::Agent<'a>),
}

impl Driver {
    pub fn counter_agent<'a>(&'a self, lid: Lid, sending: Sending<'a>) -> CounterAgent<'a> {
        match self {
            Self::InfiniBand(ib) => CounterAgent::InfiniBand(ib.counter_agent(lid, sending)),
            Self::OmniPath(opa) => CounterAgent::OmniPath(opa.counter_agent(lid, sending)),
        }
    }
}

impl CounterAgent<'_> {
    /// Asks what the agent offers, unless `earlier` is recent enough. `any_port` is one of the agent's ports.
    pub async fn profile(&self, earlier: Option<AgentProfile>, any_port: PortNumber) -> Result<AgentProfile, NoAnswer> {
        match self {
            Self::InfiniBand(agent) => {
                let earlier = match earlier {
                    Some(AgentProfile::InfiniBand(profile)) => Some(profile),
                    _ => None,
                };
                agent.profile(earlier, any_port).await.map(AgentProfile::InfiniBand)
            }
            Self::OmniPath(_) => Ok(AgentProfile::OmniPath),
        }
    }

    /// How many ports one [`Self::read`] should ask for, so that all their samples are of one moment.
    pub fn ports_per_read(&self) -> usize {
        match self {
            Self::InfiniBand(_) => 1,
            Self::OmniPath(_) => opa::PORTS_PER_READ,
        }
    }

    /// Appends a reading for each of `ports`, in their order. It corrects a profile that proves wrong.
    pub async fn read(
        &self,
        profile: &mut AgentProfile,
        ports: &[PortNumber],
        readings: &mut Vec<PortReading>,
    ) -> Result<(), NoAnswer> {
        match (self, profile) {
            (Self::InfiniBand(agent), AgentProfile::InfiniBand(profile)) => {
                for &port in ports {
                    readings.push(PortReading { port, sample: agent.sample(profile, port).await? });
                }
                Ok(())
            }
            (Self::OmniPath(agent), _) => agent.read(ports, readings).await,
            (Self::InfiniBand(_), AgentProfile::OmniPath) => Err(NoAnswer),
        }
    }

    /// Why a port rejected or discarded packets.
    pub async fn details(&self, port: PortNumber) -> Result<Vec<Detail>, NoAnswer> {
        match self {
            Self::InfiniBand(agent) => agent.details(port).await,
            Self::OmniPath(agent) => agent.details(port).await,
        }
    }

    pub async fn is_alive(&self) -> bool {
        match self {
            Self::InfiniBand(agent) => agent.is_alive().await,
            Self::OmniPath(agent) => agent.is_alive().await,
        }
    }
}
