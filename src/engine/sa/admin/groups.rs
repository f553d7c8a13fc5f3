//! Multicast groups, their LIDs and their members.

use std::collections::{BTreeMap, BTreeSet};

use super::quota::Quota;
use super::request::check;
use super::view::View;
use crate::config::sa::Settings;
use crate::engine::sa::multicast::{Audience, LIDS_PER_BLOCK, block_of, lids_of};
use crate::types::{Gid, Guid, Lid, PKey};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::mad::Status;
use crate::wire::sa::multicast::join;
use crate::wire::sa::{McMemberRecord, PathRate, Selector};

#[derive(Default)]
pub struct Groups {
    by_gid: BTreeMap<Gid, Group>,
    by_lid: BTreeMap<Lid, Gid>,
    /// The ports that the switches served when we became master, though we know of no join. See [`Self::inherit`].
    inherited: BTreeMap<Lid, BTreeSet<Guid>>,
    /// How many multicast LIDs every switch can hold.
    capacity: usize,
    created: Quota,
    memberships: usize,
    /// The blocks of the switches' tables whose members have changed.
    pub dirty: BTreeSet<u16>,
    /// Groups that have come or gone, for subscribers.
    pub news: Vec<(Trap, Gid, PKey)>,
}

pub struct Group {
    /// With no port in it.
    pub record: McMemberRecord,
    pub members: BTreeMap<Guid, Member>,
    /// Whose quota it counts against. None if it is configured, and so exists without members.
    creator: Option<Guid>,
}

#[derive(Clone, Copy, Default)]
pub struct Member {
    pub state: u8,
    /// The port that joined on its behalf.
    pub proxy: Option<Guid>,
}

impl Group {
    pub fn record_of(&self, port_gid: Gid, member: Member) -> McMemberRecord {
        McMemberRecord { port_gid, join_state: member.state, proxy_join: member.proxy.is_some(), ..self.record }
    }
}

impl Groups {
    pub fn get(&self, mgid: Gid) -> Option<&Group> {
        self.by_gid.get(&mgid)
    }

    pub fn record(&self, mgid: Gid) -> Option<&McMemberRecord> {
        self.get(mgid).map(|group| &group.record)
    }

    pub fn record_at(&self, mlid: Lid) -> Option<&McMemberRecord> {
        self.record(*self.by_lid.get(&mlid)?)
    }

    /// The one that is named, or all.
    pub fn select(&self, mgid: Option<Gid>) -> impl Iterator<Item = &Group> {
        self.by_gid.range(mgid.unwrap_or(Gid(0))..=mgid.unwrap_or(Gid(u128::MAX))).map(|(_, group)| group)
    }

    pub fn has_room_for_member(&self, settings: &Settings) -> Result<(), Status> {
        check(self.memberships < settings.max_memberships, Status::SA_NO_RESOURCES)
    }

    /// Creates a group, with the LID in `record` if that is free.
    pub fn create(&mut self, record: McMemberRecord, creator: Option<Guid>, limits: &Settings) -> Result<(), Status> {
        let lids = Lid::FIRST_MULTICAST.0..Lid::FIRST_MULTICAST.0 + self.capacity as u32;
        let asked = Some(record.mlid).filter(|lid| lids.contains(&lid.0) && !self.by_lid.contains_key(lid));
        // A configured group takes the LID that it most likely had before. Others keep clear of strangers' traffic.
        let lowest = |avoid: bool| {
            let mut taken = self.by_lid.keys().peekable();
            let mut free = lids.clone().map(Lid).filter(|lid| taken.next_if_eq(&lid).is_none());
            free.find(|lid| !(avoid && self.inherited.contains_key(lid)))
        };
        let mlid = asked.or_else(|| lowest(creator.is_some())).or_else(|| lowest(false));
        let mlid = mlid.ok_or(Status::SA_NO_RESOURCES)?;
        if let Some(creator) = creator {
            check(self.by_gid.len() < limits.max_groups, Status::SA_NO_RESOURCES)?;
            self.created.take(creator, limits.max_groups, limits.max_per_port)?;
        }
        let record = as_group(McMemberRecord { mlid, ..record });
        self.by_lid.insert(mlid, record.mgid);
        self.by_gid.insert(record.mgid, Group { record, members: BTreeMap::new(), creator });
        self.news.push((Trap::GROUP_CREATED, record.mgid, record.pkey));
        Ok(())
    }

    /// Sets a port's membership. State 0 ends it, and a group ends with the last member that keeps it alive.
    pub fn set_member(&mut self, mgid: Gid, port: Guid, member: Member) {
        let Some(group) = self.by_gid.get_mut(&mgid) else { return };
        let old = if member.state == 0 { group.members.remove(&port) } else { group.members.insert(port, member) };
        self.memberships = self.memberships + usize::from(member.state != 0) - usize::from(old.is_some());
        let (old, mlid) = (old.unwrap_or_default().state, group.record.mlid);
        if self.inherited.get_mut(&mlid).is_some_and(|ports| ports.remove(&port)) || old != member.state {
            self.dirty.insert(block_of(mlid));
        }
        if old & !member.state & join::OWNING != 0 {
            self.drop_if_unowned(mgid);
        }
    }

    fn drop_if_unowned(&mut self, mgid: Gid) {
        let Some(Group { record, members, creator: Some(creator) }) = self.by_gid.get(&mgid) else { return };
        if members.values().all(|member| member.state & join::OWNING == 0) {
            self.created.give_back(*creator);
            self.memberships -= members.len();
            self.by_lid.remove(&record.mlid);
            self.dirty.insert(block_of(record.mlid));
            self.news.push((Trap::GROUP_DELETED, mgid, record.pkey));
            self.by_gid.remove(&mgid);
        }
    }

