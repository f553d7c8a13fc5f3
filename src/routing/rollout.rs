//! Orders the writes so that no packet circles while old and new entries are mixed.
//!
//! A LID's entries all lie in one block number, so each block number is a problem of its own. It is written in
//! rounds. The writes of a round may land in any order, so a switch joins only if no mixture closes a circle.

use super::graph::NONE;
use super::tables::{BLOCK, block_of};
use super::{Change, Routes};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Lid, PortNumber};
use crate::wire::ib::smp::NO_ROUTE;

pub type Block = [PortNumber; BLOCK];

/// The switches with their old and new tables. Every cable counts here, since old routes may use an excluded one.
pub struct Wiring<'a> {
    fabric: &'a Fabric,
    nodes: Vec<NodeId>,
    /// For each switch and port, the switch at the far end.
    peers: Vec<Vec<u32>>,
    old: Vec<&'a [PortNumber]>,
    new: Vec<&'a [PortNumber]>,
}

impl<'a> Wiring<'a> {
    pub fn new(fabric: &'a Fabric, held: &'a Routes, wanted: &'a Routes) -> Self {
        let nodes: Vec<NodeId> = fabric.switches().map(|(id, _)| id).collect();
        let index = |peer: PortRef| Some(nodes.binary_search(&peer.node).ok()? as u32);
        let peers = |&node: &NodeId| fabric[node].ports.iter().map(|port| port.peer.and_then(index).unwrap_or(NONE));
        let tables =
            |routes: &'a Routes| nodes.iter().map(|&id| routes.table(fabric[id].guid).unwrap_or_default()).collect();
        let peers = nodes.iter().map(|node| peers(node).collect()).collect();
        Self { fabric, peers, old: tables(held), new: tables(wanted), nodes }
    }

    pub fn node(&self, switch: usize) -> NodeId {
        self.nodes[switch]
    }

    /// Each block number with the switches that need it. Those that mend a broken path come first.
    pub fn rollouts(&self, changes: &[Change]) -> Vec<(usize, Vec<usize>)> {
        let blocks = self.new.iter().map(|table| table.len().div_ceil(BLOCK)).max().unwrap_or(0);
        let mut rollouts: Vec<(usize, Vec<usize>)> = (0..blocks).map(|block| (block, Vec::new())).collect();
        for change in changes {
            let Ok(switch) = self.nodes.binary_search(&change.switch) else { continue };
            change.blocks.iter().for_each(|&block| rollouts[usize::from(block)].1.push(switch));
        }
        rollouts.retain(|(_, switches)| !switches.is_empty());
        rollouts.sort_by_cached_key(|(block, switches)| !switches.iter().any(|&at| self.has_dead_end(at, *block)));
        rollouts
    }

    /// Whether a switch drops, or sends astray, a LID of this block for which it gets a route.
    fn has_dead_end(&self, switch: usize, block: usize) -> bool {
        let (old, new) = (padded(self.old[switch], block), padded(self.new[switch], block));
        let leads_on = |slot: usize| {
            let exit = self.fabric[self.nodes[switch]].ports.get(usize::from(old[slot]));
            let peer = exit.and_then(|exit| self.fabric.routable_peer(PortRef::new(self.nodes[switch], exit.number)));
            let owner = self.fabric.port_at(Lid((block * BLOCK + slot) as u32));
            peer.is_some_and(|peer| self.fabric[peer.node].is_switch() || Some(peer) == owner)
        };
        (0..BLOCK).any(|slot| old[slot] != new[slot] && new[slot] != NO_ROUTE && !leads_on(slot))
    }

    fn peer(&self, switch: usize, port: PortNumber) -> Option<usize> {
        self.peers[switch].get(usize::from(port)).filter(|&&peer| peer != NONE).map(|&peer| peer as usize)
    }
}

fn padded(table: &[PortNumber], block: usize) -> Block {
    let (mut ports, known) = ([NO_ROUTE; BLOCK], block_of(table, block));
    ports[..known.len()].copy_from_slice(known);
    ports
}

/// One block number on its way from old to new.
pub struct Rollout<'a> {
    wiring: &'a Wiring<'a>,
    block: usize,
    waiting: Vec<usize>,
    /// What each switch holds, and what it may hold instead: a write is under way, or failed and may have landed.
    holds: Vec<[Block; 2]>,
    /// Where there were no routes, new entries alone cannot circle.
    was_empty: bool,
    /// The number of the last search that passed each switch.
    seen: Vec<u32>,
    searches: u32,
    open: Vec<usize>,
}

impl<'a> Rollout<'a> {
    pub fn new(wiring: &'a Wiring<'a>, block: usize, waiting: Vec<usize>) -> Self {
        let holds: Vec<[Block; 2]> = wiring.old.iter().map(|table| [padded(table, block); 2]).collect();
        let was_empty = holds.iter().all(|[ports, _]| *ports == [NO_ROUTE; BLOCK]);
        Self { wiring, block, waiting, was_empty, seen: vec![0; holds.len()], holds, searches: 0, open: Vec::new() }
    }

    /// The writes that are safe now. Each must be settled before the next round. Empty when no more can be done.
    pub fn next_round(&mut self) -> Vec<(usize, Block)> {
        let mut round = Vec::new();
        for switch in std::mem::take(&mut self.waiting) {
            let new = self.new_ports(switch);
            if self.was_empty || (0..BLOCK).all(|slot| self.is_safe(switch, slot, new[slot])) {
                self.holds[switch][1] = new;
                round.push((switch, new));
            } else {
                self.waiting.push(switch);
            }
        }
        if round.is_empty() {
            // The LIDs of this block need opposite orders, so some switches are written twice.
            for switch in self.waiting.clone() {
                let (old, new) = (self.holds[switch][0], self.new_ports(switch));
                let part =
                    std::array::from_fn(
                        |slot| if self.is_safe(switch, slot, new[slot]) { new[slot] } else { old[slot] },
                    );
                self.holds[switch][1] = part;
                round.extend((part != old).then_some((switch, part)));
            }
        }
        round
    }

    pub fn settle(&mut self, switch: usize, written: bool) {
        if written {
            self.holds[switch][0] = self.holds[switch][1];
        } else {
            self.waiting.retain(|&waiting| waiting != switch);
        }
    }

    /// The switches whose new entries would circle through one that could not be written, and what they hold.
    pub fn withheld(&self) -> impl Iterator<Item = (usize, Block)> {
        self.waiting.iter().map(|&switch| (switch, self.holds[switch][0]))
    }

    fn new_ports(&self, switch: usize) -> Block {
        padded(self.wiring.new[switch], self.block)
    }

    /// Whether a packet that leaves `switch` by `port` can never come back to it.
    fn is_safe(&mut self, switch: usize, slot: usize, port: PortNumber) -> bool {
        if self.holds[switch][0][slot] == port {
            return true;
        }
        self.searches += 1;
        self.open.clear();
        self.open.extend(self.wiring.peer(switch, port));
        while let Some(at) = self.open.pop() {
            if at == switch {
                return false;
            }
            if std::mem::replace(&mut self.seen[at], self.searches) != self.searches {
                let [now, soon] = [0, 1].map(|which| self.holds[at][which][slot]);
                self.open.extend(self.wiring.peer(at, now));
                self.open.extend(self.wiring.peer(at, soon).filter(|_| soon != now));
            }
        }
        true
    }
}
