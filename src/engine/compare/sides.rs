//! The expected cables and the found ones, between nodes that both sides number alike.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::formats::plan::Least;
use crate::types::faceplate::Faceplate;
use crate::types::{Guid, Name, PortNumber, Rate};

/// A place in [`Sides::nodes`].
pub type NodeIndex = usize;
/// A place in one side's [`Side::cables`].
pub type CableIndex = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    pub node: NodeIndex,
    pub number: PortNumber,
}

pub struct Sides {
    /// The fabric's nodes, then those that only the plan has.
    pub nodes: Vec<Label>,
    pub expected: Side<Least>,
    pub found: Side<Option<Rate>>,
    /// What the plan had where these nodes are now.
    pub replaced: Vec<(NodeIndex, Label)>,
    pub is_table: bool,
}

pub struct Label {
    pub guid: Option<Guid>,
    pub name: Name,
    /// As messages name it.
    pub shown: String,
    pub is_switch: bool,
    pub faceplate: Option<Faceplate>,
    /// The name of the director that it is a chip of.
    pub director: Option<String>,
}

/// `R` is what this side knows of a cable's rate.
#[derive(Default)]
pub struct Side<R> {
    pub cables: Vec<Cable<R>>,
    pub cable_at: FxHashMap<Port, CableIndex>,
    pub nodes: FxHashSet<NodeIndex>,
    /// The ports that discovery could not see past. Port 0 stands for all of its node's.
    pub unexplored: FxHashSet<Port>,
}

#[derive(Clone, Copy)]
pub struct Cable<R> {
    pub ends: [Port; 2],
    pub rate: R,
}

impl<R> Side<R> {
    pub fn add(&mut self, ends: [Port; 2], rate: R) {
        for end in ends {
            self.cable_at.insert(end, self.cables.len());
        }
        self.cables.push(Cable { ends, rate });
    }

    pub fn peer(&self, port: Port) -> Option<Port> {
        let [a, b] = self.cables[*self.cable_at.get(&port)?].ends;
        Some(if a == port { b } else { a })
    }

    /// Takes cables that this side lacks, and says of each whether it may only have failed to see it. That is so if it
    /// saw neither end empty or otherwise cabled, and the cable leads to an unexplored port through nodes that it never
    /// reached.
    pub fn may_have_missed(&self, nodes: &[Label], cables: &[[Port; 2]]) -> Vec<bool> {
        let is_unseen = |ends: &[Port; 2]| !ends.iter().any(|&end| self.has_seen(nodes, end));

        // Each node that was never reached is a region, all the unexplored ports together are one more, and an unseen
        // cable joins the regions at its ends.
        let beyond_the_gaps = nodes.len();
        let region = |end: Port| {
            if self.nodes.contains(&end.node) { self.is_gap(end).then_some(beyond_the_gaps) } else { Some(end.node) }
        };
        let mut regions = UnionFind::new(nodes.len() + 1);
        for ends in cables.iter().filter(|ends| is_unseen(ends)) {
            if let Some(a) = region(ends[0])
                && let Some(b) = region(ends[1])
            {
                regions.union(a, b);
            }
        }

        let leads_to_a_gap = |&end: &Port| region(end).is_some_and(|region| regions.equiv(region, beyond_the_gaps));
        cables.iter().map(|ends| is_unseen(ends) && ends.iter().any(leads_to_a_gap)).collect()
    }

    fn is_gap(&self, port: Port) -> bool {
        self.unexplored.contains(&port) || self.unexplored.contains(&Port { number: 0, ..port })
    }

    /// An adapter's port is seen only through its own cable, so only a switch can show one to be empty.
    fn has_seen(&self, nodes: &[Label], port: Port) -> bool {
        let is_on_explored_switch = self.nodes.contains(&port.node) && nodes[port.node].is_switch && !self.is_gap(port);
        self.cable_at.contains_key(&port) || is_on_explored_switch
    }
}
