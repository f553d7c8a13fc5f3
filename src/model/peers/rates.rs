//! Links that are slower than the others of their kind. A dump does not say what a port can do, and a wrong cable or
//! setting makes a port say less, so this finds what comparing a link with its own ends cannot.

use rustc_hash::{FxHashMap, FxHashSet};

use super::oddity::{Odd, Oddity};
use crate::model::fabric::{Fabric, PortRef};
use crate::model::hosts::Rail;
use crate::model::majority::commonest;
use crate::types::{Name, Rate};

/// Links of one kind should run at one rate. `models` are the device ids of the lower and the upper end.
#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Trunk {
        tiers: [u8; 2],
        models: [u16; 2],
    },
    /// Adapters that tell no name share the family None.
    Host {
        family: Option<&'a Name>,
        role: Role<'a>,
        models: [u16; 2],
    },
}

/// A host may have slower adapters for storage than for its jobs.
#[derive(PartialEq, Eq, Hash)]
enum Role<'a> {
    Only,
    Rail(Rail),
    Device(&'a Name),
}

struct Link {
    /// The end on a switch, or on the lower of two.
    near: PortRef,
    far: PortRef,
    rate: Rate,
    bits: u64,
}

pub fn slow_links(fabric: &Fabric) -> Vec<Odd> {
    let mut kinds = FxHashMap::<Kind, Vec<Link>>::default();
    for cable in fabric.cables() {
        let mut ends = [cable.a, cable.b];
        ends.sort_by_key(|end| (!fabric[end.node].is_switch(), fabric[end.node].tier));
        let [near, far] = ends;
        if let Some(rate) = fabric[near].rate
            && let Some(bits) = rate.bits_per_second()
            && let Some(kind) = kind_of(fabric, near, far)
        {
            kinds.entry(kind).or_default().push(Link { near, far, rate, bits });
        }
    }
    let mut odd: Vec<Odd> = kinds.values().flat_map(|links| slow_among(fabric, links)).collect();
    odd.sort_by_key(|odd| odd.ports[0]);
    odd
}

fn kind_of(fabric: &Fabric, near: PortRef, far: PortRef) -> Option<Kind<'_>> {
    let switch = &fabric[near.node];
    let other = &fabric[far.node];
    let models = [switch.device_id, other.device_id];
    if other.is_switch() {
        return Some(Kind::Trunk { tiers: [switch.tier, other.tier], models });
    }
    let host = fabric.hosts().of_adapter(other.guid)?;
    let link = host.links.iter().find(|link| link.port == fabric.id(far))?;
    let role = match link.rail {
        Some(rail) => Role::Rail(rail),
        None if host.links.len() == 1 => Role::Only,
        None => Role::Device(&link.device),
    };
    Some(Kind::Host { family: host.family.as_ref(), role, models })
}

fn slow_among(fabric: &Fabric, links: &[Link]) -> Vec<Odd> {
    let Some(usual) = commonest(links.iter().map(|link| link.bits)).filter(|usual| usual.is_rule()) else {
        return Vec::new();
    };
    let at_usual = links.iter().filter(|link| link.bits == usual.value);
    let Some(peers_rate) = at_usual.clone().next().map(|link| link.rate) else { return Vec::new() };
    // A switch on which all these links are slow is of an older generation.
    let capable: FxHashSet<_> = at_usual.map(|link| link.near.node).collect();
    let slow = links.iter().filter(|link| link.bits < usual.value && capable.contains(&link.near.node));
    let odd = |link: &Link| Odd {
        oddity: Oddity::SlowLink {
            link: fabric.cable_label(link.near),
            rate: link.rate,
            peers_rate,
            peers: usual.count,
        },
        ports: vec![fabric.id(link.near), fabric.id(link.far)],
    };
    slow.map(odd).collect()
}
