//! A cable with both of its ends, and what passes over it.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{WIDE, facts, joined};
use crate::api::counters::{Counter, Freshness, Point, PortCounters, Traffic};
use crate::types::PortId;
use crate::ui::readings::Readings;
use crate::ui::scene::Scene;
use crate::ui::views::about;
use crate::ui::widgets::{Chart, Column, Columns, lines, padded, pane, take_rows};
use crate::ui::{cells, text};

const WIRE: u16 = 18;
const WIDEST_END: u16 = 48;
/// The rows that a chart needs, and the most that it takes.
const CHART: [u16; 2] = [5, 20];
const STEP: Duration = Duration::from_secs(1);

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
    pub fn lines(self, scene: &Scene, width: u16) -> Vec<Line<'a>> {
        let side = (width.saturating_sub(WIRE + 2) / 2).clamp(1, WIDEST_END);
        let columns = [Column::right("", side), Column::left("", WIRE), Column::left("", side)];
        let [names, columns] = [columns.map(Column::keeping_end), columns].map(|it| Columns::fit(&it, width));
        let [left, right] = self.ends;
        let name = |end, other| end_label(scene, end, other).style(scene.theme.strong);
        let address = |end: PortId| {
            let address = scene.port(end).map_or_else(|| end.guid.to_string(), |(at, _)| about::address(scene, at));
            Line::styled(address, scene.theme.dim)
        };
        let state = self.ends.iter().find_map(|&end| scene.port(end)).map(|(at, _)| cells::state(scene, at));
        let mut lines = vec![
            names.line([name(left, right), self.wire(scene), name(right, left)]),
            columns.line([address(left), centred(state.unwrap_or_default()), address(right)]),
        ];
        let mut captions = (self.caption.width() > 0).then(|| centred(self.caption)).into_iter();
        let [mut left, mut right] = self.notes.map(Vec::into_iter);
        loop {
            match [left.next(), captions.next(), right.next()] {
                [None, None, None] => return lines,
                cells => lines.push(columns.line(cells.map(Option::unwrap_or_default))),
            }
        }
    }

    fn wire(&self, scene: &Scene) -> Line<'static> {
        let rate = self.ends.iter().find_map(|&end| scene.port(end)?.1.rate);
        let (stroke, label) = rate.map_or(("╌", " no link ".into()), |rate| ("━", format!(" {rate} ")));
        let spare = usize::from(WIRE).saturating_sub(label.len() + 2);
        let tip = |arrow, shown| if shown { arrow } else { stroke };
        Line::from(vec![
            Span::styled(format!("{}{}", tip("◀", self.arrows[0]), stroke.repeat(spare / 2)), self.style),
            Span::raw(label),
            Span::styled(format!("{}{}", stroke.repeat(spare.div_ceil(2)), tip("▶", self.arrows[1])), self.style),
        ])
    }
}

fn centred(mut line: Line<'_>) -> Line<'_> {
    line.spans.insert(0, " ".repeat(usize::from(WIRE).saturating_sub(line.width()) / 2).into());
    line
}

/// The name of one end, which may have left the fabric.
fn end_label(scene: &Scene, end: PortId, other: PortId) -> Line<'static> {
    match (scene.port(end), scene.port(other)) {
        (None, Some((other, _))) => cells::peer(scene, other),
        _ => cells::label(scene, end),
    }
}

/// `symbol errors +12`.
pub fn rise(scene: &Scene, counter: Counter, by: u64, saturated: bool) -> Line<'static> {
    let figure = format!(" +{}{}", text::count(by), if saturated { ", saturated" } else { "" });
    Line::from(vec![counter.label().into(), Span::styled(figure, scene.theme.bad)])
}

/// The rise of the fault counters at both ends, if any is known.
pub fn errors(scene: &Scene, ends: [Option<&PortCounters>; 2]) -> Line<'static> {
    let counted = ends.into_iter().flatten().filter(|end| end.freshness == Freshness::Fresh || end.errors > 0);
    let sum = counted.map(|end| end.errors).reduce(u64::saturating_add);
    sum.map(|rise| cells::errors(&scene.theme, rise)).unwrap_or_default()
}

/// A port and its peer, for [`Readings::watch`] to chart both.
pub fn ends(scene: &Scene, port: Option<PortId>) -> Vec<PortId> {
    let port = port.filter(|port| port.port != 0);
    port.into_iter().chain(port.and_then(|port| scene.peer(port))).collect()
}

