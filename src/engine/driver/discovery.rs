//! Reading what a node is, and the state of its ports.

use super::agent::Agent;
use super::connection::Connection;
use super::kinds::Driver;
use super::smp::Smp;
use super::{ib, opa};
use crate::api::failure::SweepFailure;
use crate::config::Config;
use crate::model::fabric::{Description, DeviceError, FeatureSet, Identity, Node, Port, PortReading, SwitchReading};
use crate::transport::client::RequestError;
use crate::types::{Guid, Lid, PortId, PortNumber, SmState};
use crate::wire::Attribute;
use crate::wire::ib::smp::NodeDescription;

/// How much of a switch is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwitchDetail {
    /// The ports, if the switch says that one has changed state.
    ChangedPorts,
    AllPorts,
    /// The ports and the description.
    Everything,
}

pub struct SwitchReport {
    pub switch: SwitchReading,
    pub description: Option<Description>,
    /// From port 0 on, or none.
    pub ports: Vec<Result<PortReading, DeviceError>>,
}

/// A port of an adapter or router.
pub struct EndPortReport {
    pub description: Option<Description>,
    pub port: PortReading,
}

/// The fabric as its SA describes it. Everything goes by the LID of an end port.
#[derive(Default)]
pub struct SaInventory {
    pub end_ports: Vec<(Lid, Identity, Description)>,
    pub ports: Vec<(LidAndPort, PortReading)>,
    pub switches: Vec<(Lid, SwitchReading)>,
    pub links: Vec<(LidAndPort, LidAndPort)>,
    pub managers: Vec<SaManager>,
}

pub type LidAndPort = (Lid, PortNumber);

pub struct SaManager {
    pub lid: Lid,
    pub priority: u8,
    pub state: SmState,
    pub activity: u32,
}

impl Driver {
    pub async fn identify(&self, agent: Agent) -> Result<Identity, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.identify(agent, ib::readings::identity).await?),
            Self::OmniPath(opa) => Ok(opa.identify(agent, opa::readings::identity).await?),
        }
    }

    /// Who the operator's files say is cabled to a port, which is named by its end port's GUID.
    pub fn listed_neighbour(&self, near_end: PortId) -> Option<Guid> {
        self.connection().keyring().neighbour(near_end)
    }

    /// With `acknowledge` it clears the switch's report of a change, which is the master's job.
    pub async fn survey_switch(
        &self,
        switch: &Node,
        detail: SwitchDetail,
        acknowledge: bool,
    ) -> Result<SwitchReport, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.survey_switch(switch, detail, acknowledge).await?),
            Self::OmniPath(opa) => Ok(opa.survey_switch(switch, detail, acknowledge).await?),
        }
    }

    /// Reads the port through which `identity` was read. `near_end` is the other end of its cable, if that is known.
    pub async fn survey_end_port(
        &self,
        agent: Agent,
        identity: &Identity,
        near_end: Option<&Port>,
        with_description: bool,
    ) -> Result<EndPortReport, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.survey_end_port(agent, identity, near_end, with_description).await?),
            Self::OmniPath(opa) => Ok(opa.survey_end_port(agent, identity, with_description).await?),
        }
    }

    /// Whether the link of a switch's port has trained.
    pub async fn has_link(&self, switch: &Node, number: PortNumber) -> Result<bool, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.has_link(switch, number).await?),
            Self::OmniPath(opa) => Ok(opa.has_link(switch, number).await?),
        }
    }

    /// The vendor's features that the end port `number` of `node` uses.
    pub async fn read_features(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
    ) -> Result<FeatureSet, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.read_features(agent, node, number).await?),
            Self::OmniPath(opa) => Ok(opa.read_features(agent, node).await?),
        }
    }

    /// For a port that cannot send SMPs.
    pub async fn read_sa_inventory(&self, config: &Config) -> Result<SaInventory, SweepFailure> {
        match self {
            Self::InfiniBand(_) => ib::inventory::read(self, config).await,
            // Every Omni-Path port has a QP0.
            Self::OmniPath(_) => Err(SweepFailure::NoSmps),
        }
    }
}

impl Connection {
    /// Reads either kind of NodeInfo.
    async fn identify<N: Attribute>(&self, agent: Agent, decode: fn(&N) -> Identity) -> Result<Identity, RequestError> {
        let first_key = self.keyring().to_send(agent.port_guid);
        let (info, key) = self.send(&Smp { agent, modifier: 0, value: None, policy: None }).await?;
        let identity = decode(&info);
        if key != first_key {
            // The key belongs to whoever has answered, who need not be who was expected.
            self.keyring().note(identity.port_guid, key);
        }
        Ok(identity)
    }

    /// Omni-Path has InfiniBand's NodeDescription.
    pub(super) async fn description_if(&self, agent: Agent, wanted: bool) -> Result<Option<Description>, RequestError> {
        if !wanted {
            return Ok(None);
        }
        let description: NodeDescription = self.get_from(agent, 0).await?;
        Ok(Some(ib::readings::description(&description)))
    }
}
