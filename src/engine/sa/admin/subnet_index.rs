//! A published subnet, indexed for the SA: its end ports with their partitions, and the routes between them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bounds::Capacity;
use super::pkey_set::PKeySet;
use super::route_summaries::RouteSummaries;
use super::route_walk::{Hop, Leg, RouteWalker};
use crate::config::Config;
use crate::engine::driver::Driver;
use crate::engine::subnet::Subnet;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Gid, Guid, Lid, PKey};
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
    walker: RouteWalker,
    summaries: RouteSummaries,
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
#[derive(Debug, PartialEq, Eq)]
pub struct RoundTrip {
    pub there: Option<Capacity>,
    pub back: Option<Capacity>,
}

impl EndPort {
    /// That of its own link.
    pub fn capacity(&self) -> Capacity {
        self.entry.capacity
    }

    /// `dlid` is one of the LIDs of `to`.
    #[inline]
    fn leg_to(&self, to: &Self, dlid: Lid) -> Leg {
        Leg { entry: self.entry, dlid, goal: to.lid, last_switch: to.entry.to }
    }
}

impl SubnetIndex {
    pub fn new(subnet: Arc<Subnet>, driver: Driver, config: &Config) -> Self {
        let fabric = &*subnet.fabric;
        let walker = RouteWalker::new(subnet.clone());
        let allowed_rates = RateSet::up_to(config.sa.max_rate);
        // Ports that have the same partitions share one list, which then stays in the cache.
        let mut pkey_sets = FxHashMap::default();
        let mut ports = Vec::with_capacity(fabric.nodes().len());
        for (at, port) in fabric.end_ports().filter(|(at, port)| fabric.port_at(port.lid) == Some(*at)) {
            let table = port.pkeys.as_deref();
            let pkeys = pkey_sets.entry(table).or_insert_with(|| PKeySet::of_table(table)).clone();
            ports.push(EndPort {
                guid: port.guid,
                lid: port.lid,
                lmc: port.lmc,
                at,
                pkeys,
                known_rates: driver.known_path_rates(port).intersection(allowed_rates),
                entry: walker.entry_of(at),
            });
        }
        ports.sort_by_key(|port| port.lid);

        let mut by_lid = vec![None; fabric.top_lid().index() + 1];
        let mut by_guid = FxHashMap::with_capacity_and_hasher(ports.len(), Default::default());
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
        let summaries = RouteSummaries::new(fabric.top_lid());
        Self { subnet, driver, ports, lifetime, has_qos, by_lid, by_guid, walker, summaries, service_levels }
    }

    pub fn fabric(&self) -> &Fabric {
        &self.subnet.fabric
    }

    /// All that the snapshot has of an end port.
    pub fn details(&self, port: &EndPort) -> &Port {
        &self.fabric()[port.at]
    }

    /// The place in `ports` of the port that holds `lid`.
    #[inline]
    pub fn position(&self, lid: Lid) -> Option<usize> {
        let index = (*self.by_lid.get(lid.index())?)?;
        Some(index as usize)
    }

    #[inline]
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

    #[inline]
    pub fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.subnet.prefix, guid)
    }

    #[inline]
    pub fn service_level(&self, partition: PKey) -> u8 {
        self.service_levels.get(&partition.base()).copied().unwrap_or(0)
    }

    /// From `from` to `dlid`, which is one of the LIDs of `to`, and back to `slid`.
    #[inline]
    pub fn round_trip(&self, from: &EndPort, slid: Lid, to: &EndPort, dlid: Lid) -> RoundTrip {
        self.look_up(from, slid, to, dlid).unwrap_or_else(|| self.walk(from, slid, to, dlid))
    }

    /// The round trip by the summaries of the routes. None if they cannot tell.
    #[inline]
    pub fn look_up(&self, from: &EndPort, slid: Lid, to: &EndPort, dlid: Lid) -> Option<RoundTrip> {
        let there = self.summaries.capacity(&self.walker, from.leg_to(to, dlid));
        let back = self.summaries.capacity(&self.walker, to.leg_to(from, slid));
        (there.is_some() && back.is_some()).then_some(RoundTrip { there, back })
    }

    /// The round trip by following the tables.
    pub fn walk(&self, from: &EndPort, slid: Lid, to: &EndPort, dlid: Lid) -> RoundTrip {
        if from.lid == to.lid {
            return RoundTrip { there: Some(from.capacity()), back: Some(from.capacity()) };
        }
        let [there, back] = self.walker.walk(from.leg_to(to, dlid), to.leg_to(from, slid));
        RoundTrip { there, back }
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
