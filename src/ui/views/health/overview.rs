//! The verdict, and beneath it a tile for each part of the fabric.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::kinds;
use crate::api::counters::units;
use crate::api::health::{Area, Health};
use crate::ui::scene::Scene;
use crate::ui::views::parts::WIDE;
use crate::ui::widgets::{boxed, lines, padded, take_rows};
use crate::ui::{cells, text};

const TILES: [(Area, &str); 5] = [
    (Area::Cables, "Cables"),
    (Area::Links, "Links"),
    (Area::Traffic, "Traffic"),
    (Area::Nodes, "Nodes"),
    (Area::Manager, "Manager"),
];

/// Takes its rows off the top of `area`.
pub fn draw(frame: &mut Frame, area: &mut Rect, scene: &Scene) {
    let Scene { theme, health, .. } = scene;
    let (wide, tall) = (area.width >= WIDE, area.height >= 28);
    let (border, badge, verdict) = match () {
        () if health.errors > 0 => (theme.bad, theme.alarm, " ✗ NOT HEALTHY "),
        () if health.warnings > 0 => (theme.warning, theme.notice, " ▲ NEEDS A LOOK "),
        () if health.sampled => (theme.good, theme.strong.patch(theme.good), "✓ HEALTHY"),
        () => (theme.faint, theme.strong, "Checking…"),
    };
    let counts = [(health.errors, "error"), (health.warnings, "warning"), (health.notes, "note")];
    let counts = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| text::plural(count, noun));
    let mut title = Line::from(Span::styled(verdict, badge));
    let counts = counts.collect::<Vec<_>>().join(", ");
    title.extend((!counts.is_empty()).then(|| Span::styled(format!(" {counts}"), theme.strong)));

    let place = take_rows(area, if tall { 5 } else { 4 });
    let inside = padded(boxed(frame, place, theme, border, title, &scene.window_label()));
    let places: [Rect; 5] = inside.layout(&Layout::horizontal([Constraint::Fill(1); 5]).spacing(1));
    for ((part, name), mut place) in TILES.into_iter().zip(places) {
        let findings = || health.findings.iter().filter(|finding| finding.kind.spec().area == part);
        let worst = findings().next().map(|finding| finding.severity);
        // Beyond the listed findings there may be more, and errors and congestion show only in counters.
        let counted = matches!(part, Area::Cables | Area::Traffic);
        let unknown = health.errors + health.warnings > Health::LISTED || counted && !health.sampled;
        let mark = match worst {
            Some(severity) => theme.mark(severity),
            _ if unknown => Span::styled("?", theme.dim),
            _ => Span::styled("✓", theme.good),
        };
        let [good, more] = figures(scene, part);
        let tally = kinds::tally(findings());
        let (state, more) = match worst {
            Some(severity) => {
                let state = if wide || tally.len() == 1 {
                    tally.join(", ")
                } else {
                    text::plural(findings().count(), "finding")
                };
                (Line::styled(format!("  {state}"), theme.level(severity)), format!("{good}, {more}"))
            }
            None => (format!("  {good}").into(), more),
        };
        let more = if wide { &more } else { more.split(", ").next().unwrap_or_default() };
        let heading = Line::from(vec![mark, Span::styled(format!(" {name}"), theme.strong)]);
        lines(frame, &mut place, [heading, state, Line::styled(format!("  {more}"), theme.dim)]);
    }
}

/// The first thing to know about a part, and the second.
fn figures(scene: &Scene, part: Area) -> [String; 2] {
    let Scene { fabric, summary, .. } = scene;
    let (counts, all) = (fabric.counts(), summary.fabric);
    match part {
        Area::Cables | Area::Traffic if summary.round < 2 => ["counting".into(), "first round".into()],
        Area::Cables => {
            let errors = format!("{} error{}", units::count(all.errors as f64), if all.errors == 1 { "" } else { "s" });
            [errors, format!("{} read", text::plural(all.fresh as usize, "port"))]
        }
        Area::Links => [format!("{} up", text::count(counts.cables as u64)), text::plural(counts.switches, "switch")],
        Area::Traffic => [
            all.traffic.xmit.map_or("n/a".into(), units::bit_rate),
            format!("peak {}", all.peak_load.map_or("n/a".into(), |load| text::percent(load.into()))),
        ],
        Area::Nodes => {
            [text::plural(counts.hosts, "host"), format!("{} stale", text::plural(all.stale as usize, "port"))]
        }
        Area::Manager => {
            let master = fabric.master().and_then(|master| scene.port(master.port));
            let others = fabric.managers.len() - usize::from(master.is_some());
            let name = master.map_or("none".into(), |(at, _)| cells::name(&fabric[at.node]));
            // What follows a host's own name is its adapter's.
            let name = name.split(' ').next().unwrap_or_default().into();
            [name, if others == 0 { "no other SM".into() } else { text::plural(others, "other SM") }]
        }
    }
}
