//! A whole fabric at one moment: its nodes, cables, LIDs and subnet managers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::{Arc, OnceLock};

use petgraph::graph::UnGraph;
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::features::{Feature, FeatureUse};
use super::lost::LostCable;
use super::node::{Node, NodeId, Port, PortRef};
use super::reasons::Gap;
use super::tiers::tiers;
use crate::model::hosts::Hosts;
use crate::model::wait;
use crate::types::description::Managed;
use crate::types::{DirectedRoute, FabricKind, Guid, Lid, Name, PortId, PortState, SmState};

/// An edge of the graph. `a` is the lesser end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cable {
    pub a: PortRef,
    pub b: PortRef,
}

/// A subnet manager that answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manager {
    pub port: PortId,
    pub port_guid: Guid,
    pub lid: Lid,
    pub priority: u8,
    pub state: SmState,
    pub activity: u32,
    /// It showed an SM_Key that is not ours.
    pub foreign_key: bool,
}

/// Two devices with one GUID, each named by the port that it is cabled to. Only the first is in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Duplicate {
    pub guid: Guid,
    pub first: PortId,
    pub second: PortId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub switches: usize,
    /// Less SHARP aggregation nodes.
    pub adapters: usize,
    pub routers: usize,
    pub cables: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fabric {
    /// Rises with each published change. 0 is the empty fabric before the first sweep.
    pub generation: u64,
    /// Our own port.
    pub local: PortRef,
    /// It was put together from the SA's records, as our port cannot send SMPs.
    pub from_sa: bool,
    pub managers: Vec<Manager>,
    /// The ports of those managers that fabtop must not share a fabric with, such as opa-fm.
    #[serde(skip)]
    pub foreign_managers: Vec<PortId>,
    /// If there are any, the snapshot is partial.
    pub gaps: Vec<Gap>,
    pub duplicates: Vec<Duplicate>,
    /// The vendor's features that are in use.
    pub features: Vec<FeatureUse>,
    kind: FabricKind,
    /// In the order of their ports. Change them through [`Self::expect`].
    pub lost_cables: Vec<LostCable>,
    graph: UnGraph<Node, Cable>,
    by_guid: FxHashMap<Guid, NodeId>,
    by_lid: Vec<Option<PortRef>>,
    counts: Counts,
    /// Worked out when they are first asked for, so that no repair waits for that.
    #[serde(skip)]
    hosts: OnceLock<Arc<Hosts>>,
    /// For each end of a lost cable, the place of the cable and of the end.
    #[serde(skip)]
    lost_ends: OnceLock<BTreeMap<PortId, (usize, usize)>>,
}

impl Fabric {
    /// Takes nodes whose `peer`s index this same list, and renumbers them in the order of their GUIDs, so that the
    /// same fabric always gives the same snapshot.
    pub fn new(nodes: Vec<Node>, local: PortRef) -> Self {
        let mut nodes: Vec<(usize, Node)> = nodes.into_iter().enumerate().collect();
        nodes.sort_by_cached_key(|(_, node)| node.guid);
        let mut new_ids = vec![NodeId::end(); nodes.len()];
        for (new_index, (old_index, _)) in nodes.iter().enumerate() {
            new_ids[*old_index] = NodeId::new(new_index);
        }
        let renumber =
            |port: PortRef| PortRef::new(new_ids.get(port.node.index()).copied().unwrap_or_default(), port.number);

        let mut fabric =
            Self { local: renumber(local), graph: UnGraph::with_capacity(nodes.len(), 0), ..Self::default() };
        for (_, mut node) in nodes {
            for port in &mut node.ports {
                port.peer = port.peer.map(renumber);
            }
            let guid = node.guid;
            fabric.by_guid.insert(guid, fabric.graph.add_node(node));
        }
        let both_ways = fabric.ports().filter_map(|(a, port)| Some(Cable { a, b: port.peer? }));
        let cables: Vec<Cable> = both_ways.filter(|cable| cable.a < cable.b).collect();
        for cable in cables {
            fabric.graph.add_edge(cable.a.node, cable.b.node, cable);
        }
        fabric.counts = Counts {
            switches: fabric.switches().count(),
            adapters: fabric.nodes().filter(|(_, node)| node.is_adapter()).count(),
            routers: fabric.nodes().filter(|(_, node)| node.is_router()).count(),
            cables: fabric.graph.edge_count(),
        };
        let any_port =
            fabric.ports().find(|(_, port)| port.rate.is_some()).or(fabric.ports().find(|(_, port)| port.known));
        fabric.kind = any_port.map(|(_, port)| port.abilities.kind()).unwrap_or_default();
        fabric.rank_switches();
        fabric.mark_namesakes();
        fabric.index_lids();
        fabric
    }

