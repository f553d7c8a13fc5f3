//! Findings from fault counters that rise.

use std::num::NonZeroU64;
use std::time::Duration;

use super::diagnosis::{Diagnosis, Link};
use crate::api::health::Transition;
use crate::config::health::Settings;
use crate::model::counter::Counter;
use crate::model::problem::{DropKind, LinkDowns, Problem, Rise};
use crate::types::PortId;

/// With less than this to go by, a link that flaps every minute shows only once.
const BRIEF_WATCH: Duration = Duration::from_secs(60);
/// How many of a link's changes its timeline lists.
const TRANSITIONS_LISTED: usize = 40;

/// Counters whose rises add up to one finding, from a limit on.
struct DropRule {
    kind: DropKind,
    counters: &'static [Counter],
    limit: NonZeroU64,
}

fn drop_rules(limits: &Settings) -> [DropRule; 4] {
    [
        DropRule { kind: DropKind::Discards, counters: &[Counter::XmitDiscards], limit: limits.discards },
        DropRule { kind: DropKind::RelayErrors, counters: &[Counter::RelayErrors], limit: limits.relay_errors },
        DropRule {
            kind: DropKind::ConstraintErrors,
            counters: &[Counter::XmitConstraintErrors, Counter::RcvConstraintErrors],
            limit: limits.constraint_errors,
        },
        DropRule {
            kind: DropKind::ManagementDrops,
            counters: &[Counter::Vl15Dropped, Counter::Qp1Dropped],
            limit: limits.management_drops,
        },
    ]
}

fn total(rises: &[Rise]) -> u64 {
    rises.iter().fold(0, |sum, rise| sum.saturating_add(rise.by))
}

impl<'a> Diagnosis<'a> {
    pub fn cable_errors(&mut self, link: Link) {
        let fabric = self.view.fabric;
        let limits = self.view.limits;
        // A link that goes down garbles its last symbols, and a host that is off is no bad cable.
        let (Some(_), Some(far)) = (fabric[link.near].peer, link.far_id) else { return };
        let rises = self.rises(link.ends(), Counter::is_cable_error);
        let errors = total(&rises);
        if errors < limits.cable_errors.min(limits.severe_cable_errors).get() {
            return;
        }

        // Errors are counted where they arrive, so the end with more is the receiver of the worse direction.
        let rises_at = |end: PortId| -> Vec<Rise> { rises.iter().copied().filter(|rise| rise.port == end).collect() };
        let mut receiver = link.near_id;
        let mut sender = far;
        if total(&rises_at(sender)) > total(&rises_at(receiver)) {
            std::mem::swap(&mut sender, &mut receiver);
        }
        let other_way = rises_at(sender);
        let mut directions = vec![[sender, receiver]];
        if !other_way.is_empty() {
            directions.push([receiver, sender]);
        }
        let problem = Problem::CableErrors {
            sender: fabric.label_id(sender),
            receiver: fabric.label_id(receiver),
            this_way: rises_at(receiver),
            other_way,
            span: self.watched(link),
            severe: errors >= limits.severe_cable_errors.get(),
        };
        let entry = self.report.add(problem, vec![receiver, sender]);
        entry.weight = errors;
        entry.evidence.rises = rises;
        entry.evidence.directions = directions;
    }

    /// Says whether the link is flapping.
    pub fn link_downs(&mut self, link: Link) -> bool {
        // A counter misses the downs of a device that restarts, and the log misses those between two sweeps.
        let rises = self.rises(link.ends(), |counter| counter == Counter::LinkDowned);
        let transitions = self.transitions(link);
        let counted = rises.iter().map(|rise| rise.by).max().unwrap_or(0);
        let logged = transitions.iter().filter(|transition| !transition.up).count() as u64;
        let count = counted.max(logged).saturating_sub(self.times_taken_down(link));
        if count == 0 {
            return false;
        }
        let Some(problem) = self.judge_downs(link, count) else { return false };
        let is_flapping = !matches!(problem, Problem::Bounced { .. });
        let entry = self.report.add(problem, link.ends().collect());
        entry.weight = count;
        entry.evidence.rises = rises;
        entry.evidence.timeline = transitions[transitions.len().saturating_sub(TRANSITIONS_LISTED)..].to_vec();
        is_flapping
    }

