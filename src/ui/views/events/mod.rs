//! The event log, newest first, and what it adds up to.

mod changes;
mod row;

use std::sync::Arc;
use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::api::counters::{Window, units};
use crate::api::history::ReadEvents;
use crate::model::event::{Event, Level};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows, wrap};
use row::Row;

const COLUMNS: [Column; 4] =
    [Column::left("", 8), Column::left("", 1), Column::left("", 9).optional(1), Column::left("", 70).up_to(u16::MAX)];
/// How far back the changes may reach.
const SPAN_MINUTES: [u64; 4] = [10, 60, 24 * 60, 7 * 24 * 60];
/// How many events are fetched from history, from before the oldest in the log.
const STORED_EVENTS: usize = 5000;

#[derive(Default)]
pub struct Events {
    rows: Vec<Row>,
    digest: String,
    cursor: Cursor,
    stored: Remote<Vec<Event>>,
    /// Oldest first. None until they have been asked for.
    earlier: Option<Vec<Arc<Event>>>,
    choice: Choice,
    listed: Option<Source>,
}

/// What the rows were made from. They are listed anew when any of it changes.
#[derive(PartialEq)]
struct Source {
    choice: Choice,
    newest: Option<Arc<Event>>,
    /// As time passes, events leave the span.
    minute: u64,
}

#[derive(Clone, Default, PartialEq)]
struct Choice {
    changes: bool,
    span: usize,
    faults_only: bool,
    words: String,
}

#[derive(Clone, Copy)]
pub enum Key {
    Changes,
    Log,
    Longer,
    Shorter,
    FaultsOnly,
}

impl Events {
    fn span(&self) -> Duration {
        Duration::from_secs(60 * SPAN_MINUTES[self.choice.span])
    }

    fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.index())
    }

    fn list(&mut self, state: &State, same_choice: bool) {
        let oldest = state.events.since(0).next().map_or(state.time(), |event| event.time);
        let earlier = self.earlier.iter().flatten().filter(|event| event.time < oldest);
        let all = || earlier.clone().chain(state.events.since(0)).rev();
        let start = Window::Last(self.span()).start(state.time());
        let changes = changes::collect(all().take_while(|event| event.time >= start));
        self.digest = changes::digest(&changes);

        let Choice { faults_only, words, .. } = &self.choice;
        let mut rows: Vec<Row> = if self.choice.changes {
            changes.into_iter().map(Row::Change).collect()
        } else {
            all().cloned().map(Row::Event).collect()
        };
        rows.retain(|row| (!faults_only || row.level() > Level::Info) && row.has_words(words, &state.fabric));

        // At the top the cursor stays with the newest, and anywhere else with its event.
        let place = match self.selected() {
            Some(old) if same_choice && self.cursor.index() > 0 => rows.iter().position(|row| row.succeeds(old)),
            _ => Some(0),
        };
        self.cursor.follow(rows.len(), place);
        self.rows = rows;
    }
}

impl Keys for Events {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Changes, &["c"], "what changed", "Sum up what changed"),
        bind(Key::Log, &["c"], "all events", "Show every event"),
        bind(Key::FaultsOnly, &["f"], "faults", "Show only warnings and errors, or all"),
        bind(Key::Longer, &["+", "="], "longer", "Sum up a longer time"),
        bind(Key::Shorter, &["-"], "", "Sum up a shorter time"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Changes => !self.choice.changes,
            Key::Log => self.choice.changes,
            Key::Longer | Key::Shorter | Key::FaultsOnly => true,
        }
    }

    fn act(&mut self, key: Key, _: &mut Context) {
        let choice = &mut self.choice;
        match key {
            Key::Changes | Key::Log => choice.changes = !choice.changes,
            Key::Longer => choice.span = (choice.span + 1).min(SPAN_MINUTES.len() - 1),
            Key::Shorter => choice.span = choice.span.saturating_sub(1),
            Key::FaultsOnly => choice.faults_only = !choice.faults_only,
        }
    }
}

impl View for Events {
    fn update(&mut self, cx: &mut Context) {
        if self.earlier.is_none() && cx.state.past.is_none() {
            let before = cx.state.events.since(0).next().map_or(cx.state.now, |event| event.time);
            self.stored.ask(cx, ReadEvents { before, limit: STORED_EVENTS });
            self.earlier = Some(Vec::new());
        }
        // With no history there is only the log, and the reason is in it.
        if let Some(Ok(stored)) = self.stored.take(cx) {
            self.earlier = Some(stored.into_iter().map(Arc::new).collect());
            self.listed = None;
        }
        let newest = cx.state.events.since(0).next_back().cloned();
        let source = Source { choice: self.choice.clone(), newest, minute: cx.second / 60 };
        if self.listed.as_ref() != Some(&source) {
            let old_digest = std::mem::take(&mut self.digest);
            let old_len = self.rows.len();
            let same_choice = self.listed.as_ref().is_none_or(|listed| listed.choice == self.choice);
            self.list(&cx.state, same_choice);
            if self.digest != old_digest || self.rows.len() != old_len {
                cx.redraw();
            }
            self.listed = Some(source);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let strip = Constraint::Length(if state.zoomed { 0 } else { 2 });
        let [list, strip] = area.layout(&Layout::vertical([Constraint::Fill(1), strip]));
        let title = if self.choice.changes { "What changed" } else { "Events" };
        let noun = if self.choice.changes { "change" } else { "event" };
        let faults = if self.choice.faults_only { "faults only · " } else { "" };
        let mut area = pane(frame, list, theme, title, &format!("{faults}{}", text::plural(self.rows.len(), noun)));
        let span = Span::styled(format!("Last {}: ", units::span(self.span())), theme.dim);
        let digest = Line::from(vec![span, Span::styled(self.digest.clone(), theme.strong)]);
        lines(frame, &mut padded(take_rows(&mut area, 1)), [digest]);
        if self.rows.is_empty() {
            return placeholder(frame, area, theme.dim, &format!("No {noun} to show"));
        }
        let mut columns = COLUMNS;
        if area.width < 100 {
            columns[3] = Column::left("", area.width.saturating_sub(13));
        }
        table(frame, area, theme, &columns, &mut self.cursor, self.rows.len(), |index| self.rows[index].cells(state));
        let mut strip = padded(strip);
        let whole = self.selected().map(|row| wrap(&row.with_date(&state.fabric), strip.width, theme.dim));
        lines(frame, &mut strip, whole.unwrap_or_default());
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, state: &State) -> Option<PortId> {
        self.selected()?.event().ports.iter().copied().find(|&port| state.port(port).is_some())
    }

    fn text_to_copy(&self, state: &State) -> Option<String> {
        self.selected().map(|row| row.with_date(&state.fabric))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("words of the message, or a kind such as link, action, sweep or trap")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.choice.words = text.to_lowercase();
        Ok(())
    }
}
