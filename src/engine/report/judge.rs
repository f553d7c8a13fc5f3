//! Holds what was recorded against the limits. It takes plain data, and asks nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::coverage::Tally;
use super::downs::{Downs, takedowns};
use super::extent::{Cable, Extent};
use super::facts::Facts;
use super::findings::{Bearing, bearing};
use crate::api::counters::{Counter, Freshness};
use crate::api::failure::ReportFailure;
use crate::api::health::{Finding, FindingKind, Rise};
use crate::api::report::{BadCable, CableEnd, Criterion, Evidence, Fault, Remark, Report, Terms};
use crate::engine::compare::{self, Comparison};
use crate::formats::plan::Plan;
use crate::model::phy::{Concern, Measure};
use crate::model::scope::Scope;
use crate::types::{PortId, hostlist};

/// How many of the times at which a link went down are given.
const DOWNS_LISTED: usize = 5;

struct Judge<'a> {
    facts: &'a Facts,
    terms: &'a Terms,
    extent: &'a Extent,
    /// By the cable's place in the extent.
    condemned: BTreeMap<usize, Vec<Evidence>>,
    faults: Vec<Fault>,
    remarks: Vec<Remark>,
    tally: Tally,
}

pub fn report(facts: &Facts, terms: Terms, plan: Option<&Plan>) -> Result<Report, ReportFailure> {
    let fabric = &*facts.fabric;
    let comparison = plan.map(|plan| compare::with_fabric(plan, fabric)).transpose();
    let comparison = comparison.map_err(|error| ReportFailure::BadPlan { cause: error.to_string() })?;
    // The history has refused a bad list already.
    let names = terms.hosts.as_deref().and_then(|hosts| hostlist::expand(hosts).ok());
    let scope = names.map(|names| Scope::of_named(fabric, &names));
    let extent = Extent::of(fabric, scope.as_ref(), comparison.as_ref());

    let mut judge = Judge {
        facts,
        terms: &terms,
        extent: &extent,
        condemned: BTreeMap::new(),
        faults: Vec::new(),
        remarks: Vec::new(),
        tally: Tally::default(),
    };
    let downs = Downs::of(facts, extent.cables.iter().chain(&extent.other_cables));
    judge.restarts(&downs);
    for (place, &cable) in extent.cables.iter().enumerate() {
        judge.errors(place, cable);
        judge.link_downs(place, cable, downs.unexplained[&cable]);
        judge.bit_errors(place, cable);
        judge.counters_read(cable);
        judge.tally.add_load(facts, cable);
    }
    for finding in &facts.checked.findings {
        judge.finding(finding);
    }
    if let Some(comparison) = &comparison {
        judge.differences(comparison, scope.as_ref());
    }

    let Judge { condemned, mut faults, remarks, tally, .. } = judge;
    let mut cables: Vec<BadCable> =
        condemned.into_iter().map(|(place, evidence)| bad_cable(facts, extent.cables[place], evidence)).collect();
    cables.sort_by_key(|cable| Reverse(cable.evidence.len()));
    faults.sort_by_key(|fault| fault.evidence.criterion() as usize);
    Ok(Report {
        origin: facts.origin.clone(),
        plan: plan.map(|plan| plan.file.clone().unwrap_or_default()),
        span: facts.span.clone(),
        covered: tally.covered(fabric, &extent),
        gaps: tally.gaps(facts, &extent, plan.is_some()),
        rate_limits: tally.rate_limits,
        terms,
        cables,
        faults,
        remarks,
    })
}

