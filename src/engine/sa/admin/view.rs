//! A published subnet, indexed for the SA: its end ports with their partitions, and its routes in compact form.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bounds::Grade;
use crate::engine::subnet::Subnet;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, Gid, Guid, Lid, PKey, PortNumber};

/// The packet lifetime on a fabric whose ports state none, or the largest: about a second, as in OpenSM.
const LIFETIME: u8 = 18;

pub struct View {
    pub subnet: Arc<Subnet>,
    /// In the order of their LIDs.
    pub ends: Vec<End>,
    pub lifetime: u8,
    by_lid: Vec<Option<u32>>,
    by_guid: FxHashMap<Guid, u32>,
    switches: Vec<Switch>,
    /// The service level of each partition that has another than 0.
    levels: FxHashMap<u16, u8>,
}

/// A port that has a LID.
pub struct End {
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub at: PortRef,
    pub keys: Keys,
    /// How its packets enter the fabric.
    entry: Hop,
}

/// A port's partitions, in the order of their numbers. Ports that have the same ones share the list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys(Arc<[PKey]>);

struct Switch {
    table: Arc<[PortNumber]>,
    exits: Box<[Hop]>,
}

#[derive(Clone, Copy)]
struct Hop {
    to: Place,
    grade: Grade,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Nowhere,
    Switch(u32),
    /// By its base LID.
    End(Lid),
}

impl Keys {
    pub fn only(key: PKey) -> Self {
        Self([key].into())
    }

    pub fn get(&self, partition: PKey) -> Option<PKey> {
        self.0.binary_search_by_key(&partition.base(), |key| key.base()).ok().map(|i| self.0[i])
    }

    pub fn iter(&self) -> impl Iterator<Item = PKey> {
        self.0.iter().copied()
    }

    /// Whether their holders may talk.
    pub fn admit(&self, other: &Self) -> bool {
        self.iter().any(|key| other.get(key).is_some_and(|theirs| key.admits(theirs)))
    }
}

impl End {
    pub fn grade(&self) -> Grade {
        self.entry.grade
    }
}

impl View {
    pub fn new(subnet: Arc<Subnet>) -> Self {
        let fabric = &*subnet.fabric;
        let mut numbers = vec![0; fabric.nodes().len()];
        (0..).zip(fabric.switches()).for_each(|(number, (id, _))| numbers[id.index()] = number);
        let place = |at: PortRef| match fabric[at.node].is_switch() {
            true => Place::Switch(numbers[at.node.index()]),
            false => Place::End(fabric[at].lid),
        };
        let across = |at: PortRef| match fabric[at].peer.filter(|_| fabric[at].is_active()) {
            Some(peer) => Hop { to: place(peer), grade: Grade::of(&fabric[at]).least(Grade::of(&fabric[peer])) },
            None => Hop { to: Place::Nowhere, grade: Grade::of(&fabric[at]) },
        };
        let inside = |at: PortRef, to| Hop { to, grade: Grade::of(&fabric[at]) };

        let switches = fabric.switches().map(|(id, switch)| {
            let ports = switch.ports.iter().map(|port| PortRef::new(id, port.number));
            let exit = |at: PortRef| if at.number == 0 { inside(at, Place::End(fabric[at].lid)) } else { across(at) };
            Switch { table: subnet.routes.shared(switch.guid).unwrap_or_default(), exits: ports.map(exit).collect() }
        });
        let mut lists = FxHashMap::default();
        let addressed = fabric.end_ports().filter(|(at, port)| fabric.port_at(port.lid) == Some(*at));
        let ends = addressed.map(|(at, port)| End {
            guid: port.guid,
            lid: port.lid,
            lmc: port.lmc,
            at,
            keys: lists.entry(key_list(port.pkeys.as_deref())).or_insert_with_key(|keys| Keys(keys[..].into())).clone(),
            entry: if at.number == 0 { inside(at, place(at)) } else { across(at) },
        });
        let mut ends: Vec<End> = ends.collect();
        ends.sort_by_key(|end| end.lid);

        let mut by_lid = vec![None; fabric.top_lid().index() + 1];
        for (index, end) in (0..).zip(&ends) {
            by_lid.iter_mut().skip(end.lid.index()).take(1 << end.lmc).for_each(|slot| *slot = Some(index));
        }
        let levels = subnet.partitions.iter().filter(|partition| partition.sl != 0);
        let timeout = (!fabric.is_empty()).then(|| fabric[fabric.local].info.subnet_timeout);
        Self {
            by_guid: ends.iter().map(|end| end.guid).zip(0..).collect(),
            levels: levels.map(|partition| (partition.pkey.base(), partition.sl)).collect(),
            lifetime: timeout.filter(|timeout| (1..31).contains(timeout)).unwrap_or(LIFETIME),
            switches: switches.collect(),
            by_lid,
            ends,
            subnet,
        }
    }

