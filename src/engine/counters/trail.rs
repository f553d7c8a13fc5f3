//! A bounded record of how a value grew: dense for the recent past, and ever thinner further back.

use std::time::{Duration, SystemTime};

/// The longest window on offer. Only a pinned moment reaches further.
const DAY: Micros = 86_400_000_000;

/// A time of day in half the room of a `SystemTime`.
pub type Micros = u64;

pub fn micros(time: SystemTime) -> Micros {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros().min(i64::MAX as u128) as u64)
}

pub fn time_of(micros: Micros) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros)
}

#[derive(Clone, Debug)]
pub struct Trail<T>(Vec<(Micros, T)>);

impl<T> Default for Trail<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(Micros, T)> for Trail<T> {
    fn from_iter<I: IntoIterator<Item = (Micros, T)>>(marks: I) -> Self {
        Self(marks.into_iter().collect())
    }
}

impl<T> Trail<T> {
    /// Adds the newest mark. Beyond `room` marks one goes, but never the one that holds the value at a pinned moment.
    pub fn push(&mut self, time: Micros, value: T, room: usize, pins: &[Micros]) {
        let marks = &mut self.0;
        if marks.len() == marks.capacity() {
            marks.reserve_exact(marks.len().min(room.saturating_sub(marks.len())) + 1);
        }
        marks.push((time, value));
        while marks.len() > room {
            let free = |i: usize| !pins.iter().any(|pin| (marks[i].0..marks[i + 1].0).contains(pin));
            let expired = (marks[1].0 + DAY < time && free(0)).then_some(0);
            let Some(i) = expired.or_else(|| least_missed(marks.len(), |i| marks[i].0, free)) else { break };
            marks.remove(i);
        }
        marks.shrink_to(room + 1);
    }

    /// The last mark at or before `time`, or else the first.
    pub fn at(&self, time: Micros) -> Option<&(Micros, T)> {
        self.0.get(self.0.partition_point(|mark| mark.0 <= time).saturating_sub(1))
    }

    pub fn marks(&self) -> &[(Micros, T)] {
        &self.0
    }
}

/// Of `count` rising times, the inner one whose loss leaves the smallest gap for its age.
pub fn least_missed(count: usize, time: impl Fn(usize) -> Micros, free: impl Fn(usize) -> bool) -> Option<usize> {
    let newest = time(count.checked_sub(1)?);
    let mut best = (f64::INFINITY, None);
    for i in 1..count - 1 {
        let before = time(i - 1);
        let cost = time(i + 1).saturating_sub(before) as f64 / (newest.saturating_sub(before) + 1) as f64;
        if cost < best.0 && free(i) {
            best = (cost, Some(i));
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Micros = 1_000_000;

    fn two_days(pins: &[Micros]) -> Trail<u64> {
        let mut trail = Trail::default();
        for second in (0..=172_800).step_by(10) {
            trail.push(second * SECOND, second, 64, pins);
        }
        trail
    }

    #[test]
    fn every_window_starts_near_where_it_should() {
        let trail = two_days(&[]);
        assert_eq!((trail.0.len(), trail.0.capacity()), (64, 65));
        for window in [300, 3600, 86_400] {
            let covered = 172_800 - trail.at((172_800 - window) * SECOND).unwrap().1;
            assert!((window..window * 13 / 10).contains(&covered), "{covered} s for a window of {window} s");
        }
    }

    #[test]
    fn a_pinned_moment_stays_exact() {
        let pins = [1_234 * SECOND, 100_005 * SECOND];
        let trail = two_days(&pins);
        assert_eq!(pins.map(|pin| trail.at(pin).unwrap().1), [1_230, 100_000]);
    }
}
