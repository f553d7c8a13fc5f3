//! The path from A to B, or the first reason why there is none.

mod path;
mod picker;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::parts::{cable, explain_no_fabric};
use crate::api::health::{Hop, Path, Trace};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::counters::PortReadings;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, labelled_field, lines, padded, pane, placeholder, take_rows};
use picker::{End, Picker, Side};

const INVITATION: &str = "Press Enter to choose a sender and a receiver.

fabtop follows the switches' own tables there and back. It shows each hop with its counters, or the first check that \
fails: link state, LID, the route in either direction, a shared partition.";

#[derive(Default)]
pub struct TraceView {
    sender: Option<End>,
    receiver: Option<End>,
    picker: Option<Picker>,
    path: Remote<Path>,
    /// Over the hops there and then those back.
    cursor: Cursor,
    readings: PortReadings,
}

#[derive(Clone, Copy)]
pub enum Key {
    Start,
    Choose,
    Cancel,
    From,
    To,
    Reverse,
}

impl Keys for TraceView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Start, &["enter"], "choose the ends", "Choose the sender and the receiver"),
        bind(Key::Choose, &["enter", "tab"], "choose", "Take the selected port"),
        bind(Key::Cancel, &["esc"], "cancel", "Leave this end as it was"),
        bind(Key::From, &["a"], "from", "Choose the sender"),
        bind(Key::To, &["b"], "to", "Choose the receiver"),
        bind(Key::Reverse, &["v"], "reverse", "Swap the sender and the receiver"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Choose | Key::Cancel => self.picker.is_some(),
            _ if self.picker.is_some() => false,
            Key::Start => self.pair().is_none(),
            Key::Reverse => self.pair().is_some(),
            Key::From | Key::To => true,
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        let side_to_pick = match key {
            Key::Start => self.missing(),
            Key::From => Some(Side::Sender),
            Key::To => Some(Side::Receiver),
            Key::Cancel => None,
            Key::Choose => {
                let Some(picker) = &self.picker else { return };
                let Some(end) = picker.chosen() else { return };
                match picker.side {
                    Side::Sender => self.sender = Some(end),
                    Side::Receiver => self.receiver = Some(end),
                }
                self.start_over();
                self.missing()
            }
            Key::Reverse => {
                std::mem::swap(&mut self.sender, &mut self.receiver);
                self.start_over();
                None
            }
        };
        self.picker = side_to_pick.map(|side| Picker::new(side, &cx.state.fabric));
    }
}

impl TraceView {
    fn pair(&self) -> Option<[&End; 2]> {
        Some([self.sender.as_ref()?, self.receiver.as_ref()?])
    }

    fn missing(&self) -> Option<Side> {
        match (&self.sender, &self.receiver) {
            (None, _) => Some(Side::Sender),
            (_, None) => Some(Side::Receiver),
            _ => None,
        }
    }

    fn start_over(&mut self) {
        self.path = Remote::default();
        self.cursor = Cursor::default();
    }

    fn hops(&self) -> impl Iterator<Item = &Hop> {
        self.path.get().into_iter().flat_map(|path| path.forward.iter().chain(&path.back))
    }

    fn failed_port(&self) -> Option<PortId> {
        self.path.get()?.failure()?.port
    }

    fn draw_ends(&self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let note = if state.past.is_some() { "a trace is always of the present" } else { "" };
        let mut area = padded(pane(frame, area, theme, "Trace", note));
        let rows = [(Side::Sender, "a", "From", &self.sender), (Side::Receiver, "b", "To  ", &self.receiver)];
        for (side, key, word, end) in rows {
            if let Some(picker) = &self.picker
                && picker.side == side
            {
                let label = format!("{key} {word} ");
                labelled_field(frame, &mut area, theme, &label, "a name, a LID or a GUID", &picker.input, true);
                continue;
            }
            let name = match end {
                Some(end) => Span::styled(end.label(), theme.strong),
                None => Span::styled("not chosen", theme.dim),
            };
            let spans = vec![Span::styled(key, theme.key), Span::styled(format!(" {word}  "), theme.dim), name];
            lines(frame, &mut area, [Line::from(spans)]);
        }
    }
}

impl View for TraceView {
    fn update(&mut self, cx: &mut Context) {
        let Some([from, to]) = self.pair().map(|pair| pair.map(|end| end.port)) else { return };
        let window = cx.state.window();
        let is_first_answer = self.path.get().is_none();
        let selected = self.hops().nth(self.cursor.index()).map(|hop| hop.from.port);
        if self.path.refresh(cx, || Trace { from, to, window }) {
            // A new trace opens at the hop where it fails.
            let wanted = if is_first_answer { self.failed_port() } else { selected };
            let found = self.hops().position(|hop| Some(hop.from.port) == wanted);
            self.cursor.follow(self.hops().count(), found);
        }
        self.readings.watch(cx, cable::ends(&cx.state, self.port(&cx.state)), 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Trace") {
            return;
        }
        let theme = &state.theme;
        if self.picker.is_some() || self.path.get().is_none() {
            self.draw_ends(frame, take_rows(&mut area, 4), state);
        }
        if let Some(picker) = &mut self.picker {
            return picker.draw(frame, area, state);
        }
        if self.path.get().is_some() {
            return self.draw_path(frame, area, state);
        }
        let (style, words) = match self.path.failure() {
            Some(failure) => (theme.bad, format!("The trace could not be made: {failure}")),
            None if self.pair().is_some() => (theme.dim, "Tracing…".into()),
            None => (theme.dim, INVITATION.into()),
        };
        let area = pane(frame, area, theme, "Path", "");
        placeholder(frame, area, style, &words);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(self.picker.as_mut().map_or(&mut self.cursor, |picker| &mut picker.cursor))
    }

    fn port(&self, _: &State) -> Option<PortId> {
        if self.picker.is_some() {
            return None;
        }
        let hop = self.hops().nth(self.cursor.index());
        hop.map(|hop| hop.from.port).or_else(|| self.failed_port())
    }

    fn text_to_copy(&self, state: &State) -> Option<String> {
        Some(path::ticket(state, self.pair()?, self.path.get()?))
    }

    fn field(&mut self) -> Option<&mut Input> {
        self.picker.as_mut().map(|picker| &mut picker.input)
    }

    fn edited(&mut self, cx: &mut Context) {
        if let Some(picker) = &mut self.picker {
            picker.narrow(&cx.state.fabric);
        }
    }
}