/// What `from` has sent lately, with the errors that its peer counted. It is left out where it has no room.
pub fn chart(frame: &mut Frame, mut area: Rect, scene: &Scene, from: PortId, readings: &Readings) {
    let (theme, to) = (&scene.theme, scene.peer(from));
    let (Some(sender), Some(to)) = (readings.get(from).filter(|it| !it.series.is_empty()), to) else { return };
    if area.height < CHART[0] {
        return;
    }
    let way = [end_label(scene, from, to), " → ".into(), end_label(scene, to, from)];
    let rate = cells::speed(theme, Some(sender), Counter::XmitData);
    lines(frame, &mut area, [facts(theme, [("", joined(way).style(theme.dim)), ("", rate)])]);
    let chart = Chart {
        points: &sender.series,
        rate: |traffic| traffic.xmit,
        errors: readings.get(to).map_or(&[], |receiver| &receiver.series),
        capacity: scene.port(from).and_then(|(_, port)| port.rate?.bits_per_second()),
        step: STEP,
        style: theme.sent,
    };
    chart.draw(frame, take_rows(&mut area, CHART[1].into()), theme);
}

/// How fast a port's fault counters have risen lately. It takes its rows off the top of `area`, if it has any to show.
pub fn error_chart(frame: &mut Frame, area: &mut Rect, scene: &Scene, port: PortId, readings: &Readings) {
    let series = readings.get(port).map_or(&[][..], |counters| &counters.series);
    if area.height < CHART[0] || series.iter().all(|point| point.errors == 0) {
        return;
    }
    // A chart takes bytes and labels its axis in bits.
    let rate = |pair: &[Point]| {
        let seconds = pair[1].time.duration_since(pair[0].time).ok().filter(|span| !span.is_zero());
        let xmit = seconds.map(|span| pair[1].errors as f64 / span.as_secs_f64() / 8.0);
        Point { traffic: Traffic { xmit, ..Traffic::default() }, ..pair[1] }
    };
    let points: Vec<Point> = series.windows(2).map(rate).collect();
    let theme = &scene.theme;
    let mut place = take_rows(area, if area.height >= 2 * CHART[0] { area.height / 2 } else { area.height }.into());
    lines(frame, &mut place, [joined(["errors a second at ".into(), cells::label(scene, port)]).style(theme.dim)]);
    let chart =
        Chart { points: &points, rate: |it| it.xmit, errors: &[], capacity: None, step: STEP, style: theme.bad };
    chart.draw(frame, place, theme);
}

/// A pane about a port's cable, which says more the larger it is.
pub fn draw(frame: &mut Frame, area: Rect, scene: &Scene, port: PortId, readings: &Readings) {
    let (Some((at, state)), theme) = (scene.port(port), &scene.theme) else { return };
    let inside = padded(pane(frame, area, theme, &scene.fabric.cable_label(at), ""));
    let beside = u16::from(area.width >= WIDE && inside.height >= CHART[0]);
    let halves = Layout::horizontal([Constraint::Fill(1), Constraint::Fill(beside)]).spacing(2 * beside);
    let [mut left, right] = if beside > 0 { inside.layout(&halves) } else { [inside, Rect::ZERO] };
    let peer = scene.peer(port);
    let counters = [Some(port), peer].map(|end| readings.get(end?));
    let speed = |counter| cells::speed(theme, counters[0].filter(|_| state.is_up()), counter);
    let load = counters[0].filter(|_| state.is_up()).and_then(cells::busier);
    let figures = [
        ("", cells::state(scene, at)),
        ("", cells::rate(scene, at)),
        ("load", load.map(|share| text::percent(share.into()).into()).unwrap_or_default()),
        ("out", speed(Counter::XmitData)),
        ("in", speed(Counter::RcvData)),
        ("errors", errors(scene, counters)),
        ("wait", speed(Counter::XmitWait)),
    ];
    let notes = counters.map(|end| {
        let faults = Counter::ALL.into_iter().filter(|counter| counter.is_fault());
        let risen = faults.filter_map(|counter| Some((counter, end?[counter].filter(|value| value.delta > 0)?)));
        risen.map(|(counter, value)| rise(scene, counter, value.delta, value.saturated)).collect()
    });
    let cable =
        |peer| Cable { ends: [port, peer], arrows: [false; 2], style: theme.dim, caption: Line::default(), notes };
    let findings = about::findings(scene, port, left.width);
    let blocks = vec![
        (0, vec![facts(theme, figures)]),
        (3, vec![Line::default()]),
        (2, peer.map(|peer| cable(peer).lines(scene, left.width)).unwrap_or_default()),
        (3, Vec::from_iter((!findings.is_empty()).then(Line::default))),
        (0, findings),
        (4, vec![Line::default()]),
    ];
    let text = super::fit(blocks, left.height);
    lines(frame, &mut left, text);
    chart(frame, if beside > 0 { right } else { left }, scene, port, readings);
}
