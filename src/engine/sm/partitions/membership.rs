//! What one configured partition makes of a port.

use rustc_hash::FxHashMap;

use crate::formats::partitions::{Membership, Partition, Ports};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Guid, NodeType};

/// A partition whose members are quick to find. Each is known by its place in `partition.members`.
pub struct IndexedPartition<'a> {
    pub partition: &'a Partition,
    by_guid: FxHashMap<Guid, usize>,
    by_kind: Vec<usize>,
}

impl<'a> IndexedPartition<'a> {
    pub fn new(partition: &'a Partition) -> Self {
        let mut indexed = Self { partition, by_guid: FxHashMap::default(), by_kind: Vec::new() };
        for (place, member) in partition.members.iter().enumerate() {
            match member.ports {
                Ports::One(guid) => drop(indexed.by_guid.insert(guid, place)),
                _ => indexed.by_kind.push(place),
            }
        }
        indexed
    }

    /// Of the members that cover the port, the last in the file holds. `SELF` is `master`.
    pub fn membership(&self, fabric: &Fabric, at: PortRef, master: Option<PortRef>) -> Option<Membership> {
        let members = &self.partition.members;
        let by_kind = self.by_kind.iter().rfind(|&&place| covers(members[place].ports, fabric, at, master));
        let last = by_kind.max(self.by_guid.get(&fabric[at].guid))?;
        Some(members[*last].membership)
    }
}

fn covers(ports: Ports, fabric: &Fabric, at: PortRef, master: Option<PortRef>) -> bool {
    let node = &fabric[at.node];
    match ports {
        Ports::All => true,
        Ports::AllCas => node.kind == NodeType::CA,
        Ports::AllSwitches => node.is_switch(),
        Ports::AllRouters => node.is_router(),
        Ports::SubnetManager => Some(at) == master,
        Ports::One(guid) => guid == fabric[at].guid,
    }
}
