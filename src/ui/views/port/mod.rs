//! A port's page: both ends of its cable side by side, with a chart for each direction.

mod ends;

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::about;
use crate::api::counters::{Detail, ReadDetails, Traffic, units};
use crate::model::event::Level;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::readings::Readings;
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Chart, Cursor, lines, padded, pane, placeholder, wrap};
use crate::ui::{cells, text};
use ends::{End, Ends};

/// The seconds that a column of a chart may stand for.
const STEPS: [u64; 6] = [1, 5, 15, 60, 300, 1800];
/// From this width the cable's story is beside its table.
const WIDE: u16 = 160;

pub struct PortPage {
    id: PortId,
    readings: Readings,
    cursor: Cursor,
    step: usize,
    /// For each end, while they are shown.
    details: Option<[Remote<Vec<Detail>>; 2]>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Details,
    Longer,
    Shorter,
}

impl PortPage {
    pub fn new(id: PortId) -> Self {
        Self { id, readings: Readings::default(), cursor: Cursor::default(), step: 0, details: None }
    }

    fn ends(&self, scene: &Scene) -> [Option<PortId>; 2] {
        [Some(self.id), scene.peer(self.id)]
    }

    fn link(&self, scene: &Scene) -> String {
        let Some((at, port)) = scene.port(self.id) else { return String::new() };
        match (port.rate, &port.lost) {
            (Some(rate), _) => {
                let sold = rate.nominal_megabits().map(|it| format!(" · {} Gb/s", f64::from(it) / 1e3));
                let best = cells::better_rate(scene, at).map(|best| format!(" · could be {best}"));
                format!("{rate}{}{}", sold.unwrap_or_default(), best.unwrap_or_default())
            }
            (None, Some(lost)) => format!("down since {}", text::clock(lost.since)),
            (None, None) => "down".into(),
        }
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect, scene: &Scene, findings: Vec<Line<'static>>) {
        let theme = &scene.theme;
        let title = format!("Cable · {}", self.link(scene));
        let note = if self.details.is_some() { "details · i for the counters" } else { "" };
        let inside = pane(frame, area, theme, &title, note);
        let mut area = padded(inside);
        let ends = self.ends(scene).map(|id| End { id, counters: id.and_then(|id| self.readings.get(id)) });
        let ends = Ends::new(scene, ends, area.width);
        lines(frame, &mut area, findings.into_iter().chain(ends.head()));
        let rows = match &self.details {
            Some(details) => ends.details(details.each_ref().map(|it| it.get().map_or(&[][..], Vec::as_slice))),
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
    fn draw_charts(&self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let [near, far] = self.ends(scene).map(|id| self.readings.get(id?));
        let series = [near, far].map(|end| end.map_or(&[][..], |counters| &counters.series));
        let capacity = scene.port(self.id).and_then(|(_, port)| port.rate?.bits_per_second());
        let (step, name) = (Duration::from_secs(STEPS[self.step]), cells::label(scene, self.id));
        let sent =
            Chart { points: series[0], rate: |it| it.xmit, errors: series[1], capacity, step, style: theme.sent };
        let received = Chart { rate: |it: &Traffic| it.rcv, errors: series[0], style: theme.received, ..sent };
        let charts = [
            (format!("Out of {name}"), sent, near.and_then(|it| it.xmit_load)),
            (format!("Into {name}"), received, near.and_then(|it| it.rcv_load)),
        ];
        for ((title, chart, load), area) in
            charts.into_iter().zip(area.layout::<2>(&Layout::horizontal([Constraint::Fill(1); 2])))
        {
            let rate = near.and_then(|it| (chart.rate)(&it.traffic)).map(units::bit_rate);
            let note: Vec<_> = rate.into_iter().chain(load.map(|share| text::percent(share.into()))).collect();
            let area = pane(frame, area, theme, &title, &note.join(" · "));
            chart.draw(frame, area, theme);
        }
    }

    /// The findings with their advice, then the events, newest first.
    fn draw_story(&self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let mut area = padded(pane(frame, area, theme, "Findings and events", ""));
        let mut story = about::findings(scene, self.id, area.width);
        story.extend(scene.findings(self.id).flat_map(|it| wrap(&it.evidence.advice, area.width, theme.text)));
        if story.is_empty() && scene.health.sampled {
            story.push(Line::styled("✓ Nothing is wrong with this cable", theme.good));
        }
        story.push(Line::default());
        let width = area.width;
        let events = scene
            .events
            .since(0)
            .rev()
            .filter(|event| event.ports.contains(&self.id))
            .flat_map(|event| wrap(&format!("{} {}", text::clock(event.time), event.message()), width, theme.dim));
        lines(frame, &mut area, story.into_iter().chain(events));
    }
}

impl Keys for PortPage {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Details, &["i"], "details", "Read the error and discard details"),
        bind(Key::Longer, &["+", "="], "", "Chart a longer time"),
        bind(Key::Shorter, &["-"], "", "Chart a shorter time"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Longer => self.step = (self.step + 1).min(STEPS.len() - 1),
            Key::Shorter => self.step = self.step.saturating_sub(1),
            Key::Details => {
                let read = |end: Option<PortId>| {
                    let mut details = Remote::default();
                    // History holds no details, and the present ones would pass for them.
                    if let Some(port) = end.filter(|&end| cx.scene.past.is_none() && cx.scene.port(end).is_some()) {
                        details.ask(cx, ReadDetails { port });
                    }
                    details
                };
                self.details = self.details.is_none().then(|| self.ends(&cx.scene).map(read));
                self.cursor.select(0);
            }
        }
    }
}

impl View for PortPage {
    fn update(&mut self, cx: &mut Context) {
        self.readings.watch(cx, self.ends(&cx.scene).into_iter().flatten().collect(), 2);
        for details in self.details.iter_mut().flatten() {
            if let Some(failure) = details.receive(cx).then(|| details.failure()).flatten() {
                cx.say(Level::Warning, failure);
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        if scene.port(self.id).is_none() {
            let area = pane(frame, area, &scene.theme, &self.id.to_string(), "");
            return placeholder(frame, area, scene.theme.warning, "This port is out of reach now");
        }
        // The table has 28 rows with its frame. On a small screen it scrolls, and leaves the charts a third.
        let charts = if scene.zoomed { 0 } else { (area.height / 3).max(area.height.saturating_sub(30)) };
        let [top, charts] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(charts)]));
        if area.width >= WIDE && !scene.zoomed {
            let [table, story] = top.layout(&Layout::horizontal([Constraint::Fill(8), Constraint::Fill(5)]));
            self.draw_table(frame, table, scene, Vec::new());
            self.draw_story(frame, story, scene);
        } else {
            let mut findings = about::findings(scene, self.id, top.width.saturating_sub(4));
            findings.truncate(usize::from(top.height) / 6);
            self.draw_table(frame, top, scene, findings);
        }
        self.draw_charts(frame, charts, scene);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn port(&self, _: &Scene) -> Option<PortId> {
        Some(self.id)
    }

    fn subject(&self) -> Option<PortId> {
        Some(self.id)
    }

    fn reveal(&mut self, port: PortId, _: &Scene) -> bool {
        *self = Self { step: self.step, ..Self::new(port) };
        true
    }
}
