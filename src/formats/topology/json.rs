//! A topology as `fabtop topology --json` prints it. Keys may be added, and these stay.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::assembler::Assembler;
use super::cables::{CableReport, OneSided};
use super::source::{Address, FilePort, NodeIndex};
use super::types::{Cable, EndPort, HIGHEST_LMC, Node, Topology};
use crate::formats::error::{Error, Loaded};
use crate::types::{Guid, Lid, Name, NodeType, PortId, PortNumber, Rate};
use crate::wire::ib::lids::LidRanges;

/// Rises only if a key changes its meaning.
const VERSION: u32 = 1;
/// The parser's message may quote a whole value.
const LONGEST_CAUSE: usize = 200;

#[derive(Serialize, Deserialize)]
struct Document {
    #[serde(default)]
    version: u32,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    unexplored: Vec<PortId>,
    origin: Option<PortId>,
    nodes: Vec<JsonNode>,
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
struct JsonNode {
    guid: Guid,
    kind: Kind,
    #[serde(default)]
    name: Name,
    #[serde(default)]
    system_guid: Guid,
    #[serde(default)]
    vendor_id: u32,
    #[serde(default)]
    device_id: u16,
    port_count: Option<PortNumber>,
    #[serde(default)]
    enhanced_port0: bool,
    #[serde(default)]
    end_ports: Vec<JsonPort>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Switch,
    Ca,
    Router,
}

#[derive(Serialize, Deserialize)]
struct JsonPort {
    port: PortNumber,
    port_guid: Guid,
    lid: Lid,
    lmc: u8,
}

#[derive(Serialize, Deserialize)]
struct Link {
    a: PortId,
    b: PortId,
    width: Option<String>,
    speed: Option<String>,
}

impl From<&Node> for JsonNode {
    fn from(node: &Node) -> Self {
        let end_port =
            |port: &EndPort| JsonPort { port: port.number, port_guid: port.guid, lid: port.lid, lmc: port.lmc };
        Self {
            guid: node.guid,
            kind: match node.kind {
                NodeType::SWITCH => Kind::Switch,
                NodeType::ROUTER => Kind::Router,
                _ => Kind::Ca,
            },
            name: node.description.clone(),
            system_guid: node.system_guid,
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            port_count: Some(node.port_count),
            enhanced_port0: node.enhanced_port0,
            end_ports: node.end_ports.iter().map(end_port).collect(),
        }
    }
}

impl From<&Cable> for Link {
    fn from(cable: &Cable) -> Self {
        Self {
            a: cable.a,
            b: cable.b,
            width: cable.rate.map(|rate| rate.width.to_string()),
            speed: cable.rate.map(|rate| rate.speed.to_string()),
        }
    }
}

impl Link {
    fn rate(&self) -> Option<Rate> {
        let width = self.width.as_ref()?.parse().ok()?;
        let speed = self.speed.as_ref()?.parse().ok()?;
        Some(Rate { width, speed })
    }
}

pub fn write(topology: &Topology, out: &mut dyn Write) -> io::Result<()> {
    let document = Document {
        version: VERSION,
        partial: !topology.unexplored.is_empty(),
        unexplored: topology.unexplored.clone(),
        origin: topology.origin,
        nodes: topology.nodes.iter().map(JsonNode::from).collect(),
        links: topology.cables.iter().map(Link::from).collect(),
    };
    // Compact, because indenting the largest subnet would double its 25 MB.
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

pub(super) fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let document: Document = serde_json::from_str(text).map_err(|error| {
        let what = if error.is_eof() { "the file is cut short" } else { "not a topology in fabtop's JSON" };
        let cause: String = error.to_string().chars().take(LONGEST_CAUSE).collect();
        Error::at(error.line(), format_args!("{what}: {cause}"))
    })?;
    if document.version > VERSION {
        return Err(Error::new(format_args!("format version {} needs a newer fabtop", document.version)));
    }
    if document.nodes.is_empty() {
        return Err(Error::new("not a topology: it has no nodes"));
    }

    let mut reader = Reader::default();
    for node in document.nodes {
        reader.add_node(node)?;
    }
    for link in document.links {
        reader.add_link(&link)?;
    }
    let origin = document.origin.filter(|&origin| reader.has_port(origin));
    let (topology, warnings) = reader.assembler.finish(OneSided::Normal)?;
    Ok(warnings.attach_to(Topology { origin, unexplored: document.unexplored, ..topology }))
}

#[derive(Default)]
struct Reader {
    assembler: Assembler,
    nodes: FxHashMap<Guid, NodeIndex>,
}

impl Reader {
    fn add_node(&mut self, node: JsonNode) -> Result<(), Error> {
        let JsonNode { guid, system_guid, vendor_id, device_id, enhanced_port0, .. } = node;
        let kind = match node.kind {
            Kind::Switch => NodeType::SWITCH,
            Kind::Ca => NodeType::CA,
            Kind::Router => NodeType::ROUTER,
        };
        let plain = Node::new(kind, guid, node.name, node.port_count.unwrap_or(0).max(1));
        let index =
            self.assembler.add_node(None, Node { system_guid, vendor_id, device_id, enhanced_port0, ..plain })?;
        self.nodes.insert(guid, index);
        for JsonPort { port: number, port_guid, lid, lmc } in node.end_ports {
            // A switch has port 0 as its one end port, and no other node has a port 0.
            if lmc > HIGHEST_LMC || (number == 0) != (kind == NodeType::SWITCH) {
                return Err(Error::new(format_args!("{guid} cannot have an end port {number} with LMC {lmc}")));
            }
            if lid > Lid::PERMISSIVE {
                return Err(Error::new(format_args!("{guid} cannot have LID {lid}: those end at {}", Lid::PERMISSIVE)));
            }
            let port = FilePort { node: index, number };
            self.assembler.ensure_port(None, port)?;
            self.assembler.add_address(None, port, Address { guid: Some(port_guid), lid: Some(lid), lmc: Some(lmc) });
        }
        Ok(())
    }

    fn add_link(&mut self, link: &Link) -> Result<(), Error> {
        let from = self.add_end(link, link.a)?;
        let to = self.add_end(link, link.b)?;
        self.assembler.add_cable(CableReport { line: None, from, to, rate: link.rate() })
    }

    fn add_end(&mut self, link: &Link, end: PortId) -> Result<FilePort, Error> {
        let Some(&node) = self.nodes.get(&end.guid) else {
            let Link { a, b, .. } = link;
            return Err(Error::new(format_args!("the link from {a} to {b} names a node that is never defined")));
        };
        let port = FilePort { node, number: end.port };
        self.assembler.ensure_port(None, port)?;
        Ok(port)
    }

    fn has_port(&self, id: PortId) -> bool {
        self.nodes.get(&id.guid).is_some_and(|&node| id.port <= self.assembler.node(node).port_count)
    }
}
