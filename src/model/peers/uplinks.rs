//! Switches with fewer uplinks than their peers, or with theirs spread unevenly over the tier above.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::oddity::{Odd, Oddity, Oversubscription};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::model::majority::{commonest, median};
use crate::types::{Guid, Name, PortId, PortNumber, hostlist};

/// With fewer switches of one purpose than this, they are compared with all of their model instead.
const FEWEST_PEERS: usize = 3;

/// How a switch is cabled.
struct Cabling {
    node: NodeId,
    /// Each with the switch that it leads, or led, to.
    uplinks: BTreeMap<PortNumber, Guid>,
    downlinks: usize,
    bits_up: u64,
    bits_down: u64,
    /// The commonest family of the hosts below it, which tells a leaf for storage from one for compute.
    purpose: Option<Name>,
}

/// What is usual among some switches.
struct Norm<'a> {
    uplinks: usize,
    downlinks: usize,
    /// Those that have that many uplinks.
    complete: Vec<&'a Cabling>,
    /// How many switches have each number of uplinks.
    census: BTreeMap<usize, usize>,
    spread: Option<Vec<usize>>,
}

pub fn compare(fabric: &Fabric) -> Vec<Odd> {
    let mut models = BTreeMap::<_, Vec<Cabling>>::new();
    for cabling in survey(fabric) {
        let node = &fabric[cabling.node];
        models.entry((node.tier, node.device_id, node.port_count())).or_default().push(cabling);
    }
    let mut odd = Vec::new();
    for switches in models.values() {
        let of_all = Norm::of(switches.iter().collect());
        let mut by_purpose = BTreeMap::<_, Vec<&Cabling>>::new();
        for switch in switches {
            by_purpose.entry(&switch.purpose).or_default().push(switch);
        }
        for alike in by_purpose.into_values() {
            let own_norm = if alike.len() >= FEWEST_PEERS { Norm::of(alike.clone()) } else { None };
            let Some(norm) = own_norm.as_ref().or(of_all.as_ref()) else { continue };
            odd.extend(alike.into_iter().filter_map(|switch| judge(fabric, switch, norm)));
        }
    }
    odd
}

/// Less the switches of a mesh, and those with a port that could not be seen past.
fn survey(fabric: &Fabric) -> Vec<Cabling> {
    let mut lost = FxHashMap::<Guid, Vec<_>>::default();
    for (near, far) in fabric.lost_cables.iter().flat_map(|cable| cable.both_ways()) {
        lost.entry(near.port.guid).or_default().push((near.port.port, far));
    }
    let unexplored: BTreeSet<Guid> = fabric.gaps.iter().map(|gap| gap.port.guid).collect();
    let mut switches: Vec<_> = fabric.switches().collect();
    switches.sort_by_key(|(_, node)| node.tier);

    let mut purposes = FxHashMap::<NodeId, Option<Name>>::default();
    let mut surveyed = Vec::new();
    for (id, node) in switches {
        let mut cabling =
            Cabling { node: id, uplinks: BTreeMap::new(), downlinks: 0, bits_up: 0, bits_down: 0, purpose: None };
        let mut sideways = 0;
        let mut families = Vec::new();
        for port in &node.ports {
            let Some(peer) = port.peer.filter(|peer| !fabric[peer.node].internal) else { continue };
            let far = &fabric[peer.node];
            let bits = port.rate.and_then(|rate| rate.bits_per_second()).unwrap_or(0);
            if far.tier > node.tier {
                cabling.uplinks.insert(port.number, far.guid);
                cabling.bits_up += bits;
            } else if far.tier == node.tier {
                sideways += 1;
            } else {
                cabling.downlinks += 1;
                cabling.bits_down += bits;
                let of_host = || fabric.hosts().of_adapter(far.guid)?.family.clone();
                families.extend(purposes.get(&peer.node).cloned().unwrap_or_else(of_host));
            }
        }
        for &(number, far) in lost.get(&node.guid).into_iter().flatten() {
            // A switch that is gone has no tier. Counting it as above can only hide a shortfall, never invent one.
            let is_above = fabric.node_id(far.port.guid).is_none_or(|far| fabric[far].tier > node.tier);
            if far.is_switch() && is_above {
                cabling.uplinks.insert(number, far.port.guid);
            } else {
                cabling.downlinks += 1;
            }
        }
        cabling.purpose = commonest(families).map(|family| family.value);
        purposes.insert(id, cabling.purpose.clone());
        if sideways < cabling.uplinks.len() && !unexplored.contains(&node.guid) {
            surveyed.push(cabling);
        }
    }
    surveyed
}

impl<'a> Norm<'a> {
    fn of(switches: Vec<&'a Cabling>) -> Option<Self> {
        let counts = switches.iter().map(|switch| switch.uplinks.len());
        let uplinks = commonest(counts.clone())?.value.max(median(counts.clone())?);
        let mut census = BTreeMap::new();
        for count in counts {
            *census.entry(count).or_default() += 1;
        }
        let complete: Vec<&Cabling> = switches.into_iter().filter(|switch| switch.uplinks.len() == uplinks).collect();
        let downlinks = median(complete.iter().map(|switch| switch.downlinks))?;
        let spread = commonest(complete.iter().map(|switch| switch.spread())).filter(|spread| spread.is_majority());
        (complete.len() >= 2).then(|| Self { uplinks, downlinks, complete, census, spread: spread.map(|it| it.value) })
    }

