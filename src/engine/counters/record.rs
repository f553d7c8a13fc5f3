//! What is remembered of one port: from samples to totals, rates and rises.

use std::array;

use super::scores::CongestionRises;
use super::series::{Checkpoint, Retention, Series};
use super::timeline::{Moment, Now};
use super::traffic_series::{CHARTED, TrafficCheckpoint, TrafficSeries, TrafficTotals, Unrated};
use crate::api::counters::{Freshness, Point, Traffic, Value};
use crate::model::counter::{Counter, CounterSet, PerCounter};
use crate::model::sample::{CounterValues, Sample};

/// Few ports have faults, so even on the largest fabric those can keep this many checkpoints.
const FEWEST_FAULT_CHECKPOINTS: usize = 16;

/// A count for each fault counter, by [`Counter::index`].
pub type Faults = [u64; Counter::FAULTS];

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub last: Sample,
    pub freshness: Freshness,
    pub first_read_at: Option<Moment>,
    pub read_at: Option<Moment>,
    /// How many samples it has taken in.
    pub samples: u32,
    /// How often in a row its agent has not answered.
    pub misses: u8,
    /// A second, between the last two samples. Only those in `rated` mean anything.
    pub rates: CounterValues<f32>,
    pub rated: CounterSet,
    pub unrated: Unrated,
    /// Between the last two samples of an Omni-Path port.
    pub congestion: Option<Box<CongestionRises>>,
    /// The totals of the counters that count no faults, at each sample before the last.
    traffic: TrafficSeries,
    incidents: Option<Box<Incidents>>,
}

/// What most ports never have.
#[derive(Clone, Debug, Default)]
struct Incidents {
    cleared_at: Option<Moment>,
    /// Each counter's total less its last value, wrapping around. It is 0 until the counter is cleared.
    carried: CounterValues<u64>,
    /// The fault counters' totals at each rise.
    faults: Series<Faults>,
}

impl Record {
    /// Takes in a sample, and returns by how much each fault counter rose.
    pub fn add(&mut self, sample: Sample, at: Moment, retention: Retention) -> Faults {
        let seconds = self.read_at.map_or(0.0, |last| at.since(last).as_secs_f64());
        let faults_before = self.fault_totals();
        let traffic_before = self.newest_traffic();
        let mut fault_rises = Faults::default();
        for counter in Counter::ALL {
            let rise = self.rise_to(&sample, counter, at);
            let value = sample.values[counter];
            let total = if self.samples == 0 { value } else { self.running_total(counter) };
            self.carry(counter, total.saturating_add(rise.unwrap_or(0)).wrapping_sub(value));
            if counter.is_fault() {
                fault_rises[counter.index()] = rise.unwrap_or(0);
            }
            match rise {
                Some(rise) if !sample.is_saturated(counter) && !self.has_fallen(&sample, counter) => {
                    self.update_rate(counter, rise, seconds)
                }
                _ => self.rated.remove(counter),
            }
        }
        self.freshness = if sample.supported.is_empty() { Freshness::Unsupported } else { Freshness::Fresh };
        self.congestion = CongestionRises::between(&self.last, &sample).map(Box::new);
        self.last = sample;
        if fault_rises != Faults::default() {
            self.add_fault_checkpoint(faults_before, at, retention);
        }
        self.read_at = Some(at);
        self.add_traffic_checkpoint(traffic_before, retention);

        self.first_read_at.get_or_insert(at);
        self.misses = 0;
        self.samples = self.samples.wrapping_add(1).max(1);
        fault_rises
    }

    /// The counter's rise since the last sample, if that can be told.
    fn rise_to(&mut self, sample: &Sample, counter: Counter, at: Moment) -> Option<u64> {
        let value = sample.values[counter];
        if !sample.is_comparable(&self.last, counter) {
            return None;
        }
        if self.has_fallen(sample, counter) {
            // Counters do not wrap, so somebody has cleared it.
            self.incidents.get_or_insert_default().cleared_at = Some(at);
            // opa-fm does so as a matter of course, and most often where errors are many. What the counter holds
            // has all come since then, so it is the least that it has risen by.
            return sample.omni_path.is_some().then_some(value);
        }
        Some(value - self.last.values[counter])
    }

