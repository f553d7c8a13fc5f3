//! The event log, newest first, and what it adds up to.

mod changes;

use std::sync::Arc;
use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::api::counters::{Window, units};
use crate::api::history::ReadEvents;
use crate::model::event::{Event, EventKind, Level};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows, wrap};

const COLUMNS: [Column; 4] =
    [Column::left("", 8), Column::left("", 1), Column::left("", 9).optional(1), Column::left("", 70).up_to(u16::MAX)];
/// How far back the changes may reach, in minutes.
const SPANS: [u64; 4] = [10, 60, 24 * 60, 7 * 24 * 60];
/// How many events are fetched from history, from before the oldest in the log.
const STORED: usize = 5000;

#[derive(Default)]
pub struct Events {
    rows: Vec<Arc<Event>>,
    digest: String,
    cursor: Cursor,
    stored: Remote<Vec<Event>>,
    /// Oldest first. None until they have been asked for.
    earlier: Option<Vec<Arc<Event>>>,
    choice: Choice,
    /// What the rows were made from: the choice, the newest event and the minute.
    listed: Option<(Choice, Option<Arc<Event>>, u64)>,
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

fn kind(event: &Event) -> &'static str {
    match event.kind {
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

fn dated(event: &Event) -> String {
    format!("{} {}", text::local_time(event.time, "%Y-%m-%d %H:%M:%S"), event.message())
}

impl Events {
    fn span(&self) -> Duration {
        Duration::from_secs(60 * SPANS[self.choice.span])
    }

    fn selected(&self) -> Option<&Arc<Event>> {
        self.rows.get(self.cursor.index())
    }

    fn list(&mut self, scene: &Scene, same_choice: bool) {
        let oldest = scene.events.since(0).next().map_or(scene.time(), |event| event.time);
        let earlier = self.earlier.iter().flatten().filter(|event| event.time < oldest);
        let all = || earlier.clone().chain(scene.events.since(0)).rev();
        let start = Window::Last(self.span()).start(scene.time());
        let changes = changes::tell(all().take_while(|event| event.time >= start), &scene.fabric);
        let Choice { faults_only, words, .. } = &self.choice;
        let wanted = |event: &Arc<Event>| {
            let has = |word| text::contains(&event.message(), word) || text::contains(kind(event), word);
            (!faults_only || event.level > Level::Info) && words.split_whitespace().all(has)
        };
        let rows: Vec<_> = match self.choice.changes {
            true => changes.lines.into_iter().filter(wanted).collect(),
            false => all().filter(|event| wanted(event)).cloned().collect(),
        };
        // At the top the cursor stays with the newest, and anywhere else with its event.
        let place = match self.selected().filter(|_| same_choice && self.cursor.index() > 0) {
            Some(old) if self.choice.changes => {
                rows.iter().position(|it| changes::subject(it) == changes::subject(old))
            }
            Some(old) => rows.iter().position(|event| event == old),
            None => Some(0),
        };
        self.cursor.follow(rows.len(), place);
        (self.rows, self.digest) = (rows, changes.digest);
    }

    fn row(&self, scene: &Scene, index: usize) -> Vec<Line<'static>> {
        let (theme, event) = (&scene.theme, &self.rows[index]);
        let is_recent = event.time > Window::DAY.start(scene.time());
        let when = if is_recent { text::clock(event.time) } else { text::local_time(event.time, "%b %d") };
        let message = Line::from(event.message());
        vec![
            Line::styled(when, theme.dim),
            theme.mark(event.level).into(),
            Line::styled(kind(event), theme.accent),
            if event.level > Level::Info { message.style(theme.level(event.level)) } else { message },
        ]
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
            Key::Changes | Key::Log => choice.changes ^= true,
            Key::Longer => choice.span = (choice.span + 1).min(SPANS.len() - 1),
            Key::Shorter => choice.span = choice.span.saturating_sub(1),
            Key::FaultsOnly => choice.faults_only ^= true,
        }
    }
}

impl View for Events {
    fn update(&mut self, cx: &mut Context) {
        if self.earlier.is_none() && cx.scene.past.is_none() {
            let before = cx.scene.events.since(0).next().map_or(cx.scene.now, |event| event.time);
            self.stored.ask(cx, ReadEvents { before, limit: STORED });
            self.earlier = Some(Vec::new());
        }
        // With no history there is only the log, and the reason is in it.
        if let Some(Ok(stored)) = self.stored.take(cx) {
            (self.earlier, self.listed) = (Some(stored.into_iter().map(Arc::new).collect()), None);
        }
        let source = (self.choice.clone(), cx.scene.events.since(0).next_back().cloned(), cx.second / 60);
        if self.listed.as_ref() != Some(&source) {
            let before = (std::mem::take(&mut self.digest), self.rows.len());
            self.list(&cx.scene, self.listed.as_ref().is_none_or(|listed| listed.0 == self.choice));
            cx.stale |= before != (self.digest.clone(), self.rows.len());
            self.listed = Some(source);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let strip = Constraint::Length(if scene.zoomed { 0 } else { 2 });
        let [list, strip] = area.layout(&Layout::vertical([Constraint::Fill(1), strip]));
        let (title, noun) = if self.choice.changes { ("What changed", "change") } else { ("Events", "event") };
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
        let mut cursor = self.cursor.clone();
        table(frame, area, theme, &columns, (&mut cursor, self.rows.len()), |index| self.row(scene, index));
        self.cursor = cursor;
        let mut strip = padded(strip);
        let whole = self.selected().map(|event| wrap(&dated(event), strip.width, theme.dim));
        lines(frame, &mut strip, whole.unwrap_or_default());
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, scene: &Scene) -> Option<PortId> {
        self.selected()?.ports.iter().copied().find(|&port| scene.port(port).is_some())
    }

    fn ticket(&self, _: &Scene) -> Option<String> {
        self.selected().map(|event| dated(event))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("words of the message, or a kind such as link, action, sweep or trap")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.choice.words = text.to_lowercase();
        Ok(())
    }
}
