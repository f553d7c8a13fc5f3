//! What changed, told from the events: a line for each cable or fact, however often it came up.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::event::{Event, EventKind, Level};
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::ui::text;

#[derive(Default)]
pub struct Changes {
    /// Newest first.
    pub lines: Vec<Arc<Event>>,
    /// Such as `1 link down, 2 links bounced`.
    pub digest: String,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    Cable(PortId),
    Fact(String),
}

pub fn subject(event: &Event) -> Subject {
    let end = event.ports.iter().min().filter(|_| matches!(event.kind, EventKind::LinkDown | EventKind::LinkUp));
    end.map_or_else(|| Subject::Fact(event.message()), |&end| Subject::Cable(end))
}

/// `events` come newest first.
pub fn tell<'a>(events: impl Iterator<Item = &'a Arc<Event>>, fabric: &Fabric) -> Changes {
    use EventKind::*;
    let (mut places, mut stories) = (FxHashMap::default(), Vec::<Vec<&Event>>::new());
    for event in events.filter(|it| matches!(it.kind, LinkDown | LinkUp | Topology | Manager | Action | Health)) {
        let place = *places.entry(subject(event)).or_insert(stories.len());
        stories.resize_with(stories.len().max(place + 1), Vec::new);
        stories[place].push(event);
    }
    let lines: Vec<_> = stories.iter().map(|story| Arc::new(line(story, fabric))).collect();
    let count = |wanted: fn(&Event) -> bool| lines.iter().filter(|line| wanted(line)).count();
    let parts = [
        (count(|it| it.kind == LinkDown), "link", " down"),
        (count(|it| it.kind == LinkUp && it.level > Level::Info), "link", " bounced"),
        (count(|it| it.kind == LinkUp && it.level == Level::Info), "link", " up"),
        (count(|it| it.kind == Health), "finding", ""),
        (count(|it| matches!(it.kind, Topology | Manager | Action)), "other", ""),
    ];
    let parts = parts.into_iter().filter(|part| part.0 > 0).map(|(count, noun, how)| text::plural(count, noun) + how);
    let digest = if lines.is_empty() { "no change".into() } else { parts.collect::<Vec<_>>().join(", ") };
    Changes { lines, digest }
}

fn line(story: &[&Event], fabric: &Fabric) -> Event {
    let last = story[0].clone();
    let drops = story.iter().filter(|event| event.kind == EventKind::LinkDown).count();
    if drops == 0 || story.len() == 1 {
        let times = if story.len() > 1 { format!(" ({} times)", story.len()) } else { String::new() };
        return Event { fact: crate::model::event::Fact::Recorded(last.message() + &times), ..last };
    }
    let ends = last.ports.iter().filter_map(|&end| fabric.find(end));
    let cable = ends.min_by_key(|end| !fabric[end.node].is_switch()).map(|end| fabric.cable_label(end));
    let cable = cable.unwrap_or_else(|| last.ports.iter().map(PortId::to_string).collect::<Vec<_>>().join(" <-> "));
    let times = if drops == 1 { "once".into() } else { format!("{drops} times") };
    let now = if last.kind == EventKind::LinkUp { "back" } else { "down" };
    Event {
        fact: crate::model::event::Fact::Recorded(format!("{cable} dropped {times}, and is {now}")),
        level: Level::Warning,
        ..last
    }
}
