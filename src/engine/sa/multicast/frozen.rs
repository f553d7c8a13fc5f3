//! Switches that forward but do not answer, and whose tables therefore stay as they are.

use super::tables::{BlockBySwitch, MulticastTables};
use crate::engine::driver::multicast::MulticastBlock;
use crate::model::fabric::{Fabric, NodeId, PortRef};

/// Leaves such switches' tables as they are in `wanted`, and cuts each branch that leads to one unless its table is
/// known to send the group nowhere but along the wanted tree. Otherwise a packet could come back round without end.
pub fn spare_frozen_switches(fabric: &Fabric, block: u32, held: &MulticastTables, wanted: &mut BlockBySwitch) {
    for (id, switch) in fabric.switches().filter(|(_, switch)| switch.stale) {
        let planned = wanted.remove(&switch.guid).unwrap_or_default();
        let table = held.get(block, switch.guid);
        for (offset, port) in planned.entries() {
            let stays_on_tree = table.is_some_and(|table| stays_on_tree(fabric, id, offset, table, &planned));
            if !stays_on_tree
                && let Some(peer) = fabric[PortRef::new(id, port)].peer
                && let Some(neighbour) = wanted.get_mut(&fabric[peer.node].guid)
            {
                neighbour.remove(offset, peer.number);
            }
        }
        wanted.extend(table.map(|table| (switch.guid, table.clone())));
    }
}

fn stays_on_tree(
    fabric: &Fabric,
    switch: NodeId,
    offset: u32,
    table: &MulticastBlock,
    planned: &MulticastBlock,
) -> bool {
    let external = &fabric[switch].ports[1..];
    // A port that is down now may come to lead to a switch.
    let mut may_lead_to_switch =
        external.iter().filter(|port| port.peer.is_none_or(|peer| fabric[peer.node].is_switch()));
    may_lead_to_switch.all(|port| !table.contains(offset, port.number) || planned.contains(offset, port.number))
}
