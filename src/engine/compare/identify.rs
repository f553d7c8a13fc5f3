//! Finds the plan's nodes in the fabric: by GUID, then by name, then by who stands in their place.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::found::{Found, fold};
use super::sides::{NodeIndex, Port};
use crate::formats::Error;
use crate::formats::plan::{self, Plan};
use crate::formats::text::excerpt;
use crate::formats::topology::Identity;
use crate::types::description::short_name;
use crate::types::faceplate::Faceplate;
use crate::types::{Name, PortNumber};

/// A place in the plan's nodes.
type PlanIndex = usize;
/// The plan's nodes that name a host rather than one of its adapters, each with those adapters in rising order.
type Hosts<'a> = FxHashMap<PlanIndex, &'a [NodeIndex]>;

/// How many nodes an error names, of those that a name fits.
const EXAMPLES: usize = 3;

pub struct Matching {
    /// A node that stood for several of the fabric's has been split, so that each of its cables has its own.
    pub plan: Plan,
    /// For each of the plan's nodes, the fabric's.
    pub matches: Vec<Option<NodeIndex>>,
    /// The plan's nodes whose match is another device.
    pub replaced: Vec<PlanIndex>,
}

/// The end of a cable that the plan gives to a host, and that has no adapter yet.
#[derive(Clone, Copy)]
struct HostEnd {
    cable: usize,
    /// 0 or 1.
    end: usize,
    host: PlanIndex,
}

pub fn identify(plan: &Plan, found: &Found) -> Result<Matching, Error> {
    let matches = plan.nodes.iter().map(|node| find_by_guid(node, found)).collect();
    let mut matching = Matching { plan: plan.clone(), matches, replaced: Vec::new() };
    if found.identity == Identity::PortGuids {
        matching.split_by_port(found);
    }
    let hosts = matching.by_name(found)?;
    matching.number_labelled_ports(found)?;
    matching.by_host_name(found, &hosts);
    matching.by_place(found);
    Ok(matching)
}

fn find_by_guid(node: &plan::Node, found: &Found) -> Option<NodeIndex> {
    let by_port = || node.port_guids.iter().find_map(|guid| found.by_port_guid.get(guid));
    let index = match (found.identity, node.guid) {
        (Identity::Names, _) => None,
        (Identity::NodeGuids, Some(guid)) if node.kind.is_some() => found.by_guid.get(&guid),
        // Only a table gives no kind, and its GUID may be a node's or a port's.
        (Identity::NodeGuids, Some(guid)) => found.by_guid.get(&guid).or_else(by_port),
        _ => by_port(),
    };
    index.copied()
}

impl Matching {
    /// `ibnetdiscover -p` shows each port of an adapter as a node, so each cable's end is looked up by itself.
    fn split_by_port(&mut self, found: &Found) {
        for (node, port) in self.plan.cables.iter_mut().flat_map(|cable| &mut cable.ends) {
            let whole = &self.plan.nodes[*node];
            if whole.port_guids.len() > 1 {
                let mut parts = whole.port_guids.iter().filter_map(|guid| found.by_port_guid.get(guid).copied());
                self.matches.push(parts.find(|&part| Some(found.nodes[part].port_count) == *port));
                self.plan.nodes.push(plan::Node { port_guids: Vec::new(), ..whole.clone() });
                *node = self.plan.nodes.len() - 1;
            }
        }
    }

