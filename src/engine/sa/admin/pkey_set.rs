//! The partitions that a port is in.

use std::sync::Arc;

use crate::types::PKey;

/// One key for each partition, in the order of their numbers. Clones share the list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PKeySet(Arc<[PKey]>);

impl PKeySet {
    pub fn only(key: PKey) -> Self {
        Self([key].into())
    }

    /// Of a full and a limited key of one partition, the full one counts. A port whose table could not be read gets
    /// the least that every port has.
    pub fn of_table(table: Option<&[PKey]>) -> Self {
        let Some(table) = table else { return Self::only(PKey::DEFAULT.with_membership(false)) };
        let mut keys: Vec<PKey> = table.iter().copied().filter(|key| key.base() != 0).collect();
        keys.sort_by_key(|key| (key.base(), !key.is_full()));
        keys.dedup_by_key(|key| key.base());
        Self(keys.into())
    }

    /// The key that it holds of a partition.
    #[inline]
    pub fn get(&self, partition: PKey) -> Option<PKey> {
        let index = self.0.binary_search_by_key(&partition.base(), |key| key.base()).ok()?;
        Some(self.0[index])
    }

    #[inline]
    pub fn contains(&self, partition: PKey) -> bool {
        self.get(partition).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = PKey> {
        self.0.iter().copied()
    }

    #[inline]
    pub fn may_talk_to(&self, other: &Self) -> bool {
        self.iter().any(|key| other.get(key).is_some_and(|theirs| key.admits(theirs)))
    }
}
