//! Findings from fault counters that rise.

use std::num::NonZeroU64;
use std::time::Duration;

use super::diagnosis::{Diagnosis, Link};
use super::report::Pace;
use crate::config::health::Settings;
use crate::model::counter::Counter;
use crate::model::problem::{DropKind, Problem, Rise};
use crate::types::PortId;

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

impl Diagnosis<'_> {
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
        let pace = self.pace(link, &rises);
        let entry = self.report.add(problem, vec![receiver, sender]);
        entry.pace = Some(pace);
        entry.weight = errors;
        entry.evidence.rises = rises;
        entry.evidence.directions = directions;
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
            let pace = self.pace(link, &rises);
            let entry = self.report.add(problem, link.ends().collect());
            entry.weight = total(&rises);
            entry.pace = Some(pace);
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
    pub fn rises(&self, ports: impl IntoIterator<Item = PortId>, is_wanted: impl Fn(Counter) -> bool) -> Vec<Rise> {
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

    fn pace(&self, link: Link, rises: &[Rise]) -> Pace {
        let seconds = self.watched(link).as_secs_f64().max(1.0);
        let lately = rises.iter().filter_map(|rise| self.view.store.get(rise.port)?.rate(rise.counter)).sum();
        Pace { in_window: total(rises) as f64 / seconds, lately }
    }

    /// How much of the window has really been watched.
    pub fn watched(&self, link: Link) -> Duration {
        let first_read = link.ends().filter_map(|end| self.view.store.get(end)?.first_read_at).min();
        let from = first_read.map_or(self.view.start, |first_read| first_read.max(self.view.start));
        self.view.now.moment.since(from)
    }
}
