//! Writes the tables that map service levels to VLs and share a link among the VLs.

use super::setter::{Failures, Setter, agent};
use crate::config::sm::Qos;
use crate::engine::driver::each;
use crate::model::fabric::{DeviceError, Fabric, PortRef};
use crate::model::sweep::Work;

/// Writes the configured tables of the ports that are coming up, or with `all` of every linked port.
pub async fn apply(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, all: bool) -> Failures {
    if qos.sl_to_vl.is_none() && qos.arbitration_high.is_none() && qos.arbitration_low.is_none() {
        return Failures::new();
    }
    let linked = fabric.ports().filter(|(at, port)| port.peer.is_some() && port.is_up() && !fabric[at.node].stale);
    let ports: Vec<PortRef> = linked.filter(|(_, port)| all || !port.is_active()).map(|(at, _)| at).collect();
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

async fn write_tables(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, at: PortRef) -> Result<(), DeviceError> {
    let driver = setter.driver;
    for table in driver.qos_tables(&fabric[at.node], at.number, qos) {
        // An Active port is read first, so that a restart sets nothing that is already right.
        if fabric[at].is_active() && driver.holds_qos_table(agent(fabric, at)?, &table).await? {
            continue;
        }
        let send = async |agent| driver.write_qos_table(agent, &table).await;
        setter.set(fabric, at, send, || (table.description(), ())).await?;
        setter.journal.did(Work::QosTablesWritten, 1);
    }
    Ok(())
}
