//! A MAD's fields, as the field tables name them.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::api::local::Message;
use crate::ui::theme::Theme;
use crate::ui::widgets::wrap_after;

/// The width of a field's name with its value.
const FIELD_WIDTH: usize = 37;

const FIELD_GAP: &str = "  ";

/// The attribute or records first, since they are what differs, then the headers and the bytes.
pub fn lines(theme: &Theme, message: &Message, width: u16) -> Vec<Line<'static>> {
    let mut sections = message.sections();
    sections.sort_by_key(|section| section.is_header);
    let mut lines = Vec::new();
    for section in sections {
        lines.push(Line::styled(section.title, theme.accent));
        let fields = section.values().map(|(name, value)| (name, value.to_string()));
        lines.extend(field_lines(theme, fields, width));
    }
    lines.push(Line::styled("Bytes", theme.accent));
    lines.extend(hex_dump(theme, &message.bytes, width));
    lines
}

/// Short fields stand in columns. A long one has its value beneath its name.
fn field_lines(theme: &Theme, fields: impl Iterator<Item = (&'static str, String)>, width: u16) -> Vec<Line<'static>> {
    let columns = (usize::from(width) + FIELD_GAP.len()) / (FIELD_WIDTH + FIELD_GAP.len());
    let mut lines: Vec<Line> = Vec::new();
    let mut free_columns = 0;
    for (name, value) in fields {
        let is_all_zeros = value.trim_start_matches("0x").bytes().all(|digit| digit == b'0');
        let style = if is_all_zeros { theme.dim } else { theme.strong };
        let dots = FIELD_WIDTH.saturating_sub(name.len() + value.width());
        if dots == 0 || columns == 0 {
            lines.push(name.into());
            lines.extend(wrap_after("  ".into(), &value, width.saturating_sub(2), style));
            free_columns = 0;
            continue;
        }
        let spans = [name.into(), Span::styled("·".repeat(dots), theme.faint), Span::styled(value, style)];
        match lines.last_mut() {
            Some(line) if free_columns > 0 => {
                line.push_span(FIELD_GAP);
                line.extend(spans);
                free_columns -= 1;
            }
            _ => {
                lines.push(Line::from_iter(spans));
                free_columns = columns - 1;
            }
        }
    }
    lines
}

fn hex_dump(theme: &Theme, bytes: &[u8], width: u16) -> Vec<Line<'static>> {
    // A byte takes three columns, and a line's offset four.
    let per_line = if width >= 16 * 3 + 4 { 16 } else { 8 };
    let mut lines = Vec::new();
    for (index, chunk) in bytes.chunks(per_line).enumerate() {
        let mut line = Line::from(Span::styled(format!("{:03x} ", index * per_line), theme.accent));
        for &byte in chunk {
            line.push_span(Span::styled(format!(" {byte:02x}"), if byte == 0 { theme.dim } else { theme.strong }));
        }
        lines.push(line);
    }
    lines
}

pub fn as_text(message: &Message) -> String {
    let mut text = format!("{} {} {} {}", message.direction, message.summary(), message.peer(), message.outcome());
    text.truncate(text.trim_end().len());
    for section in message.sections() {
        text += &format!("\n{}", section.title);
        text.extend(section.values().map(|(name, value)| format!("\n  {name} = {value}")));
    }
    text
}
