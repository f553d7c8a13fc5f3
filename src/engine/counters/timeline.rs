//! Steady time. Rates, windows and ages are worked out in it, so that a step of the system's clock cannot spoil them.
//! It becomes a time of day only to be shown.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::{Add, Sub};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::engine::runtime::Clock;
use crate::model::event::{Event, EventLog};

/// Two clocks cannot be read at the same instant, so a difference below this is no step.
const SMALLEST_STEP: Duration = Duration::from_millis(50);

/// A point in steady time, in microseconds. Until the clock is stepped, they count from 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}

pub fn micros(span: Duration) -> i64 {
    span.as_micros().try_into().unwrap_or(i64::MAX)
}

/// Microseconds since 1970. An earlier time gives 0.
pub fn unix_micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, micros)
}

pub fn from_unix_micros(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Moment(micros).since(Moment(0))
}

/// One instant by both clocks, with which any other converts from one to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    pub moment: Moment,
    pub time: SystemTime,
}

impl Now {
    pub fn time_of(self, moment: Moment) -> SystemTime {
        from_unix_micros(moment.0.saturating_add(self.clock_ahead()))
    }

    pub fn moment_of(self, time: SystemTime) -> Moment {
        Moment(unix_micros(time).saturating_sub(self.clock_ahead()))
    }

    fn clock_ahead(self) -> i64 {
        unix_micros(self.time).saturating_sub(self.moment.0)
    }
}

pub struct Timeline {
    clock: Clock,
    started: Instant,
    time_at_start: SystemTime,
    /// The sum of the clock's steps, in microseconds.
    stepped: Cell<i64>,
}

impl Timeline {
    pub fn new(clock: Clock) -> Self {
        Self { started: Instant::now(), time_at_start: clock.now(), stepped: Cell::new(0), clock }
    }

    pub fn moment(&self) -> Moment {
        Moment(unix_micros(self.time_at_start + self.started.elapsed()))
    }

    pub fn now(&self) -> Now {
        self.now_by(self.clock.now())
    }

    fn now_by(&self, clock: SystemTime) -> Now {
        let moment = self.moment();
        let clock_ahead = unix_micros(clock) - moment.0;
        if (clock_ahead - self.stepped.get()).abs() >= micros(SMALLEST_STEP) {
            self.stepped.set(clock_ahead);
        }
        Now { moment, time: from_unix_micros(moment.0 + self.stepped.get()) }
    }
}

/// The events that the live log holds, each placed in steady time.
#[derive(Clone, Default)]
pub struct TimedEvents {
    events: VecDeque<(Moment, Arc<Event>)>,
    caught_up_at: Moment,
}

impl TimedEvents {
    /// Takes in the log's new events. They happened since the last call, whatever a stepped clock wrote on them.
    pub fn catch_up(&mut self, log: &EventLog, now: Now) {
        let last_sequence = self.events.back().map_or(0, |(_, event)| event.sequence);
        for event in log.since(last_sequence) {
            self.caught_up_at = now.moment_of(event.time).min(now.moment).max(self.caught_up_at);
            self.events.push_back((self.caught_up_at, event.clone()));
        }
        self.caught_up_at = now.moment;
        let dropped = self.events.len().saturating_sub(log.since(0).len());
        self.events.drain(..dropped);
    }

    /// The events after the one numbered `sequence`, oldest first.
    pub fn since(&self, sequence: u64) -> impl Iterator<Item = (Moment, &Event)> {
        let first = self.events.partition_point(|(_, event)| event.sequence <= sequence);
        self.events.range(first..).map(|(moment, event)| (*moment, event.as_ref()))
    }

    pub fn last_sequence(&self) -> u64 {
        self.events.back().map_or(0, |(_, event)| event.sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::counters::Window;
    use crate::engine::counters::Store;
    use crate::model::event::{EventKind, Fact, Level};

    const SECOND: Duration = Duration::from_secs(1);
    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn a_step_moves_the_time_of_day_and_neither_the_moment_nor_a_window() {
        let timeline = Timeline::new(Clock::start());
        let mut store = Store::default();
        let before = timeline.now();
        let zeroed = Window::Since(before.time);
        assert_eq!(store.pin(zeroed, before), before.moment);
        tokio::time::advance(SECOND).await;
        for stepped in [before.time + HOUR, before.time - HOUR] {
            let after = timeline.now_by(stepped);
            assert_eq!(after, Now { moment: before.moment + SECOND, time: stepped });
            assert_eq!(after.time_of(before.moment), stepped - SECOND);
            assert_eq!(store.pin(Window::Last(SECOND), after), before.moment);
            assert_eq!(store.pin(zeroed, after), before.moment);
        }
    }

    #[test]
    fn an_event_from_just_before_a_step_is_placed_since_the_last_look() {
        let start = Now { moment: Moment(0), time: SystemTime::UNIX_EPOCH + 100 * HOUR };
        let mut log = EventLog::default();
        let fact = Fact::Recorded(String::new());
        let kind = EventKind::LinkDown;
        log.push(Event { sequence: 0, time: start.time, level: Level::Info, kind, fact, ports: Vec::new() });
        for stepped in [start.time + HOUR, start.time - HOUR] {
            let mut events = TimedEvents::default();
            events.catch_up(&EventLog::default(), start);
            let now = Now { moment: start.moment + SECOND, time: stepped };
            events.catch_up(&log, now);
            let (at, _) = events.since(0).next().unwrap();
            assert!((start.moment..=now.moment).contains(&at), "{at:?}");
        }
    }
}
