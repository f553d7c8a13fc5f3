//! Verifies the very tables that will be sent, and relies on nothing that went into making them.

use super::graph::{Destination, Graph};
use super::ids::{SwitchId, count};
use super::load::Load;
use super::search::NoAllowedPath;
use super::survey::survey;
use super::tables::{BLOCK, Routes, entry_of, padded_block};
use crate::types::{Lid, PortNumber};

/// Why there are no tables to send. Each is a fault of the router, since any fabric can be routed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoutingError {
    #[error("the computed routes do not deliver LID {0} from every switch")]
    Lost(Lid),
    #[error("the computed routes have a credit loop")]
    CreditLoop,
}

impl From<NoAllowedPath> for RoutingError {
    fn from(_: NoAllowedPath) -> Self {
        Self::CreditLoop
    }
}

/// What following the routes to some LIDs has shown.
pub struct Followed {
    pub load: Load,
    /// Those that a switch with cables to them does not reach.
    lost: Vec<Lid>,
}

impl Followed {
    pub fn all(graph: &Graph, routes: &Routes) -> Self {
        Self::only(graph, routes, &graph.all_lids())
    }

    fn only(graph: &Graph, routes: &Routes, lids: &[Lid]) -> Self {
        let if_lost = |destination: &Destination, unreached: &[SwitchId]| {
            unreached.iter().any(|&switch| graph.is_cabled_to(switch, destination)).then_some(destination.lid)
        };
        let (load, lost) = survey(graph, &graph.rows(routes), lids, if_lost);
        Self { load, lost }
    }

    pub fn check(&self, graph: &Graph) -> Result<(), RoutingError> {
        if let Some(&lid) = self.lost.first() {
            return Err(RoutingError::Lost(lid));
        }
        if self.load.credit_loop(graph).is_some() {
            return Err(RoutingError::CreditLoop);
        }
        Ok(())
    }
}

/// Tables that have been followed on the same graph.
pub struct Earlier<'a> {
    pub rows: &'a [&'a [PortNumber]],
    pub load: &'a Load,
    /// The LIDs that some switch did not reach.
    pub broken: Vec<Lid>,
}

/// As checking all of `routes`, but follows only the LIDs that were broken or have changed, if that is proof enough.
pub fn check_changes(graph: &Graph, routes: &Routes, earlier: Earlier) -> Result<(), RoutingError> {
    let mut is_in_doubt = vec![false; graph.table_length().next_multiple_of(BLOCK)];
    for lid in earlier.broken {
        is_in_doubt[lid.index()] = true;
    }
    for (&old, new) in earlier.rows.iter().zip(graph.rows(routes)).filter(|&(&old, new)| !std::ptr::eq(old, new)) {
        for (block, in_doubt) in is_in_doubt.chunks_mut(BLOCK).enumerate() {
            if padded_block(old, block) != padded_block(new, block) {
                for (slot, is_in_doubt) in in_doubt.iter_mut().enumerate() {
                    let lid = Lid(count(block * BLOCK + slot));
                    *is_in_doubt |= entry_of(old, lid) != entry_of(new, lid);
                }
            }
        }
    }
    let mut lids = graph.all_lids();
    lids.retain(|lid| is_in_doubt[lid.index()]);

    // The sum also has the turns of routes that were moved. If it has no credit loop, the tables have none.
    let mut followed = Followed::only(graph, routes, &lids);
    followed.load.add_all(earlier.load);
    followed.check(graph).or_else(|_| Followed::all(graph, routes).check(graph))
}