    fn shares_purpose_with(&self, switch: &Cabling) -> bool {
        self.complete.iter().any(|peer| peer.purpose == switch.purpose)
    }

    /// Whether far fewer uplinks than usual are more likely a design than a fault.
    fn excuses(&self, switch: &Cabling) -> bool {
        let uplinks = switch.uplinks.len();
        let nearly_complete = uplinks * 4 >= self.uplinks * 3;
        let is_small = switch.downlinks * 2 <= self.downlinks;
        let is_in_proportion = switch.downlinks * self.uplinks <= self.downlinks * uplinks;
        let is_second_design =
            self.census.get(&uplinks).is_some_and(|&alike| alike >= FEWEST_PEERS && alike * 4 >= self.complete.len());
        !nearly_complete && (is_small || is_in_proportion || is_second_design || !self.shares_purpose_with(switch))
    }
}

impl Cabling {
    fn cables_by_switch(&self) -> BTreeMap<Guid, usize> {
        let mut cables = BTreeMap::new();
        for &switch in self.uplinks.values() {
            *cables.entry(switch).or_default() += 1;
        }
        cables
    }

    /// The cables to each switch above, most first.
    fn spread(&self) -> Vec<usize> {
        let mut spread = Vec::from_iter(self.cables_by_switch().into_values());
        spread.sort_by_key(|&cables| Reverse(cables));
        spread
    }
}

fn judge(fabric: &Fabric, switch: &Cabling, norm: &Norm) -> Option<Odd> {
    let whole = fabric.id(PortRef::new(switch.node, 0));
    if switch.uplinks.len() < norm.uplinks {
        return (!norm.excuses(switch)).then(|| shortfall(fabric, switch, norm));
    }
    let has = switch.spread();
    let peers_have = norm.spread.clone()?;
    // An even spread over fewer switches is a design of its own, unless one of them carries more than a quarter.
    let leans_on_one = has.first().is_some_and(|most| most * 4 > switch.uplinks.len());
    let is_lopsided = has.first() != has.last() || (leans_on_one && norm.shares_purpose_with(switch));
    if switch.uplinks.len() > norm.uplinks || has.first() <= peers_have.first() || !is_lopsided {
        return None;
    }
    let most_to = commonest(switch.uplinks.values())?.value;
    let oddity = Oddity::UnevenCabling {
        switch: fabric.node_label(switch.node),
        has,
        peers_have,
        most_to: fabric.node_label_of(*most_to),
    };
    Some(Odd { oddity, ports: vec![whole] })
}

fn shortfall(fabric: &Fabric, switch: &Cabling, norm: &Norm) -> Odd {
    let node = &fabric[switch.node];
    let own = switch.cables_by_switch();
    let shares_a_switch = |peer: &&Cabling| peer.uplinks.values().any(|above| own.contains_key(above));
    let neighbours: Vec<&Cabling> = norm.complete.iter().copied().filter(shares_a_switch).collect();
    let is_usual = |count: usize| count * 2 > neighbours.len();

    let mut cables_of_peers = BTreeMap::<Guid, Vec<usize>>::new();
    for (above, cables) in neighbours.iter().flat_map(|peer| peer.cables_by_switch()) {
        cables_of_peers.entry(above).or_default().push(cables);
    }
    cables_of_peers.retain(|above, cables| is_usual(cables.len()) && median(cables.iter()) > own.get(above));

    let is_uplink_of_peers =
        |number| is_usual(neighbours.iter().filter(|peer| peer.uplinks.contains_key(&number)).count());
    let idle = node.ports.iter().filter(|port| !port.is_up() && !switch.uplinks.contains_key(&port.number));
    let idle: Vec<PortNumber> = idle.map(|port| port.number).filter(|&number| is_uplink_of_peers(number)).collect();
    let idle_label = |&number: &PortNumber| match fabric.faceplate(PortRef::new(switch.node, number)) {
        Some(label) => format!("{number} ({label})"),
        None => number.to_string(),
    };

    let has = switch.uplinks.len();
    let now = switch.bits_down as f64 / switch.bits_up as f64;
    let oddity = Oddity::FewUplinks {
        switch: fabric.node_label(switch.node),
        has,
        peers_have: norm.uplinks,
        cost: now.is_normal().then(|| Oversubscription { now, complete: now * has as f64 / norm.uplinks as f64 }),
        short_to: hostlist::fold(cables_of_peers.into_keys().map(|above| fabric.node_label_of(above))),
        idle_ports: idle.iter().map(idle_label).collect(),
    };
    let ports = [0].into_iter().chain(idle).map(|port| PortId { guid: node.guid, port }).collect();
    Odd { oddity, ports }
}
