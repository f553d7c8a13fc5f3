//! The first screen: whether the fabric is healthy, and if not, what is wrong and how we know.

mod activity;
mod evidence;
mod overview;
mod tally;
mod timeline;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::describe;
use super::parts::{WIDE, cable, explain_no_fabric, joined};
use crate::api::health::{Finding, Health, Severity};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::counters::PortReadings;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::state::{Period, State};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, pane, placeholder, table, take_rows};
use crate::ui::{cells, dialogs, text};

/// How long the selected finding stays on the list after it has cleared.
const LINGER_SECONDS: u64 = 30;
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
    readings: PortReadings,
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
    Report,
}

impl Keys for HealthView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::FaultsOnly, &["f"], "", "Hide or show the notes"),
        bind(Key::CopyAll, &["Y"], "", "Copy every finding on the list"),
        bind(Key::Report, &["R"], "", "Write a burn-in report"),
    ];

    fn offers(&self, key: Key) -> bool {
        matches!(key, Key::FaultsOnly | Key::Report) || self.current().next().is_some()
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::FaultsOnly => {
                self.faults_only = !self.faults_only;
                self.source = None;
            }
            Key::Report => cx.open_dialog(dialogs::report::prompt()),
            Key::CopyAll => {
                let lines: Vec<_> = self.current().map(|finding| ticket(&cx.state, finding)).collect();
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
        ((finding.severity > Severity::Note && finding.muted.is_none()) || !self.faults_only)
            && text::contains_all(&words(), &self.filter)
    }

    fn choose_rows(&mut self, cx: &Context) {
        let health = cx.state.health.clone();
        let period = Period { window: health.window, ..cx.state.period() };
        let selected = self.selected().cloned();
        let admitted = health.findings.iter().chain(&health.muted_findings).filter(|finding| self.admits(finding));
        self.rows = admitted.map(|finding| Row { finding: finding.clone(), cleared: None }).collect();

        let mut place = None;
        if let Some(old) = selected {
            place = self.successor_of(&old.finding);
            // A finding that goes with a change of period has not cleared.
            if place.is_none() && period == self.period {
                place = self.keep_if_cleared(old, &health, cx.second);
            }
        }
        self.cursor.follow(self.rows.len(), if self.moved { place } else { Some(0) });
        self.period = period;
        self.source = Some(health);
    }

    /// The row of the same finding, or else of another on the same link, since what is wrong with one can change.
    fn successor_of(&self, old: &Finding) -> Option<usize> {
        let same = self.rows.iter().position(|row| is_same_finding(&row.finding, old));
        same.or_else(|| self.rows.iter().position(|row| share_a_port(&row.finding, old)))
    }

    /// Puts a row that has just cleared back under the cursor, and returns its place.
    fn keep_if_cleared(&mut self, old: Row, health: &Health, second: u64) -> Option<usize> {
        // If the list is full, the finding may only have been pushed off its end.
        let is_gone = health.findings.len() < Health::LISTED
            && !health.findings.iter().any(|finding| is_same_finding(finding, &old.finding));
        let cleared = old.cleared.unwrap_or(second);
        if !is_gone || !self.admits(&old.finding) || second >= cleared + LINGER_SECONDS {
            return None;
        }
        let index = self.cursor.index().min(self.rows.len());
        self.rows.insert(index, Row { cleared: Some(cleared), ..old });
        Some(index)
    }

    fn draw_findings(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let State { theme, health, .. } = state;
        let listed = self.current().count();
        let all = health.errors + health.warnings + health.notes + health.muted;
        let note = match (self.faults_only, listed < all) {
            (true, _) => format!("{listed} of {}, notes hidden", text::count(all as u64)),
            (false, true) => format!("{listed} of {}", text::count(all as u64)),
            (false, false) if all > 1 => "worst first".into(),
            (false, false) => String::new(),
        };
        let area = pane(frame, area, theme, "Findings", &note);
        if self.rows.is_empty() {
            let (style, why) = if !self.filter.is_empty() {
                (theme.dim, "No finding matches. To find an adapter, press 2 and /")
            } else if !health.sampled {
                (theme.dim, "None so far. Errors show once the counters have been read twice.")
            } else {
                let coverage = &health.coverage;
                let unseen = coverage.unseen().unwrap_or_default();
                return placeholder(
                    frame,
                    area,
                    theme.good,
                    &format!("✓ Nothing is wrong {}\n{unseen}", coverage.extent()),
                );
            };
            return placeholder(frame, area, style, why);
        }
        table(frame, area, theme, &COLUMNS, &mut self.cursor, self.rows.len(), |index| {
            let Row { finding, cleared } = &self.rows[index];
            if cleared.is_some() {
                return cleared_row(state, finding);
            }
            if finding.muted.is_some() {
                let title = format!("⊘ {}", finding.kind.spec().title);
                return vec![Line::styled(title, theme.dim), Line::styled(finding.message.as_str(), theme.dim)];
            }
            let title = Span::styled(format!(" {}", finding.kind.spec().title), theme.level(finding.severity));
            vec![vec![theme.mark(finding.severity), title].into(), finding.message.as_str().into()]
        });
    }
}

