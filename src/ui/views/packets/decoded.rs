//! A MAD's fields, as the field tables name them.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::api::local::Message;
use crate::ui::theme::Theme;
use crate::ui::widgets::wrap;

/// The width of a field's name with its value.
const COLUMN: usize = 37;

/// The attribute or records first, since they are what differs, then the headers and the bytes. Short fields stand in columns.
pub fn lines(theme: &Theme, message: &Message, width: u16) -> Vec<Line<'static>> {
    let mut sections = message.sections();
    sections.sort_by_key(|section| section.title.ends_with("Header"));
    let columns = (usize::from(width) + 2) / (COLUMN + 2);
    let mut lines = Vec::new();
    for section in sections {
        lines.push(Line::styled(section.title, theme.accent));
        // How many fields the last line has room for.
        let mut room = 0;
        for (name, value) in section.values() {
            let value = value.to_string();
            let style = if value.trim_start_matches("0x").bytes().all(|digit| digit == b'0') {
                theme.dim
            } else {
                theme.strong
            };
            let Some(gap) = COLUMN.checked_sub(name.len() + value.width()).filter(|&gap| gap > 0 && columns > 0) else {
                lines.push(name.into());
                lines.extend(wrap(&value, width.saturating_sub(2), style).into_iter().map(|mut line| {
                    line.spans.insert(0, "  ".into());
                    line
                }));
                room = 0;
                continue;
            };
            if room == 0 {
                lines.push(Line::default());
                room = columns;
            }
            let lead = if room == columns { "" } else { "  " };
            let spans = [
                format!("{lead}{name}").into(),
                Span::styled("·".repeat(gap), theme.faint),
                Span::styled(value, style),
            ];
            lines.last_mut().into_iter().for_each(|line| line.extend(spans.clone()));
            room -= 1;
        }
    }
    lines.push(Line::styled("Bytes", theme.accent));
    let each = if width >= 16 * 3 + 4 { 16 } else { 8 };
    lines.extend(message.bytes.chunks(each).enumerate().map(|(row, bytes)| {
        let byte = |&byte: &u8| Span::styled(format!(" {byte:02x}"), if byte == 0 { theme.dim } else { theme.strong });
        [Span::styled(format!("{:03x} ", row * each), theme.accent)].into_iter().chain(bytes.iter().map(byte)).collect()
    }));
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
