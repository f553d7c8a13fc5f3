//! Data traffic, as steady flows along the routes that the SM has programmed.
//!
//! No packet is simulated. Flows share each link's capacity, and the outcome becomes the rates at which counters grow.

use std::f64::consts::TAU;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SimError;
use super::fault::require;
use super::forward::MAX_HOPS;
use super::model::{Node, PortIx};
use super::world::{Event, World};
use crate::types::{Guid, NodeType, Rate};

/// Under uniform traffic a host has up to this many peers, and fewer once there would be more flows than the second
/// figure.
const PEERS: usize = 16;
const FLOW_BUDGET: usize = 80_000;
/// Enough for rates to come within a few percent of a fair share.
const ROUNDS: usize = 6;
/// The bits that a link could have sent in one tick of PortXmitWait.
const TICK_BITS: f64 = 256.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// Each host spreads its load over many others.
    Uniform,
    /// Each host sends to one other, picked at random, and hears from one.
    Permutation,
    /// All send to one.
    Incast,
    /// Each host sends to the next, as in an all-reduce.
    Ring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    pub pattern: Pattern,
    /// What each host tries to send, as a share of its port's rate.
    #[serde(default = "half")]
    pub load: f64,
    /// The nodes that take part, in the order of the ring. None is every host.
    pub hosts: Option<Vec<Guid>>,
    /// The target of an incast.
    pub to: Option<Guid>,
    /// How far the load wanders over time, as a share of itself.
    #[serde(default)]
    pub vary: f64,
    /// None is for ever.
    #[serde(default, with = "humantime_serde")]
    pub lasts: Option<Duration>,
}

fn half() -> f64 {
    0.5
}

impl Traffic {
    /// Steady traffic among all hosts.
    pub fn new(pattern: Pattern, load: f64) -> Self {
        Self { pattern, load, hosts: None, to: None, vary: 0.0, lasts: None }
    }
}

/// All the traffic that is running.
#[derive(Default)]
pub struct Load {
    jobs: Vec<Job>,
    /// The exit ports along every flow's route.
    hops: Vec<PortIx>,
    reroute_due: bool,
    shared_at: Duration,
}

struct Job {
    id: u32,
    seed: u64,
    vary: f64,
    flows: Vec<Flow>,
}

struct Flow {
    from: PortIx,
    to: PortIx,
    /// In bits a second.
    demand: f64,
    /// Its part of `Load::hops`. Empty while there is no route.
    route: Range<usize>,
}

impl Load {
    fn flows(&self) -> impl Iterator<Item = &Flow> {
        self.jobs.iter().flat_map(|job| &job.flows)
    }

    /// How long rates stay as they are. It grows with the work, which so takes about 1% of the time.
    fn period(&self) -> Duration {
        let flows: usize = self.jobs.iter().map(|job| job.flows.len()).sum();
        Duration::from_secs(1).max(Duration::from_micros(100 * flows as u64))
    }
}

pub fn is_host(node: &Node) -> bool {
    node.info.node_type == NodeType::CA && !node.info.is_aggregation_node()
}

impl World {
    /// The ports that send, and that of an incast's target.
    pub fn check_traffic(&self, traffic: &Traffic) -> Result<(Vec<PortIx>, Option<PortIx>), SimError> {
        require((0.0..=1.0).contains(&traffic.load), || "load must be from 0 to 1".into())?;
        require((0.0..=1.0).contains(&traffic.vary), || "vary must be from 0 to 1".into())?;
        let is_incast = traffic.pattern == Pattern::Incast;
        require(traffic.to.is_some() == is_incast, || "an incast needs `to`, and no other pattern takes it".into())?;
        let node = |guid| self.find_node(guid).map(|node| &self.nodes[node]);
        let nodes: Vec<&Node> = match &traffic.hosts {
            Some(guids) => guids.iter().copied().map(node).collect::<Result<_, _>>()?,
            None => self.nodes.iter().collect(),
        };
        let target = traffic.to.map(node).transpose()?;
        require(target.is_none_or(is_host), || "the target of an incast must be a host".into())?;
        let target = target.map(|node| self.usual_port(node));
        let ports = nodes.into_iter().filter(|node| is_host(node)).flat_map(Node::ports);
        let ports: Vec<_> = ports.filter(|&port| self.ports[port].cable.is_some() && Some(port) != target).collect();
        require(ports.len() + usize::from(is_incast) >= 2, || "traffic needs at least two hosts".into())?;
        Ok((ports, target))
    }

    pub fn start_traffic(&mut self, traffic: &Traffic) -> Result<String, SimError> {
        let (mut ports, target) = self.check_traffic(traffic)?;
        let count = ports.len();
        if matches!(traffic.pattern, Pattern::Uniform | Pattern::Permutation) {
            self.random.shuffle(&mut ports);
        }
        let peers = match traffic.pattern {
            Pattern::Uniform => (FLOW_BUDGET / count).clamp(1, PEERS).min(count - 1),
            _ => 1,
        };
        let mut flows = Vec::with_capacity(count * peers);
        for (i, &from) in ports.iter().enumerate() {
            let demand = traffic.load * bits_per_second(self.ports[from].top_rate) / peers as f64;
            let to = |step| target.unwrap_or(ports[(i + step) % count]);
            flows.extend((1..=peers).map(|step| Flow { from, to: to(step), demand, route: 0..0 }));
        }
        let id = self.next_serial();
        self.load.jobs.push(Job { id, seed: self.random.u64(..), vary: traffic.vary, flows });
        if let Some(lasts) = traffic.lasts {
            self.schedule(lasts, Event::TrafficEnds { job: id });
        }
        self.route_traffic();
        let pattern = format!("{:?}", traffic.pattern).to_lowercase();
        Ok(format!("{pattern} traffic from {count} ports at {:.0}% load", traffic.load * 100.0))
    }

