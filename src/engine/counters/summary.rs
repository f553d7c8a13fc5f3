//! Load and errors, rolled up for each switch and for the whole fabric.

use super::congestion::Congestion;
use super::plan::has_cable;
use super::view::{View, higher, peak_utilisation, utilisation};
use crate::api::counters::{RankedPort, Rollup, Summary, Traffic};
use crate::model::fabric::PortRef;

/// How many of the busiest and of the most stalled ports a summary lists.
const RANKED_PORTS: usize = 32;
/// Our own packets alone stay below this utilisation, and do not make a port busy.
const LEAST_BUSY: f32 = 0.001;

impl View<'_> {
    /// Fills in all but what tells of the rounds themselves.
    pub fn summary(&self) -> Summary {
        let fabric = self.fabric;
        let mut summary = Summary { window: self.window, ..Summary::default() };
        summary.switches = fabric.switches().map(|(_, switch)| (switch.guid, Rollup::default())).collect();
        let mut busy = Vec::new();
        let mut waiting = Vec::new();
        for (at, port) in fabric.ports().filter(|(_, port)| has_cable(port)) {
            let Some(record) = self.record(at) else { continue };
            let traffic = self.traffic_of(at, record);
            let own = Rollup {
                fresh: record.is_fresh().into(),
                stale: record.is_stale().into(),
                traffic,
                peak_load: peak_utilisation(port, traffic),
                errors: record.errors_since(self.start),
            };
            self.roll_up(&mut summary, at, own);
            if let Some(share) = utilisation(port, traffic.xmit)
                && share >= LEAST_BUSY
            {
                busy.push((share.into(), at));
            }
            if traffic.stall() > 0.0 {
                waiting.push((traffic.stall(), at));
            }
        }
        let mut congestion = Congestion::new(*self);
        summary.busiest = highest(busy).map(|at| self.ranked(at, &mut congestion)).collect();
        summary.stalled = highest(waiting).map(|at| self.ranked(at, &mut congestion)).collect();
        summary
    }

    fn roll_up(&self, summary: &mut Summary, at: PortRef, own: Rollup) {
        let node = &self.fabric[at.node];
        // Only hosts count towards the fabric's traffic, or each byte would count once for every hop.
        let traffic = if node.is_adapter() { own.traffic } else { Traffic::default() };
        add(&mut summary.fabric, Rollup { traffic, ..own });
        if let Some(switch) = summary.switches.get_mut(&node.guid) {
            add(switch, own);
        } else if let Some(peer) = self.fabric[at].peer
            && let Some(switch) = summary.switches.get_mut(&self.fabric[peer.node].guid)
        {
            add(switch, Rollup { errors: own.errors, ..Rollup::default() });
        }
    }

    fn ranked(&self, at: PortRef, congestion: &mut Congestion) -> RankedPort {
        let traffic = self.traffic(at);
        let root = self.is_stalled(traffic).then(|| self.fabric.id(congestion.root(at).port));
        RankedPort { port: self.fabric.id(at), traffic, load: utilisation(&self.fabric[at], traffic.xmit), root }
    }
}

/// The ports with the highest scores, highest first.
fn highest(mut scored: Vec<(f64, PortRef)>) -> impl Iterator<Item = PortRef> {
    let order =
        |(score_a, a): &(f64, PortRef), (score_b, b): &(f64, PortRef)| score_b.total_cmp(score_a).then(a.cmp(b));
    if scored.len() > RANKED_PORTS {
        scored.select_nth_unstable_by(RANKED_PORTS, order);
        scored.truncate(RANKED_PORTS);
    }
    scored.sort_by(order);
    scored.into_iter().map(|(_, port)| port)
}

fn add(sum: &mut Rollup, part: Rollup) {
    sum.fresh += part.fresh;
    sum.stale += part.stale;
    add_if_known(&mut sum.traffic.xmit, part.traffic.xmit);
    add_if_known(&mut sum.traffic.rcv, part.traffic.rcv);
    add_if_known(&mut sum.traffic.wait, part.traffic.wait);
    sum.traffic.wait_share = higher(sum.traffic.wait_share, part.traffic.wait_share);
    sum.peak_load = higher(sum.peak_load, part.peak_load);
    sum.errors = sum.errors.saturating_add(part.errors);
}

/// A sum stays unknown only while all its parts are.
fn add_if_known(sum: &mut Option<f64>, part: Option<f64>) {
    if let Some(part) = part {
        *sum.get_or_insert(0.0) += part;
    }
}
