//! One counter of one port over hours or days, from the history, with its link's downs and operators' actions.

mod plot;

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use self::plot::{Plot, sign_of};
use super::parts::take_last_rows;
use crate::api::counters::{Window, units};
use crate::api::history::{ReadGraph, Stretch};
use crate::api::table::{Column, Figure};
use crate::model::event::Event;
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::dialogs::times;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::{Period, State};
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{lines, padded, pane, placeholder};

const SPAN_MINUTES: [u64; 6] = [10, 60, 6 * 60, 24 * 60, 7 * 24 * 60, 30 * 24 * 60];
const FIRST_SPAN: usize = 1;
/// About one for each column of a wide screen.
const STRETCHES: usize = 200;
const MOST_EVENTS_LISTED: usize = 4;

pub struct Graph {
    port: PortId,
    column: Column,
    span: usize,
    /// A span that the operator has typed, in place of `span`.
    typed: Rc<Cell<Option<Period>>>,
    asked: Option<Question>,
    answer: Remote<Answer>,
}

#[derive(PartialEq)]
struct Question {
    port: PortId,
    column: Column,
    period: Period,
    round: Option<SystemTime>,
}

struct Answer {
    read: ReadGraph,
    stretches: Vec<Stretch>,
    events: Vec<Event>,
}

#[derive(Clone, Copy)]
pub enum Key {
    NextCounter,
    Longer,
    Shorter,
    Span,
}

impl Graph {
    pub fn new(port: PortId, column: Option<Column>) -> Self {
        let column = column.filter(|&column| column != Column::Load).unwrap_or(Column::Errors);
        Self { port, column, span: FIRST_SPAN, typed: Rc::default(), asked: None, answer: Remote::default() }
    }

    fn period(&self, state: &State) -> Period {
        let window = Window::Last(Duration::from_secs(60 * SPAN_MINUTES[self.span]));
        self.typed.get().unwrap_or(Period { window, ..state.period() })
    }

    fn next_counter(&mut self, state: &State, is_forward: bool) {
        let all: Vec<Column> = Column::all(state.status.kind).filter(|&column| column != Column::Load).collect();
        let place = all.iter().position(|&column| column == self.column).unwrap_or(0);
        self.column = all[(place + if is_forward { 1 } else { all.len() - 1 }) % all.len()];
    }
}

impl Keys for Graph {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::NextCounter, &["→", "l"], "counter", "Graph the next counter; ← the one before"),
        bind(Key::Longer, &["+", "="], "longer", "Graph a longer time"),
        bind(Key::Shorter, &["-"], "shorter", "Graph a shorter time"),
        bind(Key::Span, &["S"], "span", "Graph any span"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::NextCounter => return self.next_counter(&cx.state, true),
            Key::Longer => self.span = (self.span + 1).min(SPAN_MINUTES.len() - 1),
            Key::Shorter => self.span = self.span.saturating_sub(1),
            Key::Span => {
                let typed = self.typed.clone();
                return cx.open_dialog(times::span("What the graph covers.", move |period| typed.set(period)));
            }
        }
        self.typed.set(None);
    }
}

impl View for Graph {
    fn update(&mut self, cx: &mut Context) {
        self.answer.receive(cx);
        let period = self.period(&cx.state);
        let is_following = period.end.is_none() && !self.answer.is_waiting();
        let round =
            if is_following { cx.state.summary.time } else { self.asked.as_ref().and_then(|asked| asked.round) };
        let question = Some(Question { port: self.port, column: self.column, period, round });
        if self.asked == question {
            return;
        }
        self.asked = question;
        let end = period.end.unwrap_or(cx.state.now);
        let read =
            ReadGraph { port: self.port, column: self.column, span: period.window.start(end)..end, most: STRETCHES };
        let engine = cx.engine.clone();
        self.answer.start(cx, async move {
            let (stretches, events) = tokio::try_join!(engine.ask(read.clone()), engine.ask(read.marks()))?;
            Ok(Answer { read, stretches, events })
        });
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let title = format!("{} at {}", text::capitalised(self.column.words()), state.fabric.label_id(self.port));
        let note = self.answer.get().map(|Answer { read, stretches, .. }| {
            let rise = Figure::amount_of(read.column, stretches.iter().map(|stretch| stretch.rise as f64).sum());
            let watched: Duration = stretches.iter().map(|stretch| stretch.length).sum();
            if stretches.is_empty() { String::new() } else { format!("{rise} in {}", units::span(watched)) }
        });
        let mut area = padded(pane(frame, area, theme, &title, &note.unwrap_or_default()));
        let Answer { read, stretches, events } = match (self.answer.get(), self.answer.failure()) {
            (Some(answer), _) => answer,
            (_, Some(why)) => return placeholder(frame, area, theme.warning, &printable(&why.to_string())),
            (None, None) => return placeholder(frame, area, theme.dim, "Reading the history…"),
        };

        let listed = events.len().min(MOST_EVENTS_LISTED).min(usize::from(area.height) / 4);
        let event_line = |event: &Event| {
            let when = Span::styled(text::local_time(event.time, " %b %d %H:%M:%S "), theme.dim);
            Line::from(vec![sign_of(theme, event), when, event.message().into()])
        };
        lines(frame, &mut take_last_rows(&mut area, listed), events[events.len() - listed..].iter().map(event_line));
        let tick = state.fabric.find(read.port).and_then(|at| state.fabric.tick_nanoseconds(at, None));
        Plot { read, stretches, events, tick }.draw(frame, area, theme);
    }

    fn go(&mut self, motion: Motion, cx: &mut Context) {
        if matches!(motion, Motion::Left | Motion::Right) {
            self.next_counter(&cx.state, motion == Motion::Right);
        }
    }

    fn port(&self, _: &State) -> Option<PortId> {
        Some(self.port)
    }

    fn column(&self) -> Option<Column> {
        Some(self.column)
    }

    /// So `p` leads to the same graph of the other end.
    fn reveal(&mut self, port: PortId, _: &State) -> bool {
        self.port = port;
        true
    }
}
