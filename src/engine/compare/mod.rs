//! How a fabric differs from a plan, or from what it was. These are pure functions.
//!
//! First the plan's nodes are found in the fabric ([`identify`]); then the cables that do not match are explained
//! ([`cables`]).

mod cables;
mod identify;
mod sides;

use std::fmt;

use serde::Serialize;

use crate::formats::Error;
use crate::formats::name_map::NameMap;
use crate::formats::plan::Plan;
use crate::formats::topology::Topology;
use crate::model::fabric::Fabric;
use crate::types::{Guid, Name, PortId, PortNumber};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Missing,
    /// Two cables have traded one end each.
    Swapped,
    /// One end, or both, is in another port.
    Moved,
    /// Narrower or slower.
    Degraded,
    /// Another device stands in a node's place. Its cables are then compared as if it were the same.
    Replaced,
    Extra,
    /// One side has the cable, and the other was not explored that far.
    Unknown,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub kind: Kind,
    /// Safe for a terminal.
    pub message: String,
    /// Where to look: the ends of these cables that have a GUID, those found first.
    pub ports: Vec<PortId>,
    pub expected: Vec<Link>,
    pub found: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Link {
    pub a: End,
    pub b: End,
    pub width: Option<String>,
    pub speed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct End {
    /// None for a node that the plan names and the fabric lacks.
    pub guid: Option<Guid>,
    pub name: Name,
    pub port: PortNumber,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <-> {}", self.a, self.b)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

/// The differences, worst kind first. The plan may call a node by its description or by its name in `names`.
///
/// It is an error if a name in the plan fits several switches, or the plan puts two cables into one port.
pub fn compare(plan: &Plan, found: &Topology, names: &NameMap) -> Result<Vec<Difference>, Error> {
    let sides = identify::identify(plan, found, names).map_err(|error| Error { file: plan.file.clone(), ..error })?;
    let mut differences = cables::explain(&sides);
    differences.sort_by(|a, b| (a.kind, &a.message).cmp(&(b.kind, &b.message)));
    Ok(differences)
}

pub fn with_fabric(plan: &Plan, fabric: &Fabric) -> Result<Vec<Difference>, Error> {
    let mut found = Topology::from(fabric);
    for (copy, (_, node)) in found.nodes.iter_mut().zip(fabric.nodes()) {
        copy.description = node.description.clone();
    }
    compare(plan, &found, &fabric.nodes().map(|(_, node)| (node.guid, node.name.clone())).collect())
}
