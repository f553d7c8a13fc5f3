//! From a fabric and its counters to findings. Nothing here sends a packet.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::memory::{Memory, Story, stories};
use super::report::Report;
use crate::api::health::Finding;
use crate::api::status::Warning;
use crate::engine::counters::{View, has_cable};
use crate::model::event::EventLog;
use crate::model::fabric::PortRef;
use crate::types::PortId;

/// What the engine knows besides the fabric, its counters and the events. History stores it.
#[derive(Serialize, Deserialize)]
pub struct Circumstances {
    /// We are the master, or about to be.
    pub managing: bool,
    pub warnings: Vec<Warning>,
    pub memory: Memory,
}

pub struct Diagnosis<'a> {
    pub view: View<'a>,
    pub known: &'a Circumstances,
    /// How long a link must have been in Init to be stuck.
    pub stuck_after: Duration,
    pub stories: FxHashMap<PortId, Story>,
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

pub fn diagnose(view: View, known: &Circumstances, events: &EventLog, stuck_after: Duration) -> Vec<Finding> {
    let stories = stories(events, view.window.start(view.now));
    let mut diagnosis = Diagnosis { view, known, stuck_after, stories, report: Report::default() };
    for (at, port) in view.fabric.ports().filter(|(at, _)| at.number != 0) {
        let link = diagnosis.link(at);
        if diagnosis.leads(link) {
            let flaps = diagnosis.bounces(link);
            diagnosis.link_state(link, flaps);
            diagnosis.cable_errors(link);
        }
        if has_cable(port) {
            diagnosis.drops(link);
            diagnosis.saturation(link);
        }
    }
    diagnosis.managers();
    diagnosis.duplicates();
    diagnosis.silence();
    diagnosis.congestion();
    diagnosis.report.worst_first()
}

impl Diagnosis<'_> {
    pub fn link(&self, near: PortRef) -> Link {
        let fabric = self.view.fabric;
        Link { near, near_id: fabric.id(near), far_id: fabric.far_id(near) }
    }

    /// Each cable is judged once, from the end at which an operator would act: a switch before an adapter.
    fn leads(&self, link: Link) -> bool {
        let fabric = self.view.fabric;
        let rank = |at: PortRef| (!fabric[at.node].is_switch(), fabric[at.node].tier, at);
        let far = link.far_id.and_then(|far| fabric.find(far));
        far.is_none_or(|far| rank(link.near) <= rank(far) || self.link(far).far_id != Some(link.near_id))
    }

    pub fn label(&self, link: Link) -> String {
        self.view.fabric.cable_label(link.near)
    }
}
