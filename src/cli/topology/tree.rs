//! The topology as text: switches by tier, with what is on their ports.

use std::cmp::Reverse;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use crate::model::fabric::{Fabric, NodeId, Port, PortRef, tier_name};
use crate::types::{PhysicalState, PortId, hostlist};

/// Why discovery could not see past each of these ports.
type Gaps = FxHashMap<PortId, String>;

pub fn write(fabric: &Fabric, simulated: bool, out: &mut dyn Write) -> io::Result<()> {
    write_heading(fabric, simulated, out)?;
    // Adapters appear under their switches, so only those with none get a branch.
    let has_switch = |node| fabric.graph().neighbors(node).any(|peer| fabric[peer].is_switch());
    let mut branches: Vec<_> = fabric.nodes().filter(|&(id, node)| node.is_switch() || !has_switch(id)).collect();
    branches.sort_by_key(|&(_, node)| (Reverse(node.tier), &node.name));
    let gaps = fabric.gaps.iter().map(|gap| (gap.port, gap.why.to_string())).collect();
    branches.into_iter().try_for_each(|(id, _)| write_branch(fabric, id, &gaps, out))
}

fn write_heading(fabric: &Fabric, simulated: bool, out: &mut dyn Write) -> io::Result<()> {
    if simulated {
        write!(out, "SIMULATED: ")?;
    }
    if !fabric.gaps.is_empty() {
        write!(out, "PARTIAL: ")?;
    }
    let counts = fabric.counts();
    let mut parts = Vec::new();
    for (count, one, many) in [
        (counts.switches, "switch", "switches"),
        (fabric.hosts().present(), "host", "hosts"),
        (counts.adapters, "adapter", "adapters"),
        (counts.routers, "router", "routers"),
        (counts.cables, "cable", "cables"),
    ] {
        match count {
            0 => {}
            1 => parts.push(format!("1 {one}")),
            _ => parts.push(format!("{count} {many}")),
        }
    }
    writeln!(out, "{}, seen from {}", parts.join(", "), fabric.label(fabric.local))
}

fn write_branch(fabric: &Fabric, id: NodeId, gaps: &Gaps, out: &mut dyn Write) -> io::Result<()> {
    let node = &fabric[id];
    write!(out, "\n{}  {}", fabric.node_label(id), node.guid)?;
    if node.is_switch() {
        let role = tier_name(node.tier).map(|role| format!("  {role}")).unwrap_or_default();
        write!(out, "  LID {}  tier {}{role}", node.ports[0].lid, node.tier)?;
    }
    writeln!(out, "{}", if node.stale { "  stale" } else { "" })?;

    let lines = port_lines(fabric, id, gaps);
    for (index, line) in lines.iter().enumerate() {
        let is_last = index + 1 == lines.len();
        writeln!(out, "{}{line}", if is_last { "└─" } else { "├─" })?;
    }
    Ok(())
}

fn port_lines(fabric: &Fabric, id: NodeId, gaps: &Gaps) -> Vec<String> {
    let node = &fabric[id];
    let mut label_width = 0;
    let mut rate_width = 0;
    for port in node.real_ports() {
        if let Some(peer) = port.peer {
            label_width = label_width.max(fabric.label(peer).width());
            rate_width = rate_width.max(rate(port).len());
        }
    }

    let mut lines = Vec::new();
    let mut down = Vec::new();
    for port in node.real_ports() {
        let number = port.number;
        let place = match fabric.faceplate(PortRef::new(id, number)) {
            Some(label) => format!("{number:>3} {:<8}", format!("({label})")),
            None => format!("{number:>3}"),
        };
        if let Some(peer) = port.peer {
            let label = fabric.label(peer);
            let padding = " ".repeat(label_width - label.width());
            let address = format!("{}  LID {:<5}", fabric[peer.node].guid, fabric.lid(peer).0);
            let link = format!("{:rate_width$}  {}", rate(port), port.state);
            let note = if fabric[peer.node].internal { "  internal" } else { "" };
            lines.push(format!("{place}  {label}{padding}  {address}  {link}{note}"));
        } else if let Some(why) = gaps.get(&fabric.id(PortRef::new(id, number))) {
            lines.push(format!("{place}  unknown: {why}"));
        } else if port.physical_state == PhysicalState::DISABLED {
            lines.push(format!("{place}  disabled"));
        } else if node.is_switch() && number != 0 {
            // An adapter's other ports are out of sight, and may well be up on another subnet.
            down.push(number.into());
        }
    }
    if !down.is_empty() {
        lines.push(format!(" down: {}", hostlist::ranges(down, 0).replace(',', ", ")));
    }
    lines
}

fn rate(port: &Port) -> String {
    port.rate.map(|rate| rate.to_string()).unwrap_or_default()
}
