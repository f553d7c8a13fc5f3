//! A topology as `fabtop topology --json` prints it. Keys may be added, and these stay.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::draft::{Address, Claim, Draft, OneEnd};
use super::{Node, Topology};
use crate::formats::{Error, Loaded};
use crate::types::{Guid, Lid, Name, NodeType, PortId, PortNumber, Rate};

/// Rises only if a key changes its meaning.
const VERSION: u32 = 1;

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
    lid: u16,
    lmc: u8,
}

#[derive(Serialize, Deserialize)]
struct Link {
    a: PortId,
    b: PortId,
    width: Option<String>,
    speed: Option<String>,
}

pub fn write(topology: &Topology, out: &mut dyn Write) -> io::Result<()> {
    let node = |node: &Node| JsonNode {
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
        end_ports: (node.end_ports.iter())
            .map(|port| JsonPort { port: port.number, port_guid: port.guid, lid: port.lid.0 as u16, lmc: port.lmc })
            .collect(),
    };
    let links = topology.cables.iter().map(|cable| Link {
        a: cable.a,
        b: cable.b,
        width: cable.rate.map(|rate| rate.width.to_string()),
        speed: cable.rate.map(|rate| rate.speed.to_string()),
    });
    let document = Document {
        version: VERSION,
        partial: !topology.unexplored.is_empty(),
        unexplored: topology.unexplored.clone(),
        origin: topology.origin,
        nodes: topology.nodes.iter().map(node).collect(),
        links: links.collect(),
    };
    // Compact, because indenting the largest subnet would double its 25 MB.
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

pub(super) fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let document: Document = serde_json::from_str(text).map_err(|error| {
        let what = if error.is_eof() { "the file is cut short" } else { "not a topology in fabtop's JSON" };
        let cause: String = error.to_string().chars().take(200).collect();
        Error::at(error.line(), format_args!("{what}: {cause}"))
    })?;
    if document.version > VERSION {
        return Err(Error::new(format_args!("format version {} needs a newer fabtop", document.version)));
    }
    if document.nodes.is_empty() {
        return Err(Error::new("not a topology: it has no nodes"));
    }

    let (mut draft, mut places) = (Draft::default(), FxHashMap::default());
    for node in document.nodes {
        let JsonNode { guid, system_guid, vendor_id, device_id, enhanced_port0, .. } = node;
        let kind = match node.kind {
            Kind::Switch => NodeType::SWITCH,
            Kind::Ca => NodeType::CA,
            Kind::Router => NodeType::ROUTER,
        };
        let plain = Node::new(kind, guid, node.name, node.port_count.unwrap_or(0).max(1));
        let index = draft.add_node(None, Node { system_guid, vendor_id, device_id, enhanced_port0, ..plain })?;
        places.insert(guid, index);
        for JsonPort { port, port_guid, lid, lmc } in node.end_ports {
            if lmc > 7 || (port == 0) != (kind == NodeType::SWITCH) {
                return Err(Error::new(format_args!("{guid} cannot have an end port {port} with LMC {lmc}")));
            }
            let address = Address { guid: Some(port_guid), lid: Some(Lid(lid.into())), lmc: Some(lmc) };
            draft.grow(None, (index, port))?;
            draft.add_address(None, (index, port), address);
        }
    }
    for Link { a, b, width, speed } in document.links {
        let mut place = |end: PortId| {
            let undefined = || Error::new(format_args!("the link from {a} to {b} names a node that is never defined"));
            let place = (*places.get(&end.guid).ok_or_else(undefined)?, end.port);
            draft.grow(None, place).map(|()| place)
        };
        let (from, to) = (place(a)?, place(b)?);
        let rate = || Some(Rate { width: width?.parse().ok()?, speed: speed?.parse().ok()? });
        draft.add_claim(Claim { line: None, from, to, rate: rate() })?;
    }
    let (mut topology, warnings) = draft.finish(OneEnd::Normal)?;
    let exists = |id: &PortId| places.get(&id.guid).is_some_and(|&node| id.port <= topology.nodes[node].port_count);
    topology.origin = document.origin.filter(exists);
    topology.unexplored = document.unexplored;
    Ok(warnings.with(topology))
}
