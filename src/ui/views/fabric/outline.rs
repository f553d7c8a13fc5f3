//! Which rows the tree has. They are listed anew only when something changes, never for a frame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::counters::{Loads, Rollup};
use crate::api::filter::Filter;
use crate::api::health::Severity;
use crate::model::fabric::{Fabric, Node, NodeId, PortRef};
use crate::types::{Guid, PortId};
use crate::ui::state::State;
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

/// The switches and ports that passed the filter.
#[derive(Default)]
pub struct Matches {
    pub count: usize,
    pub first: Option<Row>,
}

impl Matches {
    fn add(&mut self, rows: &[Row]) {
        self.count += rows.len();
        self.first = self.first.or(rows.first().copied());
    }
}

/// Which branches are open. Each starts out open or closed, until the operator toggles it.
#[derive(Default)]
struct Branches {
    all_switches_open: bool,
    toggled: FxHashSet<Row>,
    /// Kept apart, so that the tree is as it was once the filter goes.
    toggled_under_filter: FxHashSet<Row>,
}

impl Branches {
    fn is_open(&self, row: Row, filter: &Filter, starts_open: bool) -> bool {
        let toggled = if filter.is_empty() { &self.toggled } else { &self.toggled_under_filter };
        starts_open != toggled.contains(&row)
    }
}

#[derive(Default)]
pub struct Outline {
    pub rows: Vec<Row>,
    pub totals: FxHashMap<Group, Totals>,
    pub matches: Matches,
    /// The rows were last listed under a filter.
    pub was_filtered: bool,
    groups: BTreeMap<Group, Vec<NodeId>>,
    branches: Branches,
}

pub fn group_of(node: &Node) -> Group {
    if node.is_switch() { Group::Tier(Reverse(node.tier)) } else { Group::Unswitched }
}

fn add_rollups(mut all: Rollup, one: Rollup) -> Rollup {
    let sum = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
    all.traffic.xmit = sum(all.traffic.xmit, one.traffic.xmit);
    all.traffic.rcv = sum(all.traffic.rcv, one.traffic.rcv);
    all.traffic.wait = sum(all.traffic.wait, one.traffic.wait);
    all.traffic.wait_share = all.traffic.wait_share.into_iter().chain(one.traffic.wait_share).reduce(f32::max);
    all.peak_load = all.peak_load.into_iter().chain(one.peak_load).reduce(f32::max);
    all.errors = all.errors.saturating_add(one.errors);
    all.fresh += one.fresh;
    all
}

impl Outline {
    /// Takes in a new snapshot. [`Self::list`] and [`Self::add_up`] must follow.
    pub fn sort(&mut self, fabric: &Fabric) {
        let is_on_switch =
            |node: &Node| node.ports.iter().filter_map(|port| port.peer).any(|peer| fabric[peer.node].is_switch());
        let mut by_group: BTreeMap<Group, Vec<NodeId>> = BTreeMap::new();
        for (id, node) in fabric.nodes() {
            if node.is_switch() || !is_on_switch(node) {
                by_group.entry(group_of(node)).or_default().push(id);
            }
        }
        for nodes in by_group.values_mut() {
            nodes.sort_by(|&a, &b| text::natural_order(fabric[a].name.raw(), fabric[b].name.raw()));
        }
        self.groups = by_group;
    }

    pub fn add_up(&mut self, state: &State) {
        self.totals.clear();
        for (&group, nodes) in &self.groups {
            let guids = nodes.iter().map(|&id| state.fabric[id].guid);
            let worst = guids.clone().filter_map(|guid| state.health.of_node(guid)).max();
            let rollup = guids.filter_map(|guid| state.summary.switches.get(&guid).copied()).reduce(add_rollups);
            self.totals.insert(group, Totals { nodes: nodes.len(), worst, rollup });
        }
    }

    pub fn list(&mut self, state: &State, filter: &Filter, loads: &Loads) {
        self.was_filtered = !filter.is_empty();
        self.rows.clear();
        self.matches = Matches::default();
        if filter.is_empty() && !state.pins.is_empty() {
            self.rows.push(Row::Group(Group::Pinned));
            if self.branches.is_open(Row::Group(Group::Pinned), filter, true) {
                self.rows.extend(state.pins.iter().map(|&pin| Row::Pin(pin)));
            }
        }

        let groups = std::mem::take(&mut self.groups);
        for (&group, nodes) in &groups {
            let group_row = self.rows.len();
            self.rows.push(Row::Group(group));
            for &node in nodes {
                self.list_node(state, filter, loads, node);
            }
            if self.rows.len() == group_row + 1 {
                self.rows.pop();
            } else if !self.branches.is_open(Row::Group(group), filter, true) {
                self.rows.truncate(group_row + 1);
            }
        }
        self.groups = groups;
    }

    /// Adds a node's row if anything of it passes the filter, and its ports' rows if it is open.
    fn list_node(&mut self, state: &State, filter: &Filter, loads: &Loads, id: NodeId) {
        let node = &state.fabric[id];
        let row = Row::Node(node.guid);
        let passes = |number| state.passes(filter, loads, PortRef::new(id, number));
        let port_row = |port| Row::Port(PortId { guid: node.guid, port });
        let numbers = node.ports.iter().skip(1).map(|port| port.number);
        let switch_passes = node.is_switch() && (filter.takes_whole_switches() || filter.faults_only) && passes(0);
        let node_row = self.rows.len();
        self.rows.push(row);

        let passes_whole = filter.is_empty() || (switch_passes && !filter.faults_only);
        if passes_whole {
            self.matches.add(&[row]);
            if self.branches.is_open(row, filter, self.branches.all_switches_open) {
                self.rows.extend(numbers.map(port_row));
            }
            return;
        }

        self.rows.extend(numbers.filter(|&number| passes(number)).map(port_row));
        let first_match = if switch_passes { node_row } else { node_row + 1 };
        self.matches.add(&self.rows[first_match..]);
        if first_match == self.rows.len() {
            self.rows.pop();
        } else if !self.branches.is_open(row, filter, true) {
            self.rows.truncate(node_row + 1);
        }
    }

    pub fn is_open(&self, index: usize) -> bool {
        self.rows.get(index + 1).is_some_and(|next| next.depth() > self.rows[index].depth())
    }

    pub fn find(&self, row: Row) -> Option<usize> {
        self.rows.iter().position(|&other| other == row)
    }

    /// Opens a closed branch, or closes an open one.
    pub fn toggle(&mut self, row: Row, filter: &Filter) {
        let branches = &mut self.branches;
        let toggled = if filter.is_empty() { &mut branches.toggled } else { &mut branches.toggled_under_filter };
        if !toggled.remove(&row) {
            toggled.insert(row);
        }
    }

    /// Opens everything, or if that was done last closes every switch.
    pub fn toggle_all(&mut self) {
        self.branches = Branches { all_switches_open: !self.branches.all_switches_open, ..Branches::default() };
    }

    /// Has the unfiltered tree show a node, and if asked its ports.
    pub fn uncover(&mut self, node: &Node, ports: bool) {
        self.branches.toggled.remove(&Row::Group(group_of(node)));
        if ports && self.branches.all_switches_open {
            self.branches.toggled.remove(&Row::Node(node.guid));
        } else if ports {
            self.branches.toggled.insert(Row::Node(node.guid));
        }
    }

    pub fn forget_filtered(&mut self) {
        self.branches.toggled_under_filter.clear();
    }
}
