//! What findings need to know that one snapshot cannot tell.

use std::time::{Duration, SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::api::control::Action;
use crate::api::health::Transition;
use crate::model::event::{EventKind, EventLog};
use crate::model::fabric::Fabric;
use crate::types::{Guid, PortId};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    /// Since when each port has been up but not Active, in the order of the ports.
    inactive: Vec<(PortId, SystemTime)>,
    /// Every switch seen, so that one which vanishes is not taken for a host that was turned off.
    switches: FxHashSet<Guid>,
}

impl Memory {
    pub fn after(&self, fabric: &Fabric, now: SystemTime) -> Self {
        let inactive = fabric.ports().filter(|(_, port)| port.peer.is_some() && port.is_up() && !port.is_active());
        let since = |port| (port, self.inactive_since(port).unwrap_or(now));
        Self {
            inactive: inactive.map(|(at, _)| since(fabric.id(at))).collect(),
            switches: self.switches.iter().copied().chain(fabric.switches().map(|(_, node)| node.guid)).collect(),
        }
    }

    pub fn has_inactive(&self) -> bool {
        !self.inactive.is_empty()
    }

    pub fn inactive_for(&self, port: PortId, now: SystemTime) -> Option<Duration> {
        now.duration_since(self.inactive_since(port)?).ok()
    }

    fn inactive_since(&self, port: PortId) -> Option<SystemTime> {
        self.inactive.binary_search_by_key(&port, |&(port, _)| port).ok().map(|i| self.inactive[i].1)
    }

    pub fn is_switch(&self, guid: Guid) -> bool {
        self.switches.contains(&guid)
    }
}

/// What the event log says of one port within the window.
#[derive(Default)]
pub struct Story {
    pub timeline: Vec<Transition>,
    /// How often operators have reset or disabled it. Each time takes the link down once.
    pub actions: u64,
}

pub fn stories(events: &EventLog, start: SystemTime) -> FxHashMap<PortId, Story> {
    let mut stories = FxHashMap::<PortId, Story>::default();
    for event in events.since(0).filter(|event| event.time >= start) {
        for &port in &event.ports {
            match event.kind {
                EventKind::LinkDown | EventKind::LinkUp => {
                    let transition = Transition { time: event.time, up: event.kind == EventKind::LinkUp };
                    stories.entry(port).or_default().timeline.push(transition);
                }
                EventKind::Action if takes_link_down(&event.message()) => stories.entry(port).or_default().actions += 1,
                _ => {}
            }
        }
    }
    stories
}

/// An action is logged as `USER: ACTION CABLE` when it starts, and as `ACTION: RESULT` when it is over.
fn takes_link_down(message: &str) -> bool {
    let action = message.split_once(": ").and_then(|(_, rest)| rest.split(' ').next());
    [Action::Reset, Action::Disable].iter().any(|downing| action == Some(&downing.to_string()))
}
