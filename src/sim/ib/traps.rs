//! Traps, which an agent sends to its SM again and again until it is told to stop.

use std::time::Duration;

use crate::sim::world::{Event, Frame, PendingTrap, PortIx, World};
use crate::types::{Gid, Key, Lid};
use crate::wire::ib::notice::{
    BadKeyDetails, BadMKeyDetails, ChangeDetails, Notice, NoticeType, PortDetails, SwitchDetails, SystemGuidDetails,
    Trap,
};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp;
use crate::wire::mad::{Class, Header, Method};
use crate::wire::{Attribute, Layout, opa};

/// The pause before a trap is repeated doubles each time, so that a fabric with no SM idles.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

impl World {
    /// Raises a trap about `port`, with the details that go with its number.
    pub fn raise(&mut self, port: PortIx, trap: Trap) {
        let PortInfo { lid, capability_mask, .. } = self.ports[self.end_port(port)].info;
        match trap {
            Trap::LINK_STATE | Trap::LINK_WIDTH => self.post(port, NoticeType::URGENT, trap, &SwitchDetails { lid }),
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
        let PortInfo { lid, capability_mask, .. } = self.ports[end].info;
        let details = ChangeDetails { lid, capability_mask, other_changes: true, description_changed: true };
        self.post(end, NoticeType::INFORMATIONAL, Trap::LOCAL_CHANGE, &details);
    }

    /// `m_key` is the one that was tried.
    pub fn raise_bad_m_key(&mut self, end: PortIx, header: &Header, m_key: Key, sender: Lid) {
        let Header { method, attribute, modifier, .. } = *header;
        // An SM that has the wrong key would otherwise be sent a new trap for each repression, without pause.
        let is_pending = self.ports[end].extras_mut().traps.iter().any(|trap| trap.notice.trap == Trap::BAD_M_KEY);
        if method == Method::TRAP_REPRESS && is_pending {
            return;
        }
        let details = BadMKeyDetails { sender, method, attribute, modifier, m_key };
        self.post(end, NoticeType::SECURITY, Trap::BAD_M_KEY, &details);
    }

    /// For a packet with the wrong P_Key or Q_Key.
    pub fn raise_bad_key(&mut self, end: PortIx, trap: Trap, frame: &Frame, key: u32) {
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
        let producer = self.node_of(end).info.node_type.0.into();
        let notice = Notice::new(kind, producer, trap, info.lid, details);
        let transaction = self.next_serial().into();
        let pending = &mut self.ports[end].extras_mut().traps;
        pending.retain(|older| older.notice.trap != trap);
        pending.push(PendingTrap { notice, transaction, pause: FIRST_PAUSE });
        self.schedule(Duration::ZERO, Event::SendTrap { port: end, transaction });
    }

    /// Sends a trap unless it has been repressed or replaced, and sets the timer for the next time.
    pub fn send_trap(&mut self, end: PortIx, transaction: u64) {
        let is_omni_path = self.is_omni_path();
        let port = &mut self.ports[end];
        let frame = Frame::smp(port.info.lid, port.info.sm_lid);
        let Some(pending) = port.extras_mut().traps.iter_mut().find(|trap| trap.transaction == transaction) else {
            return;
        };
        let mut mad = if is_omni_path { omni_path_trap(pending) } else { infiniband_trap(pending) };
        let pause = pending.pause;
        pending.pause = LONGEST_PAUSE.min(2 * pause);
        self.schedule(pause, Event::SendTrap { port: end, transaction });
        if !self.node_of(end).quirks.silent {
            self.transmit(end, frame, &mut mad);
        }
    }

    pub fn repress(&mut self, end: PortIx, transaction: u64) {
        self.ports[end].extras_mut().traps.retain(|trap| trap.transaction != transaction);
    }
}

fn infiniband_trap(pending: &PendingTrap) -> Vec<u8> {
    let header = Header::request::<Notice>(Class::SUBNET, Method::TRAP, 0);
    let mut mad = Header { transaction: pending.transaction, ..header }.into_mad();
    pending.notice.encode(&mut mad[smp::DATA..]);
    mad
}

fn omni_path_trap(pending: &PendingTrap) -> Vec<u8> {
    let header = opa::mad::request(Class::SUBNET, Method::TRAP, Notice::ID, 0);
    let mut mad = Header { transaction: pending.transaction, ..header }.to_bytes();
    mad.resize(opa::smp::LID_ROUTED_DATA, 0);
    mad.extend(opa::notice::Notice::from_infiniband(&pending.notice, Gid::default()).to_bytes());
    mad
}
