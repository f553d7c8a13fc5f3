//! A port's physical counters.

use crate::wire::layout::layout;

/// The most bins that PPHCR describes.
pub const MOST_BINS: usize = 16;

layout! {
    /// Port performance counters. One group of them follows.
    pub struct Ppcnt[8] = 0x5008 {
        port: u8 = (8, 8),
        /// Whether `port` is the InfiniBand port number, and not the chip's local port.
        by_ib_port: bool = (17, 1),
        group: u8 = (26, 6).hex(),
        /// Clears the group, even in a Get.
        clear: bool = (32, 1),
    }

    /// `coefficient` × 10^−`magnitude`.
    pub struct StatedBer[2] {
        magnitude: u8 = (0, 8),
        coefficient: u8 = (12, 4),
    }

    /// Everything counts from the last clear.
    pub struct ErrorGroup[0x84] {
        milliseconds: u64 = (0, 64),
        received_bits: u64 = (8 * 0x08, 64),
        /// Bits that neither FEC nor retransmission mended.
        symbol_errors: u64 = (8 * 0x10, 64),
        /// Damaged bits before FEC, by the link's lane.
        raw_errors: [u64; 8] = (8 * 0x20, 512),
        raw_ber: StatedBer = (8 * 0x62, 16),
        effective_ber: StatedBer = (8 * 0x66, 16),
        symbol_ber: StatedBer = (8 * 0x6a, 16),
        /// Bits that FEC did not mend.
        effective_errors: u64 = (8 * 0x7c, 64),
    }

    /// Physical layer retransmission (PLR), in codewords.
    pub struct RetransmissionGroup[0x30] {
        received: u64 = (0, 64),
        rejected: u64 = (8 * 0x08, 64),
        uncorrectable: u64 = (8 * 0x10, 64),
        sent: u64 = (8 * 0x18, 64),
        resent: u64 = (8 * 0x20, 64),
        retry_events: u64 = (8 * 0x28, 64),
    }

    /// Codewords by how many symbols FEC had to mend in them. [`Pphcr`] says what each bin stands for.
    pub struct HistogramGroup[0x80] {
        codewords: [u64; MOST_BINS] = (0, 1024),
    }

    pub struct BinRange[4] {
        most_symbols: u8 = (12, 4),
        least_symbols: u8 = (28, 4),
    }

    /// The bins of a port's FEC histogram.
    pub struct Pphcr[0x50] = 0x503e {
        /// 0 while there is no histogram, 1 for RS(544,514), 2 for the low-latency codes and 3 for RS(528,514).
        active_type: u8 = (0, 4),
        port: u8 = (8, 8),
        by_ib_port: bool = (17, 1),
        bin_count: u8 = (8 * 5, 8),
        bins: [BinRange; MOST_BINS] = (8 * 0x10, 512),
    }
}

impl Ppcnt {
    pub const ERRORS: u8 = 0x16;
    pub const RETRANSMISSION: u8 = 0x22;
    pub const HISTOGRAM: u8 = 0x23;
}

impl StatedBer {
    /// What firmware states while it has seen no error.
    pub const NO_ERRORS: Self = Self { magnitude: 255, coefficient: 15 };

    /// None if nothing was measured.
    pub fn ratio(self) -> Option<f64> {
        match self {
            Self::NO_ERRORS => Some(0.0),
            Self { magnitude: 0, coefficient: 0 } => None,
            // Parsing gives the double nearest to the decimal figure, which a power of ten does not.
            Self { magnitude, coefficient } => format!("{coefficient}e-{magnitude}").parse().ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[test]
    fn a_stated_rate_is_a_magnitude_and_then_a_coefficient() {
        let ratio = |bytes: [u8; 2]| StatedBer::decode(&bytes).unwrap().ratio();
        assert_eq!(ratio([7, 0xf3]), Some(3e-7));
        assert_eq!(ratio([255, 15]), Some(0.0));
        assert_eq!(ratio([0, 0]), None);
    }

    #[test]
    fn the_index_names_an_infiniband_port_and_a_group() {
        let index = Ppcnt { port: 38, by_ib_port: true, group: Ppcnt::ERRORS, clear: false };
        assert_eq!(index.to_bytes(), [0, 38, 0x40, 0x16, 0, 0, 0, 0]);
        assert_eq!(Ppcnt { clear: true, ..index }.to_bytes()[4], 0x80);
    }
}
