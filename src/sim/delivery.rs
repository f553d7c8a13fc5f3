//! Takes a MAD to its node, checks its keys, and hands it to a client or to the node's own agents.

use std::time::Duration;

use super::world::{Event, Frame, Journey, PortIx, ServiceKeys, World};
use crate::formats::scenario::Counter;
use crate::transport::{Address, GlobalRoute};
use crate::types::{Gid, Lid, PKey};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::ib::smp::SmInfo;
use crate::wire::mad::{Class, Header, MAD_SIZE, Method, OPA_MAD_SIZE, Status, base_version};
use crate::wire::{Attribute, Layout};

impl World {
    /// Sends a whole MAD from an end port. One that is lost leaves only counters behind.
    pub fn transmit(&mut self, from: PortIx, frame: Frame, mad: &mut [u8]) {
        let Ok(header) = Header::decode(mad) else { return };
        if !self.node_of(from).powered {
            return;
        }
        let mut journey = Journey::of_mad(frame, mad);
        let arrival = match header.class {
            Class::DIRECTED => self.follow_directions(from, &header, mad, &mut journey),
            _ => self.follow_tables(from, &mut journey),
        };
        let Some(port) = arrival else { return };
        if journey.delay.is_zero() {
            self.receive(port, journey.frame, mad);
        } else {
            self.schedule(journey.delay, Event::Arrive { port, frame: journey.frame, mad: mad.to_vec() });
        }
    }

    /// Deals with a MAD that has come in by the port `arrival`.
    pub fn receive(&mut self, arrival: PortIx, frame: Frame, mad: &mut [u8]) {
        let Ok(header) = Header::decode(mad) else { return };
        if !self.node_of(arrival).powered {
            return;
        }
        *self.received.entry((header.class, header.method, header.attribute)).or_default() += 1;
        let end = self.end_port(arrival);
        let Some(sender) = self.admit(end, &frame) else { return };
        if header.class.is_smp() && !self.passes_m_key_check(arrival, &header, mad, frame.slid) {
            return;
        }
        if header.class.is_smp() && header.method == Method::TRAP_REPRESS {
            return self.repress(end, header.transaction);
        }
        if self.hosts.contains_key(&end) && (header.method.is_response() || !self.is_for_an_agent(end, &header)) {
            return self.pass_mad_to_host(end, &frame, sender, &header, mad);
        }
        if header.method.is_response() {
            return self.deliver_response(end, sender, &header, mad);
        }
        let may_be_awaited = is_for_a_client(&header) || (self.is_omni_path() && !has_agent(&header));
        if may_be_awaited && self.deliver_request(end, sender, &header, mad) {
            return;
        }
        if self.is_omni_path() && header.base_version == base_version::OMNI_PATH {
            return self.answer_omni_path(arrival, frame, sender, header, mad);
        }
        // Only a client can take a message that RMPP has carried.
        if mad.len() != MAD_SIZE {
            return;
        }
        let Some(wait) = self.queue_for_agent(arrival, &header, mad) else { return };
        let Some(status) = self.serve(arrival, header, mad) else { return };
        header.reply(status).encode(mad);
        self.send_reply(end, self.reply_frame(end, frame, sender), mad, wait);
    }

    /// Overwrites a request that a host makes of its own port with the reply. None if there is no reply.
    pub fn answer_locally(&mut self, end: PortIx, mad: &mut [u8]) -> Option<()> {
        let header = Header::decode(mad).ok()?;
        if header.class.is_smp() && !self.passes_m_key_check(end, &header, mad, Lid::PERMISSIVE) {
            return None;
        }
        let status = self.serve(end, header, mad)?;
        header.reply(status).encode(mad);
        Some(())
    }

    /// Whether the device itself answers the request.
    fn is_for_an_agent(&self, port: PortIx, header: &Header) -> bool {
        let is_vendors = header.class == Class::VENDOR && self.node_of(port).info.is_nvidia();
        !is_for_a_client(header) && (has_agent(header) || is_vendors)
    }

    /// The reply has a length of its own, so it cannot take the request's place.
    fn answer_omni_path(&mut self, arrival: PortIx, frame: Frame, sender: Address, header: Header, mad: &[u8]) {
        if !header.is_well_formed(mad.len()) || mad.len() > OPA_MAD_SIZE {
            return;
        }
        // The PMA takes requests only in the management partition (`hfi1_pkey_validation_pma`).
        let is_management = frame.service.is_none_or(|keys| keys.pkey.base() == PKey::DEFAULT.base());
        if header.class == Class::PERF && !is_management {
            return;
        }
        let Some(wait) = self.queue_for_agent(arrival, &header, mad) else { return };
        let reply = if is_for_a_client(&header) || !has_agent(&header) {
            let mut reply = mad.to_vec();
            unmatched_status(&header).map(|status| {
                header.reply(status).encode(&mut reply);
                reply
            })
        } else {
            self.serve_omni_path(arrival, header, mad)
        };
        if let Some(mut reply) = reply {
            let end = self.end_port(arrival);
            self.send_reply(end, self.reply_frame(end, frame, sender), &mut reply, wait);
        }
    }

