//! Puts the plan's cables between the fabric's nodes.

use super::found::Found;
use super::identify::Matching;
use super::sides::{Label, NodeIndex, Port, Side, Sides};
use crate::formats::Error;
use crate::formats::name_map::NameMap;
use crate::formats::plan::{self, Least, Plan};
use crate::formats::text::excerpt;
use crate::formats::topology;
use crate::types::description::{self, Managed};
use crate::types::{Guid, Name, NodeType, PortNumber};

pub fn align(matching: &Matching, found: Found, names: &NameMap) -> Result<Sides, Error> {
    let Matching { plan, matches, replaced } = matching;
    let mut nodes: Vec<Label> = found.nodes.iter().map(|node| found_label(node, &found, names)).collect();
    // For each of the plan's nodes, its place in `nodes`.
    let mut places = Vec::new();
    for (node, matched) in plan.nodes.iter().zip(matches) {
        places.push(matched.unwrap_or(nodes.len()));
        if matched.is_none() {
            nodes.push(planned_label(node, names));
        }
    }
    let expected = expected_side(plan, &places, &nodes, &found)?;
    let replaced = replaced.iter().map(|&node| (places[node], planned_label(&plan.nodes[node], names))).collect();
    Ok(Sides { nodes, expected, found: found.side, replaced, is_table: plan.is_table })
}

fn expected_side(plan: &Plan, places: &[NodeIndex], nodes: &[Label], found: &Found) -> Result<Side<Least>, Error> {
    let mut side = Side {
        nodes: places.iter().copied().collect(),
        unexplored: plan.unexplored.iter().map(|&(node, number)| Port { node: places[node], number }).collect(),
        ..Side::default()
    };
    // For each cable of `side`, its line in the plan.
    let mut lines: Vec<Option<usize>> = Vec::new();
    for cable in &plan.cables {
        let on_its_line = |error: Error| Error { line: cable.line, ..error };
        let port = |(node, number): (usize, _)| port_of(places[node], number, found).map_err(on_its_line);
        let a = port(cable.ends[0])?;
        let b = port(cable.ends[1])?;
        if side.peer(a) == Some(b) {
            // A table may list a cable from both of its ends.
            continue;
        }
        for end in [a, b] {
            let other_cable = side.cable_at.get(&end);
            // A host that is gone may have had several adapters, each with a port 1.
            let is_present = end.node < found.nodes.len();
            if is_present && (a == b || other_cable.is_some()) {
                let other_line = other_cable.and_then(|&other| lines[other]);
                return Err(on_its_line(used_twice(&nodes[end.node], end.number, other_line)));
            }
        }
        side.add([a, b], cable.least);
        lines.push(cable.line);
    }
    Ok(side)
}

/// A table may leave out the number of an adapter's port, which is then its first.
fn port_of(node: NodeIndex, number: Option<PortNumber>, found: &Found) -> Result<Port, Error> {
    let number = match (number, found.nodes.get(node)) {
        (Some(number), _) => number,
        (None, Some(switch)) if switch.is_switch() => {
            let name = excerpt(switch.description.raw());
            return Err(Error::new(format!("which port of the switch {name} is meant?")));
        }
        (None, Some(adapter)) => adapter.end_ports.first().map_or(1, |port| port.number),
        (None, None) => 1,
    };
    Ok(Port { node, number })
}

fn used_twice(node: &Label, port: PortNumber, other_line: Option<usize>) -> Error {
    let places = other_line.map(|line| format!(": here and on line {line}")).unwrap_or_default();
    Error::new(format!("port {port} of {} is used twice{places}", excerpt(node.name.raw())))
}

fn found_label(node: &topology::Node, found: &Found, names: &NameMap) -> Label {
    let plain = label(Some(node.guid), &node.description, node.is_switch(), names);
    let has_namesake = found.by_name.get(plain.name.raw()).len() > 1;
    let chip = Managed::parse(node.description.raw()).filter(|switch| switch.chip.is_some());
    Label {
        shown: description::label(plain.name.raw(), node.guid, has_namesake),
        faceplate: node.faceplate(),
        director: chip.map(|chip| chip.name.into()),
        ..plain
    }
}

fn planned_label(node: &plan::Node, names: &NameMap) -> Label {
    let guid = node.guid.or(node.port_guids.first().copied());
    label(guid, &node.name, node.kind == Some(NodeType::SWITCH), names)
}

/// A node goes by its name in the map, or else by its description, or else by its GUID.
fn label(guid: Option<Guid>, description: &Name, is_switch: bool, names: &NameMap) -> Label {
    let name = guid.and_then(|guid| names.get(guid)).unwrap_or(description).raw().trim();
    let shown = description::label(name, guid.unwrap_or_default(), false);
    let name = match guid {
        Some(guid) if name.is_empty() => guid.to_string().into(),
        _ => name.into(),
    };
    Label { guid, name, shown, is_switch, faceplate: None, director: None }
}
