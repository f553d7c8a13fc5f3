//! How many of something each port has created.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::types::Guid;
use crate::wire::mad::Status;

#[derive(Default)]
pub struct Quota {
    total: usize,
    by_port: FxHashMap<Guid, usize>,
}

impl Quota {
    pub fn take(&mut self, port: Guid, max_total: usize, max_per_port: usize) -> Result<(), Status> {
        let held = self.by_port.get(&port).copied().unwrap_or(0);
        if self.total >= max_total || held >= max_per_port {
            return Err(Status::SA_NO_RESOURCES);
        }
        self.by_port.insert(port, held + 1);
        self.total += 1;
        Ok(())
    }

    pub fn give_back(&mut self, port: Guid) {
        let Entry::Occupied(mut held) = self.by_port.entry(port) else { return };
        self.total -= 1;
        *held.get_mut() -= 1;
        if *held.get() == 0 {
            held.remove();
        }
    }
}
