//! First tables for any fabric, in time proportional to their size.
//!
//! Routes go up and then down in the order of [`Levels`]. Each data LID gets a trunk: the least used way from its
//! leaf to the top. Switches steer onto the trunk where that is no detour, and otherwise take their exits in turn.
//! On a complete fat tree every downward channel then serves one LID, as in D-mod-k, however it is cabled.

use rayon::prelude::*;

use super::graph::{Channel, Graph, NONE, Target};
use super::levels::Levels;
use super::tables::Columns;
use crate::types::PortNumber;

const FAR: u16 = u16::MAX - 1;

/// Routes each port's base LID.
pub fn spread(graph: &Graph, levels: &Levels) -> Columns {
    let trunks = trunks(graph, levels);
    let slopes = Slopes::new(graph, levels);
    let mut columns = Columns::empty(graph);
    let mut jobs = columns.of(graph.targets.iter().filter(|target| target.offset == 0));
    jobs.par_chunk_by_mut(|a, b| a.0.switch == b.0.switch).for_each_init(
        || Ways::new(graph, levels, &slopes),
        |ways, jobs| {
            ways.find(jobs[0].0.switch);
            for (target, column) in jobs {
                ways.take_in_turn(column);
                ways.steer(&trunks[target.lid.index()], column);
                column[target.switch as usize] = target.port;
            }
        },
    );
    columns
}

/// One channel of a trunk, pointing down.
struct Step {
    channel: u32,
    /// How many trunks came through its upper switch before. It picks among parallel cables elsewhere.
    ticket: usize,
}

/// A trunk for each base LID of a host, from the bottom.
fn trunks(graph: &Graph, levels: &Levels) -> Vec<Vec<Step>> {
    let mut on_channel = vec![0_u32; graph.channels.len()];
    let mut on_switch = vec![0_usize; graph.len()];
    let mut climb = |target: &Target| {
        let (mut at, mut trunk) = (target.switch, Vec::new());
        loop {
            let higher = |up: &&Channel| levels.remoteness[up.to as usize] < levels.remoteness[at as usize];
            let fill = |up: &Channel| (on_channel[up.back as usize] + 1) as f32 * up.slowness;
            let ups = graph.leaving(at).iter().filter(higher);
            let Some(up) = ups.min_by_key(|up| (fill(up).to_bits(), on_switch[up.to as usize])) else { return trunk };
            trunk.push(Step { channel: up.back, ticket: on_switch[up.to as usize] });
            on_channel[up.back as usize] += 1;
            on_switch[up.to as usize] += 1;
            at = up.to;
        }
    };
    let mut trunks: Vec<Vec<Step>> = std::iter::repeat_with(Vec::new).take(graph.lids()).collect();
    graph.base_targets().into_iter().for_each(|target| trunks[target.lid.index()] = climb(target));
    trunks
}

/// Each switch's neighbours and the ports to them, split into those at earlier places and those at later ones.
struct Slopes {
    up: Vec<Vec<(u32, PortNumber)>>,
    down: Vec<Vec<(u32, PortNumber)>>,
}

impl Slopes {
    fn new(graph: &Graph, levels: &Levels) -> Self {
        let split = |switch: u32| {
            let neighbours = graph.leaving(switch).iter().map(|channel| (channel.to, channel.port));
            neighbours.partition(|&(to, _)| levels.place[to as usize] < levels.place[switch as usize])
        };
        let (up, down) = (0..graph.len() as u32).map(split).unzip();
        Self { up, down }
    }
}

/// A switch's equally good exits: a range of `Ways::ports`, and the one whose turn it is.
#[derive(Clone, Copy, Default)]
struct Choice {
    start: u32,
    end: u32,
    next: u32,
}

/// The shortest permitted ways from every switch to one.
struct Ways<'a> {
    graph: &'a Graph,
    levels: &'a Levels,
    slopes: &'a Slopes,
    hops: Vec<u16>,
    /// The most hops from a switch with senders.
    farthest: u16,
    /// A switch that can get there going only down must do so, since packets may reach it on their way down.
    descends: Vec<bool>,
    ports: Vec<PortNumber>,
    choices: Vec<Choice>,
    /// The number of the last call of `steer` that set each switch's exit.
    steered: Vec<u32>,
    calls: u32,
}

