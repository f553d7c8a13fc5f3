//! The time of day, for timestamps. It can jump, so durations are measured with tokio's `Instant` instead.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// The system clock counts as stepped once it is further than this from where it should be. NTP's slewing never
/// shows here, since it moves the monotonic clock too (clock_gettime(2)).
const STEP: Duration = Duration::from_millis(1);

/// Runs at the pace of tokio's clock, which tests pause, and jumps whenever the system clock is stepped.
#[derive(Clone)]
pub struct Clock {
    started_by_tokio: tokio::time::Instant,
    started: Instant,
    time_at_start: Arc<Mutex<SystemTime>>,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            started_by_tokio: tokio::time::Instant::now(),
            started: Instant::now(),
            time_at_start: Arc::new(Mutex::new(SystemTime::now())),
        }
    }

    pub fn now(&self) -> SystemTime {
        self.now_by(SystemTime::now)
    }

    fn now_by(&self, system_clock: impl FnOnce() -> SystemTime) -> SystemTime {
        let mut time_at_start = self.time_at_start.lock().unwrap_or_else(PoisonError::into_inner);
        // Read on both sides of the system clock, so that a thread which is preempted in between sees no step.
        let before = self.started.elapsed();
        let system_time = system_clock();
        let after = self.started.elapsed();
        let expected = *time_at_start + before - STEP..=*time_at_start + after + STEP;
        if !expected.contains(&system_time) {
            *time_at_start = system_time - after;
        }
        *time_at_start + self.started_by_tokio.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn a_step_either_way_shows_at_once() {
        let clock = Clock::start();
        for stepped in [SystemTime::now() + HOUR, SystemTime::now() - HOUR] {
            let error = clock.now_by(|| stepped).duration_since(stepped).unwrap_or_else(|early| early.duration());
            assert!(error < Duration::from_secs(5), "{error:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_follows_a_paused_clock_exactly() {
        let clock = Clock::start();
        let start = clock.now();
        std::thread::sleep(STEP * 5);
        tokio::time::advance(HOUR).await;
        assert_eq!(clock.now(), start + HOUR);
    }
}
