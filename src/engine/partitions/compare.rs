//! From the ports' P_Key tables to the members of each partition, and to what differs from the config.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::partitions::{Difference, Member, Membership, Mismatch, Partition, Unread};
use crate::config::sm::Settings;
use crate::engine::sm::IndexedPartition;
use crate::formats::partitions::Ports;
use crate::model::fabric::{DeviceError, Fabric, PortRef};
use crate::types::{FabricKind, Guid, PKey};

pub type Tables = FxHashMap<PortRef, Result<Vec<PKey>, DeviceError>>;
/// By key, without the membership bit.
type Memberships = BTreeMap<PKey, Membership>;

pub struct Comparison {
    pub ports_read: usize,
    pub unread: Vec<Unread>,
    pub partitions: Vec<Partition>,
    pub differences: Vec<Difference>,
}

/// What the config grants.
struct Grants<'a> {
    fabric: &'a Fabric,
    settings: &'a Settings,
    partitions: Vec<IndexedPartition<'a>>,
    /// Whom `SELF` stands for.
    master: Option<PortRef>,
}

pub fn compare(fabric: &Fabric, settings: &Settings, tables: &Tables) -> Comparison {
    let grants = Grants {
        fabric,
        settings,
        partitions: settings.partitions.iter().map(IndexedPartition::new).collect(),
        master: fabric.master().and_then(|master| fabric.find(master.port)),
    };
    let mut partitions = configured_partitions(fabric, settings);
    let mut differences = Vec::new();
    let mut ports_read = 0;
    let mut end_ports: Vec<PortRef> = fabric.end_ports().map(|(at, _)| at).collect();
    end_ports.sort_by_key(|at| (at.number == 0, &fabric[at.node].name, at.number));
    for at in end_ports {
        let Some(Ok(table)) = tables.get(&at) else { continue };
        ports_read += 1;
        let port = fabric.id(at);
        let held = memberships(fabric.kind(), table);
        for (&pkey, &membership) in &held {
            let unconfigured = || Partition { pkey, name: None, members: Vec::new(), absent: Vec::new() };
            partitions.entry(pkey).or_insert_with(unconfigured).members.push(Member { port, membership });
        }
        let wanted = grants.of(at, &held);
        let mut mismatches = at_port(&held, &wanted);
        if let Some(facing) = fabric[at].peer.filter(|peer| fabric[peer.node].is_switch()) {
            mismatches.extend(grants.at_switch(facing, tables, &held, &wanted));
        }
        differences.extend(mismatches.into_iter().map(|mismatch| Difference { port, mismatch }));
    }

    let failed = tables.iter().filter_map(|(&at, table)| Some((at, table.as_ref().err()?)));
    let mut unread: Vec<Unread> = failed.map(|(at, why)| Unread { port: fabric.id(at), why: why.clone() }).collect();
    unread.sort_by_key(|unread| unread.port);
    let mut partitions: Vec<Partition> = partitions.into_values().collect();
    partitions.sort_by_key(|partition| partition.pkey.base() != PKey::DEFAULT.base());
    Comparison { ports_read, unread, partitions, differences }
}

fn configured_partitions(fabric: &Fabric, settings: &Settings) -> BTreeMap<PKey, Partition> {
    let present: FxHashSet<Guid> = fabric.end_ports().map(|(_, port)| port.guid).collect();
    let mut partitions = BTreeMap::new();
    for configured in &settings.partitions {
        let mut absent = Vec::new();
        for member in &configured.members {
            if let Ports::One(guid) = member.ports
                && !present.contains(&guid)
            {
                absent.push(guid);
            }
        }
        absent.sort();
        absent.dedup();
        let pkey = configured.pkey;
        partitions.insert(pkey, Partition { pkey, name: Some(configured.name.clone()), members: Vec::new(), absent });
    }
    partitions
}

fn memberships(kind: FabricKind, table: &[PKey]) -> Memberships {
    let mut memberships = Memberships::new();
    for key in table.iter().filter(|key| key.base() != 0) {
        let membership = if key.is_full() { Membership::Full } else { Membership::Limited };
        let known = memberships.entry(key.with_membership(false)).or_insert(membership);
        if *known != membership {
            // Every Omni-Path port holds the limited management key, whatever else it is granted.
            let is_management = kind == FabricKind::OmniPath && key.base() == PKey::DEFAULT.base();
            *known = if is_management { Membership::Full } else { Membership::Both };
        }
    }
    memberships
}

fn at_port(held: &Memberships, wanted: &Memberships) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    for (&pkey, &held) in held {
        match wanted.get(&pkey) {
            None => mismatches.push(Mismatch::NotGranted { pkey, held }),
            Some(&wanted) if wanted != held => mismatches.push(Mismatch::OtherMembership { pkey, held, wanted }),
            Some(_) => {}
        }
    }
    let missing = wanted.iter().filter(|(pkey, _)| !held.contains_key(pkey));
    mismatches.extend(missing.map(|(&pkey, &wanted)| Mismatch::Missing { pkey, wanted }));
    mismatches
}

impl Grants<'_> {
    /// Of a partition on which the config is silent, a port may keep what it holds.
    fn of(&self, at: PortRef, held: &Memberships) -> Memberships {
        let mut wanted = held.clone();
        wanted.retain(|&pkey, _| !self.has_say_in(pkey));
        for (indexed, partition) in self.partitions.iter().zip(&self.settings.partitions) {
            let membership = indexed.membership(self.fabric, at, self.master);
            wanted.extend(membership.map(|membership| (partition.pkey, membership)));
        }
        wanted
    }

    fn has_say_in(&self, pkey: PKey) -> bool {
        let configured = &self.settings.partitions;
        let is_named = || configured.iter().any(|partition| partition.pkey == pkey);
        !configured.is_empty() && (self.settings.removes_other_partitions() || is_named())
    }

    /// `held` and `wanted` are those of the end port that `facing` is cabled to.
    fn at_switch(&self, facing: PortRef, tables: &Tables, held: &Memberships, wanted: &Memberships) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        if self.lacks_enforcement(facing) {
            mismatches.push(Mismatch::NotEnforced);
        }
        let Some(Ok(table)) = tables.get(&facing) else { return mismatches };
        let admitted = memberships(self.fabric.kind(), table);
        let blocked = held.keys().filter(|pkey| wanted.contains_key(pkey) && !admitted.contains_key(pkey));
        mismatches.extend(blocked.map(|&pkey| Mismatch::BlockedAtSwitch { pkey }));
        for (&pkey, &membership) in &admitted {
            let exceeds = |&granted: &Membership| granted == Membership::Limited && membership != Membership::Limited;
            if self.has_say_in(pkey) && wanted.get(&pkey).is_none_or(exceeds) {
                mismatches.push(Mismatch::OpenAtSwitch { pkey });
            }
        }
        mismatches
    }

    fn lacks_enforcement(&self, facing: PortRef) -> bool {
        let wanted = self.settings.partition_enforcement.unwrap_or_default();
        let switch = self.fabric[facing.node].switch;
        let port = &self.fabric[facing];
        let lacks_inbound = wanted.inbound() && switch.can_enforce_inbound && !port.setup.enforce_inbound;
        let lacks_outbound = wanted.outbound() && switch.can_enforce_outbound && !port.setup.enforce_outbound;
        !self.partitions.is_empty() && port.is_active() && (lacks_inbound || lacks_outbound)
    }
}
