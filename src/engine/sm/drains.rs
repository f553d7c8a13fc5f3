//! `drains.json`: the links that operators want no routes on, so that they can be pulled under running jobs.
//!
//! A drain holds at either of its ports, so it outlasts a new cable and a new switch at the other end.

use std::time::SystemTime;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::quarantine;
use crate::api::control::ActionNote;
use crate::engine::runtime::state_file::{StateFile, Stored};
use crate::engine::runtime::{Events, StateFiles};
use crate::model::fabric::{Cable, Drain, Exclusion, ExclusionReason, Fabric, PortRef};
use crate::types::{Name, PortId};

#[derive(Default)]
pub struct Drains {
    list: DrainList,
    /// None for a watcher, which drains nothing.
    file: Option<StateFile>,
}

#[derive(Default, Serialize, Deserialize)]
struct DrainList {
    drains: Vec<Drained>,
}

#[derive(Serialize, Deserialize)]
struct Drained {
    ends: [PortId; 2],
    #[serde(with = "humantime_serde")]
    time: SystemTime,
    user: Name,
    reason: Option<Name>,
}

impl Stored for DrainList {
    const FILE: &'static str = "drains.json";
    const VERSION: u32 = 1;
}

impl Drains {
    pub async fn open(files: &StateFiles, events: &Events) -> Self {
        let (file, list) = StateFile::open(files, events).await;
        Self { list, file: Some(file) }
    }

    /// Each link by its ends as they were then.
    pub fn list(&self) -> impl Iterator<Item = ([PortId; 2], ActionNote)> {
        let note = |it: &Drained| ActionNote { time: it.time, user: it.user.clone(), reason: it.reason.clone() };
        self.list.drains.iter().map(move |drained| (drained.ends, note(drained)))
    }

    pub fn holds_any(&self, ports: &[PortId]) -> bool {
        self.list.drains.iter().any(|drained| drained.ends.iter().any(|end| ports.contains(end)))
    }

    pub fn add(&mut self, ends: [PortId; 2], ActionNote { time, user, reason }: ActionNote) {
        self.list.drains.push(Drained { ends, time, user, reason });
        self.save();
    }

    pub fn remove(&mut self, ports: &[PortId]) {
        self.list.drains.retain(|drained| drained.ends.iter().all(|end| !ports.contains(end)));
        self.save();
    }

    fn save(&self) {
        if let Some(file) = &self.file {
            file.store(&self.list);
        }
    }

    /// Marks them in the model, and takes them out of routing.
    pub fn apply(&self, fabric: &mut Fabric) {
        let ends = self.list.drains.iter().flat_map(|drained| drained.ends);
        // A port that has been given to an adapter since is its only way in.
        let ports: Vec<PortRef> =
            ends.filter_map(|end| fabric.find(end)).filter(|&at| fabric.adapter_end(at).is_none()).collect();
        if ports.is_empty() {
            return;
        }
        for &port in &ports {
            mark(fabric, port, Drain::RoutesOff);
        }
        let why = Exclusion { until: None, reason: ExclusionReason::Drained };
        quarantine::exclude(fabric, ports.iter().map(|&port| (port, why.clone())).collect());

        // A switch that is drained whole keeps one link for its own LID, and that is no route of any job's.
        if joins_adapters(fabric) {
            for port in ports {
                if fabric.routable_peer(port).is_some() {
                    mark(fabric, port, Drain::StillNeeded);
                }
            }
        }
    }
}

fn mark(fabric: &mut Fabric, port: PortRef, drain: Drain) {
    for end in [Some(port), fabric[port].peer].into_iter().flatten() {
        fabric[end].drain = Some(drain);
    }
}

/// Whether some adapters reach each other only through drained links, as after other links have failed.
fn joins_adapters(fabric: &Fabric) -> bool {
    let is_between_switches = |cable: &Cable| fabric[cable.a.node].is_switch() && fabric[cable.b.node].is_switch();
    let is_in_service = |cable: &Cable| fabric[cable.a].drain.is_none() && fabric.routable_peer(cable.a).is_some();
    let mut joined = UnionFind::new(fabric.nodes().len());
    for cable in fabric.cables().filter(is_between_switches).filter(is_in_service) {
        joined.union(cable.a.node.index(), cable.b.node.index());
    }
    let served = fabric.end_ports().filter(|(at, _)| !fabric[at.node].is_switch() && !fabric[at.node].internal);
    let parts: FxHashSet<usize> = served.filter_map(|(_, port)| Some(joined.find(port.peer?.node.index()))).collect();
    parts.len() > 1
}
