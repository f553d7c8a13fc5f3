//! The ports that have series, under the identities that infiniband_exporter gives them.

use rustc_hash::{FxHashMap, FxHashSet};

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
        let node = &fabric[at.node];
        let end_port = node.end_port(at.number);
        let guid = if end_port.guid == Guid(0) { node.guid } else { end_port.guid };
        let name = node.name.raw().trim();
        // An adapter is found by the switch that it is cabled to, and a switch only by its name.
        let name =
            if node.is_switch() && node.has_namesake { format!("{name} {}", node.guid).into() } else { name.into() };
        Self { guid, port: at.number, lid: end_port.lid, name, kind: node.kind }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }
}

/// The ports that had a cable and are now out of sight, as they last were. Their series stay.
#[derive(Default)]
pub struct Departed(FxHashMap<PortId, Identity>);

impl Departed {
    /// A port stays for as long as its peer awaits it or its counters are kept.
    pub fn after_change(&self, old: &Fabric, new: &Fabric, store: &Store) -> Self {
        let awaited: FxHashSet<PortId> = new.ports().filter_map(|(_, port)| Some(port.lost.as_ref()?.port)).collect();
        let is_in_sight = |id| new.find(id).is_some_and(|at| new[at.node].is_switch() || new[at].peer.is_some());
        let stays = |id: PortId| !is_in_sight(id) && (awaited.contains(&id) || store.get(id).is_some());

        let mut departed = self.0.clone();
        departed.retain(|&id, _| stays(id));
        for (at, port) in old.ports() {
            if port.peer.is_some() && stays(old.id(at)) {
                departed.insert(old.id(at), Identity::of(old, at));
            }
        }
        Self(departed)
    }

    fn identify(&self, fabric: &Fabric, id: PortId) -> Option<Identity> {
        match self.0.get(&id) {
            Some(identity) => Some(identity.clone()),
            None => Some(Identity::of(fabric, fabric.find(id)?)),
        }
    }
}

/// One end of a cable, present or lost.
pub struct End<'a> {
    pub id: PortId,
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
        self.record.is_some_and(Record::is_stale)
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
pub fn all<'a>(fabric: &'a Fabric, departed: &Departed, store: &'a Store) -> Vec<End<'a>> {
    let present = fabric.ports().filter(|(_, port)| has_cable(port)).map(|(at, _)| fabric.id(at));
    let mut ends = Vec::new();
    for id in present.chain(departed.0.keys().copied()) {
        let Some(own) = departed.identify(fabric, id) else { continue };
        let at = fabric.find(id);
        let peer = at.and_then(|at| fabric.far_id(at));
        ends.push(End {
            labels: labels(&[("guid", &own.guid), ("port", &own.port)]),
            id,
            own,
            peer: peer.and_then(|peer| departed.identify(fabric, peer)),
            port: at.map(|at| &fabric[at]),
            record: store.get(id),
        });
    }
    // Prometheus takes no series twice, whatever GUIDs the devices claim.
    ends.sort_by_key(|end| (end.own.guid, end.own.port));
    ends.dedup_by_key(|end| (end.own.guid, end.own.port));
    ends
}
