//! The services that ports advertise, with their leases and keys.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::quota::Quota;
use super::request::{Request, valid};
use crate::config::sa::Settings;
use crate::types::{Gid, Guid, Key};
use crate::wire::mad::Status;
use crate::wire::sa::service::bit;
use crate::wire::sa::{Matcher, ServiceRecord};

const NO_KEY: [Key; 2] = [Key(0); 2];

/// A service's id, its GID and the number of its partition.
type Identity = (u64, Gid, u16);

#[derive(Default)]
pub struct Services {
    by_identity: BTreeMap<Identity, Service>,
    registered: Quota,
}

struct Service {
    record: ServiceRecord,
    owner: Guid,
    until: Option<Instant>,
}

fn identity(record: &ServiceRecord) -> Identity {
    (record.id, record.gid, record.pkey.base())
}

/// A key is shown only to those who hold the SA key.
fn shown(request: &Request, record: ServiceRecord) -> ServiceRecord {
    ServiceRecord { key: if request.trusted { record.key } else { NO_KEY }, ..record }
}

impl Service {
    /// With what is left of its lease. None once that has run out.
    fn at(&self, now: Instant) -> Option<ServiceRecord> {
        let left = |until: Instant| until.saturating_duration_since(now).as_nanos().div_ceil(1_000_000_000) as u32;
        let lease = self.until.map_or(ServiceRecord::FOREVER, left);
        (lease > 0).then_some(ServiceRecord { lease, ..self.record })
    }

    /// It belongs to the port that registered it, to the port that offers it, and to whoever knows its key.
    fn yields_to(&self, request: &Request, wanted: &ServiceRecord) -> bool {
        let by_key = (self.record.key != NO_KEY && request.mask.has(bit::KEY)).then(|| wanted.key == self.record.key);
        request.trusted || by_key.unwrap_or([self.owner, self.record.gid.guid()].contains(&request.sender().guid))
    }
}

impl Services {
    pub fn register(&mut self, request: &Request, limits: &Settings) -> Result<Vec<u8>, Status> {
        let (mut record, now) = (request.record::<ServiceRecord>()?, Instant::now());
        request.require(&[bit::ID, bit::GID])?;
        // Partition 0 is none, and every port sees such a service.
        if record.pkey.base() != 0 {
            let offered =
                request.view.at_guid(record.gid.guid()).is_some_and(|end| end.keys.get(record.pkey).is_some());
            valid(request.is_in(record.pkey) && (offered || record.gid.is_multicast()))?;
        }
        let held = self.by_identity.get(&identity(&record)).filter(|held| held.at(now).is_some());
        valid(held.is_none_or(|held| held.yields_to(request, &record)))?;
        record.key = request.mask.given(bit::KEY, record.key).or(held.map(|held| held.record.key)).unwrap_or(NO_KEY);
        record.lease = request.mask.given(bit::LEASE, record.lease).unwrap_or(ServiceRecord::FOREVER);
        self.insert(record, held.map_or(request.sender().guid, |held| held.owner), limits)?;
        request.one(&shown(request, record))
    }

    pub fn insert(&mut self, record: ServiceRecord, owner: Guid, limits: &Settings) -> Result<(), Status> {
        self.remove(identity(&record));
        self.registered.take(owner, limits.max_services, limits.max_per_port)?;
        let lease = Some(record.lease).filter(|&lease| lease != ServiceRecord::FOREVER);
        let until = lease.map(|lease| Instant::now() + Duration::from_secs(lease.into()));
        self.by_identity.insert(identity(&record), Service { record, owner, until });
        Ok(())
    }

    pub fn delete(&mut self, request: &Request) -> Result<Vec<u8>, Status> {
        let wanted: ServiceRecord = request.record()?;
        let held = self.by_identity.get(&identity(&wanted)).filter(|held| is_visible(request, &held.record));
        let (held, record) =
            held.and_then(|held| Some((held, held.at(Instant::now())?))).ok_or(Status::SA_NO_RECORDS)?;
        valid(held.yields_to(request, &wanted))?;
        self.remove(identity(&wanted));
        request.one(&shown(request, record))
    }

    fn remove(&mut self, identity: Identity) {
        if let Some(gone) = self.by_identity.remove(&identity) {
            self.registered.give_back(gone.owner);
        }
    }

    pub fn list(&self, request: &Request) -> Result<Vec<u8>, Status> {
        let (wanted, mask, now) = (request.record::<ServiceRecord>()?, request.mask, Instant::now());
        let (first, last) = mask.given(bit::ID, (wanted.id, wanted.id)).unwrap_or((0, u64::MAX));
        let named = self.by_identity.range((first, Gid(0), 0)..=(last, Gid(u128::MAX), u16::MAX));
        let found = named.filter_map(|(_, service)| service.at(now)).filter(|record| {
            let partition = !mask.has(bit::PKEY) || record.pkey.base() == wanted.pkey.base();
            partition && is_visible(request, record) && (!mask.has(bit::KEY) || record.key == wanted.key)
        });
        let matcher = Matcher::new(&wanted, mask.without(&[bit::PKEY, bit::LEASE, bit::KEY]));
        request.all(&matcher, found.map(|record| shown(request, record)))
    }

    /// Drops the services whose leases have run out, and those of ports that `stays` does not pass.
    pub fn retain(&mut self, stays: impl Fn(Guid) -> bool) {
        let now = Instant::now();
        let ended = |service: &Service| service.until.is_some_and(|until| until <= now);
        let gone =
            self.by_identity.extract_if(.., |_, it| ended(it) || !stays(it.owner) || !stays(it.record.gid.guid()));
        gone.for_each(|(_, service)| self.registered.give_back(service.owner));
    }

    pub fn records(&self) -> Vec<ServiceRecord> {
        let now = Instant::now();
        self.by_identity.values().filter_map(|service| service.at(now)).collect()
    }
}

fn is_visible(request: &Request, record: &ServiceRecord) -> bool {
    record.pkey.base() == 0 || request.is_in(record.pkey)
}
