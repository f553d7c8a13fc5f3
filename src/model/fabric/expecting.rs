//! Carries lost cables from one snapshot to the next.

use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lost::{KnownEnd, LostCable};
use super::node::{LostPeer, PortRef};
use super::snapshot::Fabric;
use crate::types::{Guid, PhysicalState, PortId};

impl Fabric {
    /// Expects whatever `previous` had or expected. What it had was up until `now`.
    pub fn expect_cables_of(&mut self, previous: &Fabric, now: SystemTime) {
        let mut lost = previous.lost_cables.clone();
        for (id, old) in previous.nodes().filter(|(_, node)| !node.internal) {
            let node = self.node_id(old.guid).map(|id| &self[id]);
            for port in &old.ports {
                let at = PortRef::new(id, port.number);
                let still_has_a_cable =
                    || node.and_then(|node| node.ports.get(usize::from(port.number))?.peer).is_some();
                if let Some(peer) = port.peer
                    && at < peer
                    && !still_has_a_cable()
                    && !previous[peer.node].internal
                {
                    let ends = [KnownEnd::of(old, port.number), KnownEnd::of(&previous[peer.node], peer.number)];
                    lost.push(LostCable::new(ends, now));
                }
            }
        }
        self.expect(lost);
    }

    /// Takes these for the lost cables, less those that have returned or whose place another has taken.
    pub fn expect(&mut self, mut lost: Vec<LostCable>) {
        for cable in std::mem::take(&mut self.lost_cables) {
            for end in cable.ports() {
                if let Some(at) = self.find(end) {
                    self[at].lost = None;
                }
            }
        }
        lost.retain(|cable| cable.ports().iter().all(|&end| self.find(end).is_none_or(|at| self[at].peer.is_none())));
        self.keep_what_leads_here(&mut lost);
        lost.sort_by_key(LostCable::ports);
        for cable in &mut lost {
            self.mark_ends(cable);
        }
        self.set_lost_cables(lost);
    }

    /// A cable between two nodes that are gone matters only while other lost cables lead to it. Otherwise its switch
    /// has been replaced, or this is another fabric.
    fn keep_what_leads_here(&self, lost: &mut Vec<LostCable>) {
        let mut beyond = FxHashMap::<Guid, Vec<Guid>>::default();
        for (near, far) in lost.iter().flat_map(LostCable::both_ways).filter(|(_, far)| far.is_switch()) {
            beyond.entry(near.port.guid).or_default().push(far.port.guid);
        }
        let is_present = |guid: Guid| self.node_id(guid).is_some();
        let mut to_visit: Vec<Guid> = beyond.keys().copied().filter(|&guid| is_present(guid)).collect();
        let mut reached = FxHashSet::default();
        while let Some(node) = to_visit.pop() {
            to_visit.extend(beyond.get(&node).into_iter().flatten().filter(|&&next| reached.insert(next)));
        }
        lost.retain(|cable| cable.ports().iter().any(|end| is_present(end.guid) || reached.contains(&end.guid)));
    }

    /// Tells each end that is in sight who was beyond it, and notes whether it is disabled.
    fn mark_ends(&mut self, cable: &mut LostCable) {
        for side in 0..2 {
            let Some(at) = self.find(cable.ends[side].port) else { continue };
            if self[at].known {
                cable.ends[side].is_disabled = self[at].physical_state == PhysicalState::DISABLED;
            }
            if !cable.forgotten {
                let far = &cable.ends[1 - side];
                self[at].lost =
                    Some(Box::new(LostPeer { port: far.port, name: far.name.clone(), since: cable.last_up }));
            }
        }
    }

    /// The lost cables that are still expected.
    pub fn missing_cables(&self) -> impl Iterator<Item = &LostCable> + Clone {
        self.lost_cables.iter().filter(|cable| !cable.forgotten)
    }

    /// What is remembered of a port whose cable is lost.
    pub fn known_end(&self, port: PortId) -> Option<&KnownEnd> {
        self.lost_ends_from(port).filter(|end| end.port == port)
    }

    /// The same, of any port of a node.
    pub fn known_node(&self, guid: Guid) -> Option<&KnownEnd> {
        self.lost_ends_from(PortId { guid, port: 0 }).filter(|end| end.port.guid == guid)
    }

    pub fn is_or_was_switch(&self, guid: Guid) -> bool {
        match self.node_id(guid) {
            Some(node) => self[node].is_switch(),
            None => self.known_node(guid).is_some_and(KnownEnd::is_switch),
        }
    }

    /// The first end at or after `port`.
    fn lost_ends_from(&self, port: PortId) -> Option<&KnownEnd> {
        let (_, &(cable, side)) = self.lost_ends().range(port..).next()?;
        Some(&self.lost_cables[cable].ends[side])
    }

    /// As [`Self::far_id`], for a port that may itself have left the fabric.
    pub fn other_end(&self, port: PortId) -> Option<PortId> {
        if let Some(at) = self.find(port) {
            return self.far_id(at);
        }
        let &(cable, side) = self.lost_ends().get(&port)?;
        Some(self.lost_cables[cable].ends[1 - side].port)
    }

    /// The lost cable with these two ends.
    pub fn lost_cable(&self, a: PortId, b: PortId) -> Option<&LostCable> {
        let search = |ports: [PortId; 2]| self.lost_cables.binary_search_by_key(&ports, LostCable::ports).ok();
        Some(&self.lost_cables[search([a, b]).or_else(|| search([b, a]))?])
    }
}
