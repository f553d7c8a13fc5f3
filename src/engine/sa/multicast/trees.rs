//! A group's tree is the part of a spanning tree that joins its members. So a join or a leave changes one branch only.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::spanning::{SpanningTree, SpanningTrees};
use super::switch_graph::{SwitchGraph, SwitchId};
use super::tables::BlockBySwitch;
use super::turns::Turns;
use crate::engine::driver::multicast::MulticastBlock;
use crate::engine::sa::admin::groups::TreeMember;
use crate::engine::sa::admin::subnet_index::SubnetIndex;
use crate::model::fabric::{NodeId, PortRef};

/// The members of each LID of one block.
pub struct BlockMembers {
    pub block: u32,
    pub by_offset: Vec<Vec<TreeMember>>,
}

/// Makes the groups' trees for one subnet.
pub struct GroupTrees {
    index: Arc<SubnetIndex>,
    graph: SwitchGraph,
    spanning: SpanningTrees,
}

/// A switch on a group's tree.
#[derive(Default)]
struct Fork {
    has_members: bool,
    /// The switches below it.
    branches: Vec<SwitchId>,
}

impl GroupTrees {
    /// The trees reach every switch that has end ports, and `member_switches`, whose own port 0 is in some group.
    /// This takes about as long as verifying the routes.
    pub fn new(index: Arc<SubnetIndex>, member_switches: &BTreeSet<NodeId>) -> Self {
        let graph = SwitchGraph::new(index.fabric());
        let turns = Turns::of_routes(&graph, index.fabric(), &index.subnet.routes);
        let switches = graph.switches.iter();
        let needed: Vec<bool> = switches.map(|it| it.has_end_ports || member_switches.contains(&it.node)).collect();
        let spanning = SpanningTrees::new(&graph, turns, &needed);
        Self { index, graph, spanning }
    }

    pub fn has_credit_loop(&self) -> bool {
        self.spanning.has_credit_loop
    }

    /// What one block should hold, on every switch that any of its trees crosses.
    pub fn wanted(&self, members: &BlockMembers) -> BlockBySwitch {
        let mut wanted = BlockBySwitch::default();
        let trees = self.spanning.trees.iter().cycle();
        for ((offset, group), tree) in (0..).zip(&members.by_offset).zip(trees) {
            for exit in self.exits(tree, group) {
                let switch = &self.index.fabric()[exit.node];
                if MulticastBlock::fits(members.block, switch) {
                    wanted.entry(switch.guid).or_default().insert(offset, exit.number);
                }
            }
        }
        wanted
    }

    /// The switch ports by which a group's packets leave.
    fn exits(&self, tree: &SpanningTree, members: &[TreeMember]) -> Vec<PortRef> {
        let channels = &self.graph.channels;
        let mut exits = Vec::new();
        let mut forks = FxHashMap::<SwitchId, Fork>::default();
        let mut roots = Vec::new();
        for member in members {
            let Some((mut switch, port)) = self.attachment(member) else { continue };
            if member.receives {
                exits.push(port);
            }
            let mut is_on_tree = forks.contains_key(&switch);
            forks.entry(switch).or_default().has_members = true;
            while !is_on_tree {
                let Some(way_down) = tree[switch] else {
                    roots.push(switch);
                    break;
                };
                let parent = channels[way_down].from;
                is_on_tree = forks.contains_key(&parent);
                forks.entry(parent).or_default().branches.push(switch);
                switch = parent;
            }
        }
        // Above the first fork or member, packets would have nowhere to go.
        for mut top in roots {
            while let Some(Fork { has_members: false, branches }) = forks.get(&top)
                && let [only] = branches[..]
            {
                forks.remove(&top);
                top = only;
            }
        }
        for way_down in forks.values().flat_map(|fork| &fork.branches).filter_map(|&below| tree[below]) {
            let channel = channels[way_down];
            exits.push(channel.exit);
            exits.push(channels[channel.back].exit);
        }
        exits
    }

    /// The switch that delivers to a member, and its port.
    fn attachment(&self, member: &TreeMember) -> Option<(SwitchId, PortRef)> {
        let at = self.index.at_guid(member.port)?.at;
        let port = if at.number == 0 { at } else { self.index.fabric()[at].peer? };
        Some((self.graph.switch_of(port.node)?, port))
    }
}
