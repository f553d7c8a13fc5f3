//! When a link was up and when it was down.

use std::time::{Duration, SystemTime};

use ratatui::text::{Line, Span};

use crate::api::counters::units;
use crate::api::health::Transition;
use crate::ui::scene::Scene;
use crate::ui::text;

/// A strip from shortly before the first change until now, with its times beneath. However short a drop, it shows.
pub fn strip(scene: &Scene, changes: &[Transition], width: u16) -> Vec<Line<'static>> {
    let (Some(first), Some(last), theme) = (changes.first(), changes.last(), &scene.theme) else { return Vec::new() };
    let end = scene.time().max(last.time);
    let watched = end.duration_since(first.time).unwrap_or_default();
    let span = Duration::from_secs((watched.as_secs() * 21 / 200 + 1) * 10);
    let (start, cells) = (end.checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH), u32::from(width.max(1)));
    let before = |edge: u32| changes.partition_point(|change| change.time <= start + span * edge / cells);
    let cell = |index: u32| match changes[before(index).saturating_sub(1)..before(index + 1)] {
        [] => Span::styled("·", theme.faint),
        ref here if here.iter().all(|change| change.up) => Span::styled("▆", theme.good),
        _ => Span::styled("▁", theme.bad),
    };
    let (left, right) = (format!("{} earlier", units::span(span)), if scene.is_live() { "now" } else { "then" });
    let legend = "▆ up  ▁ down";
    let gap = usize::from(width).saturating_sub(left.len() + right.len());
    vec![(0..cells).map(cell).collect(), Line::styled(format!("{left}{legend:^gap$}{right}"), theme.dim)]
}

/// A line for each time that the link went down, newest first.
pub fn drops(scene: &Scene, changes: &[Transition]) -> Vec<Line<'static>> {
    let downs = changes.iter().enumerate().rev().filter(|(_, change)| !change.up);
    let line = |(index, down): (usize, &Transition)| {
        let up = changes[index..].iter().find(|change| change.up);
        let lasted = up.map(|up| units::span(up.time.duration_since(down.time).unwrap_or_default()));
        let what = lasted.map_or("went down".into(), |lasted| format!("down for {lasted}"));
        Line::from(vec![Span::styled(format!("{}  ", text::clock(down.time)), scene.theme.dim), what.into()])
    };
    downs.map(line).collect()
}
