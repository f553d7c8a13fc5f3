//! What several views draw alike.

pub mod cable;
mod panes;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::ui::scene::Scene;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Column, pane, placeholder};
pub use panes::Panes;

/// From this width on, views put panes side by side.
pub const WIDE: u16 = 140;

/// If there is no fabric to show, fills `area` with the reason and returns true.
pub fn absent(frame: &mut Frame, area: Rect, scene: &Scene, title: &str) -> bool {
    let Some(why) = scene.absence() else { return false };
    let area = pane(frame, area, &scene.theme, title, "");
    placeholder(frame, area, scene.theme.dim, &why);
    true
}

/// One line after another, each keeping its own style.
pub fn joined<'a>(parts: impl IntoIterator<Item = Line<'a>>) -> Line<'a> {
    let spans =
        |line: Line<'a>| line.spans.into_iter().map(move |it| Span::styled(it.content, line.style.patch(it.style)));
    parts.into_iter().flat_map(spans).collect()
}

/// Values on one line, each after its label. An empty one is left out.
pub fn facts<'a>(theme: &Theme, facts: impl IntoIterator<Item = (&'a str, Line<'a>)>) -> Line<'a> {
    let parts = facts.into_iter().filter(|(_, value)| value.width() > 0).flat_map(|(label, value)| {
        [
            "  ".into(),
            Line::styled(if label.is_empty() { String::new() } else { format!("{label} ") }, theme.dim),
            value,
        ]
    });
    joined(parts.skip(1))
}

/// Blocks of lines, less the highest ranks until they fit `height`.
pub fn fit(blocks: Vec<(u8, Vec<Line<'_>>)>, height: u16) -> Vec<Line<'_>> {
    let needed = |most: u8| blocks.iter().filter(|(rank, _)| *rank <= most).map(|(_, it)| it.len()).sum::<usize>();
    let most = blocks.iter().map(|&(rank, _)| rank).filter(|&rank| needed(rank) <= height.into()).max().unwrap_or(0);
    blocks.into_iter().filter(|(rank, _)| *rank <= most).flat_map(|(_, lines)| lines).collect()
}

/// A column that is as wide as its ports' labels, and a little narrower if it must be.
pub fn label_column(title: &str, widest: usize) -> Column<'_> {
    let widest = widest.clamp(title.len(), 64) as u16;
    Column::left(title, widest.min(16)).up_to(widest).keeping_end()
}

/// Takes up to `height` rows off the bottom of `area`.
pub fn take_last_rows(area: &mut Rect, height: usize) -> Rect {
    let height = height.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}
