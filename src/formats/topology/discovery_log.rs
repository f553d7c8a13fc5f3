//! The comments and stray lines of a dump: where it was taken, and where discovery got no answer.

use rustc_hash::FxHashSet;

use super::types::{Identity, Topology};
use crate::formats::error::{Warning, Warnings};
use crate::formats::text::number;
use crate::types::{Guid, PortId, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::NodeInfo;

/// How fabtop marks a partial dump, with a port after it.
pub const UNEXPLORED: &str = "# Unexplored port ";

#[derive(Default)]
pub struct DiscoveryLog {
    origin: Option<StatedOrigin>,
    unexplored: Vec<PortId>,
    /// Directed routes whose last hop led to no answer.
    dead_ends: Vec<Vec<PortNumber>>,
    first_progress_line: Option<usize>,
    progress_lines: usize,
    /// The node at the far end of the origin's cable, and those of its ports that discovery went on through.
    first_neighbour: Option<Guid>,
    onward_ports: FxHashSet<PortNumber>,
}

/// Where a line says that the dump was taken.
struct StatedOrigin {
    line: usize,
    node: Guid,
    port_guid: Option<Guid>,
    port_number: Option<PortNumber>,
}

impl DiscoveryLog {
    /// Takes a line that is no part of a record.
    pub fn read_line(&mut self, number: usize, line: &str, warnings: &mut Warnings) {
        if let Some(port) = line.strip_prefix(UNEXPLORED) {
            self.unexplored.extend(parse_port_id(port));
        } else if let Some(comment) = line.strip_prefix('#') {
            self.read_comment(number, comment);
        } else if line.starts_with("DR path") && line.contains(" -> ") {
            self.first_progress_line.get_or_insert(number);
            self.progress_lines += 1;
            self.read_progress(number, line);
        } else {
            self.dead_ends.extend(parse_dead_end(line));
            warnings.skip_line(number, line);
        }
    }

    /// `Initiated from node 0002c90300000010 port 0002c90300000012`
    fn read_comment(&mut self, line: usize, comment: &str) {
        let words: Vec<&str> = comment.split_whitespace().collect();
        if let ["Initiated", "from", "node", node, rest @ ..] = &words[..] {
            let port_guid = rest.get(1).and_then(|guid| guid.parse().ok());
            self.origin = node.parse().ok().map(|node| StatedOrigin { line, node, port_guid, port_number: None });
        }
    }

    fn read_progress(&mut self, line: usize, text: &str) {
        let Some(Progress { route, node, port_number }) = Progress::parse(text) else { return };
        match route[..] {
            [] => self.origin = Some(StatedOrigin { line, node, port_guid: None, port_number }),
            [_] => self.first_neighbour = Some(node),
            [_, onward, ..] => {
                self.onward_ports.insert(onward);
            }
        }
    }

    /// Sets the topology's origin and its unexplored ports.
    pub fn apply(self, topology: &mut Topology, warnings: &mut Warnings) {
        if let Some(line) = self.first_progress_line {
            let count = self.progress_lines;
            warnings.push(Warning::at(line, format_args!("skipped {count} lines of ibnetdiscover's progress")));
        }
        if let Some(stated) = &self.origin {
            topology.origin = match topology.identity {
                Identity::PortGuids => self.origin_in_port_list(topology, stated),
                Identity::NodeGuids | Identity::Names => origin_by_node_guid(topology, stated),
            };
            if topology.origin.is_none() {
                let cause = format!("the dump was taken at {}, which it does not define", stated.node);
                warnings.push(Warning::at(stated.line, cause));
            }
        }
        let dead_ends = self.dead_end_ports(topology);
        let mut seen = FxHashSet::default();
        topology.unexplored = self.unexplored.into_iter().chain(dead_ends).filter(|&port| seen.insert(port)).collect();
    }

    /// The log names a node's GUID, whereas a list of ports has only the ports' own, and nothing ties the two together.
    fn origin_in_port_list(&self, topology: &Topology, stated: &StatedOrigin) -> Option<PortId> {
        let port_with_guid = |guid: Guid| {
            let node = topology.nodes.iter().find(|node| node.guid == guid)?;
            let port = node.end_ports.first()?.number;
            stated.port_number.is_none_or(|number| number == port).then_some(PortId { guid, port })
        };
        // A switch, and a recent adapter, has one GUID for both.
        if let Some(port) = port_with_guid(stated.port_guid.unwrap_or(stated.node)) {
            return Some(port);
        }
        let number = stated.port_number?;
        if let [port] = self.unvisited_neighbours(topology, number)[..] {
            return Some(port);
        }
        // Other adapters count their ports' GUIDs up from the node's, starting at it or right after it.
        let counted_from_next = stated.node.0.wrapping_add(number.into());
        port_with_guid(Guid(counted_from_next)).or_else(|| port_with_guid(Guid(counted_from_next.wrapping_sub(1))))
    }

    /// The adapters' ports of this number on the first switch that discovery never went to. It came from one of them.
    fn unvisited_neighbours(&self, topology: &Topology, number: PortNumber) -> Vec<PortId> {
        let nodes = topology.nodes_by_guid();
        let mut ports = Vec::new();
        for (near, far) in topology.cables.iter().flat_map(|cable| [(cable.a, cable.b), (cable.b, cable.a)]) {
            let is_unvisited = Some(near.guid) == self.first_neighbour && !self.onward_ports.contains(&near.port);
            if is_unvisited && far.port == number && !nodes[&far.guid].is_switch() {
                ports.push(far);
            }
        }
        ports
    }

    /// The last port of each route that got no answer, unless the dump shows its cable after all.
    fn dead_end_ports(&self, topology: &Topology) -> Vec<PortId> {
        let Some(origin) = topology.origin else { return Vec::new() };
        if self.dead_ends.is_empty() {
            return Vec::new();
        }
        let peers = topology.peers();
        let last_port = |route: &Vec<PortNumber>| {
            let (&port, way_there) = route.split_last()?;
            let mut guid = origin.guid;
            for &port in way_there {
                let (peer, _) = peers.get(&PortId { guid, port })?;
                guid = peer.guid;
            }
            Some(PortId { guid, port })
        };
        self.dead_ends.iter().filter_map(last_port).filter(|port| !peers.contains_key(port)).collect()
    }
}

fn origin_by_node_guid(topology: &Topology, stated: &StatedOrigin) -> Option<PortId> {
    let node = topology.nodes.iter().find(|node| node.guid == stated.node)?;
    let mut ports = node.end_ports.iter();
    let named = ports.find(|port| Some(port.guid) == stated.port_guid || Some(port.number) == stated.port_number);
    let port = named.or(node.end_ports.first()).map_or(1, |port| port.number);
    Some(PortId { guid: node.guid, port })
}

/// A line of `ibnetdiscover -s`, from libibnetdisc's `dump_endnode`:
/// `DR path slid 0; dlid 0; 0,1 -> new Switch {0002c90300a00001} portnum 0 lid 0-0 ""`
struct Progress {
    route: Vec<PortNumber>,
    node: Guid,
    port_number: Option<PortNumber>,
}

impl Progress {
    fn parse(line: &str) -> Option<Self> {
        let (path, found) = line.split_once(" -> ")?;
        let (_, found) = found.split_once('{')?;
        let (node, rest) = found.split_once('}')?;
        let port_word = rest.trim_start().strip_prefix("portnum").and_then(|rest| rest.split_whitespace().next());
        let port_number = port_word.and_then(|word| word.parse().ok());
        Some(Self { route: parse_route(path)?, node: node.parse().ok()?, port_number })
    }
}

/// The route in a complaint such as `umad (DR path slid 0; dlid 0; 0,1,5 Attr 0x11:0) bad status 110`.
fn parse_dead_end(line: &str) -> Option<Vec<PortNumber>> {
    let (_, complaint) = line.split_once("DR path")?;
    let (path, request) = complaint.split_once(" Attr ")?;
    let mut route = parse_route(path)?;
    let (attribute, modifier) = request.split(')').next()?.split_once(':')?;
    match u16::try_from(number(attribute)?).ok()? {
        NodeInfo::ID => {}
        // Without a port's PortInfo, discovery does not go through that port.
        PortInfo::ID => route.push(modifier.parse().ok().filter(|&port| port > 0)?),
        _ => return None,
    }
    Some(route)
}

/// The exit ports in the last word of `slid 0; dlid 0; 0,1,5`. The first number there is no hop.
fn parse_route(path: &str) -> Option<Vec<PortNumber>> {
    let hops = path.rsplit(' ').next()?.split(',').skip(1);
    hops.map(|hop| hop.parse().ok()).collect()
}

fn parse_port_id(text: &str) -> Option<PortId> {
    let (guid, port) = text.split_once(':')?;
    Some(PortId { guid: guid.parse().ok()?, port: port.parse().ok()? })
}
