//! The physical layer of one cable, as the Cables view and a port's page show it.

mod hardware;
mod plots;
mod readings;
mod rows;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::describe;
use super::parts::WIDE;
use crate::api::telemetry::End;
use crate::ui::cells;
use crate::ui::state::State;
use crate::ui::widgets::{Cursor, lines, padded, pane};
pub use hardware::Hardware;
pub use plots::draw_distribution;
pub use readings::PhyReadings;
pub use rows::{Rows, margin};

/// A whole page: the table, which scrolls, and beneath it each end's trend.
pub fn draw_page(
    frame: &mut Frame,
    area: Rect,
    state: &State,
    title: &str,
    ends: [Option<&End>; 2],
    cursor: &mut Cursor,
) {
    let theme = &state.theme;
    let plot_height = if state.zoomed { 0 } else { (area.height / 3).max(area.height.saturating_sub(26)) };
    let [top, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(plot_height)]));
    let is_wide = area.width >= WIDE;
    let beside_width = if is_wide { area.width * 2 / 5 } else { 0 };
    let [table, beside] = top.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(beside_width)]));

    let inside = pane(frame, table, theme, title, "physical layer · b for the counters");
    let mut text = padded(inside);
    let rows = Rows::new(state, ends, text.width);
    let mut findings = ends[0].map(|near| describe::findings(state, near.port, text.width)).unwrap_or_default();
    findings.truncate(usize::from(top.height) / 5);
    lines(frame, &mut text, findings.into_iter().chain([rows.names()]));
    let mut body = rows.facts();
    if is_wide {
        let mut area = padded(pane(frame, beside, theme, "FEC histogram and light", ""));
        let rows = Rows::new(state, ends, area.width);
        lines(frame, &mut area, [rows.names()].into_iter().chain(rows.gauges()));
    } else {
        body.extend(rows.gauges());
    }
    let first = cursor.scroll(Rect { x: inside.x, width: inside.width, ..text }, body.len()).start;
    cursor.scrollbar(frame, theme, body.len());
    lines(frame, &mut text, body.into_iter().skip(first));

    let halves: [Rect; 2] = bottom.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
    for (end, half) in ends.into_iter().zip(halves) {
        let Some(end) = end else { continue };
        let inside = pane(frame, half, theme, &format!("Raw BER into {}", cells::label(state, end.port)), "");
        plots::draw_trend(frame, inside, theme, end);
    }
}

/// As much as fits into a pane that takes no keys.
pub fn draw_preview(frame: &mut Frame, area: Rect, state: &State, ends: [Option<&End>; 2]) {
    let mut area = padded(pane(frame, area, &state.theme, "Selected cable", ""));
    let rows = Rows::new(state, ends, area.width);
    let findings: Vec<Line> = ends[0].map(|near| describe::findings(state, near.port, area.width)).unwrap_or_default();
    lines(frame, &mut area, findings.into_iter().chain([rows.names()]).chain(rows.facts()).chain(rows.gauges()));
}
