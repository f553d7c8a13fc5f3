//! A group's tree is the part of a spanning tree that joins its members. So it has no loop, and a join or a leave
//! changes one branch only. Groups are spread over several spanning trees with different roots.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Audience, Block, LIDS_PER_BLOCK, PORTS_PER_POSITION, positions};
use crate::engine::sa::admin::view::View;
use crate::model::fabric::{Fabric, NodeId, PortRef};

const ROOTS: usize = 8;

/// For each switch but a root, its port towards the root.
type Uplinks = FxHashMap<NodeId, PortRef>;

pub struct Forest {
    pub view: Arc<View>,
    spanning: [OnceLock<Uplinks>; ROOTS],
}

/// A switch on a group's tree.
#[derive(Default)]
struct Fork {
    has_members: bool,
    /// The switches below it.
    branches: Vec<NodeId>,
}

impl Forest {
    pub fn new(view: Arc<View>) -> Self {
        Self { view, spanning: Default::default() }
    }

    /// What one block should hold, on every switch that any of its trees crosses.
    pub fn block(&self, block: u16, audiences: &[Audience; LIDS_PER_BLOCK]) -> Block {
        let (fabric, mut rows) = (self.view.fabric(), Block::default());
        for (column, audience) in audiences.iter().enumerate().filter(|(_, audience)| !audience.is_empty()) {
            for exit in self.exits(column % ROOTS, audience) {
                let switch = &fabric[exit.node];
                if !rows.contains_key(&(switch.guid, 0)) {
                    rows.extend(positions(switch, block).map(|position| ((switch.guid, position), Default::default())));
                }
                if let Some(row) = rows.get_mut(&(switch.guid, exit.number / PORTS_PER_POSITION)) {
                    row[column] |= 1 << (exit.number % PORTS_PER_POSITION);
                }
            }
        }
        rows
    }

    /// The switch ports by which a group's packets leave.
    fn exits(&self, root: usize, audience: &Audience) -> Vec<PortRef> {
        let fabric = self.view.fabric();
        let uplinks = self.spanning[root].get_or_init(|| span(fabric, root));
        let uplink = |switch| uplinks.get(&switch).and_then(|&up| Some((up, fabric[up].peer?)));
        let (mut exits, mut forks, mut tops) = (Vec::new(), FxHashMap::<NodeId, Fork>::default(), Vec::new());
        for &(port, receives) in audience {
            let Some(end) = self.view.at_guid(port) else { continue };
            let entry = if end.at.number == 0 { Some(end.at) } else { fabric[end.at].peer };
            let Some(entry) = entry.filter(|entry| fabric[entry.node].is_switch()) else { continue };
            exits.extend(receives.then_some(entry));
            let (mut switch, mut on_tree) = (entry.node, forks.contains_key(&entry.node));
            forks.entry(switch).or_default().has_members = true;
            while !on_tree {
                let Some((_, above)) = uplink(switch) else {
                    tops.push(switch);
                    break;
                };
                on_tree = forks.contains_key(&above.node);
                forks.entry(above.node).or_default().branches.push(switch);
                switch = above.node;
            }
        }
        // Above the first fork or member, packets would have nowhere to go.
        for mut top in tops {
            while let Some(&Fork { has_members: false, ref branches }) = forks.get(&top)
                && let [only] = branches[..]
            {
                forks.remove(&top);
                top = only;
            }
        }
        let cables = forks.values().flat_map(|fork| &fork.branches).filter_map(|&below| uplink(below));
        exits.extend(cables.flat_map(|(up, down)| [up, down]));
        exits
    }
}

/// Shortest ways from a switch of the highest tier, which on a fat tree go straight down as unicast routes do.
/// The root and the choice among equal ways depend only on GUIDs and ports, so a change elsewhere moves neither.
fn span(fabric: &Fabric, root: usize) -> Uplinks {
    let forwards = |id: NodeId| fabric[id].switch_info.multicast_cap > 0 && !fabric[id].stale;
    let mut switches: Vec<NodeId> = fabric.switches().map(|(id, _)| id).filter(|&id| forwards(id)).collect();
    let luck = |id: NodeId| FxBuildHasher.hash_one(FxBuildHasher.hash_one((root, fabric[id].guid)));
    switches.sort_by_cached_key(|&id| std::cmp::Reverse((fabric[id].tier, luck(id))));

    let (mut uplinks, mut reached) = (Uplinks::default(), vec![false; fabric.nodes().len()]);
    for start in switches {
        if std::mem::replace(&mut reached[start.index()], true) {
            continue;
        }
        let mut queue = VecDeque::from([start]);
        while let Some(switch) = queue.pop_front() {
            let active = fabric[switch].ports.iter().filter(|port| port.is_active());
            for up in active.filter_map(|port| fabric.routable_peer(PortRef::new(switch, port.number))) {
                if forwards(up.node) && !std::mem::replace(&mut reached[up.node.index()], true) {
                    uplinks.insert(up.node, up);
                    queue.push_back(up.node);
                }
            }
        }
    }
    uplinks
}
