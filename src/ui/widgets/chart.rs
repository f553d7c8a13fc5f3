//! One direction of a cable over time.

use std::time::{Duration, SystemTime};

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, Widget};

use super::paragraph::placeholder;
use crate::api::counters::{Point, Traffic, units};
use crate::ui::convert::whole;
use crate::ui::text;
use crate::ui::theme::Theme;

/// The shares of a link's rate at which the axis may end.
const AXIS_TOPS: [f64; 5] = [0.01, 0.1, 0.25, 0.5, 1.0];
const AXIS_WIDTH: u16 = 6;
/// The chart's height in the sparkline's whole numbers.
const FULL_BAR: f64 = 10_000.0;

pub struct Chart<'a> {
    pub points: &'a [Point],
    /// Picks bytes a second.
    pub rate: fn(&Traffic) -> Option<f64>,
    /// The receiving end's points, whose errors are marked on the time axis.
    pub errors: &'a [Point],
    /// In bits a second. With it, the axis is in per cent.
    pub capacity: Option<u64>,
    /// The time that one column stands for.
    pub step: Duration,
    pub style: Style,
}

impl Chart<'_> {
    pub fn draw(&self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let [plot, foot] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        let [axis, plot] = plot.layout(&Layout::horizontal([Constraint::Length(AXIS_WIDTH), Constraint::Fill(1)]));
        let newest = match self.points.last() {
            Some(point) if !plot.is_empty() => point.time,
            _ => return placeholder(frame, area, theme.dim, "No rates yet"),
        };
        let column_end = |back: u16| newest.checked_sub(self.step * u32::from(back));
        let column_ends: Vec<_> = (0..plot.width).rev().map(column_end).collect();
        let rates: Vec<_> = column_ends.iter().map(|&end| self.mean(end?)).collect();
        let peak_bits = rates.iter().flatten().fold(1.0, |peak: f64, bytes| peak.max(bytes * 8.0));
        let (top_bits, top_label) = self.axis_top(peak_bits);

        // Any traffic at all shows as an eighth of a cell.
        let least_bar = (FULL_BAR / f64::from(plot.height) / 8.0).ceil();
        let bar = |bytes: f64| {
            let height = if bytes > 0.0 { (bytes * 8.0 / top_bits * FULL_BAR).max(least_bar) } else { 0.0 };
            whole(height) as u64
        };
        let bars = Sparkline::default().data(rates.iter().map(|rate| rate.map(bar))).max(whole(FULL_BAR) as u64);
        let buffer = frame.buffer_mut();
        bars.style(self.style).render(plot, buffer);
        for (index, row) in axis.rows().enumerate() {
            let tick = if index == 0 { format!("{top_label}┤") } else { "│".into() };
            Line::styled(tick, theme.dim).right_aligned().render(row, buffer);
        }
        Line::styled(format!("{:>5}└{}", 0, "─".repeat(plot.width.into())), theme.dim).render(foot, buffer);
        self.annotate_time_axis(frame, Rect { x: plot.x, width: plot.width, ..foot }, theme, &column_ends);
    }

    /// The bits a second at which the axis ends, and its label there.
    fn axis_top(&self, peak_bits: f64) -> (f64, String) {
        let Some(capacity) = self.capacity.map(|bits| bits as f64) else { return (peak_bits, units::count(peak_bits)) };
        let share = AXIS_TOPS.into_iter().find(|share| share * capacity >= peak_bits).unwrap_or(1.0);
        (share * capacity, text::percent(share))
    }

    /// Marks the columns with errors, and says how far back the chart reaches.
    fn annotate_time_axis(&self, frame: &mut Frame, axis: Rect, theme: &Theme, column_ends: &[Option<SystemTime>]) {
        for (cell, end) in axis.columns().zip(column_ends) {
            if end.is_some_and(|end| self.within(self.errors, end).iter().any(|point| point.errors > 0)) {
                frame.render_widget(Line::styled("✗", theme.bad), cell);
            }
        }
        if axis.width >= 24 {
            let span = self.step * u32::from(axis.width);
            let span = if span.as_secs() < 600 { format!("{} s", span.as_secs()) } else { units::span(span) };
            frame.render_widget(Line::styled(format!(" -{span} "), theme.dim), axis);
        }
    }

    /// The points of the column that ends at `end`.
    fn within<'p>(&self, points: &'p [Point], end: SystemTime) -> &'p [Point] {
        let upto = &points[..points.partition_point(|point| point.time <= end)];
        &upto[upto.partition_point(|point| point.time + self.step <= end)..]
    }

    /// A column with no point of its own lies within the stretch of the next one.
    fn mean(&self, end: SystemTime) -> Option<f64> {
        let next = self.points.partition_point(|point| point.time <= end);
        let points = match self.within(self.points, end) {
            [] if next > 0 => self.points.get(next..=next)?,
            points => points,
        };
        let known: Vec<f64> = points.iter().filter_map(|point| (self.rate)(&point.traffic)).collect();
        (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stretch_fills_its_columns_and_nothing_precedes_the_first() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let point =
            |second, xmit| Point { time: at(second), traffic: Traffic { xmit, ..Traffic::default() }, errors: 0 };
        let points =
            [point(10, Some(1.0)), point(20, Some(2.0)), point(21, Some(4.0)), point(22, Some(8.0)), point(30, None)];
        let step = Duration::from_secs(2);
        let chart = Chart {
            points: &points,
            rate: |traffic| traffic.xmit,
            errors: &[],
            capacity: None,
            step,
            style: Style::new(),
        };
        assert_eq!(chart.mean(at(8)), None);
        assert_eq!(chart.mean(at(10)), Some(1.0));
        assert_eq!(chart.mean(at(14)), Some(2.0));
        assert_eq!(chart.mean(at(22)), Some(6.0));
        assert_eq!(chart.mean(at(26)), None);
    }
}
