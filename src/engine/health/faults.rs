//! Findings from fault counters that rise.

use std::time::Duration;

use super::diagnosis::{Diagnosis, Link};
use crate::api::counters::Counter::{self, *};
use crate::api::counters::units;
use crate::api::health::{FindingKind, Rise, Severity};
use crate::engine::counters::View;
use crate::types::PortId;

/// With less than this to go by, a link that flaps every minute shows only once.
const GLANCE: Duration = Duration::from_secs(60);
/// How many of a link's changes its timeline lists.
const TIMELINE: usize = 40;

fn total(rises: &[Rise]) -> u64 {
    rises.iter().fold(0, |sum, rise| sum.saturating_add(rise.by))
}

fn list<'a>(rises: impl IntoIterator<Item = &'a Rise>) -> String {
    let one = |rise: &Rise| {
        let label = rise.counter.label();
        let singular =
            || label.strip_suffix("ies").map_or(label.trim_end_matches('s').into(), |stem| format!("{stem}y"));
        let floor = if rise.saturated { "at least " } else { "" };
        format!("{floor}{} {}", rise.by, if rise.by == 1 { singular() } else { label.into() })
    };
    rises.into_iter().map(one).collect::<Vec<_>>().join(", ")
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

impl Diagnosis<'_> {
    fn rises(&self, ports: impl IntoIterator<Item = PortId>, wanted: impl Fn(Counter) -> bool) -> Vec<Rise> {
        let (mut rises, start) = (Vec::new(), self.view.start());
        for port in ports {
            let Some(record) = self.view.store.get(port).filter(|record| record.errors_since(start) > 0) else {
                continue;
            };
            let risen = Counter::ALL.into_iter().zip(record.faults_since(start));
            for (counter, by) in risen.filter(|&(counter, by)| by > 0 && wanted(counter)) {
                rises.push(Rise { port, counter, by, saturated: record.last.is_saturated(counter) });
            }
        }
        rises
    }

    /// How much of the window has really been watched.
    fn watched(&self, link: Link) -> Duration {
        let firsts = link.ends().filter_map(|port| self.view.store.get(port)?.first_read_at);
        let start = self.view.window.start(self.view.now);
        let from = firsts.min().map_or(start, |first| first.max(start));
        self.view.now.duration_since(from).unwrap_or_default()
    }

    pub fn cable_errors(&mut self, link: Link) {
        let View { fabric, limits, .. } = self.view;
        let rises = self.rises(link.ends(), Counter::is_cable_error);
        let errors = total(&rises);
        // A link that goes down garbles its last symbols, and a host that is off is no bad cable.
        if errors < limits.cable_errors.min(limits.severe_cable_errors).get() || fabric[link.near].peer.is_none() {
            return;
        }
        let at = |port: PortId| rises.iter().filter(move |rise| rise.port == port);
        let mut ends: Vec<PortId> = link.ends().collect();
        ends.sort_by_key(|&end| std::cmp::Reverse(total(&at(end).copied().collect::<Vec<_>>())));
        let &[worse, better] = &ends[..] else { return };
        let mut directions = vec![[better, worse]];
        let mut message = format!("{} -> {}: {}", fabric.label_id(better), fabric.label_id(worse), list(at(worse)));
        if at(better).next().is_some() {
            directions.push([worse, better]);
            message += &format!(", and the other way {}", list(at(better)));
        }
        message += &format!(" in {}", units::span(self.watched(link)));
        let severity = if errors >= limits.severe_cable_errors.get() { Severity::Error } else { Severity::Warning };
        let evidence = self.report.add_weighted(errors, FindingKind::CableErrors, severity, message, ends);
        (evidence.rises, evidence.directions) = (rises, directions);
        evidence.advice = "Clean and reseat both ends. If the errors go on, replace the cable.".into();
    }

    /// Says whether the link is flapping.
    pub fn bounces(&mut self, link: Link) -> bool {
        let View { fabric, store, limits, .. } = self.view;
        let rises = self.rises(link.ends(), |counter| counter == LinkDowned);
        let stories = || link.ends().filter_map(|port| self.stories.get(&port));
        let timeline = stories().map(|story| &story.timeline[..]).max_by_key(|timeline| timeline.len()).unwrap_or(&[]);
        let logged = timeline.iter().filter(|transition| !transition.up).count() as u64;
        let seen = rises.iter().map(|rise| rise.by).fold(logged, u64::max);
        let downs = seen.saturating_sub(stories().map(|story| story.actions).max().unwrap_or(0));
        if downs == 0 {
            return false;
        }
        let watched = self.watched(link);
        let ever = link.ends().filter_map(|port| store.get(port)).map(|record| record.last.values[LinkDowned as usize]);
        let ever = ever.max().unwrap_or(0);
        let mut message = format!("{} went down {} in {}", self.label(link), times(downs), units::span(watched));
        let between_switches = link.ends().all(|port| self.known.memory.is_switch(port.guid));
        let (kind, severity) = match () {
            () if downs >= limits.flaps.get() => (FindingKind::Flapping, Severity::Error),
            () if watched < GLANCE && ever >= limits.flaps.get() => {
                message += &format!(", and {} since its counters were cleared", times(ever));
                (FindingKind::Flapping, Severity::Warning)
            }
            // That it is still down is a finding of its own.
            () if fabric[link.near].lost.is_some() && fabric[link.near].peer.is_none() => return false,
            // Hosts restart.
            () if !between_switches => (FindingKind::Bounced, Severity::Note),
            () => (FindingKind::Bounced, Severity::Warning),
        };
        let evidence = self.report.add_weighted(downs, kind, severity, message, link.ends().collect());
        (evidence.rises, evidence.timeline) = (rises, timeline[timeline.len().saturating_sub(TIMELINE)..].to_vec());
        if kind == FindingKind::Flapping {
            evidence.advice = "Disable the port, so that routes settle, and then replace the cable.".into();
        }
        kind == FindingKind::Flapping
    }

    pub fn drops(&mut self, link: Link) {
        let View { fabric, limits, .. } = self.view;
        let all = self.rises([link.near_id], |counter| !counter.is_cable_error());
        // What was on its way to a link that went down has to be discarded.
        if all.is_empty() || !fabric[link.near].is_up() || all.iter().any(|rise| rise.counter == LinkDowned) {
            return;
        }
        let kinds: [(_, &[Counter], _, _); 4] = [
            (
                FindingKind::Discards,
                &[XmitDiscards],
                limits.discards,
                "Its detail counters tell congestion from a wrong MTU.",
            ),
            (
                FindingKind::RelayErrors,
                &[RelayErrors],
                limits.relay_errors,
                "Packets come in for a LID that has no route.",
            ),
            (
                FindingKind::ConstraintErrors,
                &[XmitConstraintErrors, RcvConstraintErrors],
                limits.constraint_errors,
                "A host uses a partition that this port is not in.",
            ),
            (
                FindingKind::ManagementDrops,
                &[Vl15Dropped, Qp1Dropped],
                limits.management_drops,
                "Some tool sends management packets faster than this device takes them.",
            ),
        ];
        for (kind, counters, limit, advice) in kinds {
            let rises: Vec<Rise> = all.iter().filter(|rise| counters.contains(&rise.counter)).copied().collect();
            if total(&rises) >= limit.get() {
                let (label, span) = (self.label(link), units::span(self.watched(link)));
                let message = format!("{label}: {} at {} in {span}", list(&rises), fabric.label(link.near));
                let ports = link.ends().collect();
                let evidence = self.report.add_weighted(total(&rises), kind, Severity::Warning, message, ports);
                (evidence.rises, evidence.advice) = (rises, advice.into());
            }
        }
    }

    pub fn saturation(&mut self, link: Link) {
        let Some(record) = self.view.store.get(link.near_id) else { return };
        let faults = Counter::ALL[..Counter::FAULTS].iter();
        let full: Vec<_> = faults.filter(|&&counter| record.last.is_saturated(counter)).map(|c| c.name()).collect();
        if !full.is_empty() {
            let label = self.view.fabric.label(link.near);
            let message = format!("{label} can count no further in {}, so new errors are unseen", full.join(", "));
            self.report.add(FindingKind::Saturated, Severity::Note, message, vec![link.near_id]).advice =
                "Clear the port's counters.".into();
        }
    }
}
