//! What differs between two snapshots, as events.

use crate::engine::runtime::Events;
use crate::model::event::{EventKind, Level, SweepEvent};
use crate::model::fabric::{Cable, Fabric, Manager, Node, NodeId, PortRef};
use crate::types::PortId;

/// A rack that loses power must not push everything else out of the log.
const MOST_EVENTS: usize = 200;

/// Each with the ports that it concerns.
#[derive(Default)]
pub struct Changes(Vec<(SweepEvent, Vec<PortId>)>);

/// Whether a user could tell the two apart.
pub fn same(old: &Fabric, new: &Fabric) -> bool {
    let without_activity = |manager: &Manager| Manager { activity: 0, ..manager.clone() };
    old.nodes().len() == new.nodes().len()
        && old.local == new.local
        && old.gaps == new.gaps
        && old.duplicates == new.duplicates
        && old.lost_cables == new.lost_cables
        && old.managers.iter().map(without_activity).eq(new.managers.iter().map(without_activity))
        && old.nodes().zip(new.nodes()).all(|((_, a), (_, b))| same_node(a, b))
}

fn same_node(a: &Node, b: &Node) -> bool {
    a.guid == b.guid
        && a.name == b.name
        && a.description == b.description
        && a.system_guid == b.system_guid
        && a.stale == b.stale
        && a.ports == b.ports
}

/// `new` is as discovered, before the SM has brought its links up. The first snapshot is no change.
pub fn between(old: &Fabric, new: &Fabric) -> Changes {
    let mut changes = Changes::default();
    if old.is_empty() {
        return changes;
    }
    for cable in old.cables() {
        changes.of_old_cable(old, cable, new);
    }
    for cable in new.cables().filter(|&cable| find_cable(new, cable, old).is_none()) {
        changes.0.push((SweepEvent::LinkUp { cable: label(new, cable), rate: new[cable.a].rate }, ends(new, cable)));
    }
    for (id, _) in old.nodes().filter(|(_, node)| new.node_id(node.guid).is_none()) {
        changes.0.push((SweepEvent::NodeLeft { node: old.node_label(id) }, port_of(old, id)));
    }
    for (id, _) in new.nodes() {
        changes.0.extend(change_of_node(old, new, id).map(|event| (event, port_of(new, id))));
    }
    let master = new.master().map(|master| master.port);
    if master != old.master().map(|master| master.port) {
        let event = master.map_or(SweepEvent::NoMaster, |port| SweepEvent::NewMaster { port: new.label_id(port) });
        changes.0.push((event, master.into_iter().collect()));
    }
    changes
}

impl Changes {
    /// The cables that have gone down, each by its two ends.
    pub fn fallen_cables(&self) -> Vec<[PortId; 2]> {
        self.cables_where(|event| matches!(event, SweepEvent::LinkDown { .. }))
    }

    pub fn risen_cables(&self) -> Vec<[PortId; 2]> {
        self.cables_where(|event| matches!(event, SweepEvent::LinkUp { .. }))
    }

    fn cables_where(&self, is_wanted: impl Fn(&SweepEvent) -> bool) -> Vec<[PortId; 2]> {
        let wanted = self.0.iter().filter(|(event, _)| is_wanted(event));
        wanted.filter_map(|(_, ends)| ends[..].try_into().ok()).collect()
    }

    pub fn announce(self, events: &Events) {
        let more = self.0.len().saturating_sub(MOST_EVENTS);
        let summary = (more > 0).then(|| (SweepEvent::MoreChanges(more), Vec::new()));
        for (event, ports) in self.0.into_iter().take(MOST_EVENTS).chain(summary) {
            let (level, kind) = match event {
                SweepEvent::LinkDown { .. } => (Level::Warning, EventKind::LinkDown),
                SweepEvent::LinkUp { .. } => (Level::Info, EventKind::LinkUp),
                SweepEvent::NewMaster { .. } | SweepEvent::NoMaster => (Level::Warning, EventKind::Manager),
                SweepEvent::NodeLeft { .. } | SweepEvent::NodeSilent { .. } | SweepEvent::MoreChanges(_) => {
                    (Level::Warning, EventKind::Topology)
                }
                _ => (Level::Info, EventKind::Topology),
            };
            events.emit(level, kind, event, ports);
        }
    }

    fn of_old_cable(&mut self, old: &Fabric, cable: Cable, new: &Fabric) {
        let still_there = find_cable(old, cable, new);
        let ends_in_sight =
            || [cable.a, cable.b].into_iter().filter_map(|end| new.find(old.id(end))).map(|end| &new[end]);
        let is_seen_inactive = ends_in_sight().any(|end| end.known && !end.is_active());
        let went_down = match still_there {
            Some(_) => is_seen_inactive && old[cable.a].is_active() && old[cable.b].is_active(),
            // A cable beyond a break is out of sight, and may well be up.
            None => is_seen_inactive || ends_in_sight().any(|end| end.peer.is_some()),
        };
        let mut tell = |event| self.0.push((event, ends(old, cable)));
        if went_down {
            tell(SweepEvent::LinkDown { cable: label(old, cable) });
        }
        let Some(end) = still_there else { return };
        if went_down {
            tell(SweepEvent::LinkUp { cable: label(old, cable), rate: None });
        }
        if let (Some(before), Some(now)) = (old[cable.a].rate, new[end].rate)
            && before != now
        {
            tell(SweepEvent::RateChanged { cable: label(old, cable), before, now });
        }
    }
}

fn change_of_node(old: &Fabric, new: &Fabric, id: NodeId) -> Option<SweepEvent> {
    let now = &new[id];
    let node = || new.node_label(id);
    match old.node_id(now.guid).map(|before| &old[before]) {
        None => Some(SweepEvent::NodeJoined { node: node() }),
        Some(before) if now.stale && !before.stale => Some(SweepEvent::NodeSilent { node: node() }),
        Some(before) if before.stale && !now.stale => Some(SweepEvent::NodeAnswers { node: node() }),
        Some(before) if before.name != now.name => {
            Some(SweepEvent::NodeRenamed { node: node(), before: before.name.clone() })
        }
        Some(_) => None,
    }
}

/// The end `a` of a cable of `fabric` as a port of `other`, if that has the same cable.
fn find_cable(fabric: &Fabric, cable: Cable, other: &Fabric) -> Option<PortRef> {
    let a = other.find(fabric.id(cable.a))?;
    (other.id(other[a].peer?) == fabric.id(cable.b)).then_some(a)
}

fn ends(fabric: &Fabric, cable: Cable) -> Vec<PortId> {
    vec![fabric.id(cable.a), fabric.id(cable.b)]
}

/// People know a cable by its switch port.
fn label(fabric: &Fabric, cable: Cable) -> String {
    fabric.cable_label(if fabric[cable.a.node].is_switch() { cable.a } else { cable.b })
}

/// The port on whose page an event about the whole node belongs.
fn port_of(fabric: &Fabric, node: NodeId) -> Vec<PortId> {
    let number = fabric[node].real_ports().iter().find(|port| port.known).map_or(0, |port| port.number);
    vec![fabric.id(PortRef::new(node, number))]
}
