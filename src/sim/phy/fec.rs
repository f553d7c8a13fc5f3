//! What FEC and retransmission make of a raw bit error rate.
//!
//! Errors come in bursts: a damaged symbol is followed by another with a chance that grows with the raw rate. So the
//! histogram falls off geometrically, and its tail reaches the limit of FEC long before a packet is lost.

pub use crate::sim::world::Counts;
use crate::types::link::phy::FecMode;
use crate::types::{Rate, Speed};

/// The chance of a further damaged symbol is this times the root of the raw rate.
const BURSTINESS: f64 = 30.0;
const MOST_BURST_CHANCE: f64 = 0.6;
/// The share of uncorrectable codewords that retransmission fails to make good.
const RETRANSMISSION_FAILURES: f64 = 1e-6;
/// How the raw errors are shared among the lanes.
const LANE_WEIGHTS: [f64; 4] = [1.6, 0.5, 1.1, 0.8];

pub fn fec_mode(speed: Speed) -> FecMode {
    match speed {
        Speed::Edr => FecMode::RS_528,
        Speed::Hdr => FecMode::RS_271_PLR,
        Speed::Ndr => FecMode::RS_272_PLR,
        Speed::Xdr => FecMode::RS_544_PLR,
        _ => FecMode::NONE,
    }
}

/// The raw rate of a sound link. `luck` is from 0 to 1.
pub fn healthy_raw_ber(speed: Speed, luck: f64) -> f64 {
    let (best, decades) = match speed {
        Speed::Edr => (1e-13, 2.0),
        Speed::Hdr => (1e-10, 2.0),
        Speed::Ndr | Speed::Xdr => (1e-9, 2.0),
        _ => return 0.0,
    };
    best * 10_f64.powf(decades * luck)
}

impl Counts {
    /// Adds `seconds` of a link whose raw rate is `raw_ber`, and on which a share `unmended` gets past every defence.
    pub fn receive(&mut self, rate: Rate, seconds: f64, raw_ber: f64, unmended: f64) {
        let bits = rate.bits_per_second().unwrap_or(0) as f64 * seconds;
        let raw = bits * raw_ber;
        self.bits += bits;

        let lanes = usize::from(rate.width.lanes().unwrap_or(1)).min(LANE_WEIGHTS.len());
        let total_weight: f64 = LANE_WEIGHTS[..lanes].iter().sum();
        for (errors, weight) in self.raw_by_lane.iter_mut().zip(&LANE_WEIGHTS[..lanes]) {
            *errors += (raw + bits * unmended) * weight / total_weight;
        }

        let fec = fec_mode(rate.speed);
        let effective = match fec.correctable_symbols() {
            Some(correctable) => self.decode(fec, correctable, bits, raw_ber),
            None => raw,
        };
        let failures = if fec.has_retransmission() { RETRANSMISSION_FAILURES } else { 1.0 };
        self.effective += effective + bits * unmended;
        self.symbol += effective * failures + bits * unmended;
    }

    /// Fills the histogram. Returns the damaged bits in the codewords that FEC could not mend.
    fn decode(&mut self, fec: FecMode, correctable: u8, bits: f64, raw_ber: f64) -> f64 {
        // A symbol has 10 bits.
        let codeword_bits = match fec {
            FecMode::RS_271_PLR => 2710.0,
            FecMode::RS_272_PLR => 2720.0,
            FecMode::RS_528 => 5280.0,
            _ => 5440.0,
        };
        let codewords = bits / codeword_bits;
        let burst_chance = (BURSTINESS * raw_ber.sqrt()).min(MOST_BURST_CHANCE);
        let mut at_least = (bits * raw_ber * (1.0 - burst_chance)).min(codewords);
        self.codewords[0] += codewords - at_least;
        for bin in &mut self.codewords[1..=usize::from(correctable)] {
            *bin += at_least * (1.0 - burst_chance);
            at_least *= burst_chance;
        }
        self.uncorrectable_codewords += at_least;
        at_least * f64::from(correctable + 1)
    }

    pub fn raw(&self) -> f64 {
        self.raw_by_lane.iter().sum()
    }

    pub fn all_codewords(&self) -> f64 {
        self.codewords.iter().sum::<f64>() + self.uncorrectable_codewords
    }
}
