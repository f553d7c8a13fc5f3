//! SMInfo in both directions, traps and their repression.

use std::time::Duration;

use tokio::sync::mpsc;

use super::smp::Smp;
use super::{InfiniBand, held};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::managers::{Incoming, ManagerInfo, ManagerQuery, Order, Trap, TrapSubject};
use crate::model::fabric::Fabric;
use crate::model::standing::Control;
use crate::transport::client::{Policy, RequestError};
use crate::transport::{Address, Packet};
use crate::types::codes::name_of;
use crate::types::{Key, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::{ChangeDetails, Notice, NoticeType, PortDetails, Trap as TrapNumber};
use crate::wire::ib::smp::{self, SmControl, SmInfo, SmpHeader, Target};
use crate::wire::mad::{Class, Header, Method, Status, payload};
use crate::wire::{Attribute, Layout};

/// `TRAP_144_MASK_SM_PRIORITY_CHANGE`, and the byte of the details that it is in.
const PRIORITY_CHANGED: u8 = 0x08;
const CHANGE_FLAGS: usize = 11;

const CONTROLS: [(Control, SmControl); 5] = [
    (Control::Handover, SmControl::HANDOVER),
    (Control::Acknowledge, SmControl::ACKNOWLEDGE),
    (Control::Disable, SmControl::DISABLE),
    (Control::Standby, SmControl::STANDBY),
    (Control::Discover, SmControl::DISCOVER),
];

impl InfiniBand {
    pub fn listen_as_manager(&self) -> mpsc::Receiver<Packet> {
        self.client.listen(&[Class::SUBNET, Class::DIRECTED])
    }

    pub async fn ask_manager(&self, agent: Agent, only_try: Option<Duration>) -> Result<ManagerInfo, RequestError> {
        let get = Smp { agent, modifier: 0, value: None, policy: only_try.map(Policy::once) };
        let (info, _) = self.send::<SmInfo>(&get).await?;
        Ok(manager_info(&info))
    }

    pub async fn tell_manager(&self, agent: Agent, control: Control, us: ManagerInfo) -> Result<(), RequestError> {
        let code = CONTROLS.iter().find(|(known, _)| *known == control).map_or(0, |(_, code)| code.0);
        self.set_at(agent, code, &sm_info(us)).await?;
        Ok(())
    }

    /// None for a packet that needs nothing more: it has been refused, or is not worth an answer.
    pub fn take_in(&self, mut packet: Packet) -> Option<Incoming> {
        let header = Header::decode(&packet.mad).ok()?;
        match (header.method, header.attribute) {
            (Method::TRAP, Notice::ID) => {
                let trap = trap(payload(&packet.mad, smp::DATA).ok()?, packet.from.lid);
                self.repress(&mut packet, trap.issuer);
                Some(Incoming::Trap(trap))
            }
            (Method::GET, SmInfo::ID) => {
                Some(Incoming::Query(ManagerQuery { order: None, trusted: self.carries_our_m_key(&packet), packet }))
            }
            (Method::SET, SmInfo::ID) if self.carries_our_m_key(&packet) => {
                let control = CONTROLS.iter().find(|(_, code)| code.0 == header.modifier).map(|(control, _)| *control);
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

    fn carries_our_m_key(&self, packet: &Packet) -> bool {
        let Ok(SmpHeader { m_key, .. }) = SmpHeader::decode(&packet.mad) else { return false };
        let own_port = Agent::at_end_of(&self.fabric.borrow(), Default::default()).port_guid;
        let keyring = self.keyring();
        let is_unprotected = keyring.held(own_port) == Key::default();
        is_unprotected || (m_key != Key::default() && keyring.is_ours(own_port, m_key))
    }

    fn repress(&self, packet: &mut Packet, issuer: Lid) {
        let port_guid = {
            let fabric = self.fabric.borrow();
            fabric.port_at(issuer).map(|port| fabric[port].guid).unwrap_or_default()
        };
        // A port that checks M_Keys drops a TrapRepress without its own.
        if let Ok(header) = SmpHeader::decode(&packet.mad) {
            SmpHeader { m_key: self.keyring().to_send(port_guid), ..header }.encode(&mut packet.mad);
        }
        self.reply(packet, Status::OK);
    }

    /// Turns the request into its reply, and sends it. Whoever asked will ask again if it is lost.
    fn reply(&self, packet: &mut Packet, status: Status) {
        if let Ok(header) = Header::decode(&packet.mad) {
            header.reply(status).encode(&mut packet.mad);
            let _ = self.client.respond(&packet.from, &packet.mad);
        }
    }
}

fn trap(notice: Notice, sender: Lid) -> Trap {
    let subject = match notice.trap {
        _ if !notice.generic => TrapSubject::Other,
        TrapNumber::LINK_STATE | TrapNumber::LOCAL_CHANGE | TrapNumber::SYSTEM_GUID => TrapSubject::Change,
        TrapNumber::LINK_INTEGRITY | TrapNumber::BUFFER_OVERRUN | TrapNumber::FLOW_CONTROL => {
            TrapSubject::PortErrors(notice.details::<PortDetails>().port)
        }
        _ => TrapSubject::Other,
    };
    Trap {
        number: notice.trap.0,
        name: if notice.generic { name_of(TrapNumber::NAMES, notice.trap.0.into()) } else { None },
        issuer: if notice.issuer_lid.is_unicast() { notice.issuer_lid } else { sender },
        subject,
        notice,
    }
}

fn manager_info(info: &SmInfo) -> ManagerInfo {
    let SmInfo { guid, sm_key, activity_count, priority, state } = *info;
    ManagerInfo { port_guid: guid, sm_key, activity: activity_count, priority, state }
}

fn sm_info(info: ManagerInfo) -> SmInfo {
    let ManagerInfo { port_guid, sm_key, activity, priority, state } = info;
    SmInfo { guid: port_guid, sm_key, activity_count: activity, priority, state }
}
