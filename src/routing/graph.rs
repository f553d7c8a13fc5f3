//! The fabric as routing sees it: switches, the one-way channels between them, and where each LID is delivered.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use super::ids::{ChannelId, SwitchId, count};
use super::tables::{NO_ROUTE, Routes};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Guid, Lid, PortNumber};

/// In `by_lid`, a LID that is no destination.
const UNUSED_LID: u32 = u32::MAX;

pub struct Switch {
    pub guid: Guid,
    pub node: NodeId,
    /// How many of its ports bring data in: those with an end port, and those that hidden nodes are behind.
    pub senders: u32,
    /// The senders that are adapters or routers, and not part of a switch as a SHARP node is.
    pub adapters: u32,
    /// Switches with a path between them have the same island, which is named by the first of them.
    pub island: SwitchId,
    /// The ids of the channels that leave it.
    channels: Range<u32>,
}

/// One direction of a cable between two switches.
#[derive(Clone, Copy)]
pub struct Channel {
    pub from: SwitchId,
    pub to: SwitchId,
    /// The other direction.
    pub reverse: ChannelId,
    /// The port of `from`.
    pub port: PortNumber,
    /// How many times longer it takes to carry a packet than the fabric's median cable.
    pub slowness: f32,
    /// Where the turns onto this channel start, in a list of all turns.
    first_turn: u32,
}

/// Where a switch's port leads.
#[derive(Clone, Copy)]
pub struct Hop {
    pub channel: ChannelId,
    pub to: SwitchId,
}

impl Hop {
    /// For a port that leads to an end port, to something unexplored, or nowhere.
    pub const END: Self = Self { channel: ChannelId::NONE, to: SwitchId::NONE };

    pub fn reaches_switch(self) -> bool {
        self.to != SwitchId::NONE
    }
}

/// The port by which a LID's packets leave the graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Egress {
    pub switch: SwitchId,
    pub port: PortNumber,
}

/// A LID to be routed.
#[derive(Hash)]
pub struct Destination {
    pub lid: Lid,
    pub egress: Egress,
    /// Only a hidden LID has any: a hidden leaf, for one, is entered from each of its spines.
    pub other_egresses: Vec<Egress>,
    /// Which of its port's LIDs it is. 0 is the base LID.
    pub lmc_offset: u8,
}

impl Destination {
    /// Switches get only management packets, which count neither as load nor towards credit loops.
    pub fn carries_data(&self) -> bool {
        self.egress.port != 0
    }

    pub fn egresses(&self) -> impl Iterator<Item = Egress> {
        std::iter::once(self.egress).chain(self.other_egresses.iter().copied())
    }
}

pub struct Graph {
    pub switches: Vec<Switch>,
    /// By switch, then by the switch at the far end, so that parallel cables lie together.
    pub channels: Vec<Channel>,
    /// A turn is a channel into a switch together with a channel out of it.
    pub turn_count: usize,
    /// The LIDs of the model's ports, by switch and port, and then the hidden LIDs.
    destinations: Vec<Destination>,
    known_count: usize,
    /// Each LID's position in `destinations`.
    by_lid: Vec<u32>,
    /// By switch and port.
    hops: Vec<Hop>,
    /// The last of a switch's hops is `Hop::END`, and stands for every higher port number.
    hops_per_switch: usize,
}

impl Graph {
    pub fn new(fabric: &Fabric) -> Self {
        let mut switch_ids = vec![SwitchId::NONE; fabric.nodes().len()];
        for (position, (node, _)) in fabric.switches().enumerate() {
            switch_ids[node.index()] = SwitchId::new(position);
        }
        let most_ports = fabric.switches().map(|(_, node)| node.ports.len()).max().unwrap_or(0);
        let hops_per_switch = most_ports + 1;
        let mut graph = Self {
            switches: Vec::new(),
            channels: Vec::new(),
            turn_count: 0,
            destinations: Vec::new(),
            known_count: 0,
            by_lid: vec![UNUSED_LID; fabric.top_lid().index() + 1],
            hops: vec![Hop::END; fabric.counts().switches * hops_per_switch],
            hops_per_switch,
        };
        for (node, _) in fabric.switches() {
            graph.add_switch(fabric, node, &switch_ids);
        }
        graph.known_count = graph.destinations.len();
        graph.pair_channels(fabric);
        graph.weigh_channels(fabric);
        graph.find_islands();
        graph
    }

    /// Adds LIDs that lie behind unexplored ports. Whoever has them also sends, so each such port becomes a sender.
    pub fn add_hidden(&mut self, destinations: Vec<Destination>, entrances: &[Egress]) {
        for destination in destinations {
            self.add_destination(destination);
        }
        for entrance in entrances {
            self.switches[entrance.switch].senders += 1;
        }
    }

    pub fn switch_count(&self) -> usize {
        self.switches.len()
    }

