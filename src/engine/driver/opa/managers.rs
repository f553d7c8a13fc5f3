//! SMInfo in both directions, and traps.

use std::time::Duration;

use super::{OmniPath, held};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::managers::{self, Incoming, ManagerInfo, ManagerQuery, Order};
use crate::engine::driver::smp::RawSmp;
use crate::model::fabric::Fabric;
use crate::model::standing::Control;
use crate::transport::Packet;
use crate::transport::client::{Policy, RequestError};
use crate::types::{Key, Lid};
use crate::wire::ib::notice::{NoticeType, Trap};
use crate::wire::mad::{Header, Method, Status, base_version};
use crate::wire::opa::lids;
use crate::wire::opa::notice::{ChangeDetails, Notice};
use crate::wire::opa::smp::{self, SmInfo, Target};
use crate::wire::{Attribute, Layout, WireError};

/// opa-fm's standbys copy a database from their master by a protocol of their own, so it can share a fabric only with
/// its like. We tell ours by these bytes, which fill the padding after SMInfo.
const SIGNATURE: &[u8; 6] = b"fabtop";

impl OmniPath {
    pub async fn ask_manager(&self, agent: Agent, only_try: Option<Duration>) -> Result<ManagerInfo, RequestError> {
        let get = RawSmp { agent, attribute: SmInfo::ID, modifier: 0, data: None, policy: only_try.map(Policy::once) };
        let (reply, _) = self.exchange(&get).await?;
        Ok(manager_in(&reply)?)
    }

    pub async fn tell_manager(&self, agent: Agent, control: Control, us: ManagerInfo) -> Result<(), RequestError> {
        self.set_bytes(agent, SmInfo::ID, managers::code_of(control), &self.signed_sm_info(us)).await
    }

    /// None for a packet that needs nothing more: it has been refused, or is not worth an answer.
    pub fn take_in(&self, mut packet: Packet) -> Option<Incoming> {
        let header = Header::decode(&packet.mad).ok()?;
        let is_omni_path = header.base_version == base_version::OMNI_PATH;
        match (header.method, header.attribute) {
            (Method::TRAP, Notice::ID) if is_omni_path => {
                let notice = Notice::decode(smp::data(&packet.mad).ok()?).ok()?;
                let issuer = if lids::is_unicast(notice.issuer_lid) { notice.issuer_lid } else { packet.from.lid };
                self.repress(&mut packet, issuer);
                Some(Incoming::Trap(managers::Trap::new(notice.to_infiniband(), issuer)))
            }
            (Method::GET, SmInfo::ID) if is_omni_path => {
                Some(Incoming::Query(ManagerQuery { order: None, trusted: self.carries_our_m_key(&packet), packet }))
            }
            // An agent drops a Set with the wrong M_Key, and so do we.
            (Method::SET, SmInfo::ID) if !self.carries_our_m_key(&packet) => None,
            (Method::SET, SmInfo::ID) if is_omni_path => {
                let sender = manager_in(&packet.mad).ok()?;
                // We take no orders from opa-fm, least of all its fabric.
                let control = if sender.is_foreign { None } else { managers::control_of(header.modifier) };
                Some(Incoming::Query(ManagerQuery { order: Some(Order { control, sender }), trusted: true, packet }))
            }
            (Method::GET | Method::SET, _) => {
                self.reply(&mut packet, Status::UNSUPPORTED_ATTRIBUTE);
                None
            }
            _ => None,
        }
    }

    pub fn answer_query(&self, query: ManagerQuery, us: ManagerInfo, accepted: bool) {
        let mut packet = query.packet;
        let Ok(header) = Header::decode(&packet.mad) else { return };
        let sm_key = if query.trusted { us.sm_key } else { Key::default() };
        packet.mad.truncate(smp::data_offset(header.class));
        packet.mad.extend(self.signed_sm_info(ManagerInfo { sm_key, ..us }));
        self.reply(&mut packet, if accepted { Status::OK } else { Status::INVALID_VALUE });
    }

    /// Trap 144 has no flag for a new priority here. But any makes the master sweep, and so ask us.
    pub fn report_priority(&self, fabric: &Fabric, master: Lid) {
        let own = &fabric[fabric.local];
        let mut notice = Notice {
            generic: true,
            notice_type: NoticeType::INFORMATIONAL,
            producer: fabric[fabric.local.node].kind.0.into(),
            trap: Trap::LOCAL_CHANGE,
            issuer_lid: own.lid,
            ..Notice::default()
        };
        let capability_mask = held::port_info(own).capability_mask;
        ChangeDetails { lid: own.lid, capability_mask, ..ChangeDetails::default() }.encode(&mut notice.details);
        let mad = smp::request(&Target::Lid(master), Method::TRAP, Notice::ID, 0, Key::default(), &notice.to_bytes());
        // The caller repeats it for as long as it matters, so no TrapRepress is awaited.
        let _ = self.client.respond(&self.omni_path_smp_address(master), &mad);
    }

    fn signed_sm_info(&self, us: ManagerInfo) -> Vec<u8> {
        let info = SmInfo {
            guid: us.port_guid,
            sm_key: us.sm_key,
            activity_count: us.activity,
            elapsed_time: u32::try_from(self.started.elapsed().as_secs()).unwrap_or(u32::MAX),
            priority: us.priority,
            elevated_priority: 0,
            initial_priority: us.priority,
            state: us.state,
        };
        [&info.to_bytes()[..], SIGNATURE].concat()
    }
}

fn manager_in(mad: &[u8]) -> Result<ManagerInfo, WireError> {
    let data = smp::data(mad)?;
    let SmInfo { guid, sm_key, activity_count, priority, state, .. } = SmInfo::decode(data)?;
    let is_foreign = !data[SmInfo::SIZE..].starts_with(SIGNATURE);
    Ok(ManagerInfo { port_guid: guid, sm_key, activity: activity_count, priority, state, is_foreign })
}
