//! Finds the nodes and cables, ring by ring outwards from our own port.
//!
//! Full and light sweeps are one walk that trusts more or less of the last snapshot. Since every directed route is
//! built anew from cables that the walk has just seen up, none leads over a cable that was pulled.

mod from_sa;
mod read;
mod survey;

use std::time::SystemTime;

use rustc_hash::FxHashSet;

use super::agents::{Agents, each};
use crate::engine::runtime::triggers::Depth;
use crate::model::fabric::{Duplicate, Fabric, Gap, LostPeer, Node, NodeId, PortRef};
use crate::transport::client::RequestError;
use crate::types::{DirectedRoute, Guid, NodeType, PortId};
use crate::wire::ib::smp::NodeInfo;
pub use from_sa::ask_the_sa;
use read::Depth as Read;
use survey::{Arrival, Survey};

pub struct Request<'a> {
    pub previous: &'a Fabric,
    pub depth: Depth,
    pub suspects: FxHashSet<Guid>,
    /// Acknowledge each switch's report of a change, which is the master's job.
    pub clear_changes: bool,
    pub now: SystemTime,
}

pub struct Discovered {
    pub fabric: Fabric,
    /// The fabric changed under the walk, so another is needed.
    pub unsettled: bool,
    /// Ports whose cable brought no answer from a switch that answers by another.
    pub mute_cables: Vec<PortId>,
}

/// Fails only if our own port does not answer.
pub async fn discover(agents: &Agents<'_>, request: Request<'_>) -> Result<Discovered, RequestError> {
    let info: NodeInfo = agents.get(DirectedRoute::LOCAL, 0).await?;
    let mut walk = Walk { agents, survey: Survey::default(), unanswered: Vec::new(), mute_cables: Vec::new(), request };
    let local = walk.start(info).await?;
    let mut ring = vec![local.node];
    while !ring.is_empty() {
        walk.read_switches(&ring).await;
        ring = walk.cross_cables(&ring, local).await;
        if ring.is_empty() {
            ring = walk.keep_the_silent();
        }
    }
    Ok(walk.finish(local))
}

struct Walk<'a> {
    agents: &'a Agents<'a>,
    request: Request<'a>,
    survey: Survey,
    /// Ports whose neighbour did not answer.
    unanswered: Vec<(PortRef, RequestError)>,
    mute_cables: Vec<PortId>,
}

impl<'a> Walk<'a> {
    async fn start(&mut self, info: NodeInfo) -> Result<PortRef, RequestError> {
        let node = self.survey.add(Node::new(info), DirectedRoute::LOCAL);
        if self.survey[node].is_switch() {
            return Ok(PortRef::new(node, 0));
        }
        let local = PortRef::new(node, info.local_port.min(info.num_ports));
        let found = read::end_port(self.agents, DirectedRoute::LOCAL, &info, true, false).await?;
        found.apply(&mut self.survey[node]);
        // Keeping what the SM knows of the table saves reading it again on every light sweep.
        if let Some(old) = self.before(local).filter(|_| self.request.depth < Depth::Everything) {
            self.survey[local].pkeys = self.request.previous[old].pkeys.clone();
        }
        Ok(local)
    }

    async fn read_switches(&mut self, ring: &[NodeId]) {
        let switches: Vec<NodeId> = ring.iter().copied().filter(|&id| self.survey[id].is_switch()).collect();
        let readings = each(switches.iter().map(|&id| &self.survey[id]), async |node| {
            let depth = match self.request.depth {
                _ if !node.ports[0].known || self.is_suspect(node) => Read::Everything,
                Depth::Suspects => return None,
                Depth::Changes => Read::IfChanged,
                Depth::Ports | Depth::Everything => Read::Ports,
            };
            Some(read::switch(self.agents, node, depth, self.request.clear_changes).await)
        });
        for (id, reading) in switches.iter().zip(readings.await) {
            match reading {
                None => {}
                Some(Ok(reading)) => self.take_reading(*id, reading),
                Some(Err(why)) => self.switch_is_silent(*id, &why),
            }
        }
    }

    fn take_reading(&mut self, id: NodeId, reading: read::Switch) {
        let previous = self.request.previous;
        self.survey[id].stale = false;
        for (number, why) in reading.apply(&mut self.survey[id]) {
            let port = PortRef::new(id, number);
            // An Active cable is not given up for one lost packet.
            if let Some(old) = self.before(port).filter(|_| !self.survey[port].known) {
                self.survey[id].set_port_info(number, previous[old].info);
                self.survey[port].known = previous[old].known;
            }
            self.survey.gap(port, format!("PortInfo: {}", explain(&why)));
        }
        for number in 1..=self.survey[id].info.num_ports {
            let port = PortRef::new(id, number);
            if self.survey[port].is_active() || !self.survey[port].known {
                continue;
            }
            // The other end has changed too, though its trap may have been lost.
            let old_peer = self.before(port).and_then(|old| previous[old].peer);
            self.request.suspects.extend(old_peer.map(|peer| previous[peer.node].guid));
            if let Some(peer) = self.survey[port].peer {
                self.survey.unsettled |= self.survey[peer].is_active() && !self.survey[port].is_up();
                if !self.survey[port].is_up() {
                    self.survey.unlink(port);
                }
            }
        }
    }

