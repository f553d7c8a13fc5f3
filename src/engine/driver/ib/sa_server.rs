//! The SA's packets, and the SMPs that it sends for its clients: ClientReregister and GUIDInfo.

use std::time::Duration;

use tokio::sync::mpsc;

use super::{InfiniBand, held};
use crate::engine::driver::sa_server::{GuidEntry, ReportAddress, Reregister};
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::transport::client::{Policy, RequestError};
use crate::transport::{Address, Packet, TransportError};
use crate::types::{Key, PortState};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::GuidInfo;
use crate::wire::mad::{Class, Header, Method};
use crate::wire::sa::{self, GuidInfoRecord, Mask, Report};
use crate::wire::{Attribute, Layout};

impl InfiniBand {
    pub fn listen_as_sa(&self) -> mpsc::Receiver<Packet> {
        self.client.listen(&[Class::SA])
    }

    pub fn reply_as_sa(&self, to: &Address, reply: &[u8]) -> Result<(), TransportError> {
        self.client.respond(to, reply)
    }

    pub async fn send_report(&self, to: ReportAddress, report: &Report, timeout: Duration) -> bool {
        let usual = self.client.service(to.lid);
        let address = Address { lid: to.lid, qp: to.qp, qkey: usual.qkey, ..to.subscribed_from.unwrap_or(usual) };
        let mad = sa::request(Method::REPORT, Report::ID, Mask::ANY, Key(0), &report.to_bytes());
        let Ok(reply) = self.client.request(address, mad, Some(Policy::once(timeout))).await else { return false };
        Header::decode(&reply).is_ok_and(|header| !header.status.is_busy())
    }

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
