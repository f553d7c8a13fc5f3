//! The engine's own counters, in columns for this sweep, the last sweep and the total.

mod counts;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::api::control::StatsRow;
pub use counts::{Count, DropReason, Gauge, Group, PacketStats, Peak, WireName};

/// Counts since the engine started, in the order of their rows.
type Tally = BTreeMap<(Group, Cow<'static, str>), u64>;

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    counts: FxHashMap<Count, u64>,
    peaks: BTreeMap<Peak, Columns>,
    at_this_sweeps_start: Tally,
    at_last_sweeps_start: Tally,
    at_reset: Tally,
}

#[derive(Clone, Copy, Default)]
struct Columns {
    this_sweep: u64,
    last_sweep: u64,
    total: u64,
}

impl Meter {
    /// Counts one more.
    pub fn add(&self, count: Count) {
        *self.lock().counts.entry(count).or_default() += 1;
    }

    /// Keeps the value if it is the highest so far.
    pub fn observe(&self, peak: Peak, value: impl TryInto<u64>) {
        let value = value.try_into().unwrap_or(u64::MAX);
        let mut state = self.lock();
        let highest = state.peaks.entry(peak).or_default();
        highest.this_sweep = highest.this_sweep.max(value);
        highest.total = highest.total.max(value);
    }

    /// Makes this sweep's column the last sweep's.
    pub fn roll_over(&self, packets: &PacketStats) {
        let mut state = self.lock();
        let now = state.tally(packets);
        state.at_last_sweeps_start = std::mem::replace(&mut state.at_this_sweeps_start, now);
        for peak in state.peaks.values_mut() {
            peak.last_sweep = std::mem::take(&mut peak.this_sweep);
        }
    }

    pub fn reset(&self, packets: &PacketStats) {
        let mut state = self.lock();
        let now = state.tally(packets);
        state.at_this_sweeps_start = now.clone();
        state.at_last_sweeps_start = now.clone();
        state.at_reset = now;
        for peak in state.peaks.values_mut() {
            *peak = Columns::default();
        }
    }

    pub fn rows(&self, packets: &PacketStats) -> Vec<StatsRow> {
        let state = self.lock();
        let mut rows = Vec::new();
        for (key, now) in state.tally(packets) {
            let then = |tally: &Tally| tally.get(&key).copied().unwrap_or(0);
            let columns = Columns {
                this_sweep: now - then(&state.at_this_sweeps_start),
                last_sweep: then(&state.at_this_sweeps_start) - then(&state.at_last_sweeps_start),
                total: now - then(&state.at_reset),
            };
            rows.push(columns.counter_row(key.0, &key.1));
        }
        for (peak, columns) in &state.peaks {
            rows.push(columns.gauge_row(Group::Peaks, peak.name()));
        }
        for &(gauge, value) in &packets.gauges {
            let value = value as u64;
            let columns = Columns { this_sweep: value, last_sweep: value, total: value };
            rows.push(columns.gauge_row(Group::Receive, gauge.name()));
        }
        rows.sort_by_key(|row| row.group.to_lowercase());
        rows
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Our own counts together with the driver's.
    fn tally(&self, packets: &PacketStats) -> Tally {
        let own = self.counts.iter().map(|(&count, &value)| (count, value));
        let mut tally = Tally::new();
        for (count, value) in own.chain(packets.counts.iter().copied()) {
            *tally.entry(count.row()).or_default() += value;
        }
        tally
    }
}

impl Columns {
    fn counter_row(self, group: Group, name: &str) -> StatsRow {
        let Self { this_sweep, last_sweep, total } = self;
        StatsRow { group: group.name().into(), name: name.into(), gauge: false, this_sweep, last_sweep, total }
    }

    fn gauge_row(self, group: Group, name: &str) -> StatsRow {
        StatsRow { gauge: true, ..self.counter_row(group, name) }
    }
}
