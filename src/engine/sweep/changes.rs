//! What differs between two snapshots, as events.

use crate::engine::Context;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::{Fabric, Manager, NodeId, PortRef};
use crate::types::PortId;

/// A rack that loses power must not push everything else out of the log.
const MOST_EVENTS: usize = 200;

pub struct Change {
    level: Level,
    pub kind: EventKind,
    message: String,
    pub ports: Vec<PortId>,
}

/// Whether a user could tell the two apart.
pub fn same(old: &Fabric, new: &Fabric) -> bool {
    let quiet = |manager: &Manager| Manager { activity: 0, ..manager.clone() };
    (old.nodes().len(), old.local, &old.gaps, &old.duplicates)
        == (new.nodes().len(), new.local, &new.gaps, &new.duplicates)
        && old.managers.iter().map(quiet).eq(new.managers.iter().map(quiet))
        && old.nodes().zip(new.nodes()).all(|((_, a), (_, b))| {
            (a.guid, &a.name, &a.description, a.system_guid, a.stale, &a.ports)
                == (b.guid, &b.name, &b.description, b.system_guid, b.stale, &b.ports)
        })
}

/// `new` is as discovered, before the SM has brought its links up. The first snapshot is no change.
pub fn between(old: &Fabric, new: &Fabric) -> Vec<Change> {
    let mut changes = Vec::new();
    if old.is_empty() {
        return changes;
    }
    let same_cable = |from: &Fabric, a: PortRef, b: PortRef, within: &Fabric| {
        within.find(from.id(a)).filter(|&a| within[a].peer.map(|peer| within.id(peer)) == Some(from.id(b)))
    };
    for cable in old.cables() {
        let now = same_cable(old, cable.a, cable.b, new);
        let ends = vec![old.id(cable.a), old.id(cable.b)];
        let seen_down = ends.iter().filter_map(|&end| new.find(end)).any(|end| new[end].known && !new[end].is_active());
        let label = || old.cable_label(switch_end(old, cable.a));
        // Cables beyond a break are out of sight, and may well be up.
        let recabled = now.is_none() && ends.iter().filter_map(|&end| new.find(end)).any(|end| new[end].peer.is_some());
        if seen_down && (now.is_none() || old[cable.a].is_active() && old[cable.b].is_active()) || recabled {
            changes.push(Change::new(
                Level::Warning,
                EventKind::LinkDown,
                format!("link down: {}", label()),
                ends.clone(),
            ));
            if now.is_some() {
                changes.push(Change::new(
                    Level::Info,
                    EventKind::LinkUp,
                    format!("link up: {}", label()),
                    ends.clone(),
                ));
            }
        }
        if let Some((was, is)) = now.and_then(|now| old[cable.a].rate.zip(new[now].rate)).filter(|(was, is)| was != is)
        {
            let message = format!("{} runs at {is}, no longer {was}", label());
            changes.push(Change::new(Level::Info, EventKind::Topology, message, ends));
        }
    }
    for cable in new.cables().filter(|cable| same_cable(new, cable.a, cable.b, old).is_none()) {
        let rate = new[cable.a].rate.map(|rate| format!(" at {rate}")).unwrap_or_default();
        let message = format!("link up: {}{rate}", new.cable_label(switch_end(new, cable.a)));
        changes.push(Change::new(Level::Info, EventKind::LinkUp, message, vec![new.id(cable.a), new.id(cable.b)]));
    }
    for (id, _) in old.nodes().filter(|(_, node)| new.node_id(node.guid).is_none()) {
        changes.push(Change::of_node(Level::Warning, old, id, "is out of reach"));
    }
    for (id, node) in new.nodes() {
        match old.node_id(node.guid).map(|before| &old[before]) {
            None => changes.push(Change::of_node(Level::Info, new, id, "has joined")),
            Some(before) if node.stale && !before.stale => {
                changes.push(Change::of_node(Level::Warning, new, id, "has stopped answering"));
            }
            Some(before) if before.stale && !node.stale => {
                changes.push(Change::of_node(Level::Info, new, id, "answers again"));
            }
            Some(before) if before.name != node.name => {
                changes.push(Change::of_node(Level::Info, new, id, &format!("was called {}", before.name)));
            }
            Some(_) => {}
        }
    }
    let [was, is] = [old, new].map(|fabric| fabric.master().map(|master| master.port));
    if was != is {
        let message =
            is.map_or("there is no master SM".into(), |port| format!("the master SM is {}", new.label_id(port)));
        changes.push(Change::new(Level::Warning, EventKind::Manager, message, is.into_iter().collect()));
    }
    changes
}

pub fn announce(cx: &Context, changes: Vec<Change>) {
    let more = changes.len().saturating_sub(MOST_EVENTS);
    for Change { level, kind, message, ports } in changes.into_iter().take(MOST_EVENTS) {
        cx.event(level, kind, message, ports);
    }
    if more > 0 {
        cx.event(Level::Warning, EventKind::Topology, format!("and {more} more changes of the topology"), Vec::new());
    }
}

/// People know a cable by its switch port.
fn switch_end(fabric: &Fabric, port: PortRef) -> PortRef {
    fabric[port].peer.filter(|_| !fabric[port.node].is_switch()).unwrap_or(port)
}

impl Change {
    fn new(level: Level, kind: EventKind, message: String, ports: Vec<PortId>) -> Self {
        Self { level, kind, message, ports }
    }

    fn of_node(level: Level, fabric: &Fabric, node: NodeId, what: &str) -> Self {
        let port = fabric[node].real_ports().iter().find(|port| port.known).map(|port| port.number).unwrap_or_default();
        let ports = vec![fabric.id(PortRef::new(node, port))];
        Self::new(level, EventKind::Topology, format!("{} {what}", fabric.node_label(node)), ports)
    }
}
