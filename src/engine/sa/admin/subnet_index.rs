//! A published subnet, indexed for the SA: its end ports with their partitions, and its routes in compact form.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bounds::Capacity;
use super::pkey_set::PKeySet;
use crate::config::Config;
use crate::engine::driver::Driver;
use crate::engine::subnet::Subnet;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{DirectedRoute, Gid, Guid, Lid, PKey, PortNumber};
use crate::wire::sa::RateSet;

/// The packet lifetime on a fabric whose ports state none, or an endless one: about a second, as OpenSM's
/// `OSM_DEFAULT_SUBNET_TIMEOUT`.
const DEFAULT_LIFETIME: u8 = 18;

pub struct SubnetIndex {
    pub subnet: Arc<Subnet>,
    /// It makes the records that repeat the devices' attributes.
    pub driver: Driver,
    /// In the order of their LIDs.
    pub ports: Vec<EndPort>,
    /// Of packets, as an exponent of 4.096 µs.
    pub lifetime: u8,
    /// Without QoS the partitions' `sl` does not count: OpenSM's `partition_create` overrides it with 0, and a
    /// takeover must not move traffic to another VL.
    pub has_qos: bool,
    by_lid: Vec<Option<u32>>,
    by_guid: FxHashMap<Guid, u32>,
    switches: Vec<Switch>,
    /// By the partition's number, where it is not 0.
    service_levels: FxHashMap<u16, u8>,
}

/// A port that has a LID.
pub struct EndPort {
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub at: PortRef,
    pub pkeys: PKeySet,
    /// The rates that it may be told.
    pub known_rates: RateSet,
    /// How its packets enter the fabric.
    entry: Hop,
}

/// The least MTU and rate on the route between two ports, in each direction. None is no route.
pub struct RoundTrip {
    pub there: Option<Capacity>,
    pub back: Option<Capacity>,
}

struct Switch {
    table: Arc<[PortNumber]>,
    /// By port number.
    exits: Box<[Hop]>,
}

#[derive(Clone, Copy)]
struct Hop {
    to: Destination,
    capacity: Capacity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Nowhere,
    /// By its place among the switches.
    Switch(u32),
    /// By its base LID.
    EndPort(Lid),
}

impl EndPort {
    /// That of its own link.
    pub fn capacity(&self) -> Capacity {
        self.entry.capacity
    }
}

impl SubnetIndex {
    pub fn new(subnet: Arc<Subnet>, driver: Driver, config: &Config) -> Self {
        let fabric = &*subnet.fabric;
        let hops = Hops::new(fabric);
        let mut switches = Vec::new();
        for (id, switch) in fabric.switches() {
            let exits = switch.ports.iter().map(|port| hops.out_of_switch(PortRef::new(id, port.number))).collect();
            switches.push(Switch { table: subnet.routes.shared(switch.guid).unwrap_or_default(), exits });
        }

        let allowed_rates = RateSet::up_to(config.sa.max_rate);
        // Ports that have the same partitions share one list, which then stays in the cache.
        let mut pkey_sets = FxHashSet::default();
        let mut ports = Vec::new();
        for (at, port) in fabric.end_ports().filter(|(at, port)| fabric.port_at(port.lid) == Some(*at)) {
            let pkeys = PKeySet::of_table(port.pkeys.as_deref());
            let pkeys = pkey_sets.get(&pkeys).cloned().unwrap_or(pkeys);
            pkey_sets.insert(pkeys.clone());
            ports.push(EndPort {
                guid: port.guid,
                lid: port.lid,
                lmc: port.lmc,
                at,
                pkeys,
                known_rates: driver.known_path_rates(port).intersection(allowed_rates),
                entry: hops.entry_of(at),
            });
        }
        ports.sort_by_key(|port| port.lid);

        let mut by_lid = vec![None; fabric.top_lid().index() + 1];
        let mut by_guid = FxHashMap::default();
        for (index, port) in (0..).zip(&ports) {
            by_guid.insert(port.guid, index);
            for slot in by_lid.iter_mut().skip(port.lid.index()).take(1 << port.lmc) {
                *slot = Some(index);
            }
        }

        let has_qos = config.sm.qos.heeds_partition_sl();
        let mut service_levels = FxHashMap::default();
        if has_qos {
            let with_level = subnet.partitions.iter().filter(|partition| partition.sl != 0);
            service_levels.extend(with_level.map(|partition| (partition.pkey.base(), partition.sl)));
        }
        let lifetime = packet_lifetime(fabric);
        Self { subnet, driver, ports, lifetime, has_qos, by_lid, by_guid, switches, service_levels }
    }

    pub fn fabric(&self) -> &Fabric {
        &self.subnet.fabric
    }

