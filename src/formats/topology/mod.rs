//! A fabric as a file or a shape describes it.

mod builder;
pub mod dot;
mod draft;
pub mod ibnetdiscover;
pub mod json;
mod names;
mod port_list;
mod record_lines;
mod records;
mod shapes;
pub mod slurm;
mod tool_log;

use std::path::Path;

use rustc_hash::FxHashMap;

pub use builder::Builder;
pub use names::short_name;
pub use shapes::shape;

use super::{Error, Loaded, text};
use crate::types::{Guid, Lid, Name, NodeType, PortId, PortNumber, Rate};
use crate::wire::ib::smp::NodeInfo;

/// Four times as many as a subnet has LIDs.
pub const MOST_NODES: usize = 200_000;
/// Of all nodes together. The largest subnet has 236,000.
pub const MOST_PORTS: usize = 4_000_000;

/// Reads a file or, if there is none of that name, builds a shape such as `fat-tree2:36`.
pub fn load(spec: &str) -> Result<Loaded<Topology>, Error> {
    match as_shape(spec) {
        Some(shape) => Ok(Loaded { value: shape?, warnings: Vec::new() }),
        None => text::load(Path::new(spec), text::LARGE_FILE, parse),
    }
}

/// None if `spec` names a file.
pub(super) fn as_shape(spec: &str) -> Option<Result<Topology, Error>> {
    (shapes::resembles_shape(spec) && !Path::new(spec).exists()).then(|| shape(spec))
}

/// Reads the output of `ibnetdiscover` or `ibnetdiscover -p`, ibsim's short form, or fabtop's JSON.
pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    recognise(text)?.ok_or_else(|| {
        let expected = "expected the output of ibnetdiscover or `fabtop topology --json`, or a file for ibsim";
        match text::lines(text).flatten().find(|(_, line)| !line.starts_with('#')) {
            Some((number, line)) => {
                Error::at(number, format_args!("not a topology: {expected}, but found {}", text::excerpt(line)))
            }
            None => Error::new(format_args!("empty, so not a topology: {expected}")),
        }
    })
}

/// None if the text is in none of the forms.
pub(super) fn recognise(text: &str) -> Result<Option<Loaded<Topology>>, Error> {
    if text.trim_start().starts_with('{') {
        return json::parse(text).map(Some);
    }
    for line in text::lines(text) {
        let (_, line) = line?;
        if record_lines::header(line).is_some() {
            return records::parse(text).map(Some);
        }
        if port_list::is_row(line) {
            return port_list::parse(text).map(Some);
        }
    }
    Ok(None)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub nodes: Vec<Node>,
    /// Each cable once.
    pub cables: Vec<Cable>,
    /// The port from which the fabric was seen.
    pub origin: Option<PortId>,
    /// The ports that discovery could not see past. If there are any, the topology is partial.
    pub unexplored: Vec<PortId>,
    pub identity: Identity,
}

/// What tells the nodes of a file apart. The GUIDs that it does not give are made up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    #[default]
    NodeGuids,
    /// `ibnetdiscover -p` knows an adapter only by its ports.
    PortGuids,
    /// ibsim's short form has no GUIDs at all.
    Names,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: NodeType,
    pub guid: Guid,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    pub description: Name,
    pub port_count: PortNumber,
    pub enhanced_port0: bool,
    /// A switch's port 0, or the cabled ports of an adapter or router.
    pub end_ports: Vec<EndPort>,
}

/// A port that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndPort {
    pub number: PortNumber,
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cable {
    pub a: PortId,
    pub b: PortId,
    /// None if the file does not say.
    pub rate: Option<Rate>,
}

impl Topology {
    /// For each cabled port, the other end and the rate.
    pub fn peers(&self) -> FxHashMap<PortId, (PortId, Option<Rate>)> {
        self.cables.iter().flat_map(|&Cable { a, b, rate }| [(a, (b, rate)), (b, (a, rate))]).collect()
    }

    pub fn nodes_by_guid(&self) -> FxHashMap<Guid, &Node> {
        self.nodes.iter().map(|node| (node.guid, node)).collect()
    }
}

impl Node {
    /// A node of no known make, with no end port yet.
    pub fn new(kind: NodeType, guid: Guid, description: Name, port_count: PortNumber) -> Self {
        Self {
            kind,
            guid,
            system_guid: guid,
            vendor_id: 0,
            device_id: 0,
            description,
            port_count,
            enhanced_port0: false,
            end_ports: Vec::new(),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    /// Whether it is a SHARP aggregation node, which is part of a switch.
    pub fn is_internal(&self) -> bool {
        let info = NodeInfo { node_type: self.kind, device_id: self.device_id, ..NodeInfo::default() };
        info.is_aggregation_node()
            || (self.kind == NodeType::CA && self.description.raw().ends_with("Aggregation Node"))
    }

    /// The port that holds the address of port `number`.
    pub fn end_port(&self, number: PortNumber) -> Option<&EndPort> {
        self.end_ports.iter().find(|port| port.number == number || self.is_switch())
    }
}
