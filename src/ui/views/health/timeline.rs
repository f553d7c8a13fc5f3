//! When a link was up and when it was down.

use std::time::{Duration, SystemTime};

use ratatui::text::{Line, Span};

use crate::api::counters::units;
use crate::api::health::Transition;
use crate::ui::state::State;
use crate::ui::text;

/// A strip from shortly before the first change until now, with its times beneath. However short a drop, it shows.
pub fn strip(state: &State, changes: &[Transition], width: u16) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return Vec::new() };
    let end = state.time().max(last.time);
    let watched = end.duration_since(first.time).unwrap_or_default().as_secs();
    // A twentieth more, rounded up to ten seconds, so that the strip does not shift with every frame.
    let span = Duration::from_secs((watched + watched / 20 + 1).next_multiple_of(10));
    let start = end.checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH);

    let cells = u32::from(width.max(1));
    let changes_before = |cell: u32| changes.partition_point(|change| change.time <= start + span * cell / cells);
    let mut strip = Line::default();
    for cell in 0..cells {
        // The change in force as the cell begins, and those within it.
        let in_force = &changes[changes_before(cell).saturating_sub(1)..changes_before(cell + 1)];
        strip.push_span(if in_force.is_empty() {
            Span::styled("·", theme.faint)
        } else if in_force.iter().all(|change| change.up) {
            Span::styled("▆", theme.good)
        } else {
            Span::styled("▁", theme.bad)
        });
    }

    let left = format!("{} earlier", units::span(span));
    let right = if state.is_live() { "now" } else { "then" };
    let legend = "▆ up  ▁ down";
    let gap = usize::from(width).saturating_sub(left.len() + right.len());
    vec![strip, Line::styled(format!("{left}{legend:^gap$}{right}"), theme.dim)]
}

/// A line for each time that the link went down, newest first.
pub fn drops(state: &State, changes: &[Transition]) -> Vec<Line<'static>> {
    let downs = changes.iter().enumerate().rev().filter(|(_, change)| !change.up);
    let line = |(index, down): (usize, &Transition)| {
        let up = changes[index..].iter().find(|change| change.up);
        let lasted = up.map(|up| units::span(up.time.duration_since(down.time).unwrap_or_default()));
        let what = lasted.map_or("went down".into(), |lasted| format!("down for {lasted}"));
        Line::from(vec![Span::styled(format!("{}  ", text::clock(down.time)), state.theme.dim), what.into()])
    };
    downs.map(line).collect()
}
