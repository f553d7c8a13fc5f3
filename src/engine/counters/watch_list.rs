//! The ports that some console shows, with the points of their charts.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::timeline::{Moment, Now};
use crate::api::counters::{Point, ReadPorts, Traffic};
use crate::types::PortId;

/// A console renews its interest every second, so this outlasts a few slow frames.
const LEASE: Duration = Duration::from_secs(5);
/// Five minutes of a chart.
const MOST_POINTS: usize = 300;

#[derive(Default)]
pub struct WatchList(FxHashMap<PortId, Watched>);

struct Watched {
    until: Instant,
    points: VecDeque<FinePoint>,
}

/// A [`Point`] in steady time.
pub struct FinePoint {
    pub at: Moment,
    pub traffic: Traffic,
    pub errors: u64,
}

impl WatchList {
    /// Adds the ports, or renews their leases.
    pub fn watch(&mut self, ports: &[PortId]) {
        let until = Instant::now() + LEASE;
        for &port in ports {
            if let Some(watched) = self.0.get_mut(&port) {
                watched.until = until;
            } else if self.0.len() < ReadPorts::MOST {
                self.0.insert(port, Watched { until, points: VecDeque::new() });
            }
        }
    }

    /// Drops the ports whose lease has run out, and returns the others.
    pub fn current(&mut self) -> Vec<PortId> {
        let now = Instant::now();
        self.0.retain(|_, watched| watched.until > now);
        self.0.keys().copied().collect()
    }

    /// Does nothing for a port that is not watched.
    pub fn plot(&mut self, port: PortId, point: impl FnOnce() -> FinePoint) {
        let Some(watched) = self.0.get_mut(&port) else { return };
        if watched.points.len() == MOST_POINTS {
            watched.points.pop_front();
        }
        watched.points.push_back(point());
    }

    /// Replaces the end of a coarse chart with the fine points that there are.
    pub fn refine(&self, port: PortId, chart: &mut Vec<Point>, now: Now) {
        let Some(watched) = self.0.get(&port) else { return };
        let Some(first) = watched.points.front() else { return };
        chart.retain(|coarse| coarse.time < now.time_of(first.at));
        for fine in &watched.points {
            chart.push(Point { time: now.time_of(fine.at), traffic: fine.traffic, errors: fine.errors });
        }
    }
}
