//! Judges tables the slow and obvious way, packet by packet. It shares no code with the router, and its figures are
//! those of `tests/tools/simlab.py`.

use std::collections::{BTreeMap, BTreeSet};

use fabtop::model::fabric::{Fabric, NodeId, PortRef};
use fabtop::routing::Routes;
use fabtop::types::Lid;

#[derive(Debug, PartialEq)]
pub struct Figures {
    /// Pairs of a switch and a LID whose packets never arrive.
    pub lost: usize,
    /// Left out of those: from a switch without end ports to a switch.
    pub lost_between_spines: usize,
    pub credit_loop: bool,
    /// Routes between end ports on the busiest channel between switches.
    pub max_load: usize,
    /// The mean share of line rate over random pairings of the end ports.
    pub bandwidth: f64,
}

impl Figures {
    pub fn is_sound(&self) -> bool {
        self.lost + self.lost_between_spines == 0 && !self.credit_loop
    }
}

/// The exit ports between switches on the way to `lid`, or None if the packet is lost.
pub fn walk(fabric: &Fabric, routes: &Routes, mut at: NodeId, lid: Lid) -> Option<Vec<PortRef>> {
    let goal = fabric.port_at(lid)?;
    let mut path = Vec::new();
    while path.len() <= fabric.counts().switches {
        let exit = PortRef::new(at, routes.port(fabric[at].guid, lid)?);
        if exit == goal {
            return Some(path);
        }
        fabric[at].ports.get(usize::from(exit.number))?;
        let peer = fabric.routable_peer(exit)?;
        if !fabric[peer.node].is_switch() {
            return (peer == goal).then_some(path);
        }
        path.push(exit);
        at = peer.node;
    }
    None
}

/// The end ports that are cabled to a switch, each with that switch.
pub fn adapters(fabric: &Fabric) -> Vec<(NodeId, Lid)> {
    fabric.end_ports().filter_map(|(at, port)| Some((leaf(fabric, at)?, port.lid))).collect()
}

fn leaf(fabric: &Fabric, at: PortRef) -> Option<NodeId> {
    fabric.routable_peer(at).map(|peer| peer.node).filter(|&node| fabric[node].is_switch())
}

pub fn judge(fabric: &Fabric, routes: &Routes, pairings: usize) -> Figures {
    let mut senders = BTreeMap::<NodeId, usize>::new();
    for (leaf, _) in adapters(fabric) {
        *senders.entry(leaf).or_default() += 1;
    }
    let mut lost = 0;
    let mut lost_between_spines = 0;
    let mut loads = BTreeMap::<PortRef, usize>::new();
    let mut turns = BTreeSet::new();
    for (at, port) in fabric.end_ports().filter(|&(at, _)| at.number == 0 || leaf(fabric, at).is_some()) {
        let is_switch = at.number == 0;
        for lid in port.lid.range(port.lmc) {
            for (from, _) in fabric.switches() {
                match (walk(fabric, routes, from, lid), senders.get(&from)) {
                    (None, None) if is_switch => lost_between_spines += 1,
                    (None, _) => lost += 1,
                    (Some(path), Some(count)) if !is_switch => {
                        path.iter().for_each(|&exit| *loads.entry(exit).or_default() += count);
                        turns.extend(path.windows(2).map(|turn| (turn[0], turn[1])));
                    }
                    _ => {}
                }
            }
        }
    }
    Figures {
        lost,
        lost_between_spines,
        credit_loop: has_ring(turns),
        max_load: loads.into_values().max().unwrap_or(0),
        bandwidth: bandwidth(fabric, routes, pairings),
    }
}

/// In each turn, the first exit waits for the second. A wait for an exit that itself waits for nothing comes to an end,
/// so only rings are left.
fn has_ring(mut turns: BTreeSet<(PortRef, PortRef)>) -> bool {
    loop {
        let waiting: BTreeSet<PortRef> = turns.iter().map(|&(from, _)| from).collect();
        let before = turns.len();
        turns.retain(|(_, onto)| waiting.contains(onto));
        if turns.len() == before {
            return !turns.is_empty();
        }
    }
}

fn bandwidth(fabric: &Fabric, routes: &Routes, pairings: usize) -> f64 {
    let mut adapters = adapters(fabric);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut shares = 0.0;
    for _ in 0..pairings {
        rng.shuffle(&mut adapters);
        let pairs = adapters.iter().zip(adapters.iter().cycle().skip(1));
        let flows: Vec<_> = pairs.filter_map(|(&(from, _), &(_, to))| walk(fabric, routes, from, to)).collect();
        let mut busy = BTreeMap::<PortRef, usize>::new();
        flows.iter().flatten().for_each(|&exit| *busy.entry(exit).or_default() += 1);
        let bottlenecks = flows.iter().map(|flow| flow.iter().map(|exit| busy[exit]).max().unwrap_or(1));
        shares += bottlenecks.map(|flows| 1.0 / flows as f64).sum::<f64>();
    }
    shares / (pairings * adapters.len()).max(1) as f64
}
