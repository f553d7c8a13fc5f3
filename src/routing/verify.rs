//! Judges tables, ours or anyone's: what is lost, what can deadlock, and what is overloaded.

use super::Routes;
use super::graph::{Graph, NONE, Target};
use super::traffic::Traffic;
use super::tree::Tree;
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::Lid;

/// How many faults of one kind are named.
const NAMED: usize = 20;
/// A channel is overloaded when it has this many times its share. Whole LIDs cannot be split, so twice is common.
const OVERLOAD: f32 = 2.5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// Switches whose table is unknown. Routes that reach one are not judged.
    pub unknown: Vec<NodeId>,
    /// Pairs of a switch and a LID, whose packets never arrive.
    pub lost_pairs: u64,
    /// The first few LIDs of those.
    pub lost: Vec<Lost>,
    /// Exit ports that wait for one another's credits in a ring, in the direction of travel. Empty if none do.
    pub credit_loop: Vec<PortRef>,
    /// The worst few.
    pub overloaded: Vec<Overload>,
    /// The routes between end ports on the busiest channel between switches.
    pub max_load: u32,
}

/// A LID that some switches cannot reach, with one of them as the example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lost {
    pub lid: Lid,
    pub to: PortRef,
    pub from: NodeId,
    /// How many switches lose it.
    pub sources: u32,
    /// Where the example's packets end, or start to circle.
    pub at: NodeId,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoEntry,
    /// The entry names a port that is down, or leads to the wrong end port.
    DeadEnd(u8),
    Circles,
}

/// A channel with far more routes than it would have if each switch shared them evenly among its shortest ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overload {
    pub port: PortRef,
    pub routes: u32,
    pub fair: u32,
}

impl Verdict {
    /// Whether everything arrives and nothing can deadlock.
    pub fn is_sound(&self) -> bool {
        self.unknown.is_empty() && self.lost_pairs == 0 && self.credit_loop.is_empty()
    }

    pub fn describe_credit_loop(&self, fabric: &Fabric) -> Option<String> {
        let ports: Vec<String> = self.credit_loop.iter().map(|&port| fabric.label(port)).collect();
        let first = ports.first()?;
        Some(format!("routes can deadlock in a credit loop: {} -> {first}", ports.join(" -> ")))
    }
}

impl Lost {
    pub fn describe(&self, fabric: &Fabric) -> String {
        let at = fabric.node_label(self.at);
        let cause = match self.cause {
            Cause::NoEntry => format!("{at} has no route to it"),
            Cause::DeadEnd(port) => format!("{at} sends it to port {port}, which does not lead there"),
            Cause::Circles => format!("its packets circle through {at}"),
        };
        let others = match self.sources - 1 {
            0 => String::new(),
            1 => " and 1 other switch".into(),
            others => format!(" and {others} other switches"),
        };
        let (to, from) = (fabric.label(self.to), fabric.node_label(self.from));
        format!("{to} (LID {}) cannot be reached from {from}{others}: {cause}", self.lid)
    }
}

impl Overload {
    pub fn describe(&self, fabric: &Fabric) -> String {
        let cable = fabric.cable_label(self.port).replace(" <-> ", " -> ");
        format!("{cable} carries {} routes, where an even spread would give it {}", self.routes, self.fair)
    }
}