    fn by_name<'a>(&mut self, found: &'a Found) -> Result<Hosts<'a>, Error> {
        let mut taken = self.taken();
        let mut hosts = Hosts::default();
        let mut namesakes = FxHashMap::<&Name, usize>::default();
        for node in &self.plan.nodes {
            *namesakes.entry(&node.name).or_default() += 1;
        }
        for (index, node) in self.plan.nodes.iter().enumerate() {
            // Namesakes can be told apart only by their places.
            if self.matches[index].is_some() || namesakes[&node.name] > 1 {
                continue;
            }
            let exact = found.by_name.get(node.name.raw());
            if node.guid.is_some() || !node.port_guids.is_empty() {
                // The same name with a new GUID is a replacement, wherever it is plugged in, unless it is only a
                // vendor's default.
                let has_guids = found.identity != Identity::Names;
                if let &[only] = exact
                    && (!has_guids || short_name(node.name.raw()).is_some())
                    && taken.insert(only)
                {
                    self.matches[index] = Some(only);
                    if has_guids {
                        self.replaced.push(index);
                    }
                }
                continue;
            }
            let candidates = if exact.is_empty() { found.by_short_name.get(node.name.raw()) } else { exact };
            let has_switch = candidates.iter().any(|&candidate| found.nodes[candidate].is_switch());
            match *candidates {
                [] => {}
                [only] if has_switch || !exact.is_empty() => self.matches[index] = Some(only),
                _ if has_switch => return Err(self.ambiguous(index, candidates, found)),
                _ => _ = hosts.insert(index, candidates),
            }
        }
        Ok(hosts)
    }

    /// Only the fabric tells a switch's model, and so what its labels mean.
    fn number_labelled_ports(&mut self, found: &Found) -> Result<(), Error> {
        for (cable, end, label) in std::mem::take(&mut self.plan.labels) {
            let line = self.plan.cables[cable].line;
            let (node, port) = &mut self.plan.cables[cable].ends[end];
            let faceplate = match self.matches[*node] {
                Some(switch) => found.nodes[switch].faceplate(),
                // Its cables are missing whatever their numbers are, so those of the commonest model will do.
                None => Some(if label.split('/').count() > 2 { Faceplate::Quantum2Split } else { Faceplate::Quantum2 }),
            };
            *port = faceplate.and_then(|faceplate| faceplate.port(&label));
            if port.is_none() {
                let name = excerpt(self.plan.nodes[*node].name.raw());
                let cause = format!(
                    "{name} has no port with the label {}: use the number that ibnetdiscover shows",
                    excerpt(&label)
                );
                return Err(Error { line, ..Error::new(cause) });
            }
        }
        Ok(())
    }

    fn ambiguous(&self, node: PlanIndex, candidates: &[NodeIndex], found: &Found) -> Error {
        let first_cable = self.plan.cables.iter().find(|cable| cable.ends.iter().any(|&(end, _)| end == node));
        let guids: Vec<_> =
            candidates.iter().take(EXAMPLES).map(|&other| found.nodes[other].guid.to_string()).collect();
        let cause = format!(
            "{} fits {} nodes, such as {}: use a GUID or a node name map",
            excerpt(self.plan.nodes[node].name.raw()),
            candidates.len(),
            guids.join(", ")
        );
        Error { line: first_cable.and_then(|cable| cable.line), ..Error::new(cause) }
    }

    /// Gives each cable to a host one of its adapters: the one at the cable's other end if there is one, or else any
    /// that is left over.
    fn by_host_name(&mut self, found: &Found, hosts: &Hosts) {
        let ends = self.plan.cables.iter().flat_map(|cable| cable.ends);
        let mut used: FxHashSet<Port> = ends.filter_map(|end| self.port(end)).collect();
        let mut misplaced = Vec::new();
        for end in self.split_hosts(hosts) {
            match self.adapter_in_place(end, found, hosts) {
                Some(adapter) => _ = used.insert(self.plug(end, adapter)),
                None => misplaced.push(end),
            }
        }

        let mut spare_ports = FxHashMap::default();
        for end in misplaced {
            let spare = spare_ports.entry(end.host).or_insert_with(|| ports_of(hosts[&end.host], found));
            if let Some(adapter) = spare.find(|port| !used.contains(port)) {
                used.insert(adapter);
                used.insert(self.plug(end, adapter));
            }
        }
    }

    /// Gives each cable to a host a copy of the host's node.
    fn split_hosts(&mut self, hosts: &Hosts) -> Vec<HostEnd> {
        let mut host_ends = Vec::new();
        for (cable, planned) in self.plan.cables.iter_mut().enumerate() {
            for (end, (node, _)) in planned.ends.iter_mut().enumerate() {
                if hosts.contains_key(node) {
                    host_ends.push(HostEnd { cable, end, host: *node });
                    self.plan.nodes.push(self.plan.nodes[*node].clone());
                    self.matches.push(None);
                    *node = self.plan.nodes.len() - 1;
                }
            }
        }
        host_ends
    }

    /// What the fabric has at this end of the cable, if it is an adapter of the host, and the port that the plan names.
    fn adapter_in_place(&self, at: HostEnd, found: &Found, hosts: &Hosts) -> Option<Port> {
        let ends = self.plan.cables[at.cable].ends;
        let (_, planned_port) = ends[at.end];
        let adapter = found.side.peer(self.port(ends[1 - at.end])?)?;
        let is_the_hosts = hosts[&at.host].binary_search(&adapter.node).is_ok();
        (is_the_hosts && planned_port.is_none_or(|number| number == adapter.number)).then_some(adapter)
    }

    /// Returns the port that the cable is now expected in. A number in the plan overrules the adapter's.
    fn plug(&mut self, at: HostEnd, adapter: Port) -> Port {
        let (node, planned_port) = &mut self.plan.cables[at.cable].ends[at.end];
        self.matches[*node] = Some(adapter.node);
        Port { node: adapter.node, number: *planned_port.get_or_insert(adapter.number) }
    }

    /// A node that is gone is replaced by the stranger that most of its neighbours now see in its place. That stranger
    /// is then a witness for its own neighbours.
    fn by_place(&mut self, found: &Found) {
        let mut neighbours = vec![Vec::new(); self.plan.nodes.len()];
        for cable in &self.plan.cables {
            let [(a, port_of_a), (b, port_of_b)] = cable.ends;
            neighbours[a].push((port_of_a, b));
            neighbours[b].push((port_of_b, a));
        }
        let mut taken = self.taken();
        let mut witnesses: Vec<_> = (0..self.matches.len()).filter(|&node| self.matches[node].is_some()).collect();
        while !witnesses.is_empty() {
            let mut votes = BTreeMap::<(PlanIndex, NodeIndex), usize>::new();
            for witness in witnesses.drain(..) {
                for &(port, gone) in &neighbours[witness] {
                    if self.matches[gone].is_none()
                        && let Some(here) = self.port((witness, port.or(Some(1))))
                        && let Some(stranger) = found.side.peer(here)
                        && self.plan.nodes[gone].kind.is_none_or(|kind| kind == found.nodes[stranger.node].kind)
                    {
                        *votes.entry((gone, stranger.node)).or_default() += 1;
                    }
                }
            }
            let mut votes = Vec::from_iter(votes);
            votes.sort_by_key(|&(_, count)| Reverse(count));
            for ((gone, stranger), _) in votes {
                if self.matches[gone].is_none() && taken.insert(stranger) {
                    self.matches[gone] = Some(stranger);
                    witnesses.push(gone);
                    if !is_same_device(&self.plan.nodes[gone], stranger, found) {
                        self.replaced.push(gone);
                    }
                }
            }
        }
    }

    /// The fabric's port for a cable's end, if its node has been found and the plan gives its number.
    fn port(&self, (node, number): (PlanIndex, Option<PortNumber>)) -> Option<Port> {
        Some(Port { node: self.matches[node]?, number: number? })
    }

    fn taken(&self) -> FxHashSet<NodeIndex> {
        self.matches.iter().flatten().copied().collect()
    }
}

fn ports_of<'a>(adapters: &'a [NodeIndex], found: &'a Found) -> impl Iterator<Item = Port> + 'a {
    adapters
        .iter()
        .flat_map(|&node| found.nodes[node].end_ports.iter().rev().map(move |port| Port { node, number: port.number }))
}

/// Where there are no GUIDs to go by, the same name in the same place is the same device.
fn is_same_device(planned: &plan::Node, stranger: NodeIndex, found: &Found) -> bool {
    let lacks_guids = found.identity == Identity::Names || planned.port_guids.is_empty();
    lacks_guids && fold(planned.name.raw()) == fold(found.nodes[stranger].description.raw())
}
