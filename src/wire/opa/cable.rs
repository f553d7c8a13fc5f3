//! CableInfo, which is a window on the memory of a cable's module, and that memory as SFF-8636 lays it out
//! (`STL_CABLE_INFO_LOW0_STD` and `STL_CABLE_INFO_STD` in `stl_sm_types.h`).

use crate::types::PortNumber;
use crate::wire::field::Kind;
use crate::wire::layout::layout;

layout! {
    pub struct CableInfo[64] = 0x0032 {
        data: [u8; 64] = (0, 512).kind(Kind::HexList(8)),
    }

    /// The first 64 bytes, which hold what the module measures. A passive cable measures nothing.
    pub struct ModuleMonitors[64] {
        identifier: u8 = (0, 8).hex(),
        /// In 256ths of a degree Celsius, with a sign.
        temperature: u16 = (176, 16),
        /// In units of 100 µV.
        voltage: u16 = (208, 16),
        /// For each lane, in units of 0.1 µW.
        rx_power: [u16; 4] = (272, 64),
    }

    /// The 128 bytes from [`Self::ADDRESS`] on.
    pub struct ModuleIdentity[128] {
        identifier: u8 = (0, 8).hex(),
        connector: u8 = (16, 8).hex(),
        /// Of a copper or an active optical cable, in metres.
        length: u8 = (144, 8),
        /// From [`Self::FIRST_COPPER_TECHNOLOGY`] on, it is copper.
        technology: u8 = (152, 4).hex(),
        vendor: [u8; 16] = (160, 128).kind(Kind::Text),
        part: [u8; 16] = (320, 128).kind(Kind::Text),
        revision: [u8; 2] = (448, 16).kind(Kind::Text),
        serial: [u8; 16] = (544, 128).kind(Kind::Text),
        date: [u8; 8] = (672, 64).kind(Kind::Text),
        /// 0xab if it is certified for Omni-Path.
        certified: u8 = (976, 8).hex(),
        certified_rate: u8 = (992, 8).hex(),
    }
}

/// The part of a module's memory that one CableInfo holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub address: u16,
    /// From 1 to 64.
    pub length: u8,
}

impl Window {
    /// No window crosses a multiple of this.
    pub const PAGE: u16 = 128;

    pub fn modifier(self, port: PortNumber) -> u32 {
        u32::from(self.address) << 19 | u32::from(self.length - 1) << 13 | u32::from(port)
    }

    pub fn in_modifier(modifier: u32) -> Self {
        Self { address: (modifier >> 19 & 0xfff) as u16, length: (modifier >> 13 & 0x3f) as u8 + 1 }
    }
}

impl ModuleIdentity {
    pub const ADDRESS: u16 = 128;
    /// The identifiers of the modules that have this layout: QSFP, QSFP+ and QSFP28.
    pub const QSFP: [u8; 3] = [0x0c, 0x0d, Self::QSFP28];
    pub const QSFP28: u8 = 0x11;
    pub const NO_SEPARABLE_CONNECTOR: u8 = 0x23;
    pub const FIRST_COPPER_TECHNOLOGY: u8 = 0xa;

    pub fn is_optical(&self) -> bool {
        self.technology < Self::FIRST_COPPER_TECHNOLOGY
    }
}

/// A module leaves at 0 what it does not measure.
impl ModuleMonitors {
    pub fn celsius(&self) -> Option<f64> {
        (self.temperature != 0).then(|| f64::from(self.temperature.cast_signed()) / 256.0)
    }

    pub fn volts(&self) -> Option<f64> {
        (self.voltage != 0).then(|| f64::from(self.voltage) / 1e4)
    }
}