/// A switch without end ports need not reach other switches: other managers' fat-tree routes often leave that out.
pub fn verify(fabric: &Fabric, routes: &Routes) -> Verdict {
    let graph = Graph::new(fabric);
    let rows = routes.rows(&graph);
    let (traffic, mut lost) = Traffic::survey(&graph, &rows, |target, tree| {
        let has_ends = |switch: u32| graph.switches[switch as usize].senders > 0;
        let mut sources: Vec<u32> =
            tree.lost(&graph, target).filter(|&from| target.carries_data() || has_ends(from)).collect();
        // An example that stops hosts says more.
        sources.sort_by_key(|&from| !has_ends(from));
        let sources = sources.into_iter();
        let mut ends = sources.map(|from| (from, last_stop(tree, from))).filter(|(_, (at, _))| !rows[*at].is_empty());
        let (from, (at, circles)) = ends.next()?;
        let cause = match routes.port(graph.switches[at].guid, target.lid) {
            _ if circles => Cause::Circles,
            Some(port) => Cause::DeadEnd(port),
            None => Cause::NoEntry,
        };
        let (from, at) = (graph.switches[from as usize].node, graph.switches[at].node);
        Some(Lost {
            lid: target.lid,
            to: fabric.port_at(target.lid)?,
            from,
            sources: 1 + ends.count() as u32,
            at,
            cause,
        })
    });
    let lost_pairs = lost.iter().map(|lost| u64::from(lost.sources)).sum();
    lost.truncate(NAMED);
    Verdict {
        unknown: graph.switches.iter().zip(&rows).filter(|(_, row)| row.is_empty()).map(|(at, _)| at.node).collect(),
        lost_pairs,
        lost,
        credit_loop: traffic.credit_loop(&graph).into_iter().flatten().map(|channel| graph.port(channel)).collect(),
        overloaded: overloaded(&graph, &traffic),
        max_load: traffic.loads.iter().copied().max().unwrap_or(0),
    }
}

/// The switch at which a lost packet is dropped, or one on its circle, and whether it circles.
fn last_stop(tree: &Tree, from: u32) -> (usize, bool) {
    // No route is longer than a directed one may be, twice over.
    let mut at = from as usize;
    for _ in 0..tree.exits.len().min(128) {
        match tree.exits[at].to {
            NONE => return (at, false),
            next => at = next as usize,
        }
    }
    (at, true)
}

fn overloaded(graph: &Graph, traffic: &Traffic) -> Vec<Overload> {
    let fair = even_loads(graph);
    let strain = |channel: usize, load: f32| load * graph.channels[channel].slowness;
    // Measured against the busiest fair share, since a lightly used channel holds nobody up, and against the
    // routes to one port, which no table can split.
    let senders: u32 = graph.switches.iter().map(|switch| switch.senders).sum();
    let limit =
        OVERLOAD * (0..).zip(&fair).map(|(channel, &load)| strain(channel, load)).fold(senders as f32, f32::max);
    let over = (0..).zip(&traffic.loads).filter(|&(channel, &routes)| strain(channel, routes as f32) > limit);
    let mut over: Vec<Overload> = over
        .map(|(channel, &routes)| Overload {
            port: graph.port(channel as u32),
            routes,
            fair: fair[channel].round() as u32,
        })
        .collect();
    over.sort_by_key(|overload| std::cmp::Reverse(overload.routes));
    over.truncate(NAMED);
    over
}

/// The load of each channel if every switch split its traffic over all shortest ways, by their rates.
fn even_loads(graph: &Graph) -> Vec<f32> {
    let mut loads = vec![0.0; graph.channels.len()];
    for targets in graph.targets.chunk_by(|a, b| a.switch == b.switch) {
        let lids = targets.iter().filter(|target| Target::carries_data(target)).count() as f32;
        if lids == 0.0 {
            continue;
        }
        let (mut hops, mut order) = (vec![NONE; graph.len()], vec![targets[0].switch]);
        hops[order[0] as usize] = 0;
        let mut done = 0;
        while let Some(&switch) = order.get(done) {
            done += 1;
            for next in graph.leaving(switch).iter().map(|channel| channel.to) {
                if hops[next as usize] == NONE {
                    hops[next as usize] = hops[switch as usize] + 1;
                    order.push(next);
                }
            }
        }
        let mut passing: Vec<f32> = graph.switches.iter().map(|switch| switch.senders as f32 * lids).collect();
        for &switch in order[1..].iter().rev() {
            let ways = graph.span(switch).zip(graph.leaving(switch));
            let ways = ways.filter(|(_, way)| hops[way.to as usize] < hops[switch as usize]);
            let share = passing[switch as usize] / ways.clone().map(|(_, way)| way.slowness.recip()).sum::<f32>();
            for (channel, way) in ways {
                loads[channel] += share / way.slowness;
                passing[way.to as usize] += share / way.slowness;
            }
        }
    }
    loads
}
