//! The fabric as routing sees it: switches, the one-way channels between them, and where each LID is delivered.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::types::{Guid, Lid, PortNumber};

/// Stands for no switch or no channel.
pub const NONE: u32 = u32::MAX;

pub struct Switch {
    pub guid: Guid,
    pub node: NodeId,
    /// The end ports cabled to it, each of which sends to every other.
    pub senders: u32,
    /// The senders that are not part of a switch.
    pub hosts: u32,
    /// Switches with a path between them have the same island.
    pub island: u32,
    channels: Range<u32>,
}

/// One direction of a cable between two switches.
#[derive(Clone, Copy)]
pub struct Channel {
    pub from: u32,
    pub to: u32,
    /// The other direction.
    pub back: u32,
    pub port: PortNumber,
    /// How many times longer it takes to carry a packet than the fabric's usual cable.
    pub slowness: f32,
    /// Where the turns onto this channel start, in a list of all turns.
    first_turn: u32,
}

/// Where a switch's port leads.
#[derive(Clone, Copy)]
pub struct Exit {
    pub channel: u32,
    pub to: u32,
}

impl Exit {
    pub const NOWHERE: Self = Self { channel: NONE, to: NONE };

    /// Whether it leads to another switch.
    pub fn leads_on(self) -> bool {
        self.to != NONE
    }
}

/// A LID, and the switch and port that deliver it.
#[derive(Clone, Copy, Hash)]
pub struct Target {
    pub lid: Lid,
    pub switch: u32,
    pub port: PortNumber,
    /// Which of its port's LIDs it is.
    pub offset: u8,
}

impl Target {
    /// Switches get only management packets, which count neither as load nor towards credit loops.
    pub fn carries_data(&self) -> bool {
        self.port != 0
    }
}

pub struct Graph {
    /// In the order of their GUIDs.
    pub switches: Vec<Switch>,
    /// By switch, then by the switch at the far end, so that parallel cables lie together.
    pub channels: Vec<Channel>,
    /// By switch and port.
    pub targets: Vec<Target>,
    /// How many pairs there are of a channel into a switch and one out of it.
    pub turns: usize,
    by_lid: Vec<u32>,
    exits: Vec<Exit>,
    /// Exits per switch. The last leads nowhere, and stands for every higher port number.
    stride: usize,
}

impl Graph {
    pub fn new(fabric: &Fabric) -> Self {
        let mut index = vec![NONE; fabric.nodes().len()];
        for (switch, (node, _)) in (0..).zip(fabric.switches()) {
            index[node.index()] = switch;
        }
        let stride = fabric.switches().map(|(_, node)| node.ports.len()).max().unwrap_or(0) + 1;
        let mut graph = Self {
            switches: Vec::new(),
            channels: Vec::new(),
            targets: Vec::new(),
            turns: 0,
            by_lid: vec![NONE; fabric.top_lid().index() + 1],
            exits: vec![Exit::NOWHERE; fabric.counts().switches * stride],
            stride,
        };
        for (node, _) in fabric.switches() {
            graph.add_switch(fabric, node, &index);
        }
        graph.join_channels(fabric);
        graph.find_islands();
        graph
    }

    pub fn len(&self) -> usize {
        self.switches.len()
    }

    /// The length of a table.
    pub fn lids(&self) -> usize {
        self.by_lid.len()
    }

    pub fn target(&self, lid: usize) -> Option<&Target> {
        self.targets.get(*self.by_lid.get(lid)? as usize)
    }

    pub fn data_targets(&self) -> Vec<&Target> {
        self.targets.iter().filter(|target| target.carries_data()).collect()
    }

    /// The first LID of each end port that is not a switch's own.
    pub fn base_targets(&self) -> Vec<&Target> {
        self.targets.iter().filter(|target| target.carries_data() && target.offset == 0).collect()
    }

    /// The channels that leave a switch.
    pub fn span(&self, switch: u32) -> Range<usize> {
        let channels = &self.switches[switch as usize].channels;
        channels.start as usize..channels.end as usize
    }

    pub fn leaving(&self, switch: u32) -> &[Channel] {
        &self.channels[self.span(switch)]
    }

    #[inline]
    pub fn exit(&self, switch: u32, port: PortNumber) -> Exit {
        self.exits[switch as usize * self.stride + usize::from(port).min(self.stride - 1)]
    }

    /// The hops between switches that start with `first` and then follow one LID's entries. They may circle.
    pub fn way(&self, first: Exit, column: &[PortNumber]) -> impl Iterator<Item = Exit> {
        let next =
            |before: &Exit| Some(self.exit(before.to, column[before.to as usize])).filter(|exit| exit.leads_on());
        std::iter::successors(first.leads_on().then_some(first), next)
    }

