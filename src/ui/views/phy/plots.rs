//! The fabric's distribution of margins, and one end's trend. Both have logarithmic scales.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, SparklineBar};

use super::rows::margin_style;
use crate::api::counters::units;
use crate::api::telemetry::{End, Margin, RankedCable, not_available};
use crate::model::phy::{Measure, Stretch};
use crate::ui::convert::{to_cells, whole};
use crate::ui::theme::Theme;
use crate::ui::widgets::placeholder;

const AXIS_WIDTH: u16 = 6;
/// The plot's height in the sparkline's whole numbers.
const FULL_BAR: f64 = 10_000.0;
/// Margins beyond these are counted at the edge.
const LEAST_MARGIN: f64 = -6.0;
const MOST_MARGIN: f64 = 12.0;
/// A device states its rates to one digit, which would leave gaps among any more.
const BARS_PER_DECADE: f64 = 3.0;

/// Bars from 0 to 1 beside a labelled axis. None is a column with nothing in it.
struct Plot<'a> {
    bars: Vec<Option<(f64, Style)>>,
    top: &'a str,
    bottom: &'a str,
}

/// The room for the bars, for the axis on their left, and for the one beneath them.
fn split(area: Rect) -> [Rect; 3] {
    let [upper, foot] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
    let [axis, bars] = upper.layout(&Layout::horizontal([Constraint::Length(AXIS_WIDTH), Constraint::Fill(1)]));
    [bars, axis, foot]
}

impl Plot<'_> {
    fn draw(&self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let [plot, axis, foot] = split(area);
        // Whatever is there shows as at least a quarter of a cell.
        let least = 0.26 / f64::from(plot.height.max(1));
        let bar = |bar: &Option<(f64, Style)>| {
            let height = bar.map(|(share, _)| whole(share.max(least) * FULL_BAR) as u64);
            SparklineBar::from(height).style(bar.map(|(_, style)| style))
        };
        frame.render_widget(Sparkline::default().data(self.bars.iter().map(bar)).max(whole(FULL_BAR) as u64), plot);
        for (index, row) in axis.rows().enumerate() {
            let tick = if index == 0 { format!("{}┤", self.top) } else { "│".into() };
            frame.render_widget(Line::styled(tick, theme.dim).right_aligned(), row);
        }
        frame.render_widget(
            Line::styled(format!("{:>5}└{}", self.bottom, "─".repeat(plot.width.into())), theme.dim),
            foot,
        );
    }
}

/// Writes on the axis beneath the bars, from a column on.
fn mark(frame: &mut Frame, area: Rect, column: usize, text: Line) {
    let [plot, _, foot] = split(area);
    let place = Rect { x: plot.x.saturating_add(to_cells(column)), width: to_cells(text.width()), ..foot };
    if place.right() <= foot.right() {
        frame.render_widget(text, place);
    }
}

/// How many cables have each margin. One bad cable shows beside ten thousand good ones.
pub fn draw_distribution(
    frame: &mut Frame,
    area: Rect,
    theme: &Theme,
    cables: &[RankedCable],
    selected: Option<Margin>,
) {
    let clamped = |margin: Margin| f64::from(margin.decades).clamp(LEAST_MARGIN, MOST_MARGIN - 0.01);
    let margins = || cables.iter().filter_map(|cable| cable.margin).map(clamped);
    let [plot, ..] = split(area);
    let most = if plot.is_empty() { None } else { margins().reduce(f64::max) };
    let Some(most) = most else {
        return placeholder(frame, area, theme.dim, "No cable has a margin yet");
    };
    let from = margins().fold(-1.0, f64::min).floor();
    let decades = (most.floor() + 1.0).max(1.0) - from;
    let columns_per_decade = (f64::from(plot.width) / decades).floor().max(1.0);
    let column_of = |margin: f64| whole((margin - from) * columns_per_decade);
    let bin_of = |margin: f64| whole((margin - from) * BARS_PER_DECADE.min(columns_per_decade));

    let mut counts = vec![0_u32; bin_of(from + decades) + 1];
    margins().for_each(|margin| counts[bin_of(margin)] += 1);
    let tallest = f64::from(counts.iter().copied().max().unwrap_or(1));
    let bar = |column: usize| {
        let margin = from + (column as f64 + 0.5) / columns_per_decade;
        let count = f64::from(*counts.get(bin_of(margin)).filter(|&&count| count > 0)?);
        let style = margin_style(
            theme,
            if margin < 0.0 {
                -1.0
            } else if margin < 1.0 {
                0.0
            } else {
                1.0
            },
        );
        Some((count.ln_1p() / tallest.ln_1p(), style))
    };
    Plot { bars: (0..usize::from(plot.width)).map(bar).collect(), top: &units::count(tallest), bottom: "" }
        .draw(frame, area, theme);

    let label_every = whole((4.0 / columns_per_decade).ceil());
    for decade in (0..whole(decades)).step_by(label_every).map(|step| from + step as f64) {
        let is_limit = decade == 0.0 && columns_per_decade >= 8.0;
        let label = if is_limit { "┴limit".into() } else { format!("┴{decade:+.0}") };
        mark(frame, area, column_of(decade), Line::styled(label, theme.dim));
    }
    if let Some(selected) = selected {
        mark(frame, area, column_of(clamped(selected)), Line::styled("▲", theme.accent));
    }
}

/// The raw bit error rate over all the time that is known.
pub fn draw_trend(frame: &mut Frame, area: Rect, theme: &Theme, end: &End) {
    let stretches = &end.phy.trend.0;
    let ratio = |stretch: &Stretch| stretch.rate(Measure::Raw).map(|rate| rate.ratio).filter(|&ratio| ratio > 0.0);
    let exponents = || stretches.iter().filter_map(ratio).map(f64::log10);
    let (Some(first), Some(last)) = (stretches.first(), stretches.last()) else {
        let why = end
            .phy
            .signal
            .errors
            .as_ref()
            .map_or_else(|&why| not_available(why), |_| "A trend takes two readings".into());
        return placeholder(frame, area, theme.dim, &why);
    };
    let seconds = last.end.saturating_sub(first.start).max(1);
    let span = units::span(Duration::from_secs(seconds.into()));
    let Some((lowest, highest)) = exponents().reduce(f64::min).zip(exponents().reduce(f64::max)) else {
        return placeholder(frame, area, theme.good, &format!("No raw error in {span}"));
    };
    let top = highest.floor() + 1.0;
    let bottom = lowest.floor().min(top - 2.0);

    let limit = end.limits.map_or(f64::MAX, |limits| limits[Measure::Raw as usize].warning);
    let [plot, ..] = split(area);
    let bar = |column: u16| {
        let time = f64::from(first.start) + (f64::from(column) + 0.5) / f64::from(plot.width) * f64::from(seconds);
        let ratio = stretches
            .iter()
            .find(|stretch| (f64::from(stretch.start)..=f64::from(stretch.end)).contains(&time))
            .and_then(ratio)?;
        Some(((ratio.log10() - bottom) / (top - bottom), if ratio >= limit { theme.bad } else { theme.received }))
    };
    let [top, bottom] = [top, bottom].map(|exponent| format!("1e{exponent:.0}"));
    Plot { bars: (0..plot.width).map(bar).collect(), top: &top, bottom: &bottom }.draw(frame, area, theme);
    mark(frame, area, 0, Line::styled(format!(" -{span} "), theme.dim));
}
