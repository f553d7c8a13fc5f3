//! The outcome of a trace: the verdict, each check and each hop.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::TraceView;
use super::picker::End;
use crate::api::counters::{Counter, PortCounters};
use crate::api::health::{Hop, Path, PathCheck};
use crate::types::PortState;
use crate::ui::convert::to_cells;
use crate::ui::state::State;
use crate::ui::view::View;
use crate::ui::views::describe;
use crate::ui::views::parts::{WIDE, cable, joined, label_column};
use crate::ui::widgets::{Column, boxed, lines, padded, pane, table, take_rows, wrap_after};
use crate::ui::{cells, text};

/// In the order in which they are made.
const CHECKS: [(PathCheck, &str); 6] = [
    (PathCheck::Link, "Links"),
    (PathCheck::Lid, "LIDs"),
    (PathCheck::Route, "Route there"),
    (PathCheck::ReturnRoute, "Route back"),
    (PathCheck::Partition, "Partition"),
    (PathCheck::Cables, "Cables"),
];
/// The width of a check's mark and name.
const LEAD_WIDTH: usize = 15;

fn columns(state: &State, path: &Path) -> [Column<'static>; 9] {
    let ends = path.forward.iter().chain(&path.back).flat_map(|hop| [hop.from.port, hop.to.port]);
    let widest = ends.map(|end| cells::label(state, end).width()).max().unwrap_or(0);
    [
        Column::left("Hop", 3),
        label_column("Out of", widest),
        label_column("Into", widest),
        Column::left("State", 6),
        Column::left("Link", 7).up_to(9).optional(1),
        Column::left("Load", cells::LOAD_WIDTH).optional(2),
        Column::right("Sent", 9).optional(4),
        Column::right("Wait", 9).optional(3),
        Column::right("Errors", 7),
    ]
}

/// Whether the two can talk, if that could be told, and the words for it.
fn verdict([from, to]: [&End; 2], path: &Path) -> (Option<bool>, String) {
    let from = from.label();
    let to = to.label();
    match path.failure() {
        Some(_) => (Some(false), format!("{from} cannot reach {to}")),
        None if path.is_reachable() == Some(true) && !path.findings.is_empty() => {
            (Some(false), format!("{from} reaches {to}, over a faulty cable"))
        }
        None if path.is_reachable() == Some(true) => (Some(true), format!("{from} reaches {to}")),
        None => (None, format!("{from} may not reach {to}")),
    }
}

pub fn ticket(state: &State, ends: [&End; 2], path: &Path) -> String {
    let cable =
        |hop: &Hop| format!("{} -> {}", state.fabric.label_id(hop.from.port), state.fabric.label_id(hop.to.port));
    let why = path.failure().or_else(|| path.checks.iter().find(|check| check.passed.is_none()));
    let mut parts = vec![verdict(ends, path).1];
    parts.extend(why.map(|check| check.message.clone()));
    parts.extend(path.findings.iter().map(|finding| finding.message.clone()));
    if !path.forward.is_empty() {
        let cables: Vec<_> = path.forward.iter().map(cable).collect();
        parts.push(cables.join(", "));
    }
    describe::stamped(state, &parts.join("; "))
}

impl TraceView {
    pub(super) fn draw_path(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        let theme = &state.theme;
        let (Some(ends), Some(path)) = (self.pair(), self.path.get()) else { return };
        let there = path.forward.len();
        let hops = there + path.back.len();
        if !state.zoomed || hops == 0 {
            draw_verdict(frame, &mut area, state, ends, path);
        }
        if hops > 0 {
            let rest = usize::from(area.height).saturating_sub(hops + 3);
            let place = take_rows(&mut area, if rest < 3 || state.zoomed { usize::MAX } else { hops + 3 });
            let note = format!("errors at both ends, {}", state.window_label());
            let columns = columns(state, path);
            let inside = pane(frame, place, theme, "Hops → there and ← back", &note);
            table(frame, inside, theme, &columns, &mut self.cursor, hops, |index| match index.checked_sub(there) {
                None => hop(state, format!("→ {}", index + 1), &path.forward[index]),
                Some(index) => hop(state, format!("← {}", index + 1), &path.back[index]),
            });
        }
        if area.height >= 3
            && let Some(port) = self.port(state)
        {
            cable::draw(frame, area, state, port, &self.readings);
        }
    }
}

