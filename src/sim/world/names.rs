//! Finding nodes by what people call them.

use super::node::Node;
use super::state::World;
use super::table::NodeIx;
use crate::formats::text;
use crate::sim::error::SimError;
use crate::types::{Guid, Lid, PortId, PortNumber};

/// How many of the nodes that share a name an error lists.
const EXAMPLES: usize = 4;

impl World {
    /// By GUID, by an id such as `S-0002c90300a00000`, by name, by a name's first word, or by LID.
    pub fn node_named(&self, name: &str) -> Result<NodeIx, SimError> {
        if let Some(guid) = guid_in(name)
            && let Some(&node) = self.by_guid.get(&guid)
        {
            return Ok(node);
        }
        let mut found = self.nodes_where(|node| node.names().any(|known| known == name));
        if found.is_empty() {
            found = self.nodes_where(|node| node.names().any(|known| known.split_whitespace().next() == Some(name)));
        }
        if found.is_empty()
            && let Ok(lid) = name.parse()
        {
            found = self.nodes_where(|node| node.ports().any(|port| self.ports[port].has_lid(Lid(lid))));
        }
        match found[..] {
            [node] => Ok(node),
            [] => Err(SimError::Invalid(format!("no node is named {}", text::excerpt(name)))),
            _ => Err(self.ambiguous(name, &found)),
        }
    }

    /// `NODE:NUMBER`.
    pub fn port_named(&self, name: &str) -> Result<PortId, SimError> {
        let malformed = || SimError::Invalid(format!("{} is not a port: write NODE:NUMBER", text::excerpt(name)));
        let (node, number) = name.rsplit_once(':').ok_or_else(malformed)?;
        let port: PortNumber = number.trim().parse().map_err(|_| malformed())?;
        let node = &self.nodes[self.node_named(node.trim())?];
        if node.port(port).is_none() {
            return Err(SimError::Invalid(format!("{} has no port {port}", node.label())));
        }
        Ok(PortId { guid: node.guid, port })
    }

    /// One node, or with a final `*` all whose names start that way.
    pub fn nodes_named(&self, pattern: &str) -> Result<Vec<NodeIx>, SimError> {
        let Some(start) = pattern.strip_suffix('*') else { return Ok(vec![self.node_named(pattern)?]) };
        let found = self.nodes_where(|node| node.names().any(|known| known.starts_with(start)));
        if found.is_empty() {
            return Err(SimError::Invalid(format!("no node's name matches {}", text::excerpt(pattern))));
        }
        Ok(found)
    }

    fn nodes_where(&self, test: impl Fn(&Node) -> bool) -> Vec<NodeIx> {
        self.nodes.indices().filter(|&node| test(&self.nodes[node])).collect()
    }

    fn ambiguous(&self, name: &str, nodes: &[NodeIx]) -> SimError {
        let describe = |&node: &NodeIx| format!("{} ({})", self.nodes[node].label(), self.nodes[node].guid);
        let examples: Vec<_> = nodes.iter().take(EXAMPLES).map(describe).collect();
        let name = text::excerpt(name);
        SimError::Invalid(format!("{name} names {} nodes, such as {}", nodes.len(), examples.join(", ")))
    }
}

/// A GUID as it is, or after the letter that ibnetdiscover puts before it.
fn guid_in(name: &str) -> Option<Guid> {
    match name.split_once('-') {
        Some(("S" | "H" | "R", digits)) => digits.parse().ok(),
        _ => text::guid(name),
    }
}
