//! What every view draws from: the engine's latest snapshots, and the operator's choices that hold for all views.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use super::text;
use super::theme::Theme;
use crate::api::counters::{Loads, Summary, Window};
use crate::api::filter::{Filter, Subject};
use crate::api::health::{Finding, Health, Severity};
use crate::api::status::Status;
use crate::config;
use crate::model::event::EventLog;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::PortId;

pub struct State {
    pub theme: Theme,
    pub now: SystemTime,
    /// Always the present one. The fabric, summary, health and events may be frozen, or from the past.
    pub status: Status,
    pub fabric: Arc<Fabric>,
    pub summary: Arc<Summary>,
    pub health: Arc<Health>,
    pub events: EventLog,
    /// The operator's choice. Without one it is the engine's.
    pub chosen_window: Option<Window>,
    pub past: Option<Moment>,
    pub frozen: bool,
    /// Views show their main pane alone.
    pub zoomed: bool,
    pub pins: Vec<PortId>,
    /// While there are any, actions are for these and not for the selection. Port 0 stands for all links of its switch.
    pub marks: BTreeSet<PortId>,
    /// The port that was last selected, in any view.
    pub last_port: Option<PortId>,
}

/// A record in history, and those beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub time: SystemTime,
    pub earlier: Option<SystemTime>,
    pub later: Option<SystemTime>,
}

/// What counters are counted over.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Period {
    pub window: Window,
    /// The moment in the past at which the window ends. None is the present.
    pub end: Option<SystemTime>,
}

impl State {
    pub fn new(theme: config::Theme) -> Self {
        Self {
            theme: Theme::new(theme),
            now: SystemTime::now(),
            status: Status::default(),
            fabric: Arc::default(),
            summary: Arc::default(),
            health: Arc::default(),
            events: EventLog::default(),
            chosen_window: None,
            past: None,
            frozen: false,
            zoomed: false,
            pins: Vec::new(),
            marks: BTreeSet::new(),
            last_port: None,
        }
    }

    pub fn is_live(&self) -> bool {
        !self.frozen && self.past.is_none()
    }

    /// The time of what is shown.
    pub fn time(&self) -> SystemTime {
        self.past.map_or(self.now, |moment| moment.time)
    }

    pub fn window(&self) -> Window {
        self.chosen_window.unwrap_or(self.summary.window)
    }

    pub fn period(&self) -> Period {
        Period { window: self.window(), end: self.past.map(|moment| moment.time) }
    }

    /// `last 5 min`, or `since 12:00:07`.
    pub fn window_label(&self) -> String {
        match self.window() {
            Window::Since(zeroed) => format!("since {}", text::clock(zeroed)),
            Window::Last(span) if !self.health.coverage.watched.is_zero() => {
                // No verdict speaks of a time before fabtop watched.
                Window::Last(span.min(self.health.coverage.watched)).to_string()
            }
            window => window.to_string(),
        }
    }

    pub fn port(&self, id: PortId) -> Option<(PortRef, &Port)> {
        self.fabric.find(id).map(|at| (at, &self.fabric[at]))
    }

    /// The other end of a port's cable, or what was there last.
    pub fn peer(&self, id: PortId) -> Option<PortId> {
        self.fabric.far_id(self.fabric.find(id)?)
    }

    /// The other end of a port's cable, if that is no switch.
    pub fn adapter_end(&self, at: PortRef) -> Option<PortRef> {
        self.fabric.adapter_end(at)
    }

    pub fn passes(&self, filter: &Filter, loads: &Loads, at: PortRef) -> bool {
        filter.passes(Subject { fabric: &self.fabric, health: &self.health, loads }, at)
    }

    /// The worst finding about a port, or about the adapter at its other end.
    pub fn fault(&self, at: PortRef) -> Option<Severity> {
        [at].into_iter().chain(self.adapter_end(at)).filter_map(|end| self.health.of_port(self.fabric.id(end))).max()
    }

    /// A port's name, also if it has left the fabric with the other end of `beside`.
    pub fn label_beside(&self, id: PortId, beside: PortId) -> String {
        let is_far_end = |&at: &PortRef| self.fabric.far_id(at) == Some(id);
        let as_far_end = self.fabric.find(beside).filter(is_far_end).and_then(|at| self.fabric.far_label(at));
        as_far_end.unwrap_or_else(|| self.fabric.label_id(id))
    }

    /// The ports that an action is for.
    pub fn targets(&self, selected: Option<PortId>) -> Vec<PortId> {
        let unless_marked = if self.marks.is_empty() { selected } else { None };
        let named = self.marks.iter().copied().chain(unless_marked);
        let links_of = |port: PortId| match port.port {
            0 => self.fabric.select_ports(&port.guid.to_string()).unwrap_or_default(),
            _ => vec![port],
        };
        named.flat_map(links_of).collect()
    }

    /// The findings about a port's cable, worst first.
    pub fn findings(&self, id: PortId) -> impl Iterator<Item = &Finding> {
        let peer = self.peer(id);
        let is_on_cable = move |&port: &PortId| port == id || Some(port) == peer;
        self.health.findings.iter().filter(move |finding| finding.ports.iter().any(is_on_cable))
    }

    /// Why there is no fabric to show.
    pub fn why_no_fabric(&self) -> Option<String> {
        if !self.fabric.is_empty() {
            return None;
        }
        Some(match (&self.status.failure, self.status.progress) {
            (Some(failure), _) => format!("The fabric could not be read: {failure}"),
            (None, Some(sweep)) => format!("First sweep: {}, {} packets", sweep.stage, text::count(sweep.packets)),
            (None, None) => "Waiting for the first sweep".into(),
        })
    }
}

/// Tells when a snapshot has been replaced, without keeping the old one alive.
pub struct ChangeDetector<T>(Weak<T>);

impl<T> Default for ChangeDetector<T> {
    fn default() -> Self {
        Self(Weak::new())
    }
}

impl<T> ChangeDetector<T> {
    pub fn is_new(&mut self, part: &Arc<T>) -> bool {
        let before = std::mem::replace(&mut self.0, Arc::downgrade(part));
        !before.ptr_eq(&self.0)
    }
}
