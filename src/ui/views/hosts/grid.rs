//! A line for each rail, and a column for each host. Where hosts share a column, it shows the worst of them.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::listing::Listing;
use super::sign;
use crate::api::hosts::Condition;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::widgets::{lines, padded, pane};

/// For `rail 12 `.
const LABEL_WIDTH: usize = 8;
/// For the count of a rail's faults.
const COUNT_WIDTH: usize = 6;

fn line_count(listing: &Listing) -> usize {
    listing.rail_count + usize::from(listing.has_other_links)
}

/// With its frame, and a line for the names.
pub fn height(listing: &Listing) -> usize {
    line_count(listing) + 3
}

/// `selected` is a place among the listing's rows.
pub fn draw(frame: &mut Frame, area: Rect, theme: &Theme, listing: &Listing, selected: Option<usize>) {
    let width = usize::from(area.width).saturating_sub(4 + LABEL_WIDTH + COUNT_WIDTH).max(1);
    let hosts_per_column = listing.rows.len().div_ceil(width).max(1);
    let healthy = listing.rows.iter().filter(|row| row.condition.is_healthy()).count();
    let title = format!("{} of {} healthy", text::count(healthy as u64), text::plural(listing.rows.len(), "host"));
    let mut area = padded(pane(frame, area, theme, &title, &legend(listing, hosts_per_column)));

    // On a low screen, rails share lines as hosts share columns.
    let all_lines: Vec<usize> = (0..line_count(listing)).collect();
    let rails_per_line = all_lines.len().div_ceil(usize::from(area.height).saturating_sub(1).max(1)).max(1);
    let drawn = all_lines.chunks(rails_per_line).map(|rails| rail_line(theme, listing, rails, hosts_per_column));
    lines(frame, &mut area, drawn);
    lines(frame, &mut area, selected.map(|place| pointer(theme, listing, place, place / hosts_per_column, width)));
}

/// Names only the signs that are on screen.
fn legend(listing: &Listing, hosts_per_column: usize) -> String {
    let is_shown = |condition: &Condition| {
        listing.rows.iter().any(|row| row.condition.worst == *condition || row.condition.links.contains(condition))
    };
    let signs = Condition::ALL.into_iter().skip(1).rev().filter(is_shown);
    let mut parts: Vec<String> = signs.map(|condition| format!("{} {}", condition.sign(), condition.word())).collect();
    if hosts_per_column > 1 {
        parts.push(format!("{hosts_per_column} a column"));
    }
    parts.join("  ")
}

fn rail_line(theme: &Theme, listing: &Listing, rails: &[usize], hosts_per_column: usize) -> Line<'static> {
    let label = match *rails {
        [_] if listing.rail_count == 0 => "links".into(),
        [line] if line == listing.rail_count => "other".into(),
        [rail] => format!("rail {rail}"),
        _ => format!("{}-{}", rails[0], rails[rails.len() - 1]),
    };
    let mut line = Line::from(Span::styled(format!("{label:LABEL_WIDTH$}"), theme.dim));
    let mut faults = 0;
    for column in listing.rows.chunks(hosts_per_column) {
        let cells = column.iter().flat_map(|row| rails.iter().filter_map(move |&rail| listing.cell(row, rail)));
        faults += cells.clone().filter(|&condition| condition > Condition::Off).count();
        line.push_span(sign(theme, cells.max()));
    }
    if faults > 0 {
        line.push_span(Span::styled(format!(" {faults}"), theme.bad));
    }
    line
}

/// An arrow under the selected host's column, with its name on the side that has room.
fn pointer(theme: &Theme, listing: &Listing, place: usize, column: usize, width: usize) -> Line<'static> {
    let name = listing.host(&listing.rows[place]).name.to_string();
    let before = LABEL_WIDTH + column;
    if column + name.len() < width {
        Line::from(vec![" ".repeat(before).into(), Span::styled("^ ", theme.key), Span::styled(name, theme.dim)])
    } else {
        Line::from(vec![
            Span::styled(format!("{:>before$}", format!("{name} ")), theme.dim),
            Span::styled("^", theme.key),
        ])
    }
}
