//! Keeps routes off links that flap, lose packets or fail to come up. It changes the model, never the link.
//!
//! An adapter's link is the only way to it, so its routes are never taken away. In quarantine they stay even while the
//! link is down, so that its bounces no longer change every switch's table.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use petgraph::unionfind::UnionFind;
use tokio::time::Instant;

use crate::config::sm;
use crate::engine::runtime::meter::{Count, Meter};
use crate::engine::runtime::{Clock, Events};
use crate::model::event::{EventKind, Level, ManagerEvent};
use crate::model::fabric::{Cable, Exclusion, ExclusionReason, Fabric, PortRef};
use crate::types::PortId;

/// A cable by both its ends, the lesser first. A device that is cabled elsewhere is on another, and starts afresh.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CableId([PortId; 2]);

impl CableId {
    fn new(a: PortId, b: PortId) -> Self {
        Self([a.min(b), a.max(b)])
    }

    /// The cable at a port, also while it is down.
    fn at(fabric: &Fabric, port: PortRef) -> Option<Self> {
        Some(Self::new(fabric.id(port), fabric.far_id(port)?))
    }

    /// An end of it in the fabric, a switch's if there is one. None if it has been unplugged at both, or replaced.
    fn end_in(self, fabric: &Fabric) -> Option<PortRef> {
        let ends = self.0.into_iter().filter_map(|end| fabric.find(end));
        ends.filter(|&end| Self::at(fabric, end) == Some(self)).min_by_key(|end| !fabric[end.node].is_switch())
    }

    fn label(self, fabric: &Fabric) -> String {
        let [a, b] = self.0;
        let by_ids = || format!("{} <-> {}", fabric.label_id(a), fabric.label_id(b));
        self.end_in(fabric).map_or_else(by_ids, |port| fabric.cable_label(port))
    }
}

struct Held {
    /// By the steady clock, which a step of the time of day does not move.
    ends: Instant,
    exclusion: Exclusion,
    leads_to_adapter: bool,
}

pub struct Quarantine {
    clock: Clock,
    events: Events,
    meter: Arc<Meter>,
    bounces: BTreeMap<CableId, VecDeque<Instant>>,
    held: BTreeMap<CableId, Held>,
}

impl Quarantine {
    pub fn new(clock: Clock, events: Events, meter: Arc<Meter>) -> Self {
        Self { clock, events, meter, bounces: BTreeMap::new(), held: BTreeMap::new() }
    }

    /// Notes that the link between two ports has gone down. `fabric` is from before that.
    pub fn bounced(&mut self, fabric: &Fabric, ends: [PortId; 2], settings: &sm::Quarantine) {
        if settings.bounces == 0 {
            return;
        }
        let cable = CableId::new(ends[0], ends[1]);
        let times = self.bounces.entry(cable).or_default();
        times.push_back(Instant::now());
        times.retain(|time| time.elapsed() < settings.window);
        times.drain(..times.len().saturating_sub(settings.bounces));
        let times = times.len();
        if times >= settings.bounces || self.held.contains_key(&cable) {
            self.hold(fabric, cable, settings.window, ExclusionReason::Bounced { times, within: settings.window });
        }
    }

    /// Notes that every try of a request across the cable at `port` was lost.
    pub fn timed_out(&mut self, fabric: &Fabric, port: PortId, settings: &sm::Quarantine) {
        let Some(cable) = fabric.find(port).and_then(|port| CableId::at(fabric, port)) else { return };
        if self.held.get(&cable).is_none_or(|held| held.ends < Instant::now() + settings.after_timeout) {
            self.hold(fabric, cable, settings.after_timeout, ExclusionReason::TimesOut);
        }
    }

    fn hold(&mut self, fabric: &Fabric, cable: CableId, time: Duration, why: ExclusionReason) {
        let exclusion = Exclusion { until: Some(self.clock.now() + time), reason: why.clone() };
        let leads_to_adapter =
            cable.0.iter().filter_map(|&end| fabric.find(end)).any(|end| !fabric[end.node].is_switch());
        if self.held.insert(cable, Held { ends: Instant::now() + time, exclusion, leads_to_adapter }).is_none() {
            self.meter.add(Count::LinksQuarantined);
            let event = ManagerEvent::Quarantined { cable: cable.label(fabric), why };
            self.events.emit(Level::Warning, EventKind::Manager, event, cable.0.into());
        }
    }

    /// Whether the cable at `port` was in quarantine. Its past is forgiven.
    pub fn release(&mut self, fabric: &Fabric, port: PortRef) -> bool {
        let Some(cable) = CableId::at(fabric, port) else { return false };
        self.bounces.remove(&cable);
        self.held.remove(&cable).is_some()
    }

    /// Releases the links whose time is up, and marks the rest in the model.
    pub fn apply(&mut self, fabric: &mut Fabric, settings: &sm::Quarantine) {
        let now = Instant::now();
        self.bounces.retain(|_, times| times.back().is_some_and(|last| last.elapsed() < settings.window));
        for (cable, _) in self.held.extract_if(.., |_, held| held.ends <= now) {
            let event = ManagerEvent::LeftQuarantine { cable: cable.label(fabric) };
            self.events.emit(Level::Info, EventKind::Manager, event, cable.0.into());
        }
        let mut excluded = Vec::new();
        for (cable, held) in &self.held {
            let Some(end) = cable.end_in(fabric) else { continue };
            fabric[end].keeps_routes = held.leads_to_adapter && fabric[end].peer.is_none();
            excluded.push((end, held.exclusion.clone()));
        }
        exclude(fabric, excluded);
    }
}

/// Takes these ports' cables out of routing, but for those that are the only working way to a node.
pub fn exclude(fabric: &mut Fabric, ports: Vec<(PortRef, Exclusion)>) {
    if ports.is_empty() {
        return;
    }
    for (port, why) in ports {
        for end in [Some(port), fabric[port].peer].into_iter().flatten() {
            fabric[end].excluded.get_or_insert_with(|| Box::new(why.clone()));
        }
    }
    for cable in indispensable(fabric) {
        fabric[cable.a].excluded = None;
        fabric[cable.b].excluded = None;
    }
}

/// The excluded cables that routes must use all the same.
fn indispensable(fabric: &Fabric) -> Vec<Cable> {
    let between_switches = |cable: &Cable| fabric[cable.a.node].is_switch() && fabric[cable.b.node].is_switch();
    let has_failed = |why: &Exclusion| why.until.is_none() && why.reason != ExclusionReason::Drained;
    let failed_to_come_up = |cable: &Cable| fabric[cable.a].excluded.as_deref().is_some_and(has_failed);
    let (mut excluded, sound): (Vec<Cable>, Vec<Cable>) =
        fabric.cables().partition(|cable| fabric[cable.a].excluded.is_some());
    let mut joined = UnionFind::new(fabric.nodes().len());
    for cable in sound.into_iter().filter(between_switches) {
        joined.union(cable.a.node.index(), cable.b.node.index());
    }
    // A quarantined or drained link carries traffic, which one that failed to come up does not, so it is called on first.
    excluded.sort_by_key(failed_to_come_up);
    excluded.retain(|cable| {
        if between_switches(cable) {
            return joined.union(cable.a.node.index(), cable.b.node.index());
        }
        let ends = [cable.a, cable.b];
        !failed_to_come_up(cable) || ends.contains(&fabric.local) || ends.iter().all(|&end| fabric[end].is_active())
    });
    excluded
}
