//! A port's page: both ends of its cable side by side, with a chart for each direction.

mod ends;

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::describe;
use super::phy::{self, PhyReadings};
use crate::api::counters::{Detail, Point, PortCounters, ReadDetails, units};
use crate::model::event::Level;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::counters::PortReadings;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Chart, Cursor, lines, padded, pane, placeholder, wrap};
use crate::ui::{cells, text};
use ends::{End, Ends};

/// The seconds that a column of a chart may stand for.
const CHART_STEPS: [u64; 6] = [1, 5, 15, 60, 300, 1800];
/// From this width the cable's findings and events are beside its table.
const WIDE: u16 = 160;

pub struct PortPage {
    id: PortId,
    readings: PortReadings,
    cursor: Cursor,
    step: usize,
    /// For each end, while they are shown.
    details: Option<[Remote<Vec<Detail>>; 2]>,
    /// While the physical layer is shown in place of the counters.
    physical: Option<PhyReadings>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Details,
    Physical,
    Longer,
    Shorter,
}

impl PortPage {
    pub fn new(id: PortId) -> Self {
        Self {
            id,
            readings: PortReadings::default(),
            cursor: Cursor::default(),
            step: 0,
            details: None,
            physical: None,
        }
    }

    /// The page, opened on the physical layer.
    pub fn physical(id: PortId) -> Self {
        Self { physical: Some(PhyReadings::default()), ..Self::new(id) }
    }

    fn toggle_physical(&mut self) {
        self.cursor.select(0);
        self.details = None;
        if self.physical.take().is_none() {
            self.physical = Some(PhyReadings::default());
        }
    }

    fn ends(&self, state: &State) -> [Option<PortId>; 2] {
        [Some(self.id), state.peer(self.id)]
    }

    fn link(&self, state: &State) -> String {
        let Some((at, port)) = state.port(self.id) else { return String::new() };
        match (port.rate, &port.lost) {
            (Some(rate), _) => {
                let mut words = rate.to_string();
                if let Some(megabits) = rate.nominal_megabits() {
                    words += &format!(" · {} Gb/s", f64::from(megabits) / 1e3);
                }
                if let Some(best) = cells::better_rate(state, at) {
                    words += &format!(" · could be {best}");
                }
                words
            }
            (None, Some(lost)) => format!("down since {}", text::clock(lost.since)),
            (None, None) => "down".into(),
        }
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect, state: &State, findings: Vec<Line<'static>>) {
        let theme = &state.theme;
        let title = format!("Cable · {}", self.link(state));
        let note = if self.details.is_some() { "details · i for the counters" } else { "" };
        let inside = pane(frame, area, theme, &title, note);
        let mut area = padded(inside);
        let ends = self.ends(state).map(|id| End { id, counters: id.and_then(|id| self.readings.get(id)) });
        let ends = Ends::new(state, ends, area.width);
        lines(frame, &mut area, findings.into_iter().chain(ends.head()));
        let rows = match &self.details {
            Some(details) => ends.details(details.each_ref().map(|answer| answer.get().map_or(&[][..], Vec::as_slice))),
            None => {
                lines(frame, &mut area, [ends.titles()]);
                ends.counters()
            }
        };
        let top = self.cursor.scroll(Rect { x: inside.x, width: inside.width, ..area }, rows.len()).start;
        self.cursor.scrollbar(frame, theme, rows.len());
        lines(frame, &mut area, rows.into_iter().skip(top));
    }

    /// What each end sends, under that end. The near end's counters tell both, as the far end may be silent.
    fn draw_charts(&self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let near = self.readings.get(self.id);
        let far = state.peer(self.id).and_then(|peer| self.readings.get(peer));
        let sent = Chart {
            points: series(near),
            rate: |traffic| traffic.xmit,
            errors: series(far),
            capacity: state.port(self.id).and_then(|(_, port)| port.rate?.bits_per_second()),
            step: Duration::from_secs(CHART_STEPS[self.step]),
            style: theme.sent,
        };
        let received = Chart { rate: |traffic| traffic.rcv, errors: series(near), style: theme.received, ..sent };

        let name = cells::label(state, self.id);
        let sent_now = near.map(|near| rate_note(near.traffic.xmit, near.xmit_load)).unwrap_or_default();
        let received_now = near.map(|near| rate_note(near.traffic.rcv, near.rcv_load)).unwrap_or_default();
        let [left, right] = area.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
        let left = pane(frame, left, theme, &format!("Out of {name}"), &sent_now);
        sent.draw(frame, left, theme);
        let right = pane(frame, right, theme, &format!("Into {name}"), &received_now);
        received.draw(frame, right, theme);
    }