    fn carried(&self, counter: Counter) -> u64 {
        self.incidents.as_ref().map_or(0, |incidents| incidents.carried[counter])
    }

    fn carry(&mut self, counter: Counter, carried: u64) {
        if carried != self.carried(counter) {
            self.incidents.get_or_insert_default().carried.set(counter, carried);
        }
    }

    fn has_fallen(&self, sample: &Sample, counter: Counter) -> bool {
        sample.values[counter] < self.last.values[counter]
    }

    /// Two samples of one moment leave the rate as it was.
    #[expect(clippy::cast_possible_truncation, reason = "a rate needs no more than seven digits")]
    fn update_rate(&mut self, counter: Counter, rise: u64, seconds: f64) {
        if seconds > 0.0 {
            self.rates.set(counter, (rise as f64 / seconds) as f32);
            self.rated.insert(counter);
        }
    }

    fn add_fault_checkpoint(&mut self, totals_before: Faults, at: Moment, retention: Retention) {
        let retention = Retention { capacity: retention.capacity.max(FEWEST_FAULT_CHECKPOINTS), ..retention };
        let totals = self.fault_totals();
        let faults = &mut self.incidents.get_or_insert_default().faults;
        // The first rise needs a checkpoint to count from.
        if faults.checkpoints().is_empty() {
            faults.push(self.read_at.unwrap_or(at), totals_before, retention);
        }
        faults.push(at, totals, retention);
    }

    fn add_traffic_checkpoint(&mut self, previous: Option<TrafficCheckpoint>, retention: Retention) {
        for (count, counter) in self.unrated.iter_mut().zip(CHARTED) {
            if !self.rated.contains(counter) {
                *count = count.wrapping_add(1);
            }
        }
        if let Some((previous, newest)) = previous.zip(self.newest_traffic()) {
            self.traffic.push(&previous, &newest, retention);
        }
    }

    /// For a record read from the history, once it has its last sample.
    pub fn restore(&mut self, totals: &PerCounter<u64>, cleared_at: Option<Moment>, faults: Series<Faults>) {
        for (counter, total) in totals.iter() {
            self.carry(counter, total.wrapping_sub(self.last.values[counter]));
        }
        if cleared_at.is_some() || !faults.checkpoints().is_empty() {
            let incidents = self.incidents.get_or_insert_default();
            incidents.cleared_at = cleared_at;
            incidents.faults = faults;
        }
    }

    /// Extends the traffic's series backwards by an earlier record of this port. Totals start afresh with each run of
    /// the engine, so one from another run is passed over.
    pub fn prepend_traffic(&mut self, earlier: &Self) {
        let mut checkpoints: Vec<_> = self.traffic_checkpoints().collect();
        let Some(&oldest) = checkpoints.last() else { return };
        if earlier.first_read_at == self.first_read_at {
            checkpoints.extend(earlier.traffic_checkpoints().filter(|checkpoint| checkpoint.at < oldest.at));
            self.traffic = TrafficSeries::of(&checkpoints);
        }
    }

    /// When a counter was last seen to fall.
    pub fn cleared_at(&self) -> Option<Moment> {
        self.incidents.as_ref()?.cleared_at
    }

    /// The fault counters' totals at each rise, oldest first. A healthy port has none.
    pub fn fault_checkpoints(&self) -> &[Checkpoint<Faults>] {
        self.incidents.as_ref().map_or(&[], |incidents| incidents.faults.checkpoints())
    }

    /// The first sample and every rise since. It never falls.
    pub fn running_total(&self, counter: Counter) -> u64 {
        self.last.values[counter].wrapping_add(self.carried(counter))
    }

