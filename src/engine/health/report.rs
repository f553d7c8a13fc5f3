//! Findings as they are gathered, and their order.

use std::cmp::Reverse;

use crate::api::counters::Window;
use crate::api::health::{Evidence, Finding, FindingKind, Health, Severity};
use crate::types::PortId;
use crate::types::name::printable;

/// Each finding with its weight among those of its kind.
#[derive(Default)]
pub struct Report(Vec<(u64, Finding)>);

impl Report {
    /// Returns the finding's evidence, to be filled in.
    pub fn add(&mut self, kind: FindingKind, severity: Severity, message: String, ports: Vec<PortId>) -> &mut Evidence {
        self.add_weighted(0, kind, severity, message, ports)
    }

    pub fn add_weighted(
        &mut self,
        weight: u64,
        kind: FindingKind,
        severity: Severity,
        message: String,
        ports: Vec<PortId>,
    ) -> &mut Evidence {
        let message = printable(&message).into_owned();
        let finding = Finding { kind, severity, message, ports, evidence: Evidence::default() };
        &mut self.0.push_mut((weight, finding)).1.evidence
    }

    pub fn worst_first(mut self) -> Vec<Finding> {
        self.0.sort_by_cached_key(|(weight, finding)| (Reverse(finding.severity), finding.kind, Reverse(*weight)));
        self.0.into_iter().map(|(_, finding)| finding).collect()
    }
}

/// Counts and marks all findings, and lists the worst.
pub fn digest(mut findings: Vec<Finding>, window: Window, sampled: bool) -> Health {
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, notes) = (count(Severity::Error), count(Severity::Warning), count(Severity::Note));
    let mut health = Health { sampled, window, errors, warnings, notes, ..Health::default() };
    for finding in &findings {
        for port in &finding.ports {
            let marks = health.marks.entry(port.guid).or_default();
            if marks.iter().all(|&(number, _)| number != port.port) {
                marks.push((port.port, finding.severity));
            }
        }
    }
    findings.truncate(Health::LISTED);
    findings.shrink_to_fit();
    Health { findings, ..health }
}
