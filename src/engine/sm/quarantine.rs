//! Keeps routes off links that flap, lose packets or fail to come up. It changes the model, never the link.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use petgraph::unionfind::UnionFind;

use crate::config::sm;
use crate::engine::Context;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::{Cable, Exclusion, Fabric, PortRef};
use crate::types::PortId;

/// Cables go by their lesser end, which holds while they are down.
#[derive(Default)]
pub struct Quarantine {
    bounces: BTreeMap<PortId, VecDeque<SystemTime>>,
    held: BTreeMap<PortId, Exclusion>,
}

impl Quarantine {
    pub fn bounced(&mut self, cx: &Context, fabric: &Fabric, ends: &[PortId], settings: &sm::Quarantine) {
        let (Some(&cable), now) = (ends.iter().min(), cx.now()) else { return };
        let times = self.bounces.entry(cable).or_default();
        times.push_back(now);
        times.retain(|&time| time + settings.window > now);
        times.drain(..times.len().saturating_sub(settings.bounces));
        if settings.bounces > 0 && (times.len() >= settings.bounces || self.held.contains_key(&cable)) {
            let reason =
                format!("bounced {} times within {}", times.len(), humantime::format_duration(settings.window));
            self.hold(cx, fabric, cable, Exclusion { until: Some(now + settings.window), reason });
        }
    }

    pub fn timed_out(&mut self, cx: &Context, fabric: &Fabric, port: PortId, settings: &sm::Quarantine) {
        let Some(cable) = fabric.find(port).and_then(|port| cable_id(fabric, port)) else { return };
        let until = Some(cx.now() + settings.after_timeout);
        if self.held.get(&cable).is_none_or(|held| held.until < until) {
            self.hold(cx, fabric, cable, Exclusion { until, reason: "requests across it time out".into() });
        }
    }

    fn hold(&mut self, cx: &Context, fabric: &Fabric, cable: PortId, exclusion: Exclusion) {
        let message = format!("{} is quarantined: {}", label(fabric, cable), exclusion.reason);
        if self.held.insert(cable, exclusion).is_none() {
            cx.meter.count("state changes", "links quarantined");
            cx.event(Level::Warning, EventKind::Manager, message, vec![cable]);
        }
    }

    /// Whether the cable at `port` was in quarantine. Its past is forgiven.
    pub fn release(&mut self, fabric: &Fabric, port: PortRef) -> bool {
        let Some(cable) = cable_id(fabric, port) else { return false };
        self.bounces.remove(&cable);
        self.held.remove(&cable).is_some()
    }

    /// Releases the links whose time is up, and marks the rest in the model.
    pub fn apply(&mut self, cx: &Context, fabric: &mut Fabric, settings: &sm::Quarantine) {
        let now = cx.now();
        self.bounces.retain(|_, times| times.back().is_some_and(|&last| last + settings.window > now));
        for (cable, _) in self.held.extract_if(.., |_, held| held.until.is_some_and(|until| until <= now)) {
            cx.event(
                Level::Info,
                EventKind::Manager,
                format!("{} has left quarantine", label(fabric, cable)),
                vec![cable],
            );
        }
        let held = self.held.iter().filter_map(|(&cable, why)| Some((fabric.find(cable)?, why.clone())));
        let held: Vec<_> = held.collect();
        exclude(fabric, held);
    }
}

/// Takes these ports' cables out of routing, but for our own, the last way to a switch, and that of a host which
/// failed a Set and is Active all the same.
pub fn exclude(fabric: &mut Fabric, ports: Vec<(PortRef, Exclusion)>) {
    if ports.is_empty() {
        return;
    }
    for (port, why) in ports {
        for end in [Some(port), fabric[port].peer].into_iter().flatten() {
            fabric[end].excluded.get_or_insert_with(|| Box::new(why.clone()));
        }
    }
    let between_switches = |cable: &Cable| fabric[cable.a.node].is_switch() && fabric[cable.b.node].is_switch();
    let (mut doubtful, sound): (Vec<Cable>, Vec<Cable>) =
        fabric.cables().partition(|cable| fabric[cable.a].excluded.is_some());
    let mut joined = UnionFind::new(fabric.nodes().len());
    for cable in sound.into_iter().filter(between_switches) {
        joined.union(cable.a.node.index(), cable.b.node.index());
    }
    // A quarantined link carries traffic, which one that failed to come up does not.
    doubtful.sort_by_key(|cable| fabric[cable.a].excluded.as_ref().map(|why| why.until.is_none()));
    doubtful.retain(|cable| match between_switches(cable) {
        true => joined.union(cable.a.node.index(), cable.b.node.index()),
        false => {
            let failed = fabric[cable.a].excluded.as_ref().is_some_and(|why| why.until.is_none());
            let ends = [cable.a, cable.b];
            ends.contains(&fabric.local) || failed && ends.iter().all(|&end| fabric[end].is_active())
        }
    });
    for cable in doubtful {
        (fabric[cable.a].excluded, fabric[cable.b].excluded) = (None, None);
    }
}

fn cable_id(fabric: &Fabric, port: PortRef) -> Option<PortId> {
    Some(fabric.id(port).min(fabric.far_id(port)?))
}

fn label(fabric: &Fabric, cable: PortId) -> String {
    fabric.find(cable).map_or(cable.to_string(), |port| fabric.cable_label(port))
}
