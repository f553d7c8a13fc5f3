//! What is wrong with the tables that the switches hold.

use super::graph::{Destination, Graph};
use super::load::Load;
use super::sink_tree::SinkTree;
use super::tables::{NO_ROUTE, entry_of};
use crate::types::PortNumber;

/// Routes are counted as pairs of a sender and a data LID.
pub struct Damage<'a> {
    /// The LIDs that some switch does not reach, by switch and port.
    pub broken: Vec<&'a Destination>,
    pub total_routes: u64,
    /// The routes that have no first entry, as to or from a newcomer.
    pub missing_routes: u64,
    /// Those that start but do not arrive. They may have been carrying traffic.
    pub cut_routes: u64,
}

/// The same for one LID.
struct BrokenLid<'a> {
    destination: &'a Destination,
    missing_routes: u64,
    cut_routes: u64,
}

impl<'a> Damage<'a> {
    /// Also counts the load of the routes that still arrive.
    pub fn survey(graph: &'a Graph, rows: &[&[PortNumber]]) -> (Self, Load) {
        let (load, broken_lids) =
            Load::survey(graph, rows, |destination, tree| inspect(graph, rows, destination, tree));
        let mut broken: Vec<&Destination> = broken_lids.iter().map(|lid| lid.destination).collect();
        broken.sort_by_key(|destination| (destination.egress.switch, destination.egress.port));
        let data_lids = graph.destinations().iter().filter(|destination| destination.carries_data()).count();
        let damage = Self {
            broken,
            total_routes: data_lids as u64 * u64::from(graph.sender_count()),
            missing_routes: broken_lids.iter().map(|lid| lid.missing_routes).sum(),
            cut_routes: broken_lids.iter().map(|lid| lid.cut_routes).sum(),
        };
        (damage, load)
    }

    /// Whether under a quarter of the routes work, which is no guide for the rest.
    pub fn is_beyond_repair(&self) -> bool {
        (self.missing_routes + self.cut_routes) * 4 > self.total_routes * 3
    }
}

fn inspect<'a>(
    graph: &Graph,
    rows: &[&[PortNumber]],
    destination: &'a Destination,
    tree: &SinkTree,
) -> Option<BrokenLid<'a>> {
    if tree.all_arrive() {
        return None;
    }
    let mut broken = BrokenLid { destination, missing_routes: 0, cut_routes: 0 };
    if destination.carries_data() {
        for from in tree.lost(graph, destination) {
            let senders = u64::from(graph.switches[from].senders);
            if entry_of(rows[from], destination.lid) == NO_ROUTE {
                broken.missing_routes += senders;
            } else {
                broken.cut_routes += senders;
            }
        }
    }
    Some(broken)
}
