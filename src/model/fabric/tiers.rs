//! Which switches are leaves, spines and cores.
//!
//! Distance from the nearest adapter is not enough, since a spine may have a host on it and a leaf may have none. So
//! distance counts only from the switches that are full of adapters, and what lies far from those without joining
//! anything is folded back down.

use petgraph::unionfind::UnionFind;

use super::node::Node;
use crate::model::majority::median;
use crate::types::description::Managed;

/// A manager or two may be cabled to a core. With more adapters than this, a switch up there is a leaf.
const MOST_ADAPTERS_ON_A_CORE: usize = 4;

/// What the switches of a tier are called.
pub fn tier_name(tier: u8) -> Option<&'static str> {
    match tier {
        1 => Some("leaf"),
        2 => Some("spine"),
        3 => Some("core"),
        _ => None,
    }
}

#[derive(Default)]
struct Switch {
    adapters: usize,
    /// The switches that it is cabled to, each once.
    neighbours: Vec<usize>,
    is_spine_board: bool,
    /// 1 for a switch that is full of adapters, and one more for each hop from those. 0 until it is reached.
    depth: usize,
    tier: u8,
    /// It belongs to a part of the tree that has few adapters or none, and is reached from above.
    is_folded: bool,
}

/// The tier of each node, in their order. It is 0 for those that are no switches.
pub fn tiers<'a>(nodes: impl Iterator<Item = &'a Node>) -> Vec<u8> {
    let nodes: Vec<&Node> = nodes.collect();
    let mut switches: Vec<Switch> = (0..nodes.len()).map(|index| survey(&nodes, index)).collect();

    let mut ring = full_leaves(&switches);
    // The parts that the tiers so far hold together.
    let mut parts = UnionFind::new(nodes.len());
    let mut depth = 1;
    while !ring.is_empty() {
        for &index in &ring {
            switches[index].depth = depth;
        }
        rank_ring(&mut switches, &ring, &parts);
        let mut next = Vec::new();
        for &index in &ring {
            for &neighbour in &switches[index].neighbours {
                match switches[neighbour].depth {
                    0 => next.push(neighbour),
                    reached if reached < depth => _ = parts.union(index, neighbour),
                    _ => {}
                }
            }
        }
        next.sort_unstable();
        next.dedup();
        ring = next;
        depth += 1;
    }
    nodes.iter().zip(switches).map(|(node, switch)| if node.is_switch() { switch.tier.max(1) } else { 0 }).collect()
}

fn survey(nodes: &[&Node], index: usize) -> Switch {
    let node = nodes[index];
    if !node.is_switch() {
        return Switch::default();
    }
    let is_spine_board = Managed::parse(node.description.raw()).is_some_and(Managed::is_spine_board);
    let mut switch = Switch { is_spine_board, ..Switch::default() };
    for peer in node.ports.iter().filter_map(|port| Some(port.peer?.node.index())) {
        if nodes[peer].is_adapter() {
            switch.adapters += 1;
        } else if nodes[peer].is_switch() && peer != index {
            switch.neighbours.push(peer);
        }
    }
    switch.neighbours.sort_unstable();
    switch.neighbours.dedup();
    switch
}

/// Those with more than half as many adapters as the switch of a typical adapter has.
fn full_leaves(switches: &[Switch]) -> Vec<usize> {
    let for_each_adapter = switches.iter().flat_map(|switch| std::iter::repeat_n(switch.adapters, switch.adapters));
    let typical = median(for_each_adapter).unwrap_or(0);
    (0..switches.len()).filter(|&index| switches[index].adapters * 2 > typical).collect()
}

fn rank_ring(switches: &mut [Switch], ring: &[usize], parts: &UnionFind<usize>) {
    let joins_parts = |index: usize| {
        let mut below = nearer(switches, index).map(|neighbour| parts.find(neighbour));
        below.next().is_some_and(|first| below.any(|part| part != first))
    };
    let has_plain_cores = ring.iter().any(|&index| switches[index].adapters == 0 && joins_parts(index));
    let rank = |index: usize| {
        let switch = &switches[index];
        let Some(nearest) = nearer(switches, index).max_by_key(|&neighbour| switches[neighbour].tier) else {
            return (1, false);
        };
        let is_above = match switch.depth {
            _ if switch.is_spine_board => true,
            2 => is_spine(switches, index),
            _ if nearer(switches, index).all(|neighbour| switches[neighbour].is_folded) => false,
            _ if switch.adapters > 0 => {
                has_plain_cores && switch.adapters <= MOST_ADAPTERS_ON_A_CORE && joins_parts(index)
            }
            _ => joins_parts(index) || !is_cabled_like_those_below(switches, index, nearest),
        };
        let tier = switches[nearest].tier;
        if is_above { (tier.saturating_add(1), false) } else { (tier.saturating_sub(1).max(1), true) }
    };
    let ranks: Vec<(u8, bool)> = ring.iter().map(|&index| rank(index)).collect();
    for (&index, (tier, is_folded)) in ring.iter().zip(ranks) {
        switches[index].tier = tier;
        switches[index].is_folded = is_folded;
    }
}

/// A switch's neighbours in the ring before its own.
fn nearer(switches: &[Switch], index: usize) -> impl Iterator<Item = usize> {
    let depth = switches[index].depth;
    let neighbours = switches[index].neighbours.iter().copied();
    neighbours.filter(move |&neighbour| (1..depth).contains(&switches[neighbour].depth))
}

/// A neighbour of the full leaves is their spine, unless they form a mesh or it is a small switch that hangs on one.
fn is_spine(switches: &[Switch], index: usize) -> bool {
    let is_in_a_mesh = |leaf: usize| {
        let around = &switches[leaf].neighbours;
        around.iter().filter(|&&neighbour| switches[neighbour].depth == 1).count() * 2 >= around.len()
    };
    let hangs_on_a_leaf = switches[index].adapters > 0 && switches[index].neighbours.len() == 1;
    !hangs_on_a_leaf && !nearer(switches, index).all(is_in_a_mesh)
}

/// An empty leaf has about as many spines as the other leaves. A core above a single pod has few.
fn is_cabled_like_those_below(switches: &[Switch], index: usize, spine: usize) -> bool {
    let upper_neighbours = |leaf: usize| {
        let neighbours = switches[leaf].neighbours.iter();
        neighbours.filter(|&&neighbour| switches[neighbour].depth == switches[spine].depth).count()
    };
    let usual = median(nearer(switches, spine).map(upper_neighbours)).unwrap_or(0);
    let own = nearer(switches, index).count();
    own >= usual || (own >= 2 && own * 2 >= usual)
}
