//! The ports that some console shows, with the points of their charts.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::api::counters::{Point, ReadPorts};
use crate::types::PortId;

/// A console renews its interest every second, so this outlasts a few slow frames.
const LEASE: Duration = Duration::from_secs(5);
/// Five minutes of a chart.
const POINTS: usize = 300;

#[derive(Default)]
pub struct Screen(FxHashMap<PortId, Shown>);

struct Shown {
    until: Instant,
    points: VecDeque<Point>,
}

impl Screen {
    pub fn show(&mut self, ports: impl IntoIterator<Item = PortId>) {
        let until = Instant::now() + LEASE;
        for port in ports {
            if self.0.len() < ReadPorts::MOST || self.0.contains_key(&port) {
                self.0.entry(port).or_insert(Shown { until, points: VecDeque::new() }).until = until;
            }
        }
    }

    /// The ports that are still shown.
    pub fn ports(&mut self) -> Vec<PortId> {
        let now = Instant::now();
        self.0.retain(|_, shown| shown.until > now);
        self.0.keys().copied().collect()
    }

    pub fn plot(&mut self, port: PortId, point: impl FnOnce() -> Point) {
        let Some(Shown { points, .. }) = self.0.get_mut(&port) else { return };
        if points.len() == POINTS {
            points.pop_front();
        }
        points.push_back(point());
    }

    /// Replaces the end of a coarse series with the fine points that there are.
    pub fn refine(&self, port: PortId, series: &mut Vec<Point>) {
        let Some(Shown { points, .. }) = self.0.get(&port) else { return };
        let Some(first) = points.front() else { return };
        // A mark's time is rounded down, so the first fine point must not count as later than its own mark.
        series.retain(|point| point.time + Duration::from_millis(1) < first.time);
        series.extend(points);
    }
}
