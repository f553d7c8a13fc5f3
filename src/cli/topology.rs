//! `fabtop topology`.

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::formats::topology::{Topology, dot, ibnetdiscover, json, slurm};
use crate::model::fabric::{Fabric, NodeId, Port, PortRef};
use crate::types::{Guid, PhysicalState, PortId};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to print [default: tree]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    /// Switches by tier, with what is on their ports
    Tree,
    /// The same as --json
    Json,
    /// For --sim, diff, check --plan and ibsim
    Ibnetdiscover,
    /// For Graphviz
    Dot,
    /// A topology.conf
    Slurm,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let format = match (args.format, session.options.json) {
        (None | Some(Format::Json), true) => Format::Json,
        (Some(_), true) => bail!("--json and --format ask for different things: give one of them"),
        (format, false) => format.unwrap_or(Format::Tree),
    };
    let (engine, fabric) = session.survey().await?;
    if let Some(gap) = fabric.gaps.first() {
        let (count, port) = (fabric.gaps.len(), fabric.label_id(gap.port));
        output::warn(format_args!("the topology is partial: {count} unexplored, the first at {port} ({})", gap.why));
    }

    let topology = Topology::from(&*fabric);
    let tier = |guid: Guid| fabric.node_id(guid).map_or(0, |node| fabric[node].tier);
    let simulated = engine.status.borrow().origin.simulated;
    match format {
        Format::Tree => output::print(|out| tree(&fabric, simulated, out)),
        Format::Json => output::print(|out| json::write(&topology, out)),
        Format::Ibnetdiscover => output::print(|out| ibnetdiscover::write(&topology, out)),
        Format::Dot => output::print(|out| dot::write(&topology, tier, out)),
        Format::Slurm => {
            const FIX: &str = "run rdma-ndd on the hosts, or give --node-name-map";
            let tree = slurm::Tree::new(&topology, tier);
            ensure!(!tree.is_empty(), "no switch has an adapter that tells its host's name: {FIX}");
            if !tree.unnamed.is_empty() {
                output::warn(format_args!("left out {} adapters that tell no host name: {FIX}", tree.unnamed.len()));
            }
            output::print(|out| tree.write(out))
        }
    }?;
    Ok(Outcome::Done)
}

fn tree(fabric: &Fabric, simulated: bool, out: &mut dyn Write) -> io::Result<()> {
    let counts = fabric.counts();
    let counts = [
        (counts.switches, "switch", "switches"),
        (counts.hosts, "host", "hosts"),
        (counts.routers, "router", "routers"),
        (counts.cables, "cable", "cables"),
    ];
    let counts = counts.iter().filter(|count| count.0 > 0);
    let counts: Vec<_> = counts.map(|&(n, one, many)| format!("{n} {}", if n == 1 { one } else { many })).collect();
    let marks = [(simulated, "SIMULATED: "), (!fabric.gaps.is_empty(), "PARTIAL: ")];
    let marks: String = marks.into_iter().filter_map(|(is_so, mark)| is_so.then_some(mark)).collect();
    writeln!(out, "{marks}{}, seen from {}", counts.join(", "), fabric.label(fabric.local))?;

    // Adapters appear under their switches, so only those with none get a branch.
    let has_switch = |node| fabric.graph().neighbors(node).any(|peer| fabric[peer].is_switch());
    let mut branches: Vec<_> = fabric.nodes().filter(|&(id, node)| node.is_switch() || !has_switch(id)).collect();
    branches.sort_by_key(|&(_, node)| (Reverse(node.tier), &node.name));
    let gaps = fabric.gaps.iter().map(|gap| (gap.port, gap.why.as_str())).collect();
    branches.into_iter().try_for_each(|(id, _)| branch(fabric, id, &gaps, out))
}

fn branch(fabric: &Fabric, id: NodeId, gaps: &FxHashMap<PortId, &str>, out: &mut dyn Write) -> io::Result<()> {
    let node = &fabric[id];
    write!(out, "\n{}  {}", fabric.node_label(id), node.guid)?;
    if node.is_switch() {
        write!(out, "  LID {}  tier {}", node.ports[0].lid, node.tier)?;
    }
    writeln!(out, "{}", if node.stale { "  stale" } else { "" })?;

    let peer_label = |port: &Port| port.peer.map(|peer| fabric.label(peer));
    let width = node.ports.iter().filter_map(peer_label).map(|label| label.width()).max().unwrap_or(0);
    let rates = node.ports.iter().filter_map(|port| port.peer.and(port.rate));
    let rate_width = rates.map(|rate| rate.to_string().len()).max().unwrap_or(0);
    let (mut lines, mut empty) = (Vec::new(), Vec::new());
    for port in &node.ports[1..] {
        let number = port.number;
        let gap = gaps.get(&fabric.id(PortRef::new(id, number)));
        match (port.peer, gap) {
            (Some(peer), _) => {
                let label = fabric.label(peer);
                let padding = " ".repeat(width - label.width());
                let rate = port.rate.map(|rate| rate.to_string()).unwrap_or_default();
                let note = if fabric[peer.node].internal { "  internal" } else { "" };
                let (guid, lid) = (fabric[peer.node].guid, fabric.lid(peer).0);
                lines.push(format!(
                    "{number:>3}  {label}{padding}  {guid}  LID {lid:<5}  {rate:rate_width$}  {}{note}",
                    port.state
                ));
            }
            (None, Some(why)) => lines.push(format!("{number:>3}  unknown: {why}")),
            _ if port.physical_state == PhysicalState::DISABLED => lines.push(format!("{number:>3}  disabled")),
            // An adapter's other ports are out of sight, and may well be up on another subnet.
            _ => empty.extend(node.is_switch().then_some(number)),
        }
    }
    if !empty.is_empty() {
        let ranges = empty.chunk_by(|a, b| b - a == 1).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        lines.push(format!(" down: {}", ranges.collect::<Vec<_>>().join(", ")));
    }
    for (i, line) in lines.iter().enumerate() {
        writeln!(out, "{}{line}", if i + 1 == lines.len() { "└─" } else { "├─" })?;
    }
    Ok(())
}
