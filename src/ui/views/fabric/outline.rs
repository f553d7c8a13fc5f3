//! Which rows the tree has. They are listed anew only when something changes, never for a frame.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::counters::{Loads, Rollup};
use crate::api::health::Severity;
use crate::model::fabric::{Fabric, Node, NodeId, PortRef};
use crate::types::{Guid, PortId};
use crate::ui::filter::Filter;
use crate::ui::scene::Scene;
use crate::ui::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Pinned,
    /// The top tier comes first.
    Tier(Reverse<u8>),
    /// Nodes that no switch's port stands for.
    Unswitched,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Row {
    Group(Group),
    Node(Guid),
    Pin(PortId),
    Port(PortId),
}

impl Row {
    pub fn depth(self) -> usize {
        match self {
            Self::Group(_) => 0,
            Self::Node(_) | Self::Pin(_) => 1,
            Self::Port(_) => 2,
        }
    }

    pub fn port(self) -> Option<PortId> {
        match self {
            Self::Pin(port) | Self::Port(port) => Some(port),
            Self::Group(_) | Self::Node(_) => None,
        }
    }
}

/// What a branch's row says of all beneath it.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub nodes: usize,
    pub worst: Option<Severity>,
    pub rollup: Option<Rollup>,
}

#[derive(Default)]
pub struct Outline {
    pub rows: Vec<Row>,
    pub totals: FxHashMap<Group, Totals>,
    /// How many switches and ports passed the filter, and the first of them.
    pub found: (usize, Option<Row>),
    /// The rows were last listed under a filter.
    pub was_filtered: bool,
    groups: Vec<(Group, Vec<NodeId>)>,
    all_open: bool,
    /// The branches that the operator has turned from how they start out: with no filter, and under this one.
    turned: [FxHashSet<Row>; 2],
}

pub fn group_of(node: &Node) -> Group {
    if node.is_switch() { Group::Tier(Reverse(node.tier)) } else { Group::Unswitched }
}

impl Outline {
    /// Takes in a new snapshot. [`Self::list`] and [`Self::add_up`] must follow.
    pub fn sort(&mut self, fabric: &Fabric) {
        let on_switch =
            |node: &Node| node.ports.iter().filter_map(|port| port.peer).any(|it| fabric[it.node].is_switch());
        let listed = fabric.nodes().filter(|(_, node)| node.is_switch() || !on_switch(node));
        let mut nodes: Vec<_> = listed.map(|(id, node)| (group_of(node), node.name.raw(), id)).collect();
        nodes.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| text::natural_order(a.1, b.1)));
        let groups = nodes.chunk_by(|a, b| a.0 == b.0);
        self.groups = groups.map(|nodes| (nodes[0].0, nodes.iter().map(|&(.., id)| id).collect())).collect();
    }

    pub fn add_up(&mut self, scene: &Scene) {
        let sum = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        let add = |mut all: Rollup, one: Rollup| {
            all.traffic.xmit = sum(all.traffic.xmit, one.traffic.xmit);
            all.traffic.rcv = sum(all.traffic.rcv, one.traffic.rcv);
            all.traffic.wait = sum(all.traffic.wait, one.traffic.wait);
            all.peak_load = all.peak_load.into_iter().chain(one.peak_load).reduce(f32::max);
            Rollup { errors: all.errors.saturating_add(one.errors), fresh: all.fresh + one.fresh, ..all }
        };
        let totals = self.groups.iter().map(|(group, nodes)| {
            let guids = nodes.iter().map(|&id| scene.fabric[id].guid);
            let worst = guids.clone().filter_map(|guid| scene.health.of_node(guid)).max();
            let rollup = guids.filter_map(|guid| scene.summary.switches.get(&guid).copied()).reduce(add);
            (*group, Totals { nodes: nodes.len(), worst, rollup })
        });
        self.totals = totals.collect();
    }

    pub fn list(&mut self, scene: &Scene, filter: &Filter, loads: &Loads) {
        let (fabric, filtered) = (&scene.fabric, !filter.is_empty());
        self.was_filtered = filtered;
        let Self { rows, found, groups, turned, all_open, .. } = self;
        let is_open = |row, at_first: bool| at_first != turned[usize::from(filtered)].contains(&row);
        rows.clear();
        *found = (0, None);
        if !scene.pins.is_empty() && !filtered {
            rows.push(Row::Group(Group::Pinned));
            rows.extend(
                scene.pins.iter().map(|&pin| Row::Pin(pin)).filter(|_| is_open(Row::Group(Group::Pinned), true)),
            );
        }
        for (group, nodes) in groups {
            let start = rows.len();
            for &id in nodes.iter() {
                let (node, place) = (&fabric[id], rows.len());
                let passes = |number| filter.passes(scene, loads, PortRef::new(id, number));
                let itself = node.is_switch() && (filter.takes_whole_switches() || filter.faults_only) && passes(0);
                let whole = !filtered || itself && !filter.faults_only;
                let open = is_open(Row::Node(node.guid), *all_open || !whole);
                rows.push(Row::Node(node.guid));
                if open || !whole {
                    let numbers = (1..node.ports.len()).map(|number| number as u8).filter(|&it| whole || passes(it));
                    rows.extend(numbers.map(|port| Row::Port(PortId { guid: node.guid, port })));
                }
                let passed = &rows[place + usize::from(!itself && !whole)..if whole { place + 1 } else { rows.len() }];
                *found = (found.0 + passed.len(), found.1.or(passed.first().copied()));
                match passed.is_empty() && !whole {
                    true => rows.truncate(place),
                    false if !open => rows.truncate(place + 1),
                    false => {}
                }
            }
            if rows.len() > start {
                rows.truncate(if is_open(Row::Group(*group), true) { rows.len() } else { start });
                rows.insert(start, Row::Group(*group));
            }
        }
    }

    pub fn is_open(&self, index: usize) -> bool {
        self.rows.get(index + 1).is_some_and(|next| next.depth() > self.rows[index].depth())
    }

    pub fn find(&self, row: Row) -> Option<usize> {
        self.rows.iter().position(|&other| other == row)
    }

    /// Opens a closed branch, or closes an open one.
    pub fn turn(&mut self, row: Row, filter: &Filter) {
        let turned = &mut self.turned[usize::from(!filter.is_empty())];
        if !turned.remove(&row) {
            turned.insert(row);
        }
    }

    /// Opens everything, or if that was done last closes every switch.
    pub fn turn_all(&mut self) {
        (self.all_open, self.turned) = (!self.all_open, Default::default());
    }

    /// Has the unfiltered tree show a node, and if asked its ports.
    pub fn uncover(&mut self, node: &Node, ports: bool) {
        self.turned[0].remove(&Row::Group(group_of(node)));
        if ports && self.all_open {
            self.turned[0].remove(&Row::Node(node.guid));
        } else if ports {
            self.turned[0].insert(Row::Node(node.guid));
        }
    }

    pub fn forget_filtered(&mut self) {
        self.turned[1].clear();
    }
}
