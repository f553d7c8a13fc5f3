//! The kinds of findings in the console's words, and the part of the fabric that each is about.

use crate::api::health::Finding;
use crate::ui::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Cables,
    Links,
    Traffic,
    Nodes,
    Manager,
}

/// Each with its title, and its words after a number.
const KINDS: [(&str, Area, &str, &str); 22] = [
    ("cable_errors", Area::Cables, "Bad cable", "bad"),
    ("saturated", Area::Cables, "Saturated", "saturated"),
    ("flapping", Area::Links, "Flapping", "flapping"),
    ("bounced", Area::Links, "Bounced", "bounced"),
    ("degraded", Area::Links, "Degraded", "degraded"),
    ("link_down", Area::Links, "Link down", "down"),
    ("stuck", Area::Links, "Stuck", "stuck"),
    ("disabled", Area::Links, "Disabled", "disabled"),
    ("quarantined", Area::Links, "Quarantined", "kept out"),
    ("excluded", Area::Links, "Marked down", "kept out"),
    ("congestion", Area::Traffic, "Congestion", "hot spot"),
    ("discards", Area::Traffic, "Discards", "dropping"),
    ("relay_errors", Area::Traffic, "Relay errors", "dropping"),
    ("constraint_errors", Area::Traffic, "Wrong P_Key", "dropping"),
    ("management_drops", Area::Traffic, "Dropped MADs", "dropping"),
    ("host_down", Area::Nodes, "Host down", "down"),
    ("silent", Area::Nodes, "Silent", "silent"),
    ("unexplored", Area::Nodes, "Unexplored", "unknown"),
    ("duplicate_guid", Area::Nodes, "Same GUID", "duplicate"),
    ("duplicate_lid", Area::Nodes, "Same LID", "duplicate"),
    ("no_master", Area::Manager, "No master", ""),
    ("several_masters", Area::Manager, "Rival masters", ""),
];

fn known(finding: &Finding) -> Option<(Area, &'static str, &'static str)> {
    KINDS.iter().find(|(kind, ..)| *kind == finding.kind).map(|&(_, area, title, counted)| (area, title, counted))
}

pub fn title(finding: &Finding) -> String {
    known(finding).map_or_else(|| text::capitalised(&finding.kind.replace('_', " ")), |(_, title, _)| title.into())
}

/// All other kinds are the SM's warnings.
pub fn area(finding: &Finding) -> Area {
    known(finding).map_or(Area::Manager, |(area, ..)| area)
}

/// Such as `2 flapping` and `1 degraded`, in the order of the findings.
pub fn tally<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let mut counts: Vec<(&str, usize, &Finding)> = Vec::new();
    for finding in findings {
        let word = known(finding).map(|(.., word)| word).filter(|word| !word.is_empty()).unwrap_or(&finding.kind);
        match counts.iter_mut().find(|(counted, ..)| *counted == word) {
            Some((_, count, _)) => *count += 1,
            None => counts.push((word, 1, finding)),
        }
    }
    let phrase = |(word, count, first)| match (area(first), word) {
        (Area::Manager, _) => title(first).to_lowercase(),
        (_, "hot spot") => text::plural(count, word),
        _ => format!("{count} {word}"),
    };
    counts.into_iter().map(phrase).collect()
}
