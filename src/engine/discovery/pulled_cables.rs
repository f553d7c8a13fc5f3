//! Tells, without a walk, that cables between switches have gone down, so that routes can go round them at once.
//!
//! It believes only the plain case: the switches at both ends have sent a trap, and both show the port down. All else
//! is left to the walk that follows.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::engine::driver::{Driver, SwitchDetail, SwitchReport};
use crate::model::fabric::{Fabric, Node, NodeId, PortRef};
use crate::types::{DirectedRoute, Guid, PortNumber, PortState};

/// When more switches than this report a change, more than a few cables have failed.
const MOST_SWITCHES: usize = 8;

/// `previous` without the cables that are down between `suspects`. None if there are none, or there is more to it.
pub async fn without_pulled_cables(driver: &Driver, previous: &Fabric, suspects: &FxHashSet<Guid>) -> Option<Fabric> {
    let switches = suspect_neighbours(previous, suspects);
    if switches.is_empty() || switches.len() > MOST_SWITCHES {
        return None;
    }
    let mut fabric = previous.clone();
    let mut down = Vec::new();
    for &switch in &switches {
        let report = driver.survey_switch(&fabric[switch], SwitchDetail::AllPorts, false).await.ok()?;
        let cables_before = fabric.counts().cables;
        for port in ports_gone_down(previous, switch, report)? {
            down.push(port);
            fabric.unplug(port);
        }
        // The way to the next switch may have led over one of these.
        if fabric.counts().cables < cables_before {
            mend_directed_routes(&mut fabric)?;
        }
    }
    let is_confirmed = |&port: &PortRef| previous[port].peer.is_some_and(|peer| down.contains(&peer));
    (!down.is_empty() && down.iter().all(is_confirmed)).then_some(fabric)
}

/// The suspect switches that are cabled to another one, the nearest first.
fn suspect_neighbours(fabric: &Fabric, suspects: &FxHashSet<Guid>) -> Vec<NodeId> {
    let is_suspect_switch = |id: NodeId| fabric[id].is_switch() && suspects.contains(&fabric[id].guid);
    let has_suspect_neighbour =
        |&id: &NodeId| fabric[id].ports.iter().filter_map(|port| port.peer).any(|peer| is_suspect_switch(peer.node));
    let known = suspects.iter().filter_map(|&guid| fabric.node_id(guid));
    let mut switches: Vec<NodeId> = known.filter(|&id| is_suspect_switch(id)).filter(has_suspect_neighbour).collect();
    switches.sort_by_key(|&id| (fabric[id].route.hops(), id));
    switches
}

/// Those that lead to other switches. None if one has bounced, or if the switch has rebooted or met another SM.
fn ports_gone_down(previous: &Fabric, switch: NodeId, report: SwitchReport) -> Option<Vec<PortRef>> {
    let old = &previous[switch];
    let own_port = report.ports.first()?.as_ref().ok()?;
    if own_port.setup != old.ports[0].setup || report.switch.setup.linear_top != old.switch.linear_top {
        return None;
    }
    let mut down = Vec::new();
    for (number, reading) in (0..=PortNumber::MAX).zip(report.ports) {
        let port = PortRef::new(switch, number);
        if !previous[port].peer.is_some_and(|peer| previous[peer.node].is_switch()) {
            continue;
        }
        match reading.ok()?.state {
            PortState::DOWN => down.push(port),
            state if state == previous[port].state => {}
            _ => return None,
        }
    }
    Some(down)
}

/// Gives a new directed route to each switch whose own has lost a cable. None if a switch is left without a way in.
fn mend_directed_routes(fabric: &mut Fabric) -> Option<()> {
    let first = if fabric.local.number == 0 { fabric.local.node } else { fabric[fabric.local].peer?.node };
    let mut is_reached = vec![false; fabric.nodes().len()];
    is_reached[first.index()] = true;
    let mut queue = VecDeque::from([first]);
    while let Some(switch) = queue.pop_front() {
        for number in 1..=fabric[switch].port_count() {
            let port = PortRef::new(switch, number);
            let Some(next) = fabric[port].peer.map(|peer| peer.node) else { continue };
            if is_reached[next.index()] || !answers(&fabric[next]) || fabric.routable_peer(port).is_none() {
                continue;
            }
            is_reached[next.index()] = true;
            queue.push_back(next);
            if !leads_somewhere(fabric, fabric[next].route) {
                fabric[next].route = fabric[switch].route.then(number)?;
            }
        }
    }
    fabric.nodes().all(|(id, node)| is_reached[id.index()] || !answers(node)).then_some(())
}

/// Whether it is a switch whose agent answers.
fn answers(node: &Node) -> bool {
    node.is_switch() && !node.stale
}

fn leads_somewhere(fabric: &Fabric, route: DirectedRoute) -> bool {
    let cross = |node: NodeId, &port: &PortNumber| Some(fabric[node].ports.get(usize::from(port))?.peer?.node);
    route.ports().iter().try_fold(fabric.local.node, cross).is_some()
}
