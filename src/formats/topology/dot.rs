//! Writes a topology for Graphviz.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::types::{Cable, Topology};
use crate::types::name::printable;
use crate::types::{Guid, Name};

/// `tier` is 0 for an adapter, 1 for a switch with adapters and so on; higher tiers are drawn above. Aggregation nodes are
/// part of their switches, and are left out.
pub fn write(topology: &Topology, tier: impl Fn(Guid) -> u8, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "graph fabric {{\n  ranksep=1.5\n  node [fontname=\"sans-serif\", fontsize=10]\n  edge [fontsize=8]"
    )?;
    let mut drawn = FxHashSet::default();
    for node in topology.nodes.iter().filter(|node| !node.is_internal()) {
        let shape = if node.is_switch() { "box, style=filled, fillcolor=lightsteelblue" } else { "ellipse" };
        writeln!(out, "  \"{0}\" [label=\"{1}\\n{0}\", shape={shape}]", node.guid, escaped(&node.description))?;
        drawn.insert(node.guid);
    }
    for &Cable { a, b, rate } in &topology.cables {
        if drawn.contains(&a.guid) && drawn.contains(&b.guid) {
            let (upper, lower) = if tier(a.guid) >= tier(b.guid) { (a, b) } else { (b, a) };
            write!(
                out,
                "  \"{}\" -- \"{}\" [taillabel={}, headlabel={}",
                upper.guid, lower.guid, upper.port, lower.port
            )?;
            if let Some(rate) = rate {
                write!(out, ", tooltip=\"{rate}\"")?;
            }
            // Otherwise Graphviz would put one end above the other.
            if tier(a.guid) == tier(b.guid) {
                write!(out, ", constraint=false")?;
            }
            writeln!(out, "]")?;
        }
    }
    if !topology.unexplored.is_empty() {
        writeln!(out, "  label=\"PARTIAL: what lies behind the dashed lines is unknown\"")?;
    }
    for port in topology.unexplored.iter().filter(|port| drawn.contains(&port.guid)) {
        writeln!(out, "  \"{port}\" [label=\"?\", shape=plaintext]")?;
        writeln!(out, "  \"{}\" -- \"{port}\" [taillabel={}, style=dashed]", port.guid, port.port)?;
    }
    writeln!(out, "}}")
}

/// In a label, Graphviz acts on backslashes and on HTML's entities.
fn escaped(name: &Name) -> String {
    printable(name.raw()).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
