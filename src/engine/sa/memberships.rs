//! The SA's records of groups and P_Key tables, as the list of partitions wants them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::queries::Service;
use crate::api::partitions::{Group, GroupMember, Purpose};
use crate::api::sa::{Query, QueryError, Records};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Gid, Guid, PKey};
use crate::wire::mad::Status;
use crate::wire::sa::multicast::{is_broadcast, is_ipoib, join};
use crate::wire::sa::{Mask, McMemberRecord, PKeyTableRecord, RecordType};
use crate::wire::{Attribute, Layout};

pub struct Listing {
    /// Broadcast groups first.
    pub groups: Vec<Group>,
    /// False if we lack the SA key.
    pub has_members: bool,
}

impl Service {
    /// Every record of a kind, as the engine's own user may see them.
    async fn all<R: Attribute>(&self) -> Result<Records, QueryError> {
        let record = RecordType::with_id(R::ID).ok_or(QueryError::Refused(Status::UNSUPPORTED_ATTRIBUTE))?;
        let query =
            Query { ticket: fastrand::u64(..), record, mask: Mask::ANY, modifier: 0, template: vec![0; record.size] };
        self.query(query, self.key()).await
    }

    pub async fn groups(&self, fabric: &Fabric) -> Result<Listing, QueryError> {
        // A query would wait a long while for an SM to appear.
        if fabric.master().is_none() && !fabric.from_sa {
            return Err(QueryError::NoSm);
        }
        let records = self.all::<McMemberRecord>().await?;
        let ports: FxHashMap<Guid, PortRef> = fabric.end_ports().map(|(at, port)| (port.guid, at)).collect();
        let mut groups = BTreeMap::<Gid, Group>::new();
        for record in records.rows().filter_map(|row| McMemberRecord::decode(row).ok()) {
            let group = groups.entry(record.mgid).or_insert_with(|| group_of(&record));
            if record.port_gid != Gid(0) {
                let guid = record.port_gid.guid();
                let port = ports.get(&guid).map(|&at| fabric.id(at));
                group.members.push(GroupMember { guid, port, receives: record.join_state & join::RECEIVING != 0 });
            }
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        groups.sort_by_key(|group| group.purpose);
        for group in &mut groups {
            group.members.sort_by_cached_key(|member| ports.get(&member.guid).map(|at| &fabric[at.node].name));
        }
        // An Omni-Path SA trusts a full member of the management partition without it.
        let has_members = records.keyed || groups.iter().any(|group| !group.members.is_empty());
        Ok(Listing { groups, has_members })
    }

    /// The keys of each port, in no order.
    pub async fn pkey_tables(&self, fabric: &Fabric) -> Result<FxHashMap<PortRef, Vec<PKey>>, QueryError> {
        let mut tables = FxHashMap::<PortRef, Vec<PKey>>::default();
        let records = self.all::<PKeyTableRecord>().await?;
        for record in records.rows().filter_map(|row| PKeyTableRecord::decode(row).ok()) {
            let Some(end) = fabric.port_at(record.lid) else { continue };
            let at = if fabric[end.node].is_switch() { PortRef::new(end.node, record.port) } else { end };
            tables.entry(at).or_default().extend(record.pkeys);
        }
        Ok(tables)
    }
}

fn group_of(record: &McMemberRecord) -> Group {
    let purpose = match record.mgid {
        mgid if is_broadcast(mgid) => Purpose::IpoibBroadcast,
        mgid if is_ipoib(mgid) => Purpose::IpoibMulticast,
        _ => Purpose::Other,
    };
    Group {
        mgid: record.mgid,
        mlid: record.mlid,
        pkey: record.pkey.with_membership(false),
        purpose,
        mtu: record.mtu,
        megabits: record.rate.megabits(),
        sl: record.sl,
        members: Vec::new(),
    }
}