    fn send_reply(&mut self, end: PortIx, frame: Frame, mad: &mut [u8], wait: Duration) {
        if wait.is_zero() {
            self.transmit(end, frame, mad);
        } else {
            self.schedule(wait, Event::Depart { port: end, frame, mad: mad.to_vec() });
        }
    }

    /// Lets an agent overwrite the request's data with its answer. Gives the status, or None if there is no reply.
    fn serve(&mut self, arrival: PortIx, header: Header, mad: &mut [u8]) -> Option<Status> {
        if !self.is_for_an_agent(arrival, &header) {
            return unmatched_status(&header);
        }
        match header.base_version {
            base_version::INFINIBAND => self.serve_infiniband(arrival, header, mad),
            _ => Some(Status::BAD_VERSION),
        }
    }

    /// How long the agent takes to answer, or None if it never will.
    fn queue_for_agent(&mut self, arrival: PortIx, header: &Header, mad: &[u8]) -> Option<Duration> {
        let end_number = self.ports[self.end_port(arrival)].number;
        let quirks = &mut self.nodes[self.ports[arrival].node].quirks;
        if let Some(chance) = quirks.drop_chance(header, self.ports[arrival].number)
            && self.random.f64() < chance
        {
            return None;
        }
        if quirks.ignores(header, mad, end_number) {
            return None;
        }
        let firmware_wait = quirks.firmware.enqueue(self.now, header.class == Class::VENDOR);
        let mut wait = quirks.answer_delay.saturating_add(firmware_wait);
        if header.class.is_smp()
            && let Some(buffer) = &mut quirks.vl15
        {
            let Some(queued) = buffer.enqueue(self.now) else {
                self.vl15_drops += 1;
                // Not even ibsim's clients are told: the wait for the timeout is what a drop costs.
                self.under_way = true;
                self.count_discard(arrival, &[Counter::Vl15Dropped]);
                return None;
            };
            wait = wait.saturating_add(queued);
        }
        Some(wait)
    }

    /// Checks the keys of a packet for QP1, and gives the sender's address as a client here would see it.
    fn admit(&mut self, end: PortIx, frame: &Frame) -> Option<Address> {
        let port = &self.ports[end];
        let path_bits = port.path_bits_of(frame.dlid);
        let sender = Address { lid: frame.slid, sl: frame.sl, path_bits, grh: frame.grh, ..Address::default() };
        let Some(ServiceKeys { pkey, qkey }) = frame.service else {
            // On Omni-Path even SMPs travel in the management partition.
            let pkey_index = if port.omni_path.is_some() { port.management_pkey_index() } else { 0 };
            return Some(Address { pkey_index, ..sender });
        };

        let pkey_index = self.check_pkey(end, frame, pkey)?;
        if qkey != Address::GSI_QKEY {
            let port = &mut self.ports[end];
            port.info.q_key_violations = port.info.q_key_violations.saturating_add(1);
            self.raise_bad_key(end, Trap::BAD_Q_KEY, frame, qkey);
            return None;
        }
        Some(Address { qp: 1, qkey, pkey_index, ..sender })
    }

    /// Where the port's table has a key that admits the packet's. A packet that none admits is counted and reported.
    pub fn check_pkey(&mut self, end: PortIx, frame: &Frame, pkey: PKey) -> Option<u16> {
        let port = &mut self.ports[end];
        // Where the port is both a full and a limited member, it answers as a full one.
        let matching = (0..=u16::MAX).zip(port.pkeys()).filter(|(_, own)| own.admits(pkey));
        let Some((pkey_index, _)) = matching.min_by_key(|(_, own)| !own.is_full()) else {
            port.info.p_key_violations = port.info.p_key_violations.saturating_add(1);
            self.raise_bad_key(end, Trap::BAD_P_KEY, frame, pkey.0.into());
            return None;
        };
        Some(pkey_index)
    }

    fn reply_frame(&self, end: PortIx, request: Frame, sender: Address) -> Frame {
        let port = &self.ports[end];
        let pkey = port.pkey_at(sender.pkey_index.into());
        Frame {
            slid: request.dlid,
            dlid: request.slid,
            sl: request.sl,
            service: request.service.map(|keys| ServiceKeys { pkey, ..keys }),
            grh: request.grh.map(|grh| GlobalRoute { gid: Gid::new(port.info.gid_prefix, port.guid), ..grh }),
        }
    }
}

fn has_agent(header: &Header) -> bool {
    header.class.is_smp() || header.class == Class::PERF
}

/// For a request that nobody listens for. The kernel says so to a Get or Set, and drops anything else
/// (`generate_unmatched_resp` in mad.c).
fn unmatched_status(header: &Header) -> Option<Status> {
    matches!(header.method, Method::GET | Method::SET).then_some(Status::UNSUPPORTED_ATTRIBUTE)
}

/// Whether it is a request that a program answers, and no device: the SA's traffic, a trap, or SMInfo.
fn is_for_a_client(header: &Header) -> bool {
    match (header.class, header.method) {
        (Class::SA, _) | (Class::SUBNET, Method::TRAP) => true,
        (class, _) => class.is_smp() && header.attribute == SmInfo::ID,
    }
}
