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

/// PerfMgt travels on a data VL, whose flow control protects the links. What needs sparing is a device's processor,
/// which also serves the subnet manager. At this pace a switch of 64 ports is read in 32 to 64 ms.
const AGENT_PACKETS_PER_SECOND: u32 = 2000;

/// The agent did not answer, or not sensibly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoAnswer;

/// How the requests of one visit to an agent are sent: one at a time, and no faster than [`AGENT_PACKETS_PER_SECOND`].
pub struct Sending<'a> {
    agent_pacer: Pacer,
    fabric_pacer: &'a Pacer,
    queue: Queue,
    /// Whether a request that gets no answer is sent again.
    pub retry: bool,
}

impl<'a> Sending<'a> {
    pub fn new(fabric_pacer: &'a Pacer, queue: Queue, retry: bool) -> Self {
        let agent_pacer = Pacer::default();
        agent_pacer.set_cap(AGENT_PACKETS_PER_SECOND);
        Self { agent_pacer, fabric_pacer, queue, retry }
    }

    /// Waits until one packet may go.
    pub async fn wait_for_slot(&self) {
        self.agent_pacer.wait_for_slot(self.queue).await;
        self.fabric_pacer.wait_for_slot(self.queue).await;
    }

    /// Accounts for packets that the client sent again by itself.
    pub fn charge_retries(&self, packets: u8) {
        self.fabric_pacer.charge_retries(packets.into());
    }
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

    /// Asks what can save packets in the reads of so many ports that follow.
    pub async fn prepare(&self, profile: &mut AgentProfile, port_count: usize) {
        if let (Self::InfiniBand(agent), AgentProfile::InfiniBand(profile)) = (self, profile) {
            agent.read_error_sums(profile, port_count).await;
        }
    }

    /// For a port that is known to have counted an error or a wait, perhaps since [`Self::prepare`].
    pub fn distrust_sums(&self) {
        if let Self::InfiniBand(agent) = self {
            agent.distrust_sums();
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
