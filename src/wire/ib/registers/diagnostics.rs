//! PDDR, the port diagnostics database: a link's state, its cable, and why it last went down.

use crate::types::link::phy::{Blame, CableKind, DownReason, FecMode, FormFactor};
use crate::wire::field::Kind;
use crate::wire::layout::layout;

layout! {
    /// One page follows.
    pub struct Pddr[8] = 0x5031 {
        port: u8 = (8, 8),
        /// Whether `port` is the InfiniBand port number, and not the chip's local port.
        by_ib_port: bool = (17, 1),
        /// Asks for light in µW. Otherwise it comes in whole dBm.
        in_microwatts: bool = (34, 1),
        page: u8 = (8 * 7, 8),
    }

    pub struct OperationPage[0x20] {
        /// 1 is InfiniBand.
        protocol: u8 = (8, 4),
        /// 3 is active, and 2 is polling.
        manager_state: u8 = (8 * 0x04, 8),
        /// 7 is up, and 8 is polling.
        link_state: u8 = (8 * 0x06, 8),
        lanes: u16 = (8 * 0x14, 16),
        /// A bit for each speed, from SDR up.
        speed: u16 = (8 * 0x16, 16).hex(),
        fec: FecMode = (8 * 0x1c, 16),
    }

    pub struct LinkDownPage[0x0c] {
        blame: Blame = (8 * 0x03 + 4, 4),
        local_reason: DownReason = (8 * 0x07, 8),
        remote_reason: DownReason = (8 * 0x0b, 8),
    }

    /// The lanes are the module's own. A pair of alarms is the high one and then the low one.
    pub struct ModulePage[0xa0] {
        kind: CableKind = (8 * 0x04, 4),
        /// See [`Self::metres`].
        length: u8 = (8 * 0x05, 8),
        form: FormFactor = (8 * 0x06, 8),
        vendor: [u8; 16] = (8 * 0x14, 128).kind(Kind::Text),
        part: [u8; 16] = (8 * 0x24, 128).kind(Kind::Text),
        serial: [u8; 16] = (8 * 0x3c, 128).kind(Kind::Text),
        /// Signed, in 1/256 °C.
        temperature: u16 = (8 * 0x4c, 16),
        /// In 100 µV.
        voltage: u16 = (8 * 0x4e, 16),
        received_light: [u16; 8] = (8 * 0x50, 128),
        sent_light: [u16; 8] = (8 * 0x60, 128),
        /// In 2 µA, times 2 to the power of `bias_scale`.
        bias: [u16; 8] = (8 * 0x70, 128),
        temperature_alarms: [u16; 2] = (8 * 0x80, 32),
        received_light_alarms: [u16; 2] = (8 * 0x88, 32),
        sent_light_alarms: [u16; 2] = (8 * 0x8c, 32),
        bias_scale: u8 = (8 * 0x9a + 4, 2),
        measures_bias: bool = (8 * 0x9e + 3, 1),
        measures_received_light: bool = (8 * 0x9e + 4, 1),
        measures_sent_light: bool = (8 * 0x9e + 5, 1),
        measures_voltage: bool = (8 * 0x9e + 6, 1),
        measures_temperature: bool = (8 * 0x9e + 7, 1),
    }
}

impl Pddr {
    pub const OPERATION: u8 = 0;
    pub const MODULE: u8 = 3;
    pub const LINK_DOWN: u8 = 6;
}

impl ModulePage {
    /// None if the module states no length, as a transceiver does not.
    pub fn metres(&self) -> Option<f64> {
        let metres = if self.form.is_cmis() {
            let tenths = [1.0, 10.0, 100.0, 1000.0][usize::from(self.length >> 6)];
            f64::from(self.length & 0x3f) * tenths / 10.0
        } else {
            f64::from(self.length)
        };
        (metres > 0.0).then_some(metres)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cmis_lengths_have_a_multiplier() {
        let metres = |form, length| ModulePage { form, length, ..ModulePage::default() }.metres();
        assert_eq!(metres(FormFactor::QSFP28, 0x5e), Some(94.0));
        assert_eq!(metres(FormFactor::OSFP, 0x5e), Some(30.0));
        assert_eq!(metres(FormFactor::OSFP, 15), Some(1.5));
        assert_eq!(metres(FormFactor::OSFP, 0xc2), Some(200.0));
        assert_eq!(metres(FormFactor::OSFP, 0), None);
    }
}
