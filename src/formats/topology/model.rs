//! Between the model of a fabric and the topology of a file.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{Cable, EndPort, Identity, Node as FileNode, Topology};
use crate::model::fabric::{
    self, Description, Fabric, Gap, GapReason, Node, NodeId, PortCapabilities, PortReading, PortRef, PortSetup, Raw,
    SwitchReading, SwitchSetup,
};
use crate::types::link::Abilities;
use crate::types::{FabricKind, Gid, Lid, Mtu, PhysicalState, PortId, PortNumber, PortState, Rate, Speed, Width};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::opa;

/// For a cable whose rate the file does not give.
const USUAL_RATE: Rate = Rate { width: Width::X4, speed: Speed::Hdr };

impl Fabric {
    /// The fabric as a sweep from the topology's origin, or else its first node, would leave it: every link is
    /// Active, and a port whose LID is missing or taken has the lowest free one.
    pub fn from_topology(topology: &Topology) -> Self {
        let ids: FxHashMap<_, _> =
            topology.nodes.iter().enumerate().map(|(index, node)| (node.guid, NodeId::new(index))).collect();
        let find = |id: PortId| Some(PortRef::new(*ids.get(&id.guid)?, id.port));

        let omni_path_rate = |cable: &Cable| cable.rate.filter(|rate| rate.speed.kind() == FabricKind::OmniPath);
        let usual_rate = topology
            .cables
            .iter()
            .find_map(omni_path_rate)
            .map_or(USUAL_RATE, |rate| Rate { width: Width::X4, ..rate });
        let mut nodes: Vec<Node> = topology.nodes.iter().map(|node| unplugged(node, usual_rate)).collect();
        for cable in &topology.cables {
            let (Some(a), Some(b)) = (find(cable.a), find(cable.b)) else { continue };
            for (end, peer) in [(a, b), (b, a)] {
                let port = &mut nodes[end.node.index()].ports[usize::from(end.number)];
                activate(port, cable.rate.unwrap_or(usual_rate));
                port.peer = Some(peer);
            }
        }
        let first_port = || Some(PortRef::new(NodeId::new(0), topology.nodes.first()?.end_ports.first()?.number));
        let local = topology.origin.and_then(find).or_else(first_port).unwrap_or_default();

        let mut fabric = Self::new(nodes, local);
        fabric.gaps = topology.unexplored.iter().map(|&port| Gap { port, why: GapReason::NotInFile }).collect();
        if !fabric.is_empty() {
            fill_in_lids(&mut fabric);
            fill_in_routes(&mut fabric);
        }
        fabric
    }
}

fn fill_in_lids(fabric: &mut Fabric) {
    let lacking = fabric.end_ports().filter(|&(at, port)| fabric.port_at(port.lid) != Some(at));
    let lacking: Vec<PortRef> = lacking.map(|(at, _)| at).collect();
    let free = (1..=Lid::LAST_UNICAST.0).map(Lid).filter(|&lid| fabric.port_at(lid).is_none());
    let lids: Vec<Lid> = free.chain(std::iter::repeat(Lid::NONE)).take(lacking.len()).collect();
    for (at, lid) in lacking.into_iter().zip(lids) {
        let port = &mut fabric[at];
        port.lid = lid;
        port.lmc = 0;
        port.setup = PortSetup { lid, lmc: 0, ..port.setup };
    }
    fabric.index_lids();
}

/// Gives each node a shortest directed route from our own port.
fn fill_in_routes(fabric: &mut Fabric) {
    let local = fabric.local;
    let mut seen = vec![false; fabric.nodes().len()];
    seen[local.node.index()] = true;
    let mut queue = VecDeque::from([local.node]);
    while let Some(from) = queue.pop_front() {
        let exits = if fabric[from].is_switch() { 1..=fabric[from].port_count() } else { local.number..=local.number };
        for exit in exits {
            let Some(peer) = fabric[PortRef::new(from, exit)].peer else { continue };
            let Some(route) = fabric[from].route.then(exit) else { continue };
            if seen[peer.node.index()] {
                continue;
            }
            seen[peer.node.index()] = true;
            fabric[peer.node].route = route;
            if fabric[peer.node].is_switch() {
                queue.push_back(peer.node);
            }
        }
    }
}

