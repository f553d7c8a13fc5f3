//! The nodes and cables of a plan.

use std::fmt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::formats::topology::{self, Identity, Topology};
use crate::types::{Guid, Name, NodeType, PortId, PortNumber, Rate, Speed, Width};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub file: Option<PathBuf>,
    /// A table has an entry for each way in which it spells a node.
    pub nodes: Vec<Node>,
    pub cables: Vec<Cable>,
    /// Where the plan is a partial discovery, the ports that it could not see past.
    pub unexplored: Vec<(usize, PortNumber)>,
    /// The ends that a table gives by the label on the box, each by its cable's place and its own. Their ports are None.
    pub labels: Vec<(usize, usize, String)>,
    /// A table may leave out a part of the fabric. A saved topology is the whole of it.
    pub is_table: bool,
}

/// What the plan knows of a node. With no GUID it is looked up by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    pub guid: Option<Guid>,
    pub port_guids: Vec<Guid>,
    pub kind: Option<NodeType>,
}

/// A position in `Plan::nodes`, and a port unless a table leaves it out.
pub type End = (usize, Option<PortNumber>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cable {
    pub ends: [End; 2],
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
    /// A rate whose code fabtop does not know cannot be judged, and passes.
    pub fn is_met_by(self, rate: Rate) -> bool {
        let Some(megabits) = rate.nominal_megabits() else { return true };
        self.width.is_none_or(|least| least <= rate.width)
            && self.speed.is_none_or(|least| least <= rate.speed)
            && self.gigabits.is_none_or(|least| least <= megabits / 1000)
    }
}

impl fmt::Display for Least {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.width.map(|width| width.to_string()),
            self.speed.map(|speed| speed.to_string()),
            self.gigabits.map(|gigabits| format!("{gigabits} Gb/s")),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Leaves out the links to aggregation nodes, which are inside switches.
impl From<&Topology> for Plan {
    fn from(topology: &Topology) -> Self {
        let nodes = topology.nodes.iter().filter(|node| !node.is_internal());
        let positions: FxHashMap<Guid, usize> = nodes.clone().map(|node| node.guid).zip(0..).collect();
        let locate = |port: PortId| Some((*positions.get(&port.guid)?, port.port));
        let planned_cable = |cable: &topology::Cable| {
            let (a, a_port) = locate(cable.a)?;
            let (b, b_port) = locate(cable.b)?;
            let least = Least {
                width: cable.rate.map(|rate| rate.width),
                speed: cable.rate.map(|rate| rate.speed),
                gigabits: None,
            };
            Some(Cable { ends: [(a, Some(a_port)), (b, Some(b_port))], least, line: None })
        };
        Self {
            file: None,
            nodes: nodes.map(|node| planned_node(node, topology.identity)).collect(),
            cables: topology.cables.iter().filter_map(planned_cable).collect(),
            unexplored: topology.unexplored.iter().copied().filter_map(locate).collect(),
            labels: Vec::new(),
            is_table: false,
        }
    }
}

/// Keeps only the GUIDs that the file really gave.
fn planned_node(node: &topology::Node, identity: Identity) -> Node {
    let port_guids = match identity {
        Identity::NodeGuids | Identity::PortGuids => node.end_ports.iter().map(|port| port.guid).collect(),
        Identity::Names => Vec::new(),
    };
    let guid = (identity == Identity::NodeGuids).then_some(node.guid);
    Node { name: node.description.clone(), guid, port_guids, kind: Some(node.kind) }
}
