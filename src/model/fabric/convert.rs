//! Between the model and the topology of a file.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{Fabric, Gap, Node, NodeId, PortRef};
use crate::formats::topology::{self, Cable, EndPort, Identity, Topology};
use crate::types::{Gid, Lid, Mtu, PhysicalState, PortId, PortState, Rate, Speed, Width};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes, capability, capability2};
use crate::wire::ib::smp::{NodeDescription, NodeInfo, SwitchInfo};

/// For a cable whose rate the file does not give.
const USUAL_RATE: Rate = Rate { width: Width::X4, speed: Speed::Hdr };

impl Fabric {
    /// The fabric as a sweep from the topology's origin, or else its first node, would leave it: every link is
    /// Active, and a port whose LID is missing or taken has the lowest free one.
    pub fn from_topology(topology: &Topology) -> Self {
        let ids: FxHashMap<_, _> =
            topology.nodes.iter().enumerate().map(|(i, node)| (node.guid, NodeId::new(i))).collect();
        let find = |id: PortId| Some(PortRef::new(*ids.get(&id.guid)?, id.port));
        let mut nodes: Vec<Node> = topology.nodes.iter().map(unplugged).collect();
        for (a, b, rate) in
            topology.cables.iter().filter_map(|cable| Some((find(cable.a)?, find(cable.b)?, cable.rate)))
        {
            plug(&mut nodes[a.node.index()], a, b, rate.unwrap_or(USUAL_RATE));
            plug(&mut nodes[b.node.index()], b, a, rate.unwrap_or(USUAL_RATE));
        }
        let first = || Some(PortRef::new(NodeId::new(0), topology.nodes.first()?.end_ports.first()?.number));
        let mut fabric = Self::new(nodes, topology.origin.and_then(find).or_else(first).unwrap_or_default());
        fabric.gaps = topology.unexplored.iter().map(|&port| Gap { port, why: "not explored".into() }).collect();
        if !fabric.is_empty() {
            fabric.fill_in_lids();
            fabric.fill_in_routes();
        }
        fabric
    }

    fn fill_in_lids(&mut self) {
        let kept = |at, lid: Lid| self.port_at(lid) == Some(at);
        let without: Vec<_> = self.end_ports().filter(|&(at, port)| !kept(at, port.lid)).map(|(at, _)| at).collect();
        let free = (1..=Lid::LAST_UNICAST.0).map(Lid).filter(|&lid| self.port_at(lid).is_none());
        let lids: Vec<_> = free.chain(std::iter::repeat(Lid::NONE)).take(without.len()).collect();
        for (at, lid) in without.into_iter().zip(lids) {
            let port = &mut self[at];
            (port.lid, port.lmc, port.info.lid, port.info.lmc) = (lid, 0, lid, 0);
            (port.setup.lid, port.setup.lmc) = (lid, 0);
        }
        self.index_lids();
    }

    fn fill_in_routes(&mut self) {
        let mut seen = vec![false; self.nodes().len()];
        seen[self.local.node.index()] = true;
        let mut queue = VecDeque::from([self.local.node]);
        while let Some(from) = queue.pop_front() {
            let exits = if self[from].is_switch() { 1..=u8::MAX } else { self.local.number..=self.local.number };
            for exit in exits.take(self[from].ports.len() - 1) {
                let (Some(peer), Some(route)) = (self[PortRef::new(from, exit)].peer, self[from].route.then(exit))
                else {
                    continue;
                };
                if !std::mem::replace(&mut seen[peer.node.index()], true) {
                    self[peer.node].route = route;
                    queue.extend(self[peer.node].is_switch().then_some(peer.node));
                }
            }
        }
    }
}

fn unplugged(source: &topology::Node) -> Node {
    let first = source.end_ports.first();
    let mut node = Node::new(NodeInfo {
        base_version: 1,
        class_version: 1,
        node_type: source.kind,
        num_ports: source.port_count,
        system_guid: source.system_guid,
        node_guid: source.guid,
        port_guid: first.map_or(source.guid, |port| port.guid),
        partition_cap: 64,
        device_id: source.device_id,
        local_port: first.map_or(1, |port| port.number),
        vendor_id: source.vendor_id,
        ..NodeInfo::default()
    });
    node.describe(NodeDescription::new(source.description.raw().as_bytes()));
    (node.name, node.description) = (source.description.clone(), source.description.clone());

    let down = PortInfo {
        gid_prefix: Gid::DEFAULT_PREFIX,
        capability_mask: capability::EXTENDED_SPEEDS | capability::MASK2,
        capability_mask2: capability2::EXTENDED_SPEEDS2,
        state: PortState::DOWN,
        physical_state: PhysicalState::POLLING,
        mtu_cap: Mtu::B4096,
        neighbor_mtu: Mtu::B4096,
        vl_cap: VirtualLanes::EIGHT,
        operational_vls: VirtualLanes::EIGHT,
        ..PortInfo::default()
    };
    for number in u8::from(!node.is_switch())..=source.port_count {
        let mut info = if number == 0 { trained(down, USUAL_RATE) } else { down };
        if let Some(port) = source.end_ports.iter().find(|port| port.number == number) {
            (info.lid, info.lmc) = (port.lid, port.lmc);
            node.ports[usize::from(number)].guid = port.guid;
        }
        node.set_port_info(number, info);
    }
    if node.is_switch() {
        let (linear_cap, enhanced_port0) = (Lid::FIRST_MULTICAST.0 as u16, source.enhanced_port0);
        node.set_switch_info(SwitchInfo { linear_cap, multicast_cap: 1024, enhanced_port0, ..SwitchInfo::default() });
    }
    node
}

