//! Multicast groups, their LIDs and their members.

use std::collections::{BTreeMap, BTreeSet};

use super::quota::Quota;
use crate::config::sa::Settings;
use crate::engine::driver::multicast::MulticastLids;
use crate::model::event::JoinRefusal;
use crate::types::{Gid, Guid, Lid, PKey};
use crate::wire::sa::multicast::{self, join};
use crate::wire::sa::{McMemberRecord, Selector, Trap};

pub struct Groups {
    by_gid: BTreeMap<Gid, Group>,
    /// Only solicited-node groups ever share a LID.
    by_lid: BTreeMap<Lid, BTreeSet<Gid>>,
    /// The ports that the switches delivered to when we became master, though we know of no join.
    inherited: BTreeMap<Lid, BTreeSet<Guid>>,
    /// The multicast LIDs that every switch can hold.
    pub usable_lids: MulticastLids,
    created: Quota,
    membership_count: usize,
    /// The blocks of the switches' tables whose members have changed.
    pub changed_blocks: BTreeSet<u32>,
    /// What subscribers have yet to hear of.
    pub notices: Vec<GroupNotice>,
}

pub struct Group {
    /// With no port in it.
    pub record: McMemberRecord,
    /// By the GUID that joined, which may be an alias.
    pub members: BTreeMap<Guid, Member>,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It exists without members.
    Configured,
    /// It counts against this port's quota.
    CreatedBy(Guid),
    /// It was taken out of the config, and lives on for as long as it has members.
    NoLongerConfigured,
}

#[derive(Clone, Copy, Default)]
pub struct Member {
    /// The own GUID of the port that its packets go to.
    pub port: Guid,
    pub join_state: u8,
    /// The bits of `join_state` that it has not joined with again since it was to register again.
    pub unconfirmed: u8,
    /// The port that joined on its behalf.
    pub proxy: Option<Guid>,
}

/// A group has come or gone.
pub struct GroupNotice {
    pub trap: Trap,
    pub mgid: Gid,
    pub pkey: PKey,
}

/// A port on a group's tree.
#[derive(Clone, Copy)]
pub struct TreeMember {
    pub port: Guid,
    /// Otherwise it only sends.
    pub receives: bool,
}

impl Group {
    pub fn record_of(&self, port_gid: Gid, member: Member) -> McMemberRecord {
        McMemberRecord { port_gid, join_state: member.join_state, proxy_join: member.proxy.is_some(), ..self.record }
    }

    pub fn is_configured(&self) -> bool {
        self.origin == Origin::Configured
    }
}

impl Groups {
    pub fn new(usable_lids: MulticastLids) -> Self {
        Self {
            by_gid: BTreeMap::new(),
            by_lid: BTreeMap::new(),
            inherited: BTreeMap::new(),
            usable_lids,
            created: Quota::default(),
            membership_count: 0,
            changed_blocks: BTreeSet::new(),
            notices: Vec::new(),
        }
    }

