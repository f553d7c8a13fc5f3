//! The latest MADs, newest first, with the selected one decoded.

mod decoded;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use super::parts::{Panes, WIDE};
use crate::api::counters::units;
use crate::api::local::{Direction, Latest, Message, Packets};
use crate::model::fabric::{Fabric, NodeId};
use crate::types::PortNumber;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, lines, padded, placeholder, table, take_rows};
use crate::ui::{cells, text};

const LIST: usize = 0;
const FIELDS: usize = 1;
const MAX_PACKETS: usize = 500;
const COLUMNS: [Column; 8] = [
    Column::right("#", 9).optional(4),
    Column::left("Time", 12).optional(1),
    Column::left("", 1),
    Column::left("Class", 9).optional(3),
    Column::left("Message", 30).up_to(44),
    Column::left("Peer", 16).up_to(24).optional(2),
    Column::left("Node", 14).up_to(30),
    Column::left("Status", 7).up_to(20),
];

#[derive(Default)]
pub struct PacketsView {
    latest: Remote<Latest>,
    /// What is listed. It stays while the operator reads, since the engine's own list turns over within a round.
    shown: Latest,
    /// The question has changed, so the next answer is listed whatever is selected.
    asked_anew: bool,
    filter: String,
    failures_only: bool,
    panes: Panes<2>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Fields,
    List,
    Follow,
    FailuresOnly,
}

impl Keys for PacketsView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Fields, &["enter"], "fields", "Read the packet's fields"),
        bind(Key::List, &["esc", "enter"], "back", "Go back to the list"),
        bind(Key::Follow, &["g", "home"], "follow", "Follow the newest packet again"),
        bind(Key::FailuresOnly, &["f"], "failures", "Show only timeouts and errors, or all"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Fields => self.panes.focus == LIST && self.selected().is_some(),
            Key::List => self.panes.focus == FIELDS,
            Key::Follow => self.panes.focus == LIST && self.is_held(),
            Key::FailuresOnly => true,
        }
    }

    fn act(&mut self, key: Key, _: &mut Context) {
        match key {
            Key::Fields => self.panes.focus = FIELDS,
            Key::List => self.panes.focus = LIST,
            Key::Follow => self.ask_anew(),
            Key::FailuresOnly => {
                self.failures_only = !self.failures_only;
                self.ask_anew();
            }
        }
    }
}

impl PacketsView {
    fn message(&self, row: usize) -> Option<&Message> {
        self.shown.messages.iter().rev().nth(row)
    }

    fn selected(&self) -> Option<&Message> {
        self.message(self.panes.cursors[LIST].index())
    }

    fn is_held(&self) -> bool {
        self.panes.cursors[LIST].index() > 0 || self.panes.focus == FIELDS
    }

    fn ask_anew(&mut self) {
        self.latest = Remote::default();
        self.panes = Panes::default();
        self.asked_anew = true;
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let Latest { messages, kept, total, file } = &self.shown;
        let title = if self.failures_only { "Failed packets" } else { "Packets" };
        let mode = if self.is_held() || !state.is_live() { "held" } else { "following" };
        let note = format!(
            "{mode} · {} of the last {} · {} in all",
            messages.len(),
            text::count(*kept as u64),
            text::count(*total)
        );
        let mut area = self.panes.open(frame, area, theme, LIST, &[(LIST, title)], &note);
        if let Some(file) = file {
            let written = format!("{} in {}", units::bytes(file.bytes as f64), printable(&file.path));
            let line = match &file.stopped {
                Some(why) => Line::styled(format!("▲ {}", printable(why)), theme.warning),
                None => Line::styled(format!("Capturing: {written}"), theme.accent),
            };
            lines(frame, &mut padded(take_rows(&mut area, 1)), [line]);
        }
        if messages.is_empty() {
            let why = match self.latest.failure() {
                Some(failure) => text::capitalised(&failure.to_string()),
                None if *kept == 0 => "No packet yet".into(),
                None if self.filter.trim().is_empty() => "None of the latest packets failed".into(),
                None => format!("None of the latest packets matches. A filter takes {}.", Packets::FILTER_HINT),
            };
            return placeholder(frame, area, theme.dim, &why);
        }
        table(frame, area, theme, &COLUMNS, &mut self.panes.cursors[LIST], messages.len(), |index| {
            let message = &messages[messages.len() - 1 - index];
            let (arrow, style) = match message.direction {
                Direction::TimedOut => ("✗", theme.bad),
                Direction::Received => ("←", theme.received),
                Direction::Sent | Direction::Seen => ("→", theme.sent),
            };
            vec![
                Line::styled(message.number.to_string(), theme.dim),
                Line::styled(text::local_time(message.time, "%H:%M:%S%.3f"), theme.dim),
                Line::styled(arrow, style),
                Line::styled(message.header().class.to_string(), theme.dim),
                Line::styled(message.summary(), style),
                message.peer().into(),
                node(&state.fabric, message)
                    .map(|node| cells::name(&state.fabric[node]).into())
                    .unwrap_or_else(|| message.peer().into()),
                Line::styled(message.outcome(), if message.failed() { theme.bad } else { theme.dim }),
            ]
        });
    }
}

/// The node at the other end, as the fabric is now.
fn node(fabric: &Fabric, message: &Message) -> Option<NodeId> {
    let (lid, route) = message.peer_address();
    let start = match route {
        Some(_) if fabric.port_at(lid).is_none() => (!fabric.is_empty()).then_some(fabric.local.node),
        _ => fabric.port_at(lid).map(|port| port.node),
    };
    let hop = |node: NodeId, exit: &PortNumber| Some(fabric[node].ports.get(usize::from(*exit))?.peer?.node);
    route.unwrap_or_default().ports().iter().try_fold(start?, hop)
}

impl View for PacketsView {
    fn update(&mut self, cx: &mut Context) {
        if self.is_held() && !self.asked_anew {
            return;
        }
        let filter = format!("{} {}", self.filter, if self.failures_only { "error" } else { "" });
        if self.latest.refresh(cx, || Packets { filter, limit: MAX_PACKETS }) {
            self.shown = self.latest.get().cloned().unwrap_or_default();
            self.asked_anew = false;
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let reading = self.panes.focus == FIELDS;
        let [list, fields] = if self.selected().is_none() || (state.zoomed && !reading) {
            [area, Rect::ZERO]
        } else if state.zoomed {
            [Rect::ZERO, area]
        } else if area.width >= WIDE {
            area.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]))
        } else if reading {
            area.layout(&Layout::vertical([Constraint::Length(4), Constraint::Fill(1)]))
        } else {
            area.layout(&Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)]))
        };
        self.draw_list(frame, list, state);
        if let Some(message) = self.selected().cloned() {
            let title = message.summary();
            let note = format!("{} · {} · {} bytes", message.direction, message.peer(), message.length);
            let area = self.panes.open(frame, fields, &state.theme, FIELDS, &[(FIELDS, &title)], &note);
            let words = decoded::lines(&state.theme, &message, padded(area).width);
            let cursor = &mut self.panes.cursors[FIELDS];
            let top = cursor.scroll(area, words.len()).start;
            cursor.scrollbar(frame, &state.theme, words.len());
            lines(frame, &mut padded(area), words.into_iter().skip(top));
        }
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        if self.selected().is_some() {
            self.panes.go(motion);
        }
    }

    fn click(&mut self, at: Position) -> bool {
        self.panes.click(at)
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        self.selected().map(decoded::as_text)
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some(Packets::FILTER_HINT)
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.into();
        self.ask_anew();
        Ok(())
    }
}
