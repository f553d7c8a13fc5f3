//! What is wrong with the tables that the switches hold.

use super::graph::{Graph, Target};
use super::tables::NO_ROUTE;
use super::traffic::Traffic;
use crate::types::PortNumber;

/// Routes are counted as pairs of a sender and a data LID.
pub struct Damage<'a> {
    /// The LIDs that some switch does not reach, by switch and port.
    pub broken: Vec<&'a Target>,
    pub routes: u64,
    /// The routes that have no first entry, as to or from a newcomer.
    pub missing: u64,
    /// Those that start but do not arrive. They may have been carrying traffic.
    pub cut: u64,
}

impl<'a> Damage<'a> {
    /// Also counts the routes that still arrive.
    pub fn survey(graph: &'a Graph, rows: &[&[PortNumber]]) -> (Self, Traffic) {
        let senders = |switch: u32| u64::from(graph.switches[switch as usize].senders);
        let (traffic, faults) = Traffic::survey(graph, rows, |target, tree| {
            let (mut missing, mut cut) = (0, 0);
            for from in tree.lost(graph, target).filter(|_| target.carries_data()) {
                match rows[from as usize].get(target.lid.index()) {
                    None | Some(&NO_ROUTE) => missing += senders(from),
                    Some(_) => cut += senders(from),
                }
            }
            (tree.order.len() < graph.len()).then_some((target, missing, cut))
        });
        let mut broken: Vec<&Target> = faults.iter().map(|fault| fault.0).collect();
        broken.sort_by_key(|target| (target.switch, target.port));
        let lids = graph.targets.iter().filter(|target| target.carries_data()).count() as u64;
        let routes = lids * (0..graph.len() as u32).map(senders).sum::<u64>();
        let (missing, cut) = faults.iter().fold((0, 0), |sums, fault| (sums.0 + fault.1, sums.1 + fault.2));
        (Self { broken, routes, missing, cut }, traffic)
    }

    /// Whether so little is left that it is no guide for the rest.
    pub fn is_ruin(&self) -> bool {
        (self.missing + self.cut) * 4 > self.routes * 3
    }
}
