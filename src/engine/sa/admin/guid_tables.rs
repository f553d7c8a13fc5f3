//! Set and Delete of GUIDInfoRecord, by which a port gets and gives up alias GUIDs.
//!
//! The client is `set_guid_rec` in the kernel's `hw/mlx4/alias_GUID.c`. The answers follow OpenSM's
//! `osm_sa_guidinfo_record.c`, except that without the SA key a port may change only its own table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::alias_guids::AliasGuids;
use super::groups::Groups;
use super::request::{Answer, Request, ensure, ensure_valid};
use super::subnet_index::{EndPort, SubnetIndex};
use crate::engine::driver::sa_server::GuidEntry;
use crate::types::Guid;
use crate::wire::mad::Status;
use crate::wire::sa::{GuidInfoRecord, guid_info_bit as bit};

/// The GUIDs that an SM makes up start with the OpenFabrics OUI (`sm_assigned_guid` in OpenSM).
const ASSIGNED_PREFIX: u64 = 0x00_1405 << 40;

#[derive(Default)]
pub struct GuidTables {
    /// Requests that are being answered on other threads share it.
    pub aliases: Arc<AliasGuids>,
    /// By port, the indices that have yet to be written to it.
    unwritten: BTreeMap<Guid, BTreeSet<u16>>,
}

impl GuidTables {
    /// GUID 0 asks the SA to choose one. A GUID that is taken comes back as 0.
    pub fn set(&mut self, request: &Request, groups: &mut Groups) -> Answer {
        let (record, port) = addressed_block(request)?;
        let mut declined = Vec::new();
        for (slot, index) in named_slots(request, &record, port) {
            let held = self.aliases.get(port.guid, index);
            let mut guid = record.guids[slot];
            if guid == Guid(0) {
                guid = held.unwrap_or_else(|| self.make_up(&request.index, port.guid, index));
            }
            if held == Some(guid) {
                // The host asks again after a reset of its adapter, which has emptied the table.
                self.mark_unwritten(port.guid, index);
            } else if self.is_taken(&request.index, guid) {
                declined.push(slot);
            } else {
                if let Some(replaced) = held {
                    groups.retain_members(|_, guid, _| guid != replaced);
                }
                self.insert(port.guid, GuidEntry { index, guid });
            }
        }
        let mut reply = self.current_block(&record, port);
        for slot in declined {
            reply.guids[slot] = Guid(0);
        }
        request.reply_with(&reply)
    }

    pub fn delete(&mut self, request: &Request, groups: &Groups) -> Answer {
        let (record, port) = addressed_block(request)?;
        let slots = named_slots(request, &record, port);
        let mut aliases = slots.iter().filter_map(|&(_, index)| self.aliases.get(port.guid, index));
        ensure(!aliases.any(|alias| groups.has_member(alias)), Status::SA_DENIED)?;
        for (_, index) in slots {
            Arc::make_mut(&mut self.aliases).remove(port.guid, index);
            self.mark_unwritten(port.guid, index);
        }
        request.reply_with(&self.current_block(&record, port))
    }

    /// Takes in an alias that an earlier master had given out, if it still fits.
    pub fn restore(&mut self, subnet: &SubnetIndex, port: Guid, entry: GuidEntry) {
        let Some(capacity) = subnet.at_guid(port).map(|port| capacity(subnet, port)) else { return };
        if (1..capacity).contains(&entry.index) && entry.guid != Guid(0) && !self.is_taken(subnet, entry.guid) {
            self.insert(port, entry);
        }
    }

    pub fn forget_ports(&mut self, gone: &FxHashSet<Guid>) {
        for &port in gone {
            self.unwritten.remove(&port);
            let entries: Vec<GuidEntry> = self.aliases.of_port(port).collect();
            for entry in entries {
                Arc::make_mut(&mut self.aliases).remove(port, entry.index);
            }
        }
    }

    pub fn mark_unwritten(&mut self, port: Guid, index: u16) {
        self.unwritten.entry(port).or_default().insert(index);
    }

    /// What each port has yet to be given, in the order of the indices. The caller marks again what it fails to write.
    pub fn take_unwritten(&mut self) -> Vec<(Guid, Vec<GuidEntry>)> {
        let mut writes = Vec::new();
        for (port, indices) in std::mem::take(&mut self.unwritten) {
            let entry = |index| GuidEntry { index, guid: self.aliases.get(port, index).unwrap_or_default() };
            writes.push((port, indices.into_iter().map(entry).collect()));
        }
        writes
    }

    fn insert(&mut self, port: Guid, entry: GuidEntry) {
        Arc::make_mut(&mut self.aliases).insert(port, entry);
        self.mark_unwritten(port, entry.index);
    }

    fn is_taken(&self, subnet: &SubnetIndex, guid: Guid) -> bool {
        subnet.at_guid(guid).is_some() || self.aliases.port_of(guid).is_some()
    }

    /// It follows from the port and the index, so that a virtual function gets the same GUID from every master.
    fn make_up(&self, subnet: &SubnetIndex, port: Guid, index: u16) -> Guid {
        // Fibonacci hashing: the top bits of the product depend on all bits of the GUID.
        let port_hash = port.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let mut number = port_hash << 8 | u64::from(index);
        loop {
            let guid = Guid(ASSIGNED_PREFIX | number & ((1 << 40) - 1));
            if !self.is_taken(subnet, guid) {
                return guid;
            }
            number += 1 << 8;
        }
    }

    fn current_block(&self, asked: &GuidInfoRecord, port: &EndPort) -> GuidInfoRecord {
        let mut record = *asked;
        for (guid, index) in record.guids.iter_mut().zip(asked.first_index()..) {
            *guid = if index == 0 { port.guid } else { self.aliases.get(port.guid, index).unwrap_or_default() };
        }
        record
    }
}

fn capacity(subnet: &SubnetIndex, port: &EndPort) -> u16 {
    subnet.driver.guid_capacity(subnet.details(port))
}

/// The request's record, and the port whose table it may change.
fn addressed_block(request: &Request) -> Result<(GuidInfoRecord, &EndPort), Status> {
    request.require_components(&[bit::LID, bit::BLOCK])?;
    let record: GuidInfoRecord = request.record()?;
    let port = request.index.at_lid(record.lid).ok_or(Status::SA_NO_RECORDS)?;
    ensure(request.trusted || port.guid == request.sender().guid, Status::SA_DENIED)?;
    ensure(record.first_index() < capacity(&request.index, port), Status::SA_NO_RECORDS)?;
    let names_own_guid = record.block == 0 && request.mask.has(bit::FIRST_GUID);
    ensure_valid(!names_own_guid)?;
    Ok((record, port))
}

/// The GUIDs that the mask names, each by its place in the record and its index in the port's table.
fn named_slots(request: &Request, record: &GuidInfoRecord, port: &EndPort) -> Vec<(usize, u16)> {
    let capacity = capacity(&request.index, port);
    let mut slots = Vec::new();
    for (slot, index) in (0_u8..).zip(record.first_index()..capacity).take(record.guids.len()) {
        if request.mask.has(bit::FIRST_GUID + slot) {
            slots.push((usize::from(slot), index));
        }
    }
    slots
}