    pub fn switch_ids(&self) -> impl Iterator<Item = SwitchId> + Clone + use<> {
        SwitchId::all(self.switches.len())
    }

    pub fn channel_ids(&self) -> impl DoubleEndedIterator<Item = ChannelId> + Clone + use<> {
        ChannelId::all(self.channels.len())
    }

    pub fn has_senders(&self, switch: SwitchId) -> bool {
        self.switches[switch].senders > 0
    }

    /// By switch.
    pub fn senders(&self) -> impl Iterator<Item = u32> {
        self.switches.iter().map(|switch| switch.senders)
    }

    pub fn sender_count(&self) -> u32 {
        self.senders().sum()
    }

    /// One more than the highest LID.
    pub fn table_length(&self) -> usize {
        self.by_lid.len()
    }

    /// All that a table has entries for.
    pub fn all_lids(&self) -> Vec<Lid> {
        (0..count(self.table_length())).map(Lid).collect()
    }

    /// Whether any path leads from a switch to a LID.
    pub fn is_cabled_to(&self, switch: SwitchId, destination: &Destination) -> bool {
        self.switches[switch].island == self.switches[destination.egress.switch].island
    }

    /// Each switch's table in `routes`. An unknown one is empty.
    pub fn rows<'r>(&self, routes: &'r Routes) -> Vec<&'r [PortNumber]> {
        self.switches.iter().map(|switch| routes.table(switch.guid).unwrap_or_default()).collect()
    }

    pub fn destination(&self, lid: usize) -> Option<&Destination> {
        self.destinations.get(*self.by_lid.get(lid)? as usize)
    }

    /// As [`Self::destination`], but None for a hidden LID.
    pub fn known_destination(&self, lid: usize) -> Option<&Destination> {
        self.known_destinations().get(*self.by_lid.get(lid)? as usize)
    }

    pub fn destinations(&self) -> &[Destination] {
        &self.destinations
    }

    /// The LIDs of the model's ports, by switch and port.
    pub fn known_destinations(&self) -> &[Destination] {
        &self.destinations[..self.known_count]
    }

    pub fn hidden_destinations(&self) -> &[Destination] {
        &self.destinations[self.known_count..]
    }

    /// The base LID of each known end port that is not a switch's own.
    pub fn base_destinations(&self) -> Vec<&Destination> {
        let is_base = |destination: &&Destination| destination.carries_data() && destination.lmc_offset == 0;
        self.known_destinations().iter().filter(is_base).collect()
    }

    /// The channels that leave a switch.
    pub fn outgoing(&self, switch: SwitchId) -> &[Channel] {
        &self.channels[self.outgoing_range(switch)]
    }

    pub fn outgoing_ids(&self, switch: SwitchId) -> impl Iterator<Item = ChannelId> + Clone + use<> {
        self.switches[switch].channels.clone().map(ChannelId)
    }

    /// The same, as positions in a list by channel.
    #[inline]
    pub fn outgoing_range(&self, switch: SwitchId) -> Range<usize> {
        let ids = &self.switches[switch].channels;
        ids.start as usize..ids.end as usize
    }

    /// The most ports that a switch has, with its port 0.
    pub fn most_ports(&self) -> usize {
        self.hops_per_switch - 1
    }

    #[inline]
    pub fn hop(&self, switch: SwitchId, port: PortNumber) -> Hop {
        self.hops[switch.index() * self.hops_per_switch + usize::from(port).min(self.hops_per_switch - 1)]
    }

    /// The hops between switches that start with `first` and then follow one LID's column. They may circle.
    pub fn path(&self, first: Hop, column: &[PortNumber]) -> impl Iterator<Item = Hop> {
        self.path_by(first, |switch| column[switch])
    }

    /// The same, for a LID whose entries `exit_of` gives.
    pub fn path_by(&self, first: Hop, exit_of: impl Fn(SwitchId) -> PortNumber) -> impl Iterator<Item = Hop> {
        let next = move |before: &Hop| Some(self.hop(before.to, exit_of(before.to))).filter(|hop| hop.reaches_switch());
        std::iter::successors(first.reaches_switch().then_some(first), next)
    }

    /// The turns onto a channel: one from the reverse of each channel that leaves the same switch, in their order.
    pub fn turns_onto(&self, channel: ChannelId) -> Range<usize> {
        let channel = &self.channels[channel];
        let first = channel.first_turn as usize;
        first..first + self.switches[channel.from].channels.len()
    }

    /// The number of the turn from a channel into a switch onto one that leaves it.
    #[inline]
    pub fn turn(&self, from: ChannelId, onto: ChannelId) -> usize {
        let onto = &self.channels[onto];
        let position_at_switch = self.channels[from].reverse.0 - self.switches[onto.from].channels.start;
        (onto.first_turn + position_at_switch) as usize
    }

    /// The port by which a channel leaves.
    pub fn port(&self, channel: ChannelId) -> PortRef {
        let channel = &self.channels[channel];
        PortRef::new(self.switches[channel.from].node, channel.port)
    }

    /// A hash of each cable's ends and rate, sorted.
    pub fn cable_hashes(&self) -> Vec<u64> {
        let start_of = |channel: &Channel| (self.switches[channel.from].guid, channel.port);
        let mut hashes = Vec::new();
        for channel in self.channels.iter().filter(|channel| channel.from < channel.to) {
            let reverse = &self.channels[channel.reverse];
            hashes.push(hash((start_of(channel), start_of(reverse), channel.slowness.to_bits())));
        }
        hashes.sort_unstable();
        hashes
    }

    /// A hash of all else that routes depend on: the switches, and the end ports with their LIDs.
    pub fn address_hash(&self) -> u64 {
        let switches: Vec<_> = self.switches.iter().map(|switch| (switch.guid, switch.senders)).collect();
        hash((switches, &self.destinations, self.table_length()))
    }

    fn add_switch(&mut self, fabric: &Fabric, node: NodeId, switch_ids: &[SwitchId]) {
        let switch = switch_ids[node.index()];
        let first_channel = self.channels.len();
        let mut senders = 0;
        let mut adapters = 0;
        self.add_end_port(fabric, PortRef::new(node, 0), Egress { switch, port: 0 });
        // A table cannot name the port whose number means "no route".
        for port in fabric[node].ports[1..].iter().map(|port| port.number).filter(|&port| port != NO_ROUTE) {
            let here = PortRef::new(node, port);
            let Some(peer) = fabric.routable_peer(here) else { continue };
            let to = switch_ids[peer.node.index()];
            if to == SwitchId::NONE {
                self.add_end_port(fabric, peer, Egress { switch, port });
                senders += 1;
                adapters += u32::from(!fabric[peer.node].internal);
            } else if to != switch && peer.number != NO_ROUTE && fabric[peer].peer == Some(here) {
                let reverse = ChannelId::NONE;
                self.channels.push(Channel { from: switch, to, reverse, port, slowness: 1.0, first_turn: 0 });
            }
        }

        self.channels[first_channel..].sort_by_key(|channel| channel.to);
        let channels = count(first_channel)..count(self.channels.len());
        for id in channels.clone().map(ChannelId) {
            let channel = &mut self.channels[id];
            channel.first_turn = count(self.turn_count);
            self.turn_count += channels.len();
            let slot = switch.index() * self.hops_per_switch + usize::from(channel.port);
            self.hops[slot] = Hop { channel: id, to: channel.to };
        }
        let guid = fabric[node].guid;
        self.switches.push(Switch { guid, node, senders, adapters, island: SwitchId::NONE, channels });
    }

    /// Of two ports that claim one LID, only the one that the model names gets it.
    fn add_end_port(&mut self, fabric: &Fabric, end_port: PortRef, egress: Egress) {
        let claimed = fabric[end_port].lid.range(fabric[end_port].lmc);
        let owned = claimed.filter(|&lid| fabric.port_at(lid) == Some(end_port));
        for (lmc_offset, lid) in (0..=u8::MAX).zip(owned) {
            self.add_destination(Destination { lid, egress, other_egresses: Vec::new(), lmc_offset });
        }
    }

    fn add_destination(&mut self, destination: Destination) {
        let lid = destination.lid.index();
        if lid >= self.by_lid.len() {
            self.by_lid.resize(lid + 1, UNUSED_LID);
        }
        self.by_lid[lid] = count(self.destinations.len());
        self.destinations.push(destination);
    }

    fn pair_channels(&mut self, fabric: &Fabric) {
        for id in self.channel_ids() {
            let far_port = fabric[self.port(id)].peer.map_or(0, |peer| peer.number);
            self.channels[id].reverse = self.hop(self.channels[id].to, far_port).channel;
        }
    }

    /// Compares each channel's rate with the median. One whose rate is unknown counts as usual.
    fn weigh_channels(&mut self, fabric: &Fabric) {
        let rate_of = |id: ChannelId| fabric[self.port(id)].rate?.bits_per_second().filter(|&bits| bits > 0);
        let rates: Vec<Option<u64>> = self.channel_ids().map(rate_of).collect();
        let mut known: Vec<u64> = rates.iter().flatten().copied().collect();
        if known.is_empty() {
            return;
        }
        let middle = known.len() / 2;
        let (_, &mut median, _) = known.select_nth_unstable(middle);
        for (channel, rate) in self.channels.iter_mut().zip(rates) {
            channel.slowness = rate.map_or(1.0, |rate| median as f32 / rate as f32);
        }
    }

    fn find_islands(&mut self) {
        for first in self.switch_ids() {
            let mut to_visit = vec![first];
            while let Some(switch) = to_visit.pop() {
                if self.switches[switch].island == SwitchId::NONE {
                    self.switches[switch].island = first;
                    to_visit.extend(self.outgoing(switch).iter().map(|channel| channel.to));
                }
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
