//! Puts the fabric together from the SA's records, for a port that cannot send SMPs.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::survey::Survey;
use crate::config::Config;
use crate::engine::driver::{Driver, LidAndPort, SaManager};
use crate::model::fabric::{Fabric, Gap, GapReason, Manager, Node, PortRef};
use crate::model::sweep::SweepFailure;
use crate::types::{DirectedRoute, Lid};

pub async fn ask_the_sa(
    driver: &Driver,
    config: &Config,
    previous: &Fabric,
    now: SystemTime,
) -> Result<Fabric, SweepFailure> {
    let inventory = driver.read_sa_inventory(config).await?;
    let mut survey = Survey::default();
    let mut by_lid = FxHashMap::<Lid, PortRef>::default();
    for (lid, identity, description) in inventory.end_ports {
        let id =
            survey.node_id(identity.guid).unwrap_or_else(|| survey.add(Node::new(&identity), DirectedRoute::LOCAL));
        let node = &mut survey[id];
        node.describe(description);
        let number = if node.is_switch() { 0 } else { identity.arrival };
        if let Some(port) = node.ports.get_mut(usize::from(number)) {
            port.guid = identity.port_guid;
            by_lid.insert(lid, PortRef::new(id, number));
        }
    }
    // An adapter's port has a LID of its own, and a switch's ports share that of port 0.
    let find = |survey: &Survey, (lid, number): LidAndPort| {
        let end_port = *by_lid.get(&lid)?;
        let node = &survey[end_port.node];
        if node.is_switch() {
            (number <= node.port_count()).then_some(PortRef::new(end_port.node, number))
        } else {
            Some(end_port)
        }
    };

    for (address, reading) in inventory.ports {
        if let Some(at) = find(&survey, address) {
            survey[at.node].update_port(at.number, reading);
        }
    }
    for (lid, reading) in inventory.switches {
        if let Some(at) = by_lid.get(&lid) {
            survey[at.node].update_switch(reading);
        }
    }
    for (from, to) in inventory.links {
        let (Some(a), Some(b)) = (find(&survey, from), find(&survey, to)) else { continue };
        let is_free = |at: PortRef| at.number != 0 && survey[at].peer.is_none();
        if a != b && is_free(a) && is_free(b) {
            survey.link(a, b);
        }
    }
    // A virtual function has a GUID of its own, but shares the LID of the port that it is on.
    let local = by_lid.get(&driver.own_port().lid).copied().ok_or(SweepFailure::UnknownToSa)?;

    let mut fabric = Fabric::new(survey.nodes, local);
    fabric.from_sa = true;
    let unexplained = fabric.ports().filter(|(at, port)| at.number != 0 && port.is_up() && port.peer.is_none());
    fabric.gaps = unexplained.map(|(at, _)| Gap { port: fabric.id(at), why: GapReason::HiddenBySa }).collect();
    fabric.managers = inventory.managers.iter().filter_map(|record| manager(&fabric, record)).collect();
    fabric.expect_cables_of(previous, now);
    Ok(fabric)
}

fn manager(fabric: &Fabric, record: &SaManager) -> Option<Manager> {
    let port = fabric.port_at(record.lid)?;
    Some(Manager {
        port: fabric.id(port),
        port_guid: fabric[port].guid,
        lid: fabric[port].lid,
        priority: record.priority,
        state: record.state,
        activity: record.activity,
        foreign_key: false,
    })
}
