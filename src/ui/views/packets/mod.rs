//! The latest MADs, newest first, with the selected one decoded.

mod decoded;
mod file;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;
use tui_input::Input;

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
use crate::ui::widgets::{Column, labelled_field, lines, padded, placeholder, popup, table, take_rows, wrap};
use crate::ui::{cells, text};
use file::CaptureFile;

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

/// A refused connection needs room for its reason, and neither a direction nor a node is known.
const FILE_COLUMNS: [Column; 8] = [
    Column::right("#", 9).optional(4),
    Column::left("Time", 12).optional(2),
    Column::left("", 0),
    Column::left("Class", 9).optional(3),
    Column::left("Message", 38).up_to(70),
    Column::left("Peer", 8).up_to(24),
    Column::left("", 0),
    Column::left("Status", 28).up_to(40),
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
    /// It is listed in place of the live packets.
    file: Option<Arc<CaptureFile>>,
    opening: Option<Opening>,
}

/// The question which file to open.
#[derive(Default)]
struct Opening {
    path: Input,
    reading: Remote<Result<CaptureFile, String>>,
    problem: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Fields,
    List,
    Follow,
    FailuresOnly,
    ChooseFile,
    OpenFile,
    Cancel,
    CloseFile,
}

impl Keys for PacketsView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Fields, &["enter"], "fields", "Read the packet's fields"),
        bind(Key::List, &["esc", "enter"], "back", "Go back to the list"),
        bind(Key::Follow, &["g", "home"], "follow", "Follow the newest packet again"),
        bind(Key::FailuresOnly, &["f"], "failures", "Show only timeouts and errors, or all"),
        bind(Key::ChooseFile, &["o"], "open file", "Read a capture file, from ibdump, tcpdump or --capture"),
        bind(Key::CloseFile, &["c"], "close file", "Go back to the live packets"),
        bind(Key::OpenFile, &["enter"], "open", "Open the file"),
        bind(Key::Cancel, &["esc"], "cancel", "Open no file"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::OpenFile | Key::Cancel => self.opening.is_some(),
            _ if self.opening.is_some() => false,
            Key::CloseFile => self.file.is_some(),
            Key::Fields => self.panes.focus == LIST && self.selected().is_some(),
            Key::List => self.panes.focus == FIELDS,
            Key::Follow => self.panes.focus == LIST && self.is_held(),
            Key::FailuresOnly | Key::ChooseFile => true,
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::ChooseFile => self.opening = Some(Opening::default()),
            Key::Cancel => self.opening = None,
            Key::OpenFile => {
                if let Some(opening) = &mut self.opening {
                    let path = text::typed_path(opening.path.value());
                    opening.reading.compute(cx, move || CaptureFile::read(&path));
                }
            }
            Key::CloseFile => {
                self.file = None;
                self.ask_anew();
            }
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

    fn receive_file(&mut self, cx: &mut Context) {
        let Some(opening) = &mut self.opening else { return };
        match opening.reading.take(cx) {
            Some(Ok(Ok(file))) => {
                self.file = Some(Arc::new(file));
                self.opening = None;
                self.shown = Latest::default();
                self.ask_anew();
            }
            Some(Ok(Err(why))) => opening.problem = Some(why),
            Some(Err(failure)) => opening.problem = Some(failure.to_string()),
            None => {}
        }
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let Latest { messages, kept, total, file } = &self.shown;
        let title = if self.failures_only { "Failed packets" } else { "Packets" };
        let mode = match &self.file {
            Some(opened) => &opened.name,
            None if self.is_held() || !state.is_live() => "held",
            None => "following",
        };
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
        if let Some(why) = self.file.as_ref().and_then(|opened| opened.problem.as_ref()) {
            let warning = Line::styled(format!("▲ {}", printable(why)), theme.warning);
            lines(frame, &mut padded(take_rows(&mut area, 1)), [warning]);
        }
        if messages.is_empty() {
            let why = match self.latest.failure() {
                Some(failure) => text::capitalised(&failure.to_string()),
                None if *kept == 0 && self.file.is_some() => "The file holds no MAD".into(),
                None if *kept == 0 => "No packet yet".into(),
                None if self.filter.trim().is_empty() => "None of the latest packets failed".into(),
                None => format!("None of the latest packets matches. A filter takes {}.", Packets::FILTER_HINT),
            };
            return placeholder(frame, area, theme.dim, &why);
        }
        // A file may be of another fabric, whose LIDs are not ours.
        let is_live = self.file.is_none();
        let columns = if is_live { &COLUMNS } else { &FILE_COLUMNS };
        table(frame, area, theme, columns, &mut self.panes.cursors[LIST], messages.len(), |index| {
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
                match node(&state.fabric, message) {
                    Some(node) if is_live => cells::name(&state.fabric[node]).into(),
                    _ => message.peer().into(),
                },
                Line::styled(message.outcome(), if message.failed() { theme.bad } else { theme.dim }),
            ]
        });
    }
}

impl Opening {
    fn draw(&self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let mut area = popup(frame, area, theme, "Open a capture", (64, 4));
        labelled_field(frame, &mut area, theme, "File", "a pcap or pcapng file on this host", &self.path, true);
        take_rows(&mut area, 1);
        let remark = match &self.problem {
            _ if self.reading.is_waiting() => wrap("Reading…", area.width, theme.dim),
            Some(why) => wrap(&format!("✗ {}", printable(&text::capitalised(why))), area.width, theme.bad),
            None => {
                wrap("Connections between hosts are only in a file: they never pass fabtop.", area.width, theme.dim)
            }
        };
        lines(frame, &mut area, remark);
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
        self.receive_file(cx);
        if self.is_held() && !self.asked_anew {
            return;
        }
        let filter = format!("{} {}", self.filter, if self.failures_only { "error" } else { "" });
        let has_changed = match self.file.clone() {
            None => self.latest.refresh(cx, || Packets { filter, limit: MAX_PACKETS }),
            Some(file) => {
                if self.asked_anew && !self.latest.is_waiting() {
                    self.latest.compute(cx, move || file.latest(&filter, MAX_PACKETS));
                }
                self.latest.receive(cx)
            }
        };
        if has_changed {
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
        if let Some(opening) = &self.opening {
            opening.draw(frame, area, state);
        }
    }

    fn field(&mut self) -> Option<&mut Input> {
        self.opening.as_mut().map(|opening| &mut opening.path)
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
