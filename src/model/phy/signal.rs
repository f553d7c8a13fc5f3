//! What a port's receiver has counted.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::Measure;
use super::module::Optics;
use super::unavailable::{Known, Unavailable};

/// All that changes while a link is up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub errors: Known<ErrorCounts>,
    pub histogram: Known<Histogram>,
    pub retransmission: Known<Retransmission>,
    pub optics: Known<Optics>,
}

impl Signal {
    pub fn unavailable(why: Unavailable) -> Self {
        Self { errors: Err(why), histogram: Err(why), retransmission: Err(why), optics: Err(why) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CountSource {
    /// The vendor's registers, which count bits.
    Vendor,
    /// PortExtendedSpeedsCounters, which count symbols and blocks. Each is at least one bit, so a rate is a floor.
    Standard,
}

/// Since the device's counters were last cleared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorCounts {
    pub source: CountSource,
    pub elapsed: Option<Duration>,
    pub bits: Option<u64>,
    /// Before FEC.
    pub raw_by_lane: Vec<u64>,
    /// After FEC.
    pub effective: u64,
    /// After retransmission too.
    pub symbol: Option<u64>,
    /// The raw, effective and symbol rates as the device works them out, to one digit.
    pub stated: [Option<f64>; 3],
}

impl ErrorCounts {
    pub fn raw(&self) -> u64 {
        self.raw_by_lane.iter().fold(0, |sum, &lane| sum.saturating_add(lane))
    }
}

/// Codewords by the number of symbols that FEC mended in them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    pub bins: Vec<Bin>,
    /// The most that it can mend.
    pub correctable: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bin {
    pub least_symbols: u8,
    pub most_symbols: u8,
    pub codewords: u64,
}

impl std::fmt::Display for Bin {
    /// `3`, or `4-5`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.least_symbols, self.most_symbols) {
            (least, most) if least == most => least.fmt(f),
            (least, most) => f.pad(&format!("{least}-{most}")),
        }
    }
}

impl Histogram {
    /// From this many damaged symbols on, a codeword has used over three quarters of what FEC can mend.
    pub fn near_limit_from(&self) -> u8 {
        self.correctable - self.correctable / 4
    }

    pub fn near_limit(&self) -> u64 {
        let near = self.bins.iter().filter(|bin| bin.least_symbols >= self.near_limit_from());
        near.fold(0, |sum, bin| sum.saturating_add(bin.codewords))
    }

    /// The most symbols that a codeword is known to have needed.
    pub fn worst(&self) -> Option<u8> {
        self.bins.iter().filter(|bin| bin.codewords > 0).map(|bin| bin.least_symbols).max()
    }
}

/// Link-level retransmission, in codewords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retransmission {
    pub received: u64,
    pub rejected: u64,
    pub uncorrectable: u64,
    pub sent: u64,
    pub resent: u64,
    pub retry_events: u64,
}

/// Errors for each bit, with how much stands behind that figure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorRate {
    pub ratio: f64,
    pub bits: f64,
    pub span: Duration,
}

impl ErrorRate {
    pub fn errors(self) -> f64 {
        self.ratio * self.bits
    }

    /// The rate if no further error came until `bits` had been received. A burst in a short time is no verdict.
    pub fn spread_over(self, bits: f64) -> f64 {
        self.ratio * (self.bits / bits).min(1.0)
    }
}

/// A rate for each [`Measure`] that the port has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ErrorRates([Option<ErrorRate>; Measure::ALL.len()]);

impl ErrorRates {
    pub fn from_fn(rate: impl FnMut(Measure) -> Option<ErrorRate>) -> Self {
        Self(Measure::ALL.map(rate))
    }

    pub fn get(&self, measure: Measure) -> Option<ErrorRate> {
        self.0[measure as usize]
    }
}

/// `3e-7`, `2.5e-12`, or `0` if no error was counted.
pub fn ber(ratio: f64) -> String {
    if ratio == 0.0 { "0".into() } else { format!("{ratio:.1e}").replace(".0e", "e") }
}
