//! When one end of a link is a finding. The limits of error rates are in `model::phy`; the figures here are fabtop's
//! own choice, since none are published.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::api::telemetry::Margin;
use crate::config::telemetry::Settings;
use crate::model::phy::{Concern, Direction, Light, Limit, Measure, PortPhy, dbm};
use crate::types::Speed;
use crate::types::phy::CableKind;

/// Sound links spread over several decades, so an outlier is this far above three in four of its peers.
const OUTLIER_FACTOR: f64 = 100.0;
const FEWEST_PEERS: usize = 8;
/// An outlier counts within this factor of the raw limit. Further down, it has margin to spare.
const OUTLIER_WITHIN: f64 = 10.0;

/// A climb is looked for over each of these spans, in quarters.
const CLIMB_SPANS: [Duration; 3] =
    [Duration::from_secs(3 * 3600), Duration::from_secs(12 * 3600), Duration::from_secs(48 * 3600)];
/// Each quarter is this much worse than the one before, so that one step or a warm afternoon is no climb.
const CLIMB_PER_QUARTER: f64 = 1.3;
const CLIMB_IN_ALL: f64 = 10.0;
const CLIMB_WITHIN: f64 = 100.0;
/// With fewer errors in a quarter, chance alone could make that step.
const FEWEST_ERRORS_PER_QUARTER: f64 = 100.0;

const DB_ABOVE_LOW_ALARM: f64 = 2.0;
const MOST_DB_BETWEEN_LANES: f64 = 4.0;
const CELSIUS_BELOW_ALARM: f64 = 5.0;

pub type Limits = [Limit; Measure::ALL.len()];

pub fn limits(phy: &PortPhy, speed: Speed, settings: &Settings) -> Limits {
    Measure::ALL.map(|measure| measure.limit_unless(settings.limit_of(measure), speed, phy.link.fec.ok()))
}

/// The raw rates that are usual among ports with the same speed and kind of cable.
#[derive(Default)]
pub struct Peers(FxHashMap<PeerGroup, (f64, usize)>);

type PeerGroup = (Speed, Option<CableKind>);

impl Peers {
    pub fn among(ports: impl Iterator<Item = (PortPhy, Speed)>) -> Self {
        let mut groups: FxHashMap<PeerGroup, Vec<f64>> = FxHashMap::default();
        for (phy, speed) in ports {
            groups.entry(group_of(&phy, speed)).or_default().extend(phy.rate(Measure::Raw).ok().map(|rate| rate.ratio));
        }
        groups.retain(|_, ratios| ratios.len() >= FEWEST_PEERS);
        let upper_quartile = |(group, mut ratios): (PeerGroup, Vec<f64>)| {
            let count = ratios.len();
            (group, (*ratios.select_nth_unstable_by(count * 3 / 4, f64::total_cmp).1, count))
        };
        Self(groups.into_iter().map(upper_quartile).collect())
    }
}

fn group_of(phy: &PortPhy, speed: Speed) -> PeerGroup {
    (speed, phy.link.module.as_ref().ok().map(|module| module.kind))
}

/// By the measure that is nearest to its limit. A link without any error has the margin that one raw error would leave.
#[expect(clippy::cast_possible_truncation, reason = "a few dozen at most")]
pub fn margin(phy: &PortPhy, limits: &Limits) -> Option<Margin> {
    let margin_by = |measure: Measure| {
        let rate = phy.rate(measure).ok()?;
        let least = if measure == Measure::Raw { 1.0 / rate.bits.max(measure.bits_needed()) } else { 0.0 };
        let ratio = rate.spread_over(measure.bits_needed()).max(least);
        // Beyond its own limit the histogram grows far faster than any rate, and would hide how bad those are.
        let least_decades = if measure == Measure::NearFecLimit { -0.1 } else { f64::MIN };
        let decades = (limits[measure as usize].warning / ratio).log10().max(least_decades);
        (ratio > 0.0).then_some(Margin { decades: decades as f32, measure })
    };
    Measure::ALL.into_iter().filter_map(margin_by).min_by(|a, b| a.decades.total_cmp(&b.decades))
}