    pub fn graph(&self) -> &UnGraph<Node, Cable> {
        &self.graph
    }

    /// Its ports' speeds tell, so a fabric from a file or from the history has one too.
    pub fn kind(&self) -> FabricKind {
        self.kind
    }

    pub fn hosts(&self) -> &Hosts {
        self.hosts.get_or_init(|| {
            let nodes: Vec<&Node> = self.graph.node_weights().collect();
            Arc::new(Hosts::new(&nodes, &self.lost_cables))
        })
    }

    pub(super) fn lost_ends(&self) -> &BTreeMap<PortId, (usize, usize)> {
        self.lost_ends.get_or_init(|| {
            let cables = self.lost_cables.iter().enumerate();
            cables.flat_map(|(index, cable)| [0, 1].map(|side| (cable.ends[side].port, (index, side)))).collect()
        })
    }

    pub(super) fn set_lost_cables(&mut self, lost: Vec<LostCable>) {
        self.lost_cables = lost;
        self.lost_ends.take();
        self.hosts.take();
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn is_empty(&self) -> bool {
        self.graph.node_count() == 0
    }

    /// In the order of their GUIDs.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Node)> + Clone {
        self.graph.raw_nodes().iter().enumerate().map(|(i, node)| (NodeId::new(i), &node.weight))
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &Node)> + Clone {
        self.nodes().filter(|(_, node)| node.is_switch())
    }

    /// Every port, with a switch's port 0.
    pub fn ports(&self) -> impl Iterator<Item = (PortRef, &Port)> + Clone {
        self.nodes()
            .flat_map(|(id, node)| node.real_ports().iter().map(move |port| (PortRef::new(id, port.number), port)))
    }

    /// The ports that have or need a LID: port 0 of each switch, and the ports of other nodes on this fabric.
    pub fn end_ports(&self) -> impl Iterator<Item = (PortRef, &Port)> + Clone {
        self.nodes().flat_map(move |(id, node)| {
            let ports = if node.is_switch() { &node.ports[..1] } else { node.real_ports() };
            let ports = ports.iter().map(move |port| (PortRef::new(id, port.number), port));
            ports.filter(move |(at, port)| at.number == 0 || port.peer.is_some() || *at == self.local)
        })
    }

    /// The Active ports whose neighbours are unknown. Somebody has brought those up, and they may well carry traffic.
    pub fn unexplored_active_ports(&self) -> impl Iterator<Item = PortRef> {
        let unknown = self.gaps.iter().filter_map(|gap| self.find(gap.port));
        unknown.filter(|&at| at.number != 0 && self[at].is_active() && self[at].peer.is_none())
    }

    pub fn cables(&self) -> impl ExactSizeIterator<Item = Cable> + Clone {
        self.graph.raw_edges().iter().map(|edge| edge.weight)
    }

    pub fn node_id(&self, guid: Guid) -> Option<NodeId> {
        self.by_guid.get(&guid).copied()
    }

    pub fn find(&self, id: PortId) -> Option<PortRef> {
        let node = self.node_id(id.guid)?;
        let is_filler = id.port == 0 && !self[node].is_switch();
        (usize::from(id.port) < self[node].ports.len() && !is_filler).then_some(PortRef::new(node, id.port))
    }

    pub fn id(&self, port: PortRef) -> PortId {
        PortId { guid: self[port.node].guid, port: port.number }
    }

    /// The other end of the port's cable, also while the link is down.
    pub fn far_id(&self, port: PortRef) -> Option<PortId> {
        match self[port].peer {
            Some(peer) => Some(self.id(peer)),
            None => self[port].lost.as_ref().map(|lost| lost.port),
        }
    }

    /// The other end of a port's cable, if that is no switch.
    pub fn adapter_end(&self, at: PortRef) -> Option<PortRef> {
        self[at].peer.filter(|peer| !self[peer.node].is_switch())
    }

    /// The port that holds `lid`, perhaps as one of several.
    pub fn port_at(&self, lid: Lid) -> Option<PortRef> {
        self.by_lid.get(lid.index()).copied().flatten()
    }

    /// The length of a tick of PortXmitWait. `reported` is the Tick of PortSamplesControl, without which only some
    /// chips tell it.
    pub fn tick_nanoseconds(&self, port: PortRef, reported: Option<u8>) -> Option<f64> {
        let node = &self[port.node];
        let rate = self[port].rate?;
        match self.kind {
            FabricKind::InfiniBand => wait::tick_nanoseconds(node.device_id, rate, reported),
            FabricKind::OmniPath => wait::omni_path_tick_nanoseconds(node.is_switch(), rate),
        }
    }

    /// The highest LID in use.
    pub fn top_lid(&self) -> Lid {
        Lid(u32::try_from(self.by_lid.len().saturating_sub(1)).unwrap_or(u32::MAX))
    }