impl Judge<'_> {
    fn condemn(&mut self, place: usize, evidence: Evidence) {
        self.condemned.entry(place).or_default().push(evidence);
    }

    fn link_label(&self, [near, far]: Cable) -> String {
        format!("{} <-> {}", self.facts.fabric.label_id(near), self.facts.fabric.label_id(far))
    }

    fn errors(&mut self, place: usize, cable: Cable) {
        let rises = cable.map(|end| self.cable_errors_at(end));
        let total = rises.iter().flatten().fold(0_u64, |sum, rise| sum.saturating_add(rise.by));
        if total <= self.terms.most_errors {
            return;
        }
        for (end, rises) in cable.into_iter().zip(rises).filter(|(_, rises)| !rises.is_empty()) {
            self.condemn(place, Evidence::Errors { port: self.facts.fabric.label_id(end), rises });
        }
    }

    fn cable_errors_at(&self, port: PortId) -> Vec<Rise> {
        let rise = |counter: Counter| {
            let cell = self.facts.counters.get(&port)?.cells[counter].filter(|cell| cell.rise > 0)?;
            Some(Rise { port, counter, by: cell.rise, saturated: cell.saturated })
        };
        Counter::faults().filter(|counter| counter.is_cable_error()).filter_map(rise).collect()
    }

    fn restarts(&mut self, downs: &Downs) {
        for (&guid, &count) in downs.switch_restarts.iter().filter(|(guid, _)| self.extent.nodes.contains(guid)) {
            if count > self.terms.most_downs {
                let evidence = Evidence::SwitchRestarts { node: self.facts.fabric.node_label_of(guid), count };
                self.faults.push(Fault { evidence, ports: vec![PortId { guid, port: 0 }] });
            }
        }
        for (host, &(adapter, count)) in &downs.host_restarts {
            if self.extent.nodes.contains(&adapter) {
                self.remarks.push(Remark::HostRestarts { host: host.clone(), count });
            }
        }
    }

    fn link_downs(&mut self, place: usize, cable: Cable, count: u64) {
        if let Some(&at) = self.facts.replaced.get(&cable[0]) {
            self.remarks.push(Remark::Replaced { link: self.link_label(cable), at });
        }
        if let count @ 1.. = takedowns(self.facts, cable) {
            self.remarks.push(Remark::TakenDown { link: self.link_label(cable), count });
        }
        if count <= self.terms.most_downs {
            return;
        }
        let seen = self.facts.downs.get(&cable[0]).map_or(&[][..], Vec::as_slice);
        let times = seen[seen.len().saturating_sub(DOWNS_LISTED)..].to_vec();
        let host = self.facts.fabric.hosts().of_adapter(cable[1].guid);
        let may_be_restart = host.is_some_and(|host| host.links.len() == 1);
        let evidence = Evidence::Downs { link: self.link_label(cable), count, times, may_be_restart };
        if may_be_restart {
            self.faults.push(Fault { evidence, ports: cable.into() });
        } else {
            self.condemn(place, evidence);
        }
    }

    fn bit_errors(&mut self, place: usize, cable: Cable) {
        let fabric = &*self.facts.fabric;
        for port in cable {
            let speed = fabric.find(port).and_then(|at| fabric[at].rate).map(|rate| rate.speed);
            let Some((end, speed)) = self.facts.physical.get(&port).zip(speed) else { continue };
            self.tally.add_bits(&end.counted);
            for measure in Measure::BIT_ERRORS {
                let Some(rate) = end.counted.rate(measure) else { continue };
                let limit = measure.limit_unless(self.facts.configured_limits[measure as usize], speed, end.fec);
                self.tally.add_limit(measure, limit);
                if let Some(concern) = Concern::over_limit(measure, rate, limit) {
                    self.condemn(place, Evidence::BitErrors { port: fabric.label_id(port), concern });
                }
            }
        }
    }

    /// A link that is down at the end fails for that.
    fn counters_read(&mut self, cable: Cable) {
        let fabric = &*self.facts.fabric;
        if !fabric.find(cable[0]).is_some_and(|at| fabric[at].is_active()) {
            return;
        }
        for end in cable {
            let port = fabric.label_id(end);
            let can_count = |counter: &Counter| counter.is_cable_error() || *counter == Counter::LinkDowned;
            let evidence = match self.facts.counters.get(&end).filter(|read| read.freshness == Freshness::Fresh) {
                None => Evidence::Uncounted { port },
                Some(read)
                    if Counter::faults().filter(can_count).filter_map(|it| read.cells[it]).any(|it| it.saturated) =>
                {
                    Evidence::Saturated { port }
                }
                Some(_) => continue,
            };
            self.faults.push(Fault { evidence, ports: vec![end] });
        }
    }

    fn finding(&mut self, finding: &Finding) {
        let Finding { kind, message, ports, .. } = finding;
        // A host that was asked for by name matters wherever it is.
        if *kind != FindingKind::HostAbsent && !self.extent.is_touched_by(ports) {
            return;
        }
        let evidence = |criterion| Evidence::Finding { kind: *kind, criterion, message: message.clone() };
        match (bearing(finding), self.extent.cable_of(ports)) {
            (Bearing::OnCable(_), Some(place)) if *kind == FindingKind::BitErrorRate && self.has_bit_errors(place) => {}
            (Bearing::OnCable(criterion), Some(place)) => self.condemn(place, evidence(criterion)),
            (Bearing::OnCable(criterion) | Bearing::Fault(criterion), _) => {
                self.faults.push(Fault { evidence: evidence(criterion), ports: ports.clone() });
            }
            (Bearing::Remark, _) => self.remarks.push(Remark::Note { message: message.clone() }),
            (Bearing::None, _) => {}
        }
    }

    fn has_bit_errors(&self, place: usize) -> bool {
        self.condemned.get(&place).into_iter().flatten().any(|evidence| matches!(evidence, Evidence::BitErrors { .. }))
    }

    fn differences(&mut self, comparison: &Comparison, hosts: Option<&Scope>) {
        for difference in &comparison.differences {
            if hosts.is_none_or(|scope| scope.is_touched_by(&self.facts.fabric, &difference.ports)) {
                let kind = difference.kind.finding_kind();
                let message = difference.message.clone();
                let evidence = Evidence::Finding { kind, criterion: Criterion::Cabling, message };
                self.faults.push(Fault { evidence, ports: difference.ports.clone() });
            }
        }
    }
}

fn bad_cable(facts: &Facts, cable: Cable, evidence: Vec<Evidence>) -> BadCable {
    let fabric = &*facts.fabric;
    let end = |port: PortId| {
        let faceplate = match fabric.find(port) {
            Some(at) => fabric[at.node].faceplate(),
            None => fabric.known_end(port).and_then(|end| end.faceplate),
        };
        CableEnd {
            port,
            node: fabric.node_label_of(port.guid),
            label: faceplate.and_then(|faceplate| faceplate.label(port.port)),
            module: facts.physical.get(&port).and_then(|end| end.module.clone()),
        }
    };
    BadCable { ends: cable.map(end), rate: fabric.find(cable[0]).and_then(|at| fabric[at].rate), evidence }
}
