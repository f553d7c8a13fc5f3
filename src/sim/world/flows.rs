//! The data traffic that is running.

use std::ops::Range;
use std::time::Duration;

use super::table::PortIx;

#[derive(Default)]
pub struct Load {
    pub jobs: Vec<Job>,
    /// The exit ports along every flow's route, one route after another.
    pub hops: Vec<PortIx>,
    /// Routes may have changed, and a timer is set to follow them again.
    pub reroute_due: bool,
    /// When the flows' rates were last worked out.
    pub shared_at: Duration,
}

/// The flows of one `Traffic`.
pub struct Job {
    pub id: u32,
    /// Decides how its load wanders.
    pub seed: u64,
    pub vary: f64,
    pub flows: Vec<Flow>,
}

pub struct Flow {
    pub from: PortIx,
    pub to: PortIx,
    /// In bits a second.
    pub demand: f64,
    /// Its part of `Load::hops`. Empty while there is no route.
    pub route: Range<usize>,
}

impl Load {
    pub fn flows(&self) -> impl Iterator<Item = &Flow> {
        self.jobs.iter().flat_map(|job| &job.flows)
    }

    /// How long rates stay as they are. It grows with the number of flows, so that working out the rates takes about
    /// 1% of the time.
    pub fn period(&self) -> Duration {
        let flows: usize = self.jobs.iter().map(|job| job.flows.len()).sum();
        Duration::from_secs(1).max(Duration::from_micros(100 * flows as u64))
    }
}
