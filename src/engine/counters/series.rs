//! A bounded series of checkpoints of a value: dense for the recent past, and ever thinner further back.

use std::time::Duration;

use super::timeline::Moment;

/// The longest window on offer. Only a pinned moment reaches further.
const LONGEST_WINDOW: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint<T> {
    pub at: Moment,
    pub value: T,
}

/// Which checkpoints a series keeps.
#[derive(Clone, Copy)]
pub struct Retention<'a> {
    pub capacity: usize,
    /// The checkpoint that holds the value at one of these moments is kept, even beyond the capacity.
    pub pinned: &'a [Moment],
}

impl Retention<'_> {
    /// Which of `count` checkpoints should go, if any. `at` gives their moments, oldest first.
    pub fn next_to_drop(self, count: usize, at: impl Fn(usize) -> Moment) -> Option<usize> {
        if count <= self.capacity {
            return None;
        }
        let may_drop = |index: usize| !self.pinned.iter().any(|pin| (at(index)..at(index + 1)).contains(pin));
        let oldest_has_expired = at(1) + LONGEST_WINDOW < at(count - 1);
        if oldest_has_expired && may_drop(0) {
            return Some(0);
        }
        least_missed(count, &at, may_drop)
    }
}

#[derive(Clone, Debug)]
pub struct Series<T>(Vec<Checkpoint<T>>);

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<Checkpoint<T>> for Series<T> {
    fn from_iter<I: IntoIterator<Item = Checkpoint<T>>>(checkpoints: I) -> Self {
        Self(checkpoints.into_iter().collect())
    }
}

impl<T> Series<T> {
    /// Adds the newest checkpoint, and thins the older ones to fit.
    pub fn push(&mut self, at: Moment, value: T, retention: Retention) {
        let length = self.0.len();
        // There is a series for each port, so none may hold more memory than it will use.
        if length == self.0.capacity() {
            self.0.reserve_exact(length.min(retention.capacity.saturating_sub(length)) + 1);
        }
        self.0.push(Checkpoint { at, value });
        while let Some(index) = retention.next_to_drop(self.0.len(), |index| self.0[index].at) {
            self.0.remove(index);
        }
        self.0.shrink_to(retention.capacity + 1);
    }

    /// The last checkpoint at or before `moment`, or else the first.
    pub fn at(&self, moment: Moment) -> Option<&Checkpoint<T>> {
        let later = self.0.partition_point(|checkpoint| checkpoint.at <= moment);
        self.0.get(later.saturating_sub(1))
    }

    /// Oldest first.
    pub fn checkpoints(&self) -> &[Checkpoint<T>] {
        &self.0
    }
}

/// Of `count` rising moments, the one whose loss leaves the smallest gap for its age. Never the first or the last.
pub fn least_missed(count: usize, at: impl Fn(usize) -> Moment, may_drop: impl Fn(usize) -> bool) -> Option<usize> {
    let last = count.checked_sub(1)?;
    let newest = at(last);
    let mut lowest_cost = f64::INFINITY;
    let mut best = None;
    for index in 1..last {
        let before = at(index - 1);
        let gap = at(index + 1).0.saturating_sub(before.0) as f64;
        let age = newest.0.saturating_sub(before.0) as f64 + 1.0;
        let cost = gap / age;
        if cost < lowest_cost && may_drop(index) {
            lowest_cost = cost;
            best = Some(index);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_DAYS: i64 = 172_800;

    fn second(second: i64) -> Moment {
        Moment(second * 1_000_000)
    }

    /// Each value is the second at which it was added.
    fn two_days(pinned: &[Moment]) -> Series<i64> {
        let mut series = Series::default();
        for value in (0..=TWO_DAYS).step_by(10) {
            series.push(second(value), value, Retention { capacity: 64, pinned });
        }
        series
    }

    #[test]
    fn every_window_starts_near_where_it_should() {
        let series = two_days(&[]);
        assert_eq!(series.0.len(), 64);
        assert_eq!(series.0.capacity(), 65);
        for window in [300, 3600, 86_400] {
            let covered = TWO_DAYS - series.at(second(TWO_DAYS - window)).unwrap().value;
            assert!((window..window * 13 / 10).contains(&covered), "{covered} s for a window of {window} s");
        }
    }

    #[test]
    fn a_pinned_moment_stays_exact() {
        let series = two_days(&[second(1_234), second(100_005)]);
        assert_eq!(series.at(second(1_234)).unwrap().value, 1_230);
        assert_eq!(series.at(second(100_005)).unwrap().value, 100_000);
    }
}
