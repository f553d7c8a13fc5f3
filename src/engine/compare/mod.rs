//! How a fabric differs from a plan, or from what it was. These are pure functions.
//!
//! First the plan's nodes are found in the fabric ([`identify`]). Then both sets of cables are put between the same
//! nodes ([`align`]), and those that do not match are explained ([`cables`]).

mod align;
mod cables;
mod difference;
mod extent;
mod found;
mod identify;
mod sides;

use crate::formats::Error;
use crate::formats::name_map::NameMap;
use crate::formats::plan::Plan;
use crate::formats::topology::Topology;
use crate::model::fabric::Fabric;
use crate::types::PortId;
pub use difference::{Difference, End, Kind, Link};
use found::Found;

#[derive(Debug)]
pub struct Comparison {
    /// Worst kind first.
    pub differences: Vec<Difference>,
    /// The cables of the fabric that lie in parts that the plan does not cover.
    pub cables_outside: Vec<[PortId; 2]>,
}

/// The plan may call a node by its description or by its name in `names`.
///
/// It is an error if a name in the plan fits several switches, or the plan puts two cables into one port.
pub fn compare(plan: &Plan, found: &Topology, names: &NameMap) -> Result<Comparison, Error> {
    let in_plan = |error: Error| Error { file: plan.file.clone(), ..error };
    let found = Found::new(found, names);
    let matching = identify::identify(plan, &found).map_err(in_plan)?;
    let sides = align::align(&matching, found, names).map_err(in_plan)?;
    let (mut differences, cables_outside) = cables::explain(&sides);
    differences.sort_by(|a, b| (a.kind, &a.message).cmp(&(b.kind, &b.message)));
    Ok(Comparison { differences, cables_outside })
}

pub fn with_fabric(plan: &Plan, fabric: &Fabric) -> Result<Comparison, Error> {
    // That conversion puts each node's name in place of its description, and the plan may use either.
    let mut found = Topology::from(fabric);
    for (copy, (_, node)) in found.nodes.iter_mut().zip(fabric.nodes()) {
        copy.description = node.description.clone();
    }
    let names = fabric.nodes().map(|(_, node)| (node.guid, node.name.clone())).collect();
    compare(plan, &found, &names)
}
