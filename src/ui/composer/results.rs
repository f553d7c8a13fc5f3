//! A query's state and its records, as a table.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::form::command_lines;
use super::order::Order;
use super::record;
use super::run::Run;
use crate::api::sa::Records;
use crate::ui::context::Context;
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::text;
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, wrap};
use crate::wire::field::Field;

/// From this width on, the selected record stands in full beside the table, in a pane this wide.
const BESIDE: (u16, u16) = (160, 56);
/// Columns are as wide as the cells of this many rows from each end need.
const MEASURED: usize = 100;
/// A column with longer cells than this may be cut down to it.
const NARROW: usize = 18;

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
        (self.order.reversed, self.stale) = (!self.order.reversed, true);
    }

    pub fn update(&mut self, arrived: Option<&Arc<Records>>, cx: &mut Context) {
        let Some(records) = arrived else { return };
        if self.records.replace(records.clone()).is_none() {
            self.shown = (0..records.rows().len()).collect();
        }
        if std::mem::take(&mut self.stale) {
            let (order, records, fabric) = (self.order.clone(), records.clone(), cx.scene.fabric.clone());
            self.sorting.compute(cx, move || order.apply(&records, &fabric));
        }
        if let Some(Ok(shown)) = self.sorting.take(cx) {
            // Whoever has not moved yet wants to see the new top.
            let selected = self.shown.get(self.cursor.index()).filter(|_| self.cursor.index() > 0);
            self.cursor.follow(shown.len(), shown.iter().position(|index| Some(index) == selected).or(Some(0)));
            self.shown = shown;
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene, run: &Run) {
        let (theme, width) = (&scene.theme, area.width.saturating_sub(4));
        let mut head = command_lines(theme, &run.question, Some(&run.query), width);
        let withheld = run.records().and_then(|records| records.withheld());
        head.extend(withheld.iter().flat_map(|note| wrap(&format!("▲ {note}"), width, theme.warning)));
        let height = if scene.zoomed { 0 } else { head.len().min(6) as u16 + 2 };
        let [top, body] = area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
        let top = pane(frame, top, theme, "Query", &run.state(theme).to_string());
        lines(frame, &mut padded(top), head);

        let title = run.query.record.answer().aliases[1];
        let Some(records) = self.records.clone().filter(|_| !self.shown.is_empty()) else {
            let area = pane(frame, body, theme, title, "");
            return placeholder(frame, area, theme.text, &run.absence());
        };
        let side = if area.width >= BESIDE.0 && !scene.zoomed { BESIDE.1 } else { 0 };
        let [left, right] = body.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(side)]));
        let of = if self.is_filtered() {
            format!(" that pass, of {}", text::count(records.rows().len() as u64))
        } else {
            "".into()
        };
        let place = format!("{} of {}{of}", self.cursor.index() + 1, text::count(self.shown.len() as u64));
        let left = pane(frame, left, theme, title, &place);
        self.draw_table(frame, left, scene, &records);
        if let Some((_, row)) = self.selected().filter(|_| side > 0) {
            let mut right = padded(pane(frame, right, theme, "Selected", ""));
            let all = record::describe(&records, row, scene, right.width);
            lines(frame, &mut right, all);
        }
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect, scene: &Scene, records: &Records) {
        let cell = |field: &Field, row| {
            let name = record::name(records, field, row, &scene.fabric);
            let name = name.map(|name| Span::styled(format!(" {name}"), scene.theme.dim));
            Line::from_iter([Span::raw(Records::cell(field, row))].into_iter().chain(name))
        };
        let (fields, arrow) = (records.columns(), if self.order.reversed { "↓" } else { "↑" });
        let title = |(i, field): (usize, &&Field)| {
            format!("{}{}", field.name, if self.order.column == Some(i) { arrow } else { "" })
        };
        let titles: Vec<String> = fields.iter().enumerate().map(title).collect();
        let count = records.rows().len();
        let measured = (0..count.min(MEASURED)).flat_map(|i| [records.row(i), records.row(count - 1 - i)]);
        let column = |(i, title): (usize, &String)| {
            let widest =
                measured.clone().map(|row| cell(fields[i], row).width()).max().unwrap_or(0).max(title.chars().count());
            // An address is of use only when whole, so it stays whole or goes.
            let value = measured.clone().map(|row| Records::cell(fields[i], row)).filter(|text| !text.contains(' '));
            let least = widest.min(NARROW).max(value.map(|text| text.len()).max().unwrap_or(0));
            (least as u16, widest as u16, if i < 2 { 0 } else { i as u8 })
        };
        let sizes = titles.iter().enumerate().map(column).zip(&titles);
        let columns: Vec<Column> = sizes
            .map(|((least, widest, rank), title)| Column::left(title, least).up_to(widest).optional(rank))
            .collect();
        table(frame, area, &scene.theme, &columns, (&mut self.cursor, self.shown.len()), |index| {
            fields.iter().map(|field| cell(field, records.row(self.shown[index]))).collect()
        });
    }
}