fn share_a_port(a: &Finding, b: &Finding) -> bool {
    a.ports.iter().any(|port| b.ports.contains(port))
}

/// Which end of a link comes first can change. Some findings have no port at all.
fn is_same_finding(a: &Finding, b: &Finding) -> bool {
    a.kind == b.kind && (share_a_port(a, b) || a.ports == b.ports)
}

impl View for HealthView {
    fn update(&mut self, cx: &mut Context) {
        let selected = self.cursor.index();
        let expired = |(index, row): (usize, &Row)| {
            row.cleared.is_some_and(|at| index != selected || cx.second >= at + LINGER_SECONDS)
        };
        let current = self.source.as_ref().is_some_and(|source| Arc::ptr_eq(source, &cx.state.health));
        if !current || self.rows.iter().enumerate().any(expired) {
            self.choose_rows(cx);
            cx.redraw();
        }
        self.readings.watch(cx, cable::ends(&cx.state, self.port(&cx.state)), 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Health") {
            return;
        }
        if state.zoomed {
            return self.draw_findings(frame, area, state);
        }
        overview::draw(frame, &mut area, state);
        let wide = area.width >= WIDE;
        let needed = |least, most: u16| (self.rows.len() + 2).min(most.into()).max(least);
        // With no finding, its pane takes the whole width.
        let mut list = take_rows(&mut area, if self.rows.is_empty() { 5 } else { 0 });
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
            // The evidence also takes the rest, if that is too little for another pane.
            let height = if side.height >= EVIDENCE_HEIGHT + 6 { EVIDENCE_HEIGHT } else { side.height };
            let place = take_rows(side, height.into());
            evidence::draw(frame, place, state, &row.finding, row.cleared.is_some(), &self.readings);
        }
        self.draw_findings(frame, list, state);
        activity::draw_events(frame, left, state);
        activity::draw_busiest(frame, right, state);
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

    fn port(&self, state: &State) -> Option<PortId> {
        self.selected()?.finding.ports.iter().copied().find(|&port| state.port(port).is_some())
    }

    fn finding(&self) -> Option<&Finding> {
        self.selected().filter(|row| row.cleared.is_none()).map(|row| &row.finding)
    }

    fn text_to_copy(&self, state: &State) -> Option<String> {
        self.selected().filter(|row| row.cleared.is_none()).map(|row| ticket(state, &row.finding))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("leaf04, flapping, warning")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.to_lowercase();
        self.source = None;
        Ok(())
    }
}

/// The finding with its time, and the GUIDs that outlast a change of names.
fn ticket(state: &State, finding: &Finding) -> String {
    let end = |&port: &PortId| format!("{} is {port}", state.label_beside(port, finding.ports[0]));
    let ends: Vec<String> = finding.ports.iter().take(2).map(end).collect();
    let ends = if ends.is_empty() { String::new() } else { format!(" ({})", ends.join(", ")) };
    describe::stamped(state, &format!("{}: {}{ends}", finding.kind.spec().title, finding.message))
}

/// How the link stands now. A finding also goes when its link does, and that is no repair.
fn cleared_row<'a>(state: &State, finding: &'a Finding) -> Vec<Line<'a>> {
    let theme = &state.theme;
    let cleared = Line::styled("✓ Cleared", theme.good);
    let Some((at, port)) = finding.ports.first().and_then(|&port| state.port(port)) else {
        return vec![cleared, Line::styled(finding.message.as_str(), theme.dim)];
    };
    let rate = port.rate.map(|rate| format!(" at {rate}")).unwrap_or_default();
    let now =
        joined([format!("{} is ", state.fabric.cable_label(at)).into(), cells::link_state(state, at), rate.into()]);
    vec![if port.is_active() { cleared } else { Line::styled("· Changed", theme.dim) }, now]
}
