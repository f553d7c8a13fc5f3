//! Findings counted by kind, in a few words.

use crate::api::health::{Finding, FindingKind};
use crate::ui::text;

/// Such as `2 flapping` and `1 degraded`, in the order of the findings.
pub fn tally<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let word = |kind: FindingKind| kind.spec().tally.unwrap_or(kind.name());
    let mut counts: Vec<(FindingKind, usize)> = Vec::new();
    for finding in findings {
        match counts.iter_mut().find(|(counted, _)| word(*counted) == word(finding.kind)) {
            Some((_, count)) => *count += 1,
            None => counts.push((finding.kind, 1)),
        }
    }
    let phrase = |(kind, count): (FindingKind, usize)| match kind.spec().tally {
        None => kind.spec().title.to_lowercase(),
        Some(noun) if kind == FindingKind::Congestion => text::plural(count, noun),
        Some(adjective) => format!("{count} {adjective}"),
    };
    counts.into_iter().map(phrase).collect()
}
