//! Sends a sweep's Sets, or in a dry run only lists them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::engine::driver::{Agent, Driver, Path};
use crate::engine::journal::Journal;
use crate::model::fabric::{DeviceError, Fabric, MKeyState, NodeId, PortRef};
use crate::model::sweep::ChangeKind;
use crate::routing::Routes;
use crate::types::DirectedRoute;

/// The ports at which a stage has failed.
pub type Failures = Vec<(PortRef, DeviceError)>;

/// A Set that a dry run leaves unsent, with the answer that it would get.
pub struct Planned<T> {
    pub description: String,
    pub kinds: Vec<ChangeKind>,
    pub outcome: T,
}

pub struct Setter<'a> {
    pub driver: &'a Driver,
    pub journal: &'a Journal,
    pub dry_run: bool,
    /// The tables in force, if LID routing is to be used as far as they allow.
    by_lid: Option<Routes>,
    /// Whether LID routing to each switch and back works, once that has been looked at.
    reachable_by_lid: RefCell<FxHashMap<NodeId, bool>>,
}

impl<'a> Setter<'a> {
    pub fn new(driver: &'a Driver, journal: &'a Journal, dry_run: bool) -> Self {
        Self { driver, journal, dry_run, by_lid: None, reachable_by_lid: RefCell::default() }
    }

    pub fn route_by_lid(&mut self, routes: Option<Routes>) {
        self.by_lid = routes;
        self.reachable_by_lid.take();
    }

    /// Runs `send` on the port's agent. In a dry run it lists the change that `preview` describes instead, and returns
    /// the outcome that it predicts.
    pub async fn set<T>(
        &self,
        fabric: &Fabric,
        port: PortRef,
        send: impl AsyncFn(Agent) -> Result<T, DeviceError>,
        preview: impl FnOnce() -> Planned<T>,
    ) -> Result<T, DeviceError> {
        // It would drop the Set, count a violation, and cost us every timeout.
        if fabric[port.node].end_port(port.number).m_key == MKeyState::Locked {
            return Err(DeviceError::Locked);
        }
        if self.dry_run {
            let Planned { description, kinds, outcome } = preview();
            self.journal.would(fabric.id(port), description, kinds);
            return Ok(outcome);
        }
        let agent = agent(fabric, port)?;
        if let Some((via, path)) = self.shortcut(fabric, agent.path) {
            match send(Agent { path, ..agent }).await {
                Err(DeviceError::NoAnswer) => self.reachable_by_lid.borrow_mut().insert(via, false),
                answer => return answer,
            };
        }
        send(agent).await
    }

    /// By LID to the last switch on a directed route that can be reached so, and directed from there.
    fn shortcut(&self, fabric: &Fabric, path: Path) -> Option<(NodeId, Path)> {
        let routes = self.by_lid.as_ref()?;
        let Path::Directed(route) = path else { return None };
        let mut nodes = vec![fabric.local.node];
        for &number in route.ports() {
            nodes.push(fabric[PortRef::new(*nodes.last()?, number)].peer?.node);
        }
        let hops = (1..nodes.len()).rev().find(|&hops| self.is_reachable_by_lid(fabric, routes, nodes[hops]))?;
        let switch = nodes[hops];
        let via = fabric[switch].ports[0].lid;
        let path = match &route.ports()[hops..] {
            [] => Path::Lid(via),
            rest => Path::Mixed { from: fabric[fabric.local].lid, via, route: DirectedRoute::new(rest)? },
        };
        Some((switch, path))
    }

    fn is_reachable_by_lid(&self, fabric: &Fabric, routes: &Routes, node: NodeId) -> bool {
        let port0 = PortRef::new(node, 0);
        let both_ways = || leads(fabric, routes, fabric.local, port0) && leads(fabric, routes, port0, fabric.local);
        fabric[node].is_switch() && *self.reachable_by_lid.borrow_mut().entry(node).or_insert_with(both_ways)
    }
}

/// A port that no cable leads to cannot answer.
pub fn agent(fabric: &Fabric, port: PortRef) -> Result<Agent, DeviceError> {
    Agent::of_port(fabric, port).ok_or(DeviceError::NoAnswer)
}

/// Whether the tables carry a packet from one end port to another, which holds the LID that it is meant to.
fn leads(fabric: &Fabric, routes: &Routes, from: PortRef, to: PortRef) -> bool {
    let lid = fabric[to].lid;
    if lid != fabric[to].setup.lid {
        return false;
    }
    let next_hop = |here: PortRef| match routes.port(fabric[here.node].guid, lid)? {
        0 => Some(PortRef::new(here.node, 0)),
        exit => fabric[here.node].ports.get(usize::from(exit))?.peer,
    };
    let first = if from.number == 0 { Some(from) } else { fabric[from].peer };
    std::iter::successors(first, |&here| next_hop(here)).take(DirectedRoute::MAX_HOPS + 1).any(|here| here == to)
}
