//! What can be wrong with the physical layer.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::device::{Fan, FirmwareVersion};
use super::limits::{Limit, Measure};
use super::module::dbm;
use super::signal::{ErrorRate, ber};
use crate::model::units;
use crate::types::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Received,
    Sent,
}

/// It is worded to follow the name of its port or device. Light is in µW, and lanes count from 0 as in mstlink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Concern {
    OverLimit {
        measure: Measure,
        rate: ErrorRate,
        limit: Limit,
        is_severe: bool,
    },
    FecNearLimit {
        rate: ErrorRate,
        from_symbols: u8,
        correctable: u8,
    },
    /// The raw rate.
    Climbing {
        from: f64,
        to: f64,
        over: Duration,
    },
    /// Three in four of `peers` have a raw rate of no more than `usual`.
    WorseThanPeers {
        ratio: f64,
        usual: f64,
        peers: usize,
    },
    Dim {
        direction: Direction,
        lane: usize,
        light: u16,
        alarm: u16,
    },
    TooBright {
        direction: Direction,
        lane: usize,
        light: u16,
        alarm: u16,
    },
    UnevenLight {
        lane: usize,
        light: u16,
        brightest: u16,
    },
    HotModule {
        celsius: f64,
        alarm: f64,
    },
    HotChip {
        celsius: f64,
        limit: f64,
    },
    FailingFans {
        fans: Vec<Fan>,
        of: usize,
    },
    DeadSupply {
        number: u8,
        of: usize,
    },
    /// `others` more devices with this PSID run `version` too, and `usual_on` run `usual`.
    OddFirmware {
        psid: Name,
        version: FirmwareVersion,
        others: usize,
        usual: FirmwareVersion,
        usual_on: usize,
    },
}

impl Concern {
    /// None if the rate is within its limit, or has too few bits behind it to say otherwise.
    pub fn over_limit(measure: Measure, rate: ErrorRate, limit: Limit) -> Option<Self> {
        let judged = rate.spread_over(measure.bits_needed());
        let is_severe = limit.error.is_some_and(|error| judged >= error);
        (judged >= limit.warning).then_some(Self::OverLimit { measure, rate, limit, is_severe })
    }

    /// Whether it is an error, and no mere warning.
    pub fn is_severe(&self) -> bool {
        match *self {
            Self::OverLimit { is_severe, .. } => is_severe,
            Self::Dim { light, alarm, .. } => light <= alarm,
            Self::HotModule { celsius, alarm } => celsius >= alarm,
            Self::HotChip { .. } => true,
            _ => false,
        }
    }

    /// For a column.
    pub fn in_short(&self) -> String {
        match self {
            Self::OverLimit { measure, .. } => return format!("{measure} BER"),
            Self::FecNearLimit { .. } => "FEC margin",
            Self::Climbing { .. } => "climbing",
            Self::WorseThanPeers { .. } => "outlier",
            Self::Dim { .. } => "dim",
            Self::TooBright { .. } => "too bright",
            Self::UnevenLight { .. } => "uneven light",
            Self::HotModule { .. } | Self::HotChip { .. } => "hot",
            Self::FailingFans { .. } => "fan",
            Self::DeadSupply { .. } => "power supply",
            Self::OddFirmware { .. } => "firmware",
        }
        .into()
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Received { "receives" } else { "sends" })
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OverLimit { measure, rate, limit, .. } => {
                let article = if measure == Measure::Effective { "an" } else { "a" };
                write!(f, "has {article} {measure} bit error rate of {} ", ber(rate.ratio))?;
                write!(f, "over {}; {} is {}", units::span(rate.span), limit.source, ber(limit.warning))
            }
            Self::FecNearLimit { rate, from_symbols, correctable } => {
                write!(f, "received {} codewords in {} ", units::count(rate.errors().round()), units::span(rate.span))?;
                write!(f, "with {from_symbols} or more damaged symbols, of the {correctable} that FEC can mend")
            }
            Self::Climbing { from, to, over } => {
                let over = units::span(over);
                write!(f, "has a raw bit error rate that has climbed from {} to {} in {over}", ber(from), ber(to))
            }
            Self::WorseThanPeers { ratio, usual, peers } => {
                write!(f, "has a raw bit error rate of {}, ", ber(ratio))?;
                write!(
                    f,
                    "where most of {peers} ports with the same speed and kind of cable stay within {}",
                    ber(usual)
                )
            }
            Self::Dim { direction, lane, light, alarm } => {
                write!(f, "{direction} {:.1} dBm on lane {lane}; ", dbm(light))?;
                write!(f, "the module's low alarm is {:.1} dBm", dbm(alarm))
            }
            Self::TooBright { direction, lane, light, alarm } => {
                write!(f, "{direction} {:.1} dBm on lane {lane}; ", dbm(light))?;
                write!(f, "the module's high alarm is {:.1} dBm", dbm(alarm))
            }
            Self::UnevenLight { lane, light, brightest } => {
                let less = dbm(brightest) - dbm(light);
                write!(f, "receives {:.1} dBm on lane {lane}, {less:.1} dB less than on its best lane", dbm(light))
            }
            Self::HotModule { celsius, alarm } => {
                write!(f, "has a module at {celsius:.0} °C; the module's alarm is {alarm:.0} °C")
            }
            Self::HotChip { celsius, limit } => {
                write!(f, "has its chip at {celsius:.0} °C; the device's own limit is {limit:.0} °C")
            }
            Self::FailingFans { ref fans, of } => {
                let each: Vec<_> = fans.iter().map(|fan| format!("fan {} at {} rpm", fan.number, fan.rpm)).collect();
                write!(f, "has {} of {of} fans stopped or too slow: {}", fans.len(), each.join(", "))
            }
            Self::DeadSupply { number, of } => write!(f, "gets no power from supply {number}, one of {of}"),
            Self::OddFirmware { ref psid, version, others, usual, usual_on } => {
                match others {
                    0 => write!(f, "runs firmware {version}")?,
                    _ => write!(f, "and {others} more run firmware {version}")?,
                }
                write!(f, ", where {usual_on} others with PSID {psid} run {usual}")
            }
        }
    }
}
