//! The forwarding tables that we have put in force, and each switch's SwitchInfo.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ports::Failures;
use super::setter::Setter;
use crate::api::Failure;
use crate::config::sm::Settings;
use crate::engine::agents::each;
use crate::engine::driver::Driver;
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::routing::{self, Routes};
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::capability;
use crate::wire::ib::smp::SwitchInfo;

/// How long a packet may stay in a switch: about a second, as in OpenSM.
const LIFETIME: u8 = 18;

#[derive(Default)]
pub struct Switches {
    pub routes: Routes,
    /// Each switch's LID and table top as we left them. If either has changed, it has rebooted or met another SM.
    marks: FxHashMap<Guid, (Lid, Lid)>,
    pub boots: FxHashMap<Guid, u64>,
    boot_count: u64,
}

impl Switches {
    /// On becoming master: reads what the switches hold, so that sound tables are kept.
    pub async fn adopt(&mut self, driver: &Driver, fabric: &Fabric) {
        self.routes = driver.read_routes(fabric).await;
        self.boots.clear();
        self.mark(fabric);
    }

    pub fn are_ours(&self, fabric: &Fabric) -> bool {
        fabric.switches().all(|(id, switch)| self.marks.get(&switch.guid) == Some(&mark_of(fabric, id)))
    }

    /// Forgets the tables of switches that have left, or may no longer hold ours. Call it before LIDs are assigned.
    pub fn review(&mut self, fabric: &Fabric) {
        for (guid, mark) in std::mem::take(&mut self.marks) {
            if fabric.node_id(guid).is_some_and(|id| mark_of(fabric, id) == mark) {
                self.marks.insert(guid, mark);
            } else {
                self.routes.forget(guid);
                self.boots.remove(&guid);
            }
        }
        for (_, switch) in fabric.switches() {
            self.boots.entry(switch.guid).or_insert_with(|| {
                self.boot_count += 1;
                self.boot_count
            });
        }
    }

    pub async fn compute(&self, fabric: &mut Fabric) -> Result<Routes, Failure> {
        // The model goes to the other thread and comes back, since a copy would be large.
        let (lent, held) = (Arc::new(std::mem::take(fabric)), self.routes.clone());
        let borrowed = lent.clone();
        let routes = tokio::task::spawn_blocking(move || routing::compute(&borrowed, &held)).await;
        *fabric = Arc::unwrap_or_clone(lent);
        let kept =
            |why: String| Failure::new(format!("no routes could be computed, so the last good tables stay: {why}"));
        routes.map_err(|why| kept(why.to_string()))?.map_err(|why| kept(why.to_string()))
    }

    /// Sends the blocks that differ. A top rises before them, the only order known to suit all firmware, and falls after.
    pub async fn program(
        &mut self,
        driver: &Driver,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        wanted: Routes,
        settings: &Settings,
    ) -> Failures {
        let top = fabric.top_lid();
        let mut failures = set_switch_info(setter, fabric, settings, |switch| switch.linear_top <= top).await;
        if setter.dry_run {
            for routing::Change { switch, blocks } in routing::changes(fabric, &self.routes, &wanted) {
                let change = format!("{} blocks of the forwarding table", blocks.len());
                setter.journal.would(fabric.id(PortRef::new(switch, 0)), change);
                setter.journal.did("forwarding blocks written", blocks.len() as u64);
            }
        } else {
            let done = driver.write_routes(fabric, &self.routes, &wanted).await;
            setter.journal.did("forwarding blocks written", done.blocks);
            self.routes = done.in_force;
            failures.extend(done.failed.into_iter().map(|(switch, why)| (PortRef::new(switch, 0), why)));
        }

        failures.extend(set_switch_info(setter, fabric, settings, |switch| switch.linear_top > top).await);
        self.mark(fabric);
        failures
    }

    fn mark(&mut self, fabric: &Fabric) {
        self.marks = fabric.switches().map(|(id, switch)| (switch.guid, mark_of(fabric, id))).collect();
    }
}

fn mark_of(fabric: &Fabric, switch: NodeId) -> (Lid, Lid) {
    (fabric[switch].ports[0].info.lid, fabric[switch].switch_info.linear_top)
}

async fn set_switch_info(
    setter: &Setter<'_>,
    fabric: &mut Fabric,
    settings: &Settings,
    in_turn: impl Fn(&SwitchInfo) -> bool,
) -> Failures {
    let switches = fabric.switches().filter(|(_, switch)| !switch.stale && in_turn(&switch.switch_info));
    let changes = switches.filter_map(|(id, _)| Some((PortRef::new(id, 0), switch_info(fabric, id, settings)?)));
    let changes: Vec<_> = changes.collect();
    let answers = each(&changes, async |(at, info)| {
        let change = || format!("linear_top {} -> {}", fabric[at.node].switch_info.linear_top, info.linear_top);
        setter.set(fabric, *at, 0, info, change).await
    });
    let mut failures = Failures::new();
    for ((at, _), answer) in changes.iter().zip(answers.await) {
        match answer {
            Ok(info) => fabric[at.node].set_switch_info(info),
            Err(why) => failures.push((*at, why)),
        }
    }
    failures
}

/// The Set that a switch needs, if any. It leaves the report of a port change for discovery to clear.
fn switch_info(fabric: &Fabric, id: NodeId, settings: &Settings) -> Option<SwitchInfo> {
    let held = SwitchInfo { port_state_change: false, ..fabric[id].switch_info };
    let mut wanted = SwitchInfo { linear_top: fabric.top_lid(), ..held };
    wanted.life_time =
        settings.switch_lifetime.unwrap_or(if held.linear_top == Lid::NONE { LIFETIME } else { held.life_time });
    if fabric[id].ports[0].info.has(capability::MULTICAST_TOP) && held.multicast_cap > 0 {
        wanted.multicast_top =
            Lid(Lid::FIRST_MULTICAST.0 + u32::from(held.multicast_cap) - 1).min(Lid(Lid::PERMISSIVE.0 - 1));
    }
    (wanted != held).then_some(wanted)
}
