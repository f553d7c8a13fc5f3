//! All that is known of one end of a link.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::limits::Measure;
use super::module::{Lanes, Light, Module, Temperature};
use super::signal::{ErrorRate, ErrorRates, Signal};
use super::trend::{Trend, unix_seconds};
use super::unavailable::{Known, Unavailable};
use crate::types::phy::{Blame, DownReason, FecMode};

/// What stays as it is until the link next goes down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkFacts {
    pub fec: Known<FecMode>,
    /// None if it has not been down since the device started.
    pub last_down: Known<Option<LastDown>>,
    pub module: Known<Module>,
    pub lanes: Known<Lanes>,
    /// The least and the most damaged symbols of each bin of the FEC histogram.
    pub bins: Known<Vec<(u8, u8)>>,
}

impl LinkFacts {
    pub fn unavailable(why: Unavailable) -> Self {
        Self { fec: Err(why), last_down: Err(why), module: Err(why), lanes: Err(why), bins: Err(why) }
    }

    /// Whether a part is missing that the device should have told.
    pub fn has_gaps(&self) -> bool {
        let reasons = [
            self.fec.as_ref().err(),
            self.last_down.as_ref().err(),
            self.module.as_ref().err(),
            self.bins.as_ref().err(),
        ];
        reasons.into_iter().chain([self.lanes.as_ref().err()]).flatten().any(|why| why.is_failure())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastDown {
    pub blame: Blame,
    pub local_reason: DownReason,
    pub remote_reason: DownReason,
}

impl std::fmt::Display for LastDown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let knows_remote_reason = self.blame == Blame::REMOTE && self.remote_reason != DownReason::NONE;
        let reason = if knows_remote_reason { self.remote_reason } else { self.local_reason };
        match self.blame {
            Blame::LOCAL | Blame::REMOTE => write!(f, "{reason}, by {}", self.blame),
            _ => reason.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortPhy {
    pub read_at: Option<SystemTime>,
    /// Why the last try failed. Everything else is then from `read_at`.
    pub stale: Option<Unavailable>,
    pub link: LinkFacts,
    pub signal: Signal,
    /// From the differences between our own readings.
    pub recent: ErrorRates,
    /// As the device states them. Empty once the link has been seen to train anew, since it may have been mended.
    pub since_clear: ErrorRates,
    pub trend: Trend,
    /// When the link was last seen to train or its counters to be cleared, as the trend has its times. Errors from
    /// before are shown, and not judged.
    pub judged_from: u32,
    /// When the port was seen to hold another cable than before, in the same way. 0 is never.
    pub module_since: u32,
}

impl PortPhy {
    pub fn unavailable(why: Unavailable) -> Self {
        Self {
            read_at: None,
            stale: None,
            link: LinkFacts::unavailable(why),
            signal: Signal::unavailable(why),
            recent: ErrorRates::default(),
            since_clear: ErrorRates::default(),
            trend: Trend::default(),
            judged_from: 0,
            module_since: 0,
        }
    }

    /// What the trend tells up to an earlier time. It is of one cable, so if it reaches back that far, so does the cable.
    pub fn as_of(&self, time: SystemTime) -> Self {
        let mut past = Self::unavailable(Unavailable::NotRecorded);
        past.trend.0.extend(self.trend.0.iter().filter(|stretch| stretch.end <= unix_seconds(time)));
        let Some(last) = past.trend.0.last() else { return past };
        past.read_at = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(last.end.into()));
        past.link.module = self.link.module.clone();
        past.link.fec = self.link.fec;
        past.judged_from = if self.judged_from <= last.start { self.judged_from } else { 0 };
        past.recent = ErrorRates::from_fn(|measure| {
            self.rate(measure).ok()?;
            past.trend.latest(measure, past.judged_from)
        });
        past
    }

    /// The rate that counts. Until our own readings hold enough bits, the device's longer count does if it is worse.
    pub fn rate(&self, measure: Measure) -> Known<ErrorRate> {
        let needed = measure.bits_needed();
        match (self.recent.get(measure), self.since_clear.get(measure)) {
            (Some(recent), Some(long)) if recent.bits < needed => {
                Ok(if recent.spread_over(needed) > long.spread_over(needed) { recent } else { long })
            }
            (Some(rate), _) | (None, Some(rate)) => Ok(rate),
            (None, None) => Err(self.why_no_rate(measure)),
        }
    }

    pub fn temperature(&self) -> Known<Temperature> {
        self.signal.optics.as_ref().map_err(|&why| why)?.temperature
    }

    pub fn received_light(&self) -> Known<&Light> {
        self.signal.optics.as_ref().and_then(|optics| optics.received.as_ref()).map_err(|&why| why)
    }

    pub fn sent_light(&self) -> Known<&Light> {
        self.signal.optics.as_ref().and_then(|optics| optics.sent.as_ref()).map_err(|&why| why)
    }

    fn why_no_rate(&self, measure: Measure) -> Unavailable {
        match (measure, &self.signal.errors, &self.signal.histogram) {
            (_, &Err(why), _) | (Measure::NearFecLimit, _, &Err(why)) => why,
            (Measure::Symbol, Ok(counts), _) if counts.symbol.is_none() => Unavailable::Unsupported,
            _ => Unavailable::ReadOnce,
        }
    }
}