    /// The turns onto a channel: one from the far end of each channel that leaves the same switch, in their order.
    pub fn turns_onto(&self, channel: u32) -> Range<usize> {
        let channel = &self.channels[channel as usize];
        channel.first_turn as usize..channel.first_turn as usize + self.span(channel.from).len()
    }

    /// The turn from a channel into a switch onto one that leaves it.
    #[inline]
    pub fn turn(&self, from: u32, onto: u32) -> usize {
        let (from, onto) = (&self.channels[from as usize], &self.channels[onto as usize]);
        (onto.first_turn + from.back - self.switches[onto.from as usize].channels.start) as usize
    }

    /// The port by which a channel leaves.
    pub fn port(&self, channel: u32) -> PortRef {
        let channel = &self.channels[channel as usize];
        PortRef::new(self.switches[channel.from as usize].node, channel.port)
    }

    /// A hash of each cable's ends and rate, sorted.
    pub fn cable_marks(&self) -> Vec<u64> {
        let end = |channel: &Channel| (self.switches[channel.from as usize].guid, channel.port);
        let cables = self.channels.iter().filter(|way| way.from < way.to);
        let mut marks: Vec<u64> = cables
            .map(|way| hash((end(way), end(&self.channels[way.back as usize]), way.slowness.to_bits())))
            .collect();
        marks.sort_unstable();
        marks
    }

    /// A hash of all else that routes depend on: the switches, and the end ports with their LIDs.
    pub fn address_mark(&self) -> u64 {
        let switches: Vec<_> = self.switches.iter().map(|switch| (switch.guid, switch.senders)).collect();
        hash((switches, &self.targets, self.lids()))
    }

    fn add_switch(&mut self, fabric: &Fabric, node: NodeId, index: &[u32]) {
        let (from, first) = (index[node.index()], self.channels.len());
        let (mut senders, mut hosts) = (0, 0);
        self.add_targets(fabric, PortRef::new(node, 0), from, 0);
        // Port 255 cannot be named in a table.
        for port in fabric[node].ports[1..].iter().map(|port| port.number).filter(|&port| port < PortNumber::MAX) {
            let Some(peer) = fabric.routable_peer(PortRef::new(node, port)) else { continue };
            let to = index[peer.node.index()];
            if to == NONE {
                self.add_targets(fabric, peer, from, port);
                senders += 1;
                hosts += u32::from(!fabric[peer.node].internal);
            } else if to != from && peer.number < PortNumber::MAX && fabric[peer].peer == Some(PortRef::new(node, port))
            {
                self.channels.push(Channel { from, to, back: NONE, port, slowness: 1.0, first_turn: 0 });
            }
        }
        self.channels[first..].sort_by_key(|channel| channel.to);
        let degree = self.channels.len() - first;
        for (id, channel) in (first as u32..).zip(&mut self.channels[first..]) {
            channel.first_turn = self.turns as u32;
            self.turns += degree;
            self.exits[from as usize * self.stride + usize::from(channel.port)] = Exit { channel: id, to: channel.to };
        }
        let channels = first as u32..self.channels.len() as u32;
        self.switches.push(Switch { guid: fabric[node].guid, node, senders, hosts, island: NONE, channels });
    }

    fn add_targets(&mut self, fabric: &Fabric, end: PortRef, switch: u32, port: PortNumber) {
        let own = fabric[end].lid.range(fabric[end].lmc).filter(|&lid| fabric.port_at(lid) == Some(end));
        for (offset, lid) in (0..=u8::MAX).zip(own) {
            self.by_lid[lid.index()] = self.targets.len() as u32;
            self.targets.push(Target { lid, switch, port, offset });
        }
    }

    /// Pairs the two directions of each cable, and compares its rate with the median.
    fn join_channels(&mut self, fabric: &Fabric) {
        let ports: Vec<PortRef> = (0..self.channels.len() as u32).map(|channel| self.port(channel)).collect();
        let rate = |port: PortRef| fabric[port].rate.and_then(|rate| rate.bits_per_second()).filter(|&bits| bits > 0);
        let mut rates: Vec<u64> = ports.iter().filter_map(|&port| rate(port)).collect();
        rates.sort_unstable();
        for (channel, &port) in ports.iter().enumerate() {
            let far = fabric[port].peer.map_or(0, |peer| peer.number);
            self.channels[channel].back = self.exit(self.channels[channel].to, far).channel;
            self.channels[channel].slowness = rate(port).map_or(1.0, |own| rates[rates.len() / 2] as f32 / own as f32);
        }
    }

    fn find_islands(&mut self) {
        for first in 0..self.len() as u32 {
            let mut open = vec![first];
            while let Some(switch) = open.pop() {
                if self.switches[switch as usize].island == NONE {
                    self.switches[switch as usize].island = first;
                    open.extend(self.leaving(switch).iter().map(|channel| channel.to));
                }
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
