//! A query's state and its records, as a table.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::form::command_lines;
use super::order::Order;
use super::record;
use super::run::Run;
use crate::api::fields::Field;
use crate::api::sa::Records;
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, wrap};

/// From this width on, the selected record stands in full beside the table.
const SIDE_PANE_FROM: u16 = 160;
const SIDE_PANE_WIDTH: u16 = 56;
/// Columns are as wide as the cells of this many rows from each end need.
const MEASURED_ROWS: usize = 100;
/// A column with longer cells than this may be cut down to it.
const NARROW_COLUMN: usize = 18;
/// The first columns say what a record is about, and are never dropped.
const KEY_COLUMNS: usize = 2;

#[derive(Default)]
pub struct Results {
    /// That of the query.
    pub ticket: u64,
    pub cursor: Cursor,
    pub records: Option<Arc<Records>>,
    /// The indices of the records that pass the filter, in order.
    pub shown: Vec<usize>,
    order: Order,
    /// The order has changed, and `sorting` has yet to hear of it.
    stale: bool,
    sorting: Remote<Vec<usize>>,
}

impl Results {
    pub fn new(ticket: u64) -> Self {
        Self { ticket, ..Self::default() }
    }

    pub fn selected(&self) -> Option<(&Records, &[u8])> {
        let records = self.records.as_deref()?;
        Some((records, records.row(*self.shown.get(self.cursor.index())?)))
    }

    pub fn is_filtered(&self) -> bool {
        self.order.is_filtered()
    }

    pub fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.stale |= self.is_filtered() || !text.is_empty();
        self.records.as_ref().map_or(Ok(()), |records| self.order.set_filter(records, text))
    }

    pub fn sort_by_next(&mut self) {
        let columns = self.records.as_ref().map_or(0, |records| records.record.columns.len());
        self.order.column = Some(self.order.column.map_or(0, |column| column + 1)).filter(|&next| next < columns);
        self.stale = true;
    }

    pub fn reverse(&mut self) {
        self.order.reversed = !self.order.reversed;
        self.stale = true;
    }

    pub fn update(&mut self, arrived: Option<&Arc<Records>>, cx: &mut Context) {
        let Some(records) = arrived else { return };
        if self.records.replace(records.clone()).is_none() {
            self.shown = (0..records.rows().len()).collect();
        }
        if std::mem::take(&mut self.stale) {
            let order = self.order.clone();
            let records = records.clone();
            let fabric = cx.state.fabric.clone();
            self.sorting.compute(cx, move || order.apply(&records, &fabric));
        }
        if let Some(Ok(shown)) = self.sorting.take(cx) {
            // Whoever has not moved yet wants to see the new top.
            let place = match self.shown.get(self.cursor.index()) {
                Some(selected) if self.cursor.index() > 0 => shown.iter().position(|index| index == selected),
                _ => None,
            };
            self.cursor.follow(shown.len(), place.or(Some(0)));
            self.shown = shown;
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State, run: &Run) {
        let theme = &state.theme;
        let width = area.width.saturating_sub(4);
        let mut head = command_lines(theme, &run.question, Some(&run.query), width);
        let withheld = run.records().and_then(|records| records.withheld());
        head.extend(withheld.iter().flat_map(|note| wrap(&format!("▲ {note}"), width, theme.warning)));
        let height = if state.zoomed { 0 } else { to_cells(head.len().min(6)) + 2 };
        let [top, body] = area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
        let top = pane(frame, top, theme, "Query", &run.state(theme).to_string());
        lines(frame, &mut padded(top), head);

        let title = run.query.record.answer().aliases[1];
        let records = match &self.records {
            Some(records) if !self.shown.is_empty() => records.clone(),
            _ => {
                let area = pane(frame, body, theme, title, "");
                return placeholder(frame, area, theme.text, &run.why_empty());
            }
        };
        let side = if area.width >= SIDE_PANE_FROM && !state.zoomed { SIDE_PANE_WIDTH } else { 0 };
        let [left, right] = body.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(side)]));
        let mut place = format!("{} of {}", self.cursor.index() + 1, text::count(self.shown.len() as u64));
        if self.is_filtered() {
            place += &format!(" that pass, of {}", text::count(records.rows().len() as u64));
        }
        let left = pane(frame, left, theme, title, &place);
        self.draw_table(frame, left, state, &records);
        if side > 0
            && let Some((_, row)) = self.selected()
        {
            let mut right = padded(pane(frame, right, theme, "Selected", ""));
            let all = record::describe(&records, row, state, right.width);
            lines(frame, &mut right, all);
        }
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect, state: &State, records: &Records) {
        let fields = records.columns();
        let titles: Vec<String> = fields.iter().enumerate().map(|(index, field)| self.title(index, field)).collect();
        let mut columns = Vec::with_capacity(fields.len());
        for (index, (field, title)) in fields.iter().zip(&titles).enumerate() {
            let drop_rank = if index < KEY_COLUMNS { 0 } else { u8::try_from(index).unwrap_or(u8::MAX) };
            columns.push(measured_column(state, records, field, title).optional(drop_rank));
        }
        table(frame, area, &state.theme, &columns, &mut self.cursor, self.shown.len(), |index| {
            let row = records.row(self.shown[index]);
            fields.iter().map(|field| cell(state, records, field, row)).collect()
        });
    }

    fn title(&self, column: usize, field: &Field) -> String {
        if self.order.column != Some(column) {
            return field.name.into();
        }
        format!("{}{}", field.name, if self.order.reversed { "↓" } else { "↑" })
    }
}

/// A field's value, and after an address the name of its node.
fn cell(state: &State, records: &Records, field: &Field, row: &[u8]) -> Line<'static> {
    let mut line = Line::from(Span::raw(Records::cell(field, row)));
    if let Some(name) = record::name(records, field, row, &state.fabric) {
        line.push_span(Span::styled(format!(" {name}"), state.theme.dim));
    }
    line
}

fn measured_column<'a>(state: &State, records: &Records, field: &Field, title: &'a str) -> Column<'a> {
    let count = records.rows().len();
    let mut widest_cell = title.chars().count();
    let mut widest_word = 0;
    for index in 0..count.min(MEASURED_ROWS) {
        for row in [records.row(index), records.row(count - 1 - index)] {
            let cell = cell(state, records, field, row);
            widest_cell = widest_cell.max(cell.width());
            let value = &cell.spans[0].content;
            if !value.contains(' ') {
                widest_word = widest_word.max(value.len());
            }
        }
    }
    // An address is of use only when whole, so its column is never narrower than it.
    let least = widest_cell.min(NARROW_COLUMN).max(widest_word);
    Column::left(title, to_cells(least)).up_to(to_cells(widest_cell))
}
