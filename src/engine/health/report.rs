//! Problems as they are gathered, their order, and their wording as findings.

use std::cmp::Reverse;

use crate::api::counters::Window;
use crate::api::health::{Evidence, Finding, Health, Severity};
use crate::model::problem::Problem;
use crate::types::PortId;
use crate::types::name::printable;

pub struct Entry {
    pub problem: Problem,
    /// The port to look at first, then the other end.
    pub ports: Vec<PortId>,
    /// Among problems of one kind and severity, the heavier comes first.
    pub weight: u64,
    pub evidence: Evidence,
}

impl Entry {
    fn to_finding(&self) -> Finding {
        Finding {
            kind: self.problem.kind(),
            severity: self.problem.severity(),
            message: printable(&self.problem.to_string()).into_owned(),
            ports: self.ports.clone(),
            evidence: Evidence { advice: self.problem.advice().into(), ..self.evidence.clone() },
        }
    }
}

#[derive(Default)]
pub struct Report(Vec<Entry>);

impl Report {
    /// Returns the entry, so that its weight and evidence can be filled in.
    pub fn add(&mut self, problem: Problem, ports: Vec<PortId>) -> &mut Entry {
        self.0.push_mut(Entry { problem, ports, weight: 0, evidence: Evidence::default() })
    }

    pub fn sort_worst_first(&mut self) {
        self.0.sort_by_cached_key(|entry| {
            (Reverse(entry.problem.severity()), entry.problem.kind(), Reverse(entry.weight))
        });
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.0.iter().map(Entry::to_finding).collect()
    }

    /// Counts and marks all findings, and lists the worst.
    pub fn health(&self, window: Window, sampled: bool) -> Health {
        let findings = self.0.iter().take(Health::LISTED).map(Entry::to_finding).collect();
        let mut health = Health { sampled, window, findings, ..Health::default() };
        for entry in &self.0 {
            let severity = entry.problem.severity();
            match severity {
                Severity::Error => health.errors += 1,
                Severity::Warning => health.warnings += 1,
                Severity::Note => health.notes += 1,
            }
            for port in &entry.ports {
                // The worst come first, so a port's first mark is its worst.
                let marks = health.marks.entry(port.guid).or_default();
                if marks.iter().all(|&(number, _)| number != port.port) {
                    marks.push((port.port, severity));
                }
            }
        }
        health
    }

    /// The entries that [`Self::health`] lists.
    pub fn into_listed(mut self) -> Vec<Entry> {
        self.0.truncate(Health::LISTED);
        self.0
    }
}
