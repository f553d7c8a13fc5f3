//! What hosts have registered with the SA, as one master leaves it to the next, and its stored form.

use std::time::Duration;

use crate::model::event::RecordsFault;
use crate::types::Guid;
use crate::wire::Layout;
use crate::wire::layout::layout;
use crate::wire::sa::{InformInfoRecord, McMemberRecord, ServiceRecord};

/// The first line is this and the version. Tables follow, each a big-endian 32-bit count and that many records.
const HEADING: &str = "fabtop SA records ";
/// Version 1 lacks the last table.
const VERSION: u32 = 2;

#[derive(Debug, Default, PartialEq)]
pub struct Registrations {
    pub members: Vec<McMemberRecord>,
    pub services: Vec<ServiceRecord>,
    pub subscriptions: Vec<InformInfoRecord>,
    pub aliases: Vec<StoredAlias>,
}

layout! {
    /// A GUIDInfoRecord would name the port by its LID, which may change.
    pub struct StoredAlias[18] {
        port: Guid = (0, 64),
        alias: Guid = (64, 64),
        index: u16 = (128, 16),
    }
}

impl Registrations {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = format!("{HEADING}{VERSION}\n").into_bytes();
        put_table(&mut bytes, &self.members);
        put_table(&mut bytes, &self.services);
        put_table(&mut bytes, &self.subscriptions);
        put_table(&mut bytes, &self.aliases);
        bytes
    }

    pub fn parse(mut bytes: &[u8]) -> Result<Self, RecordsFault> {
        let version = take_version(&mut bytes, HEADING).ok_or(RecordsFault::Damaged)?;
        if version > VERSION {
            return Err(RecordsFault::Newer(version));
        }
        let registrations = Self {
            members: take_table(&mut bytes)?,
            services: take_table(&mut bytes)?,
            subscriptions: take_table(&mut bytes)?,
            aliases: if version >= 2 { take_table(&mut bytes)? } else { Vec::new() },
        };
        let is_sound = registrations.members.iter().all(|member| member.mgid.is_multicast());
        if version == 0 || !bytes.is_empty() || !is_sound {
            return Err(RecordsFault::Damaged);
        }
        Ok(registrations)
    }

    /// Takes the time since they were stored off the services' leases.
    pub fn age_by(&mut self, age: Duration) {
        let seconds = u32::try_from(age.as_secs()).unwrap_or(u32::MAX);
        for service in self.services.iter_mut().filter(|service| service.lease != ServiceRecord::FOREVER) {
            service.lease = service.lease.saturating_sub(seconds);
        }
    }
}

pub(super) fn put_table<R: Layout>(bytes: &mut Vec<u8>, records: &[R]) {
    // The config's limits keep every table far shorter.
    let count = u32::try_from(records.len()).unwrap_or(u32::MAX);
    bytes.extend(count.to_be_bytes());
    for record in records {
        bytes.extend(record.to_bytes());
    }
}

pub(super) fn take_version(rest: &mut &[u8], heading: &str) -> Option<u32> {
    let line_end = rest.iter().position(|&byte| byte == b'\n')?;
    let line = str::from_utf8(rest.split_off(..=line_end)?).ok()?;
    line.strip_prefix(heading)?.trim_end().parse().ok()
}

pub(super) fn take_table<R: Layout>(rest: &mut &[u8]) -> Result<Vec<R>, RecordsFault> {
    let (count, records) = rest.split_first_chunk().ok_or(RecordsFault::Damaged)?;
    let length = (u32::from_be_bytes(*count) as usize).saturating_mul(R::SIZE);
    let (table, after) = records.split_at_checked(length).ok_or(RecordsFault::Damaged)?;
    *rest = after;
    table.chunks(R::SIZE).map(|record| R::decode(record).map_err(|_| RecordsFault::Damaged)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Gid;

    fn sample() -> Registrations {
        Registrations {
            members: vec![McMemberRecord { mgid: Gid(0xff12 << 112), join_state: 1, ..Default::default() }],
            services: vec![ServiceRecord { id: 7, lease: 30, ..Default::default() }],
            subscriptions: vec![InformInfoRecord { number: 3, ..Default::default() }],
            aliases: vec![StoredAlias { port: Guid(1), alias: Guid(2), index: 9 }],
        }
    }

    #[test]
    fn every_table_comes_back() {
        assert_eq!(Registrations::parse(&sample().to_bytes()), Ok(sample()));
    }

    #[test]
    fn a_file_of_the_wrong_length_or_a_later_version_is_refused() {
        let file = sample().to_bytes();
        for length in 0..file.len() {
            assert_eq!(Registrations::parse(&file[..length]), Err(RecordsFault::Damaged), "{length} bytes");
        }
        assert_eq!(Registrations::parse(&[&file[..], &[0]].concat()), Err(RecordsFault::Damaged));
        assert_eq!(Registrations::parse(b"fabtop SA records 3\n"), Err(RecordsFault::Newer(3)));
    }
}
