//! What several views draw alike.

pub mod cable;
mod panes;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::ui::convert::to_cells;
use crate::ui::state::State;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Column, pane, placeholder};
pub use panes::Panes;

/// From this width on, views put panes side by side.
pub const WIDE: u16 = 140;

/// If there is no fabric to show, fills `area` with the reason and returns true.
pub fn explain_no_fabric(frame: &mut Frame, area: Rect, state: &State, title: &str) -> bool {
    let Some(why) = state.why_no_fabric() else { return false };
    let area = pane(frame, area, &state.theme, title, "");
    placeholder(frame, area, state.theme.dim, &why);
    true
}

/// One line after another, each keeping its own style.
pub fn joined<'a>(parts: impl IntoIterator<Item = Line<'a>>) -> Line<'a> {
    let mut joined = Line::default();
    for part in parts {
        joined.extend(part.spans.into_iter().map(|span| Span::styled(span.content, part.style.patch(span.style))));
    }
    joined
}

/// Values on one line, each after its label. An empty one is left out.
pub fn facts<'a>(theme: &Theme, facts: impl IntoIterator<Item = (&'a str, Line<'a>)>) -> Line<'a> {
    let mut parts = Vec::new();
    for (label, value) in facts {
        if value.width() == 0 {
            continue;
        }
        if !parts.is_empty() {
            parts.push("  ".into());
        }
        if !label.is_empty() {
            parts.push(Line::styled(format!("{label} "), theme.dim));
        }
        parts.push(value);
    }
    joined(parts)
}

/// Joins blocks of lines, each with a rank. The highest ranks are left out until the rest fits `height`; rank 0 stays.
pub fn fit(mut blocks: Vec<(u8, Vec<Line<'_>>)>, height: u16) -> Vec<Line<'_>> {
    while blocks.iter().map(|(_, lines)| lines.len()).sum::<usize>() > height.into() {
        match blocks.iter().map(|&(rank, _)| rank).max() {
            Some(highest @ 1..) => blocks.retain(|&(rank, _)| rank < highest),
            _ => break,
        }
    }
    blocks.into_iter().flat_map(|(_, lines)| lines).collect()
}

/// A block for [`fit`] that parts two others, if the second has anything in it.
pub fn blank_line_if(needed: bool) -> Vec<Line<'static>> {
    if needed { vec![Line::default()] } else { Vec::new() }
}

/// A column that is as wide as its ports' labels, and a little narrower if it must be.
pub fn label_column(title: &str, widest: usize) -> Column<'_> {
    let widest = to_cells(widest.clamp(title.len(), 64));
    Column::left(title, widest.min(16)).up_to(widest).keeping_end()
}

/// Takes up to `height` rows off the bottom of `area`.
pub fn take_last_rows(area: &mut Rect, height: usize) -> Rect {
    let height = to_cells(height).min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}
