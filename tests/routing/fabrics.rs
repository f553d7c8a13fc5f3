//! Fabrics to route: shapes, with the oddities of real clusters, and tables as other managers make them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fabtop::formats::topology::{self, Cable, EndPort, Node, Topology};
use fabtop::model::fabric::{Fabric, NodeId, PortRef};
use fabtop::routing::{self, NO_ROUTE, Routes};
use fabtop::types::{Guid, Lid, NodeType, PortId, PortNumber, PortState, Rate, Speed, Width};
use fastrand::Rng;

use crate::routing::walker::judge;

/// A topology in which every port keeps its LIDs, whatever comes and goes.
#[derive(Clone)]
pub struct Site(pub Topology);

impl Site {
    pub fn new(shape: &str) -> Self {
        Self(topology::shape(shape).unwrap()).with_lmc(0)
    }

    /// Gives out LIDs in the order of the nodes.
    pub fn with_lmc(mut self, lmc: u8) -> Self {
        let mut next = 1_u32;
        for node in &mut self.0.nodes {
            let lmc = if node.is_switch() { 0 } else { lmc };
            for port in &mut node.end_ports {
                port.lid = Lid(next.next_multiple_of(1 << lmc));
                port.lmc = lmc;
                next = port.lid.0 + (1 << lmc);
            }
        }
        self
    }

    pub fn switches(&self) -> Vec<Guid> {
        self.0.nodes.iter().filter(|node| node.is_switch()).map(|node| node.guid).collect()
    }

    pub fn adapters(&self) -> Vec<Guid> {
        self.0.nodes.iter().filter(|node| !node.is_switch()).map(|node| node.guid).collect()
    }

    pub fn named(&self, name: &str) -> Guid {
        self.0.nodes.iter().find(|node| node.description.raw().starts_with(name)).unwrap().guid
    }

    /// The cables between switches.
    pub fn switch_cables(&self) -> Vec<Cable> {
        let switches = self.switches();
        let joins_switches = |cable: &Cable| switches.contains(&cable.a.guid) && switches.contains(&cable.b.guid);
        self.0.cables.iter().copied().filter(joins_switches).collect()
    }

    /// Lays a cable between two new ports.
    pub fn link(&mut self, a: Guid, b: Guid) {
        let a = self.add_port(a);
        let b = self.add_port(b);
        self.0.cables.push(Cable { a, b, rate: None });
    }

    fn add_port(&mut self, guid: Guid) -> PortId {
        let node = self.0.nodes.iter_mut().find(|node| node.guid == guid).unwrap();
        node.port_count += 1;
        if !node.is_switch() {
            let port_guid = Guid(guid.0 + u64::from(node.port_count));
            node.end_ports.push(EndPort { number: node.port_count, guid: port_guid, lid: Lid::NONE, lmc: 0 });
        }
        PortId { guid, port: node.port_count }
    }

    /// Adds an adapter with a port on each of `switches`. Give out LIDs afterwards.
    pub fn add_adapter(&mut self, name: &str, switches: &[Guid]) {
        let added = self.0.nodes.iter().map(|node| node.guid.0).filter(|&guid| guid < 1 << 32);
        let guid = Guid(added.max().unwrap_or(0x1000) + 16);
        self.0.nodes.push(Node::new(NodeType::CA, guid, name.into(), 0));
        switches.iter().for_each(|&switch| self.link(guid, switch));
    }

    pub fn with_sharp_nodes(mut self) -> Self {
        self.switches().into_iter().for_each(|at| self.add_adapter("Mellanox Technologies Aggregation Node", &[at]));
        self.with_lmc(0)
    }

    pub fn slow_down(&mut self, cable: Cable, width: Width) {
        let cable = self.0.cables.iter_mut().find(|other| other.a == cable.a).unwrap();
        cable.rate = Some(Rate { width, speed: Speed::Hdr });
    }

    /// The same fabric, cabled to other ports and with its LIDs in another order.
    pub fn scrambled(mut self, rng: &mut Rng) -> Self {
        for node in self.0.nodes.iter().filter(|node| node.is_switch()) {
            let mut ports: Vec<u8> = (1..=node.port_count).collect();
            rng.shuffle(&mut ports);
            let ends = self.0.cables.iter_mut().flat_map(|cable| [&mut cable.a, &mut cable.b]);
            ends.filter(|end| end.guid == node.guid).for_each(|end| end.port = ports[usize::from(end.port) - 1]);
        }
        rng.shuffle(&mut self.0.nodes);
        self.with_lmc(0)
    }

