//! Finds the plan's nodes in the fabric: by GUID, then by name, then by who stands in their place.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sides::{Label, Port, Side, Sides};
use crate::formats::Error;
use crate::formats::name_map::NameMap;
use crate::formats::plan::{self, Plan};
use crate::formats::text::excerpt;
use crate::formats::topology::{self, Identity, Topology, short_name};
use crate::types::{Guid, Name, PortId, Rate};

pub fn identify(plan: &Plan, topology: &Topology, names: &NameMap) -> Result<Sides, Error> {
    let found = Found::new(topology, names);
    let mut search = Search { plan: plan.clone(), matches: Vec::new(), replaced: Vec::new(), found };
    search.by_guid();
    let hosts = search.by_name()?;
    search.by_host_name(&hosts);
    search.by_place();
    search.finish(names)
}

/// Names are compared without regard to case and spacing.
fn fold(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

struct Found<'a> {
    nodes: Vec<&'a topology::Node>,
    identity: Identity,
    side: Side<Option<Rate>>,
    by_guid: FxHashMap<Guid, usize>,
    /// Each list is sorted.
    by_name: FxHashMap<String, Vec<usize>>,
    by_short_name: FxHashMap<String, Vec<usize>>,
}

impl<'a> Found<'a> {
    fn new(topology: &'a Topology, names: &NameMap) -> Self {
        let nodes: Vec<_> = topology.nodes.iter().filter(|node| !node.is_internal()).collect();
        let by_guid: FxHashMap<_, _> = nodes.iter().map(|node| node.guid).zip(0..).collect();
        let port = |id: &PortId| Some((*by_guid.get(&id.guid)?, id.port));
        let unexplored = topology.unexplored.iter().filter_map(port).collect();
        let mut side = Side { nodes: (0..nodes.len()).collect(), unexplored, ..Side::default() };
        for cable in &topology.cables {
            if let (Some(a), Some(b)) = (port(&cable.a), port(&cable.b)) {
                side.add([a, b], cable.rate);
            }
        }
        let index = |key: fn(&str) -> Option<&str>| {
            let mut index = FxHashMap::<String, Vec<usize>>::default();
            for (i, node) in nodes.iter().enumerate() {
                for name in
                    names.get(node.guid).into_iter().chain([&node.description]).filter_map(|name| key(name.raw()))
                {
                    let list = index.entry(fold(name)).or_default();
                    list.extend(Some(i).filter(|i| list.last() != Some(i)));
                }
            }
            index
        };
        let (by_name, by_short_name) = (index(|name| Some(name)), index(short_name));
        Self { nodes, identity: topology.identity, side, by_guid, by_name, by_short_name }
    }
}

struct Search<'a> {
    plan: Plan,
    found: Found<'a>,
    /// For each of the plan's nodes, the fabric's.
    matches: Vec<Option<usize>>,
    /// The plan's nodes whose match is another device.
    replaced: Vec<usize>,
}

