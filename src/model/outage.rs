//! Switches that are gone, with all that went with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use petgraph::unionfind::UnionFind;
use serde::{Deserialize, Serialize};

use super::fabric::{Fabric, KnownEnd};
use super::units::counted;
use crate::types::{Guid, PortId, hostlist, time};

/// Switches that were cabled to each other and are all gone. A field that is text is a folded list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub switches: String,
    pub switch_count: usize,
    pub last_up: SystemTime,
    /// The links that led there from the rest of the fabric.
    pub links: usize,
    /// The hosts that have no other link.
    pub cut_off: HostSet,
    /// Those that have.
    pub weakened: HostSet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostSet {
    pub names: String,
    pub count: usize,
}

impl HostSet {
    fn of(names: BTreeSet<String>) -> Self {
        Self { count: names.len(), names: hostlist::fold(names) }
    }
}

/// Each with its ports: port 0 of each switch, then the far ends of their cables.
pub fn outages(fabric: &Fabric) -> Vec<(Outage, Vec<PortId>)> {
    let is_gone_switch = |end: &KnownEnd| end.is_switch() && fabric.node_id(end.port.guid).is_none();
    let mut cables = BTreeMap::<Guid, Vec<_>>::new();
    for cable in fabric.missing_cables() {
        for (near, far) in cable.both_ways().into_iter().filter(|(near, _)| is_gone_switch(near)) {
            cables.entry(near.port.guid).or_default().push((near, far, cable.last_up));
        }
    }
    let places: BTreeMap<Guid, usize> = cables.keys().copied().zip(0..).collect();
    let mut joined = UnionFind::new(places.len());
    for (near, far, _) in cables.values().flatten() {
        if let Some(&far) = places.get(&far.port.guid) {
            joined.union(places[&near.port.guid], far);
        }
    }
    let mut groups = BTreeMap::<usize, Vec<_>>::new();
    for (switch, cables) in cables {
        groups.entry(joined.find(places[&switch])).or_default().extend(cables);
    }
    groups.values().filter_map(|cables| outage(fabric, cables)).collect()
}

/// Takes each cable with its gone switch's end first.
fn outage(fabric: &Fabric, cables: &[(&KnownEnd, &KnownEnd, SystemTime)]) -> Option<(Outage, Vec<PortId>)> {
    let border: Vec<_> =
        cables.iter().filter(|(_, far, _)| far.is_switch() && fabric.find(far.port).is_some()).collect();
    // Behind a link that is still up the switch is silent, which is another finding.
    if border.iter().filter_map(|(_, far, _)| fabric.find(far.port)).any(|at| fabric[at].is_up()) {
        return None;
    }
    let mut cut_off = BTreeSet::new();
    let mut weakened = BTreeSet::new();
    for host in cables.iter().filter_map(|(_, far, _)| fabric.hosts().of_adapter(far.port.guid)) {
        let hosts = if host.is_present() { &mut weakened } else { &mut cut_off };
        hosts.insert(host.name.to_string());
    }
    let is_drained = |end: &KnownEnd| fabric.find(end.port).is_some_and(|at| fabric[at].drain.is_some());
    let is_taken_out = !border.is_empty()
        && border.iter().all(|(near, far, _)| near.is_disabled || far.is_disabled || is_drained(far));
    if is_taken_out && cut_off.is_empty() && weakened.is_empty() {
        return None;
    }

    let switches: BTreeMap<Guid, String> =
        cables.iter().map(|(near, ..)| (near.port.guid, near.node_label())).collect();
    let mut ports: Vec<PortId> = switches.keys().map(|&guid| PortId { guid, port: 0 }).collect();
    ports.extend(border.iter().map(|(_, far, _)| far.port));
    ports.extend(cables.iter().filter(|(_, far, _)| !far.is_switch()).map(|(_, far, _)| far.port));
    let outage = Outage {
        switch_count: switches.len(),
        switches: hostlist::fold(switches.values()),
        last_up: cables.iter().map(|&(.., last_up)| last_up).max()?,
        links: border.len(),
        cut_off: HostSet::of(cut_off),
        weakened: HostSet::of(weakened),
    };
    Some((outage, ports))
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { switches, switch_count, last_up, links, cut_off, weakened } = self;
        match switch_count {
            1 => write!(f, "{switches} is gone")?,
            _ => write!(f, "{switch_count} switches are gone ({switches})")?,
        }
        if cut_off.count > 0 {
            write!(f, ", which cuts off {}: {}", counted(cut_off.count, "host"), cut_off.names)?;
        }
        if weakened.count > 0 {
            write!(f, ", and with it adapters of {}: {}", counted(weakened.count, "host"), weakened.names)?;
        }
        write!(f, "; {} down, last up {}", counted(*links, "link"), time::stamp(*last_up))
    }
}
