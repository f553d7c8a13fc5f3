//! Each hot spot, with its victims beneath the port that they wait for.

use crate::api::health::{Finding, FindingKind};
use crate::types::PortId;
use crate::ui::state::State;

pub struct Row {
    pub port: PortId,
    pub root: PortId,
    /// The lines that lead to it from its root.
    pub branch: String,
}

pub fn hot_spots(state: &State) -> impl Iterator<Item = &Finding> {
    state.health.findings.iter().filter(|finding| finding.kind == FindingKind::Congestion)
}

/// A hot spot is kept whole if any of its ports is wanted.
pub fn rows(state: &State, wanted: impl Fn(PortId) -> bool) -> Vec<Row> {
    let mut rows = Vec::new();
    for finding in hot_spots(state) {
        let Some(&root) = finding.ports.first() else { continue };
        let mut victims = finding.evidence.victims.clone();
        if !wanted(root) && !victims.iter().copied().any(&wanted) {
            continue;
        }
        rows.push(Row { port: root, root, branch: String::new() });
        add_feeders(state, &mut rows, root, &mut victims, "");
        // Only the worst victims are named, so the ports between one and its root may be missing.
        rows.extend(victims.into_iter().map(|port| Row { port, root, branch: "⋯ ".into() }));
    }
    rows
}

/// Adds, beneath the last row, the victims that send into that row's switch.
fn add_feeders(state: &State, rows: &mut Vec<Row>, root: PortId, victims: &mut Vec<PortId>, indent: &str) {
    let switch = rows.last().map(|row| row.port.guid);
    let mut feeders: Vec<PortId> =
        victims.extract_if(.., |&mut victim| state.peer(victim).map(|to| to.guid) == switch).collect();
    // By where they come in, since an order by waiting would change with every round.
    feeders.sort_by_key(|&port| state.peer(port));
    for (index, &port) in feeders.iter().enumerate() {
        let is_last = index + 1 == feeders.len();
        let fork = if is_last { "└ " } else { "├ " };
        let stem = if is_last { "  " } else { "│ " };
        rows.push(Row { port, root, branch: format!("{indent}{fork}") });
        add_feeders(state, rows, root, victims, &format!("{indent}{stem}"));
    }
}
