//! The address of a node's subnet management agent (SMA), and asking many of them at once.

use futures::StreamExt;

use crate::model::fabric::{Fabric, Node, PortRef};
use crate::types::{DirectedRoute, Guid, Lid};

/// Enough to keep the client's window full while some nodes are silent.
const NODES_AT_ONCE: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub path: Path,
    /// The end port whose M_Key opens the agent. Zero while it is unknown who is there.
    pub port_guid: Guid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    Directed(DirectedRoute),
    Lid(Lid),
    /// By LID from our port `from` to the switch `via`, and directed from there.
    Mixed {
        from: Lid,
        via: Lid,
        route: DirectedRoute,
    },
}

impl Agent {
    pub fn new(route: DirectedRoute, port_guid: Guid) -> Self {
        Self { path: Path::Directed(route), port_guid }
    }

    pub fn of_switch(switch: &Node) -> Self {
        Self::new(switch.route, switch.end_port(0).guid)
    }

    /// None if no cable leads to the port.
    pub fn of_port(fabric: &Fabric, port: PortRef) -> Option<Self> {
        Some(Self::new(fabric.route_to(port)?, fabric[port.node].end_port(port.number).guid))
    }

    /// Whoever is at the end of `route`, as far as `fabric` knows.
    pub fn at_end_of(fabric: &Fabric, route: DirectedRoute) -> Self {
        let end = || {
            let start = (!fabric.is_empty()).then_some(fabric.local)?;
            let hop = |at: PortRef, &exit: &u8| fabric[at.node].ports.get(usize::from(exit))?.peer;
            route.ports().iter().try_fold(start, hop)
        };
        Self::new(route, end().map(|end| fabric[end.node].end_port(end.number).guid).unwrap_or_default())
    }
}

/// Works on many items at once. The results are in the items' order, whichever was answered first.
pub async fn each<I, O>(items: impl IntoIterator<Item = I>, work: impl AsyncFn(I) -> O) -> Vec<O> {
    let work = &work;
    let numbered = futures::stream::iter(items.into_iter().enumerate());
    let jobs = numbered.map(async move |(index, item)| (index, work(item).await));
    let mut results: Vec<(usize, O)> = jobs.buffer_unordered(NODES_AT_ONCE).collect().await;
    results.sort_by_cached_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
