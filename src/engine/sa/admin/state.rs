//! All that the SA knows during one term as master, and how that follows the subnet.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::configured_groups;
use super::groups::{Groups, Member, Origin};
use super::guid_tables::GuidTables;
use super::last_word::LastWord;
use super::pkey_set::PKeySet;
use super::refused_joins::RefusedJoins;
use super::registrations::{Registrations, StoredAlias};
use super::reregistration::Reregistration;
use super::services::Services;
use super::subnet_index::{EndPort, SubnetIndex};
use super::subscriptions::{LoggedNotice, Subscriptions};
use crate::config::Config;
use crate::engine::driver::Driver;
use crate::engine::driver::multicast::MulticastLids;
use crate::engine::driver::sa_server::GuidEntry;
use crate::engine::found_ports::FoundPorts;
use crate::engine::sa::multicast::tables::MulticastTables;
use crate::engine::subnet::Subnet;
use crate::model::event::SaEvent;
use crate::types::{Gid, Guid, Lid, PKey};
use crate::wire::sa::{McMemberRecord, Notice, Report, Trap};

/// How long the records of a port that is out of reach are kept, when its own link may well be up.
const ABSENCE_LIMIT: Duration = Duration::from_secs(600);

pub struct Admin {
    pub(super) config: Arc<Config>,
    pub index: Arc<SubnetIndex>,
    /// What the switches hold.
    pub multicast_tables: MulticastTables,
    pub groups: Groups,
    pub subscriptions: Subscriptions,
    pub(super) services: Services,
    pub guid_tables: GuidTables,
    pub reregistration: Reregistration,
    pub refused_joins: RefusedJoins,
    /// Rises with each change of the subnet or of anything that hosts register.
    pub revision: u64,
    /// How many configured groups found no multicast LID.
    pub groups_left_out: usize,
    /// What the operator has yet to be told.
    pub events: Vec<SaEvent>,
    /// The ports that have left the subnet, each with the time at which its records go.
    absent: FxHashMap<Guid, Instant>,
    /// The ports whose links came up under us, so that they have registered nothing with anybody else.
    brought_up: FxHashSet<Guid>,
    /// The ports that another SM had until the sweep in progress.
    taken_back: FxHashSet<Guid>,
    /// The ports that are not asked to register again, unless the switches' tables belie their records.
    excused: FxHashSet<Guid>,
    /// What those ports receive by their records: each is a LID and a port.
    excused_receivers: Vec<(Lid, Guid)>,
    ignored_service_levels: Vec<PKey>,
}

impl Admin {
    /// Starts from what an earlier master knew. `brought_up` are the ports that the first sweep found below Active,
    /// and `settled` those of which `earlier` has everything.
    pub fn new(
        subnet: Arc<Subnet>,
        driver: Driver,
        config: Arc<Config>,
        earlier: &Registrations,
        brought_up: FxHashSet<Guid>,
        settled: &FxHashSet<Guid>,
    ) -> Self {
        let index = Arc::new(SubnetIndex::new(subnet, driver, &config));
        let mut admin = Self {
            groups: Groups::new(usable_multicast_lids(&index)),
            config,
            index: index.clone(),
            multicast_tables: MulticastTables::default(),
            subscriptions: Subscriptions::default(),
            services: Services::default(),
            guid_tables: GuidTables::default(),
            reregistration: Reregistration::default(),
            refused_joins: RefusedJoins::default(),
            revision: 1,
            groups_left_out: 0,
            events: Vec::new(),
            absent: FxHashMap::default(),
            brought_up,
            taken_back: FxHashSet::default(),
            excused: FxHashSet::default(),
            excused_receivers: Vec::new(),
            ignored_service_levels: Vec::new(),
        };
        admin.restore(earlier);
        admin.apply_config();
        admin.groups.remove_unowned();
        admin.groups.notices.clear();
        let strangers = index.ports.iter().map(|port| port.guid).filter(|port| !admin.brought_up.contains(port));
        let (excused, strangers) = strangers.partition(|port| settled.contains(port));
        admin.excuse(excused);
        admin.ask_to_reregister(strangers);
        admin.forget_absent_newcomers();
        admin
    }

