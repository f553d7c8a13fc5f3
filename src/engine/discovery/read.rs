//! Reads the attributes of one node.

use crate::engine::agents::Agents;
use crate::model::fabric::Node;
use crate::transport::client::RequestError;
use crate::types::{DirectedRoute, Lid, PortNumber, Speed};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{MellanoxPortInfo, NodeDescription, NodeInfo, SwitchInfo};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The ports, if the switch says that one has changed state.
    IfChanged,
    Ports,
    /// The ports and the description.
    Everything,
}

struct Port {
    info: PortInfo,
    fdr10: MellanoxPortInfo,
}

pub struct Switch {
    info: SwitchInfo,
    description: Option<NodeDescription>,
    /// From port 0 on, or none.
    ports: Vec<Result<Port, RequestError>>,
}

/// A port of an adapter or router.
pub struct EndPort {
    number: PortNumber,
    description: Option<NodeDescription>,
    port: Port,
}

pub async fn switch(
    agents: &Agents<'_>,
    node: &Node,
    depth: Depth,
    clear_change: bool,
) -> Result<Switch, RequestError> {
    let route = node.route;
    let mut info: SwitchInfo = agents.get(route, 0).await?;
    // Some switches boot with a top beyond the unicast LIDs, which stands for an empty table.
    if !info.linear_top.is_unicast() {
        info.linear_top = Lid::NONE;
    }
    if depth == Depth::IfChanged && !info.port_state_change {
        return Ok(Switch { info, description: None, ports: Vec::new() });
    }
    // The flag is cleared before the ports are read, so that a change in between sets it again.
    if clear_change && info.port_state_change {
        info = agents.set(route, 0, &info).await.unwrap_or(info);
    }
    let description = if depth == Depth::Everything { Some(agents.get(route, 0).await?) } else { None };
    let port0: PortInfo = agents.get(route, 0).await?;
    let mut ports = Vec::with_capacity(node.ports.len());
    ports.push(Ok(Port { info: port0, fdr10: MellanoxPortInfo::default() }));
    for number in 1..=node.info.num_ports {
        ports.push(match agents.get(route, PortInfo::modifier(number, Some(&port0))).await {
            Ok(info) => Ok(with_fdr10(agents, route, &node.info, number, info, &port0).await),
            Err(why) => Err(why),
        });
    }
    Ok(Switch { info, description, ports })
}

/// Reads the port that `node` was read through. `extended` says that it is known to run an extended speed.
pub async fn end_port(
    agents: &Agents<'_>,
    route: DirectedRoute,
    node: &NodeInfo,
    describe: bool,
    extended: bool,
) -> Result<EndPort, RequestError> {
    let number = node.local_port;
    let description = if describe { Some(agents.get(route, 0).await?) } else { None };
    let with_extended = u32::from(number) | PortInfo::KNOWS_EXTENDED_SPEEDS;
    let mut info: PortInfo = agents.get(route, if extended { with_extended } else { number.into() }).await?;
    if !extended && info.has(capability::EXTENDED_SPEEDS) {
        info = agents.get(route, with_extended).await?;
    }
    Ok(EndPort { number, description, port: with_fdr10(agents, route, node, number, info, &info).await })
}

async fn with_fdr10(
    agents: &Agents<'_>,
    route: DirectedRoute,
    node: &NodeInfo,
    number: PortNumber,
    info: PortInfo,
    masks: &PortInfo,
) -> Port {
    let could_be = info.is_up() && info.rate(masks).speed == Speed::Qdr && node.has_mellanox_port_info();
    // A device that lacks the attribute runs plain QDR.
    let fdr10 = if could_be { agents.get(route, number.into()).await.ok() } else { None };
    Port { info, fdr10: fdr10.unwrap_or_default() }
}

impl Port {
    fn apply(self, node: &mut Node, number: PortNumber) {
        let Some(port) = node.ports.get_mut(usize::from(number)) else { return };
        port.rate = None;
        // A link that has bounced may belong to a node that has rebooted.
        port.pkeys.take_if(|_| self.info.state != port.state || self.info.lid != port.info.lid);
        node.set_port_info(number, self.info);
        let port = &mut node.ports[usize::from(number)];
        port.abilities = port.abilities.with_fdr10(self.fdr10.speed_enabled & self.fdr10.speed_supported & 1 != 0);
        if self.fdr10.speed_active & 1 != 0 {
            port.mark_fdr10();
        }
    }
}

impl Switch {
    /// Returns the ports that could not be read.
    pub fn apply(self, node: &mut Node) -> Vec<(PortNumber, RequestError)> {
        node.set_switch_info(self.info);
        if let Some(description) = self.description {
            node.describe(description);
        }
        let ports = (0..=PortNumber::MAX).zip(self.ports);
        ports.filter_map(|(number, port)| Some((number, port.map(|port| port.apply(node, number)).err()?))).collect()
    }
}

impl EndPort {
    pub fn apply(self, node: &mut Node) {
        if let Some(description) = self.description {
            node.describe(description);
        }
        self.port.apply(node, self.number);
    }
}
