//! Above the map the whole fabric, and beneath it what is selected.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};

use super::MapView;
use super::heat::Cell;
use crate::api::counters::Rollup;
use crate::ui::state::State;
use crate::ui::theme::Theme;
use crate::ui::views::describe;
use crate::ui::views::parts::{WIDE, cable, facts, take_last_rows};
use crate::ui::widgets::{lines, padded, pane, take_rows};
use crate::ui::{cells, text};

/// The rows that the grid takes besides its switches, and those of the plainest panes around it.
const OTHER_ROWS: usize = 3 + 3 + 4;

impl MapView {
    /// Takes its rows off the top of `area`. If not all switches fit below, they each get a cell here.
    pub(super) fn draw_summary(&self, frame: &mut Frame, area: &mut Rect, state: &State) {
        let State { theme, summary, .. } = state;
        let width = usize::from(area.width.saturating_sub(4)).max(1);
        let some_are_hidden = self.rows.len() + OTHER_ROWS > area.height.into();
        let height =
            if some_are_hidden { self.rows.len().div_ceil(width).min(usize::from(area.height / 9)) } else { 0 };
        let per_cell = self.rows.len().div_ceil((height * width).max(1)).max(1);
        let title = match (height, per_cell) {
            (0, _) => "Fabric".into(),
            (_, 1) => "Fabric, a cell for each switch".into(),
            _ => format!("Fabric, a cell for the hottest of {per_cell} switches"),
        };
        let cap = summary.packet_cap.map(|cap| format!(" of {}", text::count(cap.into()))).unwrap_or_default();
        let note = format!("polling {}{cap} packets/s", text::count(summary.packet_rate.into()));
        let mut inside = padded(pane(frame, take_rows(area, height + 3), theme, &title, &note));
        let mut figures = figures(theme, &summary.fabric);
        if area.width >= WIDE && summary.round > 0 {
            figures.push(("a round takes", text::took(summary.round_took).into()));
        }
        lines(frame, &mut inside, [facts(theme, figures)]);

        let gap = " ".repeat((width / self.rows.len().max(1)).clamp(1, 3) - 1);
        let selected_cell = self.cursor.index() / per_cell;
        let mut strip = vec![Line::default(); height];
        for (index, switches) in self.rows.chunks(per_cell).enumerate().take(height * width) {
            let heat = switches.iter().filter_map(|row| row.heat).reduce(f64::max);
            let (sign, style) = if index == selected_cell {
                ("◆", theme.strong.add_modifier(Modifier::REVERSED))
            } else {
                self.measure.sign(theme, heat.map_or(Cell::Unknown, Cell::Heat))
            };
            strip[index / width].extend([Span::styled(sign, style), Span::raw(&gap)]);
        }
        lines(frame, &mut inside, strip);
    }

    /// Takes its rows off the bottom of `area`: all that the grid leaves, or else a few.
    pub(super) fn draw_selection(&self, frame: &mut Frame, area: &mut Rect, state: &State) {
        let theme = &state.theme;
        let Some(port) = self.selected() else { return };
        let spare = usize::from(area.height).saturating_sub(self.rows.len() + 3);
        let height = spare.max(if area.height >= 30 { 9 } else { 3 }).min(usize::from(area.height) * 2 / 3);
        let place = take_last_rows(area, height);
        if port.port != 0 {
            return cable::draw(frame, place, state, port, &self.readings);
        }
        let Some(at) = state.fabric.find(port) else { return };
        let name = state.fabric.node_label(at.node);
        let mut inside = padded(pane(frame, place, theme, &name, &describe::address(state, at)));
        let rollup = state.summary.switches.get(&port.guid).copied().unwrap_or_default();
        let findings = describe::findings(state, port, inside.width);
        lines(frame, &mut inside, [facts(theme, figures(theme, &rollup)), Line::default()].into_iter().chain(findings));
    }
}

fn figures(theme: &Theme, rollup: &Rollup) -> Vec<(&'static str, Line<'static>)> {
    let unknown = || Line::styled("–", theme.dim);
    let load = |load: f32| Line::styled(text::percent(load.into()), theme.heat(load.into()));
    let mut figures = vec![
        ("traffic", cells::bit_rate(theme, rollup.traffic.xmit)),
        ("peak", rollup.peak_load.map_or_else(unknown, load)),
        ("errors", if rollup.fresh > 0 { cells::errors(theme, rollup.errors) } else { unknown() }),
        ("ports read", text::count(rollup.fresh.into()).into()),
    ];
    if rollup.stale > 0 {
        figures.push(("stale", Line::styled(text::count(rollup.stale.into()), theme.warning)));
    }
    figures
}
