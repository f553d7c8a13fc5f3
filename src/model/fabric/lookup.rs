//! Finding nodes and ports by what an operator types, and naming them in messages.

use super::node::{NodeId, PortRef};
use super::snapshot::Fabric;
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
        let text = text.trim();
        let Some((node, number)) = text.rsplit_once(':') else { return self.resolve_end_port(text) };
        // A name may itself end in a colon and digits.
        if number.parse::<u64>().is_err() || !self.named(|name| name == text).is_empty() {
            return self.resolve_end_port(text);
        }
        let node = self.resolve_node(node)?;
        let port = number.parse().ok().and_then(|port| self.find(PortId { guid: self[node].guid, port }));
        let last = self[node].port_count();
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
        let mut found = self.named(|name| name == text);
        // A number that is no LID must not pick out whichever name happens to contain it.
        if found.is_empty() && lid.is_none() {
            found = self.named_loosely(text);
        }
        match &found[..] {
            [] if lid.is_some() => Err(format!("no port has LID {text}")),
            [] => Err(format!("no node is named {text:?}")),
            &[node] => Ok((node, None)),
            several => Err(self.ambiguity(text, several)),
        }
    }

    /// The nodes with `text` as a word of their name or, if there are none, anywhere in it.
    fn named_loosely(&self, text: &str) -> Vec<NodeId> {
        let by_word = self.named(|name| name.split([' ', ';', ':']).any(|word| word.eq_ignore_ascii_case(text)));
        if !by_word.is_empty() {
            return by_word;
        }
        let lower = text.to_lowercase();
        self.named(|name| name.to_lowercase().contains(&lower))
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
