//! Findings from links that have gone down, whether or not they are back. Links that fall together have one cause.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::diagnosis::{Diagnosis, Link};
use super::report::Pace;
use crate::api::health::Transition;
use crate::model::counter::Counter;
use crate::model::fabric::{NodeId, PortRef};
use crate::model::problem::{LinkDowns, Problem};
use crate::types::PortId;

/// With less than this to go by, a link that flaps every minute shows only once.
const BRIEF_WATCH: Duration = Duration::from_secs(60);
/// How many of a link's changes its timeline lists.
const TRANSITIONS_LISTED: usize = 40;
/// With fewer links to other switches than this, that they all fell says little of the switch itself.
const FEWEST_TRUNKS_FOR_A_RESTART: usize = 2;

/// How often each link went down within the window by itself, under the ids of both its ends.
pub type Downs = FxHashMap<PortId, u64>;

impl<'a> Diagnosis<'a> {
    /// Reports the restarts of switches and hosts, and returns the downs that those do not explain.
    pub fn restarts(&mut self, links: &[Link]) -> Downs {
        let mut downs = Downs::default();
        for &link in links {
            if let count @ 1.. = self.count_downs(link) {
                downs.extend(link.ends().map(|end| (end, count)));
            }
        }
        if downs.is_empty() {
            return downs;
        }
        let fabric = self.view.fabric;
        let is_trunk = |link: &Link| fabric[link.near].peer.is_some_and(|peer| fabric[peer.node].is_switch());
        for (id, switch) in fabric.switches() {
            let links = self.links_of_switch(id);
            let trunks: Vec<u64> =
                links.iter().filter(|link| is_trunk(link)).map(|link| downs_of(&downs, link)).collect();
            if trunks.len() >= FEWEST_TRUNKS_FOR_A_RESTART
                && let Some(&count @ 1..) = trunks.iter().min()
            {
                let whole = PortId { guid: switch.guid, port: 0 };
                self.restart(switch.label(), Some(whole), &links, count, &mut downs);
            }
        }
        for (_, host) in fabric.hosts().iter().filter(|(_, host)| host.links.len() > 1) {
            let links: Vec<Link> =
                host.links.iter().filter_map(|link| Some(self.link(fabric.find(link.switch_port?)?))).collect();
            // A link that has been dead all along takes no part in a restart.
            let alive = links.iter().filter(|link| fabric[link.near].peer.is_some() || downs_of(&downs, link) > 0);
            let alive: Vec<Link> = alive.copied().collect();
            if alive.len() > 1
                && let Some(count @ 1..) = alive.iter().map(|link| downs_of(&downs, link)).min()
            {
                self.restart(host.name.to_string(), None, &alive, count, &mut downs);
            }
        }
        downs
    }

    fn links_of_switch(&self, switch: NodeId) -> Vec<Link> {
        let cabled = self.view.fabric[switch].ports.iter().filter(|port| port.peer.is_some());
        cabled.map(|port| self.link(PortRef::new(switch, port.number))).collect()
    }

    /// `switch` is port 0 of the node, unless it is a host.
    fn restart(&mut self, node: String, switch: Option<PortId>, links: &[Link], count: u64, downs: &mut Downs) {
        let fallen: Vec<Link> = links.iter().copied().filter(|link| downs_of(downs, link) > 0).collect();
        for end in fallen.iter().flat_map(|link| link.ends()) {
            downs.entry(end).and_modify(|own| *own = own.saturating_sub(count));
        }
        // That a host is still off is a finding of its own.
        if let Some(&back) = fallen.iter().find(|link| self.view.fabric[link.near].peer.is_some()) {
            let problem = Problem::Restarted {
                node,
                is_switch: switch.is_some(),
                links: fallen.len(),
                count,
                span: self.watched(back),
            };
            let ports = switch.into_iter().chain(fallen.iter().flat_map(|link| link.ends())).collect();
            self.report.add(problem, ports).weight = count;
        }
    }

    /// A counter misses the downs of a device that restarts, and the log misses those between two sweeps.
    fn count_downs(&self, link: Link) -> u64 {
        let fabric = self.view.fabric;
        let is_forgotten = link.far_id.is_none() && fabric.known_end(link.near_id).is_some();
        if is_forgotten || fabric[link.near].drain.is_some() {
            return 0;
        }

        let rises = self.rises(link.ends(), |counter| counter == Counter::LinkDowned);
        let counted = rises.iter().map(|rise| rise.by).max().unwrap_or(0);
        let logged = self.transitions(link).iter().filter(|transition| !transition.up).count() as u64;
        match counted.max(logged) {
            0 => 0,
            count => count.saturating_sub(self.times_taken_down(link)),
        }
    }

    /// Says whether the link is flapping.
    pub fn link_downs(&mut self, link: Link, downs: &Downs, unsteady: &BTreeMap<PortId, &[SystemTime]>) -> bool {
        let count = downs_of(downs, &link);
        let in_window = if count > 0 { self.judge_downs(link, count) } else { None };
        let is_flapping = matches!(in_window, Some(Problem::Flapping(_) | Problem::LikelyFlapping { .. }));
        if !is_flapping && let Some(times) = unsteady.get(&link.near_id) {
            let problem = Problem::RepeatedDowns { link: self.label(link), times: times.to_vec() };
            self.report.add(problem, link.ends().collect()).weight = times.len() as u64;
        } else if let Some(problem) = in_window {
            let transitions = self.transitions(link);
            let rises = self.rises(link.ends(), |counter| counter == Counter::LinkDowned);
            let pace = count as f64 / self.watched(link).max(BRIEF_WATCH).as_secs_f64();
            let entry = self.report.add(problem, link.ends().collect());
            entry.weight = count;
            entry.pace = Some(Pace { in_window: pace, lately: pace });
            entry.evidence.rises = rises;
            entry.evidence.timeline = transitions[transitions.len().saturating_sub(TRANSITIONS_LISTED)..].to_vec();
        }
        is_flapping
    }

    fn judge_downs(&self, link: Link, count: u64) -> Option<Problem> {
        let fabric = self.view.fabric;
        let flaps = self.view.limits.flaps.get();
        let downs = LinkDowns { link: self.label(link), count, span: self.watched(link) };
        if count >= flaps {
            return Some(Problem::Flapping(downs));
        }
        let records = link.ends().filter_map(|end| self.view.store.get(end));
        let since_cleared = records.map(|record| record.last.values[Counter::LinkDowned]).max().unwrap_or(0);
        if downs.span < BRIEF_WATCH && since_cleared >= flaps {
            return Some(Problem::LikelyFlapping { lately: downs, since_cleared });
        }
        let port = &fabric[link.near];
        if port.lost.is_some() && port.peer.is_none() {
            // That it is still down is a finding of its own.
            return None;
        }
        let host = link.ends().find_map(|end| fabric.hosts().of_adapter(end.guid));
        let has_other_links = host.is_some_and(|host| host.links.iter().filter(|link| link.is_present).count() > 1);
        let between_switches = link.ends().all(|end| self.was_switch(end));
        Some(Problem::Bounced { downs, may_be_reboot: !between_switches && !has_other_links })
    }

    /// The link's changes, from the end of which the log knows more.
    fn transitions(&self, link: Link) -> &'a [Transition] {
        let events = self.events;
        let of_ends = link.ends().filter_map(|end| events.of(end)).map(|events| events.transitions.as_slice());
        of_ends.max_by_key(|transitions| transitions.len()).unwrap_or_default()
    }
}

fn downs_of(downs: &Downs, link: &Link) -> u64 {
    downs.get(&link.near_id).copied().unwrap_or(0)
}
