//! Draws the table. Its columns scroll sideways, so that the one that it is sorted by is always on screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::CountersView;
use crate::api::table::{Column, Measure, Order, Row, Table};
use crate::types::name::printable;
use crate::ui::convert::to_cells;
use crate::ui::state::State;
use crate::ui::views::parts::{explain_no_fabric, take_last_rows};
use crate::ui::widgets::{self, lines, padded, pane, placeholder, table};
use crate::ui::{cells, text};

const LEAST_LABEL_WIDTH: u16 = 19;
/// From this width on the peer has a column, unless the table is sorted by it and so has one anyway.
const ROOM_FOR_PEER: u16 = 120;

fn title(column: Column) -> String {
    let short = column.words().replace(" errors", "").replace("link downs", "downs").replace("constraint", "constr.");
    text::capitalised(if short == "receive" { "rcv err" } else { &short })
}

/// With room for an arrow, and for `≥1.23 Gb/s`.
fn width(column: Column, measure: Measure) -> u16 {
    let is_data = matches!(column, Column::Counter(counter) if counter.bytes_each().is_some());
    let figure = match measure {
        Measure::Rate if is_data => 9,
        _ if is_data || measure == Measure::Rate => 7,
        _ => 6,
    };
    to_cells(title(column).len() + 1).max(figure)
}

impl CountersView {
    pub(super) fn draw_table(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        let theme = &state.theme;
        if explain_no_fabric(frame, area, state, "Counters") {
            return;
        }
        let mut strip = padded(take_last_rows(&mut area, if state.zoomed { 0 } else { 1 }));
        let choice = self.choice.clone();
        let choice = choice.borrow();
        let note = self.answer.get().map(|table| describe(table, choice.measure)).unwrap_or_default();
        let area = pane(frame, area, theme, &format!("Counters: {}", choice.measure.name()), &note);
        let matches = match (self.answer.get(), self.answer.failure()) {
            (_, Some(why)) => return placeholder(frame, area, theme.warning, &printable(&why.to_string())),
            (None, _) => return placeholder(frame, area, theme.dim, "Counting…"),
            (Some(table), _) if table.matches == 0 => {
                let why = if choice.filter.is_empty() { "No port has been read yet" } else { "Nothing matches" };
                return placeholder(frame, area, theme.dim, why);
            }
            (Some(table), _) => table.matches,
        };

        let has_peer = area.width >= ROOM_FOR_PEER || choice.order == Order::Peer;
        let labels = (LEAST_LABEL_WIDTH + 1) * (1 + u16::from(has_peer));
        let all = choice.columns(state);
        let shown = self.scroll(&all, choice.order, choice.measure, area.width.saturating_sub(labels + 6));
        let arrow = |order: Order| match order {
            _ if order != choice.order => "",
            Order::Column(_) if !choice.reversed => "▼",
            Order::Port | Order::Peer if choice.reversed => "▼",
            _ => "▲",
        };
        let port = format!("Port{}", arrow(Order::Port));
        let peer = format!("Peer{}", arrow(Order::Peer));
        let titles: Vec<String> =
            shown.iter().map(|&it| format!("{}{}", arrow(Order::Column(it)), title(it))).collect();
        let label = |title| widgets::Column::left(title, LEAST_LABEL_WIDTH).up_to(44).keeping_end();
        let mut columns = vec![widgets::Column::left("", 2), label(&port)];
        columns.extend(has_peer.then(|| label(&peer)));
        columns.extend(
            shown.iter().zip(&titles).map(|(&it, title)| widgets::Column::right(title, width(it, choice.measure))),
        );
        columns.push(widgets::Column::left(if shown.last() == all.last() { "" } else { "›" }, 1));

        let mut cursor = self.cursor.clone();
        table(frame, area, theme, &columns, &mut cursor, matches, |index| match self.row(index) {
            Some(row) => row_cells(state, row, has_peer, shown, choice.measure),
            None => vec![Line::default(), Line::styled("…", theme.dim)],
        });
        self.cursor = cursor;
        lines(frame, &mut strip, self.row(self.cursor.index()).map(|row| Line::styled(whole_cable(row), theme.dim)));
    }

    /// The columns that fit, with the one that the table is sorted by.
    fn scroll<'a>(&mut self, all: &'a [Column], order: Order, measure: Measure, room: u16) -> &'a [Column] {
        let fitting = |first: usize| {
            let mut used = 0;
            let fits = |&&column: &&Column| {
                used += width(column, measure) + 1;
                used <= room
            };
            all[first..].iter().take_while(fits).count().max(1)
        };
        let sorted = all.iter().position(|&column| order == Order::Column(column)).unwrap_or(0);
        self.first_column = self.first_column.min(sorted);
        while self.first_column + fitting(self.first_column) <= sorted {
            self.first_column += 1;
        }
        &all[self.first_column..][..fitting(self.first_column)]
    }
}

fn describe(table: &Table, measure: Measure) -> String {
    let ports = text::plural(table.matches, "port");
    let day = |time| text::local_time(time, "%a %b %d");
    let Table { span, .. } = table;
    let start = format!("{} {}", day(span.start), text::clock(span.start));
    let end_day = if day(span.end) == day(span.start) { String::new() } else { text::local_time(span.end, "%b %d ") };
    match measure {
        Measure::Total => format!("{ports} · at {} {}", day(span.end), text::clock(span.end)),
        _ => format!("{ports} · {start} to {end_day}{}", text::clock(span.end)),
    }
}

fn whole_cable(row: &Row) -> String {
    let peer = row.peer.as_ref().map(|(_, label)| format!(" <-> {label}")).unwrap_or_default();
    let caveat = row.reading.caveat().map(|word| format!(" ({word}: its figures stop early)")).unwrap_or_default();
    format!("{}{peer}{caveat}", row.label)
}

/// The name and what follows it in two spans, so that it is the name that is shortened.
fn label_cell(state: &State, label: &str) -> Line<'static> {
    let (name, number) = label.split_at(label.rfind(':').unwrap_or(label.len()));
    Line::from(vec![name.to_owned().into(), Span::styled(number.to_owned(), state.theme.dim)])
}

fn row_cells(state: &State, row: &Row, has_peer: bool, columns: &[Column], measure: Measure) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let Row { reading, label, peer, .. } = row;
    let sign = match reading.caveat() {
        Some(_) => Span::styled("?", theme.warning),
        None => cells::mark(theme, state.health.of_port(reading.port)),
    };
    let mut cells = vec![Line::from(vec![sign, cells::tick(state, reading.port)]), label_cell(state, label)];
    if has_peer {
        cells.push(peer.as_ref().map(|(_, label)| label_cell(state, label)).unwrap_or_default());
    }
    cells.extend(columns.iter().map(|&column| {
        let is_fault = column.counters().iter().all(|counter| counter.is_fault());
        let style = match reading.figure(column, measure) {
            Some(figure) if figure.amount > 0.0 && is_fault => theme.bad,
            Some(figure) if figure.amount > 0.0 => theme.text,
            _ => theme.dim,
        };
        Line::styled(reading.text(column, measure), style)
    }));
    cells
}
