//! Puts adapters into machines: by the host that their names give, and else by their system image GUID.

use rustc_hash::{FxHashMap, FxHashSet};

use super::host::{Host, HostLink};
use crate::model::fabric::lost::LostCable;
use crate::model::fabric::node::Node;
use crate::types::description::{family, host_and_device};
use crate::types::name::natural_order;
use crate::types::{Guid, Name, NodeType, PortId};

/// A link, with what tells whose it is.
struct Candidate<'a> {
    link: HostLink,
    host: Option<&'a str>,
    system_guid: Guid,
    is_forgotten: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Machine<'a> {
    Named(&'a str),
    /// One of several with this name, as after they were all installed from one image.
    Namesake(&'a str, Guid),
    Unnamed(Guid),
}

pub fn group(nodes: &[&Node], lost: &[LostCable]) -> Vec<Host> {
    let mut candidates = present_links(nodes);
    let namesakes = names_of_several_machines(&candidates);
    candidates.extend(lost_links(&candidates, lost));
    let names = names_by_system_guid(&candidates);

    let mut hosts = FxHashMap::<Machine, Host>::default();
    for Candidate { link, host, system_guid, is_forgotten } in candidates {
        let machine = match host.or_else(|| *names.get(&system_guid)?) {
            Some(name) if namesakes.contains(name) => Machine::Namesake(name, system_guid),
            Some(name) => Machine::Named(name),
            None => Machine::Unnamed(system_guid),
        };
        let host = hosts.entry(machine).or_insert_with(|| without_links(machine));
        if is_forgotten {
            host.forgotten += 1;
        } else {
            host.links.push(link);
        }
    }

    let mut hosts: Vec<Host> = hosts.into_values().filter(|host| !host.links.is_empty()).collect();
    for host in &mut hosts {
        host.links.shrink_to_fit();
        host.links.sort_by(|a, b| natural_order(a.device.raw(), b.device.raw()).then(a.port.cmp(&b.port)));
    }
    hosts.sort_by(|a, b| {
        let by_name = || if a.is_named() { natural_order(a.name.raw(), b.name.raw()) } else { a.name.cmp(&b.name) };
        b.is_named().cmp(&a.is_named()).then_with(by_name).then(a.links[0].port.cmp(&b.links[0].port))
    });
    hosts
}

fn without_links(machine: Machine) -> Host {
    let (name, family) = match machine {
        Machine::Named(name) | Machine::Namesake(name, _) => (name.into(), Some(family(name).into())),
        Machine::Unnamed(guid) => (guid.to_string().into(), None),
    };
    Host { name, family, links: Vec::new(), unit: None, forgotten: 0 }
}

fn candidate<'a>(port: PortId, name: &'a Name, description: &Name, system_guid: Guid) -> Candidate<'a> {
    let parts = host_and_device(name.raw());
    // A name map may give only the host, and the description still tells the device.
    let devices = [parts, host_and_device(description.raw())].into_iter().flatten();
    let device = devices.map(|(_, device)| device).find(|device| !device.is_empty()).unwrap_or_default();
    Candidate {
        link: HostLink {
            port,
            name: name.clone(),
            device: device.into(),
            switch_port: None,
            is_present: false,
            is_active: false,
            rail: None,
        },
        host: parts.map(|(host, _)| host),
        system_guid: if system_guid == Guid(0) { port.guid } else { system_guid },
        is_forgotten: false,
    }
}

fn present_links<'a>(nodes: &[&'a Node]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for node in nodes.iter().filter(|node| node.is_adapter()) {
        for port in node.real_ports() {
            let Some(peer) = port.peer else { continue };
            let id = PortId { guid: node.guid, port: port.number };
            let far = nodes[peer.node.index()];
            let found = candidates.push_mut(candidate(id, &node.name, &node.description, node.system_guid));
            found.link.switch_port = far.is_switch().then_some(PortId { guid: far.guid, port: peer.number });
            found.link.is_present = true;
            found.link.is_active = port.is_active();
        }
    }
    candidates
}

/// Less the links of adapters in whose place their host now has another.
fn lost_links<'a>(present: &[Candidate<'a>], lost: &'a [LostCable]) -> Vec<Candidate<'a>> {
    if lost.is_empty() {
        return Vec::new();
    }
    let devices: FxHashMap<_, Guid> =
        present.iter().filter_map(|it| Some(((it.host?, it.link.device.raw()), it.link.port.guid))).collect();
    let mut candidates = Vec::new();
    for cable in lost {
        for (end, far) in cable.both_ways().into_iter().filter(|(end, _)| end.kind == NodeType::CA) {
            let mut found = candidate(end.port, &end.name, &end.name, end.system_guid);
            found.link.switch_port = far.is_switch().then_some(far.port);
            found.is_forgotten = cable.forgotten;
            let device = found.link.device.raw();
            let successor = found.host.and_then(|host| devices.get(&(host, device)));
            if device.is_empty() || successor.is_none_or(|&guid| guid == end.port.guid) {
                candidates.push(found);
            }
        }
    }
    candidates
}

/// No machine has two adapters of one name.
fn names_of_several_machines<'a>(candidates: &[Candidate<'a>]) -> FxHashSet<&'a str> {
    let mut devices = FxHashMap::default();
    let mut names = FxHashSet::default();
    for candidate in candidates.iter().filter(|candidate| !candidate.link.device.raw().is_empty()) {
        if let Some(host) = candidate.host
            && *devices.entry((host, &candidate.link.device)).or_insert(candidate.system_guid) != candidate.system_guid
        {
            names.insert(host);
        }
    }
    names
}

/// None for a GUID that several hosts claim, as some vendors' adapters all do.
fn names_by_system_guid<'a>(candidates: &[Candidate<'a>]) -> FxHashMap<Guid, Option<&'a str>> {
    let mut names = FxHashMap::default();
    for candidate in candidates.iter().filter(|candidate| candidate.host.is_some()) {
        let name = names.entry(candidate.system_guid).or_insert(candidate.host);
        if *name != candidate.host {
            *name = None;
        }
    }
    names
}
