//! The table of every port's counters. The engine filters and sorts, and the view holds only the rows near the cursor.

mod columns;
mod drawing;
mod export;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::Rect;

use self::columns::ColumnPicker;
use crate::api::filter::{self, Filter};
use crate::api::table::{Column, Measure, Order, ReadTable, Row, Table};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::dialogs::times;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::{Period, State};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::Cursor;

/// So many rows are held above and below those on screen, so that moving seldom waits for the engine.
const MARGIN: usize = 200;

#[derive(Default)]
pub struct CountersView {
    /// The dialogs change it too.
    choice: Rc<RefCell<Choice>>,
    answer: Remote<Table>,
    asked: Option<Asked>,
    cursor: Cursor,
    /// The first of the chosen columns that is on screen.
    first_column: usize,
}

struct Choice {
    /// Empty until the operator has chosen.
    columns: Vec<Column>,
    measure: Measure,
    order: Order,
    reversed: bool,
    filter: String,
    /// None follows the console's window and time.
    period: Option<Period>,
}

struct Asked {
    read: ReadTable,
    round: Option<SystemTime>,
}

#[derive(Clone, Copy)]
pub enum Key {
    NextOrder,
    Reverse,
    Span,
    Measure,
    Columns,
    Export,
}

impl Default for Choice {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            measure: Measure::Rise,
            order: Order::Column(Column::Errors),
            reversed: false,
            filter: String::new(),
            period: None,
        }
    }
}

impl Choice {
    fn columns(&self, state: &State) -> Vec<Column> {
        if self.columns.is_empty() { Column::usual(state.status.kind) } else { self.columns.clone() }
    }

    fn read(&self, state: &State, rows: Range<usize>) -> ReadTable {
        let Period { window, end } = self.period.unwrap_or(state.period());
        let Self { measure, order, reversed, .. } = *self;
        ReadTable { filter: self.filter.clone(), measure, order, reversed, rows, ..ReadTable::over(window, end) }
    }

    fn sort_by_next(&mut self, state: &State, is_forward: bool) {
        let orders: Vec<Order> =
            [Order::Port, Order::Peer].into_iter().chain(self.columns(state).into_iter().map(Order::Column)).collect();
        let place = orders.iter().position(|&order| order == self.order).unwrap_or(0);
        self.order = orders[(place + if is_forward { 1 } else { orders.len() - 1 }) % orders.len()];
        self.reversed = false;
    }
}

impl CountersView {
    fn row(&self, index: usize) -> Option<&Row> {
        let table = self.answer.get()?;
        table.rows.get(index.checked_sub(table.first)?)
    }

    fn take_answer(&mut self, cx: &mut Context) {
        // At the top the cursor stays with the highest, and anywhere else with its port.
        let selected = if self.cursor.index() > 0 { self.port(&cx.state) } else { None };
        if self.answer.receive(cx)
            && let Some(table) = self.answer.get()
        {
            let place = table.rows.iter().position(|row| Some(row.reading.port) == selected);
            self.cursor.follow(table.matches, place.map(|place| table.first + place));
        }
    }
}

impl Keys for CountersView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Span, &["S"], "span", "Count over any span"),
        bind(Key::NextOrder, &["→", "l", "o"], "sort", "Sort by the next column; ← by the one before"),
        bind(Key::Columns, &["c"], "columns", "Choose the counters"),
        bind(Key::Measure, &["a"], "rise/rate", "Show rises, rates or totals"),
        bind(Key::Export, &["x"], "export", "Write all the rows to a file"),
        bind(Key::Reverse, &["O"], "", "Reverse the order"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        let shared = self.choice.clone();
        let mut choice = self.choice.borrow_mut();
        match key {
            Key::NextOrder => choice.sort_by_next(&cx.state, true),
            Key::Reverse => choice.reversed = !choice.reversed,
            Key::Measure => choice.measure = Measure::ALL[(choice.measure as usize + 1) % Measure::ALL.len()],
            Key::Span => {
                let explanation = "What the table counts over. Leave both empty for the console's own window.";
                cx.open_dialog(times::span(explanation, move |period| shared.borrow_mut().period = period));
            }
            Key::Columns => {
                choice.columns = choice.columns(&cx.state);
                cx.open_dialog(ColumnPicker::new(shared, cx.state.status.kind));
            }
            Key::Export => {
                cx.open_dialog(export::prompt(choice.read(&cx.state, 0..usize::MAX), choice.columns(&cx.state)))
            }
        }
    }
}

impl View for CountersView {
    fn update(&mut self, cx: &mut Context) {
        self.take_answer(cx);
        let state = &cx.state;
        let choice = self.choice.borrow();
        let is_same_question =
            self.asked.as_ref().is_some_and(|it| it.read == choice.read(state, it.read.rows.clone()));
        if !is_same_question {
            self.cursor.restart(self.answer.get().map_or(0, |table| table.matches), Some(0));
        }
        let visible = self.cursor.visible();
        let shown = visible.start.min(self.cursor.index())..visible.end.max(self.cursor.index() + 1);
        let read = choice.read(state, shown.start.saturating_sub(MARGIN)..shown.end + MARGIN);
        let is_current = self.asked.as_ref().is_some_and(|asked| {
            let has_new_round = asked.round != state.summary.time && read.end.is_none() && !self.answer.is_waiting();
            asked.read.rows.start <= shown.start && shown.end <= asked.read.rows.end && !has_new_round
        });
        if !(is_same_question && is_current) {
            self.answer.ask(cx, read.clone());
            self.asked = Some(Asked { read, round: state.summary.time });
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        self.draw_table(frame, area, state);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, cx: &mut Context) {
        match motion {
            Motion::Left | Motion::Right => self.choice.borrow_mut().sort_by_next(&cx.state, motion == Motion::Right),
            _ => self.cursor.go(motion),
        }
    }

    fn port(&self, _: &State) -> Option<PortId> {
        Some(self.row(self.cursor.index())?.reading.port)
    }

    fn column(&self) -> Option<Column> {
        if let Order::Column(column) = self.choice.borrow().order { Some(column) } else { None }
    }

    /// Only while it holds all the rows, or some would go unmarked.
    fn lists_ports(&self) -> bool {
        self.answer.get().is_some_and(|table| table.rows.len() == table.matches) && !self.answer.is_waiting()
    }

    fn passing(&self, _: &State) -> Vec<PortId> {
        self.answer.get().iter().flat_map(|table| &table.rows).map(|row| row.reading.port).collect()
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some(filter::EXAMPLES)
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        Filter::default().set(text)?;
        self.choice.borrow_mut().filter = text.into();
        Ok(())
    }
}
