//! The verdict, and beneath it a tile for each part of the fabric.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::tally;
use crate::api::counters::units;
use crate::api::health::{Area, Health};
use crate::ui::state::State;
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

/// From this height on, a tile has a third line.
const TALL: u16 = 28;

/// The first thing to know about a part of the fabric, and the second.
struct Figures {
    first: String,
    second: String,
}

/// Takes its rows off the top of `area`.
pub fn draw(frame: &mut Frame, area: &mut Rect, state: &State) {
    let wide = area.width >= WIDE;
    let (border, title) = verdict(state);
    let place = take_rows(area, if area.height >= TALL { 5 } else { 4 });
    let inside = padded(boxed(frame, place, &state.theme, border, title, &state.window_label()));
    let places: [Rect; TILES.len()] = inside.layout(&Layout::horizontal([Constraint::Fill(1); TILES.len()]).spacing(1));
    for ((part, name), mut place) in TILES.into_iter().zip(places) {
        let text = tile(state, part, name, place.width, wide);
        lines(frame, &mut place, text);
    }
}

/// The style of the border, and the title.
fn verdict(state: &State) -> (Style, Line<'static>) {
    let State { theme, health, .. } = state;
    let (border, badge) = if health.errors > 0 {
        (theme.bad, Span::styled(" ✗ NOT HEALTHY ", theme.alarm))
    } else if health.warnings > 0 {
        (theme.warning, Span::styled(" ▲ NEEDS A LOOK ", theme.notice))
    } else if health.sampled {
        (theme.good, Span::styled("✓ HEALTHY", theme.strong.patch(theme.good)))
    } else {
        (theme.faint, Span::styled("Checking…", theme.strong))
    };
    let mut counts = Vec::new();
    for (count, noun) in [(health.errors, "error"), (health.warnings, "warning"), (health.notes, "note")] {
        if count > 0 {
            counts.push(text::plural(count, noun));
        }
    }
    if health.muted > 0 {
        counts.push(format!("{} muted", health.muted));
    }
    let mut title = Line::from(badge);
    if !counts.is_empty() {
        title.push_span(Span::styled(format!(" {}", counts.join(", ")), theme.strong));
    }
    (border, title)
}

fn tile(state: &State, part: Area, name: &str, width: u16, wide: bool) -> [Line<'static>; 3] {
    let State { theme, health, .. } = state;
    let heading = |mark| Line::from(vec![mark, Span::styled(format!(" {name}"), theme.strong)]);
    let Figures { first, second } = figures(state, part, usize::from(width).saturating_sub(2));
    let findings = || health.findings.iter().filter(|finding| finding.kind.spec().area == part);

    let Some(worst) = findings().next().map(|finding| finding.severity) else {
        // Beyond the listed findings there may be more, and errors and congestion show only in counters.
        let needs_counters = matches!(part, Area::Cables | Area::Traffic);
        let is_unknown = health.errors + health.warnings > Health::LISTED || (needs_counters && !health.sampled);
        let mark = if is_unknown { Span::styled("?", theme.dim) } else { Span::styled("✓", theme.good) };
        return [heading(mark), format!("  {first}").into(), Line::styled(format!("  {second}"), theme.dim)];
    };
    let tally = tally::tally(findings());
    let faults = if wide || tally.len() == 1 { tally.join(", ") } else { text::plural(findings().count(), "finding") };
    let figures = if wide { format!("  {first}, {second}") } else { format!("  {first}") };
    [
        heading(theme.mark(worst)),
        Line::styled(format!("  {faults}"), theme.level(worst)),
        Line::styled(figures, theme.dim),
    ]
}

fn figures(state: &State, part: Area, width: usize) -> Figures {
    let State { fabric, summary, .. } = state;
    let counts = fabric.counts();
    let all = summary.fabric;
    match part {
        Area::Cables | Area::Traffic if summary.round < 2 => {
            Figures { first: "counting".into(), second: "first round".into() }
        }
        Area::Cables => Figures {
            first: format!("{} error{}", units::count(all.errors as f64), if all.errors == 1 { "" } else { "s" }),
            second: format!("{} read", text::plural(all.fresh as usize, "port")),
        },
        Area::Links => Figures {
            first: format!("{} up", text::count(counts.cables as u64)),
            second: text::plural(counts.switches, "switch"),
        },
        Area::Traffic => Figures {
            first: all.traffic.xmit.map_or("n/a".into(), units::bit_rate),
            second: format!("peak {}", all.peak_load.map_or("n/a".into(), |load| text::percent(load.into()))),
        },
        Area::Nodes => Figures {
            first: adapter_count(counts.adapters, width),
            second: format!("{} stale", text::plural(all.stale as usize, "port")),
        },
        Area::Manager => {
            let master = fabric.master().and_then(|master| state.port(master.port));
            let others = fabric.managers.len() - usize::from(master.is_some());
            let name = master.map_or("none".into(), |(at, _)| cells::name(&fabric[at.node]));
            Figures {
                // rdma-ndd describes an adapter as `HOST DEVICE`, and the tile has room only for the host.
                first: name.split(' ').next().unwrap_or_default().into(),
                second: if others == 0 { "no other SM".into() } else { text::plural(others, "other SM") },
            }
        }
    }
}

/// At 80 columns the longer word leaves room for only three digits.
fn adapter_count(adapters: usize, width: usize) -> String {
    let in_full = text::plural(adapters, "adapter");
    if in_full.len() <= width { in_full } else { text::plural(adapters, "HCA") }
}
