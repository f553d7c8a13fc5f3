//! First tables for any fabric, in time proportional to their size.
//!
//! Routes go up and then down. Each data LID gets a *main path*: the least used one between its leaf and the top.
//! Switches steer onto the main path where that is no detour, and otherwise take their exits round-robin. On a
//! complete fat tree every downward channel then serves one LID, as in D-mod-k, however it is cabled.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::columns::Columns;
use super::graph::{Channel, Destination, Graph};
use super::ids::{ChannelId, SwitchId, count};
use super::up_down::UpDownOrder;
use crate::types::PortNumber;

/// The distance of a switch that has no path. One more still fits.
const UNREACHABLE: u16 = u16::MAX - 1;

/// Routes each known port's base LID.
pub fn initial_routes(graph: &Graph, up_down: &UpDownOrder) -> Columns {
    let main_paths = main_paths(graph, up_down);
    let links = Links::new(graph, up_down);
    let mut columns = Columns::empty(graph);
    let base_lids = graph.known_destinations().iter().filter(|destination| destination.lmc_offset == 0);
    let mut jobs = columns.split(base_lids);
    let jobs_by_switch = jobs.par_chunk_by_mut(|(a, _), (b, _)| a.egress.switch == b.egress.switch);
    jobs_by_switch.for_each_init(
        || ShortestPaths::new(graph, up_down, &links),
        |paths, jobs| {
            let (first, _) = jobs[0];
            paths.find(first.egress.switch);
            for (destination, column) in jobs {
                paths.assign_round_robin(column);
                paths.steer(&main_paths[destination.lid.index()], column);
                column[destination.egress.switch] = destination.egress.port;
            }
        },
    );
    columns
}

/// One channel of a main path, pointing down.
struct Step {
    channel: ChannelId,
    /// How many main paths came through its upper switch before. It picks among parallel cables elsewhere.
    serial: usize,
}

/// By LID, the main path of each base LID that carries data, from the bottom.
fn main_paths(graph: &Graph, up_down: &UpDownOrder) -> Vec<Vec<Step>> {
    let mut paths_on_channel = vec![0_u32; graph.channels.len()];
    let mut paths_on_switch = vec![0_usize; graph.switch_count()];
    let mut climb = |destination: &Destination| {
        let mut at = destination.egress.switch;
        let mut path = Vec::new();
        loop {
            let is_uplink = |channel: &&Channel| up_down.remoteness[channel.to] < up_down.remoteness[at];
            let usage = |uplink: &&Channel| {
                let weighted_paths = (paths_on_channel[uplink.reverse] + 1) as f32 * uplink.slowness;
                (weighted_paths.to_bits(), paths_on_switch[uplink.to])
            };
            let Some(uplink) = graph.outgoing(at).iter().filter(is_uplink).min_by_key(usage) else { return path };
            path.push(Step { channel: uplink.reverse, serial: paths_on_switch[uplink.to] });
            paths_on_channel[uplink.reverse] += 1;
            paths_on_switch[uplink.to] += 1;
            at = uplink.to;
        }
    };
    let mut paths = Vec::new();
    paths.resize_with(graph.table_length(), Vec::new);
    for destination in graph.base_destinations() {
        paths[destination.lid.index()] = climb(destination);
    }
    paths
}

/// Each switch's neighbours and the ports to them, split by direction.
struct Links {
    up: Vec<Vec<(SwitchId, PortNumber)>>,
    down: Vec<Vec<(SwitchId, PortNumber)>>,
}

impl Links {
    fn new(graph: &Graph, up_down: &UpDownOrder) -> Self {
        let split = |switch: SwitchId| {
            let neighbours = graph.outgoing(switch).iter().map(|channel| (channel.to, channel.port));
            neighbours.partition(|&(to, _)| up_down.goes_up(switch, to))
        };
        let (up, down) = graph.switch_ids().map(split).unzip();
        Self { up, down }
    }
}

/// A switch's equally good exits: a range of `ShortestPaths::ports`, and the one whose turn it is.
#[derive(Clone, Copy, Default)]
struct Exits {
    start: u32,
    end: u32,
    next: u32,
}

/// The shortest up*/down* paths from every switch to one.
struct ShortestPaths<'a> {
    graph: &'a Graph,
    up_down: &'a UpDownOrder,
    links: &'a Links,
    /// In hops.
    distance: Vec<u16>,
    farthest_sender: u16,
    /// A switch that can get there going only down must do so, since packets may reach it on their way down.
    descends: Vec<bool>,
    ports: Vec<PortNumber>,
    exits: Vec<Exits>,
    /// For each switch, the number of the last call of `steer` that set its exit.
    last_steered: Vec<u32>,
    steer_calls: u32,
}

impl<'a> ShortestPaths<'a> {
    fn new(graph: &'a Graph, up_down: &'a UpDownOrder, links: &'a Links) -> Self {
        let switches = graph.switch_count();
        Self {
            graph,
            up_down,
            links,
            distance: vec![UNREACHABLE; switches],
            farthest_sender: 0,
            descends: vec![false; switches],
            ports: vec![0; graph.channels.len() + 1],
            exits: vec![Exits::default(); switches],
            last_steered: vec![0; switches],
            steer_calls: 0,
        }
    }

