//! SwitchInfo and PortInfo, as discovery reads them.

use super::blocks::most_per_smp;
use super::{OmniPath, held, readings};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::discovery::{EndPortReport, SwitchDetail, SwitchReport};
use crate::model::fabric::{DeviceError, Feature, FeatureSet, Identity, MKeyState, Node, PortReading};
use crate::transport::client::RequestError;
use crate::types::{PortNumber, PortState};
use crate::wire::opa::port_info::{PortInfo, PortStateInfo};
use crate::wire::opa::smp::SwitchInfo;
use crate::wire::opa::tables::{MANAGEMENT_SC, SlToScTable};

impl OmniPath {
    pub async fn survey_switch(
        &self,
        node: &Node,
        detail: SwitchDetail,
        acknowledge: bool,
    ) -> Result<SwitchReport, RequestError> {
        let agent = Agent::of_switch(node);
        let mut info: SwitchInfo = self.get_from(agent, 0).await?;
        if detail == SwitchDetail::ChangedPorts && !info.port_state_change && !self.has_changed_ports(node).await {
            return Ok(SwitchReport { switch: readings::switch(&info), description: None, ports: Vec::new() });
        }
        let (port0, m_key) = self.read_with_key_state(agent, PortInfo::modifier(0, 1)).await?;
        // The flag is cleared before the ports are read, so that a change in between sets it again.
        if acknowledge && info.port_state_change && m_key != MKeyState::Locked {
            info = self.set_at(agent, 0, &info).await.unwrap_or(info);
        }
        let description = self.description_if(agent, detail == SwitchDetail::Everything).await?;

        let mut ports = vec![Ok(readings::end_port(&port0, m_key))];
        let numbers: Vec<PortNumber> = (1..=node.port_count()).collect();
        for batch in numbers.chunks(most_per_smp::<PortInfo>().into()) {
            ports.extend(self.read_external_ports(agent, batch).await);
        }
        Ok(SwitchReport { switch: readings::switch(&info), description, ports })
    }

    /// A link that drops a lane stays up, and opa-fm clears the switch's flag long before a watcher looks. The states
    /// of all ports fit in one SMP, and show both.
    async fn has_changed_ports(&self, switch: &Node) -> bool {
        let count = switch.port_count().min(most_per_smp::<PortStateInfo>());
        let states = self.get_blocks::<PortStateInfo>(Agent::of_switch(switch), PortInfo::modifier(1, count)).await;
        let Ok(states) = states else { return true };
        switch.ports[1..].iter().zip(states).any(|(port, now)| {
            let before = held::port_info(port);
            (before.states.state, before.states.physical_state) != (now.states.state, now.states.physical_state)
                || (before.downgrade_tx_active, before.downgrade_rx_active)
                    != (now.downgrade_tx_active, now.downgrade_rx_active)
        })
    }

    /// `numbers` are consecutive. If the switch refuses them together, each is asked for alone.
    async fn read_external_ports(&self, agent: Agent, numbers: &[PortNumber]) -> Vec<Result<PortReading, DeviceError>> {
        let count = u8::try_from(numbers.len()).unwrap_or(u8::MAX);
        match self.get_blocks::<PortInfo>(agent, PortInfo::modifier(numbers[0], count)).await {
            Ok(ports) => ports.iter().map(|info| Ok(readings::external_port(info))).collect(),
            Err(RequestError::Refused(_)) if count > 1 => {
                let mut ports = Vec::new();
                for &number in numbers {
                    let info = self.get_from(agent, PortInfo::modifier(number, 1)).await;
                    ports.push(info.map(|info| readings::external_port(&info)).map_err(Into::into));
                }
                ports
            }
            Err(why) => vec![Err(why.into()); numbers.len()],
        }
    }

    pub async fn survey_end_port(
        &self,
        agent: Agent,
        identity: &Identity,
        with_description: bool,
    ) -> Result<EndPortReport, RequestError> {
        let description = self.description_if(agent, with_description).await?;
        let (info, m_key) = self.read_with_key_state(agent, PortInfo::modifier(identity.arrival, 1)).await?;
        Ok(EndPortReport { description, port: readings::end_port(&info, m_key) })
    }

    pub async fn has_link(&self, switch: &Node, number: PortNumber) -> Result<bool, RequestError> {
        let info: PortStateInfo = self.get_from(Agent::of_switch(switch), PortInfo::modifier(number, 1)).await?;
        Ok(info.states.state >= PortState::INIT)
    }

    /// opa-fm gives every end port the same service levels, so asking the switches is enough.
    pub async fn read_features(&self, agent: Agent, node: &Node) -> Result<FeatureSet, RequestError> {
        let mut features = FeatureSet::default();
        if node.is_switch() && node.ports[0].setup.sm_lid.is_assigned() {
            features.set(Feature::AdaptiveRouting, held::switch_info(node).adaptive_routing);
            features.set(Feature::Qos, has_several_service_levels(&self.get_from(agent, 0).await?));
        }
        Ok(features)
    }
}

/// Whether a manager has let any service level but 0 carry data. From the factory, each has the SC of its own number.
fn has_several_service_levels(table: &SlToScTable) -> bool {
    let is_from_factory = (0..).zip(table.scs).all(|(sl, sc): (u8, u8)| sl == sc);
    !is_from_factory && table.scs[1..].iter().any(|&sc| sc != MANAGEMENT_SC)
}
