//! The keys for the view and its selection. Below them are those that work anywhere, or a message.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::model::event::Level;
use crate::types::name::printable;
use crate::ui::context::{Context, Message};
use crate::ui::keys::{self, Action, Binding};
use crate::ui::tabs::Page;
use crate::ui::theme::Theme;
use crate::ui::widgets::{lines, padded, wrap};

const HINT_GAP: &str = "  ";

pub fn draw(frame: &mut Frame, area: Rect, cx: &Context, offered: &[Binding<Action>], page: &Page, has_dialog: bool) {
    let theme = &cx.state.theme;
    let mut area = padded(area);
    let width = usize::from(area.width);
    // The keys of the views are on their tabs.
    let hinted = offered.iter().filter(|row| !row.hint.is_empty() && !matches!(row.action, Action::Show(_)));
    let (general, mut particular): (Vec<_>, Vec<&Binding<Action>>) =
        hinted.partition(|row| keys::GENERAL.rows.contains(row));

    let mut upper = Line::default();
    if let Some(why) = &page.filter_error {
        upper.push_span(Span::styled(format!("{}{HINT_GAP}", printable(why)), theme.warning));
    } else if !page.filter.is_empty() && !has_dialog {
        upper.extend([Span::styled(format!(" /{} ", page.filter), theme.badge), Span::raw(HINT_GAP)]);
    }
    if !cx.state.marks.is_empty() && !has_dialog {
        upper.extend([Span::styled(format!(" {} marked ", cx.state.marks.len()), theme.notice), Span::raw(HINT_GAP)]);
        // What can be done with the marks comes first.
        particular.sort_by_key(|row| !matches!(row.action, Action::Port(_) | Action::Mark));
    } else if !page.filter.is_empty() {
        particular.sort_by_key(|row| row.action != Action::MarkAll);
    }
    upper.extend(hints(theme, particular, width.saturating_sub(upper.width())));

    let Some(message) = &cx.message else {
        return lines(frame, &mut area, [upper, hints(theme, general, width).into()]);
    };
    let lower = message_line(theme, message);
    if message.level > Level::Info && lower.width() > width {
        // A long complaint takes both lines, since it ends with the reason.
        let wrapped = wrap(&lower.to_string(), area.width, theme.level(message.level));
        lines(frame, &mut area, wrapped);
    } else {
        lines(frame, &mut area, [upper, lower]);
    }
}

fn message_line(theme: &Theme, message: &Message) -> Line<'static> {
    let text = format!(" {}", message.text);
    match message.level {
        Level::Info => vec![Span::styled("»", theme.key), Span::styled(text, theme.strong)].into(),
        level => vec![theme.mark(level), Span::styled(text, theme.level(level))].into(),
    }
}

/// As many hints as fit. The ways out, to the help and to the other views are the last to go.
fn hints(theme: &Theme, mut rows: Vec<&Binding<Action>>, width: usize) -> Vec<Span<'static>> {
    let key = |row: &Binding<Action>| row.keys.first().copied().unwrap_or(":");
    let hint_width = |row: &&Binding<Action>| key(row).width() + 1 + row.hint.width() + HINT_GAP.len();
    let is_vital = |action| matches!(action, Action::Help | Action::Quit | Action::Back | Action::ViewMenu);
    while rows.iter().map(hint_width).sum::<usize>() > width + HINT_GAP.len() {
        let least_needed = rows.iter().rposition(|row| !is_vital(row.action));
        rows.remove(least_needed.unwrap_or(rows.len() - 1));
    }
    let mut spans = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let gap = if index + 1 < rows.len() { HINT_GAP } else { "" };
        spans.push(Span::styled(key(row), theme.key));
        spans.push(Span::styled(format!(" {}{gap}", row.hint), theme.dim));
    }
    spans
}
