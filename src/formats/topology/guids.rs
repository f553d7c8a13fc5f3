//! Keeps the GUIDs of a file unique, and makes up those that it leaves out.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::source::{Line, error_on, on_line};
use crate::formats::error::Error;
use crate::types::Guid;

/// Has the bit that marks an EUI-64 as locally administered, which no vendor uses.
const FIRST_SPARE: u64 = 0x0200_0000_0000_0000;

#[derive(Default)]
pub struct UniqueGuids {
    /// Each with the line that gave it.
    taken: FxHashMap<Guid, Line>,
    spares_used: u64,
}

impl UniqueGuids {
    /// `what` names the kind of GUID in the error, if it is taken already.
    pub fn claim(&mut self, guid: Guid, line: Line, what: &str) -> Result<(), Error> {
        let Some(other) = self.taken.insert(guid, line) else { return Ok(()) };
        let earlier = on_line(line.min(other));
        Err(error_on(line.max(other), format!("{what} {guid} is defined twice: here and {earlier}")))
    }

    /// `wanted` if it is free, or else a spare.
    pub fn make_up(&mut self, mut wanted: Guid) -> Guid {
        loop {
            if let Entry::Vacant(slot) = self.taken.entry(wanted)
                && wanted != Guid(0)
            {
                slot.insert(None);
                return wanted;
            }
            self.spares_used += 1;
            wanted = Guid(FIRST_SPARE + self.spares_used);
        }
    }
}
