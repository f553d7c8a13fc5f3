//! Tells the operator who is in each partition and group. It asks the devices, so it holds whoever the master is.

mod compare;

use super::driver::{Agent, Driver, each};
use super::runtime::tasks::off_thread;
use super::runtime::{Clock, Settings};
use super::sa;
use super::sm::pkey_slots;
use crate::api::failure::{DeviceFailure, HostFailure};
use crate::api::partitions::{Answer, Command, GroupsGap, Report};
use crate::api::{Asker, Failure, Handle};
use crate::model::fabric::{DeviceError, Fabric, PortRef};
use crate::types::PKey;
use compare::{Comparison, Tables};

pub struct Service {
    pub driver: Driver,
    pub engine: Handle,
    pub settings: Settings,
    pub clock: Clock,
}

impl Service {
    pub async fn handle(&self, _: Command, asker: Asker, sa: &sa::Service) -> Result<Answer, Failure> {
        if asker == Asker::Anybody {
            return Err(HostFailure::OwnerOnly.into());
        }
        let fabric = self.engine.surveyed().await?;
        let tables = if fabric.from_sa { tables_from_sa(&fabric, sa).await? } else { self.read_tables(&fabric).await };
        let (groups, groups_gap) = match sa.groups(&fabric).await {
            Ok(listing) => (listing.groups, (!listing.has_members).then_some(GroupsGap::NoKey)),
            Err(why) => (Vec::new(), Some(GroupsGap::NotRead(why))),
        };
        let config = self.settings.get();
        let time = self.clock.now();
        let report = off_thread(move || {
            let Comparison { ports_read, unread, partitions, differences } =
                compare::compare(&fabric, &config.sm, &tables);
            let is_configured = !config.sm.partitions.is_empty();
            Report { time, is_configured, ports_read, unread, partitions, differences, groups, groups_gap }
        });
        Ok(Answer::ReadPartitions(report.await))
    }

    async fn read_tables(&self, fabric: &Fabric) -> Tables {
        let tables = each(ports_with_tables(fabric), async |at| (at, self.read_table(fabric, at).await));
        tables.await.into_iter().collect()
    }

    async fn read_table(&self, fabric: &Fabric, at: PortRef) -> Result<Vec<PKey>, DeviceError> {
        let node = &fabric[at.node];
        if node.stale {
            return Err(DeviceError::NoAnswer);
        }
        let agent = Agent::of_port(fabric, at).ok_or(DeviceError::NoAnswer)?;
        self.driver.read_pkey_table(agent, node, at.number, pkey_slots(fabric, at)).await
    }
}

/// The end ports, and the ports of switches that check an end port's packets.
fn ports_with_tables(fabric: &Fabric) -> Vec<PortRef> {
    let mut ports = Vec::new();
    for (at, port) in fabric.end_ports() {
        ports.push(at);
        let enforces = |peer: &PortRef| fabric[*peer].setup.enforce_inbound || fabric[*peer].setup.enforce_outbound;
        ports.extend(port.peer.filter(|peer| fabric[peer.node].is_switch()).filter(enforces));
    }
    ports.retain(|&at| pkey_slots(fabric, at) > 0);
    ports
}

/// For a port that cannot send SMPs.
async fn tables_from_sa(fabric: &Fabric, sa: &sa::Service) -> Result<Tables, DeviceFailure> {
    let mut known = sa.pkey_tables(fabric).await.map_err(|why| DeviceFailure::NoPKeys { why: why.to_string() })?;
    let ports = ports_with_tables(fabric).into_iter();
    Ok(ports.map(|at| (at, known.remove(&at).ok_or(DeviceError::NoAnswer))).collect())
}
