//! One reading of a port's counters.

use std::ops::Index;

use super::counter::{Counter, CounterSet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// 0 for a counter that is not supported.
    pub values: CounterValues<u64>,
    pub supported: CounterSet,
    /// Those read as 64 bits. A device clears its narrow and its wide counters apart, so the two do not compare.
    pub wide: CounterSet,
    /// The Tick of PortSamplesControl, which gives PortXmitWait its unit. It is read only once a port has waited.
    pub wait_tick: Option<u8>,
    pub omni_path: Option<Box<OmniPathSample>>,
}

/// What only an Omni-Path port tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OmniPathSample {
    /// LinkQualityIndicator: 5 is excellent, 1 bad, and 0 a link that is down.
    pub quality: u8,
    pub congestion: CongestionCounters,
}

/// The counters of Omni-Path's congestion control.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CongestionCounters {
    /// SwPortCongestion.
    pub discards: u64,
    pub rcv_fecn: u64,
    pub rcv_becn: u64,
    pub mark_fecn: u64,
    /// PortXmitTimeCong.
    pub time_congested: u64,
}

impl Sample {
    pub fn set_narrow(&mut self, counter: Counter, value: u64) {
        self.values.set(counter, value);
        self.supported.insert(counter);
        self.wide.remove(counter);
    }

    pub fn set_wide(&mut self, counter: Counter, value: u64) {
        self.values.set(counter, value);
        self.supported.insert(counter);
        self.wide.insert(counter);
    }

    pub fn has_errors_or_waits(&self) -> bool {
        self.values.faults.is_some() || self.values[Counter::XmitWait] > 0
    }

    /// Whether the counter is stuck at its maximum.
    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.supported.contains(counter) && self.values[counter] == counter.maximum(self.wide.contains(counter))
    }

    /// Whether both samples took the counter from the same register.
    pub fn is_comparable(&self, other: &Self, counter: Counter) -> bool {
        self.supported.contains(counter)
            && other.supported.contains(counter)
            && self.wide.contains(counter) == other.wide.contains(counter)
    }
}

/// A number for each counter. The fault counters take no room while they are all 0, as they are at most ports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CounterValues<T> {
    faults: Option<Box<[T; Counter::FAULTS]>>,
    others: [T; Counter::OTHERS],
}

/// A type of number whose 0 can be lent.
pub trait Zero: Copy + PartialEq + 'static {
    const ZERO: &Self;
}

impl Zero for u64 {
    const ZERO: &Self = &0;
}

impl Zero for f32 {
    const ZERO: &Self = &0.0;
}

impl<T: Zero> CounterValues<T> {
    pub fn set(&mut self, counter: Counter, value: T) {
        if !counter.is_fault() {
            self.others[counter.index() - Counter::FAULTS] = value;
        } else if value != self[counter] {
            let none = [*T::ZERO; Counter::FAULTS];
            let faults = self.faults.get_or_insert_with(|| Box::new(none));
            faults[counter.index()] = value;
            if **faults == none {
                self.faults = None;
            }
        }
    }
}

impl<T: Zero> Index<Counter> for CounterValues<T> {
    type Output = T;

    fn index(&self, counter: Counter) -> &T {
        match &self.faults {
            _ if !counter.is_fault() => &self.others[counter.index() - Counter::FAULTS],
            Some(faults) => &faults[counter.index()],
            None => T::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counter_holds_its_own_value_and_leaves_no_trace_at_0() {
        for counter in Counter::ALL {
            let mut values = CounterValues::default();
            values.set(counter, 7_u64);
            assert_eq!(
                Counter::ALL.map(|other| values[other]),
                Counter::ALL.map(|other| 7 * u64::from(other == counter))
            );
            values.set(counter, 0);
            assert_eq!(values, CounterValues::default());
        }
    }
}