    /// The LID by which a port's agents are reached: on a switch, that of port 0.
    pub fn lid(&self, port: PortRef) -> Lid {
        self[port.node].end_port(port.number).lid
    }

    /// The other end of a port's cable, if routes may use that cable.
    pub fn routable_peer(&self, port: PortRef) -> Option<PortRef> {
        self[port].peer.filter(|&peer| self[port].excluded.is_none() && self[peer].excluded.is_none())
    }

    /// A directed route to a port's agent. An adapter must be reached through the very port.
    pub fn route_to(&self, port: PortRef) -> Option<DirectedRoute> {
        if self[port.node].is_switch() || port == self.local {
            return Some(self[port.node].route);
        }
        let peer = self[port].peer?;
        self[peer.node].route.then(peer.number)
    }

    /// The master SM. Of several, the one that should win.
    pub fn master(&self) -> Option<&Manager> {
        let masters = self.managers.iter().filter(|manager| manager.state == SmState::MASTER);
        masters.max_by_key(|manager| (manager.priority, Reverse(manager.port_guid)))
    }

    /// Takes away a port's cable, if it has one, and leaves both ends down.
    pub fn unplug(&mut self, port: PortRef) {
        let Some(peer) = self[port].peer else { return };
        for end in [port, peer] {
            self[end].peer = None;
            self[end].state = PortState::DOWN;
            self[end].rate = None;
        }
        let cable = Cable { a: port.min(peer), b: port.max(peer) };
        let edge = self.graph.edges_connecting(port.node, peer.node).find(|edge| *edge.weight() == cable);
        if let Some(edge) = edge.map(|edge| edge.id()) {
            self.graph.remove_edge(edge);
        }
        self.counts.cables = self.graph.edge_count();
    }

    /// Call this after changing LIDs. Where two ports claim one, the first keeps it here.
    pub fn index_lids(&mut self) {
        let mut by_lid = Vec::new();
        for (at, port) in self.end_ports().filter(|(_, port)| port.lid.is_assigned()) {
            for lid in port.lid.range(port.lmc) {
                by_lid.resize(by_lid.len().max(lid.index() + 1), None);
                by_lid[lid.index()].get_or_insert(at);
            }
        }
        self.by_lid = by_lid;
    }

    /// Call this after changing the features of ports.
    pub fn index_features(&mut self) {
        let use_of = |feature| {
            let mut users = self.end_ports().filter(|(_, port)| port.features.contains(feature));
            let (first, _) = users.next()?;
            Some(FeatureUse { feature, first: self.id(first), count: 1 + users.count() })
        };
        self.features = Feature::ALL.into_iter().filter_map(use_of).collect();
    }

    /// Gives each node the name that `name_of` has for it, or else its description.
    pub fn name_nodes<'a>(&mut self, name_of: impl Fn(Guid) -> Option<&'a Name>) {
        let mut has_changed = false;
        for node in self.graph.node_weights_mut() {
            let name = name_of(node.guid).unwrap_or(&node.description);
            if node.name != *name {
                node.name = name.clone();
                has_changed = true;
            }
        }
        if has_changed {
            self.mark_namesakes();
            self.hosts.take();
        }
    }

    fn mark_namesakes(&mut self) {
        let mut first_with_name = FxHashMap::with_capacity_and_hasher(self.graph.node_count(), Default::default());
        let mut has_namesake = vec![false; self.graph.node_count()];
        for (id, node) in self.nodes().filter(|(_, node)| !node.internal) {
            let name = node.name.raw().trim();
            let shown = Managed::parse(name).map_or((name, None), |switch| (switch.name, switch.chip));
            if let Some(other) = first_with_name.insert(shown, id) {
                has_namesake[other.index()] = true;
                has_namesake[id.index()] = true;
            }
        }
        for (node, has_namesake) in self.graph.node_weights_mut().zip(has_namesake) {
            node.has_namesake = has_namesake;
        }
    }

    fn rank_switches(&mut self) {
        let tiers = tiers(self.graph.node_weights());
        for (node, tier) in self.graph.node_weights_mut().zip(tiers) {
            node.tier = tier;
        }
    }
}

impl Index<NodeId> for Fabric {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.graph[node]
    }
}

impl IndexMut<NodeId> for Fabric {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        self.hosts.take();
        &mut self.graph[node]
    }
}

impl Index<PortRef> for Fabric {
    type Output = Port;

    fn index(&self, port: PortRef) -> &Port {
        &self[port.node].ports[usize::from(port.number)]
    }
}

impl IndexMut<PortRef> for Fabric {
    fn index_mut(&mut self, port: PortRef) -> &mut Port {
        &mut self[port.node].ports[usize::from(port.number)]
    }
}
