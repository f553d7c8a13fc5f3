//! An operator's actions on a port, as Omni-Path's MADs.

use super::OmniPath;
use crate::engine::driver::agent::{Agent, Path};
use crate::engine::driver::port_actions::{LinkCommand, LinkCommandError, LinkEnd, LinkStatus};
use crate::transport::client::RequestError;
use crate::transport::client::ib::attribute;
use crate::types::{DirectedRoute, Guid, Lid, PhysicalState, PortId, PortNumber};
use crate::wire::Layout;
use crate::wire::mad::{Class, Method};
use crate::wire::opa::mad::PortMask;
use crate::wire::opa::perf::{self, ClearPortStatus};
use crate::wire::opa::port_info::{PortInfo, PortStateInfo, PortStates};
use crate::wire::opa::smp::NodeInfo;

impl OmniPath {
    pub async fn port_at_end_of(&self, route: DirectedRoute) -> Result<PortId, RequestError> {
        let node: NodeInfo = self.get(route, 0).await?;
        Ok(PortId { guid: node.node_guid, port: node.local_port })
    }

    pub async fn owner_of_lid(&self, lid: Lid) -> Result<Guid, RequestError> {
        let port_guid = {
            let fabric = self.fabric.borrow();
            fabric.port_at(lid).map(|port| fabric[port].guid).unwrap_or_default()
        };
        let node: NodeInfo = self.get_from(Agent { path: Path::Lid(lid), port_guid }, 0).await?;
        Ok(node.node_guid)
    }

    pub async fn link_status(&self, end: LinkEnd<'_>) -> Result<LinkStatus, RequestError> {
        let info: PortInfo = self.get(end.route, PortInfo::modifier(end.number, 1)).await?;
        let PortStates { state, physical_state, .. } = info.states;
        let has_trained = info.is_up() && physical_state == PhysicalState::LINK_UP;
        Ok(LinkStatus { state, physical_state, is_up: info.is_up(), rate: has_trained.then(|| info.rate()) })
    }

    /// PortStateInfo holds nothing but the states, so no other setting is written.
    pub async fn command_link(&self, end: LinkEnd<'_>, command: LinkCommand) -> Result<(), LinkCommandError> {
        let physical_state = match command {
            LinkCommand::Retrain => PhysicalState::POLLING,
            LinkCommand::Disable => PhysicalState::DISABLED,
        };
        let wanted = PortStateInfo {
            states: PortStates { physical_state, ..PortStates::default() },
            ..PortStateInfo::default()
        };
        let permit = self.guard.permit::<PortStateInfo>(Class::DIRECTED);
        let _permit = permit.map_err(|refusal| LinkCommandError::NotSent(refusal.into()))?;
        let modifier = PortInfo::modifier(end.number, 1);
        let answer = self.smp(end.route, modifier, Some(&wanted), Some(self.one_try(Class::DIRECTED))).await;
        answer.map(drop).map_err(LinkCommandError::Sent)
    }

    pub async fn clear_port_counters(&self, lid: Lid, port: PortNumber) -> Result<(), RequestError> {
        let selection = ClearPortStatus { ports: PortMask::of([port]), counter_mask: ClearPortStatus::ALL_COUNTERS };
        let request = perf::request(Method::SET, 1, &selection, ClearPortStatus::SIZE);
        let _permit = self.guard.permit::<ClearPortStatus>(Class::PERF)?;
        let reply = self.client.request(self.client.service(lid), request, Some(self.one_try(Class::PERF))).await?;
        attribute::<ClearPortStatus>(&reply, perf::DATA).map(drop)
    }
}
