//! How many of something each port has created.

use rustc_hash::FxHashMap;

use super::request::check;
use crate::types::Guid;
use crate::wire::mad::Status;

#[derive(Default)]
pub struct Quota {
    total: usize,
    by_port: FxHashMap<Guid, usize>,
}

impl Quota {
    pub fn take(&mut self, port: Guid, most: usize, most_per_port: usize) -> Result<(), Status> {
        let held = self.by_port.get(&port).copied().unwrap_or(0);
        check(self.total < most && held < most_per_port, Status::SA_NO_RESOURCES)?;
        self.by_port.insert(port, held + 1);
        self.total += 1;
        Ok(())
    }

    pub fn give_back(&mut self, port: Guid) {
        let Some(held) = self.by_port.remove(&port) else { return };
        self.by_port.extend((held > 1).then_some((port, held - 1)));
        self.total -= 1;
    }
}
