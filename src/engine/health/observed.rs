//! What findings need to know that one snapshot cannot tell.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::engine::counters::timeline::Moment;
use crate::model::fabric::Fabric;
use crate::types::{Guid, PortId};

#[derive(Clone, Default)]
pub struct Observed {
    /// Since when each port has been up but not Active.
    pub inactive_since: BTreeMap<PortId, Moment>,
    /// Every switch seen, so that one which vanishes is not taken for a host that was turned off.
    pub switches: FxHashSet<Guid>,
}

impl Observed {
    pub fn update(&mut self, fabric: &Fabric, now: Moment) {
        let earlier = std::mem::take(&mut self.inactive_since);
        for (at, port) in fabric.ports() {
            if port.peer.is_some() && port.is_up() && !port.is_active() {
                let id = fabric.id(at);
                self.inactive_since.insert(id, earlier.get(&id).copied().unwrap_or(now));
            }
        }
        self.switches.extend(fabric.switches().map(|(_, switch)| switch.guid));
    }
}
