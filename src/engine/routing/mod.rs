//! Unicast routes: computing, verifying, reading and writing the switches' forwarding tables.

mod graph;
mod levels;
mod rollout;
mod spread;
mod tables;
mod traffic;
mod transfer;
mod tree;
mod verify;

use super::fabric::Fabric;
use graph::Graph;
use levels::Levels;
pub use tables::Routes;
use traffic::Traffic;
pub use transfer::{Change, Programmed, changes, program, read};
pub use verify::{Cause, Lost, Overload, Verdict, verify};

/// Computed tables that must not be sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoutingError {
    #[error("the computed routes do not deliver LID {0} from every switch")]
    Lost(crate::wire::Lid),
    #[error("the computed routes have a credit loop")]
    CreditLoop,
}

/// Verified tables for a fabric whose switches hold `held`.
pub fn compute(fabric: &Fabric, held: &Routes) -> Result<Routes, RoutingError> {
    let graph = Graph::new(fabric);
    let made_for = Some(graph.fingerprint());
    if held.made_for == made_for {
        return Ok(held.clone());
    }
    if graph.switches.is_empty() {
        return Ok(Routes::default());
    }
    let mut routes = spread::spread(&graph, &Levels::new(&graph)).into_routes(&graph, held);
    check(&graph, &routes)?;
    routes.made_for = made_for;
    Ok(routes)
}

fn check(graph: &Graph, routes: &Routes) -> Result<(), RoutingError> {
    let (traffic, lost) =
        Traffic::survey(graph, &routes.rows(graph), |target, tree| tree.lost(graph, target).next().map(|_| target.lid));
    match (lost.first(), traffic.credit_loop(graph)) {
        (Some(&lid), _) => Err(RoutingError::Lost(lid)),
        (None, Some(_)) => Err(RoutingError::CreditLoop),
        (None, None) => Ok(()),
    }
}
