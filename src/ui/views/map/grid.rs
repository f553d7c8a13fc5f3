//! The rows of switches and their cells.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::heat::{Cell, Measure};
use super::{MapView, Row};
use crate::api::counters::units;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::PortNumber;
use crate::ui::convert::to_cells;
use crate::ui::state::State;
use crate::ui::widgets::{Column, Columns, clip, lines, padded, pane, placeholder, take_rows};
use crate::ui::{cells, text};

/// A cell this wide holds a figure.
const TILE_WIDTH: u16 = 4;
/// The columns for a switch's peak load and errors.
const FIGURES_WIDTH: u16 = 13;
/// Names are cut to this before any port is left out.
const SHORT_NAME_WIDTH: u16 = 14;

/// How the rows are laid out.
#[derive(Default)]
pub struct Shape {
    widest_name: u16,
    most_ports: u16,
    /// Where the rows are, and the part of that which holds the ports' cells.
    rows: Rect,
    cells: Rect,
    cell_width: u16,
    /// The port in the leftmost cell.
    first_port: u16,
}

impl Shape {
    pub fn measure(&mut self, fabric: &Fabric) {
        let widest_name = fabric.switches().map(|(_, node)| cells::name(node).width()).max();
        self.widest_name = to_cells(widest_name.unwrap_or(0)).clamp(6, 64);
        let most_ports = fabric.switches().map(|(_, node)| node.port_count()).max();
        self.most_ports = most_ports.unwrap_or(0).into();
    }

    /// Makes the cells as wide as the room allows, and scrolls to `selected` if even the narrowest do not fit.
    fn fit(&mut self, rows: Rect, selected: PortNumber) {
        // Names and cells share what the figures and the gaps leave.
        let shared = rows.width.saturating_sub(FIGURES_WIDTH + 3);
        let room = shared.saturating_sub(self.widest_name.min(SHORT_NAME_WIDTH));
        self.cell_width = [TILE_WIDTH, 2].into_iter().find(|width| width * self.most_ports <= room).unwrap_or(1);
        let ports_shown = self.most_ports.min(room / self.cell_width);
        let cells_width = ports_shown * self.cell_width;
        let name_width = self.widest_name.min(shared.saturating_sub(cells_width));
        self.rows = rows;
        self.cells = Rect { x: rows.x + name_width + FIGURES_WIDTH + 3, width: cells_width, ..rows }.intersection(rows);

        let selected = u16::from(selected.max(1));
        let latest_start = selected.min(self.most_ports + 1 - ports_shown);
        let earliest_start = (selected + 1).saturating_sub(ports_shown).max(1);
        self.first_port = self.first_port.min(latest_start).max(earliest_start);
    }

    /// The ports on screen, each with where its cell begins.
    fn columns(&self) -> impl Iterator<Item = (PortNumber, u16)> {
        (0..self.cells.width / self.cell_width).map_while(|index| {
            let number = PortNumber::try_from(self.first_port + index).ok()?;
            Some((number, self.cells.x + index * self.cell_width))
        })
    }

    /// The port whose cell is at a position, or 0 for the switch's name.
    pub fn column_at(&self, at: Position) -> Option<PortNumber> {
        if !self.rows.contains(at) {
            return None;
        }
        let column = at.x.checked_sub(self.cells.x).map_or(0, |x| self.first_port + x / self.cell_width.max(1));
        column.min(self.most_ports).try_into().ok()
    }
}

