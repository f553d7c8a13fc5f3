//! Why a finding stands: both ends, the direction, what was counted and when.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::timeline;
use crate::api::health::{Finding, FindingKind};
use crate::types::PortId;
use crate::ui::counters::PortReadings;
use crate::ui::state::State;
use crate::ui::views::parts::cable::{Cable, chart, error_chart, rise};
use crate::ui::views::parts::{blank_line_if, fit};
use crate::ui::widgets::{lines, padded, pane, take_rows, wrap, wrap_after};
use crate::ui::{cells, text};

/// How many of a link's drops, of a finding's ports, or of a hot spot's victims, are listed.
const MAX_LISTED: usize = 8;

pub fn draw(frame: &mut Frame, area: Rect, state: &State, finding: &Finding, cleared: bool, readings: &PortReadings) {
    let theme = &state.theme;
    let evidence = &finding.evidence;
    let note = match &finding.muted {
        _ if cleared => "no longer found".into(),
        Some(muting) => muting.to_string(),
        None => finding.severity.to_string(),
    };
    let mut area = padded(pane(frame, area, theme, finding.kind.spec().title, &note));
    let ends = ends(state, finding);
    let picture = match ends {
        Some(ends) => cable(state, finding, ends, cleared).lines(state, area.width),
        None => ports(state, finding),
    };
    let mut advice = Vec::new();
    if !cleared {
        advice = wrap_after(Span::styled("→ ", theme.key), &evidence.advice, area.width.saturating_sub(2), theme.text);
    }
    let history = if evidence.timeline.len() > 1 { &evidence.timeline[..] } else { &[] };
    let mut drops = timeline::drops(state, history);
    drops.truncate(MAX_LISTED);
    let message = wrap(&finding.message, area.width, if cleared { theme.dim } else { theme.text });
    let blocks = vec![
        // A cable's picture says most of what its message does.
        (if ends.is_some() { 2 } else { 0 }, message),
        (4, blank_line_if(true)),
        (if ends.is_some() { 0 } else { 3 }, picture),
        (4, blank_line_if(!history.is_empty())),
        (0, timeline::strip(state, history, area.width)),
        (5, drops),
        (4, blank_line_if(!evidence.victims.is_empty())),
        (3, victims(state, finding, area.width)),
        (4, blank_line_if(!advice.is_empty())),
        (1, advice),
    ];
    let text = fit(blocks, area.height);
    lines(frame, &mut area, text);
    take_rows(&mut area, 1);
    if let Some([sender, _]) = ends {
        if !evidence.rises.is_empty()
            && history.is_empty()
            && let Some(&port) = finding.ports.first()
        {
            error_chart(frame, &mut area, state, port, readings);
        }
        chart(frame, area, state, sender, readings);
    }
}

/// The two ends of the cable that a finding is about, the sender first.
fn ends(state: &State, finding: &Finding) -> Option<[PortId; 2]> {
    let near = *finding.ports.first()?;
    let far =
        state.peer(near).or_else(|| finding.ports.get(1).copied().filter(|&far| state.peer(far) == Some(near)))?;
    let about_cable = finding.ports.iter().all(|port| [near, far].contains(port));
    about_cable.then(|| finding.evidence.directions.first().copied().unwrap_or([near, far]))
}

fn cable(state: &State, finding: &Finding, ends: [PortId; 2], cleared: bool) -> Cable<'static> {
    let theme = &state.theme;
    let evidence = &finding.evidence;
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
    let best = || cells::better_rate(state, state.port(ends[0])?.0);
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
        let rises = evidence.rises.iter().filter(|risen| risen.port == end);
        rises.map(|risen| rise(state, risen.counter, risen.by, risen.saturated)).collect()
    });
    let style = theme.level(finding.severity);
    Cable { ends, arrows, style, caption: Line::styled(caption, style), notes }
}

/// The ports of a finding that is about no single cable.
fn ports(state: &State, finding: &Finding) -> Vec<Line<'static>> {
    let line = |&port: &PortId| {
        let label = match state.port(port) {
            _ if port.port == 0 => state.fabric.node_label_of(port.guid),
            Some((at, _)) => state.fabric.cable_label(at),
            None => format!("{}, gone", state.fabric.label_id(port)),
        };
        Line::from(vec![Span::styled(label, state.theme.strong), Span::styled(format!("  {port}"), state.theme.dim)])
    };
    finding.ports.iter().take(MAX_LISTED).map(line).collect()
}

fn victims(state: &State, finding: &Finding, width: u16) -> Vec<Line<'static>> {
    let victims = &finding.evidence.victims;
    if victims.is_empty() {
        return Vec::new();
    }
    let most = if victims.len() > MAX_LISTED { "Worst of the ports" } else { &text::plural(victims.len(), "port") };
    let names: Vec<String> = victims.iter().take(MAX_LISTED).map(|&port| state.fabric.label_id(port)).collect();
    wrap(&format!("{most} held up by it: {}. Press 4 to follow them.", names.join(", ")), width, state.theme.dim)
}
