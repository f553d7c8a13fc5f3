//! Finding nodes and ports by what an operator types, and naming them in messages.

use super::{Fabric, NodeId, PortRef};
use crate::types::{Guid, Lid, PortId};

/// How many matches the message about an ambiguous name lists.
const LISTED: usize = 10;

impl Fabric {
    /// `name:port`, safe for a terminal. A node with no name goes by its GUID.
    pub fn label(&self, port: PortRef) -> String {
        format!("{}:{}", self.node_label(port.node), port.number)
    }

    pub fn node_label(&self, node: NodeId) -> String {
        let node = &self[node];
        if node.name.raw().trim().is_empty() { node.guid.to_string() } else { node.name.to_string().trim().into() }
    }

    /// As [`Self::label`], for a port that may have left the fabric.
    pub fn label_id(&self, id: PortId) -> String {
        self.find(id).map_or_else(|| id.to_string(), |port| self.label(port))
    }

    /// A port with the other end of its cable, present or lost.
    pub fn cable_label(&self, port: PortRef) -> String {
        match (self[port].peer, &self[port].lost) {
            (Some(peer), _) => format!("{} <-> {}", self.label(port), self.label(peer)),
            (None, Some(lost)) => format!("{} <-> {}:{}", self.label(port), lost.name, lost.port.port),
            (None, None) => self.label(port),
        }
    }

    /// Reads NODE: a GUID (`0x…`) of a node or port, a LID, or a name or a part of one.
    pub fn resolve_node(&self, text: &str) -> Result<NodeId, String> {
        self.resolve(text).map(|(node, _)| node)
    }

    /// Reads `NODE:NUMBER`. Without a number it is the node's end port: port 0 of a switch, or an adapter's only one.
    pub fn resolve_port(&self, text: &str) -> Result<PortRef, String> {
        let numbered = text.trim().rsplit_once(':').filter(|(_, number)| number.parse::<u64>().is_ok());
        // A name may itself end in a colon and digits.
        let Some((node, number)) = numbered.filter(|_| self.named(|name| name == text.trim()).is_empty()) else {
            return self.resolve_end_port(text);
        };
        let node = self.resolve_node(node)?;
        let port = number.parse().ok().and_then(|port| self.find(PortId { guid: self[node].guid, port }));
        let last = self[node].ports.len() - 1;
        port.ok_or_else(|| format!("{} has no port {number}: its last is {last}", self.node_label(node)))
    }

    fn resolve_end_port(&self, text: &str) -> Result<PortRef, String> {
        let (node, port) = self.resolve(text)?;
        let ends: Vec<PortRef> = self.end_ports().map(|(at, _)| at).filter(|at| at.node == node).collect();
        match (port, &ends[..]) {
            (Some(port), _) | (None, &[port]) => Ok(port),
            _ => {
                let choices: Vec<String> = ends.iter().map(|&port| self.label(port)).collect();
                Err(format!("{} has several ports: name one of {}", self.node_label(node), choices.join(", ")))
            }
        }
    }

    fn resolve(&self, text: &str) -> Result<(NodeId, Option<PortRef>), String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("name a node by its GUID, LID or name".into());
        }
        if text.starts_with("0x") || text.starts_with("0X") {
            let guid: Guid = text.parse()?;
            let port = self.end_ports().find(|(_, port)| port.guid == guid).map(|(at, _)| at);
            let node = self.node_id(guid).or(port.map(|port| port.node));
            return node.map(|node| (node, port)).ok_or_else(|| format!("no node or port has the GUID {guid}"));
        }
        let lid = text.parse().ok().map(Lid);
        if let Some(port) = lid.and_then(|lid| self.port_at(lid)) {
            return Ok((port.node, Some(port)));
        }
        let lower = text.to_lowercase();
        let ways: [&dyn Fn(&str) -> bool; 3] = [
            &|name| name == text,
            &|name| name.split([' ', ';', ':']).any(|word| word.eq_ignore_ascii_case(text)),
            &|name| name.to_lowercase().contains(&lower),
        ];
        // A number that is no LID must not pick out whichever name happens to contain it.
        let ways = &ways[..if lid.is_some() { 1 } else { 3 }];
        match &ways.iter().map(|way| self.named(way)).find(|found| !found.is_empty()).unwrap_or_default()[..] {
            [] if lid.is_some() => Err(format!("no port has LID {text}")),
            [] => Err(format!("no node is named {text:?}")),
            &[node] => Ok((node, None)),
            several => Err(self.ambiguity(text, several)),
        }
    }

    fn named(&self, wanted: impl Fn(&str) -> bool) -> Vec<NodeId> {
        self.nodes().filter(|(_, node)| wanted(node.name.raw().trim())).map(|(id, _)| id).collect()
    }

    fn ambiguity(&self, text: &str, nodes: &[NodeId]) -> String {
        let mut message = format!("{text:?} matches {} nodes:", nodes.len());
        for &node in nodes.iter().take(LISTED) {
            message += &format!("\n  {} {}", self[node].guid, self[node].name);
        }
        if nodes.len() > LISTED {
            message += &format!("\n  and {} more", nodes.len() - LISTED);
        }
        message
    }
}
