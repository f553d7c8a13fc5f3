//! Why a finding stands: both ends, the direction, what was counted and when.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::timeline;
use crate::api::health::{Finding, FindingKind};
use crate::types::PortId;
use crate::ui::readings::Readings;
use crate::ui::scene::Scene;
use crate::ui::views::parts::cable::{Cable, chart, error_chart, rise};
use crate::ui::views::parts::fit;
use crate::ui::widgets::{lines, padded, pane, take_rows, wrap};
use crate::ui::{cells, text};

/// How many of a link's drops, or of a hot spot's victims, are listed.
const LISTED: usize = 8;

pub fn draw(frame: &mut Frame, area: Rect, scene: &Scene, finding: &Finding, cleared: bool, readings: &Readings) {
    let (theme, evidence) = (&scene.theme, &finding.evidence);
    let note = if cleared { "no longer found".into() } else { finding.severity.to_string() };
    let mut area = padded(pane(frame, area, theme, finding.kind.spec().title, &note));
    let ends = ends(scene, finding);
    let gap = |needed: bool| (4, Vec::from_iter(needed.then(Line::default)));
    let advice = wrap(&evidence.advice, area.width.saturating_sub(2), theme.text).into_iter().enumerate();
    let advice = advice.map(|(index, mut line)| {
        line.spans.insert(0, Span::styled(if index == 0 { "→ " } else { "  " }, theme.key));
        line
    });
    let history = if evidence.timeline.len() > 1 { &evidence.timeline[..] } else { &[] };
    let mut drops = timeline::drops(scene, history);
    drops.truncate(LISTED);
    let message = wrap(&finding.message, area.width, if cleared { theme.dim } else { theme.text });
    let blocks = vec![
        // A cable's picture says most of what its message does.
        (if ends.is_some() { 2 } else { 0 }, message),
        gap(true),
        (
            0,
            ends.map_or_else(
                || ports(scene, finding),
                |ends| cable(scene, finding, ends, cleared).lines(scene, area.width),
            ),
        ),
        gap(!history.is_empty()),
        (0, timeline::strip(scene, history, area.width)),
        (5, drops),
        gap(!evidence.victims.is_empty()),
        (3, victims(scene, finding, area.width)),
        gap(!evidence.advice.is_empty() && !cleared),
        (1, advice.filter(|_| !cleared).collect()),
    ];
    let text = fit(blocks, area.height);
    lines(frame, &mut area, text);
    take_rows(&mut area, 1);
    if let Some([sender, _]) = ends {
        if let Some(&port) = finding.ports.first().filter(|_| !evidence.rises.is_empty() && history.is_empty()) {
            error_chart(frame, &mut area, scene, port, readings);
        }
        chart(frame, area, scene, sender, readings);
    }
}

/// The two ends of the cable that a finding is about, the sender first.
fn ends(scene: &Scene, finding: &Finding) -> Option<[PortId; 2]> {
    let near = *finding.ports.first()?;
    let far =
        scene.peer(near).or_else(|| finding.ports.get(1).copied().filter(|&far| scene.peer(far) == Some(near)))?;
    let about_cable = finding.ports.iter().all(|port| [near, far].contains(port));
    about_cable.then(|| finding.evidence.directions.first().copied().unwrap_or([near, far]))
}

fn cable(scene: &Scene, finding: &Finding, ends: [PortId; 2], cleared: bool) -> Cable<'static> {
    let (theme, evidence) = (&scene.theme, &finding.evidence);
    if cleared {
        return Cable {
            ends,
            arrows: [false; 2],
            style: theme.good,
            caption: Line::default(),
            notes: Default::default(),
        };
    }
    let mut arrows = ends.map(|end| evidence.directions.iter().any(|[_, receiver]| *receiver == end));
    let best = || cells::better_rate(scene, scene.port(ends[0])?.0);
    let caption = match (finding.kind, arrows) {
        (_, [true, true]) => "damaged both ways".into(),
        (_, [_, true]) => "damaged this way".into(),
        (FindingKind::Degraded, _) => best().map(|best| format!("could be {best}")).unwrap_or_default(),
        (FindingKind::Congestion, _) => {
            arrows[1] = true;
            "starts here".into()
        }
        _ => String::new(),
    };
    let notes = ends.map(|end| {
        let rises = evidence.rises.iter().filter(|it| it.port == end);
        rises.map(|it| rise(scene, it.counter, it.by, it.saturated)).collect()
    });
    let style = theme.level(finding.severity);
    Cable { ends, arrows, style, caption: Line::styled(caption, style), notes }
}

/// The ports of a finding that is about no single cable.
fn ports(scene: &Scene, finding: &Finding) -> Vec<Line<'static>> {
    let line = |&port: &PortId| {
        let label = scene.port(port).map_or_else(|| "gone".into(), |(at, _)| scene.fabric.cable_label(at));
        Line::from(vec![Span::styled(label, scene.theme.strong), Span::styled(format!("  {port}"), scene.theme.dim)])
    };
    finding.ports.iter().take(LISTED).map(line).collect()
}

fn victims(scene: &Scene, finding: &Finding, width: u16) -> Vec<Line<'static>> {
    let victims = &finding.evidence.victims;
    if victims.is_empty() {
        return Vec::new();
    }
    let most = if victims.len() > LISTED { "Worst of the ports" } else { &text::plural(victims.len(), "port") };
    let names: Vec<String> = victims.iter().take(LISTED).map(|&port| scene.fabric.label_id(port)).collect();
    wrap(&format!("{most} held up by it: {}. Press 4 to follow them.", names.join(", ")), width, scene.theme.dim)
}
