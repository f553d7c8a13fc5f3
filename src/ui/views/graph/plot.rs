//! Bars over a time axis, with a sign on the axis for each event.

use std::time::{Duration, SystemTime};

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Sparkline;

use crate::api::counters::units;
use crate::api::history::{ReadGraph, Stretch};
use crate::api::table::Figure;
use crate::model::event::{Event, EventKind};
use crate::ui::convert::{to_cells, whole};
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::widgets::placeholder;

const AXIS_WIDTH: u16 = 10;
/// The plot's height in the sparkline's whole numbers.
const FULL_BAR: f64 = 10_000.0;

pub struct Plot<'a> {
    pub read: &'a ReadGraph,
    pub stretches: &'a [Stretch],
    pub events: &'a [Event],
    pub tick: Option<f64>,
}

/// What falls into one column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bar {
    rise: f64,
    /// How much of the column has been watched.
    seconds: f64,
}

pub fn sign_of(theme: &Theme, event: &Event) -> Span<'static> {
    if event.kind == EventKind::LinkDown { Span::styled("✗", theme.bad) } else { Span::styled("◆", theme.key) }
}

impl Plot<'_> {
    fn length(&self) -> Duration {
        self.read.span.end.duration_since(self.read.span.start).unwrap_or_default().max(Duration::from_secs(1))
    }

    /// From 0 at the left edge to `width` at the right.
    fn x_of(&self, time: SystemTime, width: usize) -> f64 {
        let since_start = match time.duration_since(self.read.span.start) {
            Ok(after) => after.as_secs_f64(),
            Err(before) => -before.duration().as_secs_f64(),
        };
        since_start / self.length().as_secs_f64() * width as f64
    }

    /// A stretch that is longer than a column is spread evenly over those that it covers.
    fn bars(&self, width: usize) -> Vec<Bar> {
        let mut bars = vec![Bar::default(); width];
        for stretch in self.stretches {
            let left = self.x_of(stretch.start(), width);
            let right = self.x_of(stretch.end, width);
            for (x, bar) in bars.iter_mut().enumerate().take(whole(right) + 1).skip(whole(left)) {
                let share = (right.min(x as f64 + 1.0) - left.max(x as f64)).max(0.0) / (right - left);
                bar.rise += stretch.rise as f64 * share;
                bar.seconds += stretch.length.as_secs_f64() * share;
            }
        }
        bars
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let rows = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)];
        let [top, foot, times] = area.layout(&Layout::vertical(rows));
        let [axis, plot] = top.layout(&Layout::horizontal([Constraint::Length(AXIS_WIDTH), Constraint::Fill(1)]));
        if plot.is_empty() {
            return;
        }
        let width = usize::from(plot.width);
        let column = self.read.column;
        // Faults are few, and are best told by their number.
        let is_fault = column.counters().iter().all(|counter| counter.is_fault());
        let height_of =
            |bar: &Bar| (bar.seconds > 0.0).then(|| if is_fault { bar.rise } else { bar.rise / bar.seconds });
        let heights: Vec<Option<f64>> = self.bars(width).iter().map(height_of).collect();
        let peak = heights.iter().flatten().copied().fold(0.0, f64::max);

        // Any rise at all shows as an eighth of a cell.
        let least = (FULL_BAR / f64::from(plot.height) / 8.0).ceil();
        let scaled = |height: f64| if height > 0.0 { whole((height / peak * FULL_BAR).max(least)) as u64 } else { 0 };
        let bars =
            Sparkline::default().data(heights.iter().map(|height| height.map(scaled))).max(whole(FULL_BAR) as u64);
        frame.render_widget(bars.style(if is_fault { theme.bad } else { theme.sent }), plot);
        if self.stretches.is_empty() {
            placeholder(frame, plot, theme.dim, "The history has no two samples of this counter from then");
        }

        let top_label =
            if is_fault { Figure::amount_of(column, peak) } else { Figure::rate_of(column, peak, self.tick) };
        let step = format!("in {}", units::span(self.length() / u32::from(plot.width)));
        for (index, row) in axis.rows().enumerate() {
            let label = match index {
                0 if peak > 0.0 => format!("{top_label}┤"),
                1 if peak > 0.0 && is_fault => format!("{step}│"),
                _ => "│".into(),
            };
            frame.render_widget(Line::styled(label, theme.dim).right_aligned(), row);
        }
        // The axis is dotted where nothing was recorded, so that a gap does not pass for a quiet time.
        let line: String = heights.iter().map(|height| if height.is_some() { '─' } else { '┄' }).collect();
        frame.render_widget(Line::styled(format!("{:>9}└{line}", 0), theme.dim), foot);
        self.draw_time_axis(frame, Rect { x: plot.x, width: plot.width, ..foot }, times.y, theme);
    }

    fn draw_time_axis(&self, frame: &mut Frame, axis: Rect, labels_y: u16, theme: &Theme) {
        let width = usize::from(axis.width);
        // An action is drawn over the down that it has caused.
        let (downs, actions): (Vec<&Event>, Vec<&Event>) =
            self.events.iter().partition(|it| it.kind == EventKind::LinkDown);
        for event in downs.into_iter().chain(actions) {
            let x = axis.x + to_cells(whole(self.x_of(event.time, width)).min(width - 1));
            frame.render_widget(sign_of(theme, event), Rect { x, width: 1, ..axis });
        }
        let labels = Rect { y: labels_y, ..axis }.intersection(frame.area());
        let label = |time| Line::styled(text::local_time(time, "%a %b %d %H:%M"), theme.dim);
        let span = &self.read.span;
        frame.render_widget(label(span.start), labels);
        if width > 56 {
            frame.render_widget(label(span.start + self.length() / 2).centered(), labels);
        }
        frame.render_widget(label(span.end).right_aligned(), labels);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::table::Column;
    use crate::types::PortId;

    #[test]
    fn no_rise_is_lost_between_columns_and_a_gap_stays_a_gap() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let stretch = |end, length, rise| Stretch { end: at(end), length: Duration::from_secs(length), rise };
        let read = ReadGraph { port: PortId::default(), column: Column::Errors, span: at(100)..at(140), most: 9 };
        let stretches = [stretch(115, 15, 30), stretch(120, 5, 1), stretch(140, 10, 0)];
        let bars = Plot { read: &read, stretches: &stretches, events: &[], tick: None }.bars(4);
        let rounded: Vec<_> = bars.iter().map(|bar| (bar.rise.round(), bar.seconds.round())).collect();
        assert_eq!(rounded, [(20.0, 10.0), (11.0, 10.0), (0.0, 0.0), (0.0, 10.0)]);
    }
}
