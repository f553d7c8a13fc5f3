//! Collects what a file says, checks it against itself and makes a topology of it. Every form of file goes through this.

use rustc_hash::FxHashMap;

use super::cables::{CableReport, OneSided, pair_reports};
use super::guids::UniqueGuids;
use super::source::{Address, FilePort, Line, NodeIndex, error_on};
use super::types::{Cable, EndPort, MOST_NODES, MOST_PORTS, Node, Topology};
use crate::formats::error::{Error, Warnings};
use crate::formats::text::excerpt;
use crate::types::{Guid, PortId};

#[derive(Default)]
pub struct Assembler {
    pub warnings: Warnings,
    nodes: Vec<Node>,
    /// In the order of `nodes`.
    definitions: Vec<Definition>,
    total_ports: usize,
    /// Each with the first line that spoke of it.
    addresses: FxHashMap<FilePort, (Line, Address)>,
    reports: Vec<CableReport>,
}

struct Definition {
    line: Line,
    /// The node's GUID is only a suggestion.
    guid_is_made_up: bool,
}

impl Assembler {
    pub fn add_node(&mut self, line: Line, node: Node) -> Result<NodeIndex, Error> {
        if self.nodes.len() == MOST_NODES {
            return Err(error_on(line, format!("more nodes than the limit of {MOST_NODES}")));
        }
        let last_port = FilePort { node: NodeIndex(self.nodes.len()), number: node.port_count };
        self.nodes.push(Node { port_count: 0, ..node });
        self.definitions.push(Definition { line, guid_is_made_up: false });
        self.ensure_port(line, last_port)?;
        Ok(last_port.node)
    }

    /// Gives a node more ports if it lacks this one.
    pub fn ensure_port(&mut self, line: Line, port: FilePort) -> Result<(), Error> {
        let count = &mut self.nodes[port.node.0].port_count;
        self.total_ports += usize::from(port.number.saturating_sub(*count));
        *count = port.number.max(*count);
        if self.total_ports > MOST_PORTS {
            return Err(too_many_ports(line));
        }
        Ok(())
    }

    pub fn node(&self, node: NodeIndex) -> &Node {
        &self.nodes[node.0]
    }

    pub fn line_of(&self, node: NodeIndex) -> Line {
        self.definitions[node.0].line
    }

    /// Lets the node take another GUID if the file gives this one away.
    pub fn mark_guid_made_up(&mut self, node: NodeIndex) {
        self.definitions[node.0].guid_is_made_up = true;
    }

    /// Fills in what is not yet known of an end port.
    pub fn add_address(&mut self, line: Line, port: FilePort, address: Address) {
        let (_, known) = self.addresses.entry(self.end_port_of(port)).or_insert((line, address));
        known.guid = known.guid.or(address.guid);
        known.lid = known.lid.or(address.lid);
        known.lmc = known.lmc.or(address.lmc);
    }

    pub fn add_cable(&mut self, report: CableReport) -> Result<(), Error> {
        for port in [report.from, report.to] {
            let count = self.node(port.node).port_count;
            if !(1..=count).contains(&port.number) {
                let port = self.describe(port);
                return Err(error_on(report.line, format!("there is no {port}, whose ports are 1 to {count}")));
            }
        }
        if report.from == report.to {
            return Err(error_on(report.line, format!("{} is cabled to itself", self.describe(report.from))));
        }
        if self.reports.len() == MOST_PORTS {
            return Err(too_many_ports(report.line));
        }
        self.reports.push(report);
        Ok(())
    }

    pub fn finish(mut self, one_sided: OneSided) -> Result<(Topology, Warnings), Error> {
        self.settle_node_guids()?;
        let mut warnings = std::mem::take(&mut self.warnings);
        let paired = pair_reports(&self.reports, one_sided, |port| self.describe(port), &mut warnings)?;
        let id = |port: FilePort| PortId { guid: self.node(port.node).guid, port: port.number };
        let cables =
            paired.into_iter().map(|cable| Cable { a: id(cable.from), b: id(cable.to), rate: cable.rate }).collect();
        self.settle_end_ports()?;
        Ok((Topology { nodes: self.nodes, cables, ..Topology::default() }, warnings))
    }

    /// All ports of a switch share the address of port 0.
    fn end_port_of(&self, port: FilePort) -> FilePort {
        if self.node(port.node).is_switch() { FilePort { number: 0, ..port } } else { port }
    }

    fn describe(&self, port: FilePort) -> String {
        let node = self.node(port.node);
        let named = format!("port {} of {}", port.number, excerpt(node.description.raw()));
        if self.definitions[port.node.0].guid_is_made_up { named } else { format!("{named} ({})", node.guid) }
    }

    /// The GUIDs that the file gives go first, so that no made-up one takes their place.
    fn settle_node_guids(&mut self) -> Result<(), Error> {
        let mut guids = UniqueGuids::default();
        for (node, definition) in self.nodes.iter().zip(&self.definitions) {
            if !definition.guid_is_made_up {
                guids.claim(node.guid, definition.line, "GUID")?;
            }
        }
        for (node, definition) in self.nodes.iter_mut().zip(&self.definitions) {
            if definition.guid_is_made_up {
                node.guid = guids.make_up(node.guid);
            }
            if node.system_guid == Guid(0) {
                node.system_guid = node.guid;
            }
        }
        Ok(())
    }

    /// Gives each switch, and each cabled port of another node, an address.
    fn settle_end_ports(&mut self) -> Result<(), Error> {
        let mut addresses = std::mem::take(&mut self.addresses);
        let is_switch = |node: NodeIndex| self.node(node).is_switch();
        for switch in (0..self.nodes.len()).map(NodeIndex).filter(|&node| is_switch(node)) {
            addresses.entry(FilePort { node: switch, number: 0 }).or_default();
        }
        let cabled = self.reports.iter().flat_map(|report| [report.from, report.to]);
        for port in cabled.filter(|port| !is_switch(port.node)) {
            addresses.entry(port).or_default();
        }
        let mut addresses: Vec<_> = addresses.into_iter().collect();
        addresses.sort_unstable_by_key(|&(port, _)| port);

        let mut guids = UniqueGuids::default();
        for &(_, (line, address)) in &addresses {
            if let Some(guid) = address.guid {
                guids.claim(guid, line, "port GUID")?;
            }
        }
        for (port, (_, address)) in addresses {
            let node = &mut self.nodes[port.node.0];
            let usual_guid = Guid(node.guid.0.wrapping_add(port.number.into()));
            node.end_ports.push(EndPort {
                number: port.number,
                guid: address.guid.unwrap_or_else(|| guids.make_up(usual_guid)),
                lid: address.lid.unwrap_or_default(),
                lmc: address.lmc.unwrap_or_default(),
            });
        }
        Ok(())
    }
}

pub fn too_many_ports(line: Line) -> Error {
    error_on(line, format!("more ports than the limit of {MOST_PORTS}"))
}
