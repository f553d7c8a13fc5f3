//! The event log, newest first, and what it adds up to.

mod changes;
mod row;
mod search;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::time::SystemTime;

use self::search::Search;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::api::counters::{Window, units};
use crate::api::history::ReadEvents;
use crate::model::event::{Event, Level};
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::context::Effect;
use crate::ui::dialogs::times;
use crate::ui::keys::Action;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::Period;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows, wrap};
use row::Row;

const COLUMNS: [Column; 4] =
    [Column::left("", 8), Column::left("", 1), Column::left("", 9).optional(1), Column::left("", 70).up_to(u16::MAX)];
/// How far back the changes may reach.
const SPAN_MINUTES: [u64; 4] = [10, 60, 24 * 60, 7 * 24 * 60];
/// How many events are fetched from history, besides those in the log.
const STORED_EVENTS: usize = 5000;
/// The history keeps times to this, so its copy of an event may seem earlier than the log's.
const STORED_PRECISION: Duration = Duration::from_micros(1);
const NO_END: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Default)]
pub struct Events {
    rows: Vec<Row>,
    digest: String,
    cursor: Cursor,
    stored: Remote<Vec<Event>>,
    /// Oldest first.
    earlier: Vec<Arc<Event>>,
    /// What they were asked for with.
    asked: Option<Asked>,
    /// The span that the operator has typed.
    period: Rc<Cell<Option<Period>>>,
    choice: Choice,
    listed: Option<Source>,
}

struct Asked {
    search: Search,
    period: Option<Period>,
    /// The record that was shown, if not the present.
    past: Option<SystemTime>,
    /// Or why the filter names nothing.
    read: Result<ReadEvents, String>,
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
    search: Search,
}

#[derive(Clone, Copy)]
pub enum Key {
    Changes,
    Log,
    Longer,
    Shorter,
    FaultsOnly,
    Span,
    Graph,
    Time,
}

impl Events {
    fn span(&self) -> Duration {
        Duration::from_secs(60 * SPAN_MINUTES[self.choice.span])
    }

    fn span_label(&self, state: &State) -> String {
        let when = |time| text::local_time(time, "%b %d %H:%M");
        match self.period.get() {
            None => format!("Last {}", units::span(self.span())),
            Some(Period { window, end }) => {
                format!("{} to {}", when(window.start(state.now)), end.map_or("now".into(), when))
            }
        }
    }

    fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.index())
    }

    /// Asks the history again if the question has changed.
    fn ask(&mut self, cx: &Context) {
        let state = &cx.state;
        let period = self.period.get();
        let past = state.past.map(|moment| moment.time);
        let search = &self.choice.search;
        let is_same =
            |asked: &Asked| asked.search.asks_the_same_as(search) && asked.period == period && asked.past == past;
        if self.asked.as_ref().is_some_and(is_same) {
            return;
        }
        let start = period.map_or(SystemTime::UNIX_EPOCH, |period| period.window.start(state.now));
        let end = period.and_then(|period| period.end).unwrap_or(state.now + NO_END);
        let read = search.read(&state.fabric, start..end);
        if let Ok(read) = &read {
            // In the past, the list ends with what is shown, unless a span says otherwise.
            let end = if period.is_some() {
                end
            } else {
                state.events.since(0).next().map_or(state.time(), |event| event.time)
            };
            self.stored.ask(cx, ReadEvents { span: start..end, limit: STORED_EVENTS, ..read.clone() });
        }
        self.earlier.clear();
        self.listed = None;
        self.asked = Some(Asked { search: search.clone(), period, past, read });
    }

    fn list(&mut self, state: &State, same_choice: bool) {
        let read = self.asked.as_ref().and_then(|asked| asked.read.as_ref().ok());
        let is_later =
            |event: &Event| self.earlier.last().is_none_or(|last| event.time >= last.time + STORED_PRECISION);
        let logged =
            state.events.since(0).filter(|event| read.is_some_and(|read| read.admits(event)) && is_later(event));
        let all = self.earlier.iter().chain(logged).collect::<Vec<_>>();
        let all = || all.iter().copied().rev();
        let start = self.period.get().map_or(Window::Last(self.span()), |period| period.window).start(state.time());
        let changes = changes::collect(all().take_while(|event| event.time >= start));
        self.digest = changes::digest(&changes);

        let Choice { faults_only, search, .. } = &self.choice;
        let mut rows: Vec<Row> = if self.choice.changes {
            changes.into_iter().map(Row::Change).collect()
        } else {
            all().cloned().map(Row::Event).collect()
        };
        rows.retain(|row| (!faults_only || row.level() > Level::Info) && row.has_words(&search.words, &state.fabric));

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
        bind(Key::Graph, &["v"], "graph", "Graph a counter of the event's port"),
        bind(Key::Time, &["t"], "time", "Go to a time"),
        bind(Key::Changes, &["c"], "what changed", "Sum up what changed"),
        bind(Key::Log, &["c"], "all events", "Show every event"),
        bind(Key::FaultsOnly, &["f"], "faults", "Show only warnings and errors, or all"),
        bind(Key::Span, &["S"], "span", "List the events of any span"),
        bind(Key::Longer, &["+", "="], "longer", "Sum up a longer time"),
        bind(Key::Shorter, &["-"], "", "Sum up a shorter time"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Changes | Key::Graph => !self.choice.changes,
            Key::Log => self.choice.changes,
            Key::Longer | Key::Shorter => self.period.get().is_none(),
            Key::FaultsOnly | Key::Span | Key::Time => true,
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        let choice = &mut self.choice;
        match key {
            Key::Changes | Key::Log => choice.changes = !choice.changes,
            Key::Longer => choice.span = (choice.span + 1).min(SPAN_MINUTES.len() - 1),
            Key::Shorter => choice.span = choice.span.saturating_sub(1),
            Key::FaultsOnly => choice.faults_only = !choice.faults_only,
            Key::Graph => cx.effects.push_back(Effect::Run(Action::Graph)),
            Key::Time => cx.effects.push_back(Effect::Run(Action::AskForTime)),
            Key::Span => {
                let period = self.period.clone();
                cx.open_dialog(times::span("Which events to list. Leave both empty for all.", move |typed| {
                    period.set(typed)
                }));
            }
        }
    }
}

impl View for Events {
    fn update(&mut self, cx: &mut Context) {
        self.ask(cx);
        // With no history there is only the log, and the reason is in it.
        if let Some(Ok(stored)) = self.stored.take(cx) {
            self.earlier = stored.into_iter().map(Arc::new).collect();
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
        let latest = if self.earlier.len() == STORED_EVENTS { "the latest " } else { "" };
        let mut area =
            pane(frame, list, theme, title, &format!("{faults}{latest}{}", text::plural(self.rows.len(), noun)));
        let span = Span::styled(format!("{}: ", self.span_label(state)), theme.dim);
        let digest = Line::from(vec![span, Span::styled(self.digest.clone(), theme.strong)]);
        lines(frame, &mut padded(take_rows(&mut area, 1)), [digest]);
        if let Some(Asked { read: Err(why), .. }) = &self.asked {
            return placeholder(frame, area, theme.warning, &printable(&text::capitalised(why)));
        }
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
        Some(search::EXAMPLES)
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.choice.search = Search::parse(text)?;
        Ok(())
    }
}
