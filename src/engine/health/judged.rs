//! One diagnosis with what it was made from, and the answers that can be read off it without asking the fabric.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::report::{Entry, Report};
use crate::api::counters::Window;
use crate::api::coverage::{BlindSpot, Coverage};
use crate::api::health::{Checked, Finding, FindingKind, Health, Severity};
use crate::api::mutes::Mute;
use crate::engine::counters::View;
use crate::engine::telemetry::Verdicts;
use crate::model::fabric::Fabric;
use crate::model::hosts::HostId;
use crate::model::phy::{Part, Unavailable};
use crate::model::problem::{Absence, Problem};
use crate::model::scope::Scope;
use crate::types::{PortId, hostlist};

pub struct Judged {
    pub fabric: Arc<Fabric>,
    pub report: Report,
    window: Window,
    watched: Duration,
    /// The ports with a cable that have no current counters.
    uncounted: Vec<PortId>,
    physical: Arc<Verdicts>,
    /// What the engine knows that it cannot see, whatever part is checked.
    pub blind_spots: Vec<BlindSpot>,
}

impl Judged {
    pub fn new(fabric: Arc<Fabric>, view: View, report: Report, physical: Arc<Verdicts>) -> Self {
        let mut uncounted = Vec::new();
        let mut first_read = view.now.moment;
        let mut last_read = view.start;
        for (at, _) in fabric.ports().filter(|(at, port)| port.peer.is_some() && !fabric[at.node].internal) {
            match view.record(at).filter(|record| record.is_fresh()) {
                Some(record) => {
                    first_read = first_read.min(record.first_read_at.unwrap_or(first_read));
                    last_read = last_read.max(record.read_at.unwrap_or(last_read));
                }
                None => uncounted.push(fabric.id(at)),
            }
        }
        let start = first_read.max(view.start);
        // One sample of each port shows no rise.
        let watched = if view.has_rates() && last_read > start { view.now.moment.since(start) } else { Duration::ZERO };
        Self { fabric, report, window: view.window, watched, uncounted, physical, blind_spots: Vec::new() }
    }

    pub fn health(&self, mutes: &[Mute], sampled: bool) -> Health {
        self.report.health(&self.fabric, mutes, self.window, sampled, self.coverage(None))
    }

    /// Every finding.
    pub fn check_all(&self, mutes: &[Mute]) -> Checked {
        self.checked(self.report.entries().iter(), mutes, self.coverage(None))
    }

    /// The findings that touch these hosts, and one more if any of them cannot run a job.
    pub fn check_hosts(&self, names: &[String], mutes: &[Mute]) -> Checked {
        let fabric = &*self.fabric;
        let mut absent = BTreeMap::<Absence, Vec<&str>>::new();
        let mut hosts: Vec<HostId> = Vec::new();
        for name in names {
            match fabric.hosts().named(name) {
                [] => absent.entry(Absence::NeverSeen).or_default().push(name),
                named => hosts.extend(named),
            }
        }
        hosts.sort_unstable();
        hosts.dedup();
        let scope = Scope::of(fabric, &hosts);
        let entries = self.report.entries().iter();
        let touching: Vec<&Entry> = entries.filter(|entry| scope.is_touched_by(fabric, &entry.ports)).collect();

        let mut ports = BTreeMap::<Absence, Vec<PortId>>::new();
        let is_explained = |port: &PortId| touching.iter().any(|entry| entry.is_fault() && entry.ports.contains(port));
        for host in hosts.iter().map(|&host| &fabric.hosts()[host]) {
            let inactive = host.links.iter().filter(|link| !link.is_active).map(|link| link.port);
            let why = if host.is_present() { Absence::LinkNotActive } else { Absence::Gone };
            let unexplained: Vec<PortId> =
                inactive.filter(|port| why == Absence::Gone || !is_explained(port)).collect();
            if !unexplained.is_empty() {
                absent.entry(why).or_default().push(host.name.raw());
                ports.entry(why).or_default().extend(unexplained);
            }
        }

        let coverage = Coverage { hosts: hosts.len(), ..self.coverage(Some(&scope)) };
        let mut checked = self.checked(touching.into_iter(), mutes, coverage);
        // A switch has spares of these, so a job runs as well as before.
        let is_of_a_spare =
            |finding: &&mut Finding| matches!(finding.kind, FindingKind::Fan | FindingKind::PowerSupply);
        for finding in checked.findings.iter_mut().filter(is_of_a_spare) {
            finding.severity = Severity::Note;
        }
        // No mute can make a job run on a host that is not there.
        for (why, names) in absent.into_iter().rev() {
            let problem = Problem::HostsAbsent { count: names.len(), hosts: hostlist::fold(names), why };
            let entry = Entry::new(problem, ports.remove(&why).unwrap_or_default());
            checked.findings.insert(0, entry.to_finding(fabric, &[]));
        }
        checked
    }

