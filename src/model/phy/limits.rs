//! The limits of a link's error rates, each with its source.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::Speed;
use crate::types::phy::FecMode;

/// NVIDIA's bring-up procedure judges an NDR link after 125 minutes, which at 400 Gb/s is this many bits.
const BITS_FOR_A_VERDICT: f64 = 3e15;
/// Raw errors come by the thousand, so a few seconds tell their rate.
const BITS_FOR_A_RAW_VERDICT: f64 = 1e12;
/// In [`BITS_FOR_A_VERDICT`]. A few are what one knock on a cable leaves behind.
const MOST_CODEWORDS_NEAR_LIMIT: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Damaged bits before FEC.
    Raw,
    /// Damaged bits after FEC.
    Effective,
    /// Damaged bits after retransmission too, which cost packets.
    Symbol,
    /// Codewords that FEC could only just mend.
    NearFecLimit,
}

impl Measure {
    pub const ALL: [Self; 4] = [Self::Raw, Self::Effective, Self::Symbol, Self::NearFecLimit];
    pub const BIT_ERRORS: [Self; 3] = [Self::Raw, Self::Effective, Self::Symbol];

    /// A rate from fewer bits is judged as if the rest had come without an error.
    pub fn bits_needed(self) -> f64 {
        if self == Self::Raw { BITS_FOR_A_RAW_VERDICT } else { BITS_FOR_A_VERDICT }
    }

    /// As [`Self::limit`], unless the config has a limit for a warning.
    pub fn limit_unless(self, configured: Option<f64>, speed: Speed, fec: Option<FecMode>) -> Limit {
        configured.map_or_else(|| self.limit(speed, fec), |warning| Limit::tenfold(warning, LimitSource::Configured))
    }

    /// The limit on a link of this speed.
    pub fn limit(self, speed: Speed, fec: Option<FecMode>) -> Limit {
        let from_bring_up = |applies: bool| if applies { LimitSource::BringUp } else { LimitSource::Own };
        let is_ndr = speed == Speed::Ndr;
        // Where the mode is unknown, the more lenient limit holds.
        let retransmits = fec.is_none_or(FecMode::has_retransmission);
        let is_low_latency = fec.and_then(FecMode::correctable_symbols) == Some(7);
        match self {
            Self::Raw => Limit::tenfold(1e-5, LimitSource::Own),
            Self::NearFecLimit => {
                Limit { warning: MOST_CODEWORDS_NEAR_LIMIT / BITS_FOR_A_VERDICT, error: None, source: LimitSource::Own }
            }
            Self::Effective if speed >= Speed::Hdr && (retransmits || is_low_latency) => {
                Limit { warning: 5e-12, error: Some(1e-11), source: from_bring_up(is_ndr && is_low_latency) }
            }
            Self::Effective | Self::Symbol if speed >= Speed::Ndr => {
                Limit { warning: 5e-15, error: Some(1e-14), source: from_bring_up(is_ndr) }
            }
            Self::Effective | Self::Symbol => Limit::tenfold(1e-12, LimitSource::Ibdiagnet),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Raw => "raw",
            Self::Effective => "effective",
            Self::Symbol => "symbol",
            Self::NearFecLimit => "FEC",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub warning: f64,
    pub error: Option<f64>,
    /// Of `warning`.
    pub source: LimitSource,
}

impl Limit {
    /// Ten times the limit for a warning is an error.
    pub fn tenfold(warning: f64, source: LimitSource) -> Self {
        Self { warning, error: Some(warning * 10.0), source }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitSource {
    /// NVIDIA's InfiniBand Cluster Bring-up Procedure, under "UFM Telemetry".
    BringUp,
    /// The default of ibdiagnet's `--ber_test`.
    Ibdiagnet,
    Own,
    Configured,
}

impl fmt::Display for LimitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BringUp => "NVIDIA's limit for NDR",
            Self::Ibdiagnet => "ibdiagnet's old limit",
            Self::Own => "fabtop's own limit",
            Self::Configured => "the configured limit",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ndr_has_published_limits() {
        let limit = |measure: Measure, speed, fec| {
            let limit = measure.limit(speed, Some(fec));
            (limit.warning, limit.source)
        };
        assert_eq!(limit(Measure::Effective, Speed::Ndr, FecMode::RS_272_PLR), (5e-12, LimitSource::BringUp));
        assert_eq!(limit(Measure::Effective, Speed::Ndr, FecMode::RS_544), (5e-15, LimitSource::BringUp));
        assert_eq!(limit(Measure::Symbol, Speed::Ndr, FecMode::RS_272_PLR), (5e-15, LimitSource::BringUp));
        assert_eq!(limit(Measure::Effective, Speed::Hdr, FecMode::RS_271_PLR), (5e-12, LimitSource::Own));
        assert_eq!(limit(Measure::Symbol, Speed::Xdr, FecMode::RS_544), (5e-15, LimitSource::Own));
        assert_eq!(limit(Measure::Effective, Speed::Edr, FecMode::RS_528), (1e-12, LimitSource::Ibdiagnet));
        assert_eq!(limit(Measure::Raw, Speed::Ndr, FecMode::RS_544), (1e-5, LimitSource::Own));
    }
}
