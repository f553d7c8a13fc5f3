//! Orders the writes so that no packet circles while old and new entries are mixed.
//!
//! A LID's entries all lie in one block number, so each block number is a problem of its own. It is written in
//! rounds. The writes of a round may land in any order, so a switch joins only if no mixture closes a circle.

use rustc_hash::FxHashMap;

use super::changes::{Change, blocks_to_write};
use super::ids::{SwitchId, count};
use super::tables::{BLOCK, Block, NO_ROUTE, Routes, padded_block};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Guid, Lid, PortNumber};

/// The way from the tables that the switches hold to those that are wanted.
pub struct Rollout<'a> {
    fabric: &'a Fabric,
    held: &'a Routes,
    wanted: &'a Routes,
    switches: Vec<Switch<'a>>,
}

struct Switch<'a> {
    node: NodeId,
    guid: Guid,
    /// The switch at the far end of each port. Every cable counts, since old routes may use an excluded one.
    peers: Vec<SwitchId>,
    old: &'a [PortNumber],
    new: &'a [PortNumber],
    in_doubt: &'a [(usize, Block)],
}

/// One block for one switch.
#[derive(Clone, Copy)]
pub struct Write {
    pub switch: NodeId,
    pub block: u32,
    pub ports: Block,
    id: SwitchId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteOutcome {
    Confirmed,
    /// It was sent, and may or may not have landed.
    InDoubt,
    NotSent,
}

/// A block that a switch did not get as it was wanted.
pub struct Shortfall {
    switch: SwitchId,
    block: usize,
    state: BlockState,
}

impl<'a> Rollout<'a> {
    pub fn new(fabric: &'a Fabric, held: &'a Routes, wanted: &'a Routes) -> Self {
        let nodes: Vec<NodeId> = fabric.switches().map(|(id, _)| id).collect();
        let switch_at = |peer: Option<PortRef>| {
            let position = peer.and_then(|peer| nodes.binary_search(&peer.node).ok());
            position.map_or(SwitchId::NONE, SwitchId::new)
        };
        let switches = fabric.switches().map(|(id, node)| Switch {
            node: id,
            guid: node.guid,
            peers: node.ports.iter().map(|port| switch_at(port.peer)).collect(),
            old: held.table(node.guid).unwrap_or_default(),
            new: wanted.table(node.guid).unwrap_or_default(),
            in_doubt: held.in_doubt(node.guid),
        });
        Self { fabric, held, wanted, switches: switches.collect() }
    }

    /// The work for each block number. Those that repair a broken path come first.
    pub fn blocks(&self, changes: &[Change]) -> impl Iterator<Item = BlockRollout<'_>> + use<'_, 'a> {
        let block_count = self.switches.iter().map(|switch| switch.new.len().div_ceil(BLOCK)).max().unwrap_or(0);
        let mut waiting: Vec<Vec<SwitchId>> = vec![Vec::new(); block_count];
        for change in changes {
            let Ok(position) = self.switches.binary_search_by_key(&change.switch, |switch| switch.node) else {
                continue;
            };
            for &block in &change.blocks {
                waiting[block].push(SwitchId::new(position));
            }
        }
        let mut blocks: Vec<_> = waiting.into_iter().enumerate().filter(|(_, switches)| !switches.is_empty()).collect();
        blocks.sort_by_cached_key(|(block, switches)| {
            let is_urgent = switches.iter().any(|&switch| self.has_dead_end(switch, *block));
            !is_urgent
        });
        blocks.into_iter().map(|(block, switches)| BlockRollout::new(&self.switches, block, switches))
    }

    /// What the switches hold once every block has been tried. The rest of the plan is kept as their backlog.
    pub fn in_force(&self, mut shortfalls: Vec<Shortfall>) -> Routes {
        let mut in_force = self.wanted.clone();
        for switch in self.switches.iter().filter(|switch| self.fabric[switch.node].stale) {
            if !blocks_to_write(switch.guid, self.held, self.wanted).is_empty() {
                in_force.fall_behind(switch.guid, switch.old.to_vec(), switch.in_doubt.to_vec());
            }
        }
        shortfalls.sort_by_key(|shortfall| (shortfall.switch, shortfall.block));
        for shortfalls in shortfalls.chunk_by(|a, b| a.switch == b.switch) {
            let switch = &self.switches[shortfalls[0].switch];
            let mut confirmed = switch.new.to_vec();
            let mut in_doubt = Vec::new();
            for Shortfall { block, state, .. } in shortfalls {
                let start = block * BLOCK;
                for (entry, &port) in confirmed.iter_mut().skip(start).zip(&state.confirmed) {
                    *entry = port;
                }
                // What lay beyond the end of the old table is still unknown.
                if switch.old.len() < start + BLOCK {
                    confirmed.truncate(switch.old.len().max(start));
                }
                in_doubt.extend(state.unconfirmed.iter().map(|&ports| (*block, ports)));
            }
            in_force.fall_behind(switch.guid, confirmed, in_doubt);
        }
        in_force
    }

    /// Whether a switch drops, or sends astray, a LID of this block for which it gets a route.
    fn has_dead_end(&self, switch: SwitchId, block: usize) -> bool {
        let switch = &self.switches[switch];
        let old = padded_block(switch.old, block);
        let new = padded_block(switch.new, block);
        let old_entry_works = |slot: usize| {
            let Some(exit) = self.fabric[switch.node].ports.get(usize::from(old[slot])) else { return false };
            let Some(peer) = self.fabric.routable_peer(PortRef::new(switch.node, exit.number)) else { return false };
            let lid = Lid(count(block * BLOCK + slot));
            self.fabric[peer.node].is_switch() || self.fabric.port_at(lid) == Some(peer)
        };
        (0..BLOCK).any(|slot| old[slot] != new[slot] && new[slot] != NO_ROUTE && !old_entry_works(slot))
    }
}

