//! The forwarding tables that we have put in force, and each switch's own settings.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects;
use super::setter::{Failures, Planned, Setter};
use crate::config::sm::Settings;
use crate::engine::driver::{Driver, SwitchChange, each};
use crate::engine::journal::Journal;
use crate::engine::runtime::tasks::off_thread;
use crate::model::fabric::{DeviceError, Fabric, MKeyState, Node, PortRef};
use crate::model::sweep::{ChangeKind, Stage, SweepFailure, Work};
use crate::routing::{self, Routes};
use crate::types::{Guid, Lid};

/// How long a packet may stay in a switch: about a second, as in OpenSM. It is an exponent of 4.096 µs.
const LIFETIME: u8 = 18;

pub struct Switches {
    /// It has no budget for timeouts, since a table that is given up on costs routes.
    driver: Driver,
    pub routes: Routes,
    marks: FxHashMap<Guid, Mark>,
    /// Those that named us as their master when we left them.
    obeying: FxHashSet<Guid>,
    /// For each switch, a number that changes whenever the switch may have lost its tables.
    pub boots: FxHashMap<Guid, u64>,
    boot_count: u64,
}

/// A switch as we left it. If this has changed, it has rebooted or met another SM.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mark {
    lid: Lid,
    linear_top: Lid,
}

impl Mark {
    fn of(switch: &Node) -> Self {
        Self { lid: switch.ports[0].setup.lid, linear_top: switch.switch.linear_top }
    }
}

impl Switches {
    pub fn new(driver: Driver) -> Self {
        Self {
            driver,
            routes: Routes::default(),
            marks: FxHashMap::default(),
            obeying: FxHashSet::default(),
            boots: FxHashMap::default(),
            boot_count: 0,
        }
    }

    /// On becoming master: reads what the switches hold, so that sound tables are kept.
    pub async fn adopt(&mut self, fabric: &Fabric) {
        self.routes = self.driver.read_routes(fabric).await;
        self.boots.clear();
        self.mark(fabric);
    }

    pub fn are_as_we_left_them(&self, fabric: &Fabric) -> bool {
        fabric.switches().all(|(_, switch)| self.marks.get(&switch.guid) == Some(&Mark::of(switch)))
    }

    pub fn have_met_another_master(&self, fabric: &Fabric) -> bool {
        let own_lid = fabric[fabric.local].lid;
        fabric.switches().any(|(_, switch)| {
            let sm_lid = switch.ports[0].setup.sm_lid;
            sm_lid.is_assigned() && sm_lid != own_lid && self.obeying.contains(&switch.guid)
        })
    }

    /// Forgets the tables of switches that have left, or may no longer hold ours. Call it before LIDs are assigned.
    pub fn review(&mut self, fabric: &Fabric) {
        self.marks.retain(|&guid, mark| {
            let is_unchanged = fabric.node_id(guid).is_some_and(|id| Mark::of(&fabric[id]) == *mark);
            if !is_unchanged {
                self.routes.forget(guid);
                self.boots.remove(&guid);
            }
            is_unchanged
        });
        for (_, switch) in fabric.switches() {
            self.boots.entry(switch.guid).or_insert_with(|| {
                self.boot_count += 1;
                self.boot_count
            });
        }
    }

    pub async fn compute(&self, fabric: &mut Fabric) -> Result<Routes, SweepFailure> {
        // The model goes to the other thread and comes back, since a copy would be large.
        let lent = Arc::new(std::mem::take(fabric));
        let routes = off_thread({
            let fabric = lent.clone();
            let held = self.routes.clone();
            move || routing::compute(&fabric, &held)
        })
        .await;
        *fabric = Arc::unwrap_or_clone(lent);
        routes.map_err(|why| SweepFailure::NoRoutes { why: why.to_string() })
    }