    pub fn without_cables(&self, cables: &[Cable]) -> Self {
        self.keeping(|cable| cables.iter().all(|gone| gone.a != cable.a))
    }

    pub fn without_nodes(&self, nodes: &[Guid]) -> Self {
        self.keeping(|cable| !nodes.contains(&cable.a.guid) && !nodes.contains(&cable.b.guid))
    }

    /// What the origin still reaches over these cables.
    fn keeping(&self, keep: impl Fn(&Cable) -> bool) -> Self {
        let mut rest = self.0.clone();
        rest.cables.retain(keep);
        let switches = self.switches();
        let peers = rest.peers();
        let mut seen = BTreeSet::new();
        let mut open = vec![self.0.origin.unwrap()];
        while let Some(port) = open.pop() {
            if seen.insert(port) {
                open.extend(peers.get(&port).map(|peer| peer.0));
                open.extend(peers.keys().filter(|other| other.guid == port.guid && switches.contains(&port.guid)));
            }
        }
        rest.cables.retain(|cable| seen.contains(&cable.a));
        rest.nodes.retain(|node| seen.iter().any(|port| port.guid == node.guid));
        Self(rest)
    }

    pub fn fabric(&self) -> Fabric {
        Fabric::from_topology(&self.0)
    }

    /// The model that discovery builds while `silent` nodes forward but do not answer.
    pub fn fabric_hiding(&self, silent: &[Guid]) -> Fabric {
        let mut fabric = self.without_nodes(silent).fabric();
        for end in self.0.cables.iter().flat_map(|cable| [cable.a, cable.b]) {
            if let Some(port) = fabric.find(end) {
                fabric[port].state = PortState::ACTIVE;
            }
        }
        fabric
    }

    pub fn cold(&self) -> Routes {
        self.route(&Routes::default())
    }

    /// The tables that a sweep leaves. Those that it sends on the way must be sound too.
    pub fn route(&self, held: &Routes) -> Routes {
        let fabric = self.fabric();
        let routes = routing::compute(&fabric, held).unwrap();
        let figures = judge(&fabric, &routes, 0);
        assert!(figures.is_sound(), "{figures:?}");
        assert!(!(held.is_provisional() && routes.is_provisional()));
        if routes.may_improve() { self.route(&routes) } else { routes }
    }
}

/// Tables as they are read back from the switches, with no memory of how they came about.
pub fn read_back(fabric: &Fabric, routes: &Routes) -> Routes {
    let mut read = Routes::default();
    for (_, switch) in fabric.switches() {
        routes.table(switch.guid).into_iter().for_each(|table| read.insert(switch.guid, table));
    }
    read
}

pub fn set_entry(routes: &mut Routes, switch: Guid, lid: Lid, port: PortNumber) {
    let mut table = routes.table(switch).unwrap().to_vec();
    table[lid.index()] = port;
    routes.insert(switch, table);
}

/// Shortest paths with no thought for credit loops. `pick` chooses among so many equal ports for a LID.
pub fn shortest_paths(fabric: &Fabric, pick: impl Fn(Lid, usize) -> usize) -> Routes {
    let mut tables: BTreeMap<_, _> =
        fabric.switches().map(|(id, _)| (id, vec![NO_ROUTE; fabric.top_lid().index() + 1])).collect();
    let neighbours = |at: NodeId| fabric[at].ports.iter().filter_map(|port| Some((port.number, port.peer?.node)));
    for (end, port) in fabric.end_ports() {
        let last: PortRef = port.peer.unwrap_or(end);
        let mut hops = BTreeMap::from([(last.node, 0)]);
        let mut queue = VecDeque::from([last.node]);
        while let Some(at) = queue.pop_front() {
            for (_, next) in neighbours(at).filter(|&(_, next)| fabric[next].is_switch()) {
                if !hops.contains_key(&next) {
                    hops.insert(next, hops[&at] + 1);
                    queue.push_back(next);
                }
            }
        }
        for (&at, table) in &mut tables {
            let nearer = neighbours(at).filter(|(_, next)| hops.get(next).is_some_and(|&far| far < hops[&at]));
            let ports: Vec<u8> =
                if at == last.node { vec![last.number] } else { nearer.map(|(port, _)| port).collect() };
            port.lid.range(port.lmc).for_each(|lid| table[lid.index()] = ports[pick(lid, ports.len())]);
        }
    }
    let mut routes = Routes::default();
    tables.into_iter().for_each(|(id, table)| routes.insert(fabric[id].guid, table));
    routes
}

/// Takes equal ports in turn.
pub fn in_turn(lid: Lid, ports: usize) -> usize {
    lid.index() % ports
}
