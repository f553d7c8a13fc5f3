//! Finds the subnet managers of a fabric.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::engine::driver::{Agent, Driver, ManagerInfo, each};
use crate::model::fabric::{Fabric, Manager, PortRef};
use crate::types::{Guid, Key, Lid};

/// The standard's order: the highest priority wins, then the lowest GUID.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u8, Reverse<Guid>);

impl Rank {
    pub fn new(priority: u8, port_guid: Guid) -> Self {
        Self(priority, Reverse(port_guid))
    }

    pub fn of(manager: &Manager) -> Self {
        Self::new(manager.priority, manager.port_guid)
    }
}

/// How to take a census.
#[derive(Clone, Copy)]
pub struct Census {
    /// Without one, no other manager's key counts as foreign.
    pub our_sm_key: Option<Key>,
    /// The SM on our own port is we ourselves, and need not be asked.
    pub local_is_us: bool,
}

/// Fills in `fabric.managers` by asking every port that says it runs an SM.
pub async fn take_census(driver: &Driver, fabric: &mut Fabric, census: Census) {
    let marked = fabric.end_ports().filter(|(_, port)| port.capabilities.runs_sm).map(|(at, _)| at);
    let others: Vec<PortRef> = marked.filter(|&port| port != fabric.local || !census.local_is_us).collect();
    let answers = each(&others, async |&port| driver.ask_manager(Agent::of_port(fabric, port)?, None).await.ok()).await;

    let mut managers = Vec::new();
    fabric.foreign_managers.clear();
    for (&port, answer) in others.iter().zip(answers) {
        if let Some(info) = answer {
            if info.is_foreign {
                fabric.foreign_managers.push(fabric.id(port));
            }
            let foreign_key = census.our_sm_key.is_some_and(|key| key != info.sm_key) && !info.is_foreign;
            managers.push(Manager { foreign_key, ..manager_at(fabric, port, info) });
        }
    }
    fabric.managers = managers;
}

pub fn manager_at(fabric: &Fabric, port: PortRef, info: ManagerInfo) -> Manager {
    Manager {
        port: fabric.id(port),
        port_guid: fabric[port].guid,
        lid: fabric[port].lid,
        priority: info.priority,
        state: info.state,
        activity: info.activity,
        foreign_key: false,
    }
}

/// The LID that most Active ports have been given as their master's.
pub fn named_master(fabric: &Fabric) -> Option<Lid> {
    let mut votes = FxHashMap::<Lid, usize>::default();
    for (_, port) in fabric.end_ports().filter(|(_, port)| port.is_active() && port.setup.sm_lid.is_assigned()) {
        *votes.entry(port.setup.sm_lid).or_default() += 1;
    }
    votes.into_iter().max_by_key(|&(lid, votes)| (votes, lid)).map(|(lid, _)| lid)
}
