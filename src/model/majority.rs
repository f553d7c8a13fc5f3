//! What most of a number of things have in common.

use std::collections::BTreeMap;

/// The commonest of some values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commonest<T> {
    pub value: T,
    pub count: usize,
    /// Of all the values.
    pub total: usize,
}

/// Of values that are equally common, the greatest.
pub fn commonest<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<Commonest<T>> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    let total = counts.values().sum();
    let (value, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    Some(Commonest { value, count, total })
}

impl<T> Commonest<T> {
    /// More than half have it, and so do at least two.
    pub fn is_majority(&self) -> bool {
        self.count >= 2 && self.count * 2 > self.total
    }

    /// Three quarters have it, so that whatever differs is an exception.
    pub fn is_rule(&self) -> bool {
        self.count >= 2 && self.count * 4 >= self.total * 3
    }
}

/// Of two in the middle, the greater.
pub fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    let middle = values.len() / 2;
    values.into_iter().nth(middle)
}
