//! A port's counters, which grow at steady rates between the moments when somebody looks.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! counters {
    ($($name:ident $label:literal,)*) => {
        /// A counter, written as perfquery names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Counter {
            $(#[serde(rename = $label)] $name,)*
        }

        impl Counter {
            const NAMES: &[&str] = &[$($label),*];
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

counters! {
    XmitData "PortXmitData",
    RcvData "PortRcvData",
    XmitPackets "PortXmitPkts",
    RcvPackets "PortRcvPkts",
    UnicastXmitPackets "PortUnicastXmitPkts",
    UnicastRcvPackets "PortUnicastRcvPkts",
    MulticastXmitPackets "PortMulticastXmitPkts",
    MulticastRcvPackets "PortMulticastRcvPkts",
    SymbolErrors "SymbolErrorCounter",
    LinkErrorRecoveries "LinkErrorRecoveryCounter",
    LinkDowned "LinkDownedCounter",
    RcvErrors "PortRcvErrors",
    RcvRemotePhysicalErrors "PortRcvRemotePhysicalErrors",
    RcvSwitchRelayErrors "PortRcvSwitchRelayErrors",
    XmitDiscards "PortXmitDiscards",
    XmitConstraintErrors "PortXmitConstraintErrors",
    RcvConstraintErrors "PortRcvConstraintErrors",
    LocalLinkIntegrityErrors "LocalLinkIntegrityErrors",
    ExcessiveBufferOverruns "ExcessiveBufferOverrunErrors",
    Vl15Dropped "VL15Dropped",
    XmitWait "PortXmitWait",
    Qp1Dropped "QP1Dropped",
    LocalPhysicalErrors "PortLocalPhysicalErrors",
    MalformedPacketErrors "PortMalformedPktErrors",
    BufferOverrunErrors "PortBufferOverrunErrors",
    DlidMappingErrors "PortDLIDMappingErrors",
    VlMappingErrors "PortVLMappingErrors",
    LoopingErrors "PortLoopingErrors",
    InactiveDiscards "PortInactiveDiscards",
    NeighborMtuDiscards "PortNeighborMTUDiscards",
    SwitchLifetimeDiscards "PortSwLifetimeLimitDiscards",
    HoqLifetimeDiscards "PortSwHOQLifetimeLimitDiscards",
}

impl Counter {
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|i| Self::ALL[i])
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}

/// What flows through a port each second.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rates {
    pub xmit_words: f64,
    pub rcv_words: f64,
    pub wait_ticks: f64,
    pub bit_errors: f64,
}

#[derive(Default)]
pub struct Counters {
    values: [u64; Counter::NAMES.len()],
    /// What the four data counters stood at when their 32-bit twins were last cleared.
    classic_zero: [u64; 4],
    /// The rates, and the time up to which they have been added.
    growth: Option<Box<(Rates, Duration)>>,
}

/// The mean length of a data packet, in words of 4 bytes.
const PACKET_WORDS: f64 = 800.0;

impl Counters {
    pub fn add(&mut self, counter: Counter, amount: u64) {
        self[counter] = self[counter].saturating_add(amount);
    }

    /// Adds what has flowed by `now`.
    pub fn settle(&mut self, now: Duration) {
        let Some((rates, since)) = self.growth.as_deref_mut() else { return };
        let (rates, from, to) = (*rates, std::mem::replace(since, now).as_secs_f64(), now.as_secs_f64());
        for (counter, rate) in [
            (Counter::XmitData, rates.xmit_words),
            (Counter::RcvData, rates.rcv_words),
            (Counter::XmitPackets, rates.xmit_words / PACKET_WORDS),
            (Counter::RcvPackets, rates.rcv_words / PACKET_WORDS),
            (Counter::UnicastXmitPackets, rates.xmit_words / PACKET_WORDS),
            (Counter::UnicastRcvPackets, rates.rcv_words / PACKET_WORDS),
            (Counter::XmitWait, rates.wait_ticks),
            (Counter::SymbolErrors, rates.bit_errors),
            // Most damaged bits fall between packets, and few come close enough together to upset the link.
            (Counter::RcvErrors, rates.bit_errors / 8.0),
            (Counter::LocalPhysicalErrors, rates.bit_errors / 8.0),
            (Counter::LinkErrorRecoveries, rates.bit_errors / 2000.0),
        ] {
            // Rounding both times, not the difference, loses no fraction however often the port is read.
            self.add(counter, ((rate * to).floor() - (rate * from).floor()) as u64);
        }
    }

    /// Changes the rates from `now` on.
    pub fn change_rates(&mut self, now: Duration, change: impl FnOnce(&mut Rates)) {
        self.settle(now);
        let mut rates = self.growth.as_ref().map(|growth| growth.0).unwrap_or_default();
        change(&mut rates);
        match &mut self.growth {
            growth if rates == Rates::default() => *growth = None,
            Some(growth) => growth.0 = rates,
            none => *none = Some(Box::new((rates, now))),
        }
    }

    /// The value in PortCounters, before it is cut to the field's width.
    pub fn classic(&self, counter: Counter) -> u64 {
        self[counter].wrapping_sub(self.classic_zero.get(counter as usize).copied().unwrap_or(0))
    }

    /// Clears a counter in PortCounters. A data counter's 64-bit twin runs on.
    pub fn clear_classic(&mut self, counter: Counter) {
        match self.classic_zero.get_mut(counter as usize) {
            Some(zero) => *zero = self.values[counter as usize],
            None => self[counter] = 0,
        }
    }

    /// Clears a counter in PortCountersExtended. A data counter's 32-bit twin runs on.
    pub fn clear_extended(&mut self, counter: Counter) {
        let value = std::mem::take(&mut self[counter]);
        if let Some(zero) = self.classic_zero.get_mut(counter as usize) {
            *zero = zero.wrapping_sub(value);
        }
    }

    /// Sets a counter in both attributes.
    pub fn set(&mut self, counter: Counter, value: u64) {
        self[counter] = value;
        if let Some(zero) = self.classic_zero.get_mut(counter as usize) {
            *zero = 0;
        }
    }
}

impl Index<Counter> for Counters {
    type Output = u64;

    fn index(&self, counter: Counter) -> &u64 {
        &self.values[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.values[counter as usize]
    }
}