    pub fn get(&self, mgid: Gid) -> Option<&Group> {
        self.by_gid.get(&mgid)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Group> {
        self.by_gid.values()
    }

    /// The one that is named, or all.
    pub fn select(&self, mgid: Option<Gid>) -> impl Iterator<Item = &Group> {
        let range = mgid.map_or(Gid(0)..=Gid(u128::MAX), |mgid| mgid..=mgid);
        self.by_gid.range(range).map(|(_, group)| group)
    }

    pub fn at_lid(&self, mlid: Lid) -> impl Iterator<Item = &Group> {
        self.by_lid.get(&mlid).into_iter().flatten().filter_map(|&mgid| self.get(mgid))
    }

    pub fn has_member(&self, guid: Guid) -> bool {
        self.iter().any(|group| group.members.contains_key(&guid))
    }

    pub fn ensure_room_for_member(&self, limits: &Settings) -> Result<(), JoinRefusal> {
        if self.membership_count < limits.max_memberships { Ok(()) } else { Err(JoinRefusal::TooManyMemberships) }
    }

    /// Creates a group, with the LID in `record` if it can have that.
    pub fn create(&mut self, record: McMemberRecord, origin: Origin, limits: &Settings) -> Result<(), JoinRefusal> {
        let mlid = self.choose_lid(&record, origin);
        let mlid = mlid.ok_or(JoinRefusal::NoMulticastLid { capacity: self.usable_lids.count })?;
        if let Origin::CreatedBy(creator) = origin {
            if self.by_gid.len() >= limits.max_groups {
                return Err(JoinRefusal::TooManyGroups);
            }
            let taken = self.created.take(creator, limits.max_groups, limits.max_per_port);
            taken.map_err(|_| JoinRefusal::TooManyGroupsOfPort)?;
        }
        let record = group_record(McMemberRecord { mlid, ..record });
        self.by_lid.entry(mlid).or_default().insert(record.mgid);
        self.by_gid.insert(record.mgid, Group { record, members: BTreeMap::new(), origin });
        self.notices.push(GroupNotice { trap: Trap::GROUP_CREATED, mgid: record.mgid, pkey: record.pkey });
        Ok(())
    }

    fn choose_lid(&self, record: &McMemberRecord, origin: Origin) -> Option<Lid> {
        let holder = self.at_lid(record.mlid).next();
        if self.usable_lids.contains(record.mlid) && holder.is_none_or(|holder| may_share_lid(&holder.record, record)) {
            return Some(record.mlid);
        }
        // Every IPv6 interface has a solicited-node group of its own, so they alone can fill the table.
        let is_half_full = 2 * self.by_lid.len() >= self.usable_lids.count as usize;
        if is_half_full && let Some(shared) = self.lid_to_share(record) {
            return Some(shared);
        }
        // A configured group takes the LID that it most likely had before. Others keep clear of strangers' traffic.
        let clear = match origin {
            Origin::Configured => None,
            _ => self.free_lids().find(|lid| !self.inherited.contains_key(lid)),
        };
        clear.or_else(|| self.free_lids().next())
    }

    /// The LID of a group next to this one in the order of their GIDs, which spreads the groups over the LIDs.
    fn lid_to_share(&self, record: &McMemberRecord) -> Option<Lid> {
        let before = self.by_gid.range(..record.mgid).next_back();
        let after = self.by_gid.range(record.mgid..).next();
        let neighbours = before.into_iter().chain(after).map(|(_, group)| &group.record);
        let shareable = neighbours.filter(|other| may_share_lid(other, record)).map(|other| other.mlid);
        shareable.min_by_key(|mlid| self.by_lid.get(mlid).map(BTreeSet::len))
    }

    fn free_lids(&self) -> impl Iterator<Item = Lid> {
        let mut taken = self.by_lid.keys().peekable();
        self.usable_lids.iter().filter(move |lid| taken.next_if_eq(&lid).is_none())
    }

    pub fn set_origin(&mut self, mgid: Gid, origin: Origin) {
        let Some(group) = self.by_gid.get_mut(&mgid) else { return };
        if let Origin::CreatedBy(creator) = group.origin {
            self.created.give_back(creator);
        }
        group.origin = origin;
        self.remove_if_unowned(mgid);
    }

    /// Gives a group the MTU, rate, SL and so on of `like`. Returns whether any differed that its members were told.
    pub fn set_parameters(&mut self, mgid: Gid, like: &McMemberRecord) -> bool {
        let Some(group) = self.by_gid.get_mut(&mgid) else { return false };
        let old = group.record;
        group.record = McMemberRecord {
            qkey: like.qkey,
            mtu: like.mtu,
            rate: like.rate,
            sl: like.sl,
            traffic_class: like.traffic_class,
            flow_label: like.flow_label,
            pkey: like.pkey.with_membership(true),
            ..old
        };
        let has_changed = group.record != old;
        group.record.lifetime = like.lifetime;
        has_changed
    }

    /// Join state 0 ends a membership, and a group ends with the last member that keeps it alive.
    pub fn set_member(&mut self, mgid: Gid, guid: Guid, member: Member) {
        let Some(group) = self.by_gid.get_mut(&mgid) else { return };
        let old_state = group.members.remove(&guid).map_or(0, |old| old.join_state);
        if old_state != 0 {
            self.membership_count -= 1;
        }
        if member.join_state != 0 {
            group.members.insert(guid, member);
            self.membership_count += 1;
        }
        let mlid = group.record.mlid;
        let was_inherited = self.inherited.get_mut(&mlid).is_some_and(|ports| ports.remove(&member.port));
        if was_inherited || old_state != member.join_state {
            self.changed_blocks.insert(self.usable_lids.block_of(mlid));
        }
        let given_up = old_state & !member.join_state;
        if given_up & join::OWNING != 0 {
            self.remove_if_unowned(mgid);
        }
    }

    fn remove_if_unowned(&mut self, mgid: Gid) {
        let Some(group) = self.by_gid.get(&mgid) else { return };
        if group.is_configured() || group.members.values().any(|member| member.join_state & join::OWNING != 0) {
            return;
        }
        if let Origin::CreatedBy(creator) = group.origin {
            self.created.give_back(creator);
        }
        self.membership_count -= group.members.len();
        let mlid = group.record.mlid;
        let sharers = self.by_lid.entry(mlid).or_default();
        sharers.remove(&mgid);
        if sharers.is_empty() {
            self.by_lid.remove(&mlid);
        }
        self.changed_blocks.insert(self.usable_lids.block_of(mlid));
        self.notices.push(GroupNotice { trap: Trap::GROUP_DELETED, mgid, pkey: group.record.pkey });
        self.by_gid.remove(&mgid);
    }

    /// Removes the restored groups whose full members did not come back.
    pub fn remove_unowned(&mut self) {
        let all: Vec<Gid> = self.by_gid.keys().copied().collect();
        for mgid in all {
            self.remove_if_unowned(mgid);
        }
    }

    /// Replaces each membership by what `update` makes of it, given the group's record and the GUID that joined.
    pub fn update_members(&mut self, update: impl Fn(&McMemberRecord, Guid, Member) -> Member) {
        let mut changes = Vec::new();
        for group in self.by_gid.values_mut() {
            for (&guid, member) in &mut group.members {
                let updated = update(&group.record, guid, *member);
                if updated.join_state == member.join_state {
                    *member = updated;
                } else {
                    changes.push((group.record.mgid, guid, updated));
                }
            }
        }
        for (mgid, guid, member) in changes {
            self.set_member(mgid, guid, member);
        }
    }

    pub fn retain_members(&mut self, stays: impl Fn(&McMemberRecord, Guid, Member) -> bool) {
        self.update_members(
            |group, guid, member| {
                if stays(group, guid, member) { member } else { Member { join_state: 0, ..member } }
            },
        );
    }

    /// Keeps a port in a tree that it was found in, so that its traffic flows on until it joins again.
    pub fn inherit(&mut self, mlid: Lid, port: Guid) {
        let has_joined = self.at_lid(mlid).any(|group| group.members.contains_key(&port));
        if !has_joined {
            self.inherited.entry(mlid).or_default().insert(port);
        }
    }

    pub fn retain_inherited(&mut self, stays: impl Fn(Guid) -> bool) {
        self.inherited.retain(|&mlid, ports| {
            let before = ports.len();
            ports.retain(|&port| stays(port));
            if ports.len() < before {
                self.changed_blocks.insert(self.usable_lids.block_of(mlid));
            }
            !ports.is_empty()
        });
    }

    /// The blocks in which any LID is in use.
    pub fn blocks_in_use(&self) -> impl Iterator<Item = u32> {
        self.by_lid.keys().chain(self.inherited.keys()).map(|&mlid| self.usable_lids.block_of(mlid))
    }

    /// Each LID with each port that has joined to receive it.
    pub fn receivers(&self) -> impl Iterator<Item = (Lid, Guid)> {
        self.iter().flat_map(|group| {
            let receiving = group.members.values().filter(|member| member.join_state & join::RECEIVING != 0);
            receiving.map(|member| (group.record.mlid, member.port))
        })
    }

    /// A port may be listed more than once.
    pub fn tree_members(&self, mlid: Lid) -> Vec<TreeMember> {
        let mut members = Vec::new();
        for member in self.at_lid(mlid).flat_map(|group| group.members.values()) {
            members.push(TreeMember { port: member.port, receives: member.join_state & join::RECEIVING != 0 });
        }
        for &port in self.inherited.get(&mlid).into_iter().flatten() {
            members.push(TreeMember { port, receives: true });
        }
        members
    }
}

/// An adapter drops the packets of groups that it has not joined, so sharing costs only a little bandwidth. OpenSM
/// does the same under `consolidate_ipv6_snm_req`.
fn may_share_lid(a: &McMemberRecord, b: &McMemberRecord) -> bool {
    let family = multicast::solicited_node_family(a.mgid);
    family.is_some() && family == multicast::solicited_node_family(b.mgid) && a.pkey.base() == b.pkey.base()
}

/// A member's record, less what is the member's own.
fn group_record(record: McMemberRecord) -> McMemberRecord {
    McMemberRecord {
        port_gid: Gid(0),
        pkey: record.pkey.with_membership(true),
        mtu_selector: Selector::EXACTLY,
        rate_selector: Selector::EXACTLY,
        lifetime_selector: Selector::EXACTLY,
        scope: multicast::scope_of(record.mgid),
        join_state: 0,
        proxy_join: false,
        ..record
    }
}
