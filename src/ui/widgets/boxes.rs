//! Panes and popups.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear};

use super::area::padded;
use super::paragraph::clip;
use crate::ui::convert::to_cells;
use crate::ui::theme::Theme;

/// A box with a title, and a note at the right of it. Returns the room inside.
pub fn pane(frame: &mut Frame, area: Rect, theme: &Theme, title: &str, note: &str) -> Rect {
    boxed(frame, area, theme, theme.faint, Line::styled(title, theme.strong), note)
}

/// As [`pane`], with a border and a title of any style.
pub fn boxed(frame: &mut Frame, area: Rect, theme: &Theme, border: Style, mut title: Line, note: &str) -> Rect {
    let room = usize::from(area.width.saturating_sub(4));
    title.spans.insert(0, " ".into());
    title.push_span(" ");
    let title = clip(title, room);
    let note = clip(Line::styled(format!(" {note} "), theme.dim), room.saturating_sub(title.width() + 1));
    let mut block = Block::bordered().border_type(BorderType::Rounded).border_style(border).title(title);
    if note.width() > 3 {
        block = block.title(note.right_aligned());
    }
    let inside = block.inner(area);
    frame.render_widget(block, area);
    inside
}

/// Fades `area`, and draws a box over its middle with up to this much room inside. Returns that room.
pub fn popup(frame: &mut Frame, area: Rect, theme: &Theme, title: &str, (width, height): (u16, usize)) -> Rect {
    let height = to_cells(height + 2);
    frame
        .buffer_mut()
        .set_style(area, theme.text.patch(theme.faint).remove_modifier(Modifier::BOLD | Modifier::REVERSED));
    // A border right beside that of the pane behind would look doubled, so a popup that wide takes the whole width.
    let framed_width = width.saturating_add(4);
    let width = if framed_width.saturating_add(4) <= area.width { framed_width } else { area.width };
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    frame.render_widget(Clear, area);
    frame.buffer_mut().set_style(area, theme.text);
    padded(boxed(frame, area, theme, theme.accent, Line::styled(title, theme.strong), ""))
}
