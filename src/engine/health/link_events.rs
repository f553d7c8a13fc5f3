//! What the events say of each link: when it went down and up, and how often an operator was the cause.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::api::health::Transition;
use crate::engine::counters::timeline::{Moment, Now};
use crate::model::event::{Action, ActionEvent, Event, EventKind, Fact};
use crate::types::PortId;

/// The action that an event announces.
pub fn action_started(event: &Event) -> Option<Action> {
    match event.fact {
        Fact::Action(ActionEvent::Started { action, .. }) => Some(action),
        _ => None,
    }
}

pub fn takes_link_down(event: &Event) -> bool {
    matches!(action_started(event), Some(Action::Reset | Action::Disable))
}

#[derive(Default)]
pub struct PortEvents {
    /// Oldest first.
    pub transitions: Vec<Transition>,
    /// How often operators have reset or disabled the link. Each time takes it down once.
    pub taken_down: u64,
}

/// The events within one window, by port.
pub struct LinkEvents {
    start: Moment,
    now: Now,
    by_port: FxHashMap<PortId, PortEvents>,
}

impl LinkEvents {
    pub fn new(start: Moment, now: Now) -> Self {
        Self { start, now, by_port: FxHashMap::default() }
    }

    /// Takes events oldest first, each with the action that it announces.
    pub fn add(&mut self, at: Moment, event: &Event, action: Option<Action>) {
        if at < self.start {
            return;
        }
        for &port in &event.ports {
            if matches!(event.kind, EventKind::LinkDown | EventKind::LinkUp) {
                let transition = Transition { time: self.now.time_of(at), up: event.kind == EventKind::LinkUp };
                self.by_port.entry(port).or_default().transitions.push(transition);
            } else if matches!(action, Some(Action::Reset | Action::Disable)) {
                self.by_port.entry(port).or_default().taken_down += 1;
            }
        }
    }

    /// Takes in the links that operators have taken down through other fabtops too, each with the time of its fall.
    pub fn add_takedowns(&mut self, takedowns: &[([PortId; 2], SystemTime)]) {
        let mut counts = FxHashMap::<PortId, u64>::default();
        for (ends, _) in takedowns.iter().filter(|(_, time)| self.now.moment_of(*time) >= self.start) {
            *counts.entry(ends[0]).or_default() += 1;
        }
        for (port, count) in counts {
            let taken_down = &mut self.by_port.entry(port).or_default().taken_down;
            *taken_down = count.max(*taken_down);
        }
    }

    pub fn of(&self, port: PortId) -> Option<&PortEvents> {
        self.by_port.get(&port)
    }
}
