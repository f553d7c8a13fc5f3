//! Puts the fabric together from the SA's records, for a port that cannot send SMPs.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::{Discovered, remember_lost_peers};
use crate::api::Failure;
use crate::engine::Context;
use crate::model::fabric::{Fabric, Gap, Manager, Node, NodeId, PortRef};
use crate::types::{Guid, Lid, PortNumber};
use crate::wire::Attribute;
use crate::wire::sa::{LinkRecord, Mask, NodeRecord, PortInfoRecord, SmInfoRecord, SwitchInfoRecord};

pub async fn ask_the_sa(cx: &Context, previous: &Fabric, now: SystemTime) -> Result<Discovered, Failure> {
    let mut nodes: Vec<Node> = Vec::new();
    let (mut by_guid, mut by_lid) = (FxHashMap::<Guid, usize>::default(), FxHashMap::<Lid, PortRef>::default());
    for record in records(cx, &NodeRecord::default(), Mask::ANY).await? {
        let index = *by_guid.entry(record.info.node_guid).or_insert_with(|| {
            nodes.push(Node::new(record.info));
            nodes.len() - 1
        });
        let node = &mut nodes[index];
        node.describe(record.description);
        let number = if node.is_switch() { 0 } else { record.info.local_port };
        if let Some(port) = node.ports.get_mut(usize::from(number)) {
            port.guid = record.info.port_guid;
            by_lid.insert(record.lid, PortRef::new(NodeId::new(index), number));
        }
    }
    let port_at = |nodes: &[Node], lid: Lid, number: PortNumber| {
        let end = *by_lid.get(&lid)?;
        let node = &nodes[end.node.index()];
        if node.is_switch() {
            (number <= node.info.num_ports).then_some(PortRef::new(end.node, number))
        } else {
            Some(end)
        }
    };

    let extended = PortInfoRecord { options: PortInfoRecord::KNOWS_EXTENDED_SPEEDS, ..PortInfoRecord::default() };
    let mut ports = records(cx, &extended, Mask::named::<PortInfoRecord>(&["options"])).await?;
    ports.sort_by_key(|record| record.port);
    for record in ports {
        if let Some(at) = port_at(&nodes, record.end_port_lid, record.port) {
            nodes[at.node.index()].set_port_info(at.number, record.info);
        }
    }
    for record in records(cx, &SwitchInfoRecord::default(), Mask::ANY).await? {
        if let Some(at) = by_lid.get(&record.lid) {
            nodes[at.node.index()].set_switch_info(record.info);
        }
    }
    for link in records(cx, &LinkRecord::default(), Mask::ANY).await? {
        let ends = port_at(&nodes, link.from_lid, link.from_port).zip(port_at(&nodes, link.to_lid, link.to_port));
        let is_free =
            |at: PortRef| at.number != 0 && nodes[at.node.index()].ports[usize::from(at.number)].peer.is_none();
        if let Some((a, b)) = ends.filter(|&(a, b)| a != b && is_free(a) && is_free(b)) {
            nodes[a.node.index()].ports[usize::from(a.number)].peer = Some(b);
            nodes[b.node.index()].ports[usize::from(b.number)].peer = Some(a);
        }
    }
    // A virtual function has a GUID of its own, but shares the LID of the port that it is on.
    let local = by_lid.get(&cx.client.transport().local_port().lid).copied();
    let local = local.ok_or_else(|| Failure::new("our port cannot send SMPs, and the SA has no record of it"))?;

    let mut fabric = Fabric::new(nodes, local);
    fabric.from_sa = true;
    let unexplained = fabric.ports().filter(|(at, port)| at.number != 0 && port.is_up() && port.peer.is_none());
    let why = "the SA does not show what is there; it may be in another partition";
    fabric.gaps = unexplained.map(|(at, _)| Gap { port: fabric.id(at), why: why.into() }).collect();
    for record in records(cx, &SmInfoRecord::default(), Mask::ANY).await? {
        fabric.managers.extend(fabric.port_at(record.lid).map(|at| Manager::new(&fabric, at, &record.info)));
    }
    remember_lost_peers(&mut fabric, previous, now);
    Ok(Discovered { fabric, unsettled: false, mute_cables: Vec::new() })
}

async fn records<R: Attribute>(cx: &Context, template: &R, mask: Mask) -> Result<Vec<R>, Failure> {
    let failed = |why| Failure::new(format!("our port cannot send SMPs, and the SA gives no {}: {why}", R::NAME));
    cx.driver.sa_table(&cx.settings(), template, mask).await.map_err(failed)
}
