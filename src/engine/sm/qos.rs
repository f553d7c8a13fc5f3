//! Writes the tables that map service levels to VLs and share a link among the VLs.

use super::effects;
use super::setter::{Failures, Planned, Setter, agent};
use crate::config::qos::{PortKind, Qos};
use crate::engine::driver::{QosTable, each};
use crate::model::fabric::{DeviceError, Fabric, NodeId, Port, PortRef};
use crate::model::sweep::Work;
use crate::types::{FabricKind, PortState};

/// Writes the configured tables of the ports that are coming up, or with `all` of every linked port.
pub async fn apply(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, all: bool) -> Failures {
    if *qos == Qos::default() {
        return Failures::new();
    }
    let is_due = |&at: &PortRef| {
        let node = &fabric[at.node];
        if at.number == 0 {
            // It may be Active from the moment that the switch boots. A base port 0 has no tables.
            node.enhanced_port0 && (all || !node.ports[1..].iter().any(Port::is_active))
        } else {
            fabric[at].peer.is_some() && fabric[at].is_up() && (all || !fabric[at].is_active())
        }
    };
    let ports: Vec<PortRef> =
        fabric.ports().map(|(at, _)| at).filter(|at| !fabric[at.node].stale).filter(is_due).collect();
    let failures = each(ports.chunk_by(|a, b| a.node == b.node), async |ports| {
        let mut failures = Failures::new();
        for &at in ports {
            if let Err(why) = write_tables(setter, fabric, qos, at).await {
                failures.push((at, why));
            }
        }
        failures
    });
    failures.await.into_iter().flatten().collect()
}

/// Gives the ports that are coming up what they need to be armed at all. Only Omni-Path's need anything.
pub async fn prepare_links(setter: &Setter<'_>, fabric: &Fabric) -> Failures {
    if setter.driver.kind() == FabricKind::InfiniBand {
        return Failures::new();
    }
    let is_coming_up =
        |node: NodeId| !fabric[node].stale && fabric[node].ports.iter().any(|port| port.state == PortState::INIT);
    let ports: Vec<PortRef> = fabric.ports().map(|(at, _)| at).collect();
    let nodes = ports.chunk_by(|a, b| a.node == b.node).filter(|ports| is_coming_up(ports[0].node));
    let failures = each(nodes, async |ports| {
        let mut failures = Failures::new();
        for &at in ports {
            let Some(tables) = setter.driver.link_tables(fabric, at) else { continue };
            if let Err(why) = write_table(setter, fabric, at, &tables).await {
                failures.push((at, why));
            }
        }
        failures
    });
    failures.await.into_iter().flatten().collect()
}

async fn write_tables(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, at: PortRef) -> Result<(), DeviceError> {
    let driver = setter.driver;
    for table in driver.qos_tables(&fabric[at.node], at.number, PortKind::of(fabric, at), qos) {
        // An Active port is read first, so that a restart sets nothing that is already right.
        if fabric[at].is_active() && driver.holds_qos_table(agent(fabric, at)?, &table).await? {
            continue;
        }
        write_table(setter, fabric, at, &table).await?;
    }
    Ok(())
}

async fn write_table(setter: &Setter<'_>, fabric: &Fabric, at: PortRef, table: &QosTable) -> Result<(), DeviceError> {
    let send = async |agent| setter.driver.write_qos_table(agent, table).await;
    let planned = || {
        let kinds = vec![effects::of_qos_table(fabric, at, table)];
        Planned { description: table.description(), kinds, outcome: () }
    };
    setter.set(fabric, at, send, planned).await?;
    setter.journal.did(Work::QosTablesWritten, 1);
    Ok(())
}
