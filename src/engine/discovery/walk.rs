//! Finds the nodes and cables, ring by ring outwards from our own port.
//!
//! Full and light sweeps are one walk that trusts more or less of the last snapshot. Since every directed route is
//! built anew from cables that the walk has just seen up, none leads over a cable that was pulled.

use std::time::SystemTime;

use rustc_hash::FxHashSet;

use super::carry_over::find_features;
use super::survey::{Arrival, Survey};
use crate::engine::driver::{Agent, Driver, SwitchDetail, SwitchReport, each};
use crate::engine::runtime::triggers::Depth;
use crate::model::fabric::{DeviceError, Duplicate, Fabric, Gap, GapReason, Identity, Node, NodeId, PortRef};
use crate::types::{DirectedRoute, Guid, NodeType, PortId, PortNumber};

pub struct Request<'a> {
    pub previous: &'a Fabric,
    pub depth: Depth,
    /// Nodes to read again, whatever their switches report.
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
pub async fn discover(driver: &Driver, request: Request<'_>) -> Result<Discovered, DeviceError> {
    let mut walk = Walk {
        driver,
        request,
        survey: Survey::default(),
        unanswered: Vec::new(),
        mute_cables: Vec::new(),
        maybe_dead: FxHashSet::default(),
    };
    let local = walk.start().await?;
    walk.suspect_new_master(local);
    let mut ring = vec![local.node];
    while !ring.is_empty() {
        walk.read_switches(&ring).await;
        ring = walk.cross_cables(&ring, local).await;
        if ring.is_empty() {
            ring = walk.keep_the_silent();
        }
    }
    Ok(walk.finish(local).await)
}

struct Walk<'a> {
    driver: &'a Driver,
    request: Request<'a>,
    survey: Survey,
    /// Ports whose neighbour did not answer.
    unanswered: Vec<(PortRef, DeviceError)>,
    mute_cables: Vec<PortId>,
    /// Switches that have lost a link and sent no trap.
    maybe_dead: FxHashSet<Guid>,
}

/// A question to whoever is beyond a port.
struct Probe {
    port: PortRef,
    route: DirectedRoute,
}

/// A port of an adapter or router that has answered a probe, and has yet to be read.
struct NewEndPort {
    port: PortRef,
    route: DirectedRoute,
    identity: Identity,
}

