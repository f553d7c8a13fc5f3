//! What Omni-Path does otherwise. Its default partition is for management alone, and applications have one of their own.

use super::table::{Table, is_default, is_empty, place};
use crate::types::PKey;

/// The partition in which an HFI boots, and opa-fm's virtual fabric `Default`.
pub const APPLICATIONS: PKey = PKey(0x8001);
/// The virtual fabrics of opa-fm's default settings.
pub const UNCONFIGURED: &str = "Default=0x0001,ipoib: ALL=full; Admin=0x7fff: ALL=limited, SELF=full;";

/// hfi1 expects the limited key of the management partition in this slot, and the full one in the next.
const LIMITED_MANAGEMENT_SLOT: usize = 1;
const MANAGEMENT_SLOTS: usize = 2;

/// Whether the table is as a device has it after booting. Only one whose switch port has MgmtAllowed has the full key.
pub fn is_factory_table(table: &[PKey]) -> bool {
    table.iter().all(|&key| is_empty(key) || is_default(key) || key == APPLICATIONS)
}

/// Lays `keys` out in a table like `held`. Every port gets the limited management key, also beside the full one.
pub fn place_around_management(held: &[PKey], keys: Vec<PKey>, index0: Option<PKey>) -> Table {
    let reserved = LIMITED_MANAGEMENT_SLOT..LIMITED_MANAGEMENT_SLOT + MANAGEMENT_SLOTS;
    if held.len() < reserved.end {
        return place(held, keys, index0);
    }
    let full = if keys.contains(&PKey::DEFAULT) { PKey::DEFAULT } else { PKey(0) };
    let others: Vec<PKey> = keys.into_iter().filter(|&key| !is_default(key)).collect();
    let mut other_slots = held.to_vec();
    other_slots.drain(reserved);

    // A program that names no partition uses slot 0, so that is empty only on a port that has no key for it.
    let keeps_slot0 = others.iter().any(|key| key.base() == held[0].base());
    let newcomer = if keeps_slot0 { None } else { others.iter().copied().find(|key| !other_slots.contains(key)) };
    let first = index0.filter(|&key| !is_default(key)).or(newcomer);
    let mut table = place(&other_slots, others, first);
    table.slots.splice(LIMITED_MANAGEMENT_SLOT..LIMITED_MANAGEMENT_SLOT, [PKey::DEFAULT.with_membership(false), full]);
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(held: [u16; 5], keys: &[u16], index0: Option<u16>) -> Vec<u16> {
        let keys = keys.iter().copied().map(PKey).collect();
        let table = place_around_management(&held.map(PKey), keys, index0.map(PKey));
        table.slots.iter().map(|key| key.0).collect()
    }

    #[test]
    fn no_other_key_takes_a_management_slot() {
        let factory = [0x8001, 0x7fff, 0xffff, 0, 0];
        assert_eq!(placed(factory, &[0x7fff, 0x8010, 0x8020], None), [0x8010, 0x7fff, 0, 0x8020, 0]);
        assert_eq!(placed(factory, &[0xffff], Some(0xffff)), [0, 0x7fff, 0xffff, 0, 0]);
    }

    #[test]
    fn a_key_in_use_keeps_its_slot_unless_the_config_moves_it() {
        let held = [0x8010, 0x7fff, 0, 0x8020, 0];
        assert_eq!(placed(held, &[0x7fff, 0x8020], None), [0, 0x7fff, 0, 0x8020, 0]);
        assert_eq!(placed(held, &[0x7fff, 0x8030, 0x8010], None), [0x8010, 0x7fff, 0, 0, 0x8030]);
        assert_eq!(placed(held, &[0x7fff, 0x8010, 0x8020], Some(0x8020)), [0x8020, 0x7fff, 0, 0, 0x8010]);
    }
}
