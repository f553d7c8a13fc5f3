//! The SMPs that the SA sends for its clients: ClientReregister and GUIDInfo.

use super::{InfiniBand, held};
use crate::engine::driver::sa_server::{GuidEntry, Reregister};
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::transport::client::{Policy, RequestError};
use crate::types::PortState;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::GuidInfo;
use crate::wire::mad::Class;
use crate::wire::sa::GuidInfoRecord;

impl InfiniBand {
    pub async fn ask_to_reregister(
        &self,
        fabric: &Fabric,
        at: PortRef,
        is_sweeping: impl Fn() -> bool,
    ) -> Result<Reregister, RequestError> {
        let Some(route) = fabric.route_to(at) else { return Ok(Reregister::PortChanged) };
        let modifier = held::port_modifier(&fabric[at.node], at.number);
        let info: PortInfo = self.get(route, modifier).await?;
        let is_ours = info.lid == fabric[at].lid && info.sm_lid == fabric[fabric.local].lid;
        if !is_ours || info.state < PortState::ACTIVE {
            return Ok(Reregister::PortChanged);
        }
        if is_sweeping() {
            return Ok(Reregister::Interrupted);
        }
        // No retry, which could fall within a sweep. The caller starts over with a fresh Get.
        let once = Policy { retries: 0, ..self.client.policy(Class::DIRECTED) };
        let wanted = PortInfo { client_reregister: true, ..info.unchanged() };
        self.smp(route, modifier, Some(&wanted), Some(once)).await?;
        Ok(Reregister::Sent)
    }

    pub fn guid_capacity(&self, port: &Port) -> u16 {
        held::port_info(port).guid_cap.into()
    }

    pub async fn write_guids(&self, fabric: &Fabric, at: PortRef, entries: &[GuidEntry]) -> Result<(), RequestError> {
        let route = fabric.route_to(at).ok_or(RequestError::TimedOut)?;
        let block_of = |entry: &GuidEntry| u32::from(entry.index / GuidInfoRecord::GUIDS);
        for entries in entries.chunk_by(|a, b| block_of(a) == block_of(b)) {
            let block = block_of(&entries[0]);
            let held: GuidInfo = self.get(route, block).await?;
            let mut wanted = held;
            for entry in entries {
                wanted.guids[usize::from(entry.index % GuidInfoRecord::GUIDS)] = entry.guid;
            }
            if wanted != held {
                self.set(route, block, &wanted).await?;
            }
        }
        Ok(())
    }
}
