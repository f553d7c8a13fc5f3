//! One reading of a port, from the attributes that its agent offers.

use crate::api::counters::Counter::{self, *};
use crate::wire::ib::perf::{PortCounters, PortCountersExtended, capability};
use crate::wire::mad::ClassPortInfo;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CounterSet(pub u32);

impl CounterSet {
    pub fn has(self, counter: Counter) -> bool {
        self.0 >> counter as u32 & 1 != 0
    }

    pub fn put(&mut self, counter: Counter, member: bool) {
        self.0 = self.0 & !(1 << counter as u32) | u32::from(member) << counter as u32;
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |&counter| self.has(counter))
    }
}

/// What a performance agent offers beyond the classic counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offers {
    pub extended: bool,
    casts: bool,
    /// The extended attribute holds everything, so that one packet is enough.
    pub extended_errors: bool,
    wait: bool,
    qp1: bool,
}

impl From<ClassPortInfo> for Offers {
    fn from(info: ClassPortInfo) -> Self {
        let has = |bits| info.capability_mask & bits != 0;
        let extended = has(capability::EXTENDED | capability::EXTENDED_NO_IETF);
        Self {
            extended,
            casts: has(capability::EXTENDED),
            extended_errors: extended && info.capability_mask2 & capability::ADDITIONAL_EXTENDED != 0,
            wait: has(capability::XMIT_WAIT),
            qp1: has(capability::QP1_DROPPED),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub values: [u64; Counter::COUNT],
    pub supported: CounterSet,
    /// Those read as 64 bits. The two kinds are cleared apart, so one cannot be compared with the other.
    pub wide: CounterSet,
}

/// The two attributes name their common fields alike.
macro_rules! faults_and_wait {
    ($from:expr) => {
        [
            $from.symbol_errors,
            $from.link_error_recoveries,
            $from.link_downed,
            $from.rcv_errors,
            $from.rcv_remote_physical_errors,
            $from.rcv_switch_relay_errors,
            $from.xmit_discards,
            $from.xmit_constraint_errors,
            $from.rcv_constraint_errors,
            $from.local_link_integrity_errors,
            $from.excessive_buffer_overruns,
            $from.qp1_dropped,
            $from.vl15_dropped,
            $from.xmit_wait,
        ]
    };
}

impl Sample {
    pub fn new(offers: Offers, classic: Option<&PortCounters>, extended: Option<&PortCountersExtended>) -> Self {
        let mut sample = Self::default();
        if let Some(from) = classic {
            sample.fill(SymbolErrors, &faults_and_wait!(from), false);
            sample.fill(XmitData, &[from.xmit_data, from.rcv_data, from.xmit_packets, from.rcv_packets], false);
            sample.supported.put(XmitWait, offers.wait);
            sample.supported.put(Qp1Dropped, offers.qp1);
        }
        if let Some(from) = extended {
            sample.fill(XmitData, &[from.xmit_data, from.rcv_data, from.xmit_packets, from.rcv_packets], true);
            if offers.casts {
                sample.fill(UnicastXmitPackets, &[from.unicast_xmit_packets, from.unicast_rcv_packets], true);
                sample.fill(MulticastXmitPackets, &[from.multicast_xmit_packets, from.multicast_rcv_packets], true);
            }
            if offers.extended_errors {
                sample.fill(SymbolErrors, &faults_and_wait!(from), true);
            }
        }
        sample
    }

    fn fill(&mut self, first: Counter, values: &[u64], wide: bool) {
        let first = first as usize;
        self.values[first..first + values.len()].copy_from_slice(values);
        let members = ((1 << values.len()) - 1) << first;
        self.supported.0 |= members;
        self.wide.0 |= if wide { members } else { 0 };
    }

    pub fn is_saturated(&self, counter: Counter) -> bool {
        let bits = match counter {
            _ if self.wide.has(counter) => 64,
            IntegrityErrors | BufferOverruns => 4,
            LinkRecoveries | LinkDowned | XmitConstraintErrors | RcvConstraintErrors => 8,
            _ if counter.is_fault() => 16,
            _ => 32,
        };
        self.values[counter as usize] == u64::MAX >> (64 - bits) && self.supported.has(counter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[test]
    fn every_classic_counter_saturates_at_the_width_of_its_field() {
        let full = PortCounters::decode(&[0xff; 44]).unwrap();
        let sample = Sample::new(Offers { wait: true, qp1: true, ..Offers::default() }, Some(&full), None);
        assert_eq!(sample.supported.iter().filter(|&counter| sample.is_saturated(counter)).count(), 18);
        assert!(!sample.supported.has(UnicastXmitPackets));
    }

    #[test]
    fn a_wide_counter_passes_the_classic_maximum() {
        let extended = PortCountersExtended { xmit_data: 0xffff_ffff, link_downed: 0xff, ..Default::default() };
        let offers = Offers { extended: true, extended_errors: true, ..Offers::default() };
        let sample = Sample::new(offers, None, Some(&extended));
        assert!(!sample.is_saturated(XmitData) && !sample.is_saturated(LinkDowned));
        assert_eq!(sample.values[LinkDowned as usize], 0xff);
    }
}
