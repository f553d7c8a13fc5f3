//! SMInfo in both directions, traps and their repression.

use std::time::Duration;

use super::smp::Smp;
use super::{InfiniBand, held};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::managers::{self, Incoming, ManagerInfo, ManagerQuery, Order, Trap};
use crate::model::fabric::Fabric;
use crate::model::standing::Control;
use crate::transport::client::{Policy, RequestError};
use crate::transport::{Address, Packet};
use crate::types::{Key, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::{ChangeDetails, Notice, NoticeType, Trap as TrapNumber};
use crate::wire::ib::smp::{self, SmInfo, Target};
use crate::wire::mad::{Header, Method, Status, payload};
use crate::wire::{Attribute, Layout};

/// `TRAP_144_MASK_SM_PRIORITY_CHANGE`, and the byte of the details that it is in.
const PRIORITY_CHANGED: u8 = 0x08;
const CHANGE_FLAGS: usize = 11;

impl InfiniBand {
    pub async fn ask_manager(&self, agent: Agent, only_try: Option<Duration>) -> Result<ManagerInfo, RequestError> {
        let get = Smp { agent, modifier: 0, value: None, policy: only_try.map(Policy::once) };
        let (info, _) = self.send::<SmInfo>(&get).await?;
        Ok(manager_info(&info))
    }

    pub async fn tell_manager(&self, agent: Agent, control: Control, us: ManagerInfo) -> Result<(), RequestError> {
        self.set_at(agent, managers::code_of(control), &sm_info(us)).await?;
        Ok(())
    }

    /// None for a packet that needs nothing more: it has been refused, or is not worth an answer.
    pub fn take_in(&self, mut packet: Packet) -> Option<Incoming> {
        let header = Header::decode(&packet.mad).ok()?;
        match (header.method, header.attribute) {
            (Method::TRAP, Notice::ID) => {
                let notice: Notice = payload(&packet.mad, smp::DATA).ok()?;
                let trap =
                    Trap::new(notice, if notice.issuer_lid.is_unicast() { notice.issuer_lid } else { packet.from.lid });
                self.repress(&mut packet, trap.issuer);
                Some(Incoming::Trap(trap))
            }
            (Method::GET, SmInfo::ID) => {
                Some(Incoming::Query(ManagerQuery { order: None, trusted: self.carries_our_m_key(&packet), packet }))
            }
            (Method::SET, SmInfo::ID) if self.carries_our_m_key(&packet) => {
                let control = managers::control_of(header.modifier);
                let sender = manager_info(&payload(&packet.mad, smp::DATA).ok()?);
                Some(Incoming::Query(ManagerQuery { order: Some(Order { control, sender }), trusted: true, packet }))
            }
            // An agent drops a Set with the wrong M_Key, and so do we.
            (Method::SET, SmInfo::ID) => None,
            (Method::GET | Method::SET, _) => {
                self.reply(&mut packet, Status::UNSUPPORTED_ATTRIBUTE);
                None
            }
            _ => None,
        }
    }

    pub fn answer_query(&self, query: ManagerQuery, us: ManagerInfo, accepted: bool) {
        let mut packet = query.packet;
        let sm_key = if query.trusted { us.sm_key } else { Key::default() };
        packet.mad[smp::DATA..smp::INITIAL_PATH].fill(0);
        sm_info(ManagerInfo { sm_key, ..us }).encode(&mut packet.mad[smp::DATA..]);
        self.reply(&mut packet, if accepted { Status::OK } else { Status::INVALID_VALUE });
    }

    /// Trap 144 with the flag for a new priority, as OpenSM's `osm_send_trap144` sends it.
    pub fn report_priority(&self, fabric: &Fabric, master: Lid) {
        let own = &fabric[fabric.local];
        let details = ChangeDetails {
            lid: own.lid,
            other_changes: true,
            capability_mask: held::port_info(own).capability_mask,
            ..ChangeDetails::default()
        };
        let producer = fabric[fabric.local.node].kind.0.into();
        let mut notice = Notice::new(NoticeType::INFORMATIONAL, producer, TrapNumber::LOCAL_CHANGE, own.lid, &details);
        notice.details[CHANGE_FLAGS] |= PRIORITY_CHANGED;
        let mad = Target::Lid(master).request(Method::TRAP, 0, Key::default(), Some(&notice));
        // The caller repeats it for as long as it matters, so no TrapRepress is awaited.
        let _ = self.client.respond(&Address::smp(master), &mad);
    }
}

fn manager_info(info: &SmInfo) -> ManagerInfo {
    let SmInfo { guid, sm_key, activity_count, priority, state } = *info;
    ManagerInfo { port_guid: guid, sm_key, activity: activity_count, priority, state, is_foreign: false }
}

fn sm_info(info: ManagerInfo) -> SmInfo {
    let ManagerInfo { port_guid, sm_key, activity, priority, state, .. } = info;
    SmInfo { guid: port_guid, sm_key, activity_count: activity, priority, state }
}
