//! What a node does with a MAD that has reached it: check its keys, then hand it to an agent or a client.

use std::time::Duration;

use super::counters::Counter;
use super::forward::Frame;
use super::model::PortIx;
use super::world::{Event, World};
use crate::transport::{Address, GlobalRoute};
use crate::types::{Gid, Key, Lid};
use crate::wire::ib::notice::Trap;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{SmInfo, SmpHeader};
use crate::wire::mad::{Class, Header, MAD_SIZE, Method, Status};
use crate::wire::{Attribute, Layout};

/// A request as an agent sees it.
pub struct Request<'a> {
    /// The port by which it came in.
    pub port: PortIx,
    pub header: Header,
    /// The attribute, which the agent overwrites with its answer.
    pub data: &'a mut [u8],
}

impl Request<'_> {
    /// The attribute as it was sent.
    pub fn value<A: Layout>(&self) -> A {
        A::decode(self.data).unwrap_or_default()
    }

    /// The attribute, if this is a Set.
    pub fn new_value<A: Layout>(&self) -> Option<A> {
        self.is_set().then(|| self.value())
    }

    pub fn is_set(&self) -> bool {
        self.header.method == Method::SET
    }

    pub fn answer(&mut self, value: &impl Layout) -> Result<(), Status> {
        self.data.fill(0);
        value.encode(self.data);
        Ok(())
    }

    /// Answers for an attribute that cannot be set.
    pub fn answer_read_only(&mut self, value: &impl Layout) -> Result<(), Status> {
        if self.is_set() { Err(Status::UNSUPPORTED_ATTRIBUTE) } else { self.answer(value) }
    }
}

impl World {
    pub fn receive(&mut self, port: PortIx, frame: Frame, mad: &mut [u8]) {
        let Ok(header) = Header::decode(mad) else { return };
        if !self.node_of(port).powered {
            return;
        }
        *self.received.entry((header.class, header.method, header.attribute)).or_default() += 1;
        let end = self.end_port(port);
        let Some(from) = self.admit(end, frame) else { return };
        let for_client = match (header.class, header.method) {
            (class, Method::TRAP_REPRESS) if class.is_smp() => {
                if self.check_m_key(end, &header, mad, frame.slid) {
                    self.repress(end, header.transaction);
                }
                return;
            }
            (_, method) if method.is_response() => return self.deliver_response(end, from, &header, mad),
            (Class::SA, _) | (Class::SUBNET, Method::TRAP) => true,
            (class, _) => class.is_smp() && header.attribute == SmInfo::ID,
        };
        let guarded = header.class.is_smp() && header.method != Method::TRAP;
        if guarded && !self.check_m_key(end, &header, mad, frame.slid) {
            return;
        }
        if for_client && self.deliver_request(end, from, &header, mad) || mad.len() != MAD_SIZE {
            return;
        }
        let Some(wait) = self.queue_for_agent(port, &header, mad) else { return };
        if self.names_a_locked_port(port, &header, mad, frame.slid) {
            return;
        }
        let wait = wait.saturating_add(self.node_of(port).quirks.answer_delay);
        let Some(status) = self.serve(port, header, mad, for_client) else { return };
        header.reply(status).encode(mad);
        let frame = self.reply_frame(end, frame, from);
        if wait.is_zero() {
            self.transmit(end, frame, mad);
        } else {
            self.schedule(wait, Event::Depart { port: end, frame, mad: mad.to_vec() });
        }
    }

    /// The reply's status, or None if there is to be no reply.
    fn serve(&mut self, port: PortIx, header: Header, mad: &mut [u8], for_client: bool) -> Option<Status> {
        let asks = matches!(header.method, Method::GET | Method::SET);
        if for_client || !header.class.is_smp() && header.class != Class::PERF {
            // Nobody listens for it. The kernel says so to a Get or Set, and drops anything else.
            return asks.then_some(Status::UNSUPPORTED_ATTRIBUTE);
        }
        if header.base_version != 1 || header.class_version != 1 {
            return Some(Status::BAD_VERSION);
        }
        if !asks {
            return (header.method != Method::TRAP).then_some(Status::UNSUPPORTED_METHOD);
        }
        if let Some(status) = self.node_of(port).quirks.refusal(&header) {
            return Some(status);
        }
        let outcome = if header.class == Class::PERF {
            self.serve_perf(&mut Request { port, header, data: &mut mad[crate::wire::ib::perf::DATA..] })
        } else {
            let key = SmpHeader::decode(mad).ok()?.m_key;
            self.serve_subnet(&mut Request { port, header, data: &mut mad[crate::wire::ib::smp::DATA..][..64] }, key)
        };
        Some(outcome.err().unwrap_or(Status::OK))
    }