    fn toggle_details(&mut self, cx: &Context) {
        self.cursor.select(0);
        self.physical = None;
        if self.details.take().is_some() {
            return;
        }
        let read = |end: Option<PortId>| {
            let mut details = Remote::default();
            // History holds no details, and the present ones would pass for them.
            if let Some(port) = end
                && cx.state.past.is_none()
                && cx.state.port(port).is_some()
            {
                details.ask(cx, ReadDetails { port });
            }
            details
        };
        self.details = Some(self.ends(&cx.state).map(read));
    }

    /// The findings with their advice, then the events, newest first.
    fn draw_history(&self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let mut area = padded(pane(frame, area, theme, "Findings and events", ""));
        let mut findings = describe::findings(state, self.id, area.width);
        for finding in state.findings(self.id) {
            findings.extend(wrap(&finding.evidence.advice, area.width, theme.text));
        }
        if findings.is_empty() && state.health.sampled {
            findings.push(Line::styled("✓ Nothing is wrong with this cable", theme.good));
        }
        findings.push(Line::default());
        lines(frame, &mut area, findings);

        let width = area.width;
        let events = state.events.since(0).rev().filter(|event| event.ports.contains(&self.id));
        let worded = events.map(|event| format!("{} {}", text::clock(event.time), event.message()));
        lines(frame, &mut area, worded.flat_map(|words| wrap(&words, width, theme.dim)));
    }
}

fn series(counters: Option<&PortCounters>) -> &[Point] {
    counters.map_or(&[], |counters| &counters.series)
}

/// `98 Gb/s · 49%`, or as much of it as is known.
fn rate_note(bytes_per_second: Option<f64>, load: Option<f32>) -> String {
    let mut parts = Vec::new();
    parts.extend(bytes_per_second.map(units::bit_rate));
    parts.extend(load.map(|share| text::percent(share.into())));
    parts.join(" · ")
}

impl Keys for PortPage {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Physical, &["b"], "bit errors", "Show the physical layer, or the counters"),
        bind(Key::Details, &["i"], "details", "Read the error and discard details"),
        bind(Key::Longer, &["+", "="], "", "Chart a longer time"),
        bind(Key::Shorter, &["-"], "", "Chart a shorter time"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Longer => self.step = (self.step + 1).min(CHART_STEPS.len() - 1),
            Key::Shorter => self.step = self.step.saturating_sub(1),
            Key::Physical => self.toggle_physical(),
            Key::Details => self.toggle_details(cx),
        }
    }
}

impl View for PortPage {
    fn update(&mut self, cx: &mut Context) {
        let ends: Vec<PortId> = self.ends(&cx.state).into_iter().flatten().collect();
        if let Some(physical) = &mut self.physical {
            physical.watch(cx, ends.clone(), 2);
        }
        self.readings.watch(cx, ends, 2);
        for details in self.details.iter_mut().flatten() {
            if details.receive(cx)
                && let Some(failure) = details.failure()
            {
                cx.say(Level::Warning, failure);
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        if state.port(self.id).is_none() {
            let area = pane(frame, area, &state.theme, &self.id.to_string(), "");
            return placeholder(frame, area, state.theme.warning, "This port is out of reach now");
        }
        if let Some(physical) = &self.physical {
            let title = format!("Cable · {}", self.link(state));
            let ends = self.ends(state).map(|end| physical.get(end?));
            return phy::draw_page(frame, area, state, &title, ends, &mut self.cursor);
        }
        // The table has 28 rows with its frame. On a small screen it scrolls, and leaves the charts a third.
        let charts = if state.zoomed { 0 } else { (area.height / 3).max(area.height.saturating_sub(30)) };
        let [top, charts] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(charts)]));
        if area.width >= WIDE && !state.zoomed {
            let [table, history] = top.layout(&Layout::horizontal([Constraint::Fill(8), Constraint::Fill(5)]));
            self.draw_table(frame, table, state, Vec::new());
            self.draw_history(frame, history, state);
        } else {
            let mut findings = describe::findings(state, self.id, top.width.saturating_sub(4));
            findings.truncate(usize::from(top.height) / 6);
            self.draw_table(frame, top, state, findings);
        }
        self.draw_charts(frame, charts, state);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, _: &State) -> Option<PortId> {
        Some(self.id)
    }

    fn subject(&self) -> Option<PortId> {
        Some(self.id)
    }

    fn reveal(&mut self, port: PortId, _: &State) -> bool {
        *self = Self { step: self.step, physical: self.physical.take(), ..Self::new(port) };
        true
    }
}
