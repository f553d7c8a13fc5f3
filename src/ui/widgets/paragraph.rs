//! Lines of text: clipped, wrapped and drawn.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::area::take_rows;
use crate::types::description::device_start;
use crate::ui::convert::to_cells;

/// Draws lines from the top of `area`, as many as fit, and takes their rows off it.
pub fn lines<'a>(frame: &mut Frame, area: &mut Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for line in lines.into_iter().take(area.height.into()) {
        frame.render_widget(clip(line, area.width.into()), take_rows(area, 1));
    }
}

/// Says in the middle of an empty pane why it is empty.
pub fn placeholder(frame: &mut Frame, area: Rect, style: Style, text: &str) {
    let text = wrap(text, area.width.saturating_sub(4).min(76), style);
    let mut area = area.centered_vertically(Constraint::Length(to_cells(text.len()).min(area.height)));
    lines(frame, &mut area, text.into_iter().map(Line::centered));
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
        let mut start = String::new();
        for grapheme in span.content.graphemes(true) {
            let Some(left) = room.checked_sub(grapheme.width()) else { break };
            room = left;
            start += grapheme;
        }
        if width > 0 {
            kept.push(Span::styled(start + "…", span.style));
        }
        break;
    }
    line.spans = kept;
    line
}

/// As [`clip`], for a name and what follows it. Names differ in their ends, so it is the middle of the longest span
/// that goes. An adapter's name first loses all of its device but the number.
pub fn clip_middle(mut line: Line<'_>, width: usize) -> Line<'_> {
    /// So much of its start stays, which often tells a row of racks.
    const HEAD: usize = 3;

    if line.width() > width
        && let Some(name) = line.spans.iter_mut().max_by_key(|span| span.width())
        && let Some(start) = device_start(&name.content)
    {
        let (host, device) = name.content.split_at(start);
        let number = &device[device.trim_end_matches(|letter: char| letter.is_ascii_digit()).len()..];
        name.content = format!("{host}…{number}").into();
    }

    let excess = line.width().saturating_sub(width);
    if let Some(name) = line.spans.iter_mut().max_by_key(|span| span.width())
        && excess > 0
        && let Some(room) = name.width().checked_sub(excess + 1)
    {
        let head_room = HEAD.min(room / 4);
        let head = fitting(name.content.graphemes(true), head_room).concat();
        let mut tail = fitting(name.content.graphemes(true).rev(), room - head.width());
        tail.reverse();
        name.content = format!("{head}…{}", tail.concat()).into();
    }
    clip(line, width)
}

/// The first graphemes, as many as fit.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, room: usize) -> Vec<&'a str> {
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used <= room
    };
    graphemes.take_while(fits).collect()
}

/// Breaks text at spaces, and within a word that is longer than a line.
pub fn wrap(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let width = usize::from(width.max(2));
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut line = String::new();
        let mut used = 0;
        for word in paragraph.split_inclusive(' ') {
            for (offset, grapheme) in word.grapheme_indices(true) {
                // A word begins on this line only if all of it fits.
                let needed = if offset == 0 { word.trim_end().width().max(grapheme.width()) } else { grapheme.width() };
                if used > 0 && grapheme != " " && used + needed > width {
                    lines.push(Line::styled(line.trim_end().to_owned(), style));
                    line.clear();
                    used = 0;
                }
                line += grapheme;
                used += grapheme.width();
            }
        }
        lines.push(Line::styled(line.trim_end().to_owned(), style));
    }
    lines
}

/// Wraps text to the right of `lead`, which stands before its first line. `width` is that of the text alone.
pub fn wrap_after(lead: Span<'static>, text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let indent = Span::styled(" ".repeat(lead.width()), lead.style);
    let mut lines = wrap(text, width, style);
    for (index, line) in lines.iter_mut().enumerate() {
        line.spans.insert(0, if index == 0 { lead.clone() } else { indent.clone() });
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_never_splits_a_wide_character() {
        let clipped = |width| clip(Line::from(vec!["ab".into(), "計算機".into()]), width).to_string();
        for (width, expected) in [(0, ""), (1, "…"), (4, "ab…"), (5, "ab計…"), (7, "ab計算…"), (8, "ab計算機")]
        {
            assert_eq!(clipped(width), expected);
        }
    }

    #[test]
    fn a_name_keeps_the_end_that_tells_it_from_the_others() {
        let clipped =
            |width| clip_middle(Line::from(vec!["A09-P1-IBLEAF-01-02".into(), ":7".into()]), width).to_string();
        assert_eq!(clipped(21), "A09-P1-IBLEAF-01-02:7");
        assert_eq!(clipped(16), "A09…LEAF-01-02:7");
        assert_eq!(clipped(9), "A…01-02:7");
        assert_eq!(clipped(0), "");
    }

    #[test]
    fn wrapping_keeps_every_word() {
        let lines: Vec<_> = wrap("one two 0x0123456789\nend", 8, Style::new()).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["one two", "0x012345", "6789", "end"]);
    }
}
