//! The table of a cable's physical layer: a row for each fact, and a half for each end.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::api::counters::units;
use crate::api::telemetry::{End, Margin, Topic, not_available};
use crate::model::phy::{Concern, Direction, Measure, dbm};
use crate::ui::state::State;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Column, Columns, gauge};
use crate::ui::{cells, text};

const LABEL_WIDTH: u16 = 14;
const FIGURE_WIDTH: usize = 6;
const WIDEST_GAUGE: usize = 24;

/// A margin, coloured once it is within a decade of the limit.
pub fn margin(theme: &Theme, margin: Option<Margin>) -> Line<'static> {
    margin.map_or(Line::styled("n/a", theme.dim), |margin| {
        Line::styled(margin.to_string(), margin_style(theme, margin.decades))
    })
}

pub(super) fn margin_style(theme: &Theme, decades: f32) -> Style {
    match decades {
        ..0.0 => theme.bad,
        ..1.0 => theme.warning,
        _ => theme.good,
    }
}

pub struct Rows<'a> {
    state: &'a State,
    ends: [Option<&'a End>; 2],
    columns: Columns<'static>,
    gauge_width: usize,
}

impl<'a> Rows<'a> {
    pub fn new(state: &'a State, ends: [Option<&'a End>; 2], width: u16) -> Self {
        let half = (width.saturating_sub(LABEL_WIDTH + 6) / 2).clamp(1, 56);
        let rule = Column::left("", 1);
        let end = Column::left("", half).keeping_end();
        let columns = Columns::fit(&[Column::left("", LABEL_WIDTH), rule, end, rule, end], LABEL_WIDTH + 6 + 2 * half);
        Self { state, ends, columns, gauge_width: usize::from(half).saturating_sub(FIGURE_WIDTH + 1).min(WIDEST_GAUGE) }
    }

    pub fn names(&self) -> Line<'static> {
        self.row("Port", |end| cells::label(self.state, end.port).style(self.state.theme.strong))
    }

    pub fn facts(&self) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let mut rows = Vec::new();
        for topic in Topic::ALL.into_iter().filter(|&topic| topic != Topic::ReceivedLight) {
            rows.push(self.row(topic.title(), |end| match end.words(topic) {
                Ok(words) => Line::styled(words, self.style_of(end, topic)),
                Err(why) => Line::styled(not_available(why), theme.dim),
            }));
        }
        rows.push(self.row("Read", |end| match (end.phy.read_at, end.phy.stale) {
            (Some(time), Some(why)) => Line::styled(format!("{}, stale: {why}", text::clock(time)), theme.warning),
            (Some(time), None) => Line::styled(text::ago(time, self.state.time()), theme.dim),
            (None, _) => Line::default(),
        }));
        rows
    }

    /// The FEC histogram, and the light that each lane receives.
    pub fn gauges(&self) -> Vec<Line<'static>> {
        let mut rows = self.histogram();
        rows.extend(self.light());
        rows
    }

    fn row(&self, label: &str, cell: impl Fn(&End) -> Line<'static>) -> Line<'static> {
        let theme = &self.state.theme;
        let [near, far] = self.ends.map(|end| end.map(&cell).unwrap_or_default());
        let rule = || Line::styled("│", theme.faint);
        self.columns.line([Line::styled(label.to_owned(), theme.dim), rule(), near, rule(), far])
    }

    fn style_of(&self, end: &End, topic: Topic) -> Style {
        let theme = &self.state.theme;
        let is_about_it = |concern: &&Concern| match **concern {
            Concern::OverLimit { measure, .. } => topic == Topic::Rate(measure),
            Concern::Climbing { .. } | Concern::WorseThanPeers { .. } => topic == Topic::Rate(Measure::Raw),
            Concern::FecNearLimit { .. } => topic == Topic::Histogram,
            Concern::HotModule { .. } => topic == Topic::Temperature,
            Concern::Dim { direction, .. } | Concern::TooBright { direction, .. } => {
                topic == Topic::SentLight && direction == Direction::Sent
            }
            _ => false,
        };
        match (end.concerns.iter().find(is_about_it), end.margin) {
            (Some(concern), _) if concern.is_severe() => theme.bad,
            (Some(_), _) => theme.warning,
            (None, Some(margin)) if topic == Topic::Margin => margin_style(theme, margin.decades),
            (None, _) => Style::new(),
        }
    }

    fn gauged(&self, figure: &str, share: f64, style: Style) -> Line<'static> {
        let mut line = Line::from(Span::raw(format!("{figure:>FIGURE_WIDTH$} ")));
        line.extend(gauge(&self.state.theme, share, self.gauge_width, style));
        line
    }

    /// On a logarithmic scale, on which a sound link's bins fall in a straight line and end well before the last.
    fn histogram(&self) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let histograms = self.ends.into_iter().flatten().filter_map(|end| end.phy.signal.histogram.as_ref().ok());
        let Some(longest) = histograms.max_by_key(|histogram| histogram.bins.len()) else { return Vec::new() };
        let cell = |end: &End, index: usize| {
            let histogram = end.phy.signal.histogram.as_ref().ok()?;
            let bin = histogram.bins.get(index)?;
            let decades = |codewords: u64| (codewords as f64).ln_1p();
            let most = histogram.bins.iter().map(|bin| bin.codewords).max()?.max(1);
            let style = if bin.least_symbols >= histogram.near_limit_from() { theme.bad } else { theme.received };
            Some(self.gauged(&units::count(bin.codewords as f64), decades(bin.codewords) / decades(most), style))
        };
        let mut rows = vec![self.row("Symbols mended", |_| Line::styled("codewords", theme.dim))];
        for (index, bin) in longest.bins.iter().enumerate() {
            rows.push(self.row(&format!("{bin:>4}"), |end| cell(end, index).unwrap_or_default()));
        }
        rows
    }

    /// Each gauge runs from the module's low alarm to its high one.
    fn light(&self) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let mut rows = vec![self.row(Topic::ReceivedLight.title(), |end| {
            let words = match end.phy.received_light().map(|light| light.alarms) {
                Ok(Some((low, high))) => format!("alarms at {:.1} and {:.1}", dbm(low), dbm(high)),
                Ok(None) => "no alarms".into(),
                Err(why) => not_available(why),
            };
            Line::styled(words, theme.dim)
        })];
        let cell = |end: &End, lane: usize| {
            let light = end.phy.received_light().ok()?;
            let level = dbm(*light.lanes.get(lane)?);
            let figure = format!("{level:.1}");
            let Some((low, high)) = light.alarms else { return Some(format!("{figure:>FIGURE_WIDTH$}").into()) };
            let is_odd = end.concerns.iter().any(|concern| match *concern {
                Concern::Dim { direction, lane: odd, .. } | Concern::TooBright { direction, lane: odd, .. } => {
                    direction == Direction::Received && odd == lane
                }
                Concern::UnevenLight { lane: odd, .. } => odd == lane,
                _ => false,
            });
            let line = self.gauged(
                &figure,
                (level - dbm(low)) / (dbm(high) - dbm(low)),
                if is_odd { theme.bad } else { theme.good },
            );
            Some(if is_odd { line.style(theme.bad) } else { line })
        };
        let lanes = self.ends.into_iter().flatten().filter_map(|end| Some(end.phy.received_light().ok()?.lanes.len()));
        for lane in 0..lanes.max().unwrap_or(0) {
            rows.push(self.row(&format!("  lane {lane}"), |end| cell(end, lane).unwrap_or_default()));
        }
        rows
    }
}
