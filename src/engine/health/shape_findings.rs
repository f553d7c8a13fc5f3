//! Findings from the shape of the fabric: what is gone as a whole, and what differs from its peers.

use rustc_hash::FxHashSet;

use super::diagnosis::Diagnosis;
use crate::api::health::{FindingKind, Transition};
use crate::model::outage::outages;
use crate::model::peers::{Odd, odd_ones_out};
use crate::model::problem::Problem;
use crate::types::PortId;

impl Diagnosis<'_> {
    pub fn switches_down(&mut self) {
        let fabric = self.view.fabric;
        // Without our own link everything is out of sight, and nothing is known to be down.
        if fabric.local.number != 0 && !fabric.is_empty() && !fabric[fabric.local].is_up() {
            return;
        }
        for (outage, ports) in outages(fabric) {
            let weight = outage.switch_count + outage.cut_off.count + outage.weakened.count;
            let timeline = vec![Transition { time: outage.last_up, up: false }];
            let entry = self.report.add(Problem::SwitchDown(outage), ports);
            entry.weight = weight as u64;
            entry.evidence.timeline = timeline;
        }
    }

    /// Of the hosts with several links. One with a single link is told of by that.
    pub fn hosts_down(&mut self) {
        let fabric = self.view.fabric;
        for (_, host) in fabric.hosts().iter().filter(|(_, host)| host.links.len() > 1 && !host.is_present()) {
            // A host whose leaves are all gone has been cut off, and may well be running.
            let switch_ports = host.links.iter().filter_map(|link| fabric.find(link.switch_port?));
            let down = switch_ports.filter(|&at| !fabric[at].is_up());
            if let Some(last_up) = down.filter_map(|at| Some(fabric[at].lost.as_ref()?.since)).max() {
                let problem = Problem::HostDown { host: host.name.to_string(), links: host.links.len(), last_up };
                self.report.add(problem, host.ports().collect());
            }
        }
    }

    pub fn odd_ones_out(&mut self) {
        let degraded = self.report.entries().iter().filter(|entry| entry.problem.kind() == FindingKind::Degraded);
        let degraded: FxHashSet<PortId> = degraded.flat_map(|entry| entry.ports.iter().copied()).collect();
        for Odd { oddity, ports } in odd_ones_out(self.view.fabric) {
            if oddity.kind() != FindingKind::SlowLink || !degraded.contains(&ports[0]) {
                let weight = oddity.extent();
                self.report.add(Problem::Odd(oddity), ports).weight = weight;
            }
        }
    }
}
