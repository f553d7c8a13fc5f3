//! Judges tables, ours or anyone's: what is lost, what can deadlock, and what is overloaded.

use std::cmp::Reverse;

use super::graph::{Channel, Destination, Graph};
use super::ids::{ChannelId, SwitchId, count};
use super::load::Load;
use super::survey::survey;
use super::tables::{NO_ROUTE, Routes, entry_of};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Lid, PortNumber};

/// How many faults of one kind are named.
const MOST_NAMED: usize = 20;
/// A channel is overloaded when it has this many times its share. Whole LIDs cannot be split, so twice is common.
const OVERLOAD_RATIO: f32 = 2.5;
/// A route of more hops is taken to circle: it is twice as long as a directed route may be.
const MOST_HOPS: usize = 128;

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
    DeadEnd(PortNumber),
    Circles,
}

/// A channel with far more routes than it would have if each switch shared them evenly among its shortest paths.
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
        let to = fabric.label(self.to);
        let from = fabric.node_label(self.from);
        format!("{to} (LID {}) cannot be reached from {from}{others}: {cause}", self.lid)
    }
}

impl Overload {
    pub fn describe(&self, fabric: &Fabric) -> String {
        let mut cable = fabric.label(self.port);
        if let Some(peer) = fabric[self.port].peer {
            cable = format!("{cable} -> {}", fabric.label(peer));
        }
        format!("{cable} carries {} routes, where an even spread would give it {}", self.routes, self.fair)
    }
}

/// A switch without end ports need not reach other switches: other managers' fat-tree routes often leave that out.
pub fn verify(fabric: &Fabric, routes: &Routes) -> Verdict {
    let graph = Graph::new(fabric);
    let rows = graph.rows(routes);
    let inspect = |destination, unreached: &[SwitchId]| find_loss(fabric, &graph, &rows, destination, unreached);
    let (load, mut lost) = survey(&graph, &rows, &graph.all_lids(), inspect);
    let lost_pairs = lost.iter().map(|lost| u64::from(lost.sources)).sum();
    lost.truncate(MOST_NAMED);
    let unknown = graph.switch_ids().filter(|&switch| rows[switch].is_empty());
    let credit_loop = load.credit_loop(&graph).unwrap_or_default();
    Verdict {
        unknown: unknown.map(|switch| graph.switches[switch].node).collect(),
        lost_pairs,
        lost,
        credit_loop: credit_loop.into_iter().map(|channel| graph.port(channel)).collect(),
        overloaded: overloaded(&graph, &load),
        max_load: load.per_channel.iter().copied().max().unwrap_or(0),
    }
}

fn find_loss(
    fabric: &Fabric,
    graph: &Graph,
    rows: &[&[PortNumber]],
    destination: &Destination,
    unreached: &[SwitchId],
) -> Option<Lost> {
    let last_stop = |from| last_stop(graph, rows, destination.lid, from);
    let must_arrive = |&from: &SwitchId| destination.carries_data() || graph.has_senders(from);
    let stops_at_known_table = |&from: &SwitchId| !rows[last_stop(from).switch].is_empty();
    let lost = unreached.iter().copied().filter(|&from| graph.is_cabled_to(from, destination));
    let sources: Vec<SwitchId> = lost.filter(must_arrive).filter(stops_at_known_table).collect();
    // An example that stops hosts says more.
    let example = *sources.iter().find(|&&from| graph.has_senders(from)).or(sources.first())?;
    let stop = last_stop(example);
    let cause = match entry_of(rows[stop.switch], destination.lid) {
        _ if stop.circles => Cause::Circles,
        NO_ROUTE => Cause::NoEntry,
        port => Cause::DeadEnd(port),
    };
    Some(Lost {
        lid: destination.lid,
        to: fabric.port_at(destination.lid)?,
        from: graph.switches[example].node,
        sources: count(sources.len()),
        at: graph.switches[stop.switch].node,
        cause,
    })
}

/// The switch at which a lost packet is dropped, or one on its circle.
struct LastStop {
    switch: SwitchId,
    circles: bool,
}

fn last_stop(graph: &Graph, rows: &[&[PortNumber]], lid: Lid, mut switch: SwitchId) -> LastStop {
    for _ in 0..graph.switch_count().min(MOST_HOPS) {
        let hop = graph.hop(switch, entry_of(rows[switch], lid));
        if !hop.reaches_switch() {
            return LastStop { switch, circles: false };
        }
        switch = hop.to;
    }
    LastStop { switch, circles: true }
}

fn overloaded(graph: &Graph, load: &Load) -> Vec<Overload> {
    let fair = even_loads(graph);
    // Measured against the busiest fair share, since a lightly used channel holds nobody up, and against the
    // routes to one port, which no table can split.
    let weighted_fair = fair.iter().zip(&graph.channels).map(|(routes, channel)| routes * channel.slowness);
    let limit = OVERLOAD_RATIO * weighted_fair.fold(graph.sender_count() as f32, f32::max);
    let describe = |channel: ChannelId| Overload {
        port: graph.port(channel),
        routes: load.per_channel[channel],
        fair: whole_routes(fair[channel]),
    };
    let over_limit = graph.channel_ids().filter(|&channel| load.weighted(graph, channel) > limit);
    let mut overloads: Vec<Overload> = over_limit.map(describe).collect();
    overloads.sort_by_key(|overload| Reverse(overload.routes));
    overloads.truncate(MOST_NAMED);
    overloads
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a share of a count that is itself a u32")]
fn whole_routes(share: f32) -> u32 {
    share.round() as u32
}

/// The load of each channel if every switch split its traffic over all shortest paths, by their rates.
fn even_loads(graph: &Graph) -> Vec<f32> {
    let mut loads = vec![0.0; graph.channels.len()];
    for at_one_switch in graph.known_destinations().chunk_by(|a, b| a.egress.switch == b.egress.switch) {
        let data_lids = at_one_switch.iter().filter(|destination| destination.carries_data()).count();
        if data_lids == 0 {
            continue;
        }
        let (distance, nearest_first) = breadth_first(graph, at_one_switch[0].egress.switch);
        let mut passing: Vec<f32> =
            graph.switches.iter().map(|switch| switch.senders as f32 * data_lids as f32).collect();
        for &switch in nearest_first[1..].iter().rev() {
            let leads_nearer = |(_, channel): &(ChannelId, &Channel)| distance[channel.to] < distance[switch];
            let exits = graph.outgoing_ids(switch).zip(graph.outgoing(switch)).filter(leads_nearer);
            let total_rate: f32 = exits.clone().map(|(_, channel)| channel.slowness.recip()).sum();
            let share = passing[switch] / total_rate;
            for (id, channel) in exits {
                loads[id] += share / channel.slowness;
                passing[channel.to] += share / channel.slowness;
            }
        }
    }
    loads
}

/// Each switch's distance from `start` in hops, and the switches that have one, the nearest first.
fn breadth_first(graph: &Graph, start: SwitchId) -> (Vec<u32>, Vec<SwitchId>) {
    const UNSEEN: u32 = u32::MAX;
    let mut distance = vec![UNSEEN; graph.switch_count()];
    distance[start] = 0;
    let mut nearest_first = vec![start];
    let mut visited = 0;
    while let Some(&switch) = nearest_first.get(visited) {
        visited += 1;
        for next in graph.outgoing(switch).iter().map(|channel| channel.to) {
            if distance[next] == UNSEEN {
                distance[next] = distance[switch] + 1;
                nearest_first.push(next);
            }
        }
    }
    (distance, nearest_first)
}
