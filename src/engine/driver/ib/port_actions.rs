//! An operator's actions on a port, as InfiniBand's MADs.

use super::{InfiniBand, held};
use crate::engine::driver::port_actions::{LinkCommand, LinkCommandError, LinkEnd, LinkStatus};
use crate::transport::client::RequestError;
use crate::types::{DirectedRoute, Guid, Lid, PhysicalState, PortId, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::perf::{PortCounters, PortCountersExtended, capability};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::mad::{Class, ClassPortInfo, Method};

// A Set zeroes the counters whose bits are set in CounterSelect and CounterSelect2, and may only select those that the
// agent has. `perfquery --reset` in infiniband-diags makes its masks in the same way.
const ALL_CLASSIC: u16 = 0xffff;
const XMIT_WAIT: u8 = 1 << 0;
const QP1_DROPPED: u8 = 1 << 1;
const EXTENDED_DATA_AND_PACKETS: u16 = 0x0f;
const EXTENDED_WITH_CASTS: u16 = 0xff;
const ALL_EXTENDED_ERRORS: u32 = 0x3fff;

impl InfiniBand {
    pub async fn port_at_end_of(&self, route: DirectedRoute) -> Result<PortId, RequestError> {
        let node: NodeInfo = self.get(route, 0).await?;
        Ok(PortId { guid: node.node_guid, port: node.local_port })
    }

    pub async fn owner_of_lid(&self, lid: Lid) -> Result<Guid, RequestError> {
        let node: NodeInfo = self.client.get(lid, 0).await?;
        Ok(node.node_guid)
    }

    pub async fn link_status(&self, end: LinkEnd<'_>) -> Result<LinkStatus, RequestError> {
        let info: PortInfo = self.get(end.route, held::port_modifier(end.node, end.number)).await?;
        // On a switch only port 0 has the capability masks, which say which of the speed fields are valid.
        let masks = held::port_info(end.node.end_port(end.number));
        let has_trained = info.is_up() && info.physical_state == PhysicalState::LINK_UP;
        Ok(LinkStatus {
            state: info.state,
            physical_state: info.physical_state,
            is_up: info.is_up(),
            rate: has_trained.then(|| info.rate(&masks)),
        })
    }

    pub async fn command_link(&self, end: LinkEnd<'_>, command: LinkCommand) -> Result<(), LinkCommandError> {
        // A Set(PortInfo) writes every field, so it starts from what the port holds now.
        let modifier = held::port_modifier(end.node, end.number);
        let present: PortInfo = self.get(end.route, modifier).await.map_err(LinkCommandError::NotSent)?;
        let physical_state = match command {
            LinkCommand::Retrain => PhysicalState::POLLING,
            LinkCommand::Disable => PhysicalState::DISABLED,
        };
        let wanted = PortInfo { physical_state, ..present.unchanged() };

        let permit = self.guard.permit::<PortInfo>(Class::DIRECTED);
        let _permit = permit.map_err(|refusal| LinkCommandError::NotSent(refusal.into()))?;
        let answer = self.smp(end.route, modifier, Some(&wanted), Some(self.one_try(Class::DIRECTED))).await;
        answer.map(drop).map_err(LinkCommandError::Sent)
    }

    pub async fn clear_port_counters(&self, lid: Lid, port: PortNumber) -> Result<(), RequestError> {
        let agent = self.client.perf(lid, Method::GET, &ClassPortInfo::default(), None).await?;
        let has = |capability: u16| agent.capability_mask & capability != 0;

        let mut classic = PortCounters { port_select: port, counter_select: ALL_CLASSIC, ..PortCounters::default() };
        if has(capability::XMIT_WAIT) {
            classic.counter_select2 |= XMIT_WAIT;
        }
        if has(capability::QP1_DROPPED) {
            classic.counter_select2 |= QP1_DROPPED;
        }
        self.clear_selected(lid, &classic).await?;

        let counter_select = if has(capability::EXTENDED) {
            EXTENDED_WITH_CASTS
        } else if has(capability::EXTENDED_NO_IETF) {
            EXTENDED_DATA_AND_PACKETS
        } else {
            return Ok(());
        };
        let mut extended = PortCountersExtended { port_select: port, counter_select, ..Default::default() };
        if agent.capability_mask2 & capability::ADDITIONAL_EXTENDED != 0 {
            extended.counter_select2 = ALL_EXTENDED_ERRORS;
        }
        self.clear_selected(lid, &extended).await
    }

    async fn clear_selected<A: Attribute>(&self, lid: Lid, selection: &A) -> Result<(), RequestError> {
        let _permit = self.guard.permit::<A>(Class::PERF)?;
        self.client.perf(lid, Method::SET, selection, Some(self.one_try(Class::PERF))).await?;
        Ok(())
    }
}
