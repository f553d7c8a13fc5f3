//! The outcome of a trace: the verdict, each check and each hop.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::TraceView;
use super::picker::End;
use crate::api::counters::{Counter, PortCounters};
use crate::api::health::{Hop, Path};
use crate::types::PortState;
use crate::ui::scene::Scene;
use crate::ui::view::View;
use crate::ui::views::about;
use crate::ui::views::parts::{WIDE, cable, joined, label_column};
use crate::ui::widgets::{Column, boxed, lines, padded, pane, table, take_rows, wrap};
use crate::ui::{cells, text};

/// In the order in which they are made.
const CHECKS: [(&str, &str); 5] = [
    ("link", "Links"),
    ("lid", "LIDs"),
    ("route", "Route there"),
    ("return_route", "Route back"),
    ("partition", "Partition"),
];
/// The width of a check's mark and name.
const LEAD: usize = 15;

fn columns(scene: &Scene, path: &Path) -> [Column<'static>; 9] {
    let ends = path.forward.iter().chain(&path.back).flat_map(|hop| [hop.from.port, hop.to.port]);
    let widest = ends.map(|end| cells::label(scene, end).width()).max().unwrap_or(0);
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
    let followed = |check: &str| path.checks.iter().any(|it| it.check == check && it.passed == Some(true));
    let (from, to) = (from.label(), to.label());
    match path.failure() {
        Some(_) => (Some(false), format!("{from} cannot reach {to}")),
        None if followed("route") && followed("return_route") => (Some(true), format!("{from} reaches {to}")),
        None => (None, format!("{from} may not reach {to}")),
    }
}

pub fn ticket(scene: &Scene, ends: [&End; 2], path: &Path) -> String {
    let cable =
        |hop: &Hop| format!("{} -> {}", scene.fabric.label_id(hop.from.port), scene.fabric.label_id(hop.to.port));
    let why = path.failure().or_else(|| path.checks.iter().find(|check| check.passed.is_none()));
    let mut parts = vec![verdict(ends, path).1];
    parts.extend(why.map(|check| check.message.clone()));
    parts.extend((!path.forward.is_empty()).then(|| path.forward.iter().map(cable).collect::<Vec<_>>().join(", ")));
    about::stamped(scene, &parts.join("; "))
}

impl TraceView {
    pub(super) fn draw_path(&mut self, frame: &mut Frame, mut area: Rect, scene: &Scene) {
        let (Some(ends), Some(path), theme) = (self.pair(), self.path.get(), &scene.theme) else { return };
        let (there, hops) = (path.forward.len(), path.forward.len() + path.back.len());
        if !scene.zoomed || hops == 0 {
            let (reaches, words) = verdict(ends, path);
            let (mark, style) = mark(scene, reaches);
            let checks = checks(scene, path, area.width.saturating_sub(4));
            let title = Line::styled(format!("{mark} {words}"), theme.strong.patch(style));
            let note = if scene.past.is_some() { "as it is now" } else { "" };
            let mut inside = padded(boxed(frame, take_rows(&mut area, checks.len() + 2), theme, style, title, note));
            let chains = [&path.forward, &path.back].map(|hops| chain(scene, hops));
            let words = checks.iter().map(Line::width).max().unwrap_or(0) as u16 + 6;
            if area.width >= WIDE
                && chains.iter().all(|chain| chain.width() + usize::from(words) <= inside.width.into())
            {
                let [there, back] = chains;
                let mut beside = Rect { x: inside.x + words, width: inside.width - words, ..inside };
                lines(frame, &mut beside, [Line::default(), there, Line::default(), back]);
            }
            lines(frame, &mut inside, checks);
        }
        if hops > 0 {
            let rest = usize::from(area.height).saturating_sub(hops + 3);
            let place = take_rows(&mut area, if rest < 3 || scene.zoomed { usize::MAX } else { hops + 3 });
            let note = format!("errors at both ends, {}", scene.window_label());
            let columns = columns(scene, path);
            let inside = pane(frame, place, theme, "Hops → there and ← back", &note);
            table(frame, inside, theme, &columns, (&mut self.cursor, hops), |index| match index.checked_sub(there) {
                None => hop(scene, format!("→ {}", index + 1), &path.forward[index]),
                Some(index) => hop(scene, format!("← {}", index + 1), &path.back[index]),
            });
        }
        if let Some(port) = self.port(scene).filter(|_| area.height >= 3) {
            cable::draw(frame, area, scene, port, &self.readings);
        }
    }
}

fn mark(scene: &Scene, passed: Option<bool>) -> (&'static str, Style) {
    match passed {
        Some(true) => ("✓", scene.theme.good),
        Some(false) => ("✗", scene.theme.bad),
        None => ("?", scene.theme.warning),
    }
}

fn checks(scene: &Scene, path: &Path, width: u16) -> Vec<Line<'static>> {
    let theme = &scene.theme;
    let lines = CHECKS.into_iter().flat_map(|(check, name)| {
        let Some(made) = path.checks.iter().find(|made| made.check == check) else {
            return vec![Line::styled(format!("{:LEAD$}not checked", format!("· {name}")), theme.dim)];
        };
        let (mark, style) = mark(scene, made.passed);
        let words = if made.passed == Some(true) { theme.text } else { style };
        let wrapped = wrap(&made.message, width.saturating_sub(LEAD as u16), words).into_iter().enumerate();
        let lead = |index| if index == 0 { format!("{mark} {name}") } else { String::new() };
        wrapped.map(|(index, line)| joined([Line::styled(format!("{:LEAD$}", lead(index)), style), line])).collect()
    });
    lines.collect()
}

/// The nodes on the way, with the load of each cable between them.
fn chain(scene: &Scene, hops: &[Hop]) -> Line<'static> {
    let theme = &scene.theme;
    let node = |end: &PortCounters| {
        let name = scene.port(end.port).map_or("?".into(), |(at, _)| cells::name(&scene.fabric[at.node]));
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

fn hop(scene: &Scene, name: String, hop: &Hop) -> Vec<Line<'static>> {
    let theme = &scene.theme;
    let worst = [&hop.from, &hop.to].into_iter().filter_map(|end| scene.health.of_port(end.port)).max();
    let errors = joined([
        cable::errors(scene, [Some(&hop.from), Some(&hop.to)]),
        vec![Span::raw(" "), cells::mark(theme, worst)].into(),
    ]);
    vec![
        Line::styled(name, theme.dim),
        cells::label(scene, hop.from.port),
        cells::label(scene, hop.to.port),
        Line::styled(hop.state.to_string(), if hop.state >= PortState::ACTIVE { theme.good } else { theme.bad }),
        scene.port(hop.from.port).map(|(at, _)| cells::rate(scene, at)).unwrap_or_default(),
        cells::load(theme, hop.from.xmit_load),
        cells::speed(theme, Some(&hop.from), Counter::XmitData),
        cells::speed(theme, Some(&hop.from), Counter::XmitWait),
        errors,
    ]
}
