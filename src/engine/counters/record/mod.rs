//! What is remembered of one port: from samples to totals, rates and rises.

mod kept;

use std::time::SystemTime;

use super::sample::{CounterSet, Sample};
use super::trail::{Micros, Trail, micros, time_of};
use crate::api::counters::{Counter, Freshness, Point, Traffic, Value};
pub use kept::Kept;

const FAULTS: usize = Counter::FAULTS;
/// The counters behind a [`Traffic`].
const CHARTED: [Counter; 3] = [Counter::XmitData, Counter::RcvData, Counter::XmitWait];
/// Few ports have faults, so even on the largest fabric those can keep this many marks.
const FAULT_ROOM: usize = 16;

pub type Faults = [u64; FAULTS];

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub last: Sample,
    pub freshness: Freshness,
    pub first_read_at: Option<SystemTime>,
    pub read_at: Option<SystemTime>,
    pub cleared_at: Option<SystemTime>,
    /// How many samples it has taken in.
    pub samples: u32,
    /// How often in a row its agent has not answered.
    pub misses: u8,
    /// The first sample and every rise since. They never fall.
    totals: [u64; Counter::COUNT],
    rates: [f32; Counter::COUNT],
    rated: CounterSet,
    /// A mark at each rise, so a healthy port has none.
    faults: Trail<Faults>,
    flow: Trail<Flow>,
}

#[derive(Clone, Copy, Debug)]
struct Flow {
    totals: [u64; Counter::COUNT - FAULTS],
    /// For each charted counter, how many samples have given no rate. Between marks that differ here, it is unknown.
    blind: [u16; 3],
}

impl Record {
    /// Takes in a sample, and returns by how much each fault counter rose.
    pub fn add(&mut self, sample: Sample, time: SystemTime, room: usize, pins: &[Micros]) -> Faults {
        let seconds = self.read_at.and_then(|last| time.duration_since(last).ok()).map(|gap| gap.as_secs_f64());
        let before = self.fault_totals();
        let mut rises = [0; FAULTS];
        self.rated.0 &= sample.supported.0;
        for counter in sample.supported.iter() {
            let (i, value) = (counter as usize, sample.values[counter as usize]);
            let comparable =
                self.last.supported.has(counter) && self.last.wide.has(counter) == sample.wide.has(counter);
            let rise = value.checked_sub(self.last.values[i]).filter(|_| comparable);
            if comparable && rise.is_none() {
                self.cleared_at = Some(time);
            }
            self.totals[i] = if self.samples == 0 { value } else { self.totals[i].saturating_add(rise.unwrap_or(0)) };
            if let Some(fault) = rises.get_mut(i) {
                *fault = rise.unwrap_or(0);
            }
            match (rise.filter(|_| !sample.is_saturated(counter)), seconds) {
                (Some(_), Some(0.0)) => {}
                (Some(rise), Some(seconds)) => {
                    self.rates[i] = (rise as f64 / seconds) as f32;
                    self.rated.put(counter, true);
                }
                _ => self.rated.put(counter, false),
            }
        }
        if rises != [0; FAULTS] {
            if self.faults.marks().is_empty() {
                self.faults.push(self.read_at.map_or(0, micros), before, FAULT_ROOM, pins);
            }
            self.faults.push(micros(time), self.fault_totals(), room.max(FAULT_ROOM), pins);
        }
        let blind = self.flow.marks().last().map_or([0; 3], |(_, flow)| flow.blind);
        let blind = std::array::from_fn(|i| blind[i].wrapping_add(u16::from(!self.rated.has(CHARTED[i]))));
        self.flow.push(micros(time), self.flow_mark(blind), room, pins);

        self.freshness = if sample.supported.0 == 0 { Freshness::Unsupported } else { Freshness::Fresh };
        (self.last, self.read_at, self.misses) = (sample, Some(time), 0);
        self.first_read_at.get_or_insert(time);
        self.samples = self.samples.wrapping_add(1).max(1);
        rises
    }

    pub fn is_fresh(&self) -> bool {
        self.freshness == Freshness::Fresh
    }