fn unplugged(source: &FileNode, usual_rate: Rate) -> Node {
    let first = source.end_ports.first();
    let info = NodeInfo { node_type: source.kind, device_id: source.device_id, ..NodeInfo::default() };
    let mut node = Node::new(&fabric::Identity {
        guid: source.guid,
        kind: source.kind,
        system_guid: source.system_guid,
        vendor_id: source.vendor_id,
        device_id: source.device_id,
        internal: info.is_aggregation_node(),
        port_count: source.port_count,
        pkey_capacity: 64,
        arrival: first.map_or(1, |port| port.number),
        port_guid: first.map_or(source.guid, |port| port.guid),
        raw: Raw::default(),
    });
    node.describe(Description { text: source.description.clone(), raw: Raw::default() });

    let first_number = PortNumber::from(!node.is_switch());
    for port in &mut node.ports[usize::from(first_number)..] {
        let end_port = source.end_ports.iter().find(|end_port| end_port.number == port.number);
        port.update(polling(end_port, usual_rate.speed.kind()));
        if let Some(end_port) = end_port {
            port.guid = end_port.guid;
        }
    }
    if node.is_switch() {
        activate(&mut node.ports[0], usual_rate);
        let setup =
            SwitchSetup { linear_capacity: Lid::FIRST_MULTICAST.0, multicast_capacity: 1024, ..SwitchSetup::default() };
        node.update_switch(SwitchReading { setup, enhanced_port0: source.enhanced_port0, raw: Raw::default() });
    }
    node
}

/// A port without a cable, which has the addresses that the file gives it.
fn polling(end_port: Option<&EndPort>, kind: FabricKind) -> PortReading {
    let mut setup =
        PortSetup { subnet_prefix: Gid::DEFAULT_PREFIX, mtu: Mtu::B4096, data_vls: 8, ..PortSetup::default() };
    let is_unicast = |lid: Lid| match kind {
        FabricKind::InfiniBand => lid.is_unicast(),
        FabricKind::OmniPath => opa::lids::is_unicast(lid),
    };
    if let Some(end_port) = end_port.filter(|end_port| is_unicast(end_port.lid)) {
        setup.lid = end_port.lid;
        setup.lmc = end_port.lmc;
    }
    PortReading {
        state: PortState::DOWN,
        physical_state: PhysicalState::POLLING,
        setup,
        capabilities: PortCapabilities { mtu: Mtu::B4096, data_vls: 8, ..PortCapabilities::default() },
        ..PortReading::default()
    }
}

/// Makes the port Active at `rate`, the only one that it supports.
fn activate(port: &mut fabric::Port, rate: Rate) {
    port.state = PortState::ACTIVE;
    port.physical_state = PhysicalState::LINK_UP;
    port.rate = Some(rate);
    port.abilities = Abilities::new(rate.width.code(), rate.speed.code()).with_fdr10(rate.speed == Speed::Fdr10);
}

/// Nodes go by their names, so the name map holds in whatever is written from this.
impl From<&Fabric> for Topology {
    fn from(fabric: &Fabric) -> Self {
        let node = |(_, node): (NodeId, &Node)| FileNode {
            system_guid: node.system_guid,
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            enhanced_port0: node.enhanced_port0,
            ..FileNode::new(node.kind, node.guid, node.name.clone(), node.port_count())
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
        let fabric = Fabric::from_topology(&super::super::shape("fat-tree3:4").unwrap());
        assert_eq!((fabric.counts().adapters, fabric.counts().cables, fabric.top_lid()), (16, 48, Lid(36)));
        assert!(fabric.ports().all(|(_, port)| port.is_active() && port.rate == Some(USUAL_RATE)));
        for (id, node) in fabric.nodes() {
            let step = |at, &exit| fabric[PortRef::new(at, exit)].peer.unwrap().node;
            assert_eq!(node.route.ports().iter().fold(fabric.local.node, step), id);
        }
    }

    #[test]
    fn lids_and_rates_survive_and_clashes_are_mended() {
        let mut builder = super::super::Builder::new();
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
        assert_eq!(lids, [2, 1, 3, 40, 4, 5, 6, 7, 8, 9, 10, 11]);
        assert_eq!((copy.cables, copy.origin), (source.cables, source.origin));
    }
}
