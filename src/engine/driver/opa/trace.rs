//! The SMPs of a trace.

use super::{OmniPath, forwarding, readings};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::trace::{Forwarding, LivePort};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Lid, PKey};
use crate::wire::opa::port_info::PortInfo;
use crate::wire::opa::smp::SwitchInfo;
use crate::wire::opa::tables::{LinearForwardingTable, NO_ROUTE};

impl OmniPath {
    pub async fn live_port(&self, fabric: &Fabric, port: PortRef) -> Option<LivePort> {
        let info: PortInfo =
            self.get_from(Agent::of_port(fabric, port)?, PortInfo::modifier(port.number, 1)).await.ok()?;
        // A switch's external port shows its neighbour's LID.
        let is_external = fabric[port.node].is_switch() && port.number != 0;
        let lid = if is_external { Lid::NONE } else { readings::unicast_or_none(info.lid) };
        Some(LivePort { lid, state: info.states.state })
    }

    pub async fn live_forwarding(&self, fabric: &Fabric, switch: PortRef, lid: Lid) -> Option<Forwarding> {
        let agent = Agent::of_port(fabric, switch)?;
        // A switch drops what is above LinearFDBTop, whatever its table holds there.
        let info: SwitchInfo = self.get_from(agent, 0).await.ok()?;
        if lid > info.linear_top {
            return Some(Forwarding::NoRoute);
        }
        let modifier = forwarding::modifier(lid.index() / LinearForwardingTable::LIDS, 1);
        let table: LinearForwardingTable = self.get_from(agent, modifier).await.ok()?;
        Some(match table.ports[lid.index() % LinearForwardingTable::LIDS] {
            NO_ROUTE => Forwarding::NoRoute,
            port => Forwarding::ToPort(port),
        })
    }

    /// Less the management partition, in which no application may send.
    pub async fn live_pkeys(&self, fabric: &Fabric, port: PortRef) -> Option<Vec<PKey>> {
        let node = &fabric[port.node];
        let number = node.end_port(port.number).number;
        let mut keys =
            self.read_pkey_table(Agent::of_port(fabric, port)?, node, number, node.pkey_capacity.into()).await.ok()?;
        keys.retain(|key| key.base() != 0 && (node.is_switch() || key.base() != PKey::DEFAULT.base()));
        Some(keys)
    }
}