    pub fn fabric(&self) -> &Fabric {
        &self.subnet.fabric
    }

    /// The place in `ends` of the port that holds `lid`.
    pub fn index(&self, lid: Lid) -> Option<usize> {
        Some((*self.by_lid.get(lid.index())?)? as usize)
    }

    pub fn at_lid(&self, lid: Lid) -> Option<&End> {
        self.index(lid).map(|index| &self.ends[index])
    }

    pub fn at_guid(&self, guid: Guid) -> Option<&End> {
        self.by_guid.get(&guid).map(|&index| &self.ends[index as usize])
    }

    pub fn at_gid(&self, gid: Gid) -> Option<&End> {
        self.at_guid(gid.guid()).filter(|_| self.is_local(gid))
    }

    /// A port answers to the default prefix as well as to its subnet's.
    pub fn is_local(&self, gid: Gid) -> bool {
        [Gid::DEFAULT_PREFIX, self.subnet.prefix].contains(&gid.prefix())
    }

    pub fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.subnet.prefix, guid)
    }

    pub fn service_level(&self, partition: PKey) -> u8 {
        self.levels.get(&partition.base()).copied().unwrap_or(0)
    }

    /// The least MTU and rate on the way from one port and LID to another, and on the way back. None is no route.
    pub fn walk(&self, (from, slid): (&End, Lid), (to, dlid): (&End, Lid)) -> [Option<Grade>; 2] {
        if from.lid == to.lid {
            return [Some(from.grade()); 2];
        }
        // Each step waits for memory, so the two walks go side by side.
        let (mut there, mut back) = (from.entry, to.entry);
        for _ in 0..=DirectedRoute::MAX_HOPS {
            if !(self.step(&mut there, dlid) | self.step(&mut back, slid)) {
                break;
            }
        }
        [(there, to), (back, from)].map(|(walk, goal)| (walk.to == Place::End(goal.lid)).then_some(walk.grade))
    }

    /// Crosses one switch, unless the walk has ended.
    #[inline]
    fn step(&self, walk: &mut Hop, lid: Lid) -> bool {
        let Place::Switch(number) = walk.to else { return false };
        let switch = &self.switches[number as usize];
        match switch.table.get(lid.index()).and_then(|&port| switch.exits.get(usize::from(port))) {
            Some(exit) => *walk = Hop { to: exit.to, grade: walk.grade.least(exit.grade) },
            None => walk.to = Place::Nowhere,
        }
        true
    }
}

/// One key for each partition of a table. A port whose table could not be read gets the least that every port has.
fn key_list(table: Option<&[PKey]>) -> Vec<PKey> {
    let Some(table) = table else { return vec![PKey::DEFAULT.with_membership(false)] };
    let mut keys: Vec<PKey> = table.iter().copied().filter(|key| key.base() != 0).collect();
    keys.sort_by_key(|key| (key.base(), !key.is_full()));
    keys.dedup_by_key(|key| key.base());
    keys
}
