//! Widths, speeds and MTUs, decoded.

pub mod phy;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::codes::codes;
use super::kind::FabricKind;

/// How many physical lanes a link uses. Known widths are ordered narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Width {
    Unknown(u8),
    X1,
    X2,
    /// Omni-Path only.
    X3,
    X4,
    X8,
    X12,
}

impl Width {
    pub const ALL: [Self; 6] = [Self::X1, Self::X2, Self::X3, Self::X4, Self::X8, Self::X12];
    pub const INFINIBAND: [Self; 5] = [Self::X1, Self::X2, Self::X4, Self::X8, Self::X12];
    pub const OMNI_PATH: [Self; 4] = [Self::X1, Self::X2, Self::X3, Self::X4];

    /// From a field of InfiniBand's PortInfo.
    pub fn from_code(code: u8) -> Self {
        Self::INFINIBAND.into_iter().find(|width| width.code() == code).unwrap_or(Self::Unknown(code))
    }

    /// Its bit in the width fields of InfiniBand's PortInfo. 3x has one that those leave free.
    pub fn code(self) -> u8 {
        match self {
            Self::X1 => 1,
            Self::X4 => 2,
            Self::X8 => 4,
            Self::X12 => 8,
            Self::X2 => 16,
            Self::X3 => 128,
            Self::Unknown(code) => code,
        }
    }

    pub fn lanes(self) -> Option<u8> {
        match self {
            Self::X1 => Some(1),
            Self::X2 => Some(2),
            Self::X3 => Some(3),
            Self::X4 => Some(4),
            Self::X8 => Some(8),
            Self::X12 => Some(12),
            Self::Unknown(_) => None,
        }
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes() {
            Some(lanes) => f.pad(&format!("{lanes}x")),
            None => f.pad(&format!("width {:#x}", self.code())),
        }
    }
}

impl FromStr for Width {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lanes = text.strip_suffix(['x', 'X']).unwrap_or(text).parse().ok();
        let known = Self::ALL.into_iter().find(|width| width.lanes() == lanes);
        known.ok_or_else(|| format!("{text:?} is not a width: use 1x, 2x, 3x, 4x, 8x or 12x"))
    }
}

/// The speed of one lane. Known speeds are ordered slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Speed {
    /// The raw codes: LinkSpeedActive in bits 0 to 3, LinkSpeedExtActive in 4 to 7, LinkSpeedExtActive2 in 8 to 11,
    /// and Omni-Path's LinkSpeed above.
    Unknown(u16),
    Sdr,
    Ddr,
    Qdr,
    Fdr10,
    /// Omni-Path at 12.5 Gb/s.
    Opa12,
    Fdr,
    /// Omni-Path at 25 Gb/s.
    Opa25,
    Edr,
    Hdr,
    Ndr,
    Xdr,
}

impl Speed {
    pub const ALL: [Self; 11] = [
        Self::Sdr,
        Self::Ddr,
        Self::Qdr,
        Self::Fdr10,
        Self::Opa12,
        Self::Fdr,
        Self::Opa25,
        Self::Edr,
        Self::Hdr,
        Self::Ndr,
        Self::Xdr,
    ];
    /// Where Omni-Path's speeds start in a mask of [`Self::code`].
    pub const OMNI_PATH_SHIFT: u32 = 12;
    pub const INFINIBAND: [Self; 9] =
        [Self::Sdr, Self::Ddr, Self::Qdr, Self::Fdr10, Self::Fdr, Self::Edr, Self::Hdr, Self::Ndr, Self::Xdr];

    /// Its bit among PortInfo's three speed fields, packed as in [`Speed::Unknown`]. FDR10 shows there as QDR.
    pub fn code(self) -> u16 {
        match self {
            Self::Sdr => 0x1,
            Self::Ddr => 0x2,
            Self::Qdr | Self::Fdr10 => 0x4,
            Self::Fdr => 0x10,
            Self::Edr => 0x20,
            Self::Hdr => 0x40,
            Self::Ndr => 0x80,
            Self::Xdr => 0x100,
            Self::Opa12 => 0x1000,
            Self::Opa25 => 0x2000,
            Self::Unknown(code) => code,
        }
    }

    pub fn from_code(code: u16) -> Self {
        Self::ALL.into_iter().find(|speed| speed.code() == code).unwrap_or(Self::Unknown(code))
    }

    pub fn kind(self) -> FabricKind {
        kind_of_speeds(self.code())
    }

    fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Sdr => "SDR",
            Self::Ddr => "DDR",
            Self::Qdr => "QDR",
            Self::Fdr10 => "FDR10",
            Self::Fdr => "FDR",
            Self::Edr => "EDR",
            Self::Hdr => "HDR",
            Self::Ndr => "NDR",
            Self::Xdr => "XDR",
            Self::Opa12 => "OPA12.5",
            Self::Opa25 => "OPA25",
            Self::Unknown(_) => return None,
        })
    }

    /// The data that a lane carries once line coding is taken off, in Mb/s.
    fn data_megabits(self) -> Option<u32> {
        Some(match self {
            Self::Sdr => 2_000,
            Self::Ddr => 4_000,
            Self::Qdr => 8_000,
            Self::Fdr10 => 10_000,
            Self::Fdr => 13_636,
            Self::Opa12 => 12_500,
            Self::Opa25 | Self::Edr => 25_000,
            Self::Hdr => 50_000,
            Self::Ndr => 100_000,
            Self::Xdr => 200_000,
            Self::Unknown(_) => return None,
        })
    }

    /// The figure that a lane is sold under, in Mb/s. The SA's rates use it.
    pub fn nominal_megabits(self) -> Option<u32> {
        match self {
            Self::Sdr => Some(2_500),
            Self::Ddr => Some(5_000),
            Self::Qdr => Some(10_000),
            Self::Fdr => Some(14_000),
            _ => self.data_megabits(),
        }
    }
}

fn kind_of_speeds(codes: u16) -> FabricKind {
    if codes >> Speed::OMNI_PATH_SHIFT == 0 { FabricKind::InfiniBand } else { FabricKind::OmniPath }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("speed {:#x}", self.code())),
        }
    }
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_meant = |speed: &Self| speed.name().is_some_and(|name| name.eq_ignore_ascii_case(text));
        Self::ALL.into_iter().find(is_meant).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.into_iter().filter_map(Self::name).collect();
            format!("{text:?} is not a speed: use {}", names.join(", "))
        })
    }
}

/// A link's width and speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rate {
    pub width: Width,
    pub speed: Speed,
}

impl Rate {
    /// The data that fits in one direction, against which utilisation is measured. None for an unknown code.
    pub fn bits_per_second(self) -> Option<u64> {
        Some(u64::from(self.width.lanes()?) * u64::from(self.speed.data_megabits()?) * 1_000_000)
    }

    /// The figure that the link is sold under, in Mb/s: 56,000 for 4x FDR.
    pub fn nominal_megabits(self) -> Option<u32> {
        Some(u32::from(self.width.lanes()?) * self.speed.nominal_megabits()?)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} {}", self.width, self.speed))
    }
}

/// The widths and speeds that a port supports and has enabled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abilities {
    widths: u8,
    speeds: u16,
    fdr10: bool,
}

impl Abilities {
    /// From masks of [`Width::code`] and [`Speed::code`].
    pub fn new(widths: u8, speeds: u16) -> Self {
        Self { widths, speeds, fdr10: false }
    }

    /// The masks and the flag that it was made from.
    pub fn parts(self) -> (u8, u16, bool) {
        (self.widths, self.speeds, self.fdr10)
    }

    /// No port has speeds of both kinds.
    pub fn kind(self) -> FabricKind {
        kind_of_speeds(self.speeds)
    }

    pub fn with_fdr10(self, fdr10: bool) -> Self {
        Self { fdr10, ..self }
    }

    /// The rate at which a cable between the two ports should train.
    pub fn best_with(self, other: Self) -> Option<Rate> {
        let width = Width::ALL.into_iter().rfind(|width| width.code() & self.widths & other.widths != 0)?;
        let speed = Speed::ALL.into_iter().rfind(|&speed| match speed {
            Speed::Fdr10 => self.fdr10 && other.fdr10,
            _ => speed.code() & self.speeds & other.speeds != 0,
        })?;
        Some(Rate { width, speed })
    }
}

codes! {
    /// The largest payload of a packet. Codes are ordered as sizes are.
    pub struct Mtu(u8) {
        B256 = 1 "256",
        B512 = 2 "512",
        B1024 = 3 "1024",
        B2048 = 4 "2048",
        B4096 = 5 "4096",
        B8192 = 6 "8192",
        B10240 = 7 "10240",
    }
}

impl Mtu {
    pub fn bytes(self) -> Option<u16> {
        match self {
            Self::B10240 => Some(10_240),
            _ => (Self::B256..=Self::B8192).contains(&self).then(|| 128 << self.0),
        }
    }

    pub fn largest(kind: FabricKind) -> Self {
        match kind {
            FabricKind::InfiniBand => Self::B4096,
            FabricKind::OmniPath => Self::B10240,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_lanes_and_line_coding() {
        let gigabits = |width, speed| Rate { width, speed }.bits_per_second().map(|bits| bits / 1_000_000_000);
        assert_eq!(gigabits(Width::X2, Speed::Hdr), Some(100));
        assert_eq!(gigabits(Width::X4, Speed::Xdr), Some(800));
        assert_eq!(gigabits(Width::X4, Speed::Qdr), Some(32));
        assert_eq!(gigabits(Width::X4, Speed::Unknown(0x200)), None);
    }

    #[test]
    fn names_read_back() {
        for speed in Speed::ALL {
            assert_eq!(speed.to_string().parse(), Ok(speed));
        }
        for width in Width::ALL {
            assert_eq!(width.to_string().parse(), Ok(width));
        }
    }

    #[test]
    fn the_best_rate_is_what_both_ends_share() {
        let best = Abilities::new(0x13, 0x77).best_with(Abilities::new(0x11, 0x37));
        assert_eq!(best, Some(Rate { width: Width::X2, speed: Speed::Edr }));
    }
}
