//! Findings about more than one link: managers, duplicates, silence and congestion.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::diagnosis::Diagnosis;
use crate::api::counters::Traffic;
use crate::engine::counters::congestion::{Congestion, Root};
use crate::engine::counters::utilisation;
use crate::model::fabric::{NodeId, PortRef};

use crate::model::problem::{CongestionCause, Problem};
use crate::types::{PortId, SmState};

/// One miss may be a link that bounced at that moment.
const MISSES_FOR_SILENCE: u8 = 2;
const VICTIMS_LISTED: usize = 20;

struct StalledPort {
    port: PortRef,
    traffic: Traffic,
}

impl Diagnosis<'_> {
    pub fn managers(&mut self) {
        let fabric = self.view.fabric;
        let masters = fabric.managers.iter().filter(|manager| manager.state == SmState::MASTER);
        let masters: Vec<PortId> = masters.map(|master| master.port).collect();
        if masters.is_empty() && !self.circumstances.managing && !fabric.is_empty() {
            self.report.add(Problem::NoMaster, Vec::new());
        } else if masters.len() > 1 {
            let ports = masters.iter().map(|&port| fabric.label_id(port)).collect();
            self.report.add(Problem::SeveralMasters { ports }, masters);
        }
        for manager in fabric.managers.iter().filter(|manager| manager.foreign_key) {
            self.report.add(Problem::ForeignSmKey { port: fabric.label_id(manager.port) }, vec![manager.port]);
        }
        for warning in &self.circumstances.warnings {
            let problem = Problem::ManagerWarning { kind: warning.kind, message: warning.message.clone() };
            self.report.add(problem, warning.ports.clone());
        }
    }

    pub fn duplicates(&mut self) {
        let fabric = self.view.fabric;
        for duplicate in &fabric.duplicates {
            let problem = Problem::DuplicateGuid {
                guid: duplicate.guid,
                first: fabric.label_id(duplicate.first),
                second: fabric.label_id(duplicate.second),
            };
            self.report.add(problem, vec![duplicate.second, duplicate.first]);
        }
        for (at, port) in fabric.end_ports().filter(|(_, port)| port.lid.is_assigned()) {
            let mut holders = port.lid.range(port.lmc).filter_map(|lid| Some((lid, fabric.port_at(lid)?)));
            if let Some((lid, other)) = holders.find(|&(_, holder)| holder != at) {
                let problem = Problem::DuplicateLid { lid, first: fabric.label(other), second: fabric.label(at) };
                self.report.add(problem, vec![fabric.id(at), fabric.id(other)]);
            }
        }
    }

    pub fn silence(&mut self) {
        let fabric = self.view.fabric;
        let mut reported = FxHashSet::default();
        for (node, _) in fabric.nodes() {
            if let Some((problem, ports)) = self.silence_of(node) {
                reported.extend(ports.iter().copied());
                self.report.add(problem, ports);
            }
        }
        for gap in fabric.gaps.iter().filter(|gap| !reported.contains(&gap.port)) {
            let is_active = fabric.find(gap.port).is_some_and(|at| fabric[at].is_active() && fabric[at].peer.is_none());
            let problem = Problem::Unexplored {
                port: fabric.label_id(gap.port),
                why: gap.why.clone(),
                is_active: is_active && !fabric.from_sa,
            };
            self.report.add(problem, vec![gap.port]);
        }
    }

    fn silence_of(&self, id: NodeId) -> Option<(Problem, Vec<PortId>)> {
        let fabric = self.view.fabric;
        let node = &fabric[id];
        let cabled = node.real_ports().iter().filter(|port| port.peer.is_some());
        let cabled = cabled.map(|port| PortRef::new(id, port.number));
        let has_missed = |at| self.view.record(at).is_some_and(|record| record.misses >= MISSES_FOR_SILENCE);
        let silent: Vec<PortRef> = cabled.clone().filter(|&at| node.stale || has_missed(at)).collect();
        let first = *silent.first()?;

        // An operator finds a silent node by the switch port that it is cabled to.
        let switch_port_of = |at: PortRef| fabric[at].peer.filter(|peer| fabric[peer.node].is_switch());
        let own = silent.iter().copied().find(|&at| switch_port_of(at).is_some()).unwrap_or(first);
        let switch_port = switch_port_of(own);
        let is_whole_node = silent.len() == cabled.count();
        let problem = Problem::Silent {
            who: if is_whole_node { fabric.node_label(id) } else { fabric.label(own) },
            switch_port: switch_port.map(|port| fabric.label(port)),
            counters_only: !node.stale,
        };
        let ports = switch_port.into_iter().chain([own]).map(|port| fabric.id(port)).collect();
        Some((problem, ports))
    }

    pub fn congestion(&mut self) {
        let view = self.view;
        let mut congestion = Congestion::new(view);
        let mut by_root = BTreeMap::<Root, Vec<StalledPort>>::new();
        for (port, _) in view.fabric.ports().filter(|(_, port)| port.peer.is_some()) {
            let traffic = view.traffic(port);
            if view.is_stalled(traffic) {
                by_root.entry(congestion.root(port)).or_default().push(StalledPort { port, traffic });
            }
        }
        by_root.retain(|root, _| root.cause == CongestionCause::Full || !congestion.awaits_rates_beyond(root.port));
        for (root, stalled) in by_root {
            self.congestion_at(root, stalled);
        }
    }

    fn congestion_at(&mut self, root: Root, mut victims: Vec<StalledPort>) {
        let fabric = self.view.fabric;
        let wait_share = victims.iter().filter_map(|victim| victim.traffic.wait_share).reduce(f32::max);
        victims.retain(|victim| victim.port != root.port);
        victims.sort_by(|a, b| b.traffic.stall().total_cmp(&a.traffic.stall()));
        let link = self.link(root.port);
        let problem = Problem::Congestion {
            sender: fabric.label(root.port),
            receiver: link.far_id.map(|far| fabric.label_id(far)).unwrap_or_default(),
            cause: root.cause,
            utilisation: utilisation(&fabric[root.port], self.view.traffic(root.port).xmit).unwrap_or(0.0),
            victims: victims.len(),
            wait_share,
        };
        let entry = self.report.add(problem, link.ends().collect());
        entry.weight = victims.len() as u64;
        entry.evidence.victims = victims.iter().take(VICTIMS_LISTED).map(|victim| fabric.id(victim.port)).collect();
    }
}
