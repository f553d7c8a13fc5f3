//! Hosts with fewer adapters than their peers, or with one on another leaf.

use std::collections::{BTreeMap, BTreeSet};

use super::oddity::{Odd, Oddity};
use crate::model::fabric::Fabric;
use crate::model::hosts::{Host, HostLink, Rail, Unit};
use crate::model::majority::commonest;
use crate::types::{Guid, Name, hostlist};

/// This many hosts of a unit that lack the same rails have one cause. As many that are cabled alike are a design.
const SEVERAL: usize = 3;

/// The adapters and rails that hosts of one kind have.
#[derive(Clone)]
struct Norm {
    links: usize,
    rails: BTreeSet<Rail>,
}

fn link_count(host: &Host) -> usize {
    host.links.len() + host.forgotten
}

fn rails_of(host: &Host) -> BTreeSet<Rail> {
    host.links.iter().filter_map(|link| link.rail).collect()
}

impl Norm {
    /// What most of these hosts have. Where as many have more as have less, it is the former.
    fn of(hosts: &[&Host]) -> Option<Self> {
        let links = commonest(hosts.iter().map(|host| link_count(host)))?;
        let complete = hosts.iter().filter(|host| link_count(host) == links.value);
        let rails = commonest(complete.map(|host| rails_of(host)))?.value;
        (links.count >= 2 && links.count * 2 >= links.total).then_some(Self { links: links.value, rails })
    }

    /// A host that stands among others is held to their norm only if it comes near it.
    fn is_approached_by(&self, host: &Host) -> bool {
        link_count(host) * 2 > self.links
    }
}

pub fn missing(fabric: &Fabric) -> Vec<Odd> {
    let hosts = fabric.hosts();
    // An adapter behind a port that could not be seen past is unknown, and not missing.
    let unexplored: BTreeSet<Guid> = fabric.gaps.iter().map(|gap| gap.port.guid).collect();

    let mut by_family = BTreeMap::<&Name, Vec<&Host>>::new();
    // Hosts that are in no unit have their peers on their own leaf.
    let mut by_place = BTreeMap::<(Option<usize>, Option<Guid>), Vec<&Host>>::new();
    for (_, host) in hosts.iter() {
        let Some(family) = &host.family else { continue };
        by_family.entry(family).or_default().push(host);
        let leaf = if host.unit.is_none() { host.leaves().first().copied() } else { None };
        by_place.entry((host.unit, leaf)).or_default().push(host);
    }
    let family_norms: BTreeMap<&Name, Norm> =
        by_family.into_iter().filter_map(|(family, hosts)| Some((family, Norm::of(&hosts)?))).collect();

    let mut odd = Vec::new();
    for ((unit, leaf), neighbours) in by_place {
        let unit = unit.map(|unit| &hosts.units[unit]);
        let mut leaves = unit.iter().flat_map(|unit| &unit.leaves).map(|&(_, leaf)| leaf).chain(leaf);
        if !leaves.any(|leaf| unexplored.contains(&leaf)) {
            odd.extend(missing_among(fabric, unit, &neighbours, &family_norms));
        }
    }
    odd
}

fn missing_among(
    fabric: &Fabric,
    unit: Option<&Unit>,
    hosts: &[&Host],
    family_norms: &BTreeMap<&Name, Norm>,
) -> Vec<Odd> {
    let mut by_family = BTreeMap::<&Name, Vec<&Host>>::new();
    for &host in hosts {
        by_family.entry(host.family.as_ref().unwrap_or(&host.name)).or_default().push(host);
    }
    let norm_of_unit = unit.and_then(|_| Norm::of(hosts));

    // By the rails that they lack, their links and their peers'.
    let mut short = BTreeMap::<(Vec<Rail>, usize, usize), Vec<&Host>>::new();
    for (family, alike) in by_family {
        let norm_here = Norm::of(&alike);
        // Only hosts elsewhere can show that a whole unit lacks a rail.
        let norm_elsewhere = unit.and(family_norms.get(family));
        // Hosts that each have a name of their own can still be built alike.
        let norm_of_others = if norm_here.is_none() { norm_of_unit.as_ref() } else { None };
        for host in alike.into_iter().filter(|host| host.is_present()) {
            let distant = norm_elsewhere.into_iter().chain(norm_of_others).filter(|norm| norm.is_approached_by(host));
            let Some(norm) = distant.chain(&norm_here).max_by_key(|norm| norm.links) else { continue };
            if link_count(host) < norm.links {
                let lacks = norm.rails.difference(&rails_of(host)).copied().collect();
                short.entry((lacks, link_count(host), norm.links)).or_default().push(host);
            }
        }
    }

    let leaf_of = |rail: Rail| {
        let (_, leaf) = unit?.leaves.iter().find(|(own, _)| *own == rail)?;
        Some(fabric.node_label_of(*leaf))
    };
    let adapters_of = |host: &&Host| host.links.iter().map(|link| link.port).collect::<Vec<_>>();
    let mut odd = Vec::new();
    for ((lacks, has, peers_have), hosts) in short {
        let lacks: Vec<(Rail, Option<String>)> = lacks.into_iter().map(|rail| (rail, leaf_of(rail))).collect();
        let lacks_a_leaf = lacks.iter().any(|(_, leaf)| leaf.is_none());
        if !lacks.is_empty() && (hosts.len() >= SEVERAL || (lacks_a_leaf && hosts.len() > 1)) {
            let names = hostlist::fold(hosts.iter().map(|host| host.name.to_string()));
            let oddity = Oddity::MissingRails { hosts: names, count: hosts.len(), has, peers_have, lacks };
            odd.push(Odd { oddity, ports: hosts.iter().flat_map(adapters_of).collect() });
            continue;
        }
        let lacks: Vec<(Rail, String)> =
            lacks.into_iter().map(|(rail, leaf)| (rail, leaf.unwrap_or_else(|| "no leaf".into()))).collect();
        for host in hosts {
            let oddity = Oddity::MissingAdapters { host: host.name.to_string(), has, peers_have, lacks: lacks.clone() };
            odd.push(Odd { oddity, ports: adapters_of(&host) });
        }
    }
    odd
}