/// At most one each about errors, received light, sent light and heat: the one that says most.
pub fn concerns(phy: &PortPhy, speed: Speed, limits: &Limits, peers: &Peers) -> Vec<Concern> {
    let raw_limit = limits[Measure::Raw as usize].warning;
    let errors = over_limit(phy, limits)
        .or_else(|| fec_near_limit(phy, limits))
        .or_else(|| climbing(phy, raw_limit))
        .or_else(|| worse_than_peers(phy, speed, raw_limit, peers));
    let received = phy.received_light().ok().and_then(|light| near_alarm(light, Direction::Received).or(uneven(light)));
    let sent = phy.sent_light().ok().and_then(|light| near_alarm(light, Direction::Sent));
    [errors, received, sent, hot(phy)].into_iter().flatten().collect()
}

/// An error comes before a warning, and among equals the measure that is nearest to lost packets.
fn over_limit(phy: &PortPhy, limits: &Limits) -> Option<Concern> {
    let by_measure = |measure: Measure| Concern::over_limit(measure, phy.rate(measure).ok()?, limits[measure as usize]);
    Measure::BIT_ERRORS.into_iter().filter_map(by_measure).max_by_key(Concern::is_severe)
}

fn fec_near_limit(phy: &PortPhy, limits: &Limits) -> Option<Concern> {
    let measure = Measure::NearFecLimit;
    let rate = phy.rate(measure).ok()?;
    let histogram = phy.signal.histogram.as_ref().ok()?;
    let concern =
        Concern::FecNearLimit { rate, from_symbols: histogram.near_limit_from(), correctable: histogram.correctable };
    (rate.spread_over(measure.bits_needed()) >= limits[measure as usize].warning).then_some(concern)
}

fn climbing(phy: &PortPhy, raw_limit: f64) -> Option<Concern> {
    phy.recent.get(Measure::Raw).filter(|rate| rate.ratio >= raw_limit / CLIMB_WITHIN)?;
    let now = phy.trend.0.last()?.end;
    CLIMB_SPANS.into_iter().find_map(|over| {
        let quarter = u32::try_from(over.as_secs() / 4).ok()?;
        let start = now.checked_sub(4 * quarter)?;
        let mut ratios = [0.0; 4];
        for (number, ratio) in (0..).zip(&mut ratios) {
            let from = start + number * quarter;
            let rate = phy.trend.between(from.max(phy.judged_from), from + quarter).rate(Measure::Raw)?;
            *ratio = (rate.errors() >= FEWEST_ERRORS_PER_QUARTER).then_some(rate.ratio)?;
        }
        let [from, .., to] = ratios;
        let is_steady = ratios.windows(2).all(|pair| pair[1] >= pair[0] * CLIMB_PER_QUARTER);
        (is_steady && to >= from * CLIMB_IN_ALL).then_some(Concern::Climbing { from, to, over })
    })
}

fn worse_than_peers(phy: &PortPhy, speed: Speed, raw_limit: f64, peers: &Peers) -> Option<Concern> {
    let rate = phy.rate(Measure::Raw).ok()?;
    let &(usual, peers) = peers.0.get(&group_of(phy, speed))?;
    let bar = (usual * OUTLIER_FACTOR).max(raw_limit / OUTLIER_WITHIN);
    (rate.spread_over(Measure::Raw.bits_needed()) >= bar).then_some(Concern::WorseThanPeers {
        ratio: rate.ratio,
        usual,
        peers,
    })
}

fn near_alarm(lanes: &Light, direction: Direction) -> Option<Concern> {
    let (low, high) = lanes.alarms?;
    let (lane, light) = lanes.dimmest()?;
    if dbm(light) <= dbm(low) + DB_ABOVE_LOW_ALARM {
        return Some(Concern::Dim { direction, lane, light, alarm: low });
    }
    let (lane, light) = lanes.brightest()?;
    (light > high).then_some(Concern::TooBright { direction, lane, light, alarm: high })
}

fn uneven(lanes: &Light) -> Option<Concern> {
    let (lane, light) = lanes.dimmest()?;
    let (_, brightest) = lanes.brightest()?;
    (dbm(brightest) - dbm(light) > MOST_DB_BETWEEN_LANES).then_some(Concern::UnevenLight { lane, light, brightest })
}

fn hot(phy: &PortPhy) -> Option<Concern> {
    let temperature = phy.temperature().ok()?;
    let alarm = temperature.limit?;
    (temperature.celsius >= alarm - CELSIUS_BELOW_ALARM)
        .then_some(Concern::HotModule { celsius: temperature.celsius, alarm })
}