/// The checks, and beside them on a wide screen a picture of each direction. Takes its rows off the top of `area`.
fn draw_verdict(frame: &mut Frame, area: &mut Rect, state: &State, ends: [&End; 2], path: &Path) {
    let theme = &state.theme;
    let (reaches, words) = verdict(ends, path);
    let (mark, style) = mark(state, reaches);
    let checks = checks(state, path, area.width.saturating_sub(4));
    let title = Line::styled(format!("{mark} {words}"), theme.strong.patch(style));
    let note = if state.past.is_some() { "as it is now" } else { "" };
    let mut inside = padded(boxed(frame, take_rows(area, checks.len() + 2), theme, style, title, note));

    let there = chain(state, &path.forward);
    let back = chain(state, &path.back);
    let indent = checks.iter().map(Line::width).max().unwrap_or(0) + 6;
    if area.width >= WIDE && indent + there.width().max(back.width()) <= inside.width.into() {
        let indent = to_cells(indent);
        let mut beside = Rect { x: inside.x + indent, width: inside.width - indent, ..inside };
        lines(frame, &mut beside, [Line::default(), there, Line::default(), back]);
    }
    lines(frame, &mut inside, checks);
}

fn mark(state: &State, passed: Option<bool>) -> (&'static str, Style) {
    match passed {
        Some(true) => ("✓", state.theme.good),
        Some(false) => ("✗", state.theme.bad),
        None => ("?", state.theme.warning),
    }
}

fn checks(state: &State, path: &Path, width: u16) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let mut lines = Vec::new();
    for (check, name) in CHECKS {
        let Some(made) = path.checks.iter().find(|made| made.check == check) else {
            lines.push(Line::styled(format!("{:LEAD_WIDTH$}not checked", format!("· {name}")), theme.dim));
            continue;
        };
        let (mark, style) = mark(state, made.passed);
        let lead = Span::styled(format!("{:LEAD_WIDTH$}", format!("{mark} {name}")), style);
        let text_style = if made.passed == Some(true) { theme.text } else { style };
        lines.extend(wrap_after(lead, &made.message, width.saturating_sub(to_cells(LEAD_WIDTH)), text_style));
    }
    lines
}

/// The nodes on the way, with the load of each cable between them.
fn chain(state: &State, hops: &[Hop]) -> Line<'static> {
    let theme = &state.theme;
    let node = |end: &PortCounters| {
        let name = state.port(end.port).map_or("?".into(), |(at, _)| cells::name(&state.fabric[at.node]));
        Span::styled(format!(" {name} "), theme.bar.patch(theme.strong))
    };
    let cables = hops.iter().flat_map(|hop| {
        let load = hop.from.xmit_load.map(f64::from);
        let wire = match load {
            _ if hop.state < PortState::ACTIVE => Span::styled(" ╌╌╌ ✗ ╌╌╌ ", theme.bad),
            Some(load) => {
                Span::styled(format!(" ━━{:━^6}━▶ ", format!(" {} ", text::percent(load))), theme.heat(load.max(0.01)))
            }
            None => Span::styled(" ━━━━━━━━━▶ ", theme.dim),
        };
        [wire, node(&hop.to)]
    });
    hops.first().map(|hop| node(&hop.from)).into_iter().chain(cables).collect()
}

fn hop(state: &State, name: String, hop: &Hop) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let worst = [&hop.from, &hop.to].into_iter().filter_map(|end| state.health.of_port(end.port)).max();
    let errors = joined([
        cable::errors(state, [Some(&hop.from), Some(&hop.to)]),
        vec![Span::raw(" "), cells::mark(theme, worst)].into(),
    ]);
    vec![
        Line::styled(name, theme.dim),
        cells::label(state, hop.from.port),
        cells::label(state, hop.to.port),
        Line::styled(hop.state.to_string(), if hop.state >= PortState::ACTIVE { theme.good } else { theme.bad }),
        state.port(hop.from.port).map(|(at, _)| cells::rate(state, at)).unwrap_or_default(),
        cells::load(theme, hop.from.xmit_load),
        cells::speed(theme, Some(&hop.from), Counter::XmitData),
        cells::speed(theme, Some(&hop.from), Counter::XmitWait),
        errors,
    ]
}