impl MapView {
    pub(super) fn draw_grid(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let title = match self.measure {
            Measure::Load => "Load of each port, % of its rate".into(),
            Measure::Errors => format!("Errors of each port, {}", state.window_label()),
        };
        let mut note = vec![text::plural(self.rows.len(), "switch")];
        if self.faults_only {
            note.push("with faults".into());
        }
        if self.hottest_first {
            note.push("hottest first".into());
        }
        let mut inside = pane(frame, area, theme, &title, &note.join(" · "));
        if self.rows.is_empty() {
            let why = if self.by_place.is_empty() { "This fabric has no switch" } else { "No switch matches" };
            return placeholder(frame, inside, theme.dim, why);
        }
        let ruler = take_rows(&mut inside, 1);
        let selected = self.selected().map_or(0, |port| port.port);
        self.shape.fit(padded(inside), selected);
        if inside.is_empty() {
            return;
        }
        let name = self.shape.cells.x.saturating_sub(self.shape.rows.x + FIGURES_WIDTH + 1).max(1);
        let columns = [Column::left("  Switch", name), Column::right("Peak", 5), Column::right("Errors", 6)];
        let columns = Columns::fit(&columns, name + FIGURES_WIDTH);
        lines(frame, &mut padded(ruler), [columns.header(theme)]);
        self.draw_ruler(frame, ruler, state, selected);

        let shown = self.cursor.show(inside, self.rows.len());
        let labels = self.rows[shown.clone()].iter().map(|row| columns.line(self.label(row, state)));
        lines(frame, &mut padded(inside), labels);
        let y = inside.y + to_cells(self.cursor.index() - shown.start);
        let label = Rect { y, height: 1, width: name + FIGURES_WIDTH + 1, ..inside }.intersection(inside);
        frame.buffer_mut().set_style(label, theme.selected);
        frame.buffer_mut().set_string(label.x, y, "▌", theme.accent);
        if selected == 0 {
            let switch_name = Rect { x: label.x + 3, width: name - 1, ..label }.intersection(label);
            frame.buffer_mut().set_style(switch_name, theme.badge);
        }
        for (row, row_y) in self.rows[shown].iter().zip(inside.y..) {
            self.draw_cells(frame, state, row, row_y, (row_y == y).then_some(selected));
        }
        self.cursor.scrollbar(frame, theme, self.rows.len());
        let foot = padded(Rect { y: area.bottom() - 1, height: 1, ..area });
        frame.render_widget(
            clip(self.measure.legend(theme, self.shape.cell_width == TILE_WIDTH), foot.width.into()),
            foot,
        );
    }

    fn label(&self, row: &Row, state: &State) -> [Line<'static>; 3] {
        let theme = &state.theme;
        let rollup = self.summary.switches.get(&row.guid).copied().unwrap_or_default();
        let mark = cells::mark(theme, self.health.of_node(row.guid));
        let figure = |measure: Measure, write: fn(f64) -> String| match measure.of_switch(&rollup) {
            Some(0.0) => Line::styled(write(0.0), theme.dim),
            Some(heat) => Line::styled(write(heat), measure.sign(theme, Cell::Heat(heat)).1),
            None => Line::styled("?", theme.dim),
        };
        let name = Line::from(vec![mark, format!(" {}", cells::name(&self.fabric[row.node])).into()]);
        [name, figure(Measure::Load, text::percent), figure(Measure::Errors, units::count)]
    }

    /// Port numbers, as many as can stand apart, and always the selected one.
    fn draw_ruler(&self, frame: &mut Frame, ruler: Rect, state: &State, selected: PortNumber) {
        let has_tiles = self.shape.cell_width == TILE_WIDTH;
        let width = if has_tiles { 3 } else { 1 };
        for (number, x) in self.shape.columns() {
            let distance = u16::from(number.abs_diff(selected)) * self.shape.cell_width;
            let touches_selected = selected != 0 && usize::from(distance) <= number.to_string().len();
            let is_landmark = (number == 1 || number % 5 == 0) && !touches_selected;
            if number != selected && !has_tiles && !is_landmark {
                continue;
            }
            let style = if number == selected { state.theme.key } else { state.theme.dim };
            let place = Rect { x, ..ruler }.intersection(ruler);
            frame.render_widget(Span::styled(format!("{number:>width$}"), style), place);
        }
    }

    fn draw_cells(&self, frame: &mut Frame, state: &State, row: &Row, y: u16, selected: Option<PortNumber>) {
        let theme = &state.theme;
        let buffer = frame.buffer_mut();
        for (number, x) in self.shape.columns().take_while(|&(number, _)| number <= self.last_port(row)) {
            let cell = self.measure.of_port(&self.fabric, &self.loads.loads, PortRef::new(row.node, number));
            let is_selected = selected == Some(number);
            if self.shape.cell_width == TILE_WIDTH {
                buffer.set_span(x, y, &self.measure.tile(theme, cell), TILE_WIDTH);
                if is_selected {
                    buffer.set_string(x - 1, y, "▶", theme.strong);
                    buffer.set_string(x + 3, y, "◀", theme.strong);
                }
            } else if is_selected {
                buffer.set_string(x, y, "◆", theme.strong.add_modifier(Modifier::REVERSED));
            } else {
                let (sign, style) = self.measure.sign(theme, cell);
                buffer.set_string(x, y, sign, style);
            }
        }
    }
}
