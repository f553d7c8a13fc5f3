//! A whole device: its label, temperature, fans and power supplies.

use crate::wire::field::Kind;
use crate::wire::layout::layout;

layout! {
    /// What is printed on the device.
    pub struct Msgi[0x80] = 0x9021 {
        serial: [u8; 24] = (0, 192).kind(Kind::Text),
        part: [u8; 20] = (8 * 0x20, 160).kind(Kind::Text),
        product: [u8; 64] = (8 * 0x40, 512).kind(Kind::Text),
    }

    /// A temperature sensor. Its figures are signed, in 1/8 °C.
    pub struct Mtmp[0x10] = 0x900a {
        /// 0 is the chip.
        sensor: u16 = (20, 12),
        temperature: u16 = (8 * 0x06, 16),
        peak: u16 = (8 * 0x0a, 16),
        warning: u16 = (8 * 0x0e, 16),
    }

    /// Which fans' tachometers there are, a bit for each.
    pub struct Mfcr[8] = 0x9001 {
        tachometers: u16 = (8 * 0x04, 16).hex(),
    }

    pub struct Mfsm[8] = 0x9003 {
        tachometer: u8 = (4, 4),
        rpm: u16 = (8 * 0x06, 16),
    }

    /// The fans that are outside the firmware's limits, a bit for each tachometer.
    pub struct Fore[8] = 0x9007 {
        too_slow: u16 = (0, 16).hex(),
        too_fast: u16 = (8 * 0x04, 16).hex(),
    }

    /// NVIDIA does not publish this layout. It is what stanford-rc's `ibswinfo` has found on unmanaged switches.
    pub struct SupplyStatus[0x50] {
        presence: u8 = (0, 4),
        output: u8 = (8 * 0x03, 4),
        watts: u32 = (8 * 0x08 + 1, 31),
    }

    pub struct Msps[0xa0] = 0x900d {
        supplies: [SupplyStatus; 2] = (0, 8 * 0xa0),
    }
}

impl SupplyStatus {
    pub const PRESENT: u8 = 5;
    pub const OUTPUT_GOOD: u8 = 1;
}
