//! Topologies made node by node, for shapes and tests.

use rustc_hash::{FxHashMap, FxHashSet};

use super::types::{Cable, EndPort, Node, Topology};
use crate::types::faceplate::QUANTUM;
use crate::types::{Guid, Lid, NodeType, PortId, PortNumber, Rate, Speed, Width};

const SWITCH_GUIDS: u64 = 0x0002_c903_00a0_0000;
const ADAPTER_GUIDS: u64 = 0x0002_c903_0010_0000;
const MELLANOX: u32 = 0x2c9;
const CONNECTX_6: u16 = 0x101b;

/// Numbers the nodes as they are added and sets no LID. Cables are 4x HDR. The origin is the first adapter's lowest
/// cabled port, and that adapter is listed first.
///
/// Cabling an unknown node, a port that it lacks or one that is taken is the caller's bug, and panics.
#[derive(Debug, Default)]
pub struct Builder {
    switches: Vec<Node>,
    adapters: Vec<Node>,
    /// Each adapter takes a GUID for itself and one for each port.
    adapter_guids: u64,
    cables: Vec<Cable>,
    port_counts: FxHashMap<Guid, PortNumber>,
    taken: FxHashSet<PortId>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn switch(&mut self, name: &str, ports: PortNumber) -> Guid {
        let guid = Guid(SWITCH_GUIDS + self.switches.len() as u64);
        let end_ports = vec![EndPort { number: 0, guid, lid: Lid::NONE, lmc: 0 }];
        let node = self.node(NodeType::SWITCH, guid, name, ports);
        self.switches.push(Node { device_id: QUANTUM, enhanced_port0: true, end_ports, ..node });
        guid
    }

    /// A channel adapter. Its port N has the GUID of the node plus N.
    pub fn host(&mut self, name: &str, ports: PortNumber) -> Guid {
        self.adapter(NodeType::CA, name, ports)
    }

    pub fn router(&mut self, name: &str, ports: PortNumber) -> Guid {
        self.adapter(NodeType::ROUTER, name, ports)
    }

    /// Cables two ports. The result allows another rate.
    pub fn cable(&mut self, a: (Guid, PortNumber), b: (Guid, PortNumber)) -> &mut Cable {
        let a = self.take_port(a);
        let b = self.take_port(b);
        self.cables.push_mut(Cable { a, b, rate: Some(Rate { width: Width::X4, speed: Speed::Hdr }) })
    }

    /// Cables the lowest free port of one node to that of another, or of itself.
    pub fn link(&mut self, a: Guid, b: Guid) -> &mut Cable {
        let from = self.free_ports(a).next().expect("a free port");
        let to = self.free_ports(b).nth(usize::from(a == b)).expect("a free port");
        self.cable((a, from), (b, to))
    }

    /// Cables a port to the lowest free port of another node.
    pub fn link_from(&mut self, a: (Guid, PortNumber), b: Guid) -> &mut Cable {
        let to = self.free_ports(b).next().expect("a free port");
        self.cable(a, (b, to))
    }

    pub fn build(self) -> Topology {
        let Self { switches, mut adapters, cables, taken, .. } = self;
        for Node { guid, port_count, end_ports, .. } in &mut adapters {
            let cabled = (1..=*port_count).filter(|&port| taken.contains(&PortId { guid: *guid, port }));
            let end_port = |number| EndPort { number, guid: Guid(guid.0 + u64::from(number)), lid: Lid::NONE, lmc: 0 };
            end_ports.extend(cabled.map(end_port));
        }
        let mut adapters = adapters.into_iter();
        let mut nodes = Vec::from_iter(adapters.next());
        nodes.extend(switches);
        nodes.extend(adapters);
        let origin =
            nodes.iter().find_map(|node| Some(PortId { guid: node.guid, port: node.end_ports.first()?.number }));
        Topology { nodes, cables, origin, ..Topology::default() }
    }

    pub(super) fn free_ports(&self, guid: Guid) -> impl Iterator<Item = PortNumber> {
        (1..=self.port_counts[&guid]).filter(move |&port| !self.taken.contains(&PortId { guid, port }))
    }

    fn take_port(&mut self, (guid, port): (Guid, PortNumber)) -> PortId {
        let end = PortId { guid, port };
        assert!((1..=self.port_counts[&guid]).contains(&port), "there is no port {end}");
        let was_free = self.taken.insert(end);
        assert!(was_free, "port {end} is cabled twice");
        end
    }

    fn adapter(&mut self, kind: NodeType, name: &str, ports: PortNumber) -> Guid {
        let guid = Guid(ADAPTER_GUIDS + self.adapter_guids);
        self.adapter_guids += 1 + u64::from(ports);
        let node = self.node(kind, guid, name, ports);
        self.adapters.push(node);
        guid
    }

    fn node(&mut self, kind: NodeType, guid: Guid, name: &str, port_count: PortNumber) -> Node {
        self.port_counts.insert(guid, port_count);
        Node { vendor_id: MELLANOX, device_id: CONNECTX_6, ..Node::new(kind, guid, name.into(), port_count) }
    }
}
