//! The switches, and the one-way channels between them.

use std::ops::Range;

use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Guid, PortNumber};

/// A place in [`SwitchGraph::switches`].
pub type SwitchId = usize;
/// A place in [`SwitchGraph::channels`].
pub type ChannelId = usize;

pub struct SwitchGraph {
    /// In the order of their GUIDs.
    pub switches: Vec<Switch>,
    pub channels: Vec<Channel>,
    by_node: Vec<Option<SwitchId>>,
}

pub struct Switch {
    pub guid: Guid,
    pub node: NodeId,
    /// An adapter or a router is cabled to it.
    pub has_end_ports: bool,
    /// Trees may include it.
    pub forwards_multicast: bool,
    /// Those that leave it, in the order of their ports.
    pub channels: Range<ChannelId>,
    channel_by_port: Vec<Option<ChannelId>>,
}

/// One direction of a cable between two switches.
#[derive(Clone, Copy)]
pub struct Channel {
    pub from: SwitchId,
    pub to: SwitchId,
    pub exit: PortRef,
    /// The other direction.
    pub back: ChannelId,
    pub carries_multicast: bool,
}

impl SwitchGraph {
    pub fn new(fabric: &Fabric) -> Self {
        let mut by_node = vec![None; fabric.nodes().len()];
        for (switch, (node, _)) in fabric.switches().enumerate() {
            by_node[node.index()] = Some(switch);
        }
        let mut graph = Self { switches: Vec::new(), channels: Vec::new(), by_node };
        for (node, _) in fabric.switches() {
            graph.add_switch(fabric, node);
        }
        for id in 0..graph.channels.len() {
            let channel = graph.channels[id];
            let back = fabric[channel.exit].peer.and_then(|peer| graph.channel_at(channel.to, peer.number));
            graph.channels[id].back = back.unwrap_or(id);
        }
        graph
    }

    fn add_switch(&mut self, fabric: &Fabric, node: NodeId) {
        let from = self.switches.len();
        let first_channel = self.channels.len();
        let mut has_end_ports = false;
        let mut channel_by_port = vec![None; fabric[node].ports.len()];
        for port in &fabric[node].ports {
            let exit = PortRef::new(node, port.number);
            let Some(peer) = port.peer else { continue };
            let Some(to) = self.switch_of(peer.node) else {
                has_end_ports = true;
                continue;
            };
            if to == from || fabric[peer].peer != Some(exit) {
                continue;
            }
            let is_usable = port.is_active() && fabric[peer].is_active() && fabric.routable_peer(exit).is_some();
            let both_forward = forwards_multicast(fabric, node) && forwards_multicast(fabric, peer.node);
            channel_by_port[usize::from(port.number)] = Some(self.channels.len());
            self.channels.push(Channel { from, to, exit, back: 0, carries_multicast: is_usable && both_forward });
        }
        self.switches.push(Switch {
            guid: fabric[node].guid,
            node,
            has_end_ports,
            forwards_multicast: forwards_multicast(fabric, node),
            channels: first_channel..self.channels.len(),
            channel_by_port,
        });
    }

    pub fn switch_of(&self, node: NodeId) -> Option<SwitchId> {
        self.by_node[node.index()]
    }

    #[inline]
    pub fn channel_at(&self, switch: SwitchId, port: PortNumber) -> Option<ChannelId> {
        *self.switches[switch].channel_by_port.get(usize::from(port))?
    }

    /// The channels by which multicast may leave a switch.
    pub fn multicast_channels(&self, switch: SwitchId) -> impl Iterator<Item = ChannelId> {
        self.switches[switch].channels.clone().filter(|&channel| self.channels[channel].carries_multicast)
    }

    /// The sets of switches that multicast can join.
    pub fn islands(&self) -> Vec<Vec<SwitchId>> {
        let mut islands = Vec::new();
        let mut seen = vec![false; self.switches.len()];
        for first in 0..self.switches.len() {
            if seen[first] || !self.switches[first].forwards_multicast {
                continue;
            }
            seen[first] = true;
            let mut island = Vec::new();
            let mut open = vec![first];
            while let Some(switch) = open.pop() {
                island.push(switch);
                for next in self.multicast_channels(switch).map(|channel| self.channels[channel].to) {
                    if !seen[next] {
                        seen[next] = true;
                        open.push(next);
                    }
                }
            }
            islands.push(island);
        }
        islands
    }

    /// For each switch, the hops to the farthest switch with end ports that multicast can reach from it.
    pub fn hops_to_farthest_leaf(&self) -> Vec<u32> {
        let leaves: Vec<SwitchId> = (0..self.switches.len()).filter(|&id| self.switches[id].has_end_ports).collect();
        let mut farthest = vec![0; self.switches.len()];
        // The searches from 64 leaves run at once, with a bit for each.
        for batch in leaves.chunks(64) {
            let mut reached = vec![0_u64; self.switches.len()];
            for (bit, &leaf) in batch.iter().enumerate() {
                reached[leaf] = 1 << bit;
            }
            for hops in 1.. {
                let before = reached.clone();
                for channel in self.channels.iter().filter(|channel| channel.carries_multicast) {
                    if before[channel.from] & !before[channel.to] != 0 {
                        reached[channel.to] |= before[channel.from];
                        farthest[channel.to] = farthest[channel.to].max(hops);
                    }
                }
                if reached == before {
                    break;
                }
            }
        }
        farthest
    }
}

/// A switch that does not answer cannot be given new branches, so trees go round it. But a leaf is the only way to its
/// adapters, and the table that it has may well still serve them.
fn forwards_multicast(fabric: &Fabric, switch: NodeId) -> bool {
    let neighbours = |node: NodeId| fabric[node].ports.iter().filter_map(|port| Some(port.peer?.node));
    let has_adapters =
        |node: NodeId| fabric[node].is_switch() && neighbours(node).any(|next| fabric[next].is_adapter());
    let is_leaf = || has_adapters(switch) && !neighbours(switch).any(has_adapters);
    fabric[switch].switch.multicast_capacity > 0 && (!fabric[switch].stale || is_leaf())
}