    fn judge_downs(&self, link: Link, count: u64) -> Option<Problem> {
        let flaps = self.view.limits.flaps.get();
        let downs = LinkDowns { link: self.label(link), count, span: self.watched(link) };
        if count >= flaps {
            return Some(Problem::Flapping(downs));
        }
        let records = link.ends().filter_map(|end| self.view.store.get(end));
        let since_cleared = records.map(|record| record.last.values[Counter::LinkDowned]).max().unwrap_or(0);
        if downs.span < BRIEF_WATCH && since_cleared >= flaps {
            return Some(Problem::LikelyFlapping { lately: downs, since_cleared });
        }
        let port = &self.view.fabric[link.near];
        if port.lost.is_some() && port.peer.is_none() {
            // That it is still down is a finding of its own.
            return None;
        }
        Some(Problem::Bounced { downs, between_switches: link.ends().all(|end| self.was_switch(end)) })
    }

    pub fn drops(&mut self, link: Link) {
        let fabric = self.view.fabric;
        let all_rises = self.rises([link.near_id], |counter| !counter.is_cable_error());
        // What was on its way to a link that went down has to be discarded.
        let went_down = !fabric[link.near].is_up() || all_rises.iter().any(|rise| rise.counter == Counter::LinkDowned);
        if all_rises.is_empty() || went_down {
            return;
        }
        for rule in drop_rules(self.view.limits) {
            let mut rises = all_rises.clone();
            rises.retain(|rise| rule.counters.contains(&rise.counter));
            if total(&rises) < rule.limit.get() {
                continue;
            }
            let problem = Problem::Drops {
                kind: rule.kind,
                link: self.label(link),
                port: fabric.label(link.near),
                rises: rises.clone(),
                span: self.watched(link),
            };
            let entry = self.report.add(problem, link.ends().collect());
            entry.weight = total(&rises);
            entry.evidence.rises = rises;
        }
    }

    pub fn saturation(&mut self, link: Link) {
        let Some(record) = self.view.store.get(link.near_id) else { return };
        let counters: Vec<Counter> = Counter::faults().filter(|&counter| record.last.is_saturated(counter)).collect();
        if !counters.is_empty() {
            let port = self.view.fabric.label(link.near);
            self.report.add(Problem::Saturated { port, counters }, vec![link.near_id]);
        }
    }

    /// The wanted fault counters that rose within the window.
    fn rises(&self, ports: impl IntoIterator<Item = PortId>, is_wanted: impl Fn(Counter) -> bool) -> Vec<Rise> {
        let mut rises = Vec::new();
        for port in ports {
            let Some(record) = self.view.store.get(port) else { continue };
            if record.errors_since(self.view.start) == 0 {
                continue;
            }
            for (counter, by) in Counter::faults().zip(record.faults_since(self.view.start)) {
                if by > 0 && is_wanted(counter) {
                    rises.push(Rise { port, counter, by, saturated: record.last.is_saturated(counter) });
                }
            }
        }
        rises
    }

    /// The link's changes, from the end of which the log knows more.
    fn transitions(&self, link: Link) -> &'a [Transition] {
        let events = self.events;
        let of_ends = link.ends().filter_map(|end| events.of(end)).map(|events| events.transitions.as_slice());
        of_ends.max_by_key(|transitions| transitions.len()).unwrap_or_default()
    }

    /// How much of the window has really been watched.
    fn watched(&self, link: Link) -> Duration {
        let first_read = link.ends().filter_map(|end| self.view.store.get(end)?.first_read_at).min();
        let from = first_read.map_or(self.view.start, |first_read| first_read.max(self.view.start));
        self.view.now.moment.since(from)
    }
}
