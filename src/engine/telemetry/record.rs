//! What is remembered of one port: from counts to rates and a trend.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::packed::Packed;
use crate::engine::counters;
use crate::engine::counters::timeline::{Moment, Now};
use crate::model::counter::Counter;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{
    CountSource, ErrorCounts, ErrorRate, ErrorRates, LinkFacts, Measure, PortPhy, Signal, Stretch, Trend, Unavailable,
    unix_seconds,
};
use crate::types::{PortId, Rate};

/// Readings closer than this would make a noisy rate, so the earlier one stays the baseline.
pub const LEAST_READING_GAP: Duration = Duration::from_secs(1);

/// What tells that a link has gone down or trained anew.
#[derive(Clone, Copy, Debug)]
pub struct LinkState {
    pub peer: Option<PortId>,
    pub rate: Option<Rate>,
    /// By the classic counter, which also sees a bounce between two sweeps.
    downs: Option<u64>,
}

impl LinkState {
    pub fn of(fabric: &Fabric, counters: &counters::Store, at: PortRef) -> Self {
        let record = counters.get(fabric.id(at)).filter(|record| record.samples > 0);
        Self {
            peer: fabric[at].peer.map(|peer| fabric.id(peer)),
            rate: fabric[at].rate,
            downs: record.map(|record| record.running_total(Counter::LinkDowned)),
        }
    }

