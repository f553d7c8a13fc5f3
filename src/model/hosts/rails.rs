//! Works out rails from the cabling.
//!
//! Hosts that are cabled to the same several leaves form a unit, and each of those leaves is one of its rails. What
//! the adapters are called decides only how the rails are numbered, and only where the spines do not.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::host::{Host, HostId, Rail, Unit};
use crate::model::fabric::node::Node;
use crate::model::majority::commonest;
use crate::types::{Guid, Name, PortId};

/// Also tells each host its unit, and each link its rail.
pub fn find_units(nodes: &[&Node], hosts: &mut Vec<Host>) -> Vec<Unit> {
    let leaf_sets = common_leaf_sets(hosts);
    if leaf_sets.is_empty() {
        return Vec::new();
    }
    adopt_unnamed_adapters(hosts, &leaf_sets);

    let mut units = vec![Unit::default(); leaf_sets.len()];
    let index = SetsByLeaf::new(&leaf_sets);
    for (id, host) in hosts.iter_mut().enumerate() {
        host.unit = index.closest(&host.leaves()).map(|(unit, _)| unit);
        if let Some(unit) = host.unit {
            units[unit].hosts.push(HostId(id));
        }
    }

    let mut numbering = Numbering { pods: pods(nodes), ..Numbering::default() };
    for (unit, leaves) in units.iter_mut().zip(&leaf_sets) {
        let members: Vec<&Host> = unit.hosts.iter().map(|id| &hosts[id.0]).collect();
        unit.leaves = numbering.number(leaves, &members);
    }

    let rails: FxHashMap<Guid, Rail> =
        units.iter().rev().flat_map(|unit| &unit.leaves).map(|&(rail, leaf)| (leaf, rail)).collect();
    for host in hosts {
        let unit = host.unit.map(|unit| &units[unit]);
        for link in &mut host.links {
            let Some(leaf) = link.leaf() else { continue };
            link.rail = unit.and_then(|unit| unit.rail_of(leaf)).or_else(|| rails.get(&leaf).copied());
        }
    }
    units
}

/// The leaves of each unit. The units with the most come first.
fn common_leaf_sets(hosts: &[Host]) -> Vec<BTreeSet<Guid>> {
    let mut counts = BTreeMap::<Vec<Guid>, usize>::new();
    for leaves in hosts.iter().map(Host::leaves).filter(|leaves| leaves.len() > 1) {
        *counts.entry(leaves).or_default() += 1;
    }
    let mut by_count = Vec::from_iter(counts);
    by_count.sort_by_key(|(leaves, count)| Reverse((*count, leaves.len())));

    let mut sets: Vec<BTreeSet<Guid>> = Vec::new();
    let mut index = SetsByLeaf::default();
    for (leaves, count) in by_count {
        let set = match index.closest(&leaves) {
            // Most of its leaves are another's. So it is that unit, with an adapter more, less or astray.
            Some((set, shared)) if shared * 2 > leaves.len() || shared == sets[set].len() => {
                let has_more_rails = count > 1 && shared == sets[set].len();
                if !has_more_rails {
                    continue;
                }
                set
            }
            // The last unit may have a single host, but a host that straddles two others is none.
            Some(_) if count == 1 => continue,
            _ => {
                sets.push(BTreeSet::new());
                sets.len() - 1
            }
        };
        for leaf in leaves {
            if sets[set].insert(leaf) {
                index.0.entry(leaf).or_default().push(set);
            }
        }
    }
    sets.sort_by_key(|set| Reverse(set.len()));
    sets
}

/// The sets that each leaf is in. A leaf for storage is in several.
#[derive(Default)]
struct SetsByLeaf(FxHashMap<Guid, Vec<usize>>);

impl SetsByLeaf {
    fn new(sets: &[BTreeSet<Guid>]) -> Self {
        let mut index = Self::default();
        for (number, set) in sets.iter().enumerate() {
            for &leaf in set {
                index.0.entry(leaf).or_default().push(number);
            }
        }
        index
    }

    /// The set that has most of these leaves, and how many. One shared leaf alone ties a host to no set.
    fn closest(&self, leaves: &[Guid]) -> Option<(usize, usize)> {
        let sets = leaves.iter().filter_map(|leaf| self.0.get(leaf));
        let has_own_leaf = sets.clone().any(|sets| sets.len() == 1);
        let best = commonest(sets.flatten().copied().map(Reverse))?;
        (has_own_leaf || best.count > 1).then_some((best.value.0, best.count))
    }
}

