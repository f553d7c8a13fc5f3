//! The M_Key of an end port, as `check_mkey` in the kernel's qib_mad.c treats it. That is one of the few agents whose
//! source is public.

use std::time::Duration;

use crate::sim::world::{Event, PortIx, World};
use crate::types::{Key, Lid};
use crate::wire::ib::port_info::{PortInfo, protection};
use crate::wire::mad::{Header, Method};
use crate::wire::opa::smp::SmpHeader;
use crate::wire::{Attribute, Layout};

impl World {
    /// Whether an SMP may pass. That includes SMInfo, which a program answers, and the repression of a trap.
    pub fn passes_m_key_check(&mut self, arrival: PortIx, header: &Header, mad: &[u8], sender: Lid) -> bool {
        let is_answer = header.method.is_response() && header.method != Method::TRAP_REPRESS;
        if is_answer || header.method == Method::TRAP {
            return true;
        }
        let end = self.end_port(arrival);
        if !self.check_m_key(end, header, mad, sender) {
            return false;
        }
        // PortInfo can name an adapter's other port, whose own key must then match too (`subn_get_portinfo`).
        if header.attribute == PortInfo::ID
            && let Some(named) = self.select_port(arrival, PortInfo::port_in(header.modifier))
            && self.end_port(named) != end
        {
            return self.check_m_key(named, header, mad, sender);
        }
        true
    }

    /// An SMP that may not pass is counted and reported, and starts the key's lease.
    fn check_m_key(&mut self, end: PortIx, header: &Header, mad: &[u8], sender: Lid) -> bool {
        let port = &mut self.ports[end];
        if port.info.m_key == Key(0) {
            return true;
        }
        let offered = SmpHeader::decode(mad).unwrap_or_default().m_key;
        if offered == port.info.m_key {
            port.extras_mut().lease_ends = None;
            return true;
        }
        if header.method == Method::GET && port.info.m_key_protect < protection::REFUSES_GETS {
            return true;
        }
        port.info.m_key_violations = port.info.m_key_violations.saturating_add(1);
        // A lease period of 0 never ends.
        let lease = Duration::from_secs(port.info.m_key_lease.into());
        if !lease.is_zero() && port.extras_mut().lease_ends.is_none() {
            port.extras_mut().lease_ends = Some(self.now + lease);
            self.schedule(lease, Event::LeaseEnds { port: end });
        }
        self.raise_bad_m_key(end, header, offered, sender);
        false
    }

    /// With its SM gone, a port lets its M_Key be read, so that another SM can take over.
    pub fn end_lease(&mut self, end: PortIx) {
        let port = &mut self.ports[end];
        if port.extras_mut().lease_ends.take_if(|ends| *ends <= self.now).is_some() {
            port.info.m_key_protect = protection::SHOWS_KEY;
        }
    }
}