    fn differs_from(self, other: Self) -> bool {
        let has_bounced = self.downs.zip(other.downs).is_some_and(|(ours, theirs)| ours != theirs);
        self.peer != other.peer || self.rate != other.rate || has_bounced
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Baseline {
    at: Moment,
    source: CountSource,
    bits: Option<u64>,
    /// By [`Measure`].
    errors: [Option<u64>; Measure::ALL.len()],
}

/// Only what decides when the port is read again is at hand. The readings are packed.
#[derive(Clone)]
pub struct Record {
    pub tried_at: Option<Moment>,
    /// As it was when `phy.link` was read. None until then.
    link: Option<LinkState>,
    outcome: Outcome,
    readings: Packed<Readings>,
}

/// What has come of the tries so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Read,
    /// A second reading would give it its first rate.
    ReadOnce,
    /// Packets could not get to its device.
    Unreachable,
    /// The last try has failed otherwise, or there has been none.
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
struct Readings {
    phy: PortPhy,
    baseline: Option<Baseline>,
    /// The device's own count reaches back beyond the link's last training.
    outlives_link: bool,
    /// Two readings of this link have been compared, whether or not that gave a rate.
    has_compared: bool,
}

impl Default for Record {
    fn default() -> Self {
        Self::restored(PortPhy::unavailable(Unavailable::NotRead))
    }
}

impl Record {
    /// With what an earlier run has saved.
    pub fn restored(phy: PortPhy) -> Self {
        let readings = Readings { phy, baseline: None, outlives_link: false, has_compared: false };
        Self { tried_at: None, link: None, outcome: readings.outcome(), readings: Packed::new(&readings) }
    }

    pub fn phy(&self) -> PortPhy {
        self.readings.unpack().phy
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether the link is another than the one that was read.
    pub fn is_outdated(&self, present: LinkState) -> bool {
        self.link.is_none_or(|known| known.differs_from(present))
    }

    /// Notes the classic counter where it was not yet known, so that the next bounce shows.
    pub fn learn_downs(&mut self, present: LinkState) {
        if let Some(known) = &mut self.link {
            known.downs = known.downs.or(present.downs);
        }
    }

    pub fn lacks_downs(&self, present: LinkState) -> bool {
        present.downs.is_some() && self.link.is_some_and(|known| known.downs.is_none())
    }

    pub fn fail(&mut self, why: Unavailable, now: Now) {
        self.tried_at = Some(now.moment);
        self.change(|readings| readings.fail(why));
    }

    /// What came before says nothing of another cable.
    pub fn forget_cable(&mut self, now: SystemTime) {
        self.change(|readings| readings.forget_cable(now));
    }

    pub fn add(&mut self, state: LinkState, link: LinkFacts, signal: Signal, now: Now) {
        let is_other_link = self.link.is_some_and(|known| known.differs_from(state));
        self.link = Some(state);
        self.tried_at = Some(now.moment);
        self.change(|readings| {
            if is_other_link {
                readings.start_afresh(now.time);
            }
            readings.add(state.rate, link, signal, now);
        });
    }

    fn change(&mut self, change: impl FnOnce(&mut Readings)) {
        let mut readings = self.readings.unpack();
        change(&mut readings);
        self.outcome = readings.outcome();
        self.readings = Packed::new(&readings);
    }
}

impl Readings {
    fn outcome(&self) -> Outcome {
        let phy = &self.phy;
        let failure = phy.stale.or(phy.signal.errors.as_ref().err().copied());
        match failure {
            Some(Unavailable::Unreachable) => Outcome::Unreachable,
            Some(_) if phy.stale.is_some() || phy.read_at.is_none() => Outcome::Failed,
            _ if !self.has_compared && phy.rate(Measure::Raw) == Err(Unavailable::ReadOnce) => Outcome::ReadOnce,
            _ => Outcome::Read,
        }
    }

    fn fail(&mut self, why: Unavailable) {
        if self.phy.read_at.is_some() {
            self.phy.stale = Some(why);
        } else {
            self.phy.link = LinkFacts::unavailable(why);
            self.phy.signal = Signal::unavailable(why);
        }
    }

    fn forget_cable(&mut self, now: SystemTime) {
        self.phy.trend = Trend::default();
        self.phy.module_since = unix_seconds(now);
        self.start_afresh(now);
    }

    fn add(&mut self, rate: Option<Rate>, link: LinkFacts, signal: Signal, now: Now) {
        self.phy.read_at = Some(now.time);
        self.phy.stale = None;
        self.phy.link = link;
        self.phy.signal = signal;

        let bits_per_second = rate.and_then(Rate::bits_per_second).unwrap_or(0) as f64;
        let Some(counted) = self.counted(now.moment) else {
            self.phy.recent = ErrorRates::default();
            self.phy.since_clear = ErrorRates::default();
            return;
        };
        self.extend_trend(counted, bits_per_second, now.time);
        self.phy.since_clear = match &self.phy.signal.errors {
            Ok(counts) if !self.outlives_link => since_clear(counts, counted, bits_per_second),
            _ => ErrorRates::default(),
        };
    }

    /// Whoever has reseated a cable or cleared its counters wants to see whether that has helped.
    fn start_afresh(&mut self, now: SystemTime) {
        self.baseline = None;
        self.outlives_link = true;
        self.has_compared = false;
        self.phy.judged_from = unix_seconds(now);
        self.phy.recent = ErrorRates::default();
    }

    fn counted(&self, at: Moment) -> Option<Baseline> {
        let counts = self.phy.signal.errors.as_ref().ok()?;
        let near_limit = self.phy.signal.histogram.as_ref().ok().map(|histogram| histogram.near_limit());
        Some(Baseline {
            at,
            source: counts.source,
            bits: counts.bits,
            errors: [Some(counts.raw()), Some(counts.effective), counts.symbol, near_limit],
        })
    }

    fn extend_trend(&mut self, counted: Baseline, bits_per_second: f64, now: SystemTime) {
        let Some(before) = self.baseline.filter(|before| before.source == counted.source) else {
            self.baseline = Some(counted);
            return;
        };
        let took = counted.at.since(before.at);
        if took < LEAST_READING_GAP {
            return;
        }
        match rise(before, counted, bits_per_second) {
            Some(rise) => {
                let end = unix_seconds(now);
                // The clock may have been set back since.
                self.phy.judged_from = self.phy.judged_from.min(end);
                let start = unix_seconds(now.checked_sub(took).unwrap_or(now)).max(self.phy.judged_from);
                self.phy.trend.push(Stretch { start, end, ..rise });
                self.phy.recent = ErrorRates::from_fn(|measure| {
                    counted.errors[measure as usize]?;
                    self.phy.trend.latest(measure, self.phy.judged_from)
                });
            }
            None => {
                self.start_afresh(now);
                self.outlives_link = false;
            }
        }
        self.baseline = Some(counted);
        self.has_compared = true;
    }
}

/// None if a counter has fallen, and so has been cleared.
#[expect(clippy::cast_possible_truncation, reason = "a trend needs no more than seven digits")]
fn rise(before: Baseline, after: Baseline, bits_per_second: f64) -> Option<Stretch> {
    let took = after.at.since(before.at);
    let bits = match before.bits.zip(after.bits) {
        Some((before, after)) => after.checked_sub(before)? as f64,
        None => bits_per_second * took.as_secs_f64(),
    };
    let mut stretch = Stretch { seconds: took.as_secs_f32(), bits: bits as f32, ..Stretch::default() };
    for (measure, rise) in stretch.errors.iter_mut().enumerate() {
        if let Some((before, after)) = before.errors[measure].zip(after.errors[measure]) {
            *rise = after.checked_sub(before)? as f32;
        }
    }
    Some(stretch)
}

/// The device's own figures where it states them, so that they are those which mstlink prints.
fn since_clear(counts: &ErrorCounts, counted: Baseline, bits_per_second: f64) -> ErrorRates {
    ErrorRates::from_fn(|measure| {
        let span = counts.elapsed?;
        let bits = counts.bits.map_or(bits_per_second * span.as_secs_f64(), |bits| bits as f64);
        let errors = counted.errors[measure as usize]?;
        let stated = counts.stated.get(measure as usize).copied().flatten();
        (bits > 0.0).then(|| ErrorRate { ratio: stated.unwrap_or(errors as f64 / bits), bits, span })
    })
}
