//! Findings from the state and rate of a link.

use super::diagnosis::{Diagnosis, Link};
use crate::api::health::Transition;
use crate::model::fabric::{LostPeer, PortRef};
use crate::model::problem::{FarEnd, Problem};
use crate::types::{FabricKind, PhysicalState};

impl Diagnosis<'_> {
    pub fn link_state(&mut self, link: Link, is_flapping: bool) {
        let fabric = self.view.fabric;
        let port = &fabric[link.near];
        let ends = || link.ends().filter_map(|end| fabric.find(end));
        // That a flapping link is down just now is no news.
        let is_down = port.known && !port.is_up() && !is_flapping;
        if let Some(exclusion) = ends().find_map(|end| fabric[end].excluded.as_deref()) {
            let problem = Problem::KeptOutOfRoutes {
                link: self.label(link),
                quarantined: exclusion.until.is_some(),
                reason: exclusion.reason.to_string(),
            };
            self.report.add(problem, link.ends().collect());
        } else if let Some(peer) = port.peer {
            self.stuck(link, peer);
        } else if let Some(disabled) = ends().find(|&end| fabric[end].physical_state == PhysicalState::DISABLED) {
            let link = self.link(disabled);
            self.report.add(Problem::Disabled { link: self.label(link) }, link.ends().collect());
        } else if is_down && let Some(lost) = &port.lost {
            self.down(link, lost);
        }
        if let Some(peer) = port.peer {
            self.degraded(link, peer);
            self.poor_quality(link);
        }
    }

    fn poor_quality(&mut self, link: Link) {
        /// opareport's default threshold for LinkQualityIndicator.
        const LEAST_GOOD_QUALITY: u8 = 4;

        if self.view.fabric.kind() != FabricKind::OmniPath {
            return;
        }
        let rated = link.ends().filter_map(|end| Some((self.view.store.get(end)?.link_quality()?, end)));
        if let Some((quality, end)) = rated.min()
            && quality < LEAST_GOOD_QUALITY
        {
            let problem =
                Problem::LinkQuality { link: self.label(link), port: self.view.fabric.label_id(end), quality };
            self.report.add(problem, link.ends().collect()).weight = u64::from(LEAST_GOOD_QUALITY - quality);
        }
    }

    fn down(&mut self, link: Link, lost: &LostPeer) {
        let far_end = if self.view.fabric.node_id(lost.port.guid).is_some() {
            FarEnd::StillPresent
        } else if self.was_switch(lost.port) {
            FarEnd::SwitchGone
        } else if self.times_taken_down(link) > 0 {
            FarEnd::HostTakenDown
        } else {
            FarEnd::HostGone
        };
        let reason = self.view.fabric[link.near].link.and_then(|report| report.why_down());
        let problem = Problem::LinkDown { link: self.label(link), since: lost.since, far_end, reason };
        let entry = self.report.add(problem, link.ends().collect());
        entry.evidence.timeline = vec![Transition { time: lost.since, up: false }];
    }

    fn stuck(&mut self, link: Link, peer: PortRef) {
        let inactive_since = &self.circumstances.memory.inactive_since;
        let Some(&since) = link.ends().filter_map(|end| inactive_since.get(&end)).min() else { return };
        let waited = self.view.now.moment.since(since);
        if waited < self.stuck_after {
            return;
        }
        let ends = [&self.view.fabric[link.near], &self.view.fabric[peer]];
        let Some(state) = ends.iter().filter(|end| end.is_up()).map(|end| end.state).min() else { return };
        self.report.add(Problem::Stuck { link: self.label(link), state, waited }, link.ends().collect());
    }

    fn degraded(&mut self, link: Link, peer: PortRef) {
        let near = &self.view.fabric[link.near];
        let far = &self.view.fabric[peer];
        let Some(rate) = near.rate else { return };
        let Some(best) = near.abilities.best_with(far.abilities) else { return };
        // A code from the future says nothing of how it compares.
        let (Some(actual), Some(possible)) = (rate.bits_per_second(), best.bits_per_second()) else { return };
        if actual < possible && far.known {
            let problem = Problem::Degraded { link: self.label(link), rate, best };
            self.report.add(problem, link.ends().collect()).weight = possible - actual;
        }
    }
}