fn plug(node: &mut Node, at: PortRef, peer: PortRef, rate: Rate) {
    let number = usize::from(at.number);
    node.set_port_info(at.number, trained(node.ports[number].info, rate));
    node.ports[number].peer = Some(peer);
    if rate.speed == Speed::Fdr10 {
        node.ports[number].mark_fdr10();
    }
}

/// The port as Active at `rate`, the only one that it supports.
fn trained(mut info: PortInfo, Rate { width, speed }: Rate) -> PortInfo {
    let [base, extended, extended2] = [0, 4, 8].map(|shift| (speed.code() >> shift & 0xf) as u8);
    (info.state, info.physical_state) = (PortState::ACTIVE, PhysicalState::LINK_UP);
    [info.width_active, info.width_enabled, info.width_supported] = [width.code(); 3];
    [info.speed_active, info.speed_enabled, info.speed_supported] = [base; 3];
    [info.ext_speed_active, info.ext_speed_enabled, info.ext_speed_supported] = [extended; 3];
    [info.ext2_speed_active, info.ext2_speed_enabled, info.ext2_speed_supported] = [extended2; 3];
    info
}

/// Nodes go by their names, so the name map holds in whatever is written from this.
impl From<&Fabric> for Topology {
    fn from(fabric: &Fabric) -> Self {
        let node = |(_, node): (NodeId, &Node)| topology::Node {
            system_guid: node.system_guid,
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            enhanced_port0: node.enhanced_port0,
            ..topology::Node::new(node.kind, node.guid, node.name.clone(), (node.ports.len() - 1) as u8)
        };
        let mut nodes: Vec<_> = fabric.nodes().map(node).collect();
        for (at, port) in fabric.end_ports() {
            let end_port = EndPort { number: at.number, guid: port.guid, lid: port.lid, lmc: port.lmc };
            nodes[at.node.index()].end_ports.push(end_port);
        }
        let cables = fabric.cables().map(|cable| Cable {
            a: fabric.id(cable.a),
            b: fabric.id(cable.b),
            rate: fabric[cable.a].rate.or(fabric[cable.b].rate),
        });
        Self {
            nodes,
            cables: cables.collect(),
            origin: (!fabric.is_empty()).then(|| fabric.id(fabric.local)),
            unexplored: fabric.gaps.iter().map(|gap| gap.port).collect(),
            identity: Identity::NodeGuids,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_comes_up_whole() {
        let fabric = Fabric::from_topology(&topology::shape("fat-tree3:4").unwrap());
        assert_eq!((fabric.counts().hosts, fabric.counts().cables, fabric.top_lid()), (16, 48, Lid(36)));
        assert!(fabric.ports().all(|(_, port)| port.is_active() && port.rate == Some(USUAL_RATE)));
        for (id, node) in fabric.nodes() {
            let step = |at, &exit| fabric[PortRef::new(at, exit)].peer.unwrap().node;
            assert_eq!(node.route.ports().iter().fold(fabric.local.node, step), id);
        }
    }

    #[test]
    fn lids_and_rates_survive_and_clashes_are_mended() {
        let mut builder = topology::Builder::new();
        let switch = builder.switch("switch", 16);
        for speed in Speed::ALL {
            let host = builder.host("host", 1);
            builder.link(host, switch).rate = Some(Rate { width: Width::X2, speed });
        }
        let mut source = builder.build();
        source.nodes.sort_by_key(|node| node.guid);
        for (node, lid) in source.nodes.iter_mut().zip([2, 2, 65535, 40]) {
            node.end_ports[0].lid = Lid(lid);
        }
        let copy = Topology::from(&Fabric::from_topology(&source));
        let lids: Vec<_> = copy.nodes.iter().map(|node| node.end_ports[0].lid.0).collect();
        assert_eq!(lids, [2, 1, 3, 40, 4, 5, 6, 7, 8, 9]);
        assert_eq!((copy.cables, copy.origin), (source.cables, source.origin));
    }
}
