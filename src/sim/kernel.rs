//! What the kernel does between a client and its port: transaction ids, timeouts, and the mark of an SM.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::error::SimError;
use super::world::{Awaited, Client, ClientId, Event, Frame, Interface, PortIx, RequestId, ServiceKeys, World};
use crate::transport::inbox::Inbox;
use crate::transport::{Address, GlobalRoute, TransportError};
use crate::types::{Gid, Lid, PKey};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::ib::port_info::capability;
use crate::wire::mad::{Class, Header, Method};
use crate::wire::{Layout, bits};

/// Where a client's id sits in the transaction ids of its requests.
const CLIENT_SHIFT: usize = 48;
/// The kernel leaves a program only this many bits of a transaction id (`ib_umad_write`).
const PROGRAM_BITS: usize = 32;

pub fn rejected(why: &str) -> TransportError {
    TransportError::Rejected(why.into())
}

impl World {
    pub fn add_client(&mut self, port: PortIx, inbox: Arc<Inbox>, interface: Interface) -> Result<ClientId, SimError> {
        // Ids go round, so that a late response to one client does not reach the next.
        let [low, high, ..] = self.serial.to_le_bytes();
        let first = u16::from_le_bytes([low, high]);
        let mut candidates = (0..=u16::MAX).map(|step| ClientId(first.wrapping_add(step)));
        let free = candidates.find(|id| id.0 != 0 && !self.clients.contains_key(id));
        let id = free.ok_or_else(|| SimError::invalid("the simulator has too many clients"))?;
        self.next_serial();

        let takes_reports = interface != Interface::Ibsim;
        let client = Client { port, inbox, interface, is_sm: false, takes_reports, awaited: FxHashMap::default() };
        self.clients.insert(id, client);
        Ok(id)
    }

    pub fn remove_client(&mut self, id: ClientId) {
        let Some(client) = self.clients.remove(&id) else { return };
        if client.is_sm {
            self.mark_as_sm(client.port, false);
        }
        for awaited in client.awaited.into_values() {
            self.note_settled(client.port, awaited.header.class);
        }
    }

    /// Sends a client's message, which starts with `header`, from its port.
    pub fn send(
        &mut self,
        id: ClientId,
        from: PortIx,
        to: &Address,
        header: Header,
        mad: &mut [u8],
        timeout: Duration,
    ) -> Result<(), TransportError> {
        let frame = self.frame(from, to, &header)?;
        if header.class == Class::DIRECTED {
            self.check_directions(from, &header, mad).map_err(rejected)?;
        }
        // The client of a socket keeps its own transaction ids and timeouts.
        let is_its_own_kernel =
            self.is_omni_path() && self.clients.get(&id).is_some_and(|client| client.interface == Interface::Socket);
        let is_let_out = self.may_send(from, to, &header);
        if header.method.is_response() || is_its_own_kernel {
            if is_let_out {
                self.transmit(from, frame, mad);
            }
            return Ok(());
        }
        let header = self.register_request(id, to, header, timeout)?;
        header.encode(mad);
        self.under_way = false;
        if is_let_out {
            self.transmit(from, frame, mad);
        }
        self.await_response(id, RequestId::of(&header));
        Ok(())
    }

    /// An Omni-Path SMP needs the management P_Key, and to manage another node it needs full membership
    /// (`opa_local_smp_check` and `opa_smp_check` in hfi1). Any other is dropped without a word.
    fn may_send(&self, from: PortIx, to: &Address, header: &Header) -> bool {
        if !self.is_omni_path() || !header.class.is_smp() {
            return true;
        }
        let port = &self.ports[from];
        let pkey = port.pkey_at(to.pkey_index.into());
        let is_local = if header.class == Class::DIRECTED {
            header.hop_count == 0 && to.lid == Lid::PERMISSIVE
        } else {
            port.has_lid(to.lid)
        };
        let manages = matches!(header.method, Method::GET | Method::SET | Method::TRAP_REPRESS);
        pkey.base() == PKey::DEFAULT.base() && (pkey.is_full() || is_local || !manages)
    }

    /// Gives the header as the request leaves: with the client's id in its transaction id.
    fn register_request(
        &mut self,
        id: ClientId,
        to: &Address,
        mut header: Header,
        timeout: Duration,
    ) -> Result<Header, TransportError> {
        let until = self.after(timeout);
        let client = self.clients.get_mut(&id).ok_or_else(|| rejected("the client is not attached"))?;
        let is_ibsim = client.interface == Interface::Ibsim;
        let kept_bits = if is_ibsim { CLIENT_SHIFT } else { PROGRAM_BITS };
        header.transaction = (u64::from(id.0) << CLIENT_SHIFT) | (header.transaction & bits::ones(kept_bits));
        client.takes_reports |= header.class == Class::SA;

        let request = RequestId::of(&header);
        // `is_duplicate` in user_mad.c.
        if !is_ibsim && client.awaited.contains_key(&request) {
            return Err(rejected("a request with that transaction id is still in flight"));
        }
        if timeout.is_zero() {
            return Ok(header);
        }
        let is_new = client.awaited.insert(request, Awaited { to: *to, header, until, timer: None }).is_none();
        if is_new && header.class.is_smp() {
            let smps = self.smps_in_flight.entry(client.port).or_default();
            smps.now += 1;
            smps.most = smps.most.max(smps.now);
        }
        Ok(header)
    }