    fn switch_is_silent(&mut self, id: NodeId, why: &RequestError) {
        let previous = self.request.previous;
        if let Some(old) = previous.node_id(self.survey[id].guid) {
            self.survey.fall_back(id, &previous[old]);
        }
        self.survey[id].stale = true;
        self.survey.gap(PortRef::new(id, 0), explain(why));
    }

    /// Follows every cable that leaves the ring, and returns the switches of the next.
    async fn cross_cables(&mut self, ring: &[NodeId], local: PortRef) -> Vec<NodeId> {
        let first_new = self.survey.len();
        let mut probes = Vec::new();
        for port in self.survey.open_ports(ring, local) {
            if self.survey[port].peer.is_some() || self.trusted(port).is_some_and(|peer| self.adopt(port, peer)) {
                continue;
            }
            match self.survey[port.node].route.then(port.number) {
                Some(route) => probes.push((port, route)),
                None => self.survey.gap(port, format!("more than {} hops away", DirectedRoute::MAX_HOPS)),
            }
        }
        let answers = each(&probes, async |(_, route)| self.agents.get::<NodeInfo>(*route, 0).await).await;
        let mut answers: Vec<_> = probes.into_iter().zip(answers).collect();
        // Of two devices with one GUID, the one that was there before stays.
        answers.sort_by_cached_key(|((port, _), _)| self.peer_before(*port).is_none());

        let mut end_ports = Vec::new();
        for ((port, route), answer) in answers {
            match answer {
                Ok(info) => match self.meet(port, route, info).await {
                    Some(peer) if !self.survey[peer.node].is_switch() => end_ports.push((peer, route, info)),
                    // The far end is on record as down. If its switch has had its turn, that takes another walk.
                    Some(peer) if self.survey[peer].known && !self.survey[peer].is_up() => {
                        self.survey.unsettled |= peer.node.index() < first_new;
                        self.request.suspects.insert(info.node_guid);
                    }
                    _ => {}
                },
                Err(why) => self.unanswered.push((port, why)),
            }
        }
        self.read_end_ports(end_ports).await;
        self.survey.switches_from(first_new)
    }

    /// Records the node that answered beyond `port`. Returns its port, if the cable is news.
    async fn meet(&mut self, port: PortRef, route: DirectedRoute, info: NodeInfo) -> Option<PortRef> {
        let known_type = [NodeType::CA, NodeType::SWITCH, NodeType::ROUTER].contains(&info.node_type);
        if !known_type || info.node_guid == Guid(0) || !(1..=info.num_ports).contains(&info.local_port) {
            self.survey.gap(port, "the neighbour's NodeInfo makes no sense".into());
            return None;
        }
        let second = self.survey.id(port);
        if let Some(first) = self.still_at_its_old_place(port, &info).await {
            self.survey.duplicates.push(Duplicate { guid: info.node_guid, first, second });
            return None;
        }
        match self.survey.arrive(port, route, info) {
            Arrival::Linked(peer) => return Some(peer),
            Arrival::Again => {}
            // A cable that was moved during the walk looks the same, until the first place is asked again.
            Arrival::Taken { first, route } if self.answers_as(route, &info).await => {
                self.survey.duplicates.push(Duplicate { guid: info.node_guid, first, second });
            }
            Arrival::Taken { .. } | Arrival::Stale => self.survey.unsettled = true,
        }
        None
    }

    /// Where a node that turns up at `port` was cabled before, if it answers there too.
    async fn still_at_its_old_place(&self, port: PortRef, info: &NodeInfo) -> Option<PortId> {
        let previous = self.request.previous;
        let old_place = previous[previous.find(PortId { guid: info.node_guid, port: info.local_port })?].peer?;
        if previous.id(old_place) == self.survey.id(port) || self.survey.node_id(info.node_guid).is_some() {
            return None;
        }
        let (switch, number) = (&previous[old_place.node], old_place.number);
        let there = self.agents.get::<crate::wire::ib::port_info::PortInfo>(switch.route, number.into()).await.ok()?;
        (there.is_up() && self.answers_as(switch.route.then(number)?, info).await).then(|| previous.id(old_place))
    }

    async fn answers_as(&self, route: DirectedRoute, info: &NodeInfo) -> bool {
        self.agents.get::<NodeInfo>(route, 0).await.is_ok_and(|there| there.node_guid == info.node_guid)
    }