    /// How long the agent takes to answer, or None if it never will.
    fn queue_for_agent(&mut self, port: PortIx, header: &Header, mad: &[u8]) -> Option<Duration> {
        let own = self.ports[self.end_port(port)].number;
        let quirks = &mut self.nodes[self.ports[port].node].quirks;
        let unlucky =
            quirks.flakiness(header, self.ports[port].number).is_some_and(|chance| self.random.f64() < chance);
        if unlucky || quirks.ignores(header, mad, own) {
            return None;
        }
        let Some(buffer) = quirks.vl15.as_mut().filter(|_| header.class.is_smp()) else { return Some(Duration::ZERO) };
        let wait = buffer.enqueue(self.now);
        if wait.is_none() {
            self.vl15_drops += 1;
            self.discard(port, &[Counter::Vl15Dropped]);
        }
        wait
    }

    /// Checks the keys of a packet for QP1, and gives the sender's address as a client here would see it.
    fn admit(&mut self, end: PortIx, frame: Frame) -> Option<Address> {
        let port = &mut self.ports[end];
        let path_bits = if port.has_lid(frame.dlid) { (frame.dlid.0 & ((1 << port.info.lmc) - 1)) as u8 } else { 0 };
        let from = Address { lid: frame.slid, sl: frame.sl, path_bits, grh: frame.grh, ..Address::default() };
        let Some((pkey, qkey)) = frame.service else { return Some(from) };
        let matches = port.pkeys().iter().enumerate().filter(|(_, key)| key.admits(pkey));
        let Some((index, _)) = matches.min_by_key(|(_, key)| !key.is_full()) else {
            port.info.p_key_violations = port.info.p_key_violations.saturating_add(1);
            self.raise_violation(end, Trap::BAD_P_KEY, &frame, pkey.0.into());
            return None;
        };
        if qkey != Address::GSI_QKEY {
            port.info.q_key_violations = port.info.q_key_violations.saturating_add(1);
            self.raise_violation(end, Trap::BAD_Q_KEY, &frame, qkey);
            return None;
        }
        Some(Address { qp: 1, qkey, pkey_index: index as u16, ..from })
    }

    fn reply_frame(&self, end: PortIx, request: Frame, from: Address) -> Frame {
        let port = &self.ports[end];
        let pkey = port.pkeys().get(usize::from(from.pkey_index)).copied().unwrap_or_default();
        Frame {
            slid: request.dlid,
            dlid: request.slid,
            sl: request.sl,
            service: request.service.map(|(_, qkey)| (pkey, qkey)),
            grh: request.grh.map(|grh| GlobalRoute { gid: Gid::new(port.info.gid_prefix, port.guid), ..grh }),
        }
    }

    /// Whether an SMP may pass. One that may not is counted, reported, and starts the key's lease.
    fn check_m_key(&mut self, end: PortIx, header: &Header, mad: &[u8], sender: Lid) -> bool {
        let port = &mut self.ports[end];
        if port.info.m_key == Key(0) {
            return true;
        }
        if SmpHeader::decode(mad).is_ok_and(|smp| smp.m_key == port.info.m_key) {
            port.extras().lease_ends = None;
            return true;
        }
        if header.method == Method::GET && port.info.m_key_protect < 2 {
            return true;
        }
        port.info.m_key_violations = port.info.m_key_violations.saturating_add(1);
        let lease = Duration::from_secs(port.info.m_key_lease.into());
        if !lease.is_zero() && port.extras().lease_ends.is_none() {
            port.extras().lease_ends = Some(self.now + lease);
            self.schedule(lease, Event::LeaseEnds { port: end });
        }
        self.raise_bad_m_key(end, header, mad, sender);
        false
    }

    /// PortInfo can name an adapter's other port, whose own M_Key must then match too.
    fn names_a_locked_port(&mut self, arrival: PortIx, header: &Header, mad: &[u8], sender: Lid) -> bool {
        if !header.class.is_smp() || header.attribute != PortInfo::ID || self.node_of(arrival).is_switch() {
            return false;
        }
        match self.select_port(arrival, header.modifier.to_le_bytes()[0]) {
            Some(named) if named != arrival => !self.check_m_key(named, header, mad, sender),
            _ => false,
        }
    }

    /// With its SM gone, a port lets its M_Key be read, so that another SM can take over.
    pub fn end_lease(&mut self, end: PortIx) {
        let port = &mut self.ports[end];
        if port.extras().lease_ends.take_if(|ends| *ends <= self.now).is_some() {
            port.info.m_key_protect = 0;
        }
    }
}
