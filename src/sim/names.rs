//! Finding nodes by what people call them.

use super::SimError;
use super::model::{Node, NodeIx};
use super::world::World;
use crate::formats::text;
use crate::types::{Guid, Lid, NodeType, PortId};

impl Node {
    /// As ibnetdiscover and ibsim write it.
    pub fn ibsim_id(&self) -> String {
        let letter = match self.info.node_type {
            NodeType::SWITCH => 'S',
            NodeType::ROUTER => 'R',
            _ => 'H',
        };
        format!("{letter}-{:016x}", self.guid.0)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.alias.iter().chain([&self.description]).map(|name| name.raw())
    }
}

impl World {
    /// By GUID, by an id such as `S-0002c90300a00000`, by name, by a name's first word, or by LID.
    pub fn node_named(&self, name: &str) -> Result<NodeIx, SimError> {
        let id = ["S-", "H-", "R-"].iter().find_map(|prefix| name.strip_prefix(prefix)?.parse::<Guid>().ok());
        if let Some(&node) = id.or(text::guid(name)).and_then(|guid| self.by_guid.get(&guid)) {
            return Ok(node);
        }
        let lid = name.parse().ok().map(Lid);
        let tests: [&dyn Fn(&Node) -> bool; 3] = [
            &|node| node.names().any(|known| known == name),
            &|node| node.names().any(|known| known.split_whitespace().next() == Some(name)),
            &|node| lid.is_some_and(|lid| node.ports().any(|port| self.ports[port].has_lid(lid))),
        ];
        let found = tests.into_iter().map(|test| self.nodes_where(test)).find(|found| !found.is_empty());
        match found.unwrap_or_default()[..] {
            [node] => Ok(node),
            [] => Err(SimError::Invalid(format!("no node is named {}", text::excerpt(name)))),
            ref many => {
                let describe = |&node: &NodeIx| format!("{} ({})", self.nodes[node].label(), self.nodes[node].guid);
                let some: Vec<_> = many.iter().take(4).map(describe).collect();
                let (name, count, some) = (text::excerpt(name), many.len(), some.join(", "));
                Err(SimError::Invalid(format!("{name} names {count} nodes, such as {some}")))
            }
        }
    }

    /// `NODE:NUMBER`.
    pub fn port_named(&self, name: &str) -> Result<PortId, SimError> {
        let parts = name.rsplit_once(':').and_then(|(node, number)| Some((node, number.trim().parse().ok()?)));
        let invalid = || SimError::Invalid(format!("{} is not a port: write NODE:NUMBER", text::excerpt(name)));
        let (node, port) = parts.ok_or_else(invalid)?;
        let node = &self.nodes[self.node_named(node.trim())?];
        node.port(port).ok_or_else(|| SimError::Invalid(format!("{} has no port {port}", node.label())))?;
        Ok(PortId { guid: node.guid, port })
    }

    /// One node, or with a final `*` all whose names start that way.
    pub fn nodes_named(&self, pattern: &str) -> Result<Vec<NodeIx>, SimError> {
        let Some(start) = pattern.strip_suffix('*') else { return Ok(vec![self.node_named(pattern)?]) };
        let found = self.nodes_where(&|node| node.names().any(|known| known.starts_with(start)));
        if found.is_empty() {
            return Err(SimError::Invalid(format!("no node's name matches {}", text::excerpt(pattern))));
        }
        Ok(found)
    }

    fn nodes_where(&self, test: &dyn Fn(&Node) -> bool) -> Vec<NodeIx> {
        (0..).zip(self.nodes.iter()).filter(|(_, node)| test(node)).map(|(index, _)| NodeIx(index)).collect()
    }
}
