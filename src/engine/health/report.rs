//! Problems as they are gathered, their order, and their wording as findings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::api::counters::Window;
use crate::api::coverage::Coverage;
use crate::api::health::{Evidence, Finding, FindingKind, Health, Muting, Severity};
use crate::api::mutes::{Baseline, Mute};
use crate::model::fabric::Fabric;
use crate::model::problem::Problem;
use crate::types::PortId;
use crate::types::name::printable;

/// Counts of errors swing, so a muted fault has got worse only at this many times its pace.
const PACE_TOLERANCE: f64 = 10.0;

#[derive(Clone)]
pub struct Entry {
    pub problem: Problem,
    /// The port to look at first, then the other end.
    pub ports: Vec<PortId>,
    /// Among problems of one kind and severity, the heavier comes first.
    pub weight: u64,
    /// For a problem that counts things, in place of its weight as the measure of how bad it is.
    pub pace: Option<Pace>,
    pub evidence: Evidence,
}

/// Counts a second.
#[derive(Clone, Copy)]
pub struct Pace {
    pub in_window: f64,
    /// A fault that has just begun fills the window only later.
    pub lately: f64,
}

impl Entry {
    pub fn new(problem: Problem, ports: Vec<PortId>) -> Self {
        Self { problem, ports, weight: 0, pace: None, evidence: Evidence::default() }
    }

    /// How bad it is now.
    fn gravity(&self) -> Baseline {
        let kind = self.problem.kind();
        let extent = match self.pace {
            Some(pace) => pace.in_window,
            // Its victims come and go with the jobs.
            None if kind == FindingKind::Congestion => 0.0,
            None => self.weight as f64,
        };
        Baseline { kind, port: self.ports.iter().min().copied(), severity: self.problem.severity(), extent }
    }

    /// How bad it may get while it is muted.
    pub fn tolerance(&self) -> Baseline {
        let now = self.gravity();
        Baseline {
            extent: self.pace.map_or(now.extent, |pace| pace.in_window.max(pace.lately) * PACE_TOLERANCE),
            ..now
        }
    }

    pub fn is_fault(&self) -> bool {
        self.problem.severity() > Severity::Note
    }

    pub fn muted_by<'a>(&self, mutes: &'a [Mute]) -> Option<&'a Mute> {
        let fault = self.gravity();
        mutes.iter().find(|mute| self.is_fault() && mute.silences(fault, &self.ports))
    }

    pub fn to_finding(&self, fabric: &Fabric, mutes: &[Mute]) -> Finding {
        let kind = self.problem.kind();
        let muted = self.muted_by(mutes).map(Muting::from);
        let is_back =
            muted.is_none() && self.is_fault() && mutes.iter().any(|mute| mute.target.covers(kind, &self.ports));
        let worse = if is_back { " (muted, but it has got worse)" } else { "" };
        let nodes = self.ports.iter().chain(&self.evidence.victims).map(|port| port.guid);
        Finding {
            kind,
            severity: self.problem.severity(),
            message: printable(&format!("{}{worse}", self.problem)).into_owned(),
            ports: self.ports.clone(),
            names: BTreeMap::from_iter(nodes.filter_map(|guid| Some((guid, fabric.name_of(guid)?.clone())))),
            evidence: Evidence { advice: self.problem.advice().into(), ..self.evidence.clone() },
            muted,
        }
    }
}

#[derive(Default)]
pub struct Report(Vec<Entry>);

impl Report {
    /// Returns the entry, so that its weight and evidence can be filled in.
    pub fn add(&mut self, problem: Problem, ports: Vec<PortId>) -> &mut Entry {
        self.0.push_mut(Entry::new(problem, ports))
    }

    pub fn sort_worst_first(&mut self) {
        self.0.sort_by_cached_key(|entry| {
            (Reverse(entry.problem.severity()), entry.problem.kind(), Reverse(entry.weight))
        });
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// Counts and marks all findings, and lists the worst.
    pub fn health(&self, fabric: &Fabric, mutes: &[Mute], window: Window, sampled: bool, coverage: Coverage) -> Health {
        let mut health = Health { sampled, window, coverage, ..Health::default() };
        for entry in &self.0 {
            let is_muted = entry.muted_by(mutes).is_some();
            let list = if is_muted { &mut health.muted_findings } else { &mut health.findings };
            if list.len() < Health::LISTED {
                list.push(entry.to_finding(fabric, mutes));
            }
            if is_muted {
                health.muted += 1;
            } else {
                health.count(entry.problem.kind(), entry.problem.severity(), &entry.ports);
            }
        }
        health
    }
}
