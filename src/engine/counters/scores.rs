//! The scores by which opatop ranks Omni-Path ports.
//!
//! The formulas are those of `computeIntegrity` and `computeCongestion` in opa-fm's `pa_categories.c`, with the
//! weights of the `opafm.xml` that it ships. Those give no weight to PortXmitWait, link retries or link recoveries.

use super::record::Record;
use super::timeline::Moment;
use crate::api::counters::Scores;
use crate::model::counter::Counter;
use crate::model::fabric::Port;
use crate::model::sample::{CongestionCounters, Sample};

const INTEGRITY_WEIGHTS: [(Counter, u64); 4] = [
    (Counter::RcvErrors, 100),
    (Counter::LinkDowned, 25),
    (Counter::UncorrectableErrors, 100),
    (Counter::ConfigErrors, 100),
];
/// An overrun counts against the port that sent too much, which is the neighbour of the one that counted it.
const OVERRUN_WEIGHT: u64 = 100;
const QUALITY_WEIGHT: u64 = 40;
const LANE_DOWN_WEIGHT: u64 = 100;
const BEST_QUALITY: u8 = 5;

const DISCARD_WEIGHT: u64 = 100;
/// These four weigh a share, in thousandths.
const TIME_CONGESTED_WEIGHT: u64 = 25;
const MARK_FECN_WEIGHT: u64 = 25;
const RCV_FECN_WEIGHT: u64 = 5;
const RCV_BECN_WEIGHT: u64 = 1;

/// How the counters behind the congestion score have risen from one sample to the next.
#[derive(Clone, Copy, Debug)]
pub struct CongestionRises {
    counters: CongestionCounters,
    xmit_flits: u64,
    xmit_packets: u64,
    rcv_packets: u64,
}

impl CongestionRises {
    /// None unless both samples are of Omni-Path, and nothing was cleared between them.
    pub fn between(earlier: &Sample, later: &Sample) -> Option<Self> {
        let before = earlier.omni_path.as_ref()?.congestion;
        let after = later.omni_path.as_ref()?.congestion;
        let rise = |counter: Counter| later.values[counter].checked_sub(earlier.values[counter]);
        Some(Self {
            counters: CongestionCounters {
                discards: after.discards.checked_sub(before.discards)?,
                rcv_fecn: after.rcv_fecn.checked_sub(before.rcv_fecn)?,
                rcv_becn: after.rcv_becn.checked_sub(before.rcv_becn)?,
                mark_fecn: after.mark_fecn.checked_sub(before.mark_fecn)?,
                time_congested: after.time_congested.checked_sub(before.time_congested)?,
            },
            // A flit is two words.
            xmit_flits: rise(Counter::XmitData)? / 2,
            xmit_packets: rise(Counter::XmitPackets)?,
            rcv_packets: rise(Counter::RcvPackets)?,
        })
    }
}

/// One port, with what is known of it and of its neighbour.
pub struct ScoredPort<'a> {
    pub port: &'a Port,
    pub is_on_switch: bool,
    pub record: &'a Record,
    pub neighbor: Option<&'a Record>,
}

impl ScoredPort<'_> {
    /// None unless it is an Omni-Path port whose link is up. Integrity counts the errors since `start`.
    pub fn scores(&self, start: Moment) -> Option<Scores> {
        let quality = self.record.link_quality()?;
        Some(Scores { quality, integrity: self.integrity(quality, start), congestion: self.congestion() })
    }

    fn integrity(&self, quality: u8, start: Moment) -> u64 {
        let rises = self.record.faults_since(start);
        let errors = INTEGRITY_WEIGHTS.map(|(counter, weight)| rises[counter.index()].saturating_mul(weight));
        let overruns = self.neighbor.map_or(0, |far| far.faults_since(start)[Counter::BufferOverruns.index()]);
        let lanes_down = self.port.link.map_or(0, |link| link.lanes_down());
        let shortfall = (1 << BEST_QUALITY.saturating_sub(quality)) - 1;
        let others = [
            overruns.saturating_mul(OVERRUN_WEIGHT),
            u64::from(lanes_down) * LANE_DOWN_WEIGHT,
            shortfall * QUALITY_WEIGHT,
        ];
        errors.into_iter().chain(others).fold(0, u64::saturating_add)
    }

    fn congestion(&self) -> Option<u64> {
        let own = self.record.congestion.as_deref()?;
        let mut time_congested = own.counters.time_congested;
        if self.is_on_switch {
            // A switch counts cycles, each of which is the time of two flits on four lanes.
            let lanes = self.port.link.map_or(4, |link| link.lanes_sending.clamp(1, 4));
            time_congested = time_congested.saturating_mul(u64::from(2 * (4 / lanes)));
        }
        let becn = if self.is_on_switch { 0 } else { own.counters.rcv_becn };
        let far = self.neighbor.and_then(|far| far.congestion.as_deref());
        let parts = [
            own.counters.discards.saturating_mul(DISCARD_WEIGHT),
            share(time_congested, own.xmit_flits.saturating_add(time_congested), TIME_CONGESTED_WEIGHT),
            share(becn, own.rcv_packets, RCV_BECN_WEIGHT),
            share(own.counters.mark_fecn, own.xmit_packets, MARK_FECN_WEIGHT),
            far.map_or(0, |far| share(far.counters.rcv_fecn, far.xmit_packets, RCV_FECN_WEIGHT)),
        ];
        Some(parts.into_iter().fold(0, u64::saturating_add))
    }
}

fn share(part: u64, whole: u64, weight: u64) -> u64 {
    let weighted = (u128::from(part) * u128::from(weight) * 1000).checked_div(whole.into()).unwrap_or(0);
    u64::try_from(weighted).unwrap_or(u64::MAX)
}
