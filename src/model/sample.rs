//! One reading of a port's counters.

use super::counter::{Counter, CounterSet, PerCounter};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// 0 for a counter that is not supported.
    pub values: PerCounter<u64>,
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
        self.values[counter] = value;
        self.supported.insert(counter);
        self.wide.remove(counter);
    }

    pub fn set_wide(&mut self, counter: Counter, value: u64) {
        self.values[counter] = value;
        self.supported.insert(counter);
        self.wide.insert(counter);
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
