//! From a fabric and its counters to problems. Nothing here sends a packet.
//!
//! The files named `*_findings` hold the rules, as methods of [`Diagnosis`].

use std::sync::Arc;
use std::time::Duration;

use super::judged::Judged;
use super::link_events::LinkEvents;
use super::observed::Observed;
use super::report::Report;
use crate::api::coverage::BlindSpot;
use crate::engine::memory::Unsteady;
use crate::engine::telemetry::Verdicts;
use crate::model::fabric::Fabric;

use crate::api::status::Warning;
use crate::engine::counters::{View, has_cable};
use crate::model::fabric::PortRef;
use crate::types::PortId;

/// What the engine knows besides the fabric, its counters and the events.
pub struct Circumstances {
    /// We are the master, or about to be.
    pub managing: bool,
    pub warnings: Vec<Warning>,
    pub observed: Observed,
    pub unsteady: Vec<Unsteady>,
    /// No cables of an earlier run are known.
    pub is_first_run: bool,
    pub physical: Arc<Verdicts>,
}

pub struct Diagnosis<'a> {
    pub view: View<'a>,
    pub circumstances: &'a Circumstances,
    pub events: &'a LinkEvents,
    /// How long a link must have been in Init to be stuck.
    pub stuck_after: Duration,
    pub report: Report,
}

/// A port with what is, or last was, at the other end.
#[derive(Clone, Copy)]
pub struct Link {
    pub near: PortRef,
    pub near_id: PortId,
    pub far_id: Option<PortId>,
}

impl Link {
    pub fn ends(self) -> impl Iterator<Item = PortId> + Clone {
        std::iter::once(self.near_id).chain(self.far_id)
    }
}

/// `fabric` is that of the view. It also brings what has been observed up to date.
pub fn diagnose(
    fabric: Arc<Fabric>,
    view: View,
    circumstances: &mut Circumstances,
    events: &LinkEvents,
    stuck_after: Duration,
) -> Judged {
    circumstances.observed.update(view.fabric, view.now.moment);
    let circumstances = &*circumstances;
    let mut diagnosis = Diagnosis { view, circumstances, events, stuck_after, report: Report::default() };
    let mut links = Vec::new();
    for (at, port) in view.fabric.ports().filter(|(at, _)| at.number != 0) {
        let link = diagnosis.link(at);
        if diagnosis.is_judged_from_near_end(link) {
            links.push(link);
        }
        if has_cable(port) {
            diagnosis.drops(link);
            diagnosis.saturation(link);
        }
    }
    let downs = diagnosis.restarts(&links);
    let unsteady = circumstances.unsteady.iter().flat_map(|link| link.ends.map(|end| (end, &link.downs[..]))).collect();
    for link in links {
        let is_flapping = diagnosis.link_downs(link, &downs, &unsteady);
        diagnosis.link_state(link, is_flapping);
        diagnosis.cable_errors(link);
    }
    diagnosis.physical_layer();
    diagnosis.switches_down();
    diagnosis.hosts_down();
    diagnosis.odd_ones_out();
    diagnosis.managers();
    diagnosis.duplicates();
    diagnosis.silence();
    diagnosis.congestion();
    diagnosis.report.sort_worst_first();
    let mut judged = Judged::new(fabric, view, diagnosis.report, circumstances.physical.clone());
    judged.blind_spots.extend(circumstances.is_first_run.then_some(BlindSpot::NoEarlierRun));
    judged
}

impl Diagnosis<'_> {
    pub fn link(&self, near: PortRef) -> Link {
        let fabric = self.view.fabric;
        Link { near, near_id: fabric.id(near), far_id: fabric.far_id(near) }
    }

    /// Each cable is judged once, from the end at which an operator would act: a switch before an adapter.
    fn is_judged_from_near_end(&self, link: Link) -> bool {
        let fabric = self.view.fabric;
        let Some(far) = link.far_id.and_then(|far| fabric.find(far)) else { return true };
        let rank = |at: PortRef| (!fabric[at.node].is_switch(), fabric[at.node].tier, at);
        let far_end_has_another_cable = || fabric.far_id(far) != Some(link.near_id);
        rank(link.near) <= rank(far) || far_end_has_another_cable()
    }

    pub fn label(&self, link: Link) -> String {
        self.view.fabric.cable_label(link.near)
    }

    pub fn was_switch(&self, port: PortId) -> bool {
        self.circumstances.observed.switches.contains(&port.guid) || self.view.fabric.is_or_was_switch(port.guid)
    }

    /// How often operators have reset or disabled the link within the window.
    pub fn times_taken_down(&self, link: Link) -> u64 {
        link.ends().filter_map(|end| self.events.of(end)).map(|events| events.taken_down).max().unwrap_or(0)
    }
}
