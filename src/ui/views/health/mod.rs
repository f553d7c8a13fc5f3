//! The first screen: whether the fabric is healthy, and if not, what is wrong and how we know.

mod evidence;
mod kinds;
mod news;
mod overview;
mod timeline;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::about;
use super::parts::{WIDE, absent, cable, joined};
use crate::api::health::{Finding, Health, Severity};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::readings::Readings;
use crate::ui::scene::{Period, Scene};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, pane, placeholder, table, take_rows};
use crate::ui::{cells, text};

/// How many seconds the selected finding stays on the list after it has cleared.
const LINGER: u64 = 30;
const EVIDENCE_HEIGHT: u16 = 27;
const COLUMNS: [Column; 2] = [Column::left("", 15).optional(1), Column::left("", 20).up_to(u16::MAX)];

#[derive(Default)]
pub struct HealthView {
    /// What `rows` were chosen from. None if they must be chosen again.
    source: Option<Arc<Health>>,
    period: Period,
    rows: Vec<Row>,
    cursor: Cursor,
    /// Until the operator moves, the selection is whatever is worst.
    moved: bool,
    filter: String,
    faults_only: bool,
    readings: Readings,
}

#[derive(Clone)]
struct Row {
    finding: Finding,
    /// The second in which it cleared. It stays, so that a repair can be watched and the selection does not jump.
    cleared: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Key {
    FaultsOnly,
    CopyAll,
}

impl Keys for HealthView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::FaultsOnly, &["f"], "", "Hide or show the notes"),
        bind(Key::CopyAll, &["Y"], "", "Copy every finding on the list"),
    ];

    fn offers(&self, key: Key) -> bool {
        matches!(key, Key::FaultsOnly) || self.current().next().is_some()
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::FaultsOnly => (self.faults_only, self.source) = (!self.faults_only, None),
            Key::CopyAll => {
                let lines: Vec<_> = self.current().map(|finding| ticket(&cx.scene, finding)).collect();
                cx.copy(lines.join("\n"));
            }
        }
    }
}

impl HealthView {
    fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.index())
    }

    fn current(&self) -> impl Iterator<Item = &Finding> {
        self.rows.iter().filter(|row| row.cleared.is_none()).map(|row| &row.finding)
    }

    fn admits(&self, finding: &Finding) -> bool {
        let words =
            || format!("{} {} {} {}", finding.severity, finding.kind, finding.kind.spec().title, finding.message);
        (finding.severity > Severity::Note || !self.faults_only) && text::contains_all(&words(), &self.filter)
    }

    fn choose_rows(&mut self, cx: &Context) {
        let (health, before) = (cx.scene.health.clone(), self.selected().cloned());
        let period = Period { window: health.window, ..cx.scene.period() };
        let same_period = std::mem::replace(&mut self.period, period) == period;
        let admitted = health.findings.iter().filter(|finding| self.admits(finding));
        self.rows = admitted.map(|finding| Row { finding: finding.clone(), cleared: None }).collect();
        let mut found = None;
        if let Some(Row { finding: old, cleared }) = before {
            // Which end comes first can change, and so can what is wrong with a link.
            let same_link = |new: &Finding| new.ports.iter().any(|port| old.ports.contains(port));
            let same = |new: &Finding| new.kind == old.kind && (same_link(new) || new.ports == old.ports);
            let position = |test: &dyn Fn(&Finding) -> bool| self.rows.iter().position(|row| test(&row.finding));
            found = position(&same).or_else(|| position(&same_link));
            let gone = found.is_none() && health.findings.len() < Health::LISTED && !health.findings.iter().any(same);
            let cleared = cleared.unwrap_or(cx.second);
            if gone && same_period && self.admits(&old) && cx.second < cleared + LINGER {
                let index = self.cursor.index().min(self.rows.len());
                self.rows.insert(index, Row { finding: old, cleared: Some(cleared) });
                found = Some(index);
            }
        }
        self.cursor.follow(self.rows.len(), if self.moved { found } else { Some(0) });
        self.source = Some(health);
    }

    fn draw_findings(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let Scene { theme, health, .. } = scene;
        let (listed, all) = (self.current().count(), health.errors + health.warnings + health.notes);
        let note = match (self.faults_only, listed < all) {
            (true, _) => format!("{listed} of {}, notes hidden", text::count(all as u64)),
            (false, true) => format!("{listed} of {}", text::count(all as u64)),
            (false, false) if all > 1 => "worst first".into(),
            (false, false) => String::new(),
        };
        let area = pane(frame, area, theme, "Findings", &note);
        if self.rows.is_empty() {
            let (style, why) = match () {
                () if !self.filter.is_empty() => (theme.dim, "No finding matches. To find a host, press 2 and /"),
                () if !health.sampled => {
                    (theme.dim, "None so far. Errors show once the counters have been read twice.")
                }
                () => (theme.good, "✓ Nothing is wrong"),
            };
            return placeholder(frame, area, style, why);
        }
        table(frame, area, theme, &COLUMNS, (&mut self.cursor, self.rows.len()), |index| {
            let Row { finding, cleared } = &self.rows[index];
            if cleared.is_some() {
                return cleared_row(scene, finding);
            }
            let title = Span::styled(format!(" {}", finding.kind.spec().title), theme.level(finding.severity));
            vec![vec![theme.mark(finding.severity), title].into(), finding.message.as_str().into()]
        });
    }
}

