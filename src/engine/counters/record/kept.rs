//! A record as history stores it. Any change here is a new version of the history's format.

use serde::{Deserialize, Serialize};

use super::{Faults, Record};
use crate::api::counters::{Counter, Freshness};
use crate::engine::counters::sample::{CounterSet, Sample};
use crate::engine::counters::trail::{Micros, micros, time_of};

/// It needs no other record to give totals, rates and the errors of any window, so any other can be thinned away.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    freshness: Freshness,
    misses: u8,
    /// The counters that are supported, are 64 bits wide, and have a rate.
    sets: [u32; 3],
    /// The first sample, the last sample and the last clear.
    times: [Option<Micros>; 3],
    blind: [u16; 3],
    values: [u64; Counter::COUNT],
    /// By how much each total exceeds its value. Nothing, unless the counter has been cleared.
    carried: [u64; Counter::COUNT],
    rates: [f32; Counter::COUNT],
    faults: Vec<(Micros, Faults)>,
}

impl From<&Record> for Kept {
    fn from(record: &Record) -> Self {
        let Sample { values, supported, wide } = record.last;
        Self {
            freshness: record.freshness,
            misses: record.misses,
            sets: [supported.0, wide.0, record.rated.0],
            times: [record.first_read_at, record.read_at, record.cleared_at].map(|time| time.map(micros)),
            blind: record.flow.marks().last().map_or([0; 3], |(_, flow)| flow.blind),
            values,
            carried: std::array::from_fn(|i| record.totals[i].wrapping_sub(values[i])),
            rates: record.rates,
            faults: record.faults.marks().to_vec(),
        }
    }
}

impl From<Kept> for Record {
    fn from(kept: Kept) -> Self {
        let [supported, wide, rated] = kept.sets.map(CounterSet);
        let [first_read_at, read_at, cleared_at] = kept.times.map(|time| time.map(time_of));
        let mut record = Self {
            last: Sample { values: kept.values, supported, wide },
            freshness: kept.freshness,
            first_read_at,
            read_at,
            cleared_at,
            misses: kept.misses,
            totals: std::array::from_fn(|i| kept.values[i].wrapping_add(kept.carried[i])),
            rates: kept.rates,
            rated,
            faults: kept.faults.into_iter().collect(),
            ..Self::default()
        };
        record.flow = read_at.map(|time| (micros(time), record.flow_mark(kept.blind))).into_iter().collect();
        record
    }
}

impl Record {
    /// Extends the traffic's trail backwards by an earlier record of this port. Totals start afresh with each run of
    /// the engine, so one from another run is passed over.
    pub fn precede_with(&mut self, earlier: &Self) {
        let Some(&(start, _)) = self.flow.marks().first() else { return };
        if earlier.first_read_at == self.first_read_at {
            let before = earlier.flow.marks().iter().filter(|&&(time, _)| time < start);
            self.flow = before.chain(self.flow.marks()).copied().collect();
        }
    }
}
