//! Findings about more than one link: managers, duplicates, silence, congestion and routes.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::diagnosis::Diagnosis;
use super::report::Report;
use crate::api::health::{Finding, FindingKind, Severity};
use crate::engine::counters::congestion::{Cause, Congestion, Root};
use crate::engine::counters::load;
use crate::model::fabric::{Fabric, PortRef};
use crate::routing::Verdict;
use crate::types::{PortId, SmState};

/// One miss may be a link that bounced at that moment.
const MISSES: u8 = 2;
const VICTIMS_LISTED: usize = 20;

impl Diagnosis<'_> {
    pub fn managers(&mut self) {
        let fabric = self.view.fabric;
        let masters: Vec<_> = fabric.managers.iter().filter(|manager| manager.state == SmState::MASTER).collect();
        if masters.is_empty() && !self.known.managing && !fabric.is_empty() {
            let message = "no subnet manager is master, so links that come up will carry no traffic".into();
            self.report.add(FindingKind::NoMaster, Severity::Error, message, Vec::new()).advice =
                "Start one, such as: fabtop daemon --sm".into();
        } else if masters.len() > 1 {
            let ports: Vec<PortId> = masters.iter().map(|master| master.port).collect();
            let names: Vec<String> = ports.iter().map(|&port| fabric.label_id(port)).collect();
            let message = format!("{} subnet managers are master at once: {}", names.len(), names.join(", "));
            self.report.add(FindingKind::SeveralMasters, Severity::Error, message, ports).advice =
                "Managers ignore each other when their SM_Keys differ. Give them one key, or stop one.".into();
        }
        for other in fabric.managers.iter().filter(|other| other.foreign_key) {
            let message = format!("the subnet manager at {} has another SM_Key", fabric.label_id(other.port));
            self.report.add(FindingKind::ForeignSmKey, Severity::Warning, message, vec![other.port]).advice =
                "It will neither hand over nor be handed over to. Give both one key, or stop it.".into();
        }
        for warning in &self.known.warnings {
            self.report.add(warning.kind, warning.kind.spec().severity, warning.message.clone(), warning.ports.clone());
        }
    }

    pub fn duplicates(&mut self) {
        let fabric = self.view.fabric;
        for twin in &fabric.duplicates {
            let [first, second] = [twin.first, twin.second].map(|port| fabric.label_id(port));
            let message = format!("two devices have the GUID {}: one at {first} and one at {second}", twin.guid);
            self.report.add(FindingKind::DuplicateGuid, Severity::Error, message, vec![twin.second, twin.first]);
        }
        for (at, port) in fabric.end_ports().filter(|(_, port)| port.lid.is_assigned()) {
            let mut holders = port.lid.range(port.lmc).filter_map(|lid| Some((lid, fabric.port_at(lid)?)));
            if let Some((lid, other)) = holders.find(|&(_, holder)| holder != at) {
                let message = format!("{} and {} both have LID {lid}", fabric.label(other), fabric.label(at));
                self.report.add(
                    FindingKind::DuplicateLid,
                    Severity::Error,
                    message,
                    vec![fabric.id(at), fabric.id(other)],
                );
            }
        }
    }

    pub fn silence(&mut self) {
        let (fabric, mut named) = (self.view.fabric, FxHashSet::default());
        for (id, node) in fabric.nodes() {
            let cabled = node.real_ports().iter().filter_map(|port| Some((PortRef::new(id, port.number), port.peer?)));
            let missed = |at| self.view.record(at).is_some_and(|record| record.misses >= MISSES);
            let mut silent = cabled.clone().filter(|&(at, _)| node.stale || missed(at)).peekable();
            let Some(&(first, _)) = silent.peek() else { continue };
            let whole = silent.clone().count() == cabled.count();
            let (own, peer) = silent.find(|(_, peer)| fabric[peer.node].is_switch()).unwrap_or((first, first));
            let who = if whole { fabric.node_label(id) } else { fabric.label(own) };
            let place = if peer == own { String::new() } else { format!(", at {},", fabric.label(peer)) };
            let what = if node.stale { "does not answer" } else { "does not answer for its counters" };
            let mut ports = vec![fabric.id(peer), fabric.id(own)];
            ports.dedup();
            named.extend(ports.iter().copied());
            self.report.add(FindingKind::Silent, Severity::Warning, format!("{who}{place} {what}"), ports).advice =
                "Its link is up. The node may be hung, or the route to it broken.".into();
        }
        for gap in fabric.gaps.iter().filter(|gap| !named.contains(&gap.port)) {
            let message = format!("what is at {} is unknown: {}", fabric.label_id(gap.port), gap.why);
            self.report.add(FindingKind::Unexplored, Severity::Warning, message, vec![gap.port]);
        }
    }

    pub fn congestion(&mut self) {
        let (view, fabric) = (self.view, self.view.fabric);
        let (mut congestion, mut trees) = (Congestion::new(view), BTreeMap::<Root, Vec<(f64, PortRef)>>::new());
        for (at, _) in fabric.ports().filter(|(_, port)| port.peer.is_some()) {
            let traffic = view.traffic(at);
            if let Some(wait) = traffic.wait.filter(|_| view.is_stalled(traffic)) {
                trees.entry(congestion.root(at)).or_default().push((wait, at));
            }
        }
        for (Root { port, cause }, mut victims) in trees {
            victims.retain(|&(_, victim)| victim != port);
            victims.sort_by(|a, b| b.0.total_cmp(&a.0));
            let link = self.link(port);
            let receiver = link.far_id.map(|far| fabric.label_id(far)).unwrap_or_default();
            let share = load(&fabric[port], view.traffic(port).xmit).unwrap_or(0.0) * 100.0;
            let (why, advice) = match cause {
                Cause::Full => (format!("is {share:.0}% full"), "More is sent this way than the link carries."),
                Cause::Bursts => (
                    format!("is {share:.0}% full on average, and likely full at times"),
                    "Bursts sent this way are more than the link carries.",
                ),
                Cause::SlowReceiver => ("waits for its receiver".into(), "Look at the receiver: its bus, CPU or load."),
                Cause::Circle => {
                    ("is in a ring of stalled ports".into(), "Look for a credit loop: fabtop check --routes")
                }
            };
            let mut message = format!("congestion starts at {} -> {receiver}, which {why}", fabric.label(port));
            match victims.len() {
                0 => {}
                1 => message += "; 1 port behind it stalls",
                count => message += &format!("; {count} ports behind it stall"),
            }
            let (weight, ports) = (victims.len() as u64, link.ends().collect());
            let evidence = self.report.add_weighted(weight, FindingKind::Congestion, Severity::Warning, message, ports);
            evidence.victims = victims.iter().take(VICTIMS_LISTED).map(|&(_, victim)| fabric.id(victim)).collect();
            evidence.advice = advice.into();
        }
    }
}