    /// A member of a group whose settings have changed is asked all the same.
    fn excuse(&mut self, ports: FxHashSet<Guid>) {
        for &port in &ports {
            if self.can_reregister(port) && !self.reregistration.has_yet_to_ask(port) {
                self.reregistration.excuse(port);
            }
        }
        self.excused_receivers = self.groups.receivers().filter(|(_, port)| ports.contains(port)).collect();
        self.excused = ports;
    }

    fn restore(&mut self, earlier: &Registrations) {
        let index = self.index.clone();
        let config = self.config.clone();
        for stored in &earlier.aliases {
            self.guid_tables.restore(&index, stored.port, GuidEntry { index: stored.index, guid: stored.alias });
        }
        let aliases = self.guid_tables.aliases.clone();
        let port_with = |gid: Gid| index.at_guid(aliases.port_of(gid.guid()).unwrap_or(gid.guid()));
        for record in &earlier.members {
            if let Some(port) = port_with(record.port_gid) {
                self.restore_member(record, port);
            }
        }
        for service in &earlier.services {
            let owner = match port_with(service.gid) {
                Some(port) => port.guid,
                None if service.gid.is_multicast() => service.gid.guid(),
                None => continue,
            };
            // One that is past a limit is left out.
            let _ = self.services.insert(*service, owner, &config.sa);
        }
        for record in &earlier.subscriptions {
            if index.at_guid(record.subscriber_gid.guid()).is_some() {
                self.subscriptions.restore(record, &config.sa);
            }
        }
    }

    fn restore_member(&mut self, record: &McMemberRecord, port: &EndPort) {
        let limits = &self.config.sa;
        if self.brought_up.contains(&port.guid) || !port.pkeys.contains(record.pkey) || !record.mgid.is_multicast() {
            return;
        }
        let has_group = self.groups.get(record.mgid).is_some()
            || self.groups.create(*record, Origin::CreatedBy(port.guid), limits).is_ok();
        if has_group && self.groups.ensure_room_for_member(limits).is_ok() {
            // The record does not say who the proxy was.
            let proxy = record.proxy_join.then_some(port.guid);
            let member = Member { port: port.guid, join_state: record.join_state, unconfirmed: 0, proxy };
            self.groups.set_member(record.mgid, record.port_gid.guid(), member);
        }
    }

    pub fn registrations(&self) -> Registrations {
        let mut members = Vec::new();
        for group in self.groups.iter() {
            members.extend(group.members.iter().map(|(&guid, &member)| group.record_of(self.index.gid(guid), member)));
        }
        let stored = |(port, entry): (Guid, GuidEntry)| StoredAlias { port, alias: entry.guid, index: entry.index };
        Registrations {
            members,
            services: self.services.records(),
            subscriptions: self.subscriptions.records(&self.index).collect(),
            aliases: self.guid_tables.aliases.iter().map(stored).collect(),
        }
    }

    /// Nothing may be answered after this.
    pub fn last_word(&mut self) -> LastWord {
        let ports = self.index.ports.iter().filter(|port| self.index.details(port).is_active()).map(|port| port.guid);
        let settled: FxHashSet<Guid> = ports.filter(|&port| !self.reregistration.has_yet_to_ask(port)).collect();
        // A port that has been asked has forgotten whatever it has not joined again.
        self.groups.update_members(|_, _, member| {
            let forgotten = if settled.contains(&member.port) { member.unconfirmed } else { 0 };
            Member { join_state: member.join_state & !forgotten, ..member }
        });
        LastWord { settled_ports: settled.into_iter().collect(), registrations: self.registrations() }
    }

    /// Another SM may have run on our own port since the last word, which no port would show. The switches would: each
    /// of `receivers` is a LID and a port that they deliver it to.
    pub fn check_excused(&mut self, receivers: &FxHashSet<(Lid, Guid)>) {
        let excused = std::mem::take(&mut self.excused);
        let is_belied =
            std::mem::take(&mut self.excused_receivers).iter().any(|expected| !receivers.contains(expected));
        if is_belied {
            self.ask_to_reregister(excused);
            self.note_change();
        }
    }