    /// Starts the timeout of a request that has not been answered on the spot.
    fn await_response(&mut self, id: ClientId, request: RequestId) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        let Some(awaited) = client.awaited.get_mut(&request) else { return };
        if client.interface == Interface::Ibsim && !self.under_way {
            awaited.until = self.now;
            self.time_out(id, request);
        } else {
            awaited.timer = Some(self.timers.add(awaited.until, Event::Timeout { client: id, request }));
        }
    }

    fn frame(&self, from: PortIx, to: &Address, header: &Header) -> Result<Frame, TransportError> {
        let port = &self.ports[from];
        let slid = Lid(port.info.lid.0 | u32::from(to.path_bits & port.path_bits_mask()));
        let right_qp = if header.class.is_smp() { 0 } else { 1 };
        if to.qp != right_qp {
            return Err(rejected("SMPs go to QP0, and other MADs to QP1"));
        }
        if header.class.is_smp() {
            return Ok(Frame::smp(slid, to.lid));
        }
        if to.pkey_index >= self.node_of(from).info.partition_cap {
            return Err(rejected("the P_Key index is beyond the port's table"));
        }
        let pkey = port.pkey_at(to.pkey_index.into());
        // A Q_Key with its top bit set stands for that of the sending queue pair.
        let qkey = if to.qkey >> 31 == 1 { Address::GSI_QKEY } else { to.qkey };
        let grh = to.grh.map(|grh| GlobalRoute { gid: Gid::new(port.info.gid_prefix, port.guid), ..grh });
        Ok(Frame { slid, dlid: to.lid, sl: to.sl, service: Some(ServiceKeys { pkey, qkey }), grh })
    }

    /// Hands back the header of a request that got no response (`send_handler` in user_mad.c).
    pub fn time_out(&mut self, id: ClientId, request: RequestId) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        let Some(&Awaited { to, header, until, .. }) = client.awaited.get(&request) else { return };
        // The timer is that of an earlier request with the same transaction id.
        if until > self.now {
            return;
        }
        client.awaited.remove(&request);
        client.inbox.push(to, &header.to_bytes(), true);
        let port = client.port;
        self.note_settled(port, header.class);
    }

    /// A response that nobody awaits is dropped, even if its request has only just timed out (`ib_mad_complete_recv`).
    pub fn deliver_response(&mut self, end: PortIx, sender: Address, header: &Header, mad: &[u8]) {
        if self.is_omni_path() {
            for client in
                self.clients.values().filter(|client| client.port == end && client.interface == Interface::Socket)
            {
                client.inbox.push(sender, mad, false);
            }
        }
        let [high, low, ..] = header.transaction.to_be_bytes();
        let Some(client) = self.clients.get_mut(&ClientId(u16::from_be_bytes([high, low]))) else { return };
        if client.port == end
            && let Some(awaited) = client.awaited.remove(&RequestId::of(header))
        {
            client.inbox.push(sender, mad, false);
            if let Some(timer) = awaited.timer {
                self.timers.cancel(timer);
            }
            self.note_settled(end, header.class);
        }
    }

    fn note_settled(&mut self, port: PortIx, class: Class) {
        if class.is_smp()
            && let Some(smps) = self.smps_in_flight.get_mut(&port)
        {
            smps.now -= 1;
        }
    }

    /// Gives a request to the SM at a port, or a Report to every client there. False if nobody listens for it.
    pub fn deliver_request(&mut self, end: PortIx, sender: Address, header: &Header, mad: &[u8]) -> bool {
        let is_ignored = self.node_of(end).quirks.ignores(header, mad, self.ports[end].number);
        let has_sm = self.ports[end].info.has(capability::IS_SM);
        let mut has_listener = false;
        for client in self.clients.values() {
            let listens = match client.interface {
                Interface::Socket => {
                    has_sm || header.method == Method::REPORT || !(header.class.is_smp() || header.class == Class::SA)
                }
                Interface::SmMark => false,
                _ => client.is_sm || (client.takes_reports && header.method == Method::REPORT),
            };
            if client.port == end && listens {
                has_listener = true;
                if !is_ignored {
                    client.inbox.push(sender, mad, false);
                }
            }
        }
        self.under_way |= has_listener;
        has_listener
    }

    /// As opening or closing the issm device, which only one program can hold (`ib_umad_sm_open`).
    pub fn set_sm(&mut self, id: ClientId, end: PortIx, on: bool) -> Result<(), TransportError> {
        let is_rival = |(&other, client): (&ClientId, &Client)| other != id && client.port == end && client.is_sm;
        if on && self.clients.iter().any(is_rival) {
            return Err(rejected("another subnet manager is running on this port"));
        }
        if let Some(client) = self.clients.get_mut(&id)
            && client.is_sm != on
        {
            client.is_sm = on;
            self.mark_as_sm(end, on);
        }
        Ok(())
    }

    /// IsSM is a capability, and a port sends trap 144 whenever those change.
    fn mark_as_sm(&mut self, end: PortIx, on: bool) {
        let mask = &mut self.ports[end].info.capability_mask;
        if on {
            *mask |= capability::IS_SM;
        } else {
            *mask &= !capability::IS_SM;
        }
        self.raise(end, Trap::LOCAL_CHANGE);
    }
}
