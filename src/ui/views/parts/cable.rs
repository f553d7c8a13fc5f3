//! A cable with both of its ends, and what passes over it.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{WIDE, blank_line_if, facts, fit, joined};
use crate::api::counters::{Counter, Point, PortCounters, Traffic};
use crate::model::fabric::PortRef;
use crate::types::PortId;
use crate::ui::counters::PortReadings;
use crate::ui::state::State;
use crate::ui::views::describe;
use crate::ui::widgets::{Chart, Column, Columns, lines, padded, pane, take_rows};
use crate::ui::{cells, text};

const WIRE_WIDTH: u16 = 18;
const MAX_END_WIDTH: u16 = 48;
const MIN_CHART_HEIGHT: u16 = 5;
const MAX_CHART_HEIGHT: u16 = 20;
const CHART_STEP: Duration = Duration::from_secs(1);

pub struct Cable<'a> {
    pub ends: [PortId; 2],
    /// Whether an arrow points at each end.
    pub arrows: [bool; 2],
    pub style: Style,
    /// Stands beneath the wire.
    pub caption: Line<'a>,
    /// Stand beneath each end.
    pub notes: [Vec<Line<'a>>; 2],
}

impl<'a> Cable<'a> {
    pub fn lines(self, state: &State, width: u16) -> Vec<Line<'a>> {
        let side = (width.saturating_sub(WIRE_WIDTH + 2) / 2).clamp(1, MAX_END_WIDTH);
        let columns = [Column::right("", side), Column::left("", WIRE_WIDTH), Column::left("", side)];
        let names = Columns::fit(&columns.map(Column::keeping_end), width);
        let columns = Columns::fit(&columns, width);
        let [left, right] = self.ends;
        let name = |end, other| end_label(state, end, other).style(state.theme.strong);
        let address = |end: PortId| {
            let address = state.port(end).map_or_else(|| end.guid.to_string(), |(at, _)| describe::address(state, at));
            Line::styled(address, state.theme.dim)
        };
        let link = self.ends.iter().find_map(|&end| state.port(end)).map(|(at, _)| cells::link_state(state, at));
        let mut lines = vec![
            names.line([name(left, right), self.wire(state), name(right, left)]),
            columns.line([address(left), centred(link.unwrap_or_default()), address(right)]),
        ];
        let mut caption = (self.caption.width() > 0).then(|| centred(self.caption));
        let [mut left_notes, mut right_notes] = self.notes.map(Vec::into_iter);
        loop {
            let cells = [left_notes.next(), caption.take(), right_notes.next()];
            if cells.iter().all(Option::is_none) {
                return lines;
            }
            lines.push(columns.line(cells.map(Option::unwrap_or_default)));
        }
    }

    fn wire(&self, state: &State) -> Line<'static> {
        let rate = self.ends.iter().find_map(|&end| state.port(end)?.1.rate);
        let stroke = if rate.is_some() { "━" } else { "╌" };
        let label = rate.map_or(" no link ".into(), |rate| format!(" {rate} "));
        let spare = usize::from(WIRE_WIDTH).saturating_sub(label.len() + 2);
        let tip = |arrow, shown| if shown { arrow } else { stroke };
        Line::from(vec![
            Span::styled(format!("{}{}", tip("◀", self.arrows[0]), stroke.repeat(spare / 2)), self.style),
            Span::raw(label),
            Span::styled(format!("{}{}", stroke.repeat(spare.div_ceil(2)), tip("▶", self.arrows[1])), self.style),
        ])
    }
}

fn centred(mut line: Line<'_>) -> Line<'_> {
    line.spans.insert(0, " ".repeat(usize::from(WIRE_WIDTH).saturating_sub(line.width()) / 2).into());
    line
}

/// The name of one end, which may have left the fabric.
fn end_label(state: &State, end: PortId, other: PortId) -> Line<'static> {
    match (state.port(end), state.port(other)) {
        (None, Some((other, _))) => cells::peer(state, other),
        _ => cells::label(state, end),
    }
}

/// `symbol errors +12`.
pub fn rise(state: &State, counter: Counter, by: u64, saturated: bool) -> Line<'static> {
    let figure = format!(" +{}{}", text::count(by), if saturated { ", saturated" } else { "" });
    Line::from(vec![counter.label().into(), Span::styled(figure, state.theme.bad)])
}

/// The rise of the fault counters at both ends, if any is known.
pub fn errors(state: &State, ends: [Option<&PortCounters>; 2]) -> Line<'static> {
    cells::known_errors(ends).map(|rise| cells::errors(&state.theme, rise)).unwrap_or_default()
}

/// A port and its peer, for [`PortReadings::watch`] to chart both.
pub fn ends(state: &State, port: Option<PortId>) -> Vec<PortId> {
    let port = port.filter(|port| port.port != 0);
    port.into_iter().chain(port.and_then(|port| state.peer(port))).collect()
}

