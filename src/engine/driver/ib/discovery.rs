//! SwitchInfo and PortInfo, as discovery reads them.

use futures::future::join;

use super::{InfiniBand, held, readings};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::discovery::{EndPortReport, SwitchDetail, SwitchReport};
use crate::model::fabric::{DeviceError, Identity, MKeyState, Node, Port, PortReading};
use crate::transport::client::RequestError;
use crate::types::{PortNumber, Speed};
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{MellanoxPortInfo, NodeInfo, SwitchInfo};

/// In each of the speed fields of MellanoxPortInfo.
const FDR10: u8 = 1;

impl InfiniBand {
    pub async fn survey_switch(
        &self,
        node: &Node,
        detail: SwitchDetail,
        acknowledge: bool,
    ) -> Result<SwitchReport, RequestError> {
        let agent = Agent::of_switch(node);
        let mut info: SwitchInfo = self.get_from(agent, 0).await?;
        if detail == SwitchDetail::ChangedPorts && !info.port_state_change {
            return Ok(SwitchReport { switch: readings::switch(&info), description: None, ports: Vec::new() });
        }
        let (port0, m_key) = self.read_with_key_state(agent, 0).await?;
        // The flag is cleared before the ports are read, so that a change in between sets it again.
        if acknowledge && info.port_state_change && m_key != MKeyState::Locked {
            let linear_top = readings::switch(&info).setup.linear_top;
            info = self.set_at(agent, 0, &SwitchInfo { linear_top, ..info }).await.unwrap_or(info);
        }
        let description = self.description_if(agent, detail == SwitchDetail::Everything).await?;

        // With two requests under way, the agent serves one while the other travels.
        let numbers: Vec<PortNumber> = (1..=node.port_count()).collect();
        let (lower, upper) = numbers.split_at(numbers.len() / 2);
        let read = |numbers| self.read_external_ports(node, &port0, numbers);
        let (lower, upper) = join(read(lower), read(upper)).await;
        let ports = [Ok(readings::end_port(&port0, m_key))].into_iter().chain(lower).chain(upper).collect();
        Ok(SwitchReport { switch: readings::switch(&info), description, ports })
    }

    async fn read_external_ports(
        &self,
        switch: &Node,
        port0: &PortInfo,
        numbers: &[PortNumber],
    ) -> Vec<Result<PortReading, DeviceError>> {
        let agent = Agent::of_switch(switch);
        let node_info = held::node_info(switch);
        let mut ports = Vec::with_capacity(numbers.len());
        for &number in numbers {
            let port = match self.get_from(agent, PortInfo::modifier(number, Some(port0))).await {
                Ok(info) => Ok(self.with_fdr10(agent, &node_info, number, readings::external_port(&info, port0)).await),
                Err(why) => Err(why.into()),
            };
            ports.push(port);
        }
        ports
    }

    pub async fn survey_end_port(
        &self,
        agent: Agent,
        identity: &Identity,
        near_end: Option<&Port>,
        with_description: bool,
    ) -> Result<EndPortReport, RequestError> {
        let description = self.description_if(agent, with_description).await?;
        // A port may show an extended speed only to a modifier that asks for it, and may refuse that modifier unless it
        // has such speeds. The other end of the cable often tells which is the case, and saves a request.
        let plain = u32::from(identity.arrival);
        let extended = plain | PortInfo::KNOWS_EXTENDED_SPEEDS;
        let runs_extended = near_end.and_then(|port| port.rate).is_some_and(|rate| rate.speed >= Speed::Fdr);
        let (mut info, m_key) =
            self.read_with_key_state::<PortInfo>(agent, if runs_extended { extended } else { plain }).await?;
        if !runs_extended && info.has(capability::EXTENDED_SPEEDS) {
            info = self.get_from(agent, extended).await?;
        }
        let node_info = held::decode(&identity.raw);
        let port = self.with_fdr10(agent, &node_info, identity.arrival, readings::end_port(&info, m_key)).await;
        Ok(EndPortReport { description, port })
    }

    pub async fn has_link(&self, switch: &Node, number: PortNumber) -> Result<bool, RequestError> {
        let info: PortInfo = self.get_from(Agent::of_switch(switch), number.into()).await?;
        Ok(info.is_up())
    }

    /// PortInfo shows FDR10 as QDR. Only Mellanox's own attribute tells them apart.
    async fn with_fdr10(
        &self,
        agent: Agent,
        node: &NodeInfo,
        number: PortNumber,
        mut port: PortReading,
    ) -> PortReading {
        let could_be_fdr10 = port.rate.is_some_and(|rate| rate.speed == Speed::Qdr) && node.has_mellanox_port_info();
        // A device that lacks the attribute runs plain QDR.
        if could_be_fdr10 && let Ok(info) = self.get_from::<MellanoxPortInfo>(agent, number.into()).await {
            port.abilities = port.abilities.with_fdr10(info.speed_enabled & info.speed_supported & FDR10 != 0);
            if info.speed_active & FDR10 != 0 {
                readings::mark_fdr10(&mut port);
            }
        }
        port
    }
}
