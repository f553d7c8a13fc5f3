//! Which agents to ask for which ports.

use std::cmp::Reverse;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::store::Store;
use super::timeline::Moment;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Guid, Lid, PortId, PortNumber};

/// The counters of a node that has left the fabric are kept this long, in case it returns.
const KEEP_DEPARTED: Duration = Duration::from_secs(86_400);

/// Which ports a pass over the whole fabric reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Those that have or had a cable.
    Cabled,
    /// Also the empty ones. A link that flaps may have been down just when the sweep passed.
    AllPorts,
}

/// Where a performance agent is. A switch has one; an adapter has one for each port.
#[derive(Clone, Copy, Debug)]
pub struct AgentAddress {
    /// The port that holds the LID.
    pub port: PortId,
    pub lid: Lid,
}

/// The ports to read from one agent.
#[derive(Clone, Debug)]
pub struct Visit {
    pub agent: AgentAddress,
    pub ports: Vec<PortNumber>,
}

#[derive(Default)]
pub struct Plan {
    /// The longest first, so that a round does not end on a lone switch.
    pub visits: Vec<Visit>,
    /// Ports that cannot be asked now.
    pub unreachable: Vec<PortId>,
    /// Nodes that left long ago.
    pub forgotten: Vec<Guid>,
}

pub fn has_cable(port: &Port) -> bool {
    port.peer.is_some() || port.lost.is_some()
}

/// The agent for a port, if packets can reach it.
pub fn agent_of(fabric: &Fabric, port: PortId) -> Option<AgentAddress> {
    let at = fabric.find(port)?;
    let node = &fabric[at.node];
    let end_port = PortRef::new(at.node, node.end_port(at.number).number);
    let lid = fabric[end_port].lid;
    // A reply carries no GUID, so a LID that another port also claims could yield that one's counters.
    let owns_lid = fabric.port_at(lid) == Some(end_port);
    let takes_packets = node.is_switch() || fabric[end_port].is_active();
    (owns_lid && takes_packets).then(|| AgentAddress { port: fabric.id(end_port), lid })
}

impl Plan {
    pub fn for_fabric(fabric: &Fabric, store: &Store, coverage: Coverage, now: Moment) -> Self {
        let is_covered = |port: &Port| has_cable(port) || (coverage == Coverage::AllPorts && port.number != 0);
        let ports = fabric.ports().filter(|(_, port)| is_covered(port)).map(|(at, _)| fabric.id(at));
        let mut plan = Self { visits: Self::for_ports(fabric, ports).visits, ..Self::default() };
        for guid in store.guids() {
            if fabric.node_id(guid).is_none() && !was_read_since(store, guid, now - KEEP_DEPARTED) {
                plan.forgotten.push(guid);
                continue;
            }
            for (port, record) in store.of_node(guid) {
                let is_marked_unreachable = record.is_stale() && record.misses == 0;
                if !is_marked_unreachable && agent_of(fabric, port).is_none() {
                    plan.unreachable.push(port);
                }
            }
        }
        plan
    }

    pub fn for_ports(fabric: &Fabric, ports: impl IntoIterator<Item = PortId>) -> Self {
        let mut plan = Self::default();
        let mut visit_of_agent = FxHashMap::default();
        for port in ports {
            let Some(agent) = agent_of(fabric, port) else {
                plan.unreachable.push(port);
                continue;
            };
            let index = *visit_of_agent.entry(agent.port).or_insert_with(|| {
                plan.visits.push(Visit { agent, ports: Vec::new() });
                plan.visits.len() - 1
            });
            plan.visits[index].ports.push(port.port);
        }
        plan.visits.sort_by_key(|visit| Reverse(visit.ports.len()));
        plan
    }
}

fn was_read_since(store: &Store, node: Guid, since: Moment) -> bool {
    store.of_node(node).any(|(_, record)| record.read_at.is_some_and(|read_at| read_at > since))
}