    /// Takes in what a sweep has found, before it activates any of these ports: no join that follows may be lost.
    pub fn note_found(&mut self, found: &FoundPorts) {
        // The kernel forgets its groups when its link goes down, without leaving them (`core/multicast.c`).
        let bounced: FxHashSet<Guid> = found.below_active.iter().copied().collect();
        if bounced.iter().any(|&port| self.keeps_records_of(port)) {
            self.groups.retain_members(|_, _, member| !bounced.contains(&member.port));
            self.groups.retain_inherited(|port| !bounced.contains(&port));
            self.note_change();
        }
        for port in bounced {
            self.reregistration.cancel(port);
            self.taken_back.remove(&port);
            self.brought_up.insert(port);
        }
        for &port in &found.with_other_sm {
            self.brought_up.remove(&port);
            self.taken_back.insert(port);
        }
    }

    /// Moves on to the outcome of a sweep, and the settings that it was made with.
    pub fn follow(&mut self, index: SubnetIndex, config: Arc<Config>) {
        let new = Arc::new(index);
        let old = std::mem::replace(&mut self.index, new.clone());
        self.config = config;
        for port in old.ports.iter().filter(|port| new.at_guid(port.guid).is_none()) {
            self.note_departure(&old, port);
        }

        let mut strangers = std::mem::take(&mut self.taken_back);
        let mut partitions_may_differ = false;
        for port in &new.ports {
            let before = old.at_guid(port.guid);
            if let Some(before) = before {
                partitions_may_differ |= before.pkeys != port.pkeys;
            } else {
                partitions_may_differ |= self.absent.remove(&port.guid).is_some();
                self.announce(Trap::PORT_IN_SERVICE, new.gid(port.guid), port.lid, port.pkeys.clone());
            }
            let was_served = before.is_some_and(|before| old.details(before).is_active());
            if !was_served && !self.brought_up.contains(&port.guid) {
                strangers.insert(port.guid);
            }
        }
        self.forget_absent_newcomers();
        if partitions_may_differ {
            self.groups.retain_members(|group, _, member| match new.at_guid(member.port) {
                Some(port) if new.details(port).pkeys.is_some() => port.pkeys.contains(group.pkey),
                _ => true,
            });
        }
        self.groups.usable_lids = usable_multicast_lids(&new);
        self.apply_config();
        self.ask_to_reregister(strangers);
        self.expire();
        self.note_change();
    }

    /// A port may have been brought up and cut off again before we saw a subnet that had it.
    fn forget_absent_newcomers(&mut self) {
        let index = &self.index;
        self.brought_up.retain(|&port| index.at_guid(port).is_some());
    }

    fn note_departure(&mut self, old: &SubnetIndex, port: &EndPort) {
        // If its switch is still there, its own link is down. Otherwise it may only be cut off from us.
        let neighbour = old.details(port).peer.map(|peer| old.fabric()[peer.node].guid);
        let is_unplugged = neighbour.is_some_and(|guid| self.index.fabric().node_id(guid).is_some());
        let kept_for = if is_unplugged { Duration::ZERO } else { ABSENCE_LIMIT };
        self.absent.insert(port.guid, Instant::now() + kept_for);
        self.brought_up.remove(&port.guid);
        self.reregistration.cancel(port.guid);
        self.announce(Trap::PORT_OUT_OF_SERVICE, old.gid(port.guid), port.lid, port.pkeys.clone());
    }

    fn apply_config(&mut self) {
        let configured = configured_groups::apply(&mut self.groups, &self.index, &self.config);
        if configured.left_out > self.groups_left_out {
            self.events.push(SaEvent::ConfiguredGroupsLeftOut { count: configured.left_out });
        }
        self.groups_left_out = configured.left_out;

        // A member learns a group's parameters only from the reply to its join.
        let mut outdated = FxHashSet::default();
        for group in configured.changed.iter().filter_map(|&mgid| self.groups.get(mgid)) {
            let ports = group.members.values().map(|member| member.port);
            outdated.extend(ports.clone());
            if group.is_configured() && !group.members.is_empty() {
                let unaware = ports.filter(|&port| !self.can_reregister(port)).count();
                let members = group.members.len();
                self.events.push(SaEvent::GroupChanged { group: group.record.mgid, members, unaware });
            }
        }
        self.ask_to_reregister(outdated);

        let ignored = configured_groups::ignored_service_levels(&self.index);
        if !ignored.is_empty() && ignored != self.ignored_service_levels {
            self.events.push(SaEvent::ServiceLevelsIgnored { partitions: ignored.clone() });
        }
        self.ignored_service_levels = ignored;
    }

