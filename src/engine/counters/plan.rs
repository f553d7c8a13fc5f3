//! Which agents to ask for which ports.

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::{Record, Store};
use crate::api::counters::Freshness;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Guid, Lid, PortId, PortNumber};

/// The counters of a node that has left the fabric are kept this long, in case it returns.
const REMEMBERED: Duration = Duration::from_secs(86_400);

/// The ports to read from one agent. A switch has one agent; an adapter has one for each port.
#[derive(Clone, Debug)]
pub struct Visit {
    /// The port that holds the LID.
    pub agent: PortId,
    pub lid: Lid,
    pub ports: Vec<PortNumber>,
}

#[derive(Default)]
pub struct Plan {
    /// The longest first, so that a round does not end on a lone switch.
    pub visits: Vec<Visit>,
    /// Ports that have counters on record and cannot be asked now.
    pub unreachable: Vec<PortId>,
    /// Nodes that left long ago.
    pub forgotten: Vec<Guid>,
}

pub fn has_cable(port: &Port) -> bool {
    port.peer.is_some() || port.lost.is_some()
}

/// Where the agent for a port is, if packets can reach it.
pub fn agent_of(fabric: &Fabric, port: PortRef) -> Option<(PortId, Lid)> {
    let node = &fabric[port.node];
    let end = PortRef::new(port.node, node.end_port(port.number).number);
    let lid = fabric[end].lid;
    // A reply carries no GUID, so a LID that another port also claims could yield that one's counters.
    let reachable = fabric.port_at(lid) == Some(end) && (node.is_switch() || fabric[end].is_active());
    reachable.then(|| (fabric.id(end), lid))
}

impl Plan {
    /// Every port that has or had a cable, and with `empty_too` the other ports of switches.
    pub fn whole(fabric: &Fabric, store: &Store, empty_too: bool, now: SystemTime) -> Self {
        let wanted = |at: PortRef| has_cable(&fabric[at]) || empty_too && at.number != 0;
        let mut plan = Self::of(fabric, fabric.ports().filter(|&(at, _)| wanted(at)).map(|(at, _)| fabric.id(at)));
        plan.unreachable.clear();
        for guid in store.guids() {
            let recent = |read: SystemTime| read + REMEMBERED > now;
            if fabric.node_id(guid).is_none() && !store.of_node(guid).any(|(_, port)| port.read_at.is_some_and(recent))
            {
                plan.forgotten.push(guid);
                continue;
            }
            let asked = |port| fabric.find(port).and_then(|at| agent_of(fabric, at)).is_some();
            let settled = |record: &Record| record.freshness == Freshness::Stale && record.misses == 0;
            let lapsed = store.of_node(guid).filter(|&(port, record)| !settled(record) && !asked(port));
            plan.unreachable.extend(lapsed.map(|(port, _)| port));
        }
        plan
    }

    pub fn of(fabric: &Fabric, ports: impl IntoIterator<Item = PortId>) -> Self {
        let (mut plan, mut places) = (Self::default(), FxHashMap::default());
        for port in ports {
            let Some((agent, lid)) = fabric.find(port).and_then(|at| agent_of(fabric, at)) else {
                plan.unreachable.push(port);
                continue;
            };
            let place = *places.entry(agent).or_insert_with(|| {
                plan.visits.push(Visit { agent, lid, ports: Vec::new() });
                plan.visits.len() - 1
            });
            plan.visits[place].ports.push(port.port);
        }
        plan.visits.sort_by_key(|visit| std::cmp::Reverse(visit.ports.len()));
        plan
    }
}