impl View for HealthView {
    fn update(&mut self, cx: &mut Context) {
        let selected = self.cursor.index();
        let expired =
            |(index, row): (usize, &Row)| row.cleared.is_some_and(|at| index != selected || cx.second >= at + LINGER);
        let current = self.source.as_ref().is_some_and(|source| Arc::ptr_eq(source, &cx.scene.health));
        if !current || self.rows.iter().enumerate().any(expired) {
            self.choose_rows(cx);
            cx.redraw();
        }
        self.readings.watch(cx, cable::ends(&cx.scene, self.port(&cx.scene)), 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, scene: &Scene) {
        if absent(frame, area, scene, "Health") {
            return;
        }
        if scene.zoomed {
            return self.draw_findings(frame, area, scene);
        }
        overview::draw(frame, &mut area, scene);
        let (wide, listed) = (area.width >= WIDE, !self.rows.is_empty());
        let needed = |least, most: u16| (self.rows.len() + 2).min(most.into()).max(least);
        let mut list = take_rows(&mut area, if listed { 0 } else { 5 });
        let halves = Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]);
        let [mut left, mut right] = if wide { area.layout(&halves) } else { [area, Rect::ZERO] };
        if let Some(row) = self.selected() {
            let height = if wide {
                needed(12, area.height * 2 / 3)
            } else {
                needed(4, area.height.saturating_sub(9).min(area.height / 2))
            };
            list = take_rows(&mut left, height);
            let side = if wide { &mut right } else { &mut left };
            let place =
                take_rows(side, if side.height >= EVIDENCE_HEIGHT + 6 { EVIDENCE_HEIGHT } else { side.height }.into());
            evidence::draw(frame, place, scene, &row.finding, row.cleared.is_some(), &self.readings);
        }
        self.draw_findings(frame, list, scene);
        news::draw_events(frame, left, scene);
        news::draw_busiest(frame, right, scene);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.moved = true;
        self.cursor.go(motion);
    }

    fn click(&mut self, at: Position) -> bool {
        self.moved = true;
        self.cursor.click(at)
    }

    fn port(&self, scene: &Scene) -> Option<PortId> {
        self.selected()?.finding.ports.iter().copied().find(|&port| scene.port(port).is_some())
    }

    fn ticket(&self, scene: &Scene) -> Option<String> {
        self.selected().filter(|row| row.cleared.is_none()).map(|row| ticket(scene, &row.finding))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("leaf04, flapping, warning")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        (self.filter, self.source) = (text.to_lowercase(), None);
        Ok(())
    }
}

/// The finding with its time, and the GUIDs that outlast a change of names.
fn ticket(scene: &Scene, finding: &Finding) -> String {
    let end = |&port: &PortId| format!("{} is {port}", scene.label_beside(port, finding.ports[0]));
    let ends: Vec<String> = finding.ports.iter().take(2).map(end).collect();
    let ends = if ends.is_empty() { String::new() } else { format!(" ({})", ends.join(", ")) };
    about::stamped(scene, &format!("{}: {}{ends}", finding.kind.spec().title, finding.message))
}

/// How the link stands now. A finding also goes when its link does, and that is no repair.
fn cleared_row<'a>(scene: &Scene, finding: &'a Finding) -> Vec<Line<'a>> {
    let theme = &scene.theme;
    let cleared = Line::styled("✓ Cleared", theme.good);
    let Some((at, port)) = finding.ports.first().and_then(|&port| scene.port(port)) else {
        return vec![cleared, Line::styled(finding.message.as_str(), theme.dim)];
    };
    let rate = port.rate.map(|rate| format!(" at {rate}")).unwrap_or_default();
    let state = joined([format!("{} is ", scene.fabric.cable_label(at)).into(), cells::state(scene, at), rate.into()]);
    vec![if port.is_active() { cleared } else { Line::styled("· Changed", theme.dim) }, state]
}
