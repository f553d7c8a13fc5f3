//! Follows each flow through the forwarding tables, and turns the flows' rates into those of the ports' counters.

use std::f64::consts::TAU;

use super::sharing::{Link, bits_per_second, share};
use crate::sim::world::{Event, Flow, MAX_HOPS, PortIx, World};

/// Data counters count words.
const WORD_BITS: f64 = 32.0;

impl World {
    /// Notes that routes may have changed. The flows follow shortly, once for a whole burst of changes.
    pub fn disturb_traffic(&mut self) {
        if self.has_traffic() && !self.load.reroute_due {
            self.load.reroute_due = true;
            self.schedule(self.load.period() / 5, Event::Reroute);
        }
    }

    /// Lets loads wander. It is called when counters are read, so a fabric that nobody watches costs nothing.
    pub fn vary_traffic(&mut self) {
        let load = &self.load;
        let wanders = load.jobs.iter().any(|job| job.vary > 0.0);
        if wanders && !load.reroute_due && self.now >= load.shared_at + load.period() {
            self.share_links();
        }
    }

    pub fn route_traffic(&mut self) {
        // Taken out, so that the rest of the world can be read while it is changed.
        let mut load = std::mem::take(&mut self.load);
        load.hops.clear();
        for flow in load.jobs.iter_mut().flat_map(|job| &mut job.flows) {
            let start = load.hops.len();
            if !self.trace(flow, &mut load.hops) {
                load.hops.truncate(start);
            }
            flow.route = start..load.hops.len();
        }
        load.reroute_due = false;
        self.load = load;
        self.share_links();
    }

    /// Appends the flow's exit ports, and says whether it arrives.
    fn trace(&self, flow: &Flow, hops: &mut Vec<PortIx>) -> bool {
        let lid = self.ports[flow.to].info.lid;
        let mut exit = flow.from;
        for _ in 0..MAX_HOPS {
            let Some(entry) = self.ports[exit].peer else { return false };
            if !self.ports[exit].is_active() || !self.ports[entry].is_active() {
                return false;
            }
            hops.push(exit);
            let node = self.node_of(entry);
            let Some(switch) = &node.switch else { return entry == flow.to };
            let Some(next) = switch.exit(lid).and_then(|number| node.port(number)) else { return false };
            exit = next;
        }
        false
    }

    /// What each flow would like to send just now: a slow swell over its job, and some noise of its own.
    fn demands(&self) -> Vec<f64> {
        let mut demands = Vec::new();
        for job in &self.load.jobs {
            let swell_seconds = (20 + job.seed % 30) as f64;
            let swell = (TAU * self.now.as_secs_f64() / swell_seconds).sin();
            let mut random = fastrand::Rng::with_seed(job.seed ^ self.now.as_secs());
            for flow in &job.flows {
                let noise = random.f64() - 0.5;
                // The weights keep the sum between -1 and 1.
                demands.push(flow.demand * (1.0 + job.vary * (0.7 * swell + 0.6 * noise)));
            }
        }
        demands
    }

    fn share_links(&mut self) {
        self.load.shared_at = self.now;
        let routes: Vec<&[PortIx]> = self.load.flows().map(|flow| &self.load.hops[flow.route.clone()]).collect();
        let mut links = vec![Link::default(); self.ports.len()];
        for cable in self.cables.iter() {
            let Some(rate) = cable.rate else { continue };
            for end in cable.ends {
                links[end.position()].capacity = bits_per_second(rate);
            }
        }
        share(&routes, &self.demands(), &mut links);

        for (port, link) in self.ports.iter_mut().zip(&links) {
            let received = port.peer.map_or(0.0, |peer| links[peer.position()].used);
            let lanes = port.cable.and_then(|cable| self.cables[cable].rate?.width.lanes()).unwrap_or(4);
            let tick_bits = self.nodes[port.node].wait_tick_bits(self.kind, lanes);
            port.counters.change_rates(self.now, |rates| {
                rates.xmit_words = link.used / WORD_BITS;
                rates.rcv_words = received / WORD_BITS;
                rates.wait_ticks = link.waiting() / tick_bits;
            });
        }
    }
}
