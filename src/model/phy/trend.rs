//! A port's errors over the last week: finely for the last minutes, and ever more coarsely before.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::limits::Measure;
use super::signal::ErrorRate;

/// About a kilobyte for each port. A stretch then spans about a fifth of its age.
const MOST_STRETCHES: usize = 40;
/// A rate over less time than this would jump about.
const SHORTEST_RATE_SECONDS: f32 = 50.0;
const KEPT_SECONDS: u32 = 7 * 86_400;
/// Added to every age, so that the newest stretches merge too once they are much shorter than this.
const LEAST_AGE_SECONDS: f32 = 600.0;

/// What was counted between two readings, or in several such times together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Both in seconds since 1970.
    pub start: u32,
    pub end: u32,
    /// How much of that time was counted.
    pub seconds: f32,
    pub bits: f32,
    /// By [`Measure`].
    pub errors: [f32; Measure::ALL.len()],
}

impl Stretch {
    /// None if no bit was received.
    pub fn rate(&self, measure: Measure) -> Option<ErrorRate> {
        let bits = f64::from(self.bits);
        let span = Duration::try_from_secs_f32(self.seconds).ok()?;
        (bits > 0.0).then(|| ErrorRate { ratio: f64::from(self.errors[measure as usize]) / bits, bits, span })
    }

    fn absorb(&mut self, other: &Self) {
        self.start = if self.end == 0 { other.start } else { self.start.min(other.start) };
        self.end = self.end.max(other.end);
        self.seconds += other.seconds;
        self.bits += other.bits;
        for (sum, errors) in self.errors.iter_mut().zip(other.errors) {
            *sum += errors;
        }
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend(pub Vec<Stretch>);

impl Trend {
    pub fn push(&mut self, stretch: Stretch) {
        // After the clock has been set back, what lay before must not seem to lie ahead.
        let step_back = self.0.last().map_or(0, |last| last.end.saturating_sub(stretch.end));
        for earlier in &mut self.0 {
            earlier.start = earlier.start.saturating_sub(step_back);
            earlier.end = earlier.end.saturating_sub(step_back);
        }
        self.0.retain(|earlier| stretch.end.saturating_sub(earlier.end) < KEPT_SECONDS);
        if self.0.len() >= MOST_STRETCHES {
            self.merge_finest_pair(stretch.end);
        }
        self.0.reserve_exact(1);
        self.0.push(stretch);
    }

    /// The rate in the newest stretches, as few as hold enough for a verdict. None of them starts before `from`.
    pub fn latest(&self, measure: Measure, from: u32) -> Option<ErrorRate> {
        let mut sum = Stretch::default();
        for stretch in self.0.iter().rev().take_while(|stretch| stretch.start >= from) {
            sum.absorb(stretch);
            if f64::from(sum.bits) >= measure.bits_needed() && sum.seconds >= SHORTEST_RATE_SECONDS {
                break;
            }
        }
        sum.rate(measure)
    }

    /// The sum of the stretches that end after `from`, and no later than `to`.
    pub fn between(&self, from: u32, to: u32) -> Stretch {
        let mut sum = Stretch::default();
        for stretch in self.0.iter().filter(|stretch| from < stretch.end && stretch.end <= to) {
            sum.absorb(stretch);
        }
        sum
    }

    /// Merges the two neighbours that are shortest for their age.
    fn merge_finest_pair(&mut self, now: u32) {
        let coarseness = |&first: &usize| {
            let [older, newer] = [self.0[first], self.0[first + 1]];
            let span = newer.end.saturating_sub(older.start) as f32;
            span / (now.saturating_sub(newer.end) as f32 + LEAST_AGE_SECONDS)
        };
        if let Some(first) = (0..self.0.len() - 1).min_by(|a, b| coarseness(a).total_cmp(&coarseness(b))) {
            let newer = self.0.remove(first + 1);
            self.0[first].absorb(&newer);
        }
    }
}

/// A time as [`Stretch::end`] has it.
pub fn unix_seconds(time: SystemTime) -> u32 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_1970.as_secs().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_loses_no_error_and_keeps_the_last_hour_fine() {
        let mut trend = Trend::default();
        for reading in 1..=1000 {
            let end = reading * 300;
            trend.push(Stretch { start: end - 300, end, seconds: 300.0, bits: 1.0, errors: [2.0, 0.0, 0.0, 0.0] });
        }
        assert_eq!(trend.0.len(), MOST_STRETCHES);
        assert_eq!(trend.between(0, u32::MAX).errors[0], 2000.0);
        let last_hour = trend.0.iter().filter(|stretch| stretch.end > 300_000 - 3600);
        assert!(last_hour.count() >= 6, "{trend:?}");
    }
}
