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
use crate::ui::scene::Scene;
use crate::ui::widgets::{Column, Columns, clip, lines, padded, pane, placeholder, take_rows};
use crate::ui::{cells, text};

/// A cell this wide holds a figure.
const TILE: u16 = 4;
/// The columns for a switch's peak load and errors.
const FIGURES: u16 = 13;
/// Names are cut to this before any port is left out.
const SHORT_NAME: u16 = 14;

/// How the rows are laid out.
#[derive(Default)]
pub struct Shape {
    /// The widest name and the most ports of any switch.
    name: u16,
    ports: u16,
    rows: Rect,
    cells: Rect,
    cell: u16,
    /// The port in the leftmost cell.
    first: u16,
}

impl Shape {
    pub fn measure(&mut self, fabric: &Fabric) {
        self.name = fabric.switches().map(|(_, node)| cells::name(node).width()).max().unwrap_or(0).clamp(6, 64) as u16;
        self.ports = fabric.switches().map(|(_, node)| node.ports.len() as u16 - 1).max().unwrap_or(0);
    }

    /// Makes the cells as wide as the room allows, and scrolls to `column` if even the narrowest do not fit.
    fn fit(&mut self, rows: Rect, column: u16) {
        let beside = |name: u16| rows.width.saturating_sub(name + FIGURES + 3);
        let room = beside(self.name.min(SHORT_NAME));
        self.cell = [TILE, 2].into_iter().find(|width| width * self.ports <= room).unwrap_or(1);
        let shown = self.ports.min(room / self.cell);
        let name = self.name.min(beside(shown * self.cell));
        let cells = Rect { x: rows.x + name + FIGURES + 3, width: shown * self.cell, ..rows };
        (self.rows, self.cells) = (rows, cells.intersection(rows));
        let column = column.max(1);
        self.first = self.first.min(self.ports + 1 - shown).min(column).max((column + 1).saturating_sub(shown)).max(1);
    }

    /// The ports on screen, each with where its cell begins.
    fn columns(&self) -> impl Iterator<Item = (PortNumber, u16)> {
        let shown = 0..self.cells.width / self.cell;
        shown.map(|index| ((self.first + index) as PortNumber, self.cells.x + index * self.cell))
    }

    pub fn column_at(&self, at: Position) -> Option<PortNumber> {
        let column = at.x.checked_sub(self.cells.x).map_or(0, |x| self.first + x / self.cell.max(1));
        self.rows.contains(at).then_some(column.min(self.ports) as PortNumber)
    }
}

impl MapView {
    pub(super) fn draw_grid(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let title = match self.measure {
            Measure::Load => "Load of each port, % of its rate".into(),
            Measure::Errors => format!("Errors of each port, {}", scene.window_label()),
        };
        let mut note = vec![text::plural(self.rows.len(), "switch")];
        note.extend(self.faults_only.then(|| "with faults".into()));
        note.extend(self.hottest_first.then(|| "hottest first".into()));
        let mut inside = pane(frame, area, theme, &title, &note.join(" · "));
        if self.rows.is_empty() {
            let why = if self.by_place.is_empty() { "This fabric has no switch" } else { "No switch matches" };
            return placeholder(frame, inside, theme.dim, why);
        }
        let ruler = take_rows(&mut inside, 1);
        let selected = self.selected().map_or(0, |port| port.port);
        self.shape.fit(padded(inside), selected.into());
        if inside.is_empty() {
            return;
        }
        let name = self.shape.cells.x.saturating_sub(self.shape.rows.x + FIGURES + 1).max(1);
        let columns = [Column::left("  Switch", name), Column::right("Peak", 5), Column::right("Errors", 6)];
        let columns = Columns::fit(&columns, name + FIGURES);
        lines(frame, &mut padded(ruler), [columns.header(theme)]);
        self.draw_ruler(frame, ruler, scene, selected);

        let shown = self.cursor.show(inside, self.rows.len());
        let labels = self.rows[shown.clone()].iter().map(|row| columns.line(self.label(row, scene)));
        lines(frame, &mut padded(inside), labels);
        let y = inside.y + (self.cursor.index() - shown.start) as u16;
        let label = Rect { y, height: 1, width: name + FIGURES + 1, ..inside }.intersection(inside);
        frame.buffer_mut().set_style(label, theme.selected);
        frame.buffer_mut().set_string(label.x, y, "▌", theme.accent);
        if selected == 0 {
            frame
                .buffer_mut()
                .set_style(Rect { x: label.x + 3, width: name - 1, ..label }.intersection(label), theme.badge);
        }
        for (row, row_y) in self.rows[shown].iter().zip(inside.y..) {
            self.draw_cells(frame, scene, row, row_y, (row_y == y).then_some(selected));
        }
        self.cursor.scrollbar(frame, theme, self.rows.len());
        let foot = padded(Rect { y: area.bottom() - 1, height: 1, ..area });
        frame.render_widget(clip(self.measure.legend(theme, self.shape.cell == TILE), foot.width.into()), foot);
    }

    fn label(&self, row: &Row, scene: &Scene) -> [Line<'static>; 3] {
        let theme = &scene.theme;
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
    fn draw_ruler(&self, frame: &mut Frame, ruler: Rect, scene: &Scene, selected: PortNumber) {
        let cell = self.shape.cell;
        for (number, x) in self.shape.columns() {
            let crowded =
                selected != 0 && u16::from(number.abs_diff(selected)) * cell <= number.to_string().len() as u16;
            let style = match () {
                () if number == selected => scene.theme.key,
                () if cell == TILE || (number == 1 || number % 5 == 0) && !crowded => scene.theme.dim,
                () => continue,
            };
            let width = if cell == TILE { 3 } else { 1 };
            frame.render_widget(
                Span::styled(format!("{number:>width$}"), style),
                Rect { x, ..ruler }.intersection(ruler),
            );
        }
    }

    fn draw_cells(&self, frame: &mut Frame, scene: &Scene, row: &Row, y: u16, selected: Option<PortNumber>) {
        let (theme, buffer) = (&scene.theme, frame.buffer_mut());
        for (number, x) in self.shape.columns().take_while(|&(number, _)| number <= self.last_port(row)) {
            let cell = self.measure.of_port(&self.fabric, &self.loads.loads, PortRef::new(row.node, number));
            let chosen = selected == Some(number);
            if self.shape.cell == TILE {
                buffer.set_span(x, y, &self.measure.tile(theme, cell), TILE);
                if chosen {
                    buffer.set_string(x - 1, y, "▶", theme.strong);
                    buffer.set_string(x + 3, y, "◀", theme.strong);
                }
            } else {
                let (sign, style) = self.measure.sign(theme, cell);
                let (sign, style) =
                    if chosen { ("◆", theme.strong.add_modifier(Modifier::REVERSED)) } else { (sign, style) };
                buffer.set_string(x, y, sign, style);
            }
        }
    }
}
