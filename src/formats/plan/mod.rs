//! The cables that a fabric should have: a saved topology, or a table from a spreadsheet.

mod cells;
mod columns;
mod table;

use std::path::{Path, PathBuf};

use super::topology::{self, Identity, Topology};
use super::{Error, Loaded, text};
use crate::types::{Guid, Name, NodeType, PortId, PortNumber, Rate, Speed, Width};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub file: Option<PathBuf>,
    /// A table has an entry for each way in which it spells a node.
    pub nodes: Vec<Node>,
    pub cables: Vec<Cable>,
    /// Where the plan is a partial discovery, the ports that it could not see past.
    pub unexplored: Vec<(usize, PortNumber)>,
}

/// What the plan knows of a node. With no GUID it is looked up by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    pub guid: Option<Guid>,
    pub port_guids: Vec<Guid>,
    pub kind: Option<NodeType>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cable {
    /// Each is a place in `nodes`, and a port unless a table leaves it out.
    pub ends: [(usize, Option<PortNumber>); 2],
    pub least: Least,
    pub line: Option<usize>,
}

/// What a cable must run at, as far as the plan says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Least {
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    pub gigabits: Option<u32>,
}

impl Least {
    /// A code from the future cannot be judged, and passes.
    pub fn is_met_by(self, rate: Rate) -> bool {
        let Some(megabits) = rate.nominal_megabits() else { return true };
        self.width <= Some(rate.width) && self.speed <= Some(rate.speed) && self.gigabits <= Some(megabits / 1000)
    }
}

impl std::fmt::Display for Least {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.width.map(|width| width.to_string()),
            self.speed.map(|speed| speed.to_string()),
            self.gigabits.map(|gigabits| format!("{gigabits} Gb/s")),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Reads a topology in any form, a shape, or a table.
pub fn load(path: &Path) -> Result<Loaded<Plan>, Error> {
    if let Some(shape) = path.to_str().and_then(topology::as_shape) {
        return Ok(Loaded { value: Plan::from(&shape?), warnings: Vec::new() });
    }
    let Loaded { value, warnings } = text::load(path, text::LARGE_FILE, parse)?;
    Ok(Loaded { value: Plan { file: Some(path.into()), ..value }, warnings })
}

pub fn parse(text: &str) -> Result<Loaded<Plan>, Error> {
    match topology::recognise(text)? {
        Some(Loaded { value, warnings }) => Ok(Loaded { value: Plan::from(&value), warnings }),
        None => table::parse(text),
    }
}

/// Leaves out the links to aggregation nodes, which are inside switches.
impl From<&Topology> for Plan {
    fn from(topology: &Topology) -> Self {
        let sources = topology.nodes.iter().filter(|node| !node.is_internal());
        let places: rustc_hash::FxHashMap<_, _> = sources.clone().map(|node| node.guid).zip(0..).collect();
        let node = |node: &topology::Node| Node {
            name: node.description.clone(),
            guid: Some(node.guid).filter(|_| topology.identity == Identity::NodeGuids),
            port_guids: match topology.identity {
                Identity::Names => Vec::new(),
                _ => node.end_ports.iter().map(|port| port.guid).collect(),
            },
            kind: Some(node.kind),
        };
        let place = |id: &PortId| Some((*places.get(&id.guid)?, id.port));
        let cable = |cable: &topology::Cable| {
            let ends = [place(&cable.a)?, place(&cable.b)?].map(|(node, port)| (node, Some(port)));
            let (width, speed) = cable.rate.map(|rate| (rate.width, rate.speed)).unzip();
            Some(Cable { ends, least: Least { width, speed, gigabits: None }, line: None })
        };
        Self {
            file: None,
            nodes: sources.map(node).collect(),
            cables: topology.cables.iter().filter_map(cable).collect(),
            unexplored: topology.unexplored.iter().filter_map(place).collect(),
        }
    }
}
