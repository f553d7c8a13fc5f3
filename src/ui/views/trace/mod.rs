//! The path from A to B, or the first reason why there is none.

mod path;
mod picker;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::parts::{absent, cable};
use crate::api::health::{Hop, Path, Trace};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::readings::Readings;
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, labelled_field, lines, padded, pane, placeholder, take_rows};
use picker::{End, Picker};

const INVITATION: &str = "Press Enter to choose a sender and a receiver.

fabtop follows the switches' own tables there and back. It shows each hop with its counters, or the first check that \
fails: link state, LID, the route in either direction, a shared partition.";

#[derive(Default)]
pub struct TraceView {
    ends: [Option<End>; 2],
    picker: Option<Picker>,
    path: Remote<Path>,
    /// Over the hops there and then those back.
    cursor: Cursor,
    readings: Readings,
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
        let side = match key {
            Key::Start => self.missing(),
            Key::From => Some(0),
            Key::To => Some(1),
            Key::Cancel => None,
            Key::Choose => {
                let Some((side, end)) = self.picker.as_ref().and_then(|it| Some((it.side, it.chosen()?))) else {
                    return;
                };
                self.ends[side] = Some(end);
                self.start_over();
                self.missing()
            }
            Key::Reverse => {
                self.ends.reverse();
                return self.start_over();
            }
        };
        self.picker = side.map(|side| Picker::new(side, &cx.scene.fabric));
    }
}

impl TraceView {
    fn pair(&self) -> Option<[&End; 2]> {
        Some([self.ends[0].as_ref()?, self.ends[1].as_ref()?])
    }

    fn missing(&self) -> Option<usize> {
        self.ends.iter().position(Option::is_none)
    }

    fn start_over(&mut self) {
        (self.path, self.cursor) = Default::default();
    }

    fn hops(&self) -> impl Iterator<Item = &Hop> {
        self.path.get().into_iter().flat_map(|path| path.forward.iter().chain(&path.back))
    }

    fn draw_ends(&self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let note = if scene.past.is_some() { "a trace is always of the present" } else { "" };
        let mut area = padded(pane(frame, area, theme, "Trace", note));
        for (side, label) in ["a From ", "b To   "].into_iter().enumerate() {
            match (self.picker.as_ref().filter(|picker| picker.side == side), &self.ends[side]) {
                (Some(picker), _) => {
                    labelled_field(frame, &mut area, theme, [label, "a name, a LID or a GUID"], &picker.input, true);
                }
                (None, end) => {
                    let end = end.as_ref().map(|end| Span::styled(end.label(), theme.strong));
                    let spans = vec![
                        Span::styled(&label[..1], theme.key),
                        Span::styled(format!("{} ", &label[1..]), theme.dim),
                        end.unwrap_or(Span::styled("not chosen", theme.dim)),
                    ];
                    lines(frame, &mut area, [Line::from(spans)]);
                }
            }
        }
    }
}

impl View for TraceView {
    fn update(&mut self, cx: &mut Context) {
        let Some([from, to]) = self.pair().map(|pair| pair.map(|end| end.port)) else { return };
        let (window, first) = (cx.scene.window(), self.path.get().is_none());
        let selected = self.hops().nth(self.cursor.index()).map(|hop| hop.from.port);
        if self.path.refresh(cx, || Trace { from, to, window }) {
            let failed = self.path.get().and_then(|path| path.failure()?.port).filter(|_| first);
            let found = self.hops().position(|hop| Some(hop.from.port) == failed.or(selected));
            self.cursor.follow(self.hops().count(), found);
        }
        self.readings.watch(cx, cable::ends(&cx.scene, self.port(&cx.scene)), 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, scene: &Scene) {
        if absent(frame, area, scene, "Trace") {
            return;
        }
        let theme = &scene.theme;
        if self.picker.is_some() || self.path.get().is_none() {
            self.draw_ends(frame, take_rows(&mut area, 4), scene);
        }
        let (style, words) = match (&mut self.picker, self.path.get(), self.path.failure()) {
            (Some(picker), ..) => return picker.draw(frame, area, scene),
            (_, Some(_), _) => return self.draw_path(frame, area, scene),
            (_, _, Some(failure)) => (theme.bad, format!("The trace could not be made: {failure}")),
            _ if self.ends.iter().all(Option::is_some) => (theme.dim, "Tracing…".into()),
            _ => (theme.dim, INVITATION.into()),
        };
        let area = pane(frame, area, theme, "Path", "");
        placeholder(frame, area, style, &words);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(self.picker.as_mut().map_or(&mut self.cursor, |picker| &mut picker.cursor))
    }

    fn port(&self, _: &Scene) -> Option<PortId> {
        let hop = self.hops().nth(self.cursor.index()).map(|hop| hop.from.port);
        hop.or_else(|| self.path.get()?.failure()?.port).filter(|_| self.picker.is_none())
    }

    fn ticket(&self, scene: &Scene) -> Option<String> {
        Some(path::ticket(scene, self.pair()?, self.path.get()?))
    }

    fn field(&mut self) -> Option<&mut Input> {
        self.picker.as_mut().map(|picker| &mut picker.input)
    }

    fn edited(&mut self, cx: &mut Context) {
        self.picker.iter_mut().for_each(|picker| picker.narrow(&cx.scene.fabric));
    }
}