/// What `from` has sent lately, with the errors that its peer counted. It is left out where it has no room.
pub fn chart(frame: &mut Frame, mut area: Rect, state: &State, from: PortId, readings: &PortReadings) {
    let theme = &state.theme;
    let Some(to) = state.peer(from) else { return };
    let Some(sender) = readings.get(from) else { return };
    if sender.series.is_empty() || area.height < MIN_CHART_HEIGHT {
        return;
    }
    let direction = [end_label(state, from, to), " → ".into(), end_label(state, to, from)];
    let rate = cells::speed(theme, Some(sender), Counter::XmitData);
    lines(frame, &mut area, [facts(theme, [("", joined(direction).style(theme.dim)), ("", rate)])]);
    let chart = Chart {
        points: &sender.series,
        rate: |traffic| traffic.xmit,
        errors: readings.get(to).map_or(&[], |receiver| &receiver.series),
        capacity: state.port(from).and_then(|(_, port)| port.rate?.bits_per_second()),
        step: CHART_STEP,
        style: theme.sent,
    };
    chart.draw(frame, take_rows(&mut area, MAX_CHART_HEIGHT.into()), theme);
}

/// How fast a port's fault counters have risen lately. It takes its rows off the top of `area`, if it has any to show.
pub fn error_chart(frame: &mut Frame, area: &mut Rect, state: &State, port: PortId, readings: &PortReadings) {
    let series = readings.get(port).map_or(&[][..], |counters| &counters.series);
    if area.height < MIN_CHART_HEIGHT || series.iter().all(|point| point.errors == 0) {
        return;
    }
    // A chart takes bytes and labels its axis in bits.
    let rate = |pair: &[Point]| {
        let seconds = pair[1].time.duration_since(pair[0].time).ok().filter(|span| !span.is_zero());
        let xmit = seconds.map(|span| pair[1].errors as f64 / span.as_secs_f64() / 8.0);
        Point { traffic: Traffic { xmit, ..Traffic::default() }, ..pair[1] }
    };
    let points: Vec<Point> = series.windows(2).map(rate).collect();
    let theme = &state.theme;
    let has_room_for_two = area.height >= 2 * MIN_CHART_HEIGHT;
    let height = if has_room_for_two { area.height / 2 } else { area.height };
    let mut place = take_rows(area, height.into());
    lines(frame, &mut place, [joined(["errors a second at ".into(), cells::label(state, port)]).style(theme.dim)]);
    let chart = Chart {
        points: &points,
        rate: |traffic| traffic.xmit,
        errors: &[],
        capacity: None,
        step: CHART_STEP,
        style: theme.bad,
    };
    chart.draw(frame, place, theme);
}

/// A pane about a port's cable, which says more the larger it is.
pub fn draw(frame: &mut Frame, area: Rect, state: &State, port: PortId, readings: &PortReadings) {
    let theme = &state.theme;
    let Some(at) = state.fabric.find(port) else { return };
    let mut text_area = padded(pane(frame, area, theme, &state.fabric.cable_label(at), ""));
    let mut chart_area = None;
    if area.width >= WIDE && text_area.height >= MIN_CHART_HEIGHT {
        let [left, right] = text_area.layout(&Layout::horizontal([Constraint::Fill(1); 2]).spacing(2));
        text_area = left;
        chart_area = Some(right);
    }

    let peer = state.peer(port);
    let counters = [readings.get(port), peer.and_then(|peer| readings.get(peer))];
    let mut picture = Vec::new();
    if let Some(peer) = peer {
        let notes = counters.map(|end| rises(state, end));
        let cable = Cable { ends: [port, peer], arrows: [false; 2], style: theme.dim, caption: Line::default(), notes };
        picture = cable.lines(state, text_area.width);
    }
    let findings = describe::findings(state, port, text_area.width);
    let blocks = vec![
        (0, vec![figures(state, at, counters)]),
        (3, vec![Line::default()]),
        (2, picture),
        (3, blank_line_if(!findings.is_empty())),
        (0, findings),
        (4, vec![Line::default()]),
    ];
    let text = fit(blocks, text_area.height);
    lines(frame, &mut text_area, text);
    chart(frame, chart_area.unwrap_or(text_area), state, port, readings);
}

/// A link's state and rates on one line. `counters` are those of `at` and of its peer.
fn figures(state: &State, at: PortRef, counters: [Option<&PortCounters>; 2]) -> Line<'static> {
    let theme = &state.theme;
    let own = if state.fabric[at].is_up() { counters[0] } else { None };
    let load = own.and_then(cells::busier).map(|share| text::percent(share.into()));
    let figures = [
        ("", cells::link_state(state, at)),
        ("", cells::rate(state, at)),
        ("load", load.unwrap_or_default().into()),
        ("out", cells::speed(theme, own, Counter::XmitData)),
        ("in", cells::speed(theme, own, Counter::RcvData)),
        ("errors", errors(state, counters)),
        ("wait", cells::speed(theme, own, Counter::XmitWait)),
    ];
    facts(theme, figures)
}

/// A line for each fault counter that has risen.
fn rises(state: &State, counters: Option<&PortCounters>) -> Vec<Line<'static>> {
    let Some(counters) = counters else { return Vec::new() };
    let mut risen = Vec::new();
    for counter in Counter::ALL {
        if counter.is_fault()
            && let Some(value) = counters[counter]
            && value.delta > 0
        {
            risen.push(rise(state, counter, value.delta, value.saturated));
        }
    }
    risen
}
