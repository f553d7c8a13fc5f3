//! A port's counters, which grow at steady rates between the moments when somebody looks.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use crate::formats::scenario::Counter;

/// The mean length of a data packet, in words of 4 bytes.
const PACKET_WORDS: f64 = 800.0;
/// Most damaged bits fall between packets, and few come close enough together to upset the link.
const BIT_ERRORS_PER_BAD_PACKET: f64 = 8.0;
const BIT_ERRORS_PER_RECOVERY: f64 = 2000.0;
/// Omni-Path counts as congested only the part of the waiting in which a queue is over its threshold.
const WAIT_TICKS_PER_CONGESTED_TICK: f64 = 8.0;
/// The first counters, which exist twice: with 32 bits in PortCounters and with 64 in PortCountersExtended.
const DATA_COUNTERS: usize = 4;

/// What flows through a port each second.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rates {
    pub xmit_words: f64,
    pub rcv_words: f64,
    pub wait_ticks: f64,
    pub bit_errors: f64,
}

pub struct Counters {
    values: [u64; Counter::ALL.len()],
    /// What the data counters stood at when their 32-bit versions were last cleared.
    classic_zero: [u64; DATA_COUNTERS],
    growth: Option<Box<Growth>>,
}

impl Default for Counters {
    fn default() -> Self {
        Self { values: [0; Counter::ALL.len()], classic_zero: [0; DATA_COUNTERS], growth: None }
    }
}

struct Growth {
    rates: Rates,
    /// The time up to which the rates have been added.
    added_until: Duration,
}

impl Counters {
    pub fn add(&mut self, counter: Counter, amount: u64) {
        self[counter] = self[counter].saturating_add(amount);
    }

    /// Adds what has flowed by `now`.
    pub fn settle(&mut self, now: Duration) {
        let Some(growth) = &mut self.growth else { return };
        let rates = growth.rates;
        let from = growth.added_until.as_secs_f64();
        let to = now.as_secs_f64();
        growth.added_until = now;
        for (counter, rate) in [
            (Counter::XmitData, rates.xmit_words),
            (Counter::RcvData, rates.rcv_words),
            (Counter::XmitPackets, rates.xmit_words / PACKET_WORDS),
            (Counter::RcvPackets, rates.rcv_words / PACKET_WORDS),
            (Counter::UnicastXmitPackets, rates.xmit_words / PACKET_WORDS),
            (Counter::UnicastRcvPackets, rates.rcv_words / PACKET_WORDS),
            (Counter::XmitWait, rates.wait_ticks),
            (Counter::XmitTimeCongested, rates.wait_ticks / WAIT_TICKS_PER_CONGESTED_TICK),
            (Counter::SymbolErrors, rates.bit_errors),
            (Counter::RcvErrors, rates.bit_errors / BIT_ERRORS_PER_BAD_PACKET),
            (Counter::LocalPhysicalErrors, rates.bit_errors / BIT_ERRORS_PER_BAD_PACKET),
            (Counter::LinkErrorRecoveries, rates.bit_errors / BIT_ERRORS_PER_RECOVERY),
        ] {
            self.add(counter, count_between(rate, from, to));
        }
    }

    /// Changes the rates from `now` on.
    pub fn change_rates(&mut self, now: Duration, change: impl FnOnce(&mut Rates)) {
        self.settle(now);
        let mut rates = self.growth.as_ref().map(|growth| growth.rates).unwrap_or_default();
        change(&mut rates);
        if rates == Rates::default() {
            self.growth = None;
        } else if let Some(growth) = &mut self.growth {
            growth.rates = rates;
        } else {
            self.growth = Some(Box::new(Growth { rates, added_until: now }));
        }
    }

    /// The value in PortCounters, before it is cut to the field's width.
    pub fn classic(&self, counter: Counter) -> u64 {
        self[counter].wrapping_sub(self.classic_zero.get(counter as usize).copied().unwrap_or(0))
    }

    /// Clears a counter in PortCounters. A data counter's 64-bit version runs on.
    pub fn clear_classic(&mut self, counter: Counter) {
        match self.classic_zero.get_mut(counter as usize) {
            Some(zero) => *zero = self.values[counter as usize],
            None => self[counter] = 0,
        }
    }

    /// Clears a counter in PortCountersExtended. A data counter's 32-bit version runs on.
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

/// How much a rate adds between two times. Rounding at both times, and not the difference, loses no fraction however
/// often the port is read.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a whole number that is not negative")]
fn count_between(rate: f64, from: f64, to: f64) -> u64 {
    ((rate * to).floor() - (rate * from).floor()) as u64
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
