//! The time of day.

use std::time::SystemTime;

use tokio::time::Instant;

#[derive(Clone)]
pub struct Clock {
    started: Instant,
    time_at_start: SystemTime,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), time_at_start: SystemTime::now() }
    }

    /// The time of day by tokio's clock, so that it follows a paused one.
    pub fn now(&self) -> SystemTime {
        self.time_at_start + self.started.elapsed()
    }
}