impl Walk<'_> {
    /// Reads our own node, and returns our own port.
    async fn start(&mut self) -> Result<PortRef, DeviceError> {
        let identity = self.driver.identify(Agent::new(DirectedRoute::LOCAL, self.driver.own_port().port_guid)).await?;
        let node = self.survey.add(Node::new(&identity), DirectedRoute::LOCAL);
        if self.survey[node].is_switch() {
            return Ok(PortRef::new(node, 0));
        }
        let local = PortRef::new(node, identity.arrival.min(identity.port_count));
        let agent = Agent::new(DirectedRoute::LOCAL, identity.port_guid);
        let report = self.driver.survey_end_port(agent, &identity, None, true).await?;
        self.survey.take_end_port(local, report);

        // Keeping what the SM knows of the P_Key table saves reading it again on every light sweep.
        if self.request.depth < Depth::Everything
            && self.survey[local].is_active()
            && let Some(old) = self.before(local)
        {
            self.survey[local].pkeys = self.request.previous[old].pkeys.clone();
        }
        Ok(local)
    }

    /// Only the master gets the trap of an SM that starts. Others learn of it when their own port is told to obey it.
    fn suspect_new_master(&mut self, local: PortRef) {
        let previous = self.request.previous;
        let Some(old_local) = self.before(local) else { return };
        // A switch's own port has yet to be read.
        let own = if self.survey[local].known { &self.survey[local] } else { &previous[old_local] };
        if let Some(master) = previous.port_at(own.setup.sm_lid)
            && master != old_local
            && !previous[master].capabilities.runs_sm
        {
            self.request.suspects.insert(previous[master.node].guid);
        }
    }

    async fn read_switches(&mut self, ring: &[NodeId]) {
        let switches = ring.iter().copied().filter(|&id| self.survey[id].is_switch());
        let mut due = Vec::new();
        let mut trusted = Vec::new();
        for switch in switches {
            match self.detail_for(switch) {
                Some(detail) => due.push((switch, detail)),
                None => trusted.push(switch),
            }
        }
        self.survey_switches(due).await;

        // A dead switch takes its neighbours' traps with it, and asking it would cost seconds of timeouts.
        trusted.retain(|&switch| self.borders_on_maybe_dead(switch));
        self.survey_switches(trusted.into_iter().map(|switch| (switch, SwitchDetail::ChangedPorts)).collect()).await;
    }

    fn borders_on_maybe_dead(&self, switch: NodeId) -> bool {
        let previous = self.request.previous;
        let Some(old) = previous.node_id(self.survey[switch].guid) else { return false };
        let mut neighbours = previous[old].ports.iter().filter_map(|port| Some(previous[port.peer?.node].guid));
        neighbours.any(|guid| self.maybe_dead.contains(&guid) && self.survey.node_id(guid).is_none())
    }

    async fn survey_switches(&mut self, due: Vec<(NodeId, SwitchDetail)>) {
        let reports = each(&due, async |&(id, detail)| {
            self.driver.survey_switch(&self.survey[id], detail, self.request.clear_changes).await
        })
        .await;
        for ((id, _), report) in due.into_iter().zip(reports) {
            match report {
                Ok(report) => self.take_switch(id, report),
                Err(why) => self.switch_is_silent(id, why),
            }
        }
    }

    /// None if the switch is taken to be as it was.
    fn detail_for(&self, switch: NodeId) -> Option<SwitchDetail> {
        let node = &self.survey[switch];
        match self.request.depth {
            _ if !node.ports[0].known || self.is_suspect(node) => Some(SwitchDetail::Everything),
            Depth::Suspects => None,
            Depth::Changes => Some(SwitchDetail::ChangedPorts),
            Depth::Ports | Depth::Everything => Some(SwitchDetail::AllPorts),
        }
    }

    fn take_switch(&mut self, id: NodeId, report: SwitchReport) {
        let node = &mut self.survey[id];
        node.stale = false;
        node.update_switch(report.switch);
        if let Some(description) = report.description {
            node.describe(description);
        }
        for (number, reading) in (0..=PortNumber::MAX).zip(report.ports) {
            let port = PortRef::new(id, number);
            match reading {
                Ok(reading) => self.survey.take_port(port, reading),
                Err(why) => self.port_is_unread(port, why),
            }
        }
        for number in 1..=self.survey[id].port_count() {
            let port = PortRef::new(id, number);
            if self.survey[port].known && !self.survey[port].is_active() {
                self.port_is_inactive(port);
            }
        }
    }

    fn port_is_unread(&mut self, port: PortRef, why: DeviceError) {
        // An Active cable is not given up for one lost packet.
        if !self.survey[port].known
            && let Some(old) = self.before(port)
        {
            self.survey.fall_back_port(port, &self.request.previous[old.node]);
        }
        self.survey.gap(port, GapReason::PortUnread(why));
    }

    fn port_is_inactive(&mut self, port: PortRef) {
        // The other end has changed too, though its trap may have been lost.
        if let Some(old_peer) = self.peer_before(port) {
            let neighbour = &self.request.previous[old_peer.node];
            let was_unheard = self.request.suspects.insert(neighbour.guid);
            if was_unheard && neighbour.is_switch() {
                self.maybe_dead.insert(neighbour.guid);
            }
        }
        if let Some(peer) = self.survey[port].peer
            && !self.survey[port].is_up()
        {
            self.survey.unsettled |= self.survey[peer].is_active();
            self.survey.unlink(port);
        }
    }

    fn switch_is_silent(&mut self, id: NodeId, why: DeviceError) {
        let previous = self.request.previous;
        if let Some(old) = previous.node_id(self.survey[id].guid) {
            self.survey.fall_back(id, &previous[old]);
        }
        self.survey[id].stale = true;
        self.survey.gap(PortRef::new(id, 0), GapReason::SwitchUnread(why));
    }

    /// Follows every cable that leaves the ring, and returns the switches of the next.
    async fn cross_cables(&mut self, ring: &[NodeId], local: PortRef) -> Vec<NodeId> {
        let first_new = self.survey.len();
        let probes = self.probes_from(ring, local);
        let answers = each(&probes, async |probe| {
            self.driver.identify(Agent::new(probe.route, self.expected_port_guid(probe.port))).await
        })
        .await;
        let mut answers: Vec<_> = probes.into_iter().zip(answers).collect();
        // Of two devices with one GUID, the one that was there before stays.
        answers.sort_by_cached_key(|(probe, _)| self.peer_before(probe.port).is_none());

        let mut end_ports = Vec::new();
        for (Probe { port, route }, answer) in answers {
            let identity = match answer {
                Ok(identity) => identity,
                Err(why) => {
                    self.unanswered.push((port, why));
                    continue;
                }
            };
            let Some(peer) = self.meet(port, route, &identity).await else { continue };
            if !self.survey[peer.node].is_switch() {
                end_ports.push(NewEndPort { port: peer, route, identity });
            } else if self.survey[peer].known && !self.survey[peer].is_up() {
                // The far end is on record as down. If its switch has had its turn, that takes another walk.
                self.survey.unsettled |= peer.node.index() < first_new;
                self.request.suspects.insert(identity.guid);
            }
        }
        self.read_end_ports(end_ports).await;
        self.survey.switches_from(first_new)
    }

    /// Links the cables that can be taken from the last snapshot, and returns probes for the others.
    fn probes_from(&mut self, ring: &[NodeId], local: PortRef) -> Vec<Probe> {
        let mut probes = Vec::new();
        for port in self.survey.open_ports(ring, local) {
            if self.survey[port].peer.is_some() || self.trusted_peer(port).is_some_and(|peer| self.adopt(port, peer)) {
                continue;
            }
            match self.survey[port.node].route.then(port.number) {
                Some(route) => probes.push(Probe { port, route }),
                None => self.survey.gap(port, GapReason::TooManyHops),
            }
        }
        probes
    }

    /// Whose M_Key to try first beyond `port`. Zero if there is no telling.
    fn expected_port_guid(&self, port: PortRef) -> Guid {
        let previous = self.request.previous;
        let seen = self.peer_before(port).map(|peer| previous[peer.node].end_port(peer.number).guid);
        let near_end = PortId { guid: self.survey[port.node].end_port(port.number).guid, port: port.number };
        seen.or_else(|| self.driver.listed_neighbour(near_end)).unwrap_or_default()
    }

    /// Records the node that answered beyond `port`. Returns its port, if the cable is news.
    async fn meet(&mut self, port: PortRef, route: DirectedRoute, identity: &Identity) -> Option<PortRef> {
        let is_known_kind = [NodeType::CA, NodeType::SWITCH, NodeType::ROUTER].contains(&identity.kind);
        if !is_known_kind || identity.guid == Guid(0) || !(1..=identity.port_count).contains(&identity.arrival) {
            self.survey.gap(port, GapReason::NeighbourMakesNoSense);
            return None;
        }
        let second = self.survey.id(port);
        if let Some(first) = self.still_at_its_old_place(port, identity).await {
            self.survey.duplicates.push(Duplicate { guid: identity.guid, first, second });
            return None;
        }
        match self.survey.arrive(port, route, identity) {
            Arrival::Linked(peer) => return Some(peer),
            Arrival::Again => {}
            // A cable that was moved during the walk looks the same, until the first place is asked again.
            Arrival::Taken { first, route } if self.answers_as(route, identity).await => {
                self.survey.duplicates.push(Duplicate { guid: identity.guid, first, second });
            }
            Arrival::Taken { .. } | Arrival::Stale => self.survey.unsettled = true,
        }
        None
    }

    /// Where a node that turns up at `port` was cabled before, if it answers there too.
    async fn still_at_its_old_place(&self, port: PortRef, identity: &Identity) -> Option<PortId> {
        let previous = self.request.previous;
        let old_place = previous[previous.find(PortId { guid: identity.guid, port: identity.arrival })?].peer?;
        if previous.id(old_place) == self.survey.id(port) || self.survey.node_id(identity.guid).is_some() {
            return None;
        }
        let switch = &previous[old_place.node];
        let has_link = self.driver.has_link(switch, old_place.number).await.ok()?;
        let is_there = has_link && self.answers_as(switch.route.then(old_place.number)?, identity).await;
        is_there.then(|| previous.id(old_place))
    }

    async fn answers_as(&self, route: DirectedRoute, identity: &Identity) -> bool {
        self.driver.identify(Agent::new(route, identity.port_guid)).await.is_ok_and(|there| there.guid == identity.guid)
    }

    async fn read_end_ports(&mut self, ports: Vec<NewEndPort>) {
        let reports = each(&ports, async |new| {
            let near_end = self.survey[new.port].peer.map(|peer| &self.survey[peer]);
            // A node with several ports is asked for its description through the first only.
            let is_first_port = self.survey[new.port.node].route == new.route;
            let agent = Agent::new(new.route, new.identity.port_guid);
            self.driver.survey_end_port(agent, &new.identity, near_end, is_first_port).await
        })
        .await;
        for (new, report) in ports.into_iter().zip(reports) {
            match report {
                Ok(report) => self.survey.take_end_port(new.port, report),
                Err(why) => self.end_port_is_unread(new.port, why),
            }
        }
    }

    fn end_port_is_unread(&mut self, port: PortRef, why: DeviceError) {
        let near_end = self.survey[port].peer.unwrap_or(port);
        if self.survey[near_end].is_active()
            && let Some(old) = self.before(port)
        {
            self.survey.fall_back_port(port, &self.request.previous[old.node]);
            self.survey[port.node].stale = true;
        }
        self.survey.gap(near_end, GapReason::NeighbourPortUnread(why));
    }

    /// Once all that answers has been found: a neighbour that was known and whose link is still Active stays.
    fn keep_the_silent(&mut self) -> Vec<NodeId> {
        let first_new = self.survey.len();
        for (port, why) in std::mem::take(&mut self.unanswered) {
            let was_missing = self.keep_old_neighbour(port);
            let Some(peer) = self.survey[port].peer.map(|peer| peer.node) else {
                self.survey.gap(port, GapReason::NeighbourUnread(why));
                continue;
            };
            if !self.survey[peer].is_switch() {
                self.survey[peer].stale = true;
                self.survey.gap(port, GapReason::NeighbourUnread(why));
            } else if was_missing {
                // It is asked once more, with its ring.
                self.survey[peer].stale = true;
            } else if self.has_answered_throughout(peer) && self.has_answered_throughout(port.node) {
                self.mute_cables.push(self.survey.id(port));
            }
        }
        self.survey.switches_from(first_new)
    }

    /// A switch that has only just come back to life has left probes unanswered through no fault of its cables.
    fn has_answered_throughout(&self, switch: NodeId) -> bool {
        let was_silent = self.before(PortRef::new(switch, 0)).is_some_and(|old| self.request.previous[old.node].stale);
        !was_silent && !self.survey[switch].stale
    }

    /// Links an Active port to whoever was beyond it before. Returns whether that node has not been found otherwise.
    fn keep_old_neighbour(&mut self, port: PortRef) -> bool {
        let Some(old_peer) = self.peer_before(port) else { return false };
        if !self.survey[port].is_active() {
            return false;
        }
        let was_missing = self.survey.node_id(self.request.previous[old_peer.node].guid).is_none();
        if self.survey[port].peer.is_none() {
            self.adopt(port, old_peer);
        }
        was_missing
    }

    /// The peer that `port` had in the last snapshot, if the cable can be taken to be the same without asking.
    fn trusted_peer(&self, port: PortRef) -> Option<PortRef> {
        let previous = self.request.previous;
        let peer = self.peer_before(port)?;
        let has_stayed_active = previous[peer].is_active() && self.survey[port].is_active();
        // A switch is read when its ring comes, so a doubt about it is none about the cable. A quarantine is.
        let is_in_doubt = if previous[peer.node].is_switch() {
            self.request.depth == Depth::Everything || previous[peer.node].stale || previous[peer].excluded.is_some()
        } else {
            self.is_suspect(&previous[peer.node])
        };
        (has_stayed_active && !is_in_doubt).then_some(peer)
    }

    fn adopt(&mut self, port: PortRef, old_peer: PortRef) -> bool {
        self.survey.adopt(port, &self.request.previous[old_peer.node], old_peer.number)
    }

    fn is_suspect(&self, node: &Node) -> bool {
        self.request.depth == Depth::Everything || node.stale || self.request.suspects.contains(&node.guid)
    }

    /// The same port in the last snapshot.
    fn before(&self, port: PortRef) -> Option<PortRef> {
        self.request.previous.find(self.survey.id(port))
    }

    fn peer_before(&self, port: PortRef) -> Option<PortRef> {
        self.request.previous[self.before(port)?].peer
    }

    async fn finish(self, local: PortRef) -> Discovered {
        let Request { previous, depth, now, .. } = self.request;
        let Survey { nodes, gaps, duplicates, unsettled, .. } = self.survey;
        let mut fabric = Fabric::new(nodes, local);
        fabric.gaps = gaps;
        fabric.duplicates = duplicates;
        if !fabric[fabric.local].is_up() && fabric.local.number != 0 {
            fabric.gaps.push(Gap { port: fabric.id(fabric.local), why: GapReason::OwnPortDown });
        }
        fabric.expect_cables_of(previous, now);
        find_features(self.driver, &mut fabric, previous, depth == Depth::Everything).await;
        Discovered { fabric, unsettled, mute_cables: self.mute_cables }
    }
}
