//! Finding nodes and ports by what an operator types, and naming them in messages.

use super::lost::{KnownEnd, port_label};
use super::node::{NodeId, PortRef};
use super::snapshot::Fabric;
use crate::types::description;
use crate::types::faceplate::Faceplate;
use crate::types::{Guid, Lid, Name, PortId};

/// How many matches the message about an ambiguous name lists.
const LISTED: usize = 10;

impl Fabric {
    /// `name:port`, with the label on the box if that differs. It is safe for a terminal.
    pub fn label(&self, port: PortRef) -> String {
        let node = &self[port.node];
        port_label(&node.label(), port.number, node.faceplate())
    }

    pub fn node_label(&self, node: NodeId) -> String {
        self[node].label()
    }

    /// As [`Self::node_label`], for a node that may have left the fabric.
    pub fn node_label_of(&self, guid: Guid) -> String {
        match self.node_id(guid) {
            Some(node) => self.node_label(node),
            None => self.known_node(guid).map_or_else(|| guid.to_string(), KnownEnd::node_label),
        }
    }

    /// The whole name of a node that may have left the fabric.
    pub fn name_of(&self, guid: Guid) -> Option<&Name> {
        match self.node_id(guid) {
            Some(node) => Some(&self[node].name),
            None => Some(&self.known_node(guid)?.name),
        }
    }

    /// What the box says beside the port, if that is not its number.
    pub fn faceplate(&self, port: PortRef) -> Option<String> {
        self[port.node].faceplate()?.label(port.number)
    }

    /// As [`Self::label`], for a port that may have left the fabric.
    pub fn label_id(&self, id: PortId) -> String {
        match self.find(id) {
            Some(port) => self.label(port),
            None => self.known_end(id).map_or_else(|| id.to_string(), KnownEnd::label),
        }
    }

    /// The other end of a port's cable, present or lost.
    pub fn far_label(&self, port: PortRef) -> Option<String> {
        if let Some(peer) = self[port].peer {
            return Some(self.label(peer));
        }
        let lost = self[port].lost.as_ref()?;
        let ends = self.lost_cable(self.id(port), lost.port).into_iter().flat_map(|cable| &cable.ends);
        let known = ends.filter(|end| end.port == lost.port).map(KnownEnd::label).next();
        known.or_else(|| {
            Some(port_label(&description::label(lost.name.raw(), lost.port.guid, false), lost.port.port, None))
        })
    }

    /// A port with the other end of its cable, present or lost.
    pub fn cable_label(&self, port: PortRef) -> String {
        match self.far_label(port) {
            Some(far) => format!("{} <-> {far}", self.label(port)),
            None => self.label(port),
        }
    }

    /// Reads NODE: a GUID (`0x…`) of a node or port, a LID, or a name or a part of one.
    pub fn resolve_node(&self, text: &str) -> Result<NodeId, String> {
        self.resolve(text).map(|(node, _)| node)
    }

    /// Reads `NODE:NUMBER` or `NODE:LABEL`, as in `leaf1:19/2`.
    /// Without a number it is the node's end port: port 0 of a switch, or an adapter's only one.
    pub fn resolve_port(&self, text: &str) -> Result<PortRef, String> {
        let text = text.trim();
        let Some((node, number)) = text.rsplit_once(':') else { return self.resolve_end_port(text) };
        // As messages give it: `38 (19/2)`.
        let number = number.split_once(" (").map_or(number, |(number, _)| number);
        if Faceplate::is_label(number) {
            return self.resolve_label(self.resolve_node(node)?, number);
        }
        // A name may itself end in a colon and digits.
        if number.parse::<u64>().is_err() || !self.named(|name| name == text).is_empty() {
            return self.resolve_end_port(text);
        }
        let node = self.resolve_node(node)?;
        let port = number.parse().ok().and_then(|port| self.find(PortId { guid: self[node].guid, port }));
        let last = self[node].port_count();
        port.ok_or_else(|| format!("{} has no port {number}: its last is {last}", self.node_label(node)))
    }

    fn resolve_label(&self, node: NodeId, label: &str) -> Result<PortRef, String> {
        let name = self.node_label(node);
        let Some(faceplate) = self[node].faceplate() else {
            return Err(format!("the labels on the box of {name} are unknown: give the port's number, as in {name}:7"));
        };
        let number = faceplate.port(label).ok_or_else(|| format!("{name} has no port with the label {label}"))?;
        Ok(PortRef::new(node, number))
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
        // The label of a node that shares its name ends in its GUID.
        let last_word = text.rsplit(' ').next().unwrap_or(text);
        if last_word.starts_with("0x") || last_word.starts_with("0X") {
            let guid: Guid = last_word.parse()?;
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
        let by_label: Vec<NodeId> =
            self.switches().filter(|(_, node)| node.label() == text).map(|(id, _)| id).collect();
        if !by_label.is_empty() {
            return by_label;
        }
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
