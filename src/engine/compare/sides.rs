//! The expected cables and the found ones, between nodes that both sides number alike.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::formats::plan::Least;
use crate::types::{Guid, Name, PortNumber, Rate};

/// A place in [`Sides::nodes`], and a port.
pub type Port = (usize, PortNumber);

pub struct Sides {
    /// The fabric's nodes, then those that only the plan has.
    pub nodes: Vec<Label>,
    pub expected: Side<Least>,
    pub found: Side<Option<Rate>>,
    /// What the plan had where these nodes are now.
    pub replaced: Vec<(usize, Label)>,
}

#[derive(Clone)]
pub struct Label {
    pub guid: Option<Guid>,
    pub name: Name,
    pub is_switch: bool,
}

/// Cables, each with what is known of its rate.
#[derive(Default)]
pub struct Side<R> {
    pub cables: Vec<([Port; 2], R)>,
    /// For each cabled port, its place in `cables`.
    pub plugged: FxHashMap<Port, usize>,
    pub nodes: FxHashSet<usize>,
    pub unexplored: FxHashSet<Port>,
}

impl<R> Side<R> {
    pub fn add(&mut self, ends: [Port; 2], rate: R) {
        self.plugged.extend(ends.map(|end| (end, self.cables.len())));
        self.cables.push((ends, rate));
    }

    pub fn peer(&self, port: Port) -> Option<Port> {
        let [a, b] = self.cables[*self.plugged.get(&port)?].0;
        Some(if a == port { b } else { a })
    }

    /// Of some cables that this side lacks, which it may only have failed to see: those with no end that it saw empty
    /// or otherwise cabled, and which lead to an unexplored port through nodes that it never reached.
    pub fn may_have_missed(&self, nodes: &[Label], cables: &[[Port; 2]]) -> Vec<bool> {
        let is_gap =
            |(node, port): Port| self.unexplored.contains(&(node, port)) || self.unexplored.contains(&(node, 0));
        let is_reached = |(node, _): Port| self.nodes.contains(&node);
        // An adapter's port is seen only through its own cable, so only a switch can show one to be empty.
        let is_seen =
            |end: Port| self.plugged.contains_key(&end) || (is_reached(end) && nodes[end.0].is_switch && !is_gap(end));

        let the_dark = nodes.len();
        let region = |end: Port| if is_reached(end) { is_gap(end).then_some(the_dark) } else { Some(end.0) };
        let mut regions = UnionFind::new(nodes.len() + 1);
        let unseen = |ends: &[Port; 2]| !ends.iter().any(|&end| is_seen(end));
        for [a, b] in cables.iter().filter(|ends| unseen(ends)) {
            if let (Some(a), Some(b)) = (region(*a), region(*b)) {
                regions.union(a, b);
            }
        }
        let is_dark =
            |ends: &[Port; 2]| ends.iter().filter_map(|&end| region(end)).any(|at| regions.equiv(at, the_dark));
        cables.iter().map(|ends| unseen(ends) && is_dark(ends)).collect()
    }
}