    /// All that the snapshot has of an end port.
    pub fn details(&self, port: &EndPort) -> &Port {
        &self.fabric()[port.at]
    }

    /// The place in `ports` of the port that holds `lid`.
    pub fn position(&self, lid: Lid) -> Option<usize> {
        let index = (*self.by_lid.get(lid.index())?)?;
        Some(index as usize)
    }

    pub fn at_lid(&self, lid: Lid) -> Option<&EndPort> {
        self.position(lid).map(|index| &self.ports[index])
    }

    /// By a port's own GUID, not an alias.
    pub fn at_guid(&self, guid: Guid) -> Option<&EndPort> {
        self.by_guid.get(&guid).map(|&index| &self.ports[index as usize])
    }

    /// A port answers to the default prefix as well as to its subnet's.
    pub fn is_local(&self, gid: Gid) -> bool {
        gid.prefix() == Gid::DEFAULT_PREFIX || gid.prefix() == self.subnet.prefix
    }

    pub fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.subnet.prefix, guid)
    }

    pub fn service_level(&self, partition: PKey) -> u8 {
        self.service_levels.get(&partition.base()).copied().unwrap_or(0)
    }

    /// Follows the tables from `from` to `dlid`, which is one of the LIDs of `to`, and back to `slid`.
    pub fn walk(&self, from: &EndPort, slid: Lid, to: &EndPort, dlid: Lid) -> RoundTrip {
        if from.lid == to.lid {
            return RoundTrip { there: Some(from.capacity()), back: Some(from.capacity()) };
        }
        // Each step waits for memory, so the two walks go side by side.
        let mut there = from.entry;
        let mut back = to.entry;
        for _ in 0..=DirectedRoute::MAX_HOPS {
            let moved_there = self.step(&mut there, dlid);
            let moved_back = self.step(&mut back, slid);
            if !moved_there && !moved_back {
                break;
            }
        }
        let arrived = |walk: Hop, goal: &EndPort| (walk.to == Destination::EndPort(goal.lid)).then_some(walk.capacity);
        RoundTrip { there: arrived(there, to), back: arrived(back, from) }
    }

    /// Crosses one switch. Returns false if the walk had ended.
    #[inline]
    fn step(&self, walk: &mut Hop, lid: Lid) -> bool {
        let Destination::Switch(number) = walk.to else { return false };
        let switch = &self.switches[number as usize];
        match switch.table.get(lid.index()).and_then(|&port| switch.exits.get(usize::from(port))) {
            Some(exit) => *walk = Hop { to: exit.to, capacity: walk.capacity.least(exit.capacity) },
            None => walk.to = Destination::Nowhere,
        }
        true
    }
}

/// Works out where each port leads.
struct Hops<'a> {
    fabric: &'a Fabric,
    /// By node: a switch's place among the switches.
    switch_numbers: Vec<Option<u32>>,
}

impl<'a> Hops<'a> {
    fn new(fabric: &'a Fabric) -> Self {
        let mut switch_numbers = vec![None; fabric.nodes().len()];
        for (number, (id, _)) in (0..).zip(fabric.switches()) {
            switch_numbers[id.index()] = Some(number);
        }
        Self { fabric, switch_numbers }
    }

    fn out_of_switch(&self, at: PortRef) -> Hop {
        if at.number != 0 {
            return self.across_cable(at);
        }
        let port = &self.fabric[at];
        Hop { to: Destination::EndPort(port.lid), capacity: Capacity::of_port(port) }
    }

    fn entry_of(&self, end_port: PortRef) -> Hop {
        if end_port.number != 0 {
            return self.across_cable(end_port);
        }
        Hop { to: self.destination(end_port), capacity: Capacity::of_port(&self.fabric[end_port]) }
    }

    fn across_cable(&self, at: PortRef) -> Hop {
        let port = &self.fabric[at];
        let capacity = Capacity::of_port(port);
        match port.peer {
            Some(peer) if port.is_active() => {
                Hop { to: self.destination(peer), capacity: capacity.least(Capacity::of_port(&self.fabric[peer])) }
            }
            _ => Hop { to: Destination::Nowhere, capacity },
        }
    }

    fn destination(&self, at: PortRef) -> Destination {
        match self.switch_numbers[at.node.index()] {
            Some(number) => Destination::Switch(number),
            None => Destination::EndPort(self.fabric[at].lid),
        }
    }
}

/// The SubnetTimeout of our own port.
fn packet_lifetime(fabric: &Fabric) -> u8 {
    if fabric.is_empty() {
        return DEFAULT_LIFETIME;
    }
    match fabric[fabric.local].setup.subnet_timeout {
        timeout @ 1..31 => timeout,
        _ => DEFAULT_LIFETIME,
    }
}
