//! How much of the fabric a table of cables speaks for. It may list one pod, or only the hosts, and it never lists the
//! cables inside a director.

use rustc_hash::FxHashMap;

use super::sides::{NodeIndex, Port, Side, Sides};

/// A node's cables to switches, or its others.
type Bundle = (NodeIndex, bool);

pub struct Extent<'a> {
    sides: &'a Sides,
    planned: FxHashMap<Bundle, usize>,
    found: FxHashMap<Bundle, usize>,
}

impl<'a> Extent<'a> {
    pub fn of(sides: &'a Sides) -> Self {
        Self { sides, planned: count(sides, &sides.expected), found: count(sides, &sides.found) }
    }

    /// Whether the plan would list this cable if it were meant: it lists most of those like it, at one end or the other.
    pub fn includes(&self, ends: [Port; 2]) -> bool {
        let [a, b] = ends.map(|end| &self.sides.nodes[end.node]);
        let is_inside_a_director = a.director.is_some() && a.director == b.director;
        let is_mostly_planned =
            |bundle: Bundle| self.planned.get(&bundle).is_some_and(|planned| planned * 2 > self.found[&bundle]);
        !is_inside_a_director && bundles(self.sides, ends).into_iter().any(is_mostly_planned)
    }
}

fn bundles(sides: &Sides, [a, b]: [Port; 2]) -> [Bundle; 2] {
    [(a.node, sides.nodes[b.node].is_switch), (b.node, sides.nodes[a.node].is_switch)]
}

fn count<R>(sides: &Sides, side: &Side<R>) -> FxHashMap<Bundle, usize> {
    let mut counts = FxHashMap::default();
    for bundle in side.cables.iter().flat_map(|cable| bundles(sides, cable.ends)) {
        *counts.entry(bundle).or_default() += 1;
    }
    counts
}
