//! Traps, which an agent sends to its SM again and again until it is told to stop.

use std::time::Duration;

use super::forward::Frame;
use super::model::PortIx;
use super::world::{Event, World};
use crate::types::{Guid, Key, Lid};
use crate::wire::Layout;
use crate::wire::ib::notice::{ChangeDetails, Notice, NoticeType, PortDetails, SwitchDetails, Trap};
use crate::wire::ib::smp;
use crate::wire::layout::layout;
use crate::wire::mad::{Class, Header, Method};

/// The wait before a trap is first repeated. It doubles up to the second figure, so that a fabric with no SM idles.
const RESEND: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(16)];

layout! {
    /// The details of trap 145.
    pub struct SystemGuidDetails[14] {
        lid: Lid = (16, 16),
        system_guid: Guid = (48, 64),
    }

    /// The details of trap 256.
    pub struct BadMKeyDetails[22] {
        sender: Lid = (16, 16),
        method: Method = (48, 8),
        attribute: u16 = (64, 16),
        modifier: u32 = (80, 32),
        m_key: Key = (112, 64),
    }

    /// The details of traps 257 and 258.
    pub struct BadKeyDetails[11] {
        slid: Lid = (16, 16),
        dlid: Lid = (32, 16),
        key: u32 = (48, 32),
        sl: u8 = (80, 4),
    }
}

pub struct PendingTrap {
    notice: Notice,
    transaction: u64,
    wait: Duration,
}

impl World {
    /// Raises a trap about `port`, with the details that go with its number.
    pub fn raise(&mut self, port: PortIx, trap: Trap) {
        let info = &self.ports[self.end_port(port)].info;
        let (lid, capability_mask) = (info.lid, info.capability_mask);
        match trap {
            Trap::LINK_STATE => self.post(port, NoticeType::URGENT, trap, &SwitchDetails { lid }),
            Trap::LOCAL_CHANGE => {
                let details = ChangeDetails { lid, capability_mask, ..ChangeDetails::default() };
                self.post(port, NoticeType::INFORMATIONAL, trap, &details);
            }
            Trap::SYSTEM_GUID => {
                let details = SystemGuidDetails { lid, system_guid: self.node_of(port).info.system_guid };
                self.post(port, NoticeType::INFORMATIONAL, trap, &details);
            }
            _ => {
                let kind = if trap >= Trap::BAD_M_KEY { NoticeType::SECURITY } else { NoticeType::URGENT };
                self.post(port, kind, trap, &PortDetails { lid, port: self.ports[port].number });
            }
        }
    }

    pub fn raise_renamed(&mut self, end: PortIx) {
        let (lid, capability_mask) = (self.ports[end].info.lid, self.ports[end].info.capability_mask);
        let details = ChangeDetails { lid, capability_mask, other_changes: true, description_changed: true };
        self.post(end, NoticeType::INFORMATIONAL, Trap::LOCAL_CHANGE, &details);
    }

    pub fn raise_bad_m_key(&mut self, end: PortIx, header: &Header, mad: &[u8], sender: Lid) {
        let Header { method, attribute, modifier, .. } = *header;
        // An SM that has the wrong key would otherwise be sent a new trap for each repression, without pause.
        let is_pending = self.ports[end].extras().traps.iter().any(|pending| pending.notice.trap == Trap::BAD_M_KEY);
        if method == Method::TRAP_REPRESS && is_pending {
            return;
        }
        let m_key = smp::SmpHeader::decode(mad).unwrap_or_default().m_key;
        let details = BadMKeyDetails { sender, method, attribute, modifier, m_key };
        self.post(end, NoticeType::SECURITY, Trap::BAD_M_KEY, &details);
    }

    pub fn raise_violation(&mut self, end: PortIx, trap: Trap, frame: &Frame, key: u32) {
        let details = BadKeyDetails { slid: frame.slid, dlid: frame.dlid, key, sl: frame.sl };
        self.post(end, NoticeType::SECURITY, trap, &details);
    }

    /// A newer trap takes the place of an unanswered one with the same number.
    fn post(&mut self, port: PortIx, kind: NoticeType, trap: Trap, details: &impl Layout) {
        let end = self.end_port(port);
        let info = &self.ports[end].info;
        if info.sm_lid == Lid::NONE {
            return;
        }
        let notice = Notice::new(kind, self.node_of(end).info.node_type.0.into(), trap, info.lid, details);
        let transaction = self.next_serial().into();
        let pending = &mut self.ports[end].extras().traps;
        pending.retain(|older| older.notice.trap != trap);
        pending.push(PendingTrap { notice, transaction, wait: RESEND[0] });
        self.schedule(Duration::ZERO, Event::SendTrap { port: end, transaction });
    }

    pub fn send_trap(&mut self, end: PortIx, transaction: u64) {
        let port = &mut self.ports[end];
        let frame = Frame::smp(port.info.lid, port.info.sm_lid);
        let Some(pending) = port.extras().traps.iter_mut().find(|pending| pending.transaction == transaction) else {
            return;
        };
        let mut mad = Header { transaction, ..Header::request::<Notice>(Class::SUBNET, Method::TRAP, 0) }.into_mad();
        pending.notice.encode(&mut mad[smp::DATA..]);
        let wait = pending.wait;
        pending.wait = RESEND[1].min(2 * wait);
        self.schedule(wait, Event::SendTrap { port: end, transaction });
        if !self.node_of(end).quirks.silent {
            self.transmit(end, frame, &mut mad);
        }
    }

    pub fn repress(&mut self, end: PortIx, transaction: u64) {
        self.ports[end].extras().traps.retain(|pending| pending.transaction != transaction);
    }
}