    /// The faults of these cables, muted or not.
    pub fn faults_of(&self, cables: &[[PortId; 2]]) -> Vec<Finding> {
        let is_of_a_cable = |entry: &&Entry| {
            let has_both_ends = |ends: &[PortId; 2]| ends.iter().all(|end| entry.ports.contains(end));
            entry.is_fault() && entry.problem.kind() != FindingKind::Congestion && cables.iter().any(has_both_ends)
        };
        self.report.entries().iter().filter(is_of_a_cable).map(|entry| entry.to_finding(&self.fabric, &[])).collect()
    }

    fn checked<'a>(&self, entries: impl Iterator<Item = &'a Entry>, mutes: &[Mute], coverage: Coverage) -> Checked {
        let findings = entries.map(|entry| entry.to_finding(&self.fabric, mutes));
        let (muted, findings) = findings.partition(|finding| finding.muted.is_some());
        Checked { findings, muted, coverage }
    }

    fn coverage(&self, scope: Option<&Scope>) -> Coverage {
        let fabric = &*self.fabric;
        let is_covered = |port: &PortId| scope.is_none_or(|scope| scope.is_touched_by(fabric, &[*port]));
        let mut blind_spots = self.blind_spots.clone();
        let mut add_if_any =
            |count: usize, spot: fn(usize) -> BlindSpot| blind_spots.extend((count > 0).then(|| spot(count)));

        let unexplored = fabric.gaps.iter().map(|gap| &gap.port).filter(|port| is_covered(port));
        add_if_any(unexplored.count(), |ports| BlindSpot::Unexplored { ports });
        add_if_any(self.uncounted.iter().filter(|port| is_covered(port)).count(), |ports| BlindSpot::Uncounted {
            ports,
        });
        let saturated = self.report.entries().iter().filter(|entry| entry.problem.kind() == FindingKind::Saturated);
        add_if_any(saturated.filter(|entry| entry.ports.iter().any(is_covered)).count(), |ports| {
            BlindSpot::Saturated { ports }
        });
        let mut hosts = 0;
        if scope.is_none() {
            hosts = fabric.hosts().present();
            let unnamed = fabric.hosts().iter().filter(|(_, host)| !host.is_named() && host.is_present());
            add_if_any(unnamed.map(|(_, host)| host.links.len()).sum(), |adapters| BlindSpot::UnnamedAdapters {
                adapters,
            });
        }
        let mut unseen = BTreeMap::<(Part, Unavailable), usize>::new();
        for spot in self.physical.unseen.iter().filter(|spot| is_covered(&spot.port)) {
            *unseen.entry((spot.part, spot.why)).or_default() += 1;
        }
        blind_spots.extend(unseen.into_iter().map(|((part, why), ports)| BlindSpot::Physical { part, why, ports }));
        if fabric.from_sa {
            blind_spots.push(BlindSpot::OnlyWhatTheSaShows);
        }
        let cables = scope.map_or(fabric.counts().cables, |scope| scope.cables);
        Coverage { watched: self.watched, hosts, cables, blind_spots }
    }
}
