//! Lays P_Keys out in a port's table.

use crate::types::PKey;

const EMPTY: PKey = PKey(0);

pub struct Table {
    pub slots: Vec<PKey>,
    /// How many keys found no room.
    pub left_out: usize,
}

/// 0x0000 and 0x8000 both mark an empty slot.
pub fn is_empty(key: PKey) -> bool {
    key.base() == 0
}

/// Whether it is of the default partition, in which all management traffic travels.
pub fn is_default(key: PKey) -> bool {
    key.base() == PKey::DEFAULT.base()
}

/// Whether the table is as a device has it after booting.
pub fn is_factory_table(table: &[PKey]) -> bool {
    table.iter().all(|&key| is_empty(key) || key == PKey::DEFAULT)
}

/// Whether `held` lets a port do anything that `wanted` would not.
pub fn grants_more(held: &[PKey], wanted: &[PKey]) -> bool {
    let is_covered = |key: PKey| wanted.contains(&key) || wanted.contains(&key.with_membership(true));
    held.iter().any(|&key| !is_empty(key) && !is_covered(key))
}

/// Lays `keys` out in a table like `held`, with `first` in slot 0. Running connections refer to slots, so any other key
/// stays where it is.
pub fn place(held: &[PKey], mut keys: Vec<PKey>, first: Option<PKey>) -> Table {
    let mut slots = vec![EMPTY; held.len()];
    if let (Some(slot), Some(first)) = (slots.first_mut(), first) {
        *slot = first;
        keys.retain(|&key| key != first);
    }
    // Puts each key that is left into the first free slot whose old key `suits` it.
    let mut place_where = |suits: fn(PKey, PKey) -> bool| {
        keys.retain(|&key| {
            let free = slots.iter_mut().zip(held).find(|(slot, old)| **slot == EMPTY && suits(**old, key));
            let Some((slot, _)) = free else { return true };
            *slot = key;
            false
        });
    };
    place_where(|old, key| old == key);
    place_where(|old, key| old.base() == key.base());
    place_where(|old, _| is_empty(old));
    // A slot just vacated comes last, since a connection that still refers to it would land in another partition.
    place_where(|_, _| true);

    // Turning one mark of an empty slot into the other is not worth a Set.
    for (slot, &old) in slots.iter_mut().zip(held) {
        if *slot == EMPTY && is_empty(old) {
            *slot = old;
        }
    }
    Table { slots, left_out: keys.len() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(held: &[u16], keys: &[u16], first: Option<u16>) -> (Vec<u16>, usize) {
        let all = |keys: &[u16]| keys.iter().copied().map(PKey).collect::<Vec<_>>();
        let table = place(&all(held), all(keys), first.map(PKey));
        (table.slots.iter().map(|key| key.0).collect(), table.left_out)
    }

    #[test]
    fn a_key_keeps_its_slot_even_when_its_membership_changes() {
        assert_eq!(
            placed(&[0x8001, 0, 0xffff, 0], &[0x7fff, 0x8002, 0x8001], None),
            (vec![0x8001, 0x8002, 0x7fff, 0], 0)
        );
    }

    #[test]
    fn a_slot_just_vacated_is_used_last() {
        assert_eq!(placed(&[0xffff, 0x8001, 0], &[0xffff, 0x8002], None), (vec![0xffff, 0, 0x8002], 0));
    }

    #[test]
    fn index0_moves_the_default_key_aside_and_overflow_is_counted() {
        assert_eq!(placed(&[0xffff, 0], &[0xffff, 0x8001, 0x8002], Some(0x8001)), (vec![0x8001, 0xffff], 1));
    }
}
