//! The comments and stray lines of a dump: where it was taken, and where discovery got no answer.

use rustc_hash::FxHashSet;

use super::Topology;
use crate::formats::Warning;
use crate::formats::error::Warnings;
use crate::formats::text::number;
use crate::types::{Guid, PortId, PortNumber};

/// How fabtop marks a partial dump, with a port after it.
pub const UNEXPLORED: &str = "# Unexplored port ";

#[derive(Default)]
pub struct ToolLog {
    /// The line, the node, and its port if the line names one.
    origin: Option<(usize, Guid, Option<Guid>)>,
    unexplored: Vec<PortId>,
    /// Directed routes whose last hop led to no answer.
    dead_ends: Vec<Vec<PortNumber>>,
    /// The first line of `ibnetdiscover -s`'s progress, and how many there are.
    progress: Option<(usize, usize)>,
}

impl ToolLog {
    /// Takes a line that is no part of a record.
    pub fn line(&mut self, number: usize, line: &str, warnings: &mut Warnings) {
        if let Some(comment) = line.strip_prefix('#') {
            if let ["Initiated", "from", "node", node, rest @ ..] = &comment.split_whitespace().collect::<Vec<_>>()[..]
            {
                let port = rest.get(1).and_then(|port| port.parse().ok());
                self.origin = node.parse().ok().map(|node| (number, node, port));
            }
            let port = line.strip_prefix(UNEXPLORED).and_then(|port| port.split_once(':'));
            let port =
                port.and_then(|(guid, port)| Some(PortId { guid: guid.parse().ok()?, port: port.parse().ok()? }));
            self.unexplored.extend(port);
        } else if line.starts_with("DR path") && line.contains(" -> ") {
            self.progress.get_or_insert((number, 0)).1 += 1;
            if line.contains("; 0 -> new") {
                let node = line.split(['{', '}']).nth(1).and_then(|guid| guid.parse().ok());
                self.origin = node.map(|node| (number, node, None));
            }
        } else {
            self.dead_ends.extend(dead_end(line));
            warnings.skip(number, line);
        }
    }

    pub fn apply(mut self, topology: &mut Topology, warnings: &mut Warnings) {
        if let Some((line, count)) = self.progress {
            warnings.push(Warning::at(line, format_args!("skipped {count} lines of ibnetdiscover's progress")));
        }
        if let Some((line, guid, port_guid)) = self.origin {
            topology.origin = origin(topology, guid, port_guid);
            if topology.origin.is_none() {
                warnings
                    .push(Warning::at(line, format_args!("the dump was taken at {guid}, which it does not define")));
            }
        }
        if self.dead_ends.is_empty() && self.unexplored.is_empty() {
            return;
        }
        let peers = topology.peers();
        let follow = |hops: &Vec<PortNumber>| {
            let (&port, way) = hops.split_last()?;
            let step = |guid, &port| peers.get(&PortId { guid, port }).map(|(peer, _)| peer.guid);
            Some(PortId { guid: way.iter().try_fold(topology.origin?.guid, step)?, port })
        };
        self.unexplored.extend(self.dead_ends.iter().filter_map(follow).filter(|port| !peers.contains_key(port)));
        let mut seen = FxHashSet::default();
        self.unexplored.retain(|port| seen.insert(*port));
        topology.unexplored = self.unexplored;
    }
}

fn origin(topology: &Topology, guid: Guid, port_guid: Option<Guid>) -> Option<PortId> {
    let node = topology.nodes.iter().find(|node| node.guid == guid)?;
    let port = node.end_ports.iter().find(|port| Some(port.guid) == port_guid).or(node.end_ports.first());
    Some(PortId { guid, port: port.map_or(1, |port| port.number) })
}

/// The route in a complaint such as `umad (DR path slid 0; dlid 0; 0,1,5 Attr 0x11:0) bad status 110`.
fn dead_end(line: &str) -> Option<Vec<PortNumber>> {
    const NODE_INFO: u64 = 0x11;
    const PORT_INFO: u64 = 0x15;
    let (route, rest) = line.split_once("DR path")?.1.split_once(" Attr ")?;
    let hops = route.rsplit(' ').next()?.split(',').skip(1).map(|hop| hop.parse().ok());
    let mut hops: Vec<_> = hops.collect::<Option<_>>()?;
    let (attribute, modifier) = rest.split(')').next()?.split_once(':')?;
    match number(attribute)? {
        NODE_INFO => {}
        PORT_INFO => hops.push(modifier.parse().ok().filter(|&port| port > 0)?),
        _ => return None,
    }
    Some(hops)
}