impl Switch<'_> {
    fn held_state(&self, block: usize) -> BlockState {
        let in_doubt = self.in_doubt.iter().filter(|(number, _)| *number == block);
        BlockState {
            confirmed: padded_block(self.old, block),
            unconfirmed: in_doubt.map(|&(_, ports)| ports).collect(),
        }
    }

    fn peer(&self, port: PortNumber) -> Option<SwitchId> {
        self.peers.get(usize::from(port)).copied().filter(|&peer| peer != SwitchId::NONE)
    }
}

/// What one block of one switch holds.
#[derive(Clone)]
struct BlockState {
    confirmed: Block,
    /// What it may hold instead: writes that are under way, or that failed and may have landed all the same.
    unconfirmed: Vec<Block>,
}

/// One block number on its way from old to new, on all switches.
pub struct BlockRollout<'a> {
    switches: &'a [Switch<'a>],
    block: usize,
    waiting: Vec<SwitchId>,
    failed: Vec<SwitchId>,
    /// A repair looks at few switches, so each gets its state only when that is first needed.
    states: FxHashMap<SwitchId, BlockState>,
    /// Where there were no routes, new entries alone cannot circle.
    was_empty: bool,
    /// For each switch, the number of the last search for a circle that passed it.
    last_search: Vec<u32>,
    searches: u32,
    to_visit: Vec<SwitchId>,
}

impl<'a> BlockRollout<'a> {
    fn new(switches: &'a [Switch<'a>], block: usize, waiting: Vec<SwitchId>) -> Self {
        let mut states = switches.iter().map(|switch| switch.held_state(block));
        let was_empty = states.all(|state| state.confirmed == [NO_ROUTE; BLOCK] && state.unconfirmed.is_empty());
        Self {
            switches,
            block,
            waiting,
            failed: Vec::new(),
            states: FxHashMap::default(),
            was_empty,
            last_search: vec![0; switches.len()],
            searches: 0,
            to_visit: Vec::new(),
        }
    }

    /// The writes that are safe now. Each must be settled before the next round. Empty when no more can be done.
    pub fn next_round(&mut self) -> Vec<Write> {
        let mut round = Vec::new();
        for switch in std::mem::take(&mut self.waiting) {
            let new = self.new_ports(switch);
            if self.was_empty || (0..BLOCK).all(|slot| self.is_safe(switch, slot, new[slot])) {
                round.push(self.begin_write(switch, new));
            } else {
                self.waiting.push(switch);
            }
        }
        if round.is_empty() { self.partial_round() } else { round }
    }

    /// Where the LIDs of a block need opposite orders, some switches first get only the entries that are safe.
    fn partial_round(&mut self) -> Vec<Write> {
        let mut round = Vec::new();
        for switch in self.waiting.clone() {
            let mut ports = self.state(switch).confirmed;
            for (slot, port) in self.new_ports(switch).into_iter().enumerate() {
                if self.is_safe(switch, slot, port) {
                    ports[slot] = port;
                }
            }
            if ports != self.state(switch).confirmed {
                round.push(self.begin_write(switch, ports));
            }
        }
        round
    }

    fn begin_write(&mut self, id: SwitchId, ports: Block) -> Write {
        self.state(id).unconfirmed.push(ports);
        Write { switch: self.switches[id].node, block: count(self.block), ports, id }
    }

    pub fn settle(&mut self, write: &Write, outcome: WriteOutcome) {
        let state = self.state(write.id);
        if outcome == WriteOutcome::Confirmed {
            state.confirmed = write.ports;
            state.unconfirmed.clear();
            return;
        }
        state.unconfirmed.pop();
        if outcome == WriteOutcome::InDoubt && !state.unconfirmed.contains(&write.ports) {
            state.unconfirmed.push(write.ports);
        }
        self.waiting.retain(|&waiting| waiting != write.id);
        self.failed.push(write.id);
    }

    /// The switches whose write failed, and those whose new entries would circle through one of these.
    pub fn shortfalls(mut self) -> Vec<Shortfall> {
        let behind = [&self.failed[..], &self.waiting].concat().into_iter();
        behind.map(|switch| Shortfall { switch, block: self.block, state: self.state(switch).clone() }).collect()
    }

    fn state(&mut self, switch: SwitchId) -> &mut BlockState {
        self.states.entry(switch).or_insert_with(|| self.switches[switch].held_state(self.block))
    }

    fn new_ports(&self, switch: SwitchId) -> Block {
        padded_block(self.switches[switch].new, self.block)
    }

    /// Whether a packet that leaves `switch` by `port` can never come back to it.
    fn is_safe(&mut self, switch: SwitchId, slot: usize, port: PortNumber) -> bool {
        if self.state(switch).confirmed[slot] == port {
            return true;
        }
        self.searches += 1;
        self.to_visit.clear();
        self.to_visit.extend(self.switches[switch].peer(port));
        while let Some(at) = self.to_visit.pop() {
            if at == switch {
                return false;
            }
            if self.last_search[at] == self.searches {
                continue;
            }
            self.last_search[at] = self.searches;
            let state = self.states.entry(at).or_insert_with(|| self.switches[at].held_state(self.block));
            for ports in std::iter::once(&state.confirmed).chain(&state.unconfirmed) {
                self.to_visit.extend(self.switches[at].peer(ports[slot]));
            }
        }
        true
    }
}