impl<'a> Ways<'a> {
    fn new(graph: &'a Graph, levels: &'a Levels, slopes: &'a Slopes) -> Self {
        let switches = graph.len();
        Self {
            graph,
            levels,
            slopes,
            hops: vec![FAR; switches],
            farthest: 0,
            descends: vec![false; switches],
            ports: vec![0; graph.channels.len() + 1],
            choices: vec![Choice::default(); switches],
            steered: vec![NONE; switches],
            calls: 0,
        }
    }

    fn find(&mut self, goal: u32) {
        let (hops, descends, ports) = (&mut self.hops[..], &mut self.descends[..], &mut self.ports[..]);
        hops.fill(FAR);
        descends.fill(false);
        (hops[goal as usize], descends[goal as usize]) = (0, true);
        let mut above = std::collections::VecDeque::from([goal]);
        while let Some(switch) = above.pop_front() {
            for &(up, _) in &self.slopes.up[switch as usize] {
                if !std::mem::replace(&mut descends[up as usize], true) {
                    hops[up as usize] = hops[switch as usize] + 1;
                    above.push_back(up);
                }
            }
        }
        let mut end = 0;
        for switch in self.levels.order.iter().map(|&switch| switch as usize) {
            // Later places have no distance yet unless they descend, so no other can be chosen on the way down.
            let neighbours = if descends[switch] { &self.slopes.down[switch] } else { &self.slopes.up[switch] };
            let (start, mut least) = (end, FAR - 1);
            for &(to, port) in if switch == goal as usize { &[][..] } else { neighbours } {
                let distance = hops[to as usize];
                if distance < least {
                    (least, end) = (distance, start);
                }
                ports[end] = port;
                end += usize::from(distance == least);
            }
            let (start, end) = (start as u32, end as u32);
            if end > start {
                hops[switch] = least + 1;
            }
            self.choices[switch] = Choice { start, end, next: start + goal.checked_rem(end - start).unwrap_or(0) };
        }
        let senders = hops.iter().zip(&self.graph.switches).filter(|&(&hops, at)| hops != FAR && at.senders > 0);
        self.farthest = senders.map(|(&hops, _)| hops).max().unwrap_or(0);
    }

    fn take_in_turn(&mut self, column: &mut [PortNumber]) {
        for (choice, port) in self.choices.iter_mut().zip(column).filter(|(choice, _)| choice.end > choice.start) {
            *port = self.ports[choice.next as usize];
            choice.next = if choice.next + 1 == choice.end { choice.start } else { choice.next + 1 };
        }
    }

    fn is_way(&self, from: usize, to: usize) -> bool {
        let down = self.levels.place[to] > self.levels.place[from];
        self.hops[from] == self.hops[to] + 1 && down == self.descends[from] && (!down || self.descends[to])
    }

    /// Points the trunk's switches down it, and the others towards it, as high up as they can join it.
    fn steer(&mut self, trunk: &[Step], column: &mut [PortNumber]) {
        self.calls += 1;
        let graph = self.graph;
        let channel = |step: &Step| graph.channels[step.channel as usize];
        let usable = |step: &&Step| self.is_way(channel(step).from as usize, channel(step).to as usize);
        let trunk = &trunk[..trunk.iter().take_while(usable).count()];
        for down in trunk.iter().map(channel) {
            (column[down.from as usize], self.steered[down.from as usize]) = (down.port, self.calls);
        }
        for (height, step) in trunk.iter().enumerate().rev() {
            let mut level = vec![channel(step).from];
            // Nothing beyond the farthest sender carries data.
            for _ in height as u16 + 1..self.farthest {
                for near in std::mem::take(&mut level) {
                    for cables in graph.leaving(near).chunk_by(|a, b| a.to == b.to) {
                        let far = cables[0].to as usize;
                        if self.steered[far] != self.calls && self.is_way(far, near as usize) {
                            let cable = &cables[if cables.len() == 1 { 0 } else { step.ticket % cables.len() }];
                            (column[far], self.steered[far]) = (graph.channels[cable.back as usize].port, self.calls);
                            level.push(cable.to);
                        }
                    }
                }
            }
        }
    }
}
