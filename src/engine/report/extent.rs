//! Which cables a report is about: those that some hosts depend on, those of a plan, or all.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::compare::Comparison;
use crate::engine::telemetry::cabled_ports;
use crate::model::fabric::Fabric;
use crate::model::scope::Scope;
use crate::types::{Guid, PortId};

/// A switch's end comes first.
pub type Cable = [PortId; 2];

pub struct Extent {
    /// Present or lost.
    pub cables: Vec<Cable>,
    /// The fabric's others.
    pub other_cables: Vec<Cable>,
    /// For each end, its place in `cables`.
    places: FxHashMap<PortId, usize>,
    pub nodes: FxHashSet<Guid>,
}

impl Extent {
    pub fn of(fabric: &Fabric, hosts: Option<&Scope>, plan: Option<&Comparison>) -> Self {
        let unplanned: FxHashSet<PortId> =
            plan.iter().flat_map(|plan| &plan.cables_outside).flatten().copied().collect();
        let differing: FxHashSet<PortId> =
            plan.iter().flat_map(|plan| &plan.differences).flat_map(|difference| &difference.ports).copied().collect();
        // A comparison knows only the cables that are there. One that is lost is of the plan if the plan misses it.
        let is_planned = |cable: &Cable| {
            let is_lost = fabric.find(cable[0]).is_none_or(|at| fabric[at].peer.is_none());
            if is_lost { cable.iter().any(|end| differing.contains(end)) } else { !unplanned.contains(&cable[0]) }
        };
        let is_meant = |cable: &Cable| {
            (plan.is_none() || is_planned(cable)) && hosts.is_none_or(|scope| scope.is_touched_by(fabric, cable))
        };
        let (cables, other_cables): (Vec<Cable>, _) = all_cables(fabric).into_iter().partition(is_meant);
        let places = cables.iter().enumerate().flat_map(|(place, cable)| cable.map(|end| (end, place))).collect();
        let nodes = cables.iter().flatten().map(|end| end.guid).collect();
        Self { cables, other_cables, places, nodes }
    }

    /// The place of the one cable that all these ports are of.
    pub fn cable_of(&self, ports: &[PortId]) -> Option<usize> {
        let place = *self.places.get(ports.first()?)?;
        ports.iter().all(|port| self.cables[place].contains(port)).then_some(place)
    }

    /// Port 0 stands for its switch, and no port at all for the subnet.
    pub fn is_touched_by(&self, ports: &[PortId]) -> bool {
        let is_within =
            |port: &PortId| self.places.contains_key(port) || (port.port == 0 && self.nodes.contains(&port.guid));
        self.other_cables.is_empty() || ports.is_empty() || ports.iter().any(is_within)
    }
}

fn all_cables(fabric: &Fabric) -> Vec<Cable> {
    let mut listed = FxHashSet::default();
    let mut cables = Vec::new();
    for at in cabled_ports(fabric) {
        let Some(far) = fabric.far_id(at) else { continue };
        let mut ends = [fabric.id(at), far];
        ends.sort_by_key(|&end| (!fabric.is_or_was_switch(end.guid), end));
        if listed.insert(ends) {
            cables.push(ends);
        }
    }
    cables
}
