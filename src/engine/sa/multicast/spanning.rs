//! Trees that join all switches with end ports, and form no credit loop with the unicast routes or with each other.
//!
//! Any member may send, so at each switch packets turn from every cable of the tree onto every other. A tree grows
//! from its root by the shortest ways whose turns close no loop.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::switch_graph::{ChannelId, SwitchGraph, SwitchId};
use super::turns::Turns;

/// Groups are spread over this many trees, each with its own root where the routes leave room for that.
const TREES: usize = 8;
/// Where the routes leave little room, the first tree takes many tries. Work is counted, not timed, so that the same
/// routes always get the same trees. The effort is about a second's.
const MAX_TRIES: usize = 2000;
const MAX_EFFORT: usize = 300_000_000;

/// For each switch but a root, the channel that leads down to it.
pub type SpanningTree = Vec<Option<ChannelId>>;

pub struct SpanningTrees {
    pub trees: [SpanningTree; TREES],
    /// No tree without one was found, so delivery was put first.
    pub has_credit_loop: bool,
}

impl SpanningTrees {
    /// `needed` says for each switch whether the trees must reach it.
    pub fn new(graph: &SwitchGraph, mut turns: Turns, needed: &[bool]) -> Self {
        let trees = std::array::from_fn(|_| vec![None; graph.switches.len()]);
        let mut spanning = Self { trees, has_credit_loop: false };
        let remoteness = graph.hops_to_farthest_leaf();
        for switches in graph.islands() {
            spanning.span(&Island { graph, switches, needed, remoteness: &remoteness }, &mut turns);
        }
        spanning
    }

    fn span(&mut self, island: &Island, turns: &mut Turns) {
        let mut found = Vec::new();
        if let Some(first) = island.search(turns) {
            found.push(first);
            for number in 1..TREES {
                if turns.effort < MAX_EFFORT {
                    found.extend(Growth::new(island, Some(turns), None).run(island.root(number)).ok());
                }
            }
        } else {
            self.has_credit_loop = true;
            found.extend(Growth::new(island, None, None).run(island.root(0)).ok());
        }
        for (tree, found) in self.trees.iter_mut().zip(found.iter().cycle()) {
            for &switch in &island.switches {
                tree[switch] = found[switch];
            }
        }
    }
}

/// Switches that multicast can join.
struct Island<'a> {
    graph: &'a SwitchGraph,
    switches: Vec<SwitchId>,
    needed: &'a [bool],
    remoteness: &'a [u32],
}

impl Island<'_> {
    /// A switch that is nearest to all leaves, as in OpenSM's `mcast_mgr_find_optimal_switch`. The choice among equals
    /// depends only on their GUIDs, so that a change elsewhere does not move it.
    fn root(&self, tree_number: usize) -> SwitchId {
        let preference = |&switch: &SwitchId| {
            let hash = FxBuildHasher.hash_one((tree_number, self.graph.switches[switch].guid));
            (self.remoteness[switch], FxBuildHasher.hash_one(hash))
        };
        self.switches.iter().copied().min_by_key(preference).unwrap_or_default()
    }

    /// Grows trees until one is whole. The switch that is hardest to reach has the most freedom as the root, so each
    /// try starts where the last one got stuck.
    fn search(&self, turns: &mut Turns) -> Option<SpanningTree> {
        let mut outcome = Growth::new(self, Some(turns), None).run(self.root(0));
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 1..MAX_TRIES {
            let Err(unreached) = &outcome else { break };
            if turns.effort >= MAX_EFFORT {
                break;
            }
            let root = *rng.choice(unreached)?;
            outcome = Growth::new(self, Some(turns), Some(rng.fork())).run(root);
        }
        outcome.ok()
    }
}

/// One try at a tree.
struct Growth<'a> {
    island: &'a Island<'a>,
    /// None allows every turn.
    turns: Option<&'a mut Turns>,
    /// It varies the order in which ways are tried. Without it, that is the order of the ports.
    rng: Option<fastrand::Rng>,
    /// For switches off the tree, the way by which the current pass has come to them.
    tree: SpanningTree,
    is_on_tree: Vec<bool>,
    /// The switches on the tree, in the order in which they came.
    joined: Vec<SwitchId>,
    /// By switch, the channels by which the tree leaves it, up or down.
    exits: Vec<Vec<ChannelId>>,
    /// By channel: it would have closed a loop.
    refused: Vec<bool>,
}

