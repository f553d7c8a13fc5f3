//! The fabric that was found, with an index for each way in which a plan can name a node.

use rustc_hash::FxHashMap;

use super::sides::{NodeIndex, Port, Side};
use crate::formats::name_map::NameMap;
use crate::formats::topology::{self, Identity, Topology};
use crate::types::description::{Managed, short_name};
use crate::types::{Guid, PortId, Rate};

pub struct Found<'a> {
    /// Less those inside switches, which no plan lists.
    pub nodes: Vec<&'a topology::Node>,
    pub identity: Identity,
    pub side: Side<Option<Rate>>,
    pub by_guid: FxHashMap<Guid, NodeIndex>,
    pub by_port_guid: FxHashMap<Guid, NodeIndex>,
    pub by_name: NameIndex,
    pub by_short_name: NameIndex,
}

#[derive(Default)]
pub struct NameIndex(FxHashMap<String, Vec<NodeIndex>>);

impl<'a> Found<'a> {
    pub fn new(topology: &'a Topology, names: &NameMap) -> Self {
        let mut found = Self {
            nodes: Vec::new(),
            identity: topology.identity,
            side: Side::default(),
            by_guid: FxHashMap::default(),
            by_port_guid: FxHashMap::default(),
            by_name: NameIndex::default(),
            by_short_name: NameIndex::default(),
        };
        for node in topology.nodes.iter().filter(|node| !node.is_internal()) {
            found.add_node(node, names);
        }
        found.side.unexplored = topology.unexplored.iter().filter_map(|&id| found.port(id)).collect();
        for cable in &topology.cables {
            if let Some(a) = found.port(cable.a)
                && let Some(b) = found.port(cable.b)
            {
                found.side.add([a, b], cable.rate);
            }
        }
        found
    }

    fn add_node(&mut self, node: &'a topology::Node, names: &NameMap) {
        let index = self.nodes.len();
        self.nodes.push(node);
        self.side.nodes.insert(index);
        self.by_guid.insert(node.guid, index);
        for port in &node.end_ports {
            self.by_port_guid.insert(port.guid, index);
        }
        for name in names.get(node.guid).into_iter().chain([&node.description]) {
            self.by_name.add(name.raw(), index);
            if let Some(Managed { name: director, chip: Some(chip) }) = Managed::parse(name.raw()) {
                self.by_name.add(&format!("{director}/{chip}"), index);
            }
            if let Some(short) = short_name(name.raw()) {
                self.by_short_name.add(short, index);
            }
        }
    }

    fn port(&self, id: PortId) -> Option<Port> {
        Some(Port { node: *self.by_guid.get(&id.guid)?, number: id.port })
    }
}

impl NameIndex {
    /// In rising order.
    pub fn get(&self, name: &str) -> &[NodeIndex] {
        self.0.get(&fold(name)).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, name: &str, node: NodeIndex) {
        let nodes = self.0.entry(fold(name)).or_default();
        if nodes.last() != Some(&node) {
            nodes.push(node);
        }
    }
}

/// Names are compared without regard to case and spacing.
pub fn fold(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}
