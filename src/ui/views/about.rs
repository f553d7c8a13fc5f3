//! A port or a switch in words: beneath the tree, atop its page and in a ticket.

use ratatui::text::Line;

use crate::model::fabric::PortRef;
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::scene::Scene;
use crate::ui::widgets::wrap;
use crate::ui::{cells, text};

/// `LID 7 · 0x0002c90300001234`.
pub fn address(scene: &Scene, at: PortRef) -> String {
    let lid = scene.fabric.lid(at);
    let lid = if lid.is_assigned() { format!("LID {lid}") } else { "no LID".into() };
    format!("{lid} · {}", scene.fabric[at.node].guid)
}

/// What is wrong with a port's cable, worst first. For port 0, with any of its switch's.
pub fn findings(scene: &Scene, id: PortId, width: u16) -> Vec<Line<'static>> {
    let found: Vec<_> = match id.port {
        0 => scene.health.findings.iter().filter(|it| it.ports.iter().any(|port| port.guid == id.guid)).collect(),
        _ => scene.findings(id).collect(),
    };
    let lines = found.into_iter().flat_map(|finding| {
        let (mark, style) = (scene.theme.mark(finding.severity), scene.theme.level(finding.severity));
        let wrapped = wrap(&finding.message, width.saturating_sub(2), style).into_iter().enumerate();
        wrapped.map(move |(index, mut line)| {
            line.spans.insert(0, format!("{} ", if index == 0 { &mark.content } else { " " }).into());
            line
        })
    });
    lines.collect()
}

/// The findings, or else who is at each end.
pub fn in_short(scene: &Scene, id: PortId, width: u16) -> Vec<Line<'static>> {
    let found = findings(scene, id, width);
    let Some((at, port)) = scene.port(id).filter(|_| found.is_empty()) else { return found };
    let end = |at: PortRef| {
        let name = if at.number == 0 { scene.fabric.node_label(at.node) } else { scene.fabric.label(at) };
        Line::styled(format!("{name} · {}", address(scene, at)), scene.theme.dim)
    };
    [at].into_iter().chain(port.peer).map(end).collect()
}

/// One line with the time, both ends, the link's state and what is wrong with it.
pub fn ticket(scene: &Scene, id: PortId) -> String {
    let end = |end: PortId| format!("{} ({})", scene.label_beside(end, id), end.guid);
    let mut parts = vec![[id].into_iter().chain(scene.peer(id)).map(end).collect::<Vec<_>>().join(" <-> ")];
    if let Some((at, port)) = scene.port(id) {
        let rate = port.rate.filter(|_| id.port != 0).map(|rate| format!(" {rate}")).unwrap_or_default();
        parts.push(format!("{}{rate}", cells::LinkState::of(&scene.fabric, at).word()));
    }
    parts.extend(scene.findings(id).map(|finding| finding.message.clone()));
    stamped(scene, &parts.join("; "))
}

/// Words for a ticket, after the time that they are about.
pub fn stamped(scene: &Scene, words: &str) -> String {
    let time = text::local_time(scene.time(), "%Y-%m-%d %H:%M:%S %Z");
    let simulated = if scene.status.origin.simulated { " SIMULATED" } else { "" };
    printable(&format!("{time}{simulated} {words}")).into()
}
