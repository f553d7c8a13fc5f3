//! How much a report's verdict rests on, and what it does not speak of.

use std::time::Duration;

use super::extent::{Cable, Extent};
use super::facts::Facts;
use crate::api::coverage::BlindSpot;
use crate::api::report::{Covered, Gap, RateLimit};
use crate::api::table::{self, Column};
use crate::model::fabric::Fabric;
use crate::model::phy::{Limit, Measure, Stretch};

/// Below this share of its rate, a cable has not been put to the test.
const IDLE_LOAD: f64 = 0.01;
/// No record falls just on the start or the end of a span.
const USUAL_RECORD_GAP: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Tally {
    pub rate_limits: Vec<RateLimit>,
    measured_ends: usize,
    briefly_measured_ends: usize,
    measured_for: Option<Duration>,
    loads: Vec<f64>,
}

impl Tally {
    pub fn add_load(&mut self, facts: &Facts, cable: Cable) {
        let load = |end| facts.counters.get(end)?.figure(Column::Load, table::Measure::Rate);
        self.loads.extend(cable.iter().find_map(load).map(|load| load.amount));
    }

    pub fn add_bits(&mut self, counted: &Stretch) {
        let Some(rate) = counted.rate(Measure::Effective) else { return };
        self.measured_ends += 1;
        self.briefly_measured_ends += usize::from(rate.bits < Measure::Effective.bits_needed());
        self.measured_for = Some(self.measured_for.map_or(rate.span, |least| least.min(rate.span)));
    }

    pub fn add_limit(&mut self, measure: Measure, limit: Limit) {
        match self.rate_limits.iter_mut().find(|known| known.measure == measure && known.limit == limit) {
            Some(known) => known.ends += 1,
            None => self.rate_limits.push(RateLimit { measure, limit, ends: 1 }),
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "a share needs no more than seven digits")]
    pub fn covered(&self, fabric: &Fabric, extent: &Extent) -> Covered {
        let mean_load = self.loads.iter().sum::<f64>() / self.loads.len() as f64;
        let hosts =
            fabric.hosts().iter().filter(|(_, host)| host.ports().any(|port| extent.nodes.contains(&port.guid)));
        Covered {
            hosts: hosts.count(),
            switches: extent.nodes.iter().filter(|&&node| fabric.is_or_was_switch(node)).count(),
            cables: extent.cables.len(),
            measured_ends: self.measured_ends,
            measured_for: self.measured_for,
            mean_load: (!self.loads.is_empty()).then_some(mean_load as f32),
        }
    }

    pub fn gaps(&self, facts: &Facts, extent: &Extent, has_plan: bool) -> Vec<Gap> {
        let if_any = |count: usize, gap: fn(usize) -> Gap| (count > 0).then(|| gap(count));
        let gaps = [
            (facts.span.start > facts.asked.start + USUAL_RECORD_GAP).then_some(Gap::Before(facts.span.start)),
            (facts.span.end + USUAL_RECORD_GAP < facts.asked.end).then_some(Gap::After(facts.span.end)),
            if_any(extent.other_cables.len(), Gap::OtherCables),
            (!has_plan).then_some(Gap::NoPlan),
            if_any(2 * extent.cables.len() - self.measured_ends, Gap::UnmeasuredEnds),
            if_any(self.briefly_measured_ends, Gap::BrieflyMeasuredEnds),
            if_any(self.loads.iter().filter(|&&load| load < IDLE_LOAD).count(), Gap::IdleCables),
            Some(Gap::Traffic),
            Some(Gap::Routes),
        ];
        // The others are faults here.
        let blind_spots = facts.checked.coverage.blind_spots.iter();
        let blind_spots =
            blind_spots.filter(|spot| !matches!(spot, BlindSpot::Uncounted { .. } | BlindSpot::Saturated { .. }));
        gaps.into_iter().flatten().chain(blind_spots.cloned().map(Gap::Blind)).collect()
    }
}
