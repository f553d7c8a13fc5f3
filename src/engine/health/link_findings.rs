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
        if let Some(drain) = port.drain {
            let problem = Problem::Drained { link: self.label(link), drain, is_up: port.is_up() };
            self.report.add(problem, link.ends().collect());
        } else if let Some(exclusion) = ends().find_map(|end| fabric[end].excluded.as_deref()) {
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
        let fabric = self.view.fabric;
        let cable = fabric.lost_cable(link.near_id, lost.port);
        if cable.is_some_and(|cable| cable.ends.iter().any(|end| end.is_disabled)) {
            // The disabled end has gone out of sight.
            self.report.add(Problem::Disabled { link: self.label(link) }, link.ends().collect());
            return;
        }
        let Some(far_end) = self.far_end(link, lost, cable.is_some()) else { return };
        let reason = self.view.fabric[link.near].link.and_then(|report| report.why_down());
        let problem = Problem::LinkDown { link: self.label(link), since: lost.since, far_end, reason };
        let entry = self.report.add(problem, link.ends().collect());
        entry.evidence.timeline = vec![Transition { time: lost.since, up: false }];
    }

    /// None if the link is down with a whole switch or host, which is one finding for all their links.
    fn far_end(&self, link: Link, lost: &LostPeer, is_remembered: bool) -> Option<FarEnd> {
        let fabric = self.view.fabric;
        let is_present = fabric.node_id(lost.port.guid).is_some();
        if self.was_switch(lost.port) && !is_present {
            let is_our_own = link.near == fabric.local;
            return (is_our_own || !is_remembered).then_some(FarEnd::SwitchGone);
        }
        let links = fabric.hosts().of_adapter(lost.port.guid).map_or(&[][..], |host| &host.links);
        let up = links.iter().filter(|link| link.is_present).count();
        Some(match up {
            _ if is_present && links.is_empty() => FarEnd::StillPresent,
            0 if links.len() > 1 => return None,
            _ if self.times_taken_down(link) > 0 && !is_present => FarEnd::HostTakenDown,
            0 if is_present => FarEnd::StillPresent,
            0 => FarEnd::HostGone,
            _ => FarEnd::HostRuns { up, of: links.len() },
        })
    }

    fn stuck(&mut self, link: Link, peer: PortRef) {
        let inactive_since = &self.circumstances.observed.inactive_since;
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
