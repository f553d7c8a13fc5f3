//! A port or a switch in words: beneath the tree, atop its page and in a ticket.

use ratatui::text::{Line, Span};

use crate::model::fabric::{LinkState, PortRef};
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::widgets::wrap_after;

/// `LID 7 · 0x0002c90300001234`.
pub fn address(state: &State, at: PortRef) -> String {
    let lid = state.fabric.lid(at);
    let lid = if lid.is_assigned() { format!("LID {lid}") } else { "no LID".into() };
    format!("{lid} · {}", state.fabric[at.node].guid)
}

/// What is wrong with a port's cable, worst first. For port 0, with any of its switch's.
pub fn findings(state: &State, id: PortId, width: u16) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let found: Vec<_> = if id.port == 0 {
        let is_of_switch = |port: &PortId| port.guid == id.guid;
        state.health.findings.iter().filter(|finding| finding.ports.iter().any(is_of_switch)).collect()
    } else {
        state.findings(id).collect()
    };
    let mut lines = Vec::new();
    for finding in found {
        let mark = Span::raw(format!("{} ", theme.mark(finding.severity).content));
        lines.extend(wrap_after(mark, &finding.message, width.saturating_sub(2), theme.level(finding.severity)));
    }
    lines
}

/// The findings, or else who is at each end.
pub fn in_short(state: &State, id: PortId, width: u16) -> Vec<Line<'static>> {
    let found = findings(state, id, width);
    if !found.is_empty() {
        return found;
    }
    let Some((at, port)) = state.port(id) else { return Vec::new() };
    let end = |at: PortRef| {
        let name = if at.number == 0 { state.fabric.node_label(at.node) } else { state.fabric.label(at) };
        Line::styled(format!("{name} · {}", address(state, at)), state.theme.dim)
    };
    [at].into_iter().chain(port.peer).map(end).collect()
}

/// One line with the time, both ends, the link's state and what is wrong with it.
pub fn ticket(state: &State, id: PortId) -> String {
    let end = |end: PortId| format!("{} ({})", state.label_beside(end, id), end.guid);
    let cable = match state.peer(id) {
        Some(peer) => format!("{} <-> {}", end(id), end(peer)),
        None => end(id),
    };
    let mut parts = vec![cable];
    if let Some((at, port)) = state.port(id) {
        let link = LinkState::of(&state.fabric, at).word();
        parts.push(match port.rate {
            Some(rate) if id.port != 0 => format!("{link} {rate}"),
            _ => link.into(),
        });
    }
    parts.extend(state.findings(id).map(|finding| finding.message.clone()));
    stamped(state, &parts.join("; "))
}

/// Words for a ticket, after the time that they are about.
pub fn stamped(state: &State, words: &str) -> String {
    let time = text::local_time(state.time(), "%Y-%m-%d %H:%M:%S %Z");
    let simulated = if state.status.origin.simulated { " SIMULATED" } else { "" };
    printable(&format!("{time}{simulated} {words}")).into()
}