    pub fn is_fresh(&self) -> bool {
        self.freshness == Freshness::Fresh
    }

    pub fn is_stale(&self) -> bool {
        self.freshness == Freshness::Stale
    }

    /// The total for export, which carries on across a clear.
    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.last.supported.contains(counter).then(|| self.running_total(counter))
    }

    pub fn rate(&self, counter: Counter) -> Option<f64> {
        (self.is_fresh() && self.rated.contains(counter)).then(|| self.rates[counter].into())
    }

    /// From 1 to 5. None on InfiniBand, for a link that is down, and for a port that no longer answers.
    pub fn link_quality(&self) -> Option<u8> {
        let quality = self.last.omni_path.as_ref()?.quality;
        (self.is_fresh() && quality > 0).then_some(quality)
    }

    pub fn traffic(&self) -> Traffic {
        traffic_from(CHARTED.map(|counter| self.rate(counter)))
    }

    /// By how much each fault counter has risen since `start`.
    pub fn faults_since(&self, start: Moment) -> Faults {
        let then = self.incidents.as_ref().and_then(|incidents| incidents.faults.at(start));
        let Some(then) = then else { return Faults::default() };
        let totals = self.fault_totals();
        array::from_fn(|index| totals[index].saturating_sub(then.value[index]))
    }

    /// The rise of all fault counters together.
    pub fn errors_since(&self, start: Moment) -> u64 {
        // Nearly every port takes this way out, in every pass over the fabric.
        if self.fault_checkpoints().is_empty() {
            return 0;
        }
        sum(&self.faults_since(start))
    }

    /// The sample from which a window that begins at `start` counts.
    pub fn baseline(&self, start: Moment) -> Option<Moment> {
        self.traffic_at(start).map(|checkpoint| checkpoint.at)
    }

    pub fn values(&self, start: Moment) -> PerCounter<Option<Value>> {
        let fault_rises = self.faults_since(start);
        let traffic_then = self.traffic_at(start);
        let rise = |counter: Counter| match traffic_then {
            _ if counter.is_fault() => fault_rises[counter.index()],
            Some(then) => self.running_total(counter).saturating_sub(then.value.total(counter)),
            None => 0,
        };
        PerCounter::from_fn(|counter| {
            self.last.supported.contains(counter).then(|| Value {
                total: self.last.values[counter],
                delta: rise(counter),
                rate: self.rate(counter),
                saturated: self.last.is_saturated(counter),
            })
        })
    }

    /// A point for each stretch between two checkpoints.
    pub fn chart(&self, now: Now) -> Vec<Point> {
        let mut checkpoints: Vec<_> = self.traffic_checkpoints().collect();
        checkpoints.reverse();
        let stretches = checkpoints.array_windows().filter(|[from, to]| from.at < to.at);
        let point = |[from, to]: &[TrafficCheckpoint; 2]| Point {
            time: now.time_of(to.at),
            traffic: mean_traffic(from, to),
            errors: self.errors_since(from.at).saturating_sub(self.errors_since(to.at)),
        };
        stretches.map(point).collect()
    }

    /// The last checkpoint at or before `moment`, or else the first.
    fn traffic_at(&self, moment: Moment) -> Option<TrafficCheckpoint> {
        let mut oldest = None;
        for checkpoint in self.traffic_checkpoints() {
            oldest = Some(checkpoint);
            if checkpoint.at <= moment {
                break;
            }
        }
        oldest
    }

    /// Newest first.
    fn traffic_checkpoints(&self) -> impl Iterator<Item = TrafficCheckpoint> {
        self.newest_traffic().into_iter().flat_map(|newest| self.traffic.back_from(newest))
    }

    fn newest_traffic(&self) -> Option<TrafficCheckpoint> {
        let totals = array::from_fn(|index| self.running_total(Counter::ALL[Counter::FAULTS + index]));
        Some(Checkpoint { at: self.read_at?, value: TrafficTotals { totals, unrated: self.unrated } })
    }

    fn fault_totals(&self) -> Faults {
        array::from_fn(|index| self.running_total(Counter::ALL[index]))
    }
}

