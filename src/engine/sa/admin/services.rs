//! The services that ports advertise, with their leases and keys.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::time::Instant;

use super::quota::Quota;
use super::request::{Answer, Request, ensure_valid};
use crate::config::sa::Settings;
use crate::types::{Gid, Guid, Key};
use crate::wire::mad::Status;
use crate::wire::sa::service::bit;
use crate::wire::sa::{Matcher, ServiceRecord};

const NO_KEY: [Key; 2] = [Key(0); 2];

#[derive(Default)]
pub struct Services {
    by_name: BTreeMap<ServiceName, Service>,
    registered: Quota,
}

/// What tells one service from another: the record identifier of a ServiceRecord.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ServiceName {
    id: u64,
    gid: Gid,
    partition: u16,
}

struct Service {
    record: ServiceRecord,
    /// The port that registered it.
    owner: Guid,
    expires: Option<Instant>,
}

impl ServiceName {
    fn of(record: &ServiceRecord) -> Self {
        Self { id: record.id, gid: record.gid, partition: record.pkey.base() }
    }
}

impl Service {
    fn has_expired(&self, now: Instant) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// With what is left of its lease. None once that has run out.
    fn record_at(&self, now: Instant) -> Option<ServiceRecord> {
        let Some(expires) = self.expires else { return Some(self.record) };
        let seconds_left = expires.saturating_duration_since(now).as_nanos().div_ceil(1_000_000_000);
        let lease = u32::try_from(seconds_left).unwrap_or(self.record.lease);
        (lease > 0).then_some(ServiceRecord { lease, ..self.record })
    }

    /// It belongs to the port that registered it, to the port that offers it, and to whoever knows its key.
    fn may_be_changed_by(&self, request: &Request, wanted: &ServiceRecord) -> bool {
        if request.trusted {
            return true;
        }
        if self.record.key != NO_KEY && request.mask.has(bit::KEY) {
            return wanted.key == self.record.key;
        }
        let sender = request.sender().guid;
        sender == self.owner || sender == self.record.gid.guid()
    }
}

impl Services {
    pub fn register(&mut self, request: &Request, limits: &Settings) -> Answer {
        let mut record: ServiceRecord = request.record()?;
        request.require_components(&[bit::ID, bit::GID])?;
        if !is_public(&record) {
            let provider = request.port_with_guid(record.gid.guid());
            let is_offered_there =
                record.gid.is_multicast() || provider.is_some_and(|it| it.pkeys.contains(record.pkey));
            ensure_valid(request.may_see_partition(record.pkey) && is_offered_there)?;
        }
        let mut owner = request.sender().guid;
        let mut held_key = NO_KEY;
        if let Some(held) = self.by_name.get(&ServiceName::of(&record))
            && !held.has_expired(Instant::now())
        {
            ensure_valid(held.may_be_changed_by(request, &record))?;
            owner = held.owner;
            held_key = held.record.key;
        }
        record.key = request.mask.given(bit::KEY, record.key).unwrap_or(held_key);
        record.lease = request.mask.given(bit::LEASE, record.lease).unwrap_or(ServiceRecord::FOREVER);
        self.insert(record, owner, limits)?;
        request.reply_with(&as_shown(request, record))
    }

    pub fn insert(&mut self, record: ServiceRecord, owner: Guid, limits: &Settings) -> Result<(), Status> {
        let name = ServiceName::of(&record);
        self.remove(name);
        self.registered.take(owner, limits.max_services, limits.max_per_port)?;
        let expires = match record.lease {
            ServiceRecord::FOREVER => None,
            seconds => Some(Instant::now() + Duration::from_secs(seconds.into())),
        };
        self.by_name.insert(name, Service { record, owner, expires });
        Ok(())
    }

    pub fn delete(&mut self, request: &Request) -> Answer {
        let wanted: ServiceRecord = request.record()?;
        let name = ServiceName::of(&wanted);
        let held = self.by_name.get(&name).filter(|held| is_visible(request, &held.record));
        let held = held.ok_or(Status::SA_NO_RECORDS)?;
        let record = held.record_at(Instant::now()).ok_or(Status::SA_NO_RECORDS)?;
        ensure_valid(held.may_be_changed_by(request, &wanted))?;
        self.remove(name);
        request.reply_with(&as_shown(request, record))
    }

    fn remove(&mut self, name: ServiceName) {
        if let Some(service) = self.by_name.remove(&name) {
            self.registered.give_back(service.owner);
        }
    }

    pub fn list(&self, request: &Request) -> Answer {
        let wanted: ServiceRecord = request.record()?;
        let mask = request.mask;
        let id = mask.given(bit::ID, wanted.id);
        let first = ServiceName { id: id.unwrap_or(0), gid: Gid(0), partition: 0 };
        let last = ServiceName { id: id.unwrap_or(u64::MAX), gid: Gid(u128::MAX), partition: u16::MAX };
        let is_asked_for = |record: &ServiceRecord| {
            let in_partition = !mask.has(bit::PKEY) || record.pkey.base() == wanted.pkey.base();
            let has_key = !mask.has(bit::KEY) || record.key == wanted.key;
            in_partition && has_key && is_visible(request, record)
        };
        let now = Instant::now();
        let live = self.by_name.range(first..=last).filter_map(|(_, service)| service.record_at(now));
        let records = live.filter(is_asked_for).map(|record| as_shown(request, record));
        let matcher = Matcher::new(&wanted, mask.without(&[bit::PKEY, bit::LEASE, bit::KEY]));
        request.reply_with_matching(&matcher, records)
    }

    /// Drops the services whose leases have run out, and those of ports that are gone.
    pub fn expire(&mut self, gone: &FxHashSet<Guid>) {
        let now = Instant::now();
        let has_ended = |service: &Service| {
            service.has_expired(now) || gone.contains(&service.owner) || gone.contains(&service.record.gid.guid())
        };
        for (_, service) in self.by_name.extract_if(.., |_, service| has_ended(service)) {
            self.registered.give_back(service.owner);
        }
    }

    pub fn records(&self) -> Vec<ServiceRecord> {
        let now = Instant::now();
        self.by_name.values().filter_map(|service| service.record_at(now)).collect()
    }
}

/// Partition 0 is none, and every port sees such a service.
fn is_public(record: &ServiceRecord) -> bool {
    record.pkey.base() == 0
}

fn is_visible(request: &Request, record: &ServiceRecord) -> bool {
    is_public(record) || request.may_see_partition(record.pkey)
}

/// A service's key is shown only to those who hold the SA key.
fn as_shown(request: &Request, record: ServiceRecord) -> ServiceRecord {
    ServiceRecord { key: if request.trusted { record.key } else { NO_KEY }, ..record }
}
