//! Sends a sweep's Sets, or in a dry run only lists them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::engine::agents::Agents;
use crate::engine::sweep::Journal;
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::routing::Routes;
use crate::transport::client::RequestError;
use crate::types::DirectedRoute;
use crate::wire::Attribute;
use crate::wire::ib::smp::Target;

pub struct Setter<'a> {
    pub agents: &'a Agents<'a>,
    pub journal: &'a Journal<'a>,
    pub dry_run: bool,
    /// The tables in force, if LID routing is to be used as far as they allow.
    by_lid: Option<Routes>,
    /// Whether LID routing to each switch and back works, once that has been looked at.
    reachable: RefCell<FxHashMap<NodeId, bool>>,
}

impl<'a> Setter<'a> {
    pub fn new(agents: &'a Agents<'a>, journal: &'a Journal<'a>, dry_run: bool) -> Self {
        Self { agents, journal, dry_run, by_lid: None, reachable: RefCell::default() }
    }

    pub fn route_by_lid(&mut self, routes: Option<Routes>) {
        self.by_lid = routes;
        self.reachable.take();
    }

    pub async fn get<A: Attribute>(&self, fabric: &Fabric, port: PortRef, modifier: u32) -> Result<A, RequestError> {
        self.agents.get(fabric.route_to(port).ok_or(RequestError::TimedOut)?, modifier).await
    }

    /// Returns what the device holds afterwards, which in a dry run is `value`. `change` describes it for people.
    pub async fn set<A: Attribute + Copy>(
        &self,
        fabric: &Fabric,
        port: PortRef,
        modifier: u32,
        value: &A,
        change: impl FnOnce() -> String,
    ) -> Result<A, RequestError> {
        if self.dry_run {
            self.journal.would(fabric.id(port), change());
            return Ok(*value);
        }
        let route = fabric.route_to(port).ok_or(RequestError::TimedOut)?;
        if let Some((via, target)) = self.shortcut(fabric, route) {
            match self.agents.set(target, modifier, value).await {
                Err(RequestError::TimedOut) => self.reachable.borrow_mut().insert(via, false),
                answer => return answer,
            };
        }
        self.agents.set(route, modifier, value).await
    }

    /// By LID to the last switch on `route` that can be reached so, and directed from there.
    fn shortcut(&self, fabric: &Fabric, route: DirectedRoute) -> Option<(NodeId, Target)> {
        let routes = self.by_lid.as_ref()?;
        let mut nodes = vec![fabric.local.node];
        for &number in route.ports() {
            nodes.push(fabric[PortRef::new(*nodes.last()?, number)].peer?.node);
        }
        let reachable = |node: NodeId| {
            let port0 = PortRef::new(node, 0);
            let both_ways = || leads(fabric, routes, fabric.local, port0) && leads(fabric, routes, port0, fabric.local);
            fabric[node].is_switch() && *self.reachable.borrow_mut().entry(node).or_insert_with(both_ways)
        };
        let hops = (1..nodes.len()).rev().find(|&hops| reachable(nodes[hops]))?;
        let (from, via) = (fabric[fabric.local].lid, fabric[nodes[hops]].ports[0].lid);
        let rest = DirectedRoute::new(&route.ports()[hops..])?;
        Some((
            nodes[hops],
            if rest.ports().is_empty() { Target::Lid(via) } else { Target::Mixed { from, via, route: rest } },
        ))
    }
}

/// Whether the tables carry a packet from one end port to another, which holds the LID that it is meant to.
fn leads(fabric: &Fabric, routes: &Routes, from: PortRef, to: PortRef) -> bool {
    let lid = fabric[to].lid;
    let mut at = if from.number == 0 { Some(from) } else { fabric[from].peer };
    for _ in 0..=DirectedRoute::MAX_HOPS {
        let Some(here) = at.filter(|_| lid == fabric[to].info.lid) else { return false };
        if here == to {
            return true;
        }
        let exit =
            routes.port(fabric[here.node].guid, lid).and_then(|port| fabric[here.node].ports.get(usize::from(port)));
        at = exit.and_then(|exit| if exit.number == 0 { Some(PortRef::new(here.node, 0)) } else { exit.peer });
    }
    false
}