    /// Stops one job, or all.
    pub fn stop_traffic(&mut self, job: Option<u32>) {
        self.load.jobs.retain(|running| job.is_some_and(|job| job != running.id));
        self.route_traffic();
    }

    pub fn has_traffic(&self) -> bool {
        !self.load.jobs.is_empty()
    }

    /// Notes that routes may have changed. The flows follow shortly, once for a whole burst of changes.
    pub fn disturb_traffic(&mut self) {
        if self.has_traffic() && !std::mem::replace(&mut self.load.reroute_due, true) {
            self.schedule(self.load.period() / 5, Event::Reroute);
        }
    }

    /// Lets loads wander. It is called when counters are read, so a fabric that nobody watches costs nothing.
    pub fn vary_traffic(&mut self) {
        let load = &self.load;
        if load.jobs.iter().any(|job| job.vary > 0.0) && !load.reroute_due && self.now >= load.shared_at + load.period()
        {
            self.share_links();
        }
    }

    pub fn route_traffic(&mut self) {
        let mut load = std::mem::take(&mut self.load);
        load.hops.clear();
        for flow in load.jobs.iter_mut().flat_map(|job| &mut job.flows) {
            let start = load.hops.len();
            if self.trace(flow, &mut load.hops).is_none() {
                load.hops.truncate(start);
            }
            flow.route = start..load.hops.len();
        }
        self.load = Load { reroute_due: false, ..load };
        self.share_links();
    }

    /// Appends the flow's exit ports. None if it does not arrive.
    fn trace(&self, flow: &Flow, hops: &mut Vec<PortIx>) -> Option<()> {
        let (lid, mut exit) = (self.ports[flow.to].info.lid, flow.from);
        for _ in 0..MAX_HOPS {
            let entry =
                self.ports[exit].peer.filter(|&peer| self.ports[exit].is_active() && self.ports[peer].is_active())?;
            hops.push(exit);
            let node = self.node_of(entry);
            let Some(switch) = &node.switch else { return (entry == flow.to).then_some(()) };
            exit = node.port(switch.exit(lid)?)?;
        }
        None
    }

    /// What each flow would like to send just now: a slow swell over its job, and some noise of its own.
    fn demands(&self) -> Vec<f64> {
        let mut demands = Vec::new();
        for job in &self.load.jobs {
            let mut noise = fastrand::Rng::with_seed(job.seed ^ self.now.as_secs());
            let swell = (TAU * self.now.as_secs_f64() / (20 + job.seed % 30) as f64).sin();
            let mut factor = || 1.0 + job.vary * (0.7 * swell + 0.6 * (noise.f64() - 0.5));
            demands.extend(job.flows.iter().map(|flow| flow.demand * factor()));
        }
        demands
    }

    fn share_links(&mut self) {
        self.load.shared_at = self.now;
        let demands = self.demands();
        let routes: Vec<&[PortIx]> = self.load.flows().map(|flow| &self.load.hops[flow.route.clone()]).collect();
        let mut links = vec![Link::default(); self.ports.len()];
        for cable in self.cables.iter() {
            for end in cable.ends.into_iter().filter(|_| cable.rate.is_some()) {
                links[end.0 as usize].capacity = cable.rate.map_or(0.0, bits_per_second);
            }
        }
        share(&routes, &demands, &mut links);
        for (port, link) in self.ports.iter_mut().zip(&links) {
            let received = port.peer.map_or(0.0, |peer| links[peer.0 as usize].used);
            port.counters.change_rates(self.now, |rates| {
                (rates.xmit_words, rates.rcv_words) = (link.used / 32.0, received / 32.0);
                rates.wait_ticks = link.held_back.min(link.capacity - link.used).max(0.0) / TICK_BITS;
            });
        }
    }
}

/// A rate with a code from the future is taken for 100 Gb/s.
fn bits_per_second(rate: Rate) -> f64 {
    rate.bits_per_second().map_or(100e9, |bits| bits as f64)
}

/// One direction of a cable, in bits a second.
#[derive(Clone, Default)]
struct Link {
    capacity: f64,
    used: f64,
    /// What its flows would add if a link further on had room.
    held_back: f64,
}

/// Scales each flow to the room on its fullest link, round after round, so that what one flow cannot use goes to others.
fn share(routes: &[&[PortIx]], demands: &[f64], links: &mut [Link]) {
    let mut rates = demands.to_vec();
    let room = |link: &Link| link.capacity / link.used.max(1.0);
    for round in 0..=ROUNDS {
        links.iter_mut().for_each(|link| link.used = 0.0);
        for (route, rate) in routes.iter().zip(&rates) {
            route.iter().for_each(|hop| links[hop.0 as usize].used += rate);
        }
        if round == ROUNDS || round == 0 && links.iter().all(|link| link.used <= link.capacity) {
            break;
        }
        for ((route, rate), demand) in routes.iter().zip(&mut rates).zip(demands) {
            let tightest = route.iter().map(|hop| room(&links[hop.0 as usize])).fold(f64::MAX, f64::min);
            *rate = demand.min(*rate * tightest);
        }
    }
    // Credits run out on every link before a flow's bottleneck. The bottleneck itself sends flat out and never waits.
    for ((route, rate), demand) in routes.iter().zip(&rates).zip(demands).filter(|((_, rate), demand)| rate < demand) {
        let room_at = |step: &usize| room(&links[route[*step].0 as usize]);
        let bottleneck = (0..route.len()).rev().min_by(|a, b| room_at(a).total_cmp(&room_at(b))).unwrap_or(0);
        route[..bottleneck].iter().for_each(|hop| links[hop.0 as usize].held_back += demand - rate);
    }
}
