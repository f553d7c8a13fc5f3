//! One direction of a cable over time.

use std::time::{Duration, SystemTime};

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, Widget};

use super::placeholder;
use crate::api::counters::{Point, Traffic, units};
use crate::ui::text;
use crate::ui::theme::Theme;

/// The shares of a link's rate at which the axis may end.
const TOPS: [f64; 5] = [0.01, 0.1, 0.25, 0.5, 1.0];
const AXIS_WIDTH: u16 = 6;
/// The chart's height in the sparkline's whole numbers.
const STEPS: f64 = 10_000.0;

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
        let Some(end) = self.points.last().map(|point| point.time).filter(|_| !plot.is_empty()) else {
            return placeholder(frame, area, theme.dim, "No rates yet");
        };
        let ends = || (0..plot.width).rev().map(|back| end.checked_sub(self.step * u32::from(back)));
        let rates: Vec<_> = ends().map(|end| self.mean(end?)).collect();
        let peak = rates.iter().flatten().fold(1.0, |peak: f64, bytes| peak.max(bytes * 8.0));
        let (top, label) = match self.capacity.map(|bits| bits as f64) {
            Some(bits) => {
                let share = TOPS.into_iter().find(|share| share * bits >= peak).unwrap_or(1.0);
                (share * bits, text::percent(share))
            }
            None => (peak, units::count(peak)),
        };
        // Any traffic at all shows as an eighth of a cell.
        let least = (STEPS / f64::from(plot.height) / 8.0).ceil();
        let height = |bytes: f64| if bytes > 0.0 { (bytes * 8.0 / top * STEPS).max(least) as u64 } else { 0 };
        let bars = Sparkline::default().data(rates.iter().map(|rate| rate.map(height))).max(STEPS as u64);
        let buffer = frame.buffer_mut();
        bars.style(self.style).render(plot, buffer);
        for (index, row) in axis.rows().enumerate() {
            let tick = if index == 0 { format!("{label}┤") } else { "│".into() };
            Line::styled(tick, theme.dim).right_aligned().render(row, buffer);
        }

        Line::styled(format!("{:>5}└{}", 0, "─".repeat(plot.width.into())), theme.dim).render(foot, buffer);
        let foot = Rect { x: plot.x, width: plot.width, ..foot };
        for (cell, end) in foot.columns().zip(ends()) {
            if end.is_some_and(|end| self.within(self.errors, end).iter().any(|point| point.errors > 0)) {
                Line::styled("✗", theme.bad).render(cell, buffer);
            }
        }
        if foot.width >= 24 {
            let span = self.step * u32::from(plot.width);
            let span = if span.as_secs() < 600 { format!("{} s", span.as_secs()) } else { units::span(span) };
            Line::styled(format!(" -{span} "), theme.dim).render(foot, buffer);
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
            |(second, xmit)| Point { time: at(second), traffic: Traffic { xmit, ..Traffic::default() }, errors: 0 };
        let points = [(10, Some(1.0)), (20, Some(2.0)), (21, Some(4.0)), (22, Some(8.0)), (30, None)].map(point);
        let step = Duration::from_secs(2);
        let chart =
            Chart { points: &points, rate: |it| it.xmit, errors: &[], capacity: None, step, style: Style::new() };
        let means = [8, 10, 14, 22, 26].map(|second| chart.mean(at(second)));
        assert_eq!(means, [None, Some(1.0), Some(2.0), Some(6.0), None]);
    }
}