/// An adapter keeps its factory description if it came up after its host's were named. It is known by its place: on a
/// rail that the host lacks, at the port number that the host has on all its other leaves.
fn adopt_unnamed_adapters(hosts: &mut Vec<Host>, leaf_sets: &[BTreeSet<Guid>]) {
    let strays = hosts.iter().enumerate().filter(|(_, host)| !host.is_named() && host.links.len() == 1);
    let mut strays: FxHashMap<_, usize> =
        strays.filter_map(|(index, host)| Some((host.links[0].switch_port?, index))).collect();
    let index = SetsByLeaf::new(leaf_sets);
    for host in 0..hosts.len() {
        let leaves = hosts[host].leaves();
        let numbers = hosts[host].links.iter().filter_map(|link| Some(link.switch_port?.port));
        let (Some((set, _)), Some(number)) = (index.closest(&leaves), commonest(numbers)) else { continue };
        if !hosts[host].is_named() || !number.is_rule() {
            continue;
        }
        for &guid in leaf_sets[set].iter().filter(|leaf| !leaves.contains(leaf)) {
            if let Some(stray) = strays.remove(&PortId { guid, port: number.value }) {
                let adopted = std::mem::take(&mut hosts[stray].links);
                hosts[host].links.extend(adopted);
            }
        }
    }
    hosts.retain(|host| !host.links.is_empty());
}

/// For each leaf a number that it shares with the leaves under the same spines.
fn pods(nodes: &[&Node]) -> FxHashMap<Guid, usize> {
    let leaves = nodes.iter().enumerate().filter(|(_, node)| node.tier == 1);
    let mut pods = UnionFind::new(nodes.len());
    for (leaf, node) in leaves.clone() {
        for peer in node.ports.iter().filter_map(|port| Some(port.peer?.node.index())) {
            if nodes[peer].tier == 2 {
                pods.union(leaf, peer);
            }
        }
    }
    leaves.map(|(leaf, node)| (node.guid, pods.find(leaf))).collect()
}

/// Numbers each unit's rails so that they agree with those of the units before it.
#[derive(Default)]
struct Numbering {
    pods: FxHashMap<Guid, usize>,
    rail_of_pod: FxHashMap<usize, Rail>,
    rail_of_device: FxHashMap<Name, Rail>,
}

struct Leaf {
    guid: Guid,
    /// What most hosts call their adapter on it.
    device: Option<Name>,
    /// The mean place of those adapters among their hosts' own.
    place: f64,
}

impl Numbering {
    fn number(&mut self, leaves: &BTreeSet<Guid>, members: &[&Host]) -> Vec<(Rail, Guid)> {
        let mut leaves: Vec<Leaf> = leaves.iter().map(|&leaf| describe(leaf, members)).collect();
        leaves.sort_by(|a, b| a.place.total_cmp(&b.place));

        let pod = |leaf: &Leaf| self.pods.get(&leaf.guid).copied();
        let has_a_pod_for_each_rail = all_distinct(leaves.iter().map(pod)).is_some();
        let by_pod = all_distinct(leaves.iter().map(|leaf| self.rail_of_pod.get(&pod(leaf)?).copied()));
        let by_device =
            || all_distinct(leaves.iter().map(|leaf| self.rail_of_device.get(leaf.device.as_ref()?).copied()));
        let rails = by_pod.or_else(by_device).unwrap_or_else(|| (0..=u8::MAX).map(Rail).take(leaves.len()).collect());

        for (leaf, &rail) in leaves.iter().zip(&rails) {
            if has_a_pod_for_each_rail && let Some(&pod) = self.pods.get(&leaf.guid) {
                self.rail_of_pod.entry(pod).or_insert(rail);
            }
            if let Some(device) = &leaf.device {
                self.rail_of_device.entry(device.clone()).or_insert(rail);
            }
        }
        let mut numbered: Vec<(Rail, Guid)> = rails.into_iter().zip(leaves.iter().map(|leaf| leaf.guid)).collect();
        numbered.sort_unstable();
        numbered
    }
}

fn describe(leaf: Guid, members: &[&Host]) -> Leaf {
    let with_several = members.iter().filter(|host| host.links.len() > 1);
    let links =
        with_several.flat_map(|host| host.links.iter().enumerate()).filter(|(_, link)| link.leaf() == Some(leaf));
    let places: usize = links.clone().map(|(place, _)| place).sum();
    let device = commonest(links.clone().map(|(_, link)| &link.device)).map(|device| device.value.clone());
    Leaf { guid: leaf, device, place: places as f64 / links.count().max(1) as f64 }
}

/// None if one is unknown, or two are the same.
fn all_distinct<T: Ord + Copy>(values: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let values: Vec<T> = values.collect::<Option<_>>()?;
    (BTreeSet::from_iter(&values).len() == values.len()).then_some(values)
}
