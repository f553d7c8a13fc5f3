//! Starting and stopping traffic: who sends to whom.

use super::sharing::bits_per_second;
use crate::formats::scenario::{Pattern, Traffic};
use crate::sim::error::SimError;
use crate::sim::world::{Event, Flow, Job, NodeIx, PortIx, World};

/// Under uniform traffic a port sends to up to this many others.
const MOST_PEERS: usize = 16;
/// It sends to fewer once a job would have more flows than this.
const MOST_FLOWS: usize = 80_000;

/// The ports that take part in a job.
struct Participants {
    senders: Vec<PortIx>,
    /// Of an incast.
    target: Option<PortIx>,
}

impl World {
    pub fn check_traffic(&self, traffic: &Traffic) -> Result<(), SimError> {
        self.participants(traffic).map(drop)
    }

    pub fn start_traffic(&mut self, traffic: &Traffic) -> Result<String, SimError> {
        let Participants { mut senders, target } = self.participants(traffic)?;
        let count = senders.len();
        if matches!(traffic.pattern, Pattern::Uniform | Pattern::Permutation) {
            self.random.shuffle(&mut senders);
        }
        let peers = match traffic.pattern {
            Pattern::Uniform => (MOST_FLOWS / count).clamp(1, MOST_PEERS).min(count - 1),
            _ => 1,
        };
        // Each sends to those that follow it in the list, so all receive as much as they send.
        let mut flows = Vec::with_capacity(count * peers);
        for (position, &from) in senders.iter().enumerate() {
            let demand = traffic.load * bits_per_second(self.ports[from].top_rate) / peers as f64;
            for step in 1..=peers {
                let to = target.unwrap_or(senders[(position + step) % count]);
                flows.push(Flow { from, to, demand, route: 0..0 });
            }
        }
        let id = self.next_serial();
        self.load.jobs.push(Job { id, seed: self.random.u64(..), vary: traffic.vary, flows });
        if let Some(lasts) = traffic.lasts {
            self.schedule(lasts, Event::TrafficEnds { job: id });
        }
        self.route_traffic();
        Ok(format!("{} traffic from {count} ports at {:.0}% load", traffic.pattern.name(), traffic.load * 100.0))
    }

    pub fn stop_job(&mut self, id: u32) {
        self.load.jobs.retain(|job| job.id != id);
        self.route_traffic();
    }

    pub fn stop_all_traffic(&mut self) {
        self.load.jobs.clear();
        self.route_traffic();
    }

    pub fn has_traffic(&self) -> bool {
        !self.load.jobs.is_empty()
    }

    fn participants(&self, traffic: &Traffic) -> Result<Participants, SimError> {
        traffic.check().map_err(SimError::invalid)?;
        let nodes: Vec<NodeIx> = match &traffic.hosts {
            Some(guids) => guids.iter().map(|&guid| self.find_node(guid)).collect::<Result<_, _>>()?,
            None => self.nodes.indices().collect(),
        };
        let mut target = None;
        if let Some(guid) = traffic.to {
            let node = self.find_node(guid)?;
            if !self.nodes[node].is_host_adapter() {
                return Err(SimError::invalid("the target of an incast must be a host's adapter"));
            }
            target = Some(self.usual_port(node));
        }
        let mut senders = Vec::new();
        for node in nodes {
            if self.nodes[node].is_host_adapter() {
                senders.extend(self.cabled_ports(node).filter(|&port| Some(port) != target));
            }
        }
        if senders.len() + usize::from(target.is_some()) < 2 {
            return Err(SimError::invalid("traffic needs at least two hosts"));
        }
        Ok(Participants { senders, target })
    }
}