    /// The total for export, which carries on across a clear.
    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.last.supported.has(counter).then_some(self.totals[counter as usize])
    }

    pub fn rate(&self, counter: Counter) -> Option<f64> {
        (self.is_fresh() && self.rated.has(counter)).then(|| self.rates[counter as usize].into())
    }

    pub fn traffic(&self) -> Traffic {
        traffic(CHARTED.map(|counter| self.rate(counter)))
    }

    /// By how much each fault counter has risen since `start`.
    pub fn faults_since(&self, start: Micros) -> Faults {
        self.faults.at(start).map_or([0; FAULTS], |(_, then)| std::array::from_fn(|i| self.totals[i] - then[i]))
    }

    pub fn errors_since(&self, start: Micros) -> u64 {
        self.faults.at(start).map_or(0, |_| sum(&self.faults_since(start)))
    }

    /// The sample from which a window that begins at `start` counts.
    pub fn baseline(&self, start: Micros) -> Option<SystemTime> {
        self.flow.at(start).map(|&(time, _)| time_of(time))
    }

    pub fn values(&self, start: Micros) -> [Option<Value>; Counter::COUNT] {
        let (faults, flow) = (self.faults_since(start), self.flow.at(start));
        Counter::ALL.map(|counter| {
            let i = counter as usize;
            let flowed = || flow.map_or(0, |(_, then)| self.totals[i] - then.totals[i - FAULTS]);
            self.last.supported.has(counter).then(|| Value {
                total: self.last.values[i],
                delta: faults.get(i).copied().unwrap_or_else(flowed),
                rate: self.rate(counter),
                saturated: self.last.is_saturated(counter),
            })
        })
    }

    /// A point for each stretch between the marks that are kept.
    pub fn series(&self) -> impl Iterator<Item = Point> {
        self.flow.marks().array_windows().filter(|[from, to]| from.0 < to.0).map(|[(start, from), (end, to)]| {
            let rate = |i: usize| {
                let at = CHARTED[i] as usize - FAULTS;
                let rate = (to.totals[at] - from.totals[at]) as f64 * 1e6 / (end - start) as f64;
                (from.blind[i] == to.blind[i]).then_some(rate)
            };
            let errors = self.errors_since(*start) - self.errors_since(*end);
            Point { time: time_of(*end), traffic: traffic(std::array::from_fn(rate)), errors }
        })
    }

    fn flow_mark(&self, blind: [u16; 3]) -> Flow {
        Flow { totals: std::array::from_fn(|i| self.totals[FAULTS + i]), blind }
    }

    fn fault_totals(&self) -> Faults {
        std::array::from_fn(|i| self.totals[i])
    }
}

pub fn sum(faults: &Faults) -> u64 {
    faults.iter().fold(0, |sum, &rise| sum.saturating_add(rise))
}

/// From the rates of the charted counters, whose data is in words of 4 bytes.
fn traffic([xmit, rcv, wait]: [Option<f64>; 3]) -> Traffic {
    Traffic { xmit: xmit.map(|words| words * 4.0), rcv: rcv.map(|words| words * 4.0), wait }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::counters::sample::Offers;
    use crate::wire::ib::perf::{PortCounters, PortCountersExtended};

    const SECOND: Micros = 1_000_000;

    fn classic(record: &mut Record, second: u64, xmit_data: u64, symbol_errors: u64) {
        let counters = PortCounters { xmit_data, symbol_errors, ..PortCounters::default() };
        record.add(Sample::new(Offers::default(), Some(&counters), None), time_of(second * SECOND), 64, &[]);
    }

    #[test]
    fn a_quarter_billion_words_a_second_are_a_gigabyte() {
        let mut record = Record::default();
        classic(&mut record, 1, 5, 0);
        assert_eq!(record.traffic(), Traffic::default());
        classic(&mut record, 2, 250_000_005, 0);
        assert_eq!(record.traffic(), Traffic { xmit: Some(1e9), rcv: Some(0.0), wait: None });
    }

    #[test]
    fn neither_saturation_nor_a_clear_gives_a_rate_even_in_the_chart() {
        let mut record = Record::default();
        for (second, words) in [0, 10, 0xffff_ffff, 0xffff_ffff, 200, 700].into_iter().enumerate() {
            classic(&mut record, second as u64, words, 0);
        }
        let chart: Vec<_> = record.series().map(|point| point.traffic.xmit).collect();
        assert_eq!(chart, [Some(40.0), None, None, None, Some(2000.0)]);
        assert_eq!(record.cleared_at, Some(time_of(4 * SECOND)));
        assert_eq!(record.total(Counter::XmitData), Some(0xffff_ffff + 500));
    }

    #[test]
    fn errors_leave_a_window_as_it_moves_on() {
        let mut record = Record::default();
        for (second, errors) in [(10, 900), (20, 900), (30, 907), (40, 907), (50, 910)] {
            classic(&mut record, second, 0, errors);
        }
        assert_eq!([0, 29, 30, 49, 50].map(|start| record.errors_since(start * SECOND)), [10, 10, 3, 3, 0]);
    }

    #[test]
    fn a_change_of_width_is_neither_a_rise_nor_a_clear() {
        let mut record = Record::default();
        classic(&mut record, 1, 1000, 0);
        let extended = PortCountersExtended { xmit_data: 1 << 50, ..Default::default() };
        record.add(Sample::new(Offers::default(), None, Some(&extended)), time_of(2 * SECOND), 64, &[]);
        classic(&mut record, 3, 1200, 0);
        assert_eq!((record.total(Counter::XmitData), record.cleared_at), (Some(1000), None));
    }
}
