//! Text fields.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::area::take_rows;
use crate::ui::convert::to_cells;
use crate::ui::theme::Theme;

/// A text field one row high, with an example while it is empty. The one in focus gets the terminal's cursor.
pub fn field(frame: &mut Frame, area: Rect, theme: &Theme, input: &Input, example: &str, focus: bool) {
    if area.is_empty() {
        return;
    }
    let scroll = if focus { input.visual_scroll(usize::from(area.width) - 1) } else { 0 };
    let mut shown = input.value();
    let mut hidden_width = 0;
    for grapheme in input.value().graphemes(true) {
        if hidden_width >= scroll {
            break;
        }
        hidden_width += grapheme.width();
        shown = &shown[grapheme.len()..];
    }
    let line =
        if input.value().is_empty() { Line::styled(example, theme.dim) } else { Line::styled(shown, theme.strong) };
    frame.buffer_mut().set_style(area, theme.bar);
    frame.render_widget(line, area);
    if focus {
        let column = input.visual_cursor().saturating_sub(hidden_width).min(usize::from(area.width) - 1);
        frame.set_cursor_position((area.x + to_cells(column), area.y));
    }
}

/// As [`field`], after a label, on the top row of `area`, which it takes off.
pub fn labelled_field(
    frame: &mut Frame,
    area: &mut Rect,
    theme: &Theme,
    label: &str,
    example: &str,
    input: &Input,
    focus: bool,
) {
    let row = take_rows(area, 1);
    let indent = row.width.min(to_cells(label.width() + 1));
    frame.render_widget(Line::styled(label, if focus { theme.key } else { theme.dim }), row);
    field(frame, Rect { x: row.x + indent, width: row.width - indent, ..row }, theme, input, example, focus);
}
