//! The address of a node's subnet management agent (SMA), and asking many of them at once.

use std::sync::{Mutex, PoisonError};

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::model::fabric::{Fabric, Node, PortRef};
use crate::types::{DirectedRoute, Guid, Lid};

/// More than the client ever has in flight, so that its window stays full.
const NODES_AT_ONCE: usize = 128;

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
    each_with_limit(NODES_AT_ONCE, items, work).await
}

/// As [`each`], on at most `at_once` items at a time.
pub(super) async fn each_with_limit<I, O>(
    at_once: usize,
    items: impl IntoIterator<Item = I>,
    work: impl AsyncFn(I) -> O,
) -> Vec<O> {
    let items: Vec<I> = items.into_iter().collect();
    let worker_count = items.len().min(at_once);
    let results = Mutex::new(items.iter().map(|_| None).collect::<Vec<Option<O>>>());
    let to_do = Mutex::new(items.into_iter().enumerate());
    let next = || to_do.lock().unwrap_or_else(PoisonError::into_inner).next();
    // The future of a request takes kilobytes. A worker uses the same ones for item after item.
    let worker = async || {
        while let Some((index, item)) = next() {
            let result = work(item).await;
            results.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(result);
        }
    };
    (0..worker_count).map(|_| worker()).collect::<FuturesUnordered<_>>().collect::<()>().await;
    results.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
}