pub fn misplaced(fabric: &Fabric) -> Vec<Odd> {
    let hosts = fabric.hosts();
    let mut odd = Vec::new();
    for unit in &hosts.units {
        // Devices are numbered as they are found, so a name means the same only on hosts that have all the same names.
        let mut by_devices = BTreeMap::<Vec<_>, Vec<&Host>>::new();
        for host in unit.hosts.iter().map(|&id| &hosts[id]).filter(|host| host.links.len() > 1) {
            let devices: Vec<_> = host.links.iter().map(|link| (&link.device, link.port.port)).collect();
            if devices.iter().all(|(device, _)| !device.raw().is_empty()) {
                by_devices.entry(devices).or_default().push(host);
            }
        }
        for alike in by_devices.values() {
            odd.extend(misplaced_among(fabric, alike));
        }
    }
    odd
}

/// The hosts have the same devices, in the same order.
fn misplaced_among(fabric: &Fabric, hosts: &[&Host]) -> Vec<Odd> {
    let cabling_of = |host: &Host| host.links.iter().map(HostLink::leaf).collect::<Vec<_>>();
    let Some(usual) = commonest(hosts.iter().map(|host| cabling_of(host))).filter(|usual| usual.is_majority()) else {
        return Vec::new();
    };
    let mut by_cabling = BTreeMap::<_, Vec<&Host>>::new();
    for &host in hosts {
        by_cabling.entry(cabling_of(host)).or_default().push(host);
    }
    let mut odd = Vec::new();
    for (cabling, hosts) in by_cabling {
        // Hosts overflow onto another leaf by design, but nobody plans for rails in another order.
        let has_the_usual_leaves = BTreeSet::from_iter(&cabling) == BTreeSet::from_iter(&usual.value);
        if hosts.len() < SEVERAL || has_the_usual_leaves {
            odd.extend(hosts.into_iter().flat_map(|host| astray(fabric, host, &usual.value)));
        }
    }
    odd
}

/// `usual` has the leaf on which its peers have each of the host's devices.
fn astray(fabric: &Fabric, host: &Host, usual: &[Option<Guid>]) -> Vec<Odd> {
    let links = host.links.iter().zip(usual).filter(|(link, _)| link.is_present);
    let placed = links.filter_map(|(link, &usual)| Some((link, link.switch_port?, usual?)));
    let mut wrong: Vec<_> = placed.filter(|(_, port, usual)| port.guid != *usual).collect();
    let mut odd = Vec::new();
    while !wrong.is_empty() {
        let (link, port, usual) = wrong.remove(0);
        let partner =
            wrong.iter().position(|&(_, other_port, its_usual)| other_port.guid == usual && its_usual == port.guid);
        let name = host.name.to_string();
        odd.push(match partner.map(|partner| wrong.remove(partner)) {
            Some((other, other_port, _)) => {
                let devices = [link.device_label(), other.device_label()];
                let ports = [fabric.label_id(port), fabric.label_id(other_port)];
                Odd {
                    oddity: Oddity::SwappedRails { host: name, devices, ports },
                    ports: link.ends().chain(other.ends()).collect(),
                }
            }
            None => {
                let oddity = Oddity::WrongLeaf {
                    host: name,
                    device: link.device_label(),
                    port: fabric.label_id(port),
                    peers_leaf: fabric.node_label_of(usual),
                };
                Odd { oddity, ports: link.ends().collect() }
            }
        });
    }
    odd
}