    fn can_reregister(&self, port: Guid) -> bool {
        let details = self.index.at_guid(port).map(|port| self.index.details(port));
        details.is_some_and(|port| port.is_active() && port.capabilities.client_reregister)
    }

    /// A port that cannot be asked keeps its memberships, since it would never renew them.
    fn ask_to_reregister(&mut self, mut ports: FxHashSet<Guid>) {
        ports.retain(|&port| self.can_reregister(port));
        if ports.is_empty() {
            return;
        }
        self.groups.update_members(|_, _, member| {
            let is_held_by_other_port = member.proxy.is_some_and(|proxy| proxy != member.port);
            if ports.contains(&member.port) && !is_held_by_other_port {
                Member { unconfirmed: member.join_state, ..member }
            } else {
                member
            }
        });
        for port in ports {
            self.reregistration.request(port);
        }
    }

    /// Takes in that the last master's trees deliver a LID to a port.
    pub fn inherit_receiver(&mut self, mlid: Lid, port: Guid) {
        if !self.brought_up.contains(&port) {
            self.groups.inherit(mlid, port);
        }
    }

    /// Whether a port is in the subnet, or may yet come back to its records.
    pub fn keeps_records_of(&self, port: Guid) -> bool {
        self.index.at_guid(port).is_some() || self.absent.contains_key(&port)
    }

    /// Drops what has had its time.
    pub fn expire(&mut self) {
        let now = Instant::now();
        let gone: FxHashSet<Guid> = self.absent.extract_if(|_, until| *until <= now).map(|(port, _)| port).collect();
        let overdue = self.reregistration.take_overdue();
        self.services.expire(&gone);
        self.refused_joins.expire();
        if gone.is_empty() && overdue.is_empty() {
            return;
        }
        self.groups.update_members(|_, _, member| {
            if gone.contains(&member.port) {
                Member { join_state: 0, ..member }
            } else if overdue.contains(&member.port) {
                Member { join_state: member.join_state & !member.unconfirmed, unconfirmed: 0, ..member }
            } else {
                member
            }
        });
        self.groups.retain_inherited(|port| !gone.contains(&port) && !overdue.contains(&port));
        self.subscriptions.forget_ports(&gone);
        self.guid_tables.forget_ports(&gone);
        self.note_change();
    }

    /// Passes a device's trap on to subscribers.
    pub fn forward(&mut self, notice: Notice, issuer_gid: Gid) {
        let Some(issuer) = self.index.at_guid(issuer_gid.guid()) else { return };
        let issuer_gid = self.index.gid(issuer.guid);
        self.subscriptions.log(LoggedNotice {
            report: Report { notice, issuer_gid },
            subject_gid: issuer_gid,
            subject_lid: issuer.lid,
            pkeys: issuer.pkeys.clone(),
        });
    }

    pub fn note_change(&mut self) {
        self.revision += 1;
        for notice in std::mem::take(&mut self.groups.notices) {
            self.announce(notice.trap, notice.mgid, Lid::NONE, PKeySet::only(notice.pkey));
        }
    }

    /// Tells subscribers that a port or a group has come or gone.
    fn announce(&mut self, trap: Trap, subject_gid: Gid, subject_lid: Lid, pkeys: PKeySet) {
        let fabric = self.index.fabric();
        let own = &fabric[fabric.local];
        let report = Report::from_sa(trap, own.lid, self.index.gid(own.guid), subject_gid);
        self.subscriptions.log(LoggedNotice { report, subject_gid, subject_lid, pkeys });
    }
}

/// The smallest table decides. A switch that has none is kept out of the trees instead.
fn usable_multicast_lids(index: &SubnetIndex) -> MulticastLids {
    let all = index.driver.multicast_lids();
    let capacities = index.fabric().switches().map(|(_, switch)| switch.switch.multicast_capacity);
    let count = capacities.filter(|&capacity| capacity > 0).fold(all.count, u32::min);
    MulticastLids { count, ..all }
}
