//! The ports that have series, under the identities that infiniband_exporter gives them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Scrape;
use super::text::labels;
use crate::api::counters::Freshness;
use crate::engine::counters::{Record, Store, has_cable};
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Guid, Lid, Name, NodeType, PortId, PortNumber};

#[derive(Clone)]
pub struct Identity {
    /// As `ibnetdiscover -p` prints it: an adapter goes by the GUID of its port, not that of its node.
    pub guid: Guid,
    pub port: PortNumber,
    pub lid: Lid,
    pub name: Name,
    pub kind: NodeType,
}

impl Identity {
    fn of(fabric: &Fabric, at: PortRef) -> Self {
        let (node, own) = (&fabric[at.node], fabric[at.node].end_port(at.number));
        let guid = if own.guid == Guid(0) { node.guid } else { own.guid };
        Self { guid, port: at.number, lid: own.lid, name: node.name.raw().trim().into(), kind: node.kind }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }
}

/// The ports that had a cable and are now out of sight, as they last were. Their series stay.
#[derive(Default)]
pub struct Departed(FxHashMap<PortId, Identity>);

impl Departed {
    pub fn after(&self, old: &Fabric, new: &Fabric, store: &Store) -> Self {
        let awaited: FxHashSet<PortId> = new.ports().filter_map(|(_, port)| Some(port.lost.as_ref()?.port)).collect();
        let in_sight = |id| new.find(id).is_some_and(|at| new[at.node].is_switch() || new[at].peer.is_some());
        let wanted = |id: PortId| !in_sight(id) && (awaited.contains(&id) || store.get(id).is_some());
        let earlier = self.0.iter().filter(|&(&id, _)| wanted(id)).map(|(&id, identity)| (id, identity.clone()));
        let leaving = old.ports().filter(|&(at, port)| port.peer.is_some() && wanted(old.id(at)));
        Self(earlier.chain(leaving.map(|(at, _)| (old.id(at), Identity::of(old, at)))).collect())
    }
}

/// One end of a cable, present or lost.
pub struct End<'a> {
    pub own: Identity,
    pub peer: Option<Identity>,
    /// Its `guid` and `port`.
    pub labels: String,
    /// None if it is out of sight.
    pub port: Option<&'a Port>,
    pub record: Option<&'a Record>,
}

impl End<'_> {
    pub fn is_stale(&self) -> bool {
        self.record.is_some_and(|record| record.freshness == Freshness::Stale)
    }

    pub fn refuses(&self) -> bool {
        self.record.is_some_and(|record| record.freshness == Freshness::Unsupported)
    }

    /// It should answer, and does not.
    pub fn is_silent(&self) -> bool {
        self.record.is_some_and(|record| record.misses > 0)
    }
}

/// In the order of their GUIDs and numbers.
pub fn ends(scrape: &Scrape) -> Vec<End<'_>> {
    let Scrape { fabric, departed, store, .. } = scrape;
    let identify =
        |id: PortId| departed.0.get(&id).cloned().or_else(|| fabric.find(id).map(|at| Identity::of(fabric, at)));
    let present = fabric.ports().filter(|(_, port)| has_cable(port)).map(|(at, _)| fabric.id(at));
    let end = |id: PortId| {
        let (own, at) = (identify(id)?, fabric.find(id));
        let (port, peer) = (at.map(|at| &fabric[at]), at.and_then(|at| fabric.far_id(at)));
        let labels = labels(&[("guid", &own.guid), ("port", &own.port)]);
        Some(End { own, peer: peer.and_then(identify), labels, port, record: store.get(id) })
    };
    let mut ends: Vec<End> = present.chain(departed.0.keys().copied()).filter_map(end).collect();
    // Prometheus takes no series twice, whatever GUIDs the devices claim.
    ends.sort_by_key(|end| (end.own.guid, end.own.port));
    ends.dedup_by_key(|end| (end.own.guid, end.own.port));
    ends
}
