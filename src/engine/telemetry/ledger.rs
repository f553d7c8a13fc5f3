//! Which cable is in which port, by its serial number.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::phy::ModuleId;
use crate::types::{Name, PortId};

#[derive(Clone, Default)]
pub struct Ledger {
    /// The last module that each port held, whether or not it is still there.
    by_port: FxHashMap<PortId, Holding>,
    /// A cable has two ends, and a splitter or a twin-port transceiver is in several ports.
    places: FxHashMap<Arc<ModuleId>, Vec<PortId>>,
    /// The vendors and part numbers, which many modules share.
    names: FxHashSet<Name>,
}

#[derive(Clone, PartialEq)]
struct Holding {
    module: Arc<ModuleId>,
    before: Option<Arc<ModuleId>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    pub replaces: Option<ModuleId>,
    pub moved_from: Option<PortId>,
    /// The cable's other end has seen the same change.
    pub is_told_already: bool,
}

impl Ledger {
    pub fn last_in(&self, port: PortId) -> Option<&ModuleId> {
        self.by_port.get(&port).map(|holding| &*holding.module)
    }

    pub fn holds(&self, port: PortId, module: &ModuleId) -> bool {
        self.last_in(port) == Some(module)
    }

    /// Notes what a port holds. `is_still_in` tells whether the module is known to be in some other port now.
    pub fn note(
        &mut self,
        port: PortId,
        peer: Option<PortId>,
        module: &ModuleId,
        is_still_in: impl Fn(PortId) -> bool,
    ) -> Option<Change> {
        if module.serial.raw().is_empty() || self.holds(port, module) {
            return None;
        }
        let module = self.shared(module);
        let places = self.places.entry(module.clone()).or_insert_with(|| Vec::with_capacity(2));
        places.retain(|&place| place != port);
        let left = places.iter().rposition(|&place| Some(place) != peer && !is_still_in(place));
        let moved_from = left.map(|position| places.remove(position));
        places.push(port);

        let holding = Holding { module, before: self.by_port.get(&port).map(|holding| holding.module.clone()) };
        let is_told_already = moved_from.is_none() && peer.and_then(|peer| self.by_port.get(&peer)) == Some(&holding);
        let replaces = holding.before.as_deref().cloned();
        self.by_port.insert(port, holding);
        (replaces.is_some() || moved_from.is_some()).then_some(Change { replaces, moved_from, is_told_already })
    }

    /// The one copy that all the module's places hold.
    fn shared(&mut self, module: &ModuleId) -> Arc<ModuleId> {
        if let Some((known, _)) = self.places.get_key_value(module) {
            return known.clone();
        }
        let vendor = self.shared_name(&module.vendor);
        let part = self.shared_name(&module.part);
        Arc::new(ModuleId { vendor, part, serial: module.serial.clone() })
    }

    fn shared_name(&mut self, name: &Name) -> Name {
        self.names.insert(name.clone());
        self.names.get(name).unwrap_or(name).clone()
    }

    pub fn retain(&mut self, keeps: impl Fn(PortId) -> bool) {
        self.by_port.retain(|&port, _| keeps(port));
        self.places.retain(|_, places| {
            places.retain(|&port| keeps(port));
            !places.is_empty()
        });
    }
}