impl Search<'_> {
    fn by_guid(&mut self) {
        let Found { nodes, identity, by_guid, .. } = &self.found;
        let ports =
            nodes.iter().enumerate().flat_map(|(i, node)| node.end_ports.iter().map(move |port| (port.guid, i)));
        let by_port_guid: FxHashMap<_, _> = ports.collect();
        let find = |node: &plan::Node| {
            let by_port = || node.port_guids.iter().find_map(|guid| by_port_guid.get(guid));
            match (identity, node.guid) {
                (Identity::Names, _) => None,
                // A table's GUID, which has no kind, may be either.
                (Identity::NodeGuids, Some(guid)) if node.kind.is_some() => by_guid.get(&guid),
                (Identity::NodeGuids, Some(guid)) => by_guid.get(&guid).or_else(by_port),
                _ => by_port(),
            }
        };
        self.matches = self.plan.nodes.iter().map(|node| find(node).copied()).collect();

        // `ibnetdiscover -p` shows each port of an adapter as a node, so each cable's end is looked up by itself.
        let splits = |node: &plan::Node| *identity == Identity::PortGuids && node.port_guids.len() > 1;
        for (node, port) in self.plan.cables.iter_mut().flat_map(|cable| &mut cable.ends) {
            let whole = &self.plan.nodes[*node];
            if splits(whole) {
                let mut parts = whole.port_guids.iter().filter_map(|guid| by_port_guid.get(guid).copied());
                self.matches.push(parts.find(|&part| Some(nodes[part].port_count) == *port));
                self.plan.nodes.push(plan::Node { port_guids: Vec::new(), ..whole.clone() });
                *node = self.plan.nodes.len() - 1;
            }
        }
    }

    /// Returns the plan's nodes that name a host rather than one of its adapters, each with those adapters.
    fn by_name(&mut self) -> Result<FxHashMap<usize, Vec<usize>>, Error> {
        let Found { nodes, identity, by_name, by_short_name, .. } = &self.found;
        let mut taken: FxHashSet<_> = self.matches.iter().flatten().copied().collect();
        let mut hosts = FxHashMap::default();
        let mut namesakes = FxHashMap::<&Name, usize>::default();
        self.plan.nodes.iter().for_each(|node| *namesakes.entry(&node.name).or_default() += 1);
        for (i, node) in self.plan.nodes.iter().enumerate() {
            let name = fold(node.name.raw());
            let has_guid = node.guid.is_some() || !node.port_guids.is_empty();
            let exact = by_name.get(&name).map(Vec::as_slice);
            if self.matches[i].is_some() {
                continue;
            }
            if has_guid || namesakes[&node.name] > 1 {
                // The same name with a new GUID is a replacement, wherever it is plugged in.
                if let Some(&[only]) = exact
                    && namesakes[&node.name] == 1
                    && (*identity == Identity::Names || short_name(node.name.raw()).is_some())
                    && taken.insert(only)
                {
                    self.matches[i] = Some(only);
                    self.replaced.extend((*identity != Identity::Names).then_some(i));
                }
                continue;
            }
            match exact.or(by_short_name.get(&name).map(Vec::as_slice)).unwrap_or_default() {
                [] => {}
                &[only] if exact.is_some() || nodes[only].is_switch() => self.matches[i] = Some(only),
                several if several.iter().any(|&other| nodes[other].is_switch()) => {
                    let line = self.plan.cables.iter().find(|cable| cable.ends.iter().any(|end| end.0 == i));
                    let some: Vec<_> = several.iter().take(3).map(|&other| nodes[other].guid.to_string()).collect();
                    let (name, count, some) = (excerpt(node.name.raw()), several.len(), some.join(", "));
                    let cause = format!("{name} fits {count} nodes, such as {some}: use a GUID or a node name map");
                    return Err(Error { line: line.and_then(|cable| cable.line), ..Error::new(cause) });
                }
                adapters => drop(hosts.insert(i, adapters.to_vec())),
            }
        }
        Ok(hosts)
    }

    /// Gives each cable to a host one of its adapters: the one at the cable's other end if there is one, or else any
    /// that is left over.
    fn by_host_name(&mut self, hosts: &FxHashMap<usize, Vec<usize>>) {
        let side = &self.found.side;
        let mut open = Vec::new();
        let mut used = FxHashSet::default();
        for (c, cable) in self.plan.cables.iter_mut().enumerate() {
            for (e, (node, port)) in cable.ends.iter_mut().enumerate() {
                let (host, template) = (*node, &self.plan.nodes[*node]);
                if let Some(found) = self.matches[host] {
                    used.extend(port.map(|port| (found, port)));
                } else if hosts.contains_key(&host) {
                    open.push((c, e, host));
                    self.plan.nodes.push(template.clone());
                    self.matches.push(None);
                    *node = self.matches.len() - 1;
                }
            }
        }
        open.retain(|&(c, e, host)| {
            let ((node, port), (other, other_port)) = (self.plan.cables[c].ends[e], self.plan.cables[c].ends[1 - e]);
            let peer = self.matches[other].zip(other_port).and_then(|other| side.peer(other));
            let fits = |&(adapter, number): &Port| {
                hosts[&host].binary_search(&adapter).is_ok() && port.is_none_or(|port| port == number)
            };
            let Some(peer) = peer.filter(fits) else { return true };
            (self.matches[node], self.plan.cables[c].ends[e].1) = (Some(peer.0), Some(peer.1));
            used.insert(peer);
            false
        });
        let mut left = FxHashMap::<usize, Vec<Port>>::default();
        for (c, e, host) in open {
            let left = left.entry(host).or_insert_with(|| {
                let ports = |&i: &usize| self.found.nodes[i].end_ports.iter().map(move |port| (i, port.number));
                hosts[&host].iter().rev().flat_map(ports).collect()
            });
            let (node, port) = &mut self.plan.cables[c].ends[e];
            if let Some((adapter, number)) = std::iter::from_fn(|| left.pop()).find(|end| !used.contains(end)) {
                self.matches[*node] = Some(adapter);
                used.extend([(adapter, number), (adapter, *port.get_or_insert(number))]);
            }
        }
    }

    /// A node that is gone is replaced by the stranger that most of its neighbours now see in its place.
    fn by_place(&mut self) {
        let mut neighbours = vec![Vec::new(); self.plan.nodes.len()];
        for plan::Cable { ends: [a, b], .. } in &self.plan.cables {
            neighbours[a.0].push((a.1, b.0));
            neighbours[b.0].push((b.1, a.0));
        }
        let mut taken: FxHashSet<_> = self.matches.iter().flatten().copied().collect();
        let mut witnesses: Vec<_> = (0..self.matches.len()).filter(|&i| self.matches[i].is_some()).collect();
        while !witnesses.is_empty() {
            let mut votes = BTreeMap::<(usize, usize), usize>::new();
            for witness in witnesses.drain(..) {
                for &(port, gone) in neighbours[witness].iter().filter(|(_, gone)| self.matches[*gone].is_none()) {
                    let here = self.matches[witness].zip(port.or(Some(1)));
                    if let Some((stranger, _)) = here.and_then(|here| self.found.side.peer(here))
                        && self.plan.nodes[gone].kind.is_none_or(|kind| kind == self.found.nodes[stranger].kind)
                    {
                        *votes.entry((gone, stranger)).or_default() += 1;
                    }
                }
            }
            let mut votes = Vec::from_iter(votes);
            votes.sort_by_key(|&(_, count)| Reverse(count));
            for ((gone, stranger), _) in votes {
                if self.matches[gone].is_none() && taken.insert(stranger) {
                    self.matches[gone] = Some(stranger);
                    witnesses.push(gone);
                    // Where there are no GUIDs to go by, namesakes are told apart only here.
                    let is_same = fold(self.plan.nodes[gone].name.raw())
                        == fold(self.found.nodes[stranger].description.raw())
                        && (self.found.identity == Identity::Names || self.plan.nodes[gone].port_guids.is_empty());
                    self.replaced.extend((!is_same).then_some(gone));
                }
            }
        }
    }

    fn finish(self, names: &NameMap) -> Result<Sides, Error> {
        let Self { plan, found, matches, replaced } = self;
        let label = |guid: Option<Guid>, name: &Name, is_switch| {
            let name = guid.and_then(|guid| names.get(guid)).unwrap_or(name).raw().trim();
            let name = guid.filter(|_| name.is_empty()).map_or(name.into(), |guid| guid.to_string().into());
            Label { guid, name, is_switch }
        };
        let planned = |node: &plan::Node| {
            let is_switch = node.kind == Some(crate::types::NodeType::SWITCH);
            label(node.guid.or(node.port_guids.first().copied()), &node.name, is_switch)
        };
        let mut nodes: Vec<_> =
            found.nodes.iter().map(|node| label(Some(node.guid), &node.description, node.is_switch())).collect();
        let place = |(node, found): (&plan::Node, &Option<usize>)| {
            found.unwrap_or_else(|| {
                nodes.push(planned(node));
                nodes.len() - 1
            })
        };
        let places: Vec<_> = plan.nodes.iter().zip(&matches).map(place).collect();

        let unexplored = plan.unexplored.iter().map(|&(node, port)| (places[node], port)).collect();
        let mut expected = Side { nodes: places.iter().copied().collect(), unexplored, ..Side::default() };
        let mut lines: Vec<Option<usize>> = Vec::new();
        for cable in &plan.cables {
            let fault = |cause: String| Error { line: cable.line, ..Error::new(cause) };
            let [a, b] = cable.ends.map(|(node, port)| match (port, found.nodes.get(places[node])) {
                (Some(port), _) => Ok((places[node], port)),
                (None, Some(node)) if node.is_switch() => {
                    Err(fault(format!("which port of the switch {} is meant?", excerpt(node.description.raw()))))
                }
                (None, known) => {
                    Ok((places[node], known.and_then(|node| node.end_ports.first()).map_or(1, |port| port.number)))
                }
            });
            let (a, b) = (a?, b?);
            if expected.peer(a) == Some(b) {
                continue;
            }
            // A host that is gone may have had several adapters, each with a port 1.
            let mut present = [a, b].into_iter().filter(|end| end.0 < found.nodes.len());
            if let Some((node, port)) = present.find(|end| a == b || expected.plugged.contains_key(end)) {
                let other = expected.plugged.get(&(node, port)).and_then(|&i| lines[i]);
                let other = other.map(|line| format!(": here and on line {line}")).unwrap_or_default();
                return Err(fault(format!("port {port} of {} is used twice{other}", excerpt(nodes[node].name.raw()))));
            }
            expected.add([a, b], cable.least);
            lines.push(cable.line);
        }
        let replaced = replaced.into_iter().map(|node| (places[node], planned(&plan.nodes[node]))).collect();
        Ok(Sides { nodes, expected, found: found.side, replaced })
    }
}
