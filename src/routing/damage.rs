//! What is wrong with the tables that the switches hold.

use super::detour;
use super::graph::{Destination, Graph};
use super::ids::SwitchId;
use super::load::Load;
use super::survey::survey;
use super::tables::{NO_ROUTE, entry_of};
use crate::types::PortNumber;

/// Routes are counted as pairs of a sender and a data LID.
pub struct Damage<'a> {
    /// By switch and port.
    pub broken: Vec<BrokenLid<'a>>,
    pub total_routes: u64,
    /// The routes that have no first entry, as to or from a newcomer.
    pub missing_routes: u64,
    /// Those that start but do not arrive. They may have been carrying traffic.
    pub cut_routes: u64,
}

/// A LID that some switch does not reach.
pub struct BrokenLid<'a> {
    pub destination: &'a Destination,
    /// Those switches, if detours may do for them.
    pub lost_nearby: Option<Vec<SwitchId>>,
    missing_routes: u64,
    cut_routes: u64,
}

impl<'a> Damage<'a> {
    /// Also counts the load of the routes that still arrive.
    pub fn survey(graph: &'a Graph, rows: &[&[PortNumber]]) -> (Self, Load) {
        let inspect = |destination, unreached: &[SwitchId]| Some(BrokenLid::new(graph, rows, destination, unreached));
        let (load, mut broken) = survey(graph, rows, &graph.all_lids(), inspect);
        broken.sort_by_key(|lid| (lid.destination.egress.switch, lid.destination.egress.port));
        let data_lids = graph.destinations().iter().filter(|destination| destination.carries_data()).count();
        let damage = Self {
            total_routes: data_lids as u64 * u64::from(graph.sender_count()),
            missing_routes: broken.iter().map(|lid| lid.missing_routes).sum(),
            cut_routes: broken.iter().map(|lid| lid.cut_routes).sum(),
            broken,
        };
        (damage, load)
    }

    /// Whether under a quarter of the routes work, which is no guide for the rest.
    pub fn is_beyond_repair(&self) -> bool {
        (self.missing_routes + self.cut_routes) * 4 > self.total_routes * 3
    }
}

impl<'a> BrokenLid<'a> {
    /// One of which it is not known where it is broken, if at all.
    pub fn anywhere(destination: &'a Destination) -> Self {
        Self { destination, lost_nearby: None, missing_routes: 0, cut_routes: 0 }
    }

    /// False if only management packets are lost.
    pub fn may_lose_data(&self, graph: &Graph) -> bool {
        let has_sender = |lost: &Vec<SwitchId>| lost.iter().any(|&switch| graph.has_senders(switch));
        self.destination.carries_data() && self.lost_nearby.as_ref().is_none_or(has_sender)
    }

    fn new(graph: &Graph, rows: &[&[PortNumber]], destination: &'a Destination, unreached: &[SwitchId]) -> Self {
        let lost_nearby = detour::suits(graph, rows, destination, unreached).then(|| unreached.to_vec());
        let mut broken = Self { lost_nearby, ..Self::anywhere(destination) };
        if destination.carries_data() {
            for &from in unreached.iter().filter(|&&from| graph.is_cabled_to(from, destination)) {
                let senders = u64::from(graph.switches[from].senders);
                if entry_of(rows[from], destination.lid) == NO_ROUTE {
                    broken.missing_routes += senders;
                } else {
                    broken.cut_routes += senders;
                }
            }
        }
        broken
    }
}
