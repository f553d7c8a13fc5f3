//! Further GUIDs of a port, which ConnectX-3 adapters register for their virtual functions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::engine::driver::sa_server::GuidEntry;
use crate::types::Guid;

#[derive(Clone, Default)]
pub struct AliasGuids {
    /// By the port's own GUID, and the index in its table.
    by_slot: BTreeMap<(Guid, u16), Guid>,
    port_by_alias: FxHashMap<Guid, Guid>,
}

impl AliasGuids {
    pub fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    pub fn port_of(&self, alias: Guid) -> Option<Guid> {
        self.port_by_alias.get(&alias).copied()
    }

    pub fn get(&self, port: Guid, index: u16) -> Option<Guid> {
        self.by_slot.get(&(port, index)).copied()
    }

    /// Each alias, with its port's own GUID.
    pub fn iter(&self) -> impl Iterator<Item = (Guid, GuidEntry)> {
        self.by_slot.iter().map(|(&(port, index), &guid)| (port, GuidEntry { index, guid }))
    }

    pub fn of_port(&self, port: Guid) -> impl Iterator<Item = GuidEntry> {
        self.by_slot.range((port, 0)..=(port, u16::MAX)).map(|(&(_, index), &guid)| GuidEntry { index, guid })
    }

    /// No port may have the alias yet. It replaces the one in its slot.
    pub fn insert(&mut self, port: Guid, entry: GuidEntry) {
        self.remove(port, entry.index);
        self.by_slot.insert((port, entry.index), entry.guid);
        self.port_by_alias.insert(entry.guid, port);
    }

    pub fn remove(&mut self, port: Guid, index: u16) {
        if let Some(alias) = self.by_slot.remove(&(port, index)) {
            self.port_by_alias.remove(&alias);
        }
    }
}
