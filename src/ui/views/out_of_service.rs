//! The links that are drained and the ports that are disabled, with who did it and why.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use crate::api::control::{ListDisabled, ListDrained, OutOfService};
use crate::api::drain::Readiness;
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::counters::PortReadings;
use crate::ui::keys::Binding;
use crate::ui::remote::Remote;
use crate::ui::state::{ChangeDetector, State};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows, wrap};
use crate::ui::{cells, text};

const COLUMNS: [Column; 6] = [
    Column::left("", 1),
    Column::left("Port and last peer", 26).up_to(70),
    Column::left("State", 17),
    Column::left("Since", 12).optional(1),
    Column::left("By", 8).up_to(14).optional(2),
    Column::left("Reason", 12).up_to(120),
];
/// The most drained links whose traffic is read every second. Any others are not measured.
const MOST_WATCHED: usize = 1024;

#[derive(Default)]
pub struct OutOfServicePage {
    /// The drained links come first.
    list: Remote<Vec<Entry>>,
    cursor: Cursor,
    readings: PortReadings,
    /// The list changes only with the fabric.
    fabric: ChangeDetector<Fabric>,
    /// Its notes change only with an event.
    last_event: u64,
}

struct Entry {
    port: OutOfService,
    is_drained: bool,
}

/// An entry in the words of the table's columns.
struct Row {
    label: String,
    since: String,
    user: String,
    reason: String,
}

impl Entry {
    fn row(&self) -> Row {
        let label = printable(&self.port.label).into_owned();
        let Some(note) = &self.port.note else {
            return Row { label, since: "–".into(), user: "–".into(), reason: "not by this fabtop".into() };
        };
        Row {
            label,
            since: text::local_time(note.time, "%b %d %H:%M"),
            user: note.user.to_string(),
            reason: note.reason.as_ref().map_or("no reason given".into(), ToString::to_string),
        }
    }

    fn sentence(&self) -> String {
        let Row { label, since, user, reason } = self.row();
        let done = if self.is_drained { "drained" } else { "disabled" };
        match self.port.note {
            Some(_) => format!("{label} was {done} on {since} by {user}: {reason}"),
            None => format!("{label} was {done}, {reason}"),
        }
    }
}

impl OutOfServicePage {
    fn entries(&self) -> &[Entry] {
        self.list.get().map_or(&[], Vec::as_slice)
    }

    fn drained(&self) -> impl Iterator<Item = PortId> {
        self.entries().iter().filter(|entry| entry.is_drained).map(|entry| entry.port.port)
    }

    fn readiness(&self, state: &State, port: PortId) -> Readiness {
        if !state.is_live() {
            // Nobody must pull a cable on the word of an old screen.
            return Readiness::Unmeasured;
        }
        Readiness::of(&state.fabric, &state.status, port, self.readings.get(port))
    }

    fn verdict(&self, state: &State) -> Option<Line<'static>> {
        let states: Vec<Readiness> = self.drained().map(|port| self.readiness(state, port)).collect();
        let unready = states.iter().filter(|state| !state.can_be_pulled()).count();
        let links = text::plural(states.len(), "drained link");
        match unready {
            _ if states.is_empty() => None,
            0 => Some(Line::styled(format!("✓ Safe to pull: {links}"), state.theme.good)),
            _ => Some(Line::styled(format!("▲ Do not pull yet: {unready} of {links} not quiet"), state.theme.warning)),
        }
    }

    fn cells(&self, state: &State, entry: &Entry) -> Vec<Line<'static>> {
        let theme = &state.theme;
        let Row { label, since, user, reason } = entry.row();
        let standing = match entry.is_drained.then(|| self.readiness(state, entry.port.port)) {
            None => Line::styled("disabled", theme.accent),
            Some(ready) if ready.can_be_pulled() => Line::styled(ready.to_string(), theme.good),
            Some(unready) => Line::styled(unready.to_string(), theme.warning),
        };
        vec![
            cells::tick(state, entry.port.port).into(),
            label.into(),
            standing,
            since.into(),
            user.into(),
            reason.into(),
        ]
    }
}

impl Keys for OutOfServicePage {
    type Action = ();
    const KEYS: &[Binding<()>] = &[];

    fn act(&mut self, (): (), _: &mut Context) {}
}

impl View for OutOfServicePage {
    fn update(&mut self, cx: &mut Context) {
        let selected = self.port(&cx.state);
        if self.list.receive(cx) {
            let place = self.entries().iter().position(|entry| Some(entry.port.port) == selected);
            self.cursor.follow(self.entries().len(), place);
        }
        let drained = self.drained().take(MOST_WATCHED).collect();
        self.readings.watch(cx, drained, 0);
        if self.list.is_waiting() {
            return;
        }
        let last_event = cx.state.events.last_sequence();
        if self.fabric.is_new(&cx.state.fabric) || self.last_event != last_event {
            self.last_event = last_event;
            let engine = cx.engine.clone();
            self.list.start(cx, async move {
                let (drained, disabled) = tokio::try_join!(engine.ask(ListDrained), engine.ask(ListDisabled))?;
                let drained = drained.into_iter().map(|port| Entry { port, is_drained: true });
                Ok(drained.chain(disabled.into_iter().map(|port| Entry { port, is_drained: false })).collect())
            });
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let [area, strip] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]));
        let note = self.list.get().map(|list| text::plural(list.len(), "port")).unwrap_or_default();
        let title = if state.past.is_some() { "Disabled and drained, at present" } else { "Disabled and drained" };
        let mut area = pane(frame, area, theme, title, &note);
        if let Some(verdict) = self.verdict(state) {
            lines(frame, &mut padded(take_rows(&mut area, 1)), [verdict]);
        }
        let mut cursor = self.cursor.clone();
        match (self.list.get(), self.list.failure()) {
            (_, Some(failure)) => placeholder(frame, area, theme.warning, &printable(&failure.to_string())),
            (None, _) => placeholder(frame, area, theme.dim, "Asking…"),
            (Some(list), _) if list.is_empty() => placeholder(frame, area, theme.dim, "No port is disabled or drained"),
            (Some(list), _) => {
                table(frame, area, theme, &COLUMNS, &mut cursor, list.len(), |index| self.cells(state, &list[index]));
            }
        }
        self.cursor = cursor;
        let mut strip = padded(strip);
        let whole = self.text_to_copy(state).map(|sentence| wrap(&sentence, strip.width, theme.dim));
        lines(frame, &mut strip, whole.unwrap_or_default());
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.entries().get(self.cursor.index()).map(|entry| entry.port.port)
    }

    fn lists_ports(&self) -> bool {
        true
    }

    fn passing(&self, _: &State) -> Vec<PortId> {
        self.entries().iter().map(|entry| entry.port.port).collect()
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        self.entries().get(self.cursor.index()).map(Entry::sentence)
    }
}