impl<'a> Growth<'a> {
    fn new(island: &'a Island<'a>, turns: Option<&'a mut Turns>, rng: Option<fastrand::Rng>) -> Self {
        let switches = island.graph.switches.len();
        Self {
            island,
            turns,
            rng,
            tree: vec![None; switches],
            is_on_tree: vec![false; switches],
            joined: Vec::new(),
            exits: vec![Vec::new(); switches],
            refused: vec![false; island.graph.channels.len()],
        }
    }

    /// The error lists the switches that could not be reached. The turns are then as they were.
    fn run(mut self, root: SwitchId) -> Result<SpanningTree, Vec<SwitchId>> {
        let start = self.turns.as_ref().map(|turns| turns.checkpoint());
        self.is_on_tree[root] = true;
        self.joined.push(root);
        while self.pass() {}

        let mut unreached = self.island.switches.clone();
        unreached.retain(|&switch| self.island.needed[switch] && !self.is_on_tree[switch]);
        if !unreached.is_empty() {
            if let (Some(turns), Some(start)) = (self.turns, start) {
                turns.roll_back(start);
            }
            return Err(unreached);
        }
        for (way_down, is_on_tree) in self.tree.iter_mut().zip(self.is_on_tree) {
            if !is_on_tree {
                *way_down = None;
            }
        }
        Ok(self.tree)
    }

    /// Searches outwards from the tree, and joins each needed switch that it meets. Others are joined only as part of
    /// the way to one, since their turns would needlessly bar others. Returns whether a channel was refused, after
    /// which another pass may find other ways.
    fn pass(&mut self) -> bool {
        let graph = self.island.graph;
        let mut any_refused = false;
        let mut seen = self.is_on_tree.clone();
        let mut queue = VecDeque::from(self.joined.clone());
        while let Some(switch) = self.take_next(&mut queue) {
            let mut channels: Vec<ChannelId> = graph.multicast_channels(switch).collect();
            if let Some(rng) = &mut self.rng {
                rng.shuffle(&mut channels);
            }
            if let Some(turns) = &mut self.turns {
                turns.effort += channels.len();
            }
            for channel in channels {
                let next = graph.channels[channel].to;
                if seen[next] || self.refused[channel] {
                    continue;
                }
                self.tree[next] = Some(channel);
                if self.island.needed[next] && !self.try_join(next) {
                    any_refused = true;
                    continue;
                }
                seen[next] = true;
                queue.push_back(next);
            }
        }
        any_refused
    }

    /// Breadth first gives the shortest ways. Later tries give that up, since a fork has more turns than a chain.
    fn take_next(&mut self, queue: &mut VecDeque<SwitchId>) -> Option<SwitchId> {
        match &mut self.rng {
            Some(rng) if !queue.is_empty() => queue.swap_remove_back(rng.usize(..queue.len())),
            _ => queue.pop_front(),
        }
    }

    /// Adds the way from the tree to `switch`, unless it would close a loop.
    fn try_join(&mut self, switch: SwitchId) -> bool {
        let graph = self.island.graph;
        let mut way = Vec::new();
        let mut at = switch;
        while !self.is_on_tree[at]
            && let Some(channel) = self.tree[at]
        {
            way.push(channel);
            at = graph.channels[channel].from;
        }
        way.reverse();
        if !self.try_add_turns(at, &way) {
            return false;
        }
        for id in way {
            let channel = graph.channels[id];
            self.exits[channel.from].push(id);
            self.exits[channel.to].push(channel.back);
            self.is_on_tree[channel.to] = true;
            self.joined.push(channel.to);
        }
        true
    }

    /// `way` leads down from `fork`, which is on the tree.
    fn try_add_turns(&mut self, fork: SwitchId, way: &[ChannelId]) -> bool {
        let Some(turns) = &mut self.turns else { return true };
        let channels = &self.island.graph.channels;
        let start = turns.checkpoint();
        let mut other_exits = &self.exits[fork][..];
        for &down in way {
            let up = channels[down].back;
            let fits = !self.refused[down]
                && other_exits.iter().all(|&exit| turns.try_add(channels[exit].back, down) && turns.try_add(up, exit));
            if !fits {
                self.refused[down] = true;
                turns.roll_back(start);
                return false;
            }
            other_exits = std::slice::from_ref(&channels[down].back);
        }
        true
    }
}
