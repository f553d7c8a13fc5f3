//! What changed, told from the events: a change for each cable or fact, however often it came up.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::event::{Event, EventKind, Level};
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::ui::text;

/// All the events about one cable, or all the times that one fact came up.
pub struct Change {
    pub latest: Arc<Event>,
    events: usize,
    /// How many of the events were of the cable going down.
    drops: usize,
}

impl Change {
    /// Whether another event tells of the same cable, or is the same fact.
    pub fn is_about(&self, event: &Event) -> bool {
        match (cable_of(&self.latest), cable_of(event)) {
            (None, None) => self.latest.fact == event.fact && self.latest.ports == event.ports,
            (own, other) => own == other,
        }
    }

    /// The link went down, and that is not all that happened to it.
    fn is_unstable_link(&self) -> bool {
        self.drops > 0 && self.events > 1
    }

    pub fn level(&self) -> Level {
        if self.is_unstable_link() { Level::Warning } else { self.latest.level }
    }

    pub fn message(&self, fabric: &Fabric) -> String {
        if self.is_unstable_link() {
            let times = if self.drops == 1 { "once".into() } else { format!("{} times", self.drops) };
            let now = if self.latest.kind == EventKind::LinkUp { "back" } else { "down" };
            format!("{} dropped {times}, and is {now}", cable_label(&self.latest.ports, fabric))
        } else if self.events > 1 {
            format!("{} ({} times)", self.latest.message(), self.events)
        } else {
            self.latest.message()
        }
    }
}

/// The lower end of the cable, if the event is of a link going down or coming up.
fn cable_of(event: &Event) -> Option<PortId> {
    match event.kind {
        EventKind::LinkDown | EventKind::LinkUp => event.ports.iter().copied().min(),
        _ => None,
    }
}

/// From the switch's end, if there is one.
fn cable_label(ends: &[PortId], fabric: &Fabric) -> String {
    let present = ends.iter().filter_map(|&end| fabric.find(end));
    match present.min_by_key(|end| !fabric[end.node].is_switch()) {
        Some(end) => fabric.cable_label(end),
        None => ends.iter().map(PortId::to_string).collect::<Vec<_>>().join(" <-> "),
    }
}

fn is_change(kind: EventKind) -> bool {
    use EventKind::{Action, Health, LinkDown, LinkUp, Manager, Topology};
    matches!(kind, LinkDown | LinkUp | Topology | Manager | Action | Health)
}

/// `events` come newest first, and so do the changes.
pub fn collect<'a>(events: impl Iterator<Item = &'a Arc<Event>>) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    // The places in `changes` by their lowest port, so that an event is compared with only a few.
    let mut by_port: FxHashMap<Option<PortId>, Vec<usize>> = FxHashMap::default();
    for event in events.filter(|event| is_change(event.kind)) {
        let drops = usize::from(event.kind == EventKind::LinkDown);
        let candidates = by_port.entry(event.ports.iter().copied().min()).or_default();
        if let Some(&place) = candidates.iter().find(|&&place| changes[place].is_about(event)) {
            changes[place].events += 1;
            changes[place].drops += drops;
        } else {
            candidates.push(changes.len());
            changes.push(Change { latest: event.clone(), events: 1, drops });
        }
    }
    changes
}

/// Such as `1 link down, 2 links bounced`.
pub fn digest(changes: &[Change]) -> String {
    #[derive(Default)]
    struct Counts {
        down: usize,
        bounced: usize,
        up: usize,
        findings: usize,
        others: usize,
    }

    if changes.is_empty() {
        return "no change".into();
    }
    let mut counts = Counts::default();
    for change in changes {
        match change.latest.kind {
            EventKind::LinkDown => counts.down += 1,
            EventKind::LinkUp if change.level() > Level::Info => counts.bounced += 1,
            EventKind::LinkUp => counts.up += 1,
            EventKind::Health => counts.findings += 1,
            _ => counts.others += 1,
        }
    }
    let mut parts = Vec::new();
    for (count, noun, how) in [
        (counts.down, "link", " down"),
        (counts.bounced, "link", " bounced"),
        (counts.up, "link", " up"),
        (counts.findings, "finding", ""),
        (counts.others, "other", ""),
    ] {
        if count > 0 {
            parts.push(text::plural(count, noun) + how);
        }
    }
    parts.join(", ")
}
