//! Another subnet manager that we wait for, and the evidence that it is gone.

use std::time::Duration;

use tokio::time::Instant;

use super::census::{Rank, named_master};
use crate::engine::driver::{Agent, Driver, ManagerInfo, Path};
use crate::model::fabric::{Fabric, Manager, PortRef};
use crate::model::standing::Departure;
use crate::types::{Guid, Lid, PortId, SmState};

#[derive(Clone)]
pub struct Leader {
    pub name: String,
    pub lid: Lid,
    /// None while it is hidden behind a node that does not answer, and known only by its LID.
    place: Option<Place>,
    /// What it last said of itself. None if it has never answered.
    pub last_answer: Option<(SmState, Rank)>,
    last_heard: Instant,
    /// How many nodes were in reach while it was.
    fabric_size: usize,
}

#[derive(Clone, Copy)]
struct Place {
    port: PortId,
    agent: Agent,
    /// The port that its cable leads to.
    far_end: Option<PortId>,
}

impl Leader {
    pub fn answering(fabric: &Fabric, manager: &Manager) -> Self {
        let leader = Self::at(fabric, fabric.find(manager.port), manager.lid);
        Self { last_answer: Some((manager.state, Rank::of(manager))), ..leader }
    }

    /// The master that the fabric's ports name, if it may be alive though it has not answered.
    pub fn presumed(fabric: &Fabric) -> Option<Self> {
        let lid = named_master(fabric)?;
        let port = fabric.port_at(lid);
        let has_answered = |port| fabric.managers.iter().any(|manager| manager.port == fabric.id(port));
        let may_live = match port {
            Some(port) => port != fabric.local && fabric[port].capabilities.runs_sm && !has_answered(port),
            None => fabric.unexplored_active_ports().next().is_some(),
        };
        may_live.then(|| Self::at(fabric, port, lid))
    }

    fn at(fabric: &Fabric, port: Option<PortRef>, lid: Lid) -> Self {
        Self {
            name: port.map_or_else(|| format!("the SM at LID {lid}"), |port| fabric.label(port)),
            lid,
            place: port.and_then(|port| place_of(fabric, port)),
            last_answer: None,
            last_heard: Instant::now(),
            fabric_size: fabric.nodes().len(),
        }
    }

    pub fn port_guid(&self) -> Option<Guid> {
        self.place.map(|place| place.agent.port_guid)
    }

    pub fn is(&self, manager: &Manager) -> bool {
        self.port_guid().map_or(self.lid == manager.lid, |guid| guid == manager.port_guid)
    }

    /// The nodes that would show whether it is gone: its own, and the one that its cable leads to.
    pub fn nodes(&self) -> Vec<Guid> {
        let ports = self.place.into_iter().flat_map(|place| [Some(place.port), place.far_end]);
        ports.flatten().map(|port| port.guid).collect()
    }

    /// By directed route where there is one.
    pub fn agent(&self) -> Agent {
        self.place.map_or(self.agent_by_lid(), |place| place.agent)
    }

    fn agent_by_lid(&self) -> Agent {
        Agent { path: Path::Lid(self.lid), port_guid: self.port_guid().unwrap_or_default() }
    }

    /// One try. An answer from another SM, which has come to be at the same address, is none.
    pub async fn ask(&self, driver: &Driver, timeout: Duration) -> Option<ManagerInfo> {
        self.ask_at(self.agent(), driver, timeout).await
    }

    /// A directed route breaks with any cable on it, while the master mends the routes to its LID.
    pub async fn ask_both_ways(&self, driver: &Driver, timeout: Duration) -> Option<ManagerInfo> {
        match self.ask(driver, timeout).await {
            None if self.place.is_some() && self.lid.is_assigned() => {
                self.ask_at(self.agent_by_lid(), driver, timeout).await
            }
            answer => answer,
        }
    }

    async fn ask_at(&self, agent: Agent, driver: &Driver, timeout: Duration) -> Option<ManagerInfo> {
        let info = driver.ask_manager(agent, Some(timeout)).await.ok()?;
        self.port_guid().is_none_or(|guid| guid == info.port_guid).then_some(info)
    }

    pub fn heard(&mut self, info: ManagerInfo) {
        self.last_answer = Some((info.state, Rank::new(info.priority, info.port_guid)));
        self.last_heard = Instant::now();
    }

    /// Takes the route that a new snapshot has to it.
    pub fn locate(&mut self, fabric: &Fabric) {
        if let Some(port) = self.port_in(fabric) {
            self.place = place_of(fabric, port);
        }
    }

    /// For one that has not answered in this sweep. None means that it may well be alive.
    pub fn departure(&self, fabric: &Fabric, timeout: Duration) -> Option<Departure> {
        let timed_out = self.last_heard.elapsed() >= timeout;
        self.evidence_of_death(fabric).or(timed_out.then_some(Departure::TimedOut))
    }

    pub fn evidence_of_death(&self, fabric: &Fabric) -> Option<Departure> {
        if let Some(port) = self.port_in(fabric) {
            // The kernel clears IsSM when the program that holds the issm device ends, however it ends.
            let has_exited = fabric[port].known && !fabric[port.node].stale && !fabric[port].capabilities.runs_sm;
            return has_exited.then_some(Departure::Exited);
        }
        let far_end = self.place.and_then(|place| fabric.find(place.far_end?));
        if far_end.is_some_and(|port| fabric[port].known && !fabric[port.node].stale && !fabric[port].is_up()) {
            return Some(Departure::LinkDown);
        }
        // Every link that could lead to it is down. If we see only a small part of the fabric, it is we who are cut off.
        let nothing_is_hidden = fabric.unexplored_active_ports().next().is_none();
        let we_have_most = fabric.nodes().len() * 2 > self.fabric_size;
        (nothing_is_hidden && we_have_most).then_some(Departure::CutOff)
    }

    fn port_in(&self, fabric: &Fabric) -> Option<PortRef> {
        let port = self.place.map_or(fabric.port_at(self.lid), |place| fabric.find(place.port))?;
        // An adapter may still be in reach by its other port.
        fabric.route_to(port).map(|_| port)
    }
}

fn place_of(fabric: &Fabric, port: PortRef) -> Option<Place> {
    let far_end = fabric[port].peer.map(|peer| fabric.id(peer));
    Some(Place { port: fabric.id(port), agent: Agent::of_port(fabric, port)?, far_end })
}
