//! Reads PORTS, as an operator types them: ports, nodes, hosts, and lists of any of these.

use std::collections::BTreeSet;

use super::LostCable;
use super::node::PortRef;
use super::snapshot::Fabric;
use crate::types::PortNumber;
use crate::types::{Guid, PortId, hostlist};

impl Fabric {
    /// Takes `leaf1:3`, `leaf1:3-7`, `leaf[1-2]:[3,5]`, `gpu[01-04]` or a node's name, which stands for all its ports
    /// that have or had a cable. Nodes that have left the fabric are known for as long as they are expected.
    pub fn select_ports(&self, text: &str) -> Result<Vec<PortId>, String> {
        // A name may itself hold a comma or a bracket.
        let whole = self.select_one(text);
        if whole.is_ok() {
            return whole;
        }
        let list = match text.rsplit_once(':') {
            Some((node, numbers)) if is_range(numbers) => format!("{node}:[{numbers}]"),
            _ if hostlist::is_list(text) => text.into(),
            _ => return whole,
        };
        let mut ports = Vec::new();
        for item in hostlist::expand(&list).map_err(|why| why.to_string())? {
            ports.extend(self.select_one(&item)?);
        }
        Ok(ports)
    }

    /// As [`Self::select_ports`], for each of several words. No port comes twice.
    pub fn select_all(&self, words: &[String]) -> Result<Vec<PortId>, String> {
        let mut ports = Vec::new();
        for word in words {
            ports.extend(self.select_ports(word)?);
        }
        let mut seen = rustc_hash::FxHashSet::default();
        ports.retain(|&port| seen.insert(port));
        Ok(ports)
    }

    /// Adds port 0 of each switch whose cables are all among the ports, which stands for it as a whole.
    pub fn with_whole_switches(&self, mut ports: Vec<PortId>) -> Vec<PortId> {
        let named: BTreeSet<PortId> = ports.iter().copied().collect();
        let present = self.ports().filter(|(_, port)| port.peer.is_some()).map(|(at, _)| self.id(at));
        let cabled = present.chain(self.missing_cables().flat_map(LostCable::ports));
        let partly_named: BTreeSet<Guid> = cabled.filter(|port| !named.contains(port)).map(|port| port.guid).collect();
        let nodes: BTreeSet<Guid> = named.iter().map(|port| port.guid).collect();
        ports.extend(
            nodes
                .difference(&partly_named)
                .filter(|&&guid| self.is_or_was_switch(guid))
                .map(|&guid| PortId { guid, port: 0 }),
        );
        ports
    }

    fn select_one(&self, text: &str) -> Result<Vec<PortId>, String> {
        let text = text.trim();
        let hosts = self.hosts();
        if let named @ [_, ..] = hosts.named(text) {
            return Ok(named.iter().flat_map(|&host| &hosts[host].links).map(|link| link.port).collect());
        }
        // The whole name of a node that is gone wins over a part of another's, as `leaf1` does over `leaf10`.
        if let departed @ [_, ..] = &self.departed_ports(text)[..] {
            return Ok(departed.to_vec());
        }
        match (self.resolve_port(text), self.resolve_node(text)) {
            (Ok(port), node) if port.number != 0 || node.is_err() => Ok(vec![self.id(port)]),
            (_, Ok(node)) => {
                let cabled = self[node].real_ports().iter().filter(|port| port.peer.is_some() || port.lost.is_some());
                Ok(cabled.map(|port| self.id(PortRef::new(node, port.number))).collect())
            }
            (port, Err(why)) => Err(port.err().unwrap_or(why)),
        }
    }

    fn departed_ports(&self, text: &str) -> Vec<PortId> {
        let (name, number) = match text.rsplit_once(':').map(|(name, number)| (name, number.parse::<PortNumber>().ok()))
        {
            Some((name, Some(number))) => (name, Some(number)),
            _ => (text, None),
        };
        let guid: Option<Guid> = if name.starts_with("0x") { name.parse().ok() } else { None };
        let ends = self.missing_cables().flat_map(|cable| &cable.ends);
        let departed =
            ends.filter(|end| self.node_id(end.port.guid).is_none() && number.is_none_or(|it| it == end.port.port));
        let named = departed.filter(|end| {
            let whole = end.name.raw().trim();
            guid == Some(end.port.guid)
                || whole == name
                || whole.split(' ').next() == Some(name)
                || end.node_label() == name
        });
        named.map(|end| end.port).collect()
    }
}

/// `3-7` or `3,5`.
fn is_range(text: &str) -> bool {
    text.contains(['-', ',']) && text.chars().all(|letter| letter.is_ascii_digit() || "-,".contains(letter))
}
