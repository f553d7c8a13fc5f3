//! Findings from the state and rate of a link.

use super::diagnosis::{Diagnosis, Link};
use crate::api::counters::units;
use crate::api::health::{FindingKind, Severity, Transition};
use crate::model::fabric::{LostPeer, PortRef};
use crate::types::PhysicalState;

impl Diagnosis<'_> {
    /// That a link which `flaps` is down just now is no news.
    pub fn link_state(&mut self, link: Link, flaps: bool) {
        let fabric = self.view.fabric;
        let port = &fabric[link.near];
        let mut ends = link.ends().filter_map(|end| fabric.find(end));
        if let Some(exclusion) = ends.clone().find_map(|end| fabric[end].excluded.as_deref()) {
            let kind = if exclusion.until.is_some() { FindingKind::Quarantined } else { FindingKind::Excluded };
            let message = format!("{} is kept out of the routes: {}", self.label(link), exclusion.reason);
            self.report.add(kind, Severity::Warning, message, link.ends().collect());
        } else if let Some(peer) = port.peer {
            self.stuck(link, peer);
        } else if let Some(off) = ends.find(|&end| fabric[end].physical_state == PhysicalState::DISABLED) {
            let off = self.link(off);
            self.report.add(
                FindingKind::Disabled,
                Severity::Note,
                format!("{} is disabled", self.label(off)),
                off.ends().collect(),
            );
        } else if let Some(lost) = port.lost.as_deref().filter(|_| port.known && !port.is_up() && !flaps) {
            self.down(link, lost);
        }
        if let Some(peer) = port.peer {
            self.degraded(link, peer);
        }
    }

    fn down(&mut self, link: Link, lost: &LostPeer) {
        let still_here = self.view.fabric.node_id(lost.port.guid).is_some();
        let (kind, severity, why) = match () {
            () if still_here => (FindingKind::LinkDown, Severity::Warning, ""),
            () if self.known.memory.is_switch(lost.port.guid) => {
                (FindingKind::LinkDown, Severity::Error, ": that switch is gone")
            }
            () if link.ends().any(|end| self.stories.get(&end).is_some_and(|story| story.actions > 0)) => {
                (FindingKind::HostDown, Severity::Note, "; an operator has acted on it")
            }
            () => (FindingKind::HostDown, Severity::Note, ": the host is off or unplugged"),
        };
        let since = humantime::format_rfc3339_seconds(lost.since);
        let message = format!("{} is down since {since}{why}", self.label(link));
        self.report.add(kind, severity, message, link.ends().collect()).timeline =
            vec![Transition { time: lost.since, up: false }];
    }

    fn stuck(&mut self, link: Link, peer: PortRef) {
        let waited = link.ends().filter_map(|end| self.known.memory.inactive_for(end, self.view.now)).max();
        let Some(waited) = waited.filter(|&waited| waited >= self.stuck_after) else { return };
        let ends = [link.near, peer].map(|end| &self.view.fabric[end]);
        let Some(state) = ends.iter().filter(|end| end.is_up()).map(|end| end.state).min() else { return };
        let message = format!("{} is stuck in {state}, for at least {}", self.label(link), units::span(waited));
        self.report.add(FindingKind::Stuck, Severity::Error, message, link.ends().collect()).advice =
            "The link has trained, but no subnet manager activates it. See the manager's log.".into();
    }

    fn degraded(&mut self, link: Link, peer: PortRef) {
        let (near, far) = (&self.view.fabric[link.near], &self.view.fabric[peer]);
        let (Some(rate), Some(best)) = (near.rate, near.abilities.best_with(far.abilities)) else { return };
        // A code from the future says nothing of how it compares.
        let (Some(has), Some(could)) = (rate.bits_per_second(), best.bits_per_second()) else { return };
        if has < could && far.known {
            let message = format!("{} runs at {rate}, though both ends can do {best}", self.label(link));
            let ports = link.ends().collect();
            self.report.add_weighted(could - has, FindingKind::Degraded, Severity::Warning, message, ports).advice =
                "Reset the link, so that it trains again. If it stays slow, reseat or replace the cable.".into();
        }
    }
}