    async fn read_end_ports(&mut self, ports: Vec<(PortRef, DirectedRoute, NodeInfo)>) {
        let readings = each(&ports, async |(port, route, info)| {
            let near_end = self.survey[*port].peer.map(|peer| &self.survey[peer].info);
            let extended = near_end.is_some_and(|near_end| near_end.ext_speed_active != 0);
            read::end_port(self.agents, *route, info, self.survey[port.node].route == *route, extended).await
        });
        for ((port, ..), reading) in ports.iter().zip(readings.await) {
            match reading {
                Ok(reading) => reading.apply(&mut self.survey[port.node]),
                Err(why) => {
                    let near_end = self.survey[*port].peer.unwrap_or(*port);
                    if let Some(old) = self.before(*port).filter(|_| self.survey[near_end].is_active()) {
                        self.survey.fall_back_port(*port, &self.request.previous[old.node]);
                        self.survey[port.node].stale = true;
                    }
                    self.survey.gap(near_end, format!("the neighbour's PortInfo: {}", explain(&why)));
                }
            }
        }
    }

    /// Once all that answers has been found: a neighbour that was known and whose link is still Active stays.
    fn keep_the_silent(&mut self) -> Vec<NodeId> {
        let (previous, first_new) = (self.request.previous, self.survey.len());
        for (port, why) in std::mem::take(&mut self.unanswered) {
            let old_peer = self.peer_before(port).filter(|_| self.survey[port].is_active());
            let was_missing = old_peer.is_some_and(|peer| self.survey.node_id(previous[peer.node].guid).is_none());
            if let Some(old_peer) = old_peer.filter(|_| self.survey[port].peer.is_none()) {
                self.adopt(port, old_peer);
            }
            let peer = self.survey[port].peer.map(|peer| peer.node);
            if let Some(peer) = peer.filter(|&peer| was_missing || !self.survey[peer].is_switch()) {
                self.survey[peer].stale = true;
            }
            match peer.map(|peer| &self.survey[peer]) {
                Some(peer) if peer.is_switch() && !peer.stale && !self.survey[port.node].stale => {
                    self.mute_cables.push(self.survey.id(port));
                }
                Some(peer) if peer.is_switch() => {}
                _ => self.survey.gap(port, format!("the neighbour: {}", explain(&why))),
            }
        }
        self.survey.switches_from(first_new)
    }

    /// The peer that `port` had in the last snapshot, if the cable can be taken to be the same without asking.
    fn trusted(&self, port: PortRef) -> Option<PortRef> {
        let previous = self.request.previous;
        let peer =
            self.peer_before(port).filter(|&peer| previous[peer].is_active() && self.survey[port].is_active())?;
        // A switch is read when its ring comes, so a doubt about it is none about the cable. A quarantine is.
        let doubt = if previous[peer.node].is_switch() {
            self.request.depth == Depth::Everything || previous[peer.node].stale || previous[peer].excluded.is_some()
        } else {
            self.is_suspect(&previous[peer.node])
        };
        (!doubt).then_some(peer)
    }

    fn adopt(&mut self, port: PortRef, old_peer: PortRef) -> bool {
        self.survey.adopt(port, &self.request.previous[old_peer.node], old_peer.number)
    }

    fn is_suspect(&self, node: &Node) -> bool {
        self.request.depth == Depth::Everything || node.stale || self.request.suspects.contains(&node.guid)
    }

    fn before(&self, port: PortRef) -> Option<PortRef> {
        self.request.previous.find(self.survey.id(port))
    }

    fn peer_before(&self, port: PortRef) -> Option<PortRef> {
        self.request.previous[self.before(port)?].peer
    }

    fn finish(self, local: PortRef) -> Discovered {
        let Survey { nodes, gaps, duplicates, unsettled, .. } = self.survey;
        let mut fabric = Fabric::new(nodes, local);
        (fabric.gaps, fabric.duplicates) = (gaps, duplicates);
        if !fabric[fabric.local].is_up() && fabric.local.number != 0 {
            fabric.gaps.push(Gap { port: fabric.id(fabric.local), why: "our own port is down".into() });
        }
        remember_lost_peers(&mut fabric, self.request.previous, self.request.now);
        Discovered { fabric, unsettled, mute_cables: self.mute_cables }
    }
}

/// Lets each port without a peer keep the name of its last one.
fn remember_lost_peers(fabric: &mut Fabric, previous: &Fabric, now: SystemTime) {
    let open: Vec<PortRef> = fabric.ports().filter(|(_, port)| port.peer.is_none()).map(|(at, _)| at).collect();
    for port in open {
        let Some(old) = previous.find(fabric.id(port)) else { continue };
        let lost =
            |peer: PortRef| LostPeer { port: previous.id(peer), name: previous[peer.node].name.clone(), since: now };
        fabric[port].lost = previous[old].peer.map(|peer| Box::new(lost(peer))).or_else(|| previous[old].lost.clone());
    }
}

fn explain(why: &RequestError) -> String {
    match why {
        RequestError::TimedOut => "no answer, possibly protected by an M_Key".into(),
        other => other.to_string(),
    }
}
