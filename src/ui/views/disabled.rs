//! The ports that are disabled, with who did it and why.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use crate::api::control::{DisabledPort, ListDisabled};
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::Binding;
use crate::ui::remote::Remote;
use crate::ui::state::{ChangeDetector, State};
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, wrap};

const COLUMNS: [Column; 4] = [
    Column::left("Port and last peer", 30).up_to(70),
    Column::left("Since", 12).optional(1),
    Column::left("By", 8).up_to(14).optional(2),
    Column::left("Reason", 16).up_to(120),
];

#[derive(Default)]
pub struct Disabled {
    list: Remote<Vec<DisabledPort>>,
    cursor: Cursor,
    /// The list changes only with the fabric.
    fabric: ChangeDetector<Fabric>,
    /// Its notes change only with an event.
    last_event: u64,
}

impl Disabled {
    fn selected(&self) -> Option<&DisabledPort> {
        self.list.get()?.get(self.cursor.index())
    }
}

/// A disabled port in the words of the table's columns.
struct Row {
    label: String,
    since: String,
    user: String,
    reason: String,
}

impl Row {
    fn new(port: &DisabledPort) -> Self {
        let label = printable(&port.label).into_owned();
        let Some(note) = &port.note else {
            return Self { label, since: "–".into(), user: "–".into(), reason: "not by this fabtop".into() };
        };
        Self {
            label,
            since: text::local_time(note.time, "%b %d %H:%M"),
            user: note.user.to_string(),
            reason: note.reason.as_ref().map_or("no reason given".into(), ToString::to_string),
        }
    }

    fn cells(self) -> Vec<Line<'static>> {
        vec![self.label.into(), self.since.into(), self.user.into(), self.reason.into()]
    }
}

fn sentence(port: &DisabledPort) -> String {
    let Row { label, since, user, reason } = Row::new(port);
    match port.note {
        Some(_) => format!("{label} was disabled on {since} by {user}: {reason}"),
        None => format!("{label} was disabled, {reason}"),
    }
}

impl Keys for Disabled {
    type Action = ();
    const KEYS: &[Binding<()>] = &[];

    fn act(&mut self, (): (), _: &mut Context) {}
}

impl View for Disabled {
    fn update(&mut self, cx: &mut Context) {
        let selected = self.port(&cx.state);
        if self.list.receive(cx) {
            let list = self.list.get().map_or(&[][..], Vec::as_slice);
            self.cursor.follow(list.len(), list.iter().position(|disabled| Some(disabled.port) == selected));
        }
        if self.list.is_waiting() {
            return;
        }
        let last_event = cx.state.events.last_sequence();
        if self.fabric.is_new(&cx.state.fabric) || self.last_event != last_event {
            self.last_event = last_event;
            self.list.ask(cx, ListDisabled);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let [area, strip] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]));
        let note = self.list.get().map(|list| text::plural(list.len(), "port")).unwrap_or_default();
        let title = if state.past.is_some() { "Disabled ports, at present" } else { "Disabled ports" };
        let area = pane(frame, area, theme, title, &note);
        match (self.list.get(), self.list.failure()) {
            (_, Some(failure)) => placeholder(frame, area, theme.warning, &printable(&failure.to_string())),
            (None, _) => placeholder(frame, area, theme.dim, "Asking…"),
            (Some(list), _) if list.is_empty() => placeholder(frame, area, theme.dim, "No port is disabled"),
            (Some(list), _) => table(frame, area, theme, &COLUMNS, &mut self.cursor, list.len(), |index| {
                Row::new(&list[index]).cells()
            }),
        }
        let mut strip = padded(strip);
        let whole = self.selected().map(|port| wrap(&sentence(port), strip.width, theme.dim));
        lines(frame, &mut strip, whole.unwrap_or_default());
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.selected().map(|disabled| disabled.port)
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        self.selected().map(sentence)
    }
}