    fn find(&mut self, goal: SwitchId) {
        self.find_descents(goal);
        self.find_exits(goal);
        let switches = self.distance.iter().zip(&self.graph.switches);
        let senders = switches.filter(|&(&distance, switch)| distance != UNREACHABLE && switch.senders > 0);
        self.farthest_sender = senders.map(|(&distance, _)| distance).max().unwrap_or(0);
    }

    /// Finds the switches above the goal, and their distances.
    fn find_descents(&mut self, goal: SwitchId) {
        let distance = &mut self.distance[..];
        let descends = &mut self.descends[..];
        distance.fill(UNREACHABLE);
        descends.fill(false);
        distance[goal] = 0;
        descends[goal] = true;
        let mut queue = VecDeque::from([goal]);
        while let Some(switch) = queue.pop_front() {
            for &(above, _) in &self.links.up[switch] {
                if !descends[above] {
                    descends[above] = true;
                    distance[above] = distance[switch] + 1;
                    queue.push_back(above);
                }
            }
        }
    }

    /// From the top down, gives each switch the ports to its nearest neighbours in the direction that it must take.
    fn find_exits(&mut self, goal: SwitchId) {
        let distance = &mut self.distance[..];
        let ports = &mut self.ports[..];
        let mut end = 0;
        for &switch in &self.up_down.switches {
            // Lower switches have no distance yet unless they descend, so no other can be chosen on the way down.
            let neighbours: &[_] = if switch == goal {
                &[]
            } else if self.descends[switch] {
                &self.links.down[switch]
            } else {
                &self.links.up[switch]
            };
            let start = end;
            let mut least = UNREACHABLE - 1;
            for &(to, port) in neighbours {
                let through = distance[to];
                if through < least {
                    least = through;
                    end = start;
                }
                // Always written but only sometimes kept, which spares the processor a branch.
                ports[end] = port;
                end += usize::from(through == least);
            }
            if end > start {
                distance[switch] = least + 1;
            }
            // Different goals start their round at different ports.
            let first_turn = goal.0.checked_rem(count(end - start)).unwrap_or(0);
            self.exits[switch] = Exits { start: count(start), end: count(end), next: count(start) + first_turn };
        }
    }

    fn assign_round_robin(&mut self, column: &mut [PortNumber]) {
        for (exits, port) in self.exits.iter_mut().zip(column) {
            if exits.end > exits.start {
                *port = self.ports[exits.next as usize];
                exits.next = if exits.next + 1 == exits.end { exits.start } else { exits.next + 1 };
            }
        }
    }

    fn is_on_shortest_path(&self, from: SwitchId, to: SwitchId) -> bool {
        let goes_down = self.up_down.goes_up(to, from);
        self.distance[from] == self.distance[to] + 1
            && goes_down == self.descends[from]
            && (!goes_down || self.descends[to])
    }

    /// Points the main path's switches down it, and the others towards it, as high up as they can join it.
    fn steer(&mut self, main_path: &[Step], column: &mut [PortNumber]) {
        self.steer_calls += 1;
        let channels = &self.graph.channels;
        let is_usable = |step: &&Step| self.is_on_shortest_path(channels[step.channel].from, channels[step.channel].to);
        let main_path = &main_path[..main_path.iter().take_while(is_usable).count()];
        for step in main_path {
            self.set_exit(&channels[step.channel], column);
        }
        for (height, step) in main_path.iter().enumerate().rev() {
            let mut frontier = vec![channels[step.channel].from];
            // Nothing beyond the farthest sender carries data.
            for _ in height + 1..usize::from(self.farthest_sender) {
                frontier = self.steer_neighbours(&frontier, step.serial, column);
            }
        }
    }

    /// Points those neighbours at `frontier` for which that is no detour, and returns them.
    #[inline]
    fn steer_neighbours(&mut self, frontier: &[SwitchId], serial: usize, column: &mut [PortNumber]) -> Vec<SwitchId> {
        let graph = self.graph;
        let mut steered = Vec::new();
        for &near in frontier {
            for parallel in graph.outgoing(near).chunk_by(|a, b| a.to == b.to) {
                let far = parallel[0].to;
                if self.last_steered[far] != self.steer_calls && self.is_on_shortest_path(far, near) {
                    // Most neighbours have one cable, and a division is slow.
                    let choice = if parallel.len() == 1 { 0 } else { serial % parallel.len() };
                    self.set_exit(&graph.channels[parallel[choice].reverse], column);
                    steered.push(far);
                }
            }
        }
        steered
    }

    #[inline]
    fn set_exit(&mut self, exit: &Channel, column: &mut [PortNumber]) {
        column[exit.from] = exit.port;
        self.last_steered[exit.from] = self.steer_calls;
    }
}