pub fn route_findings(fabric: &Fabric, verdict: &Verdict) -> Vec<Finding> {
    let mut report = Report::default();
    let switch = |node| fabric.id(PortRef::new(node, 0));
    if let Some(message) = verdict.describe_credit_loop(fabric) {
        let ports = verdict.credit_loop.iter().map(|&port| fabric.id(port)).collect();
        report.add(FindingKind::CreditLoop, Severity::Error, message, ports);
    }
    for lost in &verdict.lost {
        let ports = vec![switch(lost.at), fabric.id(lost.to)];
        report.add_weighted(lost.sources.into(), FindingKind::LostRoute, Severity::Error, lost.describe(fabric), ports);
    }
    let listed: u64 = verdict.lost.iter().map(|lost| u64::from(lost.sources)).sum();
    if verdict.lost_pairs > listed {
        let message = format!("{} more routes from a switch to a LID are lost", verdict.lost_pairs - listed);
        report.add(FindingKind::LostRoute, Severity::Error, message, Vec::new());
    }
    for link in &verdict.overloaded {
        let ports = vec![fabric.id(link.port)];
        report.add_weighted(
            link.routes.into(),
            FindingKind::OverloadedLink,
            Severity::Warning,
            link.describe(fabric),
            ports,
        );
    }
    for &node in &verdict.unknown {
        let message = format!("the forwarding table of {} could not be read", fabric.node_label(node));
        report.add(FindingKind::UnreadTable, Severity::Warning, message, vec![switch(node)]);
    }
    report.worst_first()
}
