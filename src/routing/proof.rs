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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fabric::{Fabric, Node, NodeId, Port, PortRef};
    use crate::types::{Guid, NodeType};

    const TO_HOST: PortNumber = 1;
    const RIGHT: PortNumber = 2;
    const LEFT: PortNumber = 3;

    /// Four switches in a ring, with no LIDs of their own. The host of switch n has LID n + 1.
    fn ring() -> Graph {
        let port = |number, node: usize, peer| {
            let peer = Some(PortRef::new(NodeId::new(node), peer));
            Port { number, peer, ..Port::default() }
        };
        let node = |n: usize, kind, ports| Node { guid: Guid(n as u64 + 1), kind, ports, ..Node::default() };
        let switches = (0..4).map(|n| {
            let right = port(RIGHT, (n + 1) % 4, LEFT);
            let left = port(LEFT, (n + 3) % 4, RIGHT);
            node(n, NodeType::SWITCH, vec![Port::default(), port(TO_HOST, n + 4, 1), right, left])
        });
        let hosts = (0..4).map(|n| {
            let own = Port { lid: Lid(count(n + 1)), ..port(1, n, TO_HOST) };
            node(n + 4, NodeType::CA, vec![Port::default(), own])
        });
        Graph::new(&Fabric::new(switches.chain(hosts).collect(), PortRef::new(NodeId::new(4), 1)))
    }

    /// Routes that never use the cable from the last switch to the first, but for `changes`.
    fn along_the_line(changes: &[(usize, usize, PortNumber)]) -> Routes {
        let mut routes = Routes::default();
        for switch in 0..4 {
            let mut table = [u8::MAX, LEFT, LEFT, LEFT, LEFT];
            table[switch + 1] = TO_HOST;
            table[switch + 2..].fill(RIGHT);
            for &(_, lid, port) in changes.iter().filter(|change| change.0 == switch) {
                table[lid] = port;
            }
            routes.insert(Guid(switch as u64 + 1), table);
        }
        routes
    }

    fn check(before: &Routes, after: &Routes) -> Result<(), RoutingError> {
        let graph = ring();
        let Followed { load, lost } = Followed::all(&graph, before);
        check_changes(&graph, after, Earlier { rows: &graph.rows(before), load: &load, broken: lost })
    }

    #[test]
    fn a_route_that_a_change_breaks_or_leaves_broken_is_found() {
        let sound = along_the_line(&[]);
        let circling = along_the_line(&[(1, 4, LEFT)]);
        assert_eq!(check(&circling, &sound), Ok(()));
        assert_eq!(check(&sound, &circling), Err(RoutingError::Lost(Lid(4))));
        assert_eq!(check(&circling, &circling), Err(RoutingError::Lost(Lid(4))));
    }

    #[test]
    fn a_credit_loop_through_changed_and_unchanged_routes_is_found() {
        let to_first = [(2, 1, RIGHT), (3, 1, RIGHT)];
        let to_second = (3, 2, RIGHT);
        let before = along_the_line(&to_first);
        let closed = along_the_line(&[to_first[0], to_first[1], to_second]);
        assert_eq!(check(&before, &closed), Err(RoutingError::CreditLoop));
        // The old routes and the new would close the loop together, but the new alone do not.
        assert_eq!(check(&before, &along_the_line(&[to_second])), Ok(()));
    }
}