pub fn sum(faults: &Faults) -> u64 {
    faults.iter().fold(0, |sum, &rise| sum.saturating_add(rise))
}

fn mean_traffic(from: &TrafficCheckpoint, to: &TrafficCheckpoint) -> Traffic {
    let seconds = to.at.since(from.at).as_secs_f64();
    traffic_from(array::from_fn(|index| {
        let counter = CHARTED[index];
        let rise = to.value.total(counter).saturating_sub(from.value.total(counter));
        let always_rated = from.value.unrated[index] == to.value.unrated[index];
        always_rated.then_some(rise as f64 / seconds)
    }))
}

/// From the rates of the charted counters, in their own units.
fn traffic_from([xmit, rcv, wait]: [Option<f64>; CHARTED.len()]) -> Traffic {
    let in_bytes = |rate: Option<f64>, counter: Counter| Some(rate? * counter.bytes_each()? as f64);
    Traffic { xmit: in_bytes(xmit, Counter::XmitData), rcv: in_bytes(rcv, Counter::RcvData), wait, wait_share: None }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    const RETENTION: Retention = Retention { capacity: 64, pinned: &[] };

    fn second(second: i64) -> Moment {
        Moment(second * 1_000_000)
    }

    fn add_narrow(record: &mut Record, at: i64, words_sent: u64, symbol_errors: u64) {
        let mut sample = Sample::default();
        sample.set_narrow(Counter::XmitData, words_sent);
        sample.set_narrow(Counter::RcvData, 0);
        sample.set_narrow(Counter::SymbolErrors, symbol_errors);
        record.add(sample, second(at), RETENTION);
    }

    #[test]
    fn a_quarter_billion_words_a_second_are_a_gigabyte() {
        let mut record = Record::default();
        add_narrow(&mut record, 1, 5, 0);
        assert_eq!(record.traffic(), Traffic::default());
        add_narrow(&mut record, 2, 250_000_005, 0);
        assert_eq!(record.traffic(), Traffic { xmit: Some(1e9), rcv: Some(0.0), ..Traffic::default() });
    }

    #[test]
    fn neither_saturation_nor_a_clear_gives_a_rate_even_in_the_chart() {
        let mut record = Record::default();
        for (at, words) in (0..).zip([0, 10, 0xffff_ffff, 0xffff_ffff, 200, 700]) {
            add_narrow(&mut record, at, words, 0);
        }
        let now = Now { moment: second(0), time: SystemTime::UNIX_EPOCH };
        let chart: Vec<_> = record.chart(now).iter().map(|point| point.traffic.xmit).collect();
        assert_eq!(chart, [Some(40.0), None, None, None, Some(2000.0)]);
        assert_eq!(record.cleared_at(), Some(second(4)));
        assert_eq!(record.total(Counter::XmitData), Some(0xffff_ffff + 500));
    }

    #[test]
    fn errors_leave_a_window_as_it_moves_on() {
        let mut record = Record::default();
        for (at, errors) in [(10, 900), (20, 900), (30, 907), (40, 907), (50, 910)] {
            add_narrow(&mut record, at, 0, errors);
        }
        for (start, errors) in [(0, 10), (29, 10), (30, 3), (49, 3), (50, 0)] {
            assert_eq!(record.errors_since(second(start)), errors, "since second {start}");
        }
    }

    #[test]
    fn a_change_of_width_is_neither_a_rise_nor_a_clear() {
        let mut record = Record::default();
        add_narrow(&mut record, 1, 1000, 0);
        let mut wide = Sample::default();
        wide.set_wide(Counter::XmitData, 1 << 50);
        record.add(wide, second(2), RETENTION);
        add_narrow(&mut record, 3, 1200, 0);
        assert_eq!(record.total(Counter::XmitData), Some(1000));
        assert_eq!(record.cleared_at(), None);
    }
}