    /// Routes round the cables that `fabric` has lost, which is otherwise the one that the tables were made for.
    /// Whatever fails here is left as a backlog, and is reported when it fails again.
    pub async fn repair(&mut self, journal: &Journal, mut fabric: Fabric) {
        journal.stage(Stage::Route);
        let Ok(wanted) = self.compute(&mut fabric).await else { return };
        journal.stage(Stage::Program);
        let done = self.driver.write_routes(&fabric, &self.routes, &wanted).await;
        journal.did(Work::ForwardingBlocksWritten, done.blocks);
        self.routes = done.in_force;
    }

    /// Sends the blocks that differ. A top rises before them, the only order known to suit all firmware, and falls after.
    pub async fn program(
        &mut self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        wanted: Routes,
        settings: &Settings,
    ) -> Failures {
        // A table may reach beyond the LIDs that we can see, to those behind a node that does not answer.
        let top = routing::hidden_lids(fabric, &wanted).into_iter().fold(fabric.top_lid(), Lid::max);
        let mut failures = set_switches(setter, fabric, top, settings, |switch| switch.switch.linear_top <= top).await;
        if setter.dry_run {
            for routing::Change { switch, blocks } in routing::changes(fabric, &self.routes, &wanted) {
                let change = format!("{} blocks of the forwarding table", blocks.len());
                let kind = effects::of_routes(fabric, switch, &self.routes, &wanted);
                setter.journal.would(fabric.id(PortRef::new(switch, 0)), change, vec![kind]);
                setter.journal.did(Work::ForwardingBlocksWritten, blocks.len() as u64);
            }
        } else {
            let done = self.driver.write_routes(fabric, &self.routes, &wanted).await;
            setter.journal.did(Work::ForwardingBlocksWritten, done.blocks);
            self.routes = done.in_force;
            for (switch, why) in done.failed {
                let is_locked = fabric[switch].ports[0].m_key == MKeyState::Locked;
                failures.push((PortRef::new(switch, 0), if is_locked { DeviceError::Locked } else { why.into() }));
            }
        }
        failures.extend(set_switches(setter, fabric, top, settings, |switch| switch.switch.linear_top > top).await);
        self.mark(fabric);
        failures
    }

    fn mark(&mut self, fabric: &Fabric) {
        self.marks = fabric.switches().map(|(_, switch)| (switch.guid, Mark::of(switch))).collect();
        let own_lid = fabric[fabric.local].lid;
        let obeying = fabric.switches().filter(|(_, switch)| switch.ports[0].setup.sm_lid == own_lid);
        self.obeying = obeying.map(|(_, switch)| switch.guid).collect();
    }
}

/// Gives each switch that `is_in_turn` its top LID and its lifetime, unless it has them.
async fn set_switches(
    setter: &Setter<'_>,
    fabric: &mut Fabric,
    linear_top: Lid,
    settings: &Settings,
    is_in_turn: impl Fn(&Node) -> bool,
) -> Failures {
    let mut changes = Vec::new();
    for (id, switch) in fabric.switches().filter(|(_, switch)| !switch.stale && is_in_turn(switch)) {
        let has_just_booted = !switch.switch.linear_top.is_assigned();
        let usual_lifetime = if has_just_booted { LIFETIME } else { switch.switch.lifetime };
        let change = SwitchChange { linear_top, lifetime: settings.switch_lifetime.unwrap_or(usual_lifetime) };
        if let Some(preview) = setter.driver.preview_switch(switch, change) {
            changes.push((PortRef::new(id, 0), change, preview));
        }
    }
    let answers = each(changes, async |(at, change, preview)| {
        let send = async |agent| setter.driver.set_switch(agent, &fabric[at.node], change).await;
        let kinds = vec![ChangeKind::SwitchSettings];
        let planned = || Planned { description: preview.description, kinds, outcome: preview.outcome };
        (at, setter.set(fabric, at, send, planned).await)
    })
    .await;

    let mut failures = Failures::new();
    for (at, answer) in answers {
        match answer {
            Ok(reading) => fabric[at.node].update_switch(reading),
            Err(why) => failures.push((at, why)),
        }
    }
    failures
}
