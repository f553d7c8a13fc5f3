//! The parts that views are drawn from.

mod chart;
mod cursor;
mod table;

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear};
use tui_input::Input;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Theme;
pub use chart::Chart;
pub use cursor::Cursor;
pub use table::{Column, Columns, listing, table};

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

/// A box over the middle of `area`, which fades, with room for this much inside if there is. Returns that room.
pub fn popup(frame: &mut Frame, area: Rect, theme: &Theme, title: &str, (width, height): (u16, usize)) -> Rect {
    let height = u16::try_from(height + 2).unwrap_or(u16::MAX);
    frame
        .buffer_mut()
        .set_style(area, theme.text.patch(theme.faint).remove_modifier(Modifier::BOLD | Modifier::REVERSED));
    // Right beside the border of the pane behind it, its own would look doubled.
    let width = Some(width.saturating_add(4)).filter(|width| width.saturating_add(4) <= area.width);
    let area = area.centered(Constraint::Length(width.unwrap_or(area.width)), Constraint::Length(height));
    frame.render_widget(Clear, area);
    frame.buffer_mut().set_style(area, theme.text);
    padded(boxed(frame, area, theme, theme.accent, Line::styled(title, theme.strong), ""))
}

/// `area` less a column on each side.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The room inside a popup, widened to its borders, for a list.
pub fn unpadded(area: Rect) -> Rect {
    if area.is_empty() { area } else { area.outer(Margin::new(1, 0)) }
}

/// Takes up to `height` rows off the top of `area`.
pub fn take_rows(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect { height: height.min(area.height.into()) as u16, ..*area };
    area.y += taken.height;
    area.height -= taken.height;
    taken
}

/// Draws lines from the top of `area`, as many as fit, and takes their rows off it.
pub fn lines<'a>(frame: &mut Frame, area: &mut Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for line in lines.into_iter().take(area.height.into()) {
        frame.render_widget(clip(line, area.width.into()), take_rows(area, 1));
    }
}

/// Says in the middle of an empty pane why it is empty.
pub fn placeholder(frame: &mut Frame, area: Rect, style: Style, text: &str) {
    let text = wrap(text, area.width.saturating_sub(4).min(76), style);
    let mut area = area.centered_vertically(Constraint::Length(text.len().min(area.height.into()) as u16));
    lines(frame, &mut area, text.into_iter().map(Line::centered));
}

/// A text field one row high, with an example while it is empty. The one in focus gets the terminal's cursor.
pub fn field(frame: &mut Frame, area: Rect, theme: &Theme, input: &Input, example: &str, focus: bool) {
    if area.is_empty() {
        return;
    }
    let scroll = if focus { input.visual_scroll(usize::from(area.width) - 1) } else { 0 };
    let mut passed = 0;
    let shown = input.value().graphemes(true).skip_while(|grapheme| {
        let hidden = passed < scroll;
        passed += if hidden { grapheme.width() } else { 0 };
        hidden
    });
    let line = match input.value() {
        "" => Line::styled(example, theme.dim),
        _ => Line::styled(shown.collect::<String>(), theme.strong),
    };
    frame.buffer_mut().set_style(area, theme.bar);
    frame.render_widget(line, area);
    if focus {
        let column = input.visual_cursor().saturating_sub(passed).min(usize::from(area.width) - 1);
        frame.set_cursor_position((area.x + column as u16, area.y));
    }
}

/// As [`field`], after a label, on the top row of `area`, which it takes off.
pub fn labelled_field(
    frame: &mut Frame,
    area: &mut Rect,
    theme: &Theme,
    [label, example]: [&str; 2],
    input: &Input,
    focus: bool,
) {
    let row = take_rows(area, 1);
    let indent = row.width.min(label.width() as u16 + 1);
    frame.render_widget(Line::styled(label, if focus { theme.key } else { theme.dim }), row);
    field(frame, Rect { x: row.x + indent, width: row.width - indent, ..row }, theme, input, example, focus);
}

/// A gauge, `width` cells long.
pub fn gauge(theme: &Theme, share: f64, width: usize, style: Style) -> [Span<'static>; 2] {
    let full = ((share * width as f64).round() as usize).max(usize::from(share >= 0.005)).min(width);
    [Span::styled("■".repeat(full), style), Span::styled("·".repeat(width - full), theme.faint)]
}

/// Cuts a line to `width` cells, ending it with an ellipsis if anything is lost.
pub fn clip(mut line: Line<'_>, width: usize) -> Line<'_> {
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    let mut kept = Vec::new();
    for span in line.spans {
        if let Some(left) = room.checked_sub(span.width()) {
            room = left;
            kept.push(span);
            continue;
        }
        let fits = |grapheme: &&str| room.checked_sub(grapheme.width()).map(|left| room = left).is_some();
        let start: String = span.content.graphemes(true).take_while(fits).collect();
        kept.extend((width > 0).then(|| Span::styled(start + "…", span.style)));
        break;
    }
    line.spans = kept;
    line
}

/// As [`clip`], but the last of several spans stays whole if it can.
pub fn clip_middle(mut line: Line<'_>, width: usize) -> Line<'_> {
    let several = line.spans.len() > 1;
    let end = line.spans.pop_if(|end| several && end.width() < width);
    let mut line = clip(line, width - end.as_ref().map_or(0, Span::width));
    line.spans.extend(end);
    line
}

/// Breaks text at spaces, and within a word that is longer than a line.
pub fn wrap(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let width = usize::from(width.max(2));
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let (mut line, mut used) = (String::new(), 0);
        for word in paragraph.split_inclusive(' ') {
            let mut wanted = word.trim_end().width();
            for grapheme in word.graphemes(true) {
                if used > 0 && grapheme != " " && used + wanted.max(grapheme.width()) > width {
                    lines.push(Line::styled(std::mem::take(&mut line).trim_end().to_owned(), style));
                    used = 0;
                }
                line += grapheme;
                (used, wanted) = (used + grapheme.width(), 0);
            }
        }
        lines.push(Line::styled(line.trim_end().to_owned(), style));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_never_splits_a_wide_character() {
        let clipped = |width| clip(Line::from(vec!["ab".into(), "計算機".into()]), width).to_string();
        assert_eq!([0, 1, 4, 5, 7, 8].map(clipped), ["", "…", "ab…", "ab計…", "ab計算…", "ab計算機"]);
    }

    #[test]
    fn wrapping_keeps_every_word() {
        let lines: Vec<_> = wrap("one two 0x0123456789\nend", 8, Style::new()).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["one two", "0x012345", "6789", "end"]);
    }
}
