//! A row of the Events view.

use std::sync::Arc;

use ratatui::text::Line;

use super::changes::Change;
use crate::api::counters::Window;
use crate::model::event::{Event, EventKind, Level};
use crate::model::fabric::Fabric;
use crate::ui::state::State;
use crate::ui::text;

pub enum Row {
    Event(Arc<Event>),
    Change(Change),
}

impl Row {
    /// The event itself, or the latest of a change.
    pub fn event(&self) -> &Event {
        match self {
            Self::Event(event) => event,
            Self::Change(change) => &change.latest,
        }
    }

    pub fn level(&self) -> Level {
        match self {
            Self::Event(event) => event.level,
            Self::Change(change) => change.level(),
        }
    }

    fn message(&self, fabric: &Fabric) -> String {
        match self {
            Self::Event(event) => event.message(),
            Self::Change(change) => change.message(fabric),
        }
    }

    /// Whether this row takes the place of one from an earlier listing.
    pub fn succeeds(&self, old: &Self) -> bool {
        match self {
            Self::Event(event) => **event == *old.event(),
            Self::Change(change) => change.is_about(old.event()),
        }
    }

    /// Whether each of `words`, which are in lower case, is in the row's kind or message.
    pub fn has_words(&self, words: &str, fabric: &Fabric) -> bool {
        if words.trim().is_empty() {
            return true;
        }
        let shown = format!("{} {}", kind_name(self.event().kind), self.message(fabric));
        text::contains_all(&shown, words)
    }

    pub fn with_date(&self, fabric: &Fabric) -> String {
        format!("{} {}", text::local_time(self.event().time, "%Y-%m-%d %H:%M:%S"), self.message(fabric))
    }

    pub fn cells(&self, state: &State) -> Vec<Line<'static>> {
        let theme = &state.theme;
        let event = self.event();
        let level = self.level();
        let is_recent = event.time > Window::DAY.start(state.time());
        let when = if is_recent { text::clock(event.time) } else { text::local_time(event.time, "%b %d") };
        let message = Line::from(self.message(&state.fabric));
        vec![
            Line::styled(when, theme.dim),
            theme.mark(level).into(),
            Line::styled(kind_name(event.kind), theme.accent),
            if level > Level::Info { message.style(theme.level(level)) } else { message },
        ]
    }
}

fn kind_name(kind: EventKind) -> &'static str {
    match kind {
        EventKind::LinkDown | EventKind::LinkUp => "link",
        EventKind::Topology => "topology",
        EventKind::Sweep => "sweep",
        EventKind::Manager => "SM",
        EventKind::Trap => "trap",
        EventKind::Action => "action",
        EventKind::Counters => "counters",
        EventKind::Health => "health",
        EventKind::History => "history",
        EventKind::Adapter => "adapter",
        EventKind::Sa => "SA",
        EventKind::Simulator => "simulator",
    }
}
