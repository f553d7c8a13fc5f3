//! The groups that the partitions define, which exist without members.

use std::collections::BTreeSet;

use super::groups::{Groups, Origin};
use super::subnet_index::SubnetIndex;
use crate::config::Config;
use crate::formats::partitions::{self, Partition};
use crate::types::{Gid, PKey};
use crate::wire::sa::multicast::{broadcast_gid, is_ipoib, scope_of};
use crate::wire::sa::{McMemberRecord, PathRate};

#[derive(Default)]
pub struct Configured {
    /// How many groups found no multicast LID.
    pub left_out: usize,
    /// The groups whose members were told other parameters than those that hold now.
    pub changed: Vec<Gid>,
}

/// Makes the partitions' groups the permanent ones, with the parameters that the config gives them.
pub fn apply(groups: &mut Groups, index: &SubnetIndex, config: &Config) -> Configured {
    let mut outcome = Configured::default();
    let mut configured = BTreeSet::new();
    for partition in index.subnet.partitions.iter() {
        // The parameters of a partition that the config does not name are only our guess. Those with which its
        // members joined under the last master are better.
        let is_named = config.sm.partitions.iter().any(|named| named.pkey == partition.pkey);
        for group in &partition.groups {
            let record = record_of(group, partition, index);
            configured.insert(group.mgid);
            let Some(existing) = groups.get(group.mgid) else {
                if groups.create(record, Origin::Configured, &config.sa).is_err() {
                    outcome.left_out += 1;
                }
                continue;
            };
            let takes_parameters = is_named || existing.members.is_empty();
            groups.set_origin(group.mgid, Origin::Configured);
            if takes_parameters && groups.set_parameters(group.mgid, &record) {
                outcome.changed.push(group.mgid);
                outcome.changed.extend(update_ip_groups(groups, &record));
            }
        }
    }
    let previous = groups.iter().filter(|group| group.is_configured()).map(|group| group.record.mgid);
    let removed: Vec<Gid> = previous.filter(|mgid| !configured.contains(mgid)).collect();
    for mgid in removed {
        groups.set_origin(mgid, Origin::NoLongerConfigured);
    }
    outcome
}

/// The partitions whose `sl` has no effect.
pub fn ignored_service_levels(index: &SubnetIndex) -> Vec<PKey> {
    if index.has_qos {
        return Vec::new();
    }
    let with_level = index.subnet.partitions.iter().filter(|partition| partition.sl != 0);
    with_level.map(|partition| partition.pkey).collect()
}

fn record_of(group: &partitions::Group, partition: &Partition, index: &SubnetIndex) -> McMemberRecord {
    // OpenSM's `partition_create` overrides only the partition's SL. One that a group states for itself counts.
    let sl = if group.sl == partition.sl { index.service_level(partition.pkey) } else { group.sl };
    McMemberRecord {
        mgid: group.mgid,
        qkey: group.q_key,
        mtu: group.mtu,
        traffic_class: group.traffic_class,
        pkey: partition.pkey,
        rate: PathRate(group.rate),
        lifetime: index.lifetime,
        sl,
        flow_label: group.flow_label,
        ..McMemberRecord::default()
    }
}

/// IPoIB joins every other group with exactly the parameters of its broadcast group (`ipoib_mcast_join` in the kernel),
/// so those must change with it. Returns the groups that did.
fn update_ip_groups(groups: &mut Groups, broadcast: &McMemberRecord) -> Vec<Gid> {
    let scope = scope_of(broadcast.mgid);
    if broadcast.mgid != broadcast_gid(broadcast.pkey, scope) {
        return Vec::new();
    }
    let is_derived = |group: &McMemberRecord| {
        is_ipoib(group.mgid) && group.pkey.base() == broadcast.pkey.base() && scope_of(group.mgid) == scope
    };
    let derived = groups.iter().filter(|group| !group.is_configured() && is_derived(&group.record));
    let mut derived: Vec<Gid> = derived.map(|group| group.record.mgid).collect();
    derived.retain(|&mgid| groups.set_parameters(mgid, broadcast));
    derived
}