    /// Ends the memberships that `stays` does not pass. It is given the port and the group's partition.
    pub fn retain_members(&mut self, stays: impl Fn(Guid, PKey) -> bool) {
        let members = self.by_gid.values().flat_map(|group| group.members.keys().map(|&port| (&group.record, port)));
        let leaving = members.filter(|(group, port)| !stays(*port, group.pkey)).map(|(group, port)| (group.mgid, port));
        for (mgid, port) in leaving.collect::<Vec<_>>() {
            self.set_member(mgid, port, Member::default());
        }
    }

    /// Takes in how many LIDs the switches can hold.
    pub fn measure(&mut self, view: &View) {
        let capacities = view.fabric().switches().map(|(_, switch)| usize::from(switch.switch_info.multicast_cap));
        let all = Lid::PERMISSIVE.index() - Lid::FIRST_MULTICAST.index();
        self.capacity = capacities.filter(|&capacity| capacity > 0).min().unwrap_or(all).min(all);
    }

    /// Makes the partitions' groups the permanent ones. Returns how many found no LID.
    pub fn configure(&mut self, view: &View, limits: &Settings) -> usize {
        let (mut configured, mut left_out) = (BTreeSet::new(), 0);
        for partition in view.subnet.partitions.iter() {
            for group in &partition.groups {
                let record = McMemberRecord {
                    mgid: group.mgid,
                    qkey: group.q_key,
                    mtu: group.mtu,
                    traffic_class: group.traffic_class,
                    pkey: partition.pkey,
                    rate: PathRate(group.rate),
                    lifetime: view.lifetime,
                    sl: group.sl,
                    flow_label: group.flow_label,
                    ..McMemberRecord::default()
                };
                configured.insert(group.mgid);
                let Some(known) = self.by_gid.get_mut(&group.mgid) else {
                    left_out += usize::from(self.create(record, None, limits).is_err());
                    continue;
                };
                known.creator.take().into_iter().for_each(|creator| self.created.give_back(creator));
                // Members go on using what they were told when they joined.
                if known.members.is_empty() {
                    known.record = as_group(McMemberRecord { mlid: known.record.mlid, ..record });
                }
            }
        }
        let dropped = self.by_gid.iter().filter(|(mgid, group)| group.creator.is_none() && !configured.contains(mgid));
        for mgid in dropped.map(|(&mgid, _)| mgid).collect::<Vec<_>>() {
            // It lives on for as long as it has members, on nobody's quota.
            self.by_gid.entry(mgid).and_modify(|group| group.creator = Some(Guid(0)));
            self.drop_if_unowned(mgid);
        }
        left_out
    }

    /// Takes in the members that an earlier master had.
    pub fn restore(&mut self, view: &View, records: &[McMemberRecord], limits: &Settings) {
        let present = |record: &&McMemberRecord| {
            let in_partition = view.at_gid(record.port_gid).is_some_and(|end| end.keys.get(record.pkey).is_some());
            in_partition && record.mgid.is_multicast()
        };
        for record in records.iter().filter(present) {
            let port = record.port_gid.guid();
            let exists = self.by_gid.contains_key(&record.mgid) || self.create(*record, Some(port), limits).is_ok();
            if exists && self.has_room_for_member(limits).is_ok() {
                let member = Member { state: record.join_state, proxy: record.proxy_join.then_some(port) };
                self.set_member(record.mgid, port, member);
            }
        }
    }

    /// After [`Self::restore`] and [`Self::configure`].
    pub fn drop_unowned(&mut self) {
        self.by_gid.keys().copied().collect::<Vec<_>>().into_iter().for_each(|mgid| self.drop_if_unowned(mgid));
    }

    /// Keeps ports in the trees that they were found in, so that their traffic flows on until they join again.
    pub fn inherit(&mut self, found: impl Iterator<Item = (Lid, Guid)>) {
        for (mlid, port) in found {
            let group = self.by_lid.get(&mlid).and_then(|mgid| self.by_gid.get(mgid));
            if !group.is_some_and(|group| group.members.contains_key(&port)) {
                self.inherited.entry(mlid).or_default().insert(port);
            }
        }
    }

    pub fn retain_inherited(&mut self, stays: impl Fn(Guid) -> bool) {
        self.inherited.retain(|&mlid, ports| {
            if ports.extract_if(.., |&port| !stays(port)).count() > 0 {
                self.dirty.insert(block_of(mlid));
            }
            !ports.is_empty()
        });
    }

    /// The blocks in which any LID is in use.
    pub fn blocks(&self) -> impl Iterator<Item = u16> {
        self.by_lid.keys().chain(self.inherited.keys()).map(|&mlid| block_of(mlid))
    }

    pub fn audiences(&self, block: u16) -> [Audience; LIDS_PER_BLOCK] {
        lids_of(block).map(|mlid| {
            let members = self.by_lid.get(&mlid).and_then(|mgid| self.get(*mgid)).map(|group| &group.members);
            let members = members.into_iter().flatten().map(|(&port, it)| (port, it.state & join::RECEIVING != 0));
            members.chain(self.inherited.get(&mlid).into_iter().flatten().map(|&port| (port, true))).collect()
        })
    }
}

fn as_group(record: McMemberRecord) -> McMemberRecord {
    McMemberRecord {
        port_gid: Gid(0),
        pkey: record.pkey.with_membership(true),
        mtu_selector: Selector::EXACTLY,
        rate_selector: Selector::EXACTLY,
        lifetime_selector: Selector::EXACTLY,
        scope: crate::wire::sa::multicast::scope_of(record.mgid),
        join_state: 0,
        proxy_join: false,
        ..record
    }
}
