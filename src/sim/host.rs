//! A client's attachment to a port, with the rules by which the kernel treats what it sends.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::forward::Frame;
use super::model::PortIx;
use super::world::{Event, World};
use super::{SimError, Simulator};
use crate::transport::inbox::{Inbox, ReceiveStats};
use crate::transport::{Address, GlobalRoute, LocalPort, Packet, Transport, TransportError};
use crate::types::{DirectedRoute, Gid, Lid, PKey, PortId};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::ib::port_info::capability;
use crate::wire::ib::smp::{INITIAL_PATH, SmpHeader};
use crate::wire::mad::{Class, Header, MAD_SIZE, Method};
use crate::wire::sa::{RMPP_ACTIVE, SaHeader};
use crate::wire::{Layout, bits};

/// Also the top bits of the client's transaction ids.
pub type HostId = u16;
const ID_SHIFT: u32 = 48;

/// What a client talks through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    Kernel,
    /// The kernel, without QP0.
    VirtualFunction,
    /// ibsim's library. It has no RMPP, keeps its own number in a transaction id, repeats ids that are in flight, and
    /// hears of a lost request at once.
    Ibsim,
}

/// The kernel takes nothing shorter than the common and RMPP headers.
const SHORTEST: usize = 36;

pub struct Host {
    port: PortIx,
    inbox: Arc<Inbox>,
    interface: Interface,
    is_sm: bool,
    /// ibsim's library crashes on a MAD of a class that its program does not use.
    takes_reports: bool,
    /// The requests that await a response, by class and transaction id.
    awaited: FxHashMap<(Class, u64), Awaited>,
}

/// The SMPs that the clients of one port have sent, and that have neither been answered nor timed out.
#[derive(Default)]
pub struct InFlight {
    now: usize,
    pub most: usize,
}

struct Awaited {
    to: Address,
    header: Header,
    until: Duration,
}

pub struct Attachment {
    simulator: Simulator,
    id: HostId,
    pub port: PortIx,
    pub inbox: Arc<Inbox>,
    interface: Interface,
}

impl Attachment {
    pub fn new(simulator: &Simulator, at: Option<PortId>, interface: Interface) -> Result<Self, SimError> {
        simulator.with(|world| {
            let port = at.map_or(Ok(world.origin), |at| world.find_port(at))?;
            let (port, inbox) = (world.end_port(port), Arc::<Inbox>::default());
            let id = (0..=HostId::MAX)
                .map(|step| (world.serial as HostId).wrapping_add(step))
                .find(|id| *id != 0 && !world.hosts.contains_key(id));
            let id = id.ok_or_else(|| SimError::Invalid("the simulator has too many clients".into()))?;
            world.next_serial();
            let (takes_reports, awaited) = (interface != Interface::Ibsim, FxHashMap::default());
            world
                .hosts
                .insert(id, Host { port, inbox: inbox.clone(), interface, is_sm: false, takes_reports, awaited });
            Ok(Self { simulator: simulator.clone(), id, port, inbox, interface })
        })
    }

    /// Where the management P_Key sits in the port's table.
    pub fn pkey_index(&self) -> u16 {
        self.simulator.with(|world| {
            let index = |wanted: PKey| world.ports[self.port].pkeys().iter().position(|&key| key == wanted);
            index(PKey::DEFAULT).or(index(PKey::DEFAULT.with_membership(false))).unwrap_or(0) as u16
        })
    }

    fn has_qp0(&self) -> bool {
        self.interface != Interface::VirtualFunction
    }
}

impl Transport for Attachment {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let header = Header::decode(mad).ok().filter(|_| mad.len() >= SHORTEST);
        let header = header.ok_or_else(|| rejected("the MAD is shorter than its headers"))?;
        if header.class.is_smp() && !self.has_qp0() {
            return Err(rejected("this port has no QP0"));
        }
        if header.method.is_response() && !timeout.is_zero() {
            return Err(rejected("a response must be sent with no timeout"));
        }
        let (mut padded, mut long) = ([0; MAD_SIZE], Vec::new());
        let mad = match SaHeader::decode(mad) {
            Ok(sa) if header.class == Class::SA && sa.rmpp_flags & RMPP_ACTIVE != 0 => {
                long.extend_from_slice(mad);
                if self.interface != Interface::Ibsim {
                    as_reassembled(sa, mad.len()).encode(&mut long);
                }
                &mut long[..]
            }
            _ if mad.len() > MAD_SIZE => return Err(rejected("only RMPP carries more than 256 bytes")),
            _ => {
                padded[..mad.len()].copy_from_slice(mad);
                &mut padded[..]
            }
        };
        self.simulator.with(|world| world.send(self.id, self.port, to, header, mad, timeout))
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.inbox.poll(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        let pkey_index = self.pkey_index();
        self.simulator.with(|world| {
            let port = &world.ports[self.port];

            LocalPort {
                device: world.node_of(self.port).label(),
                number: port.number,
                port_guid: port.guid,
                lid: port.info.lid,
                sm_lid: port.info.sm_lid,
                sm_sl: port.info.sm_sl,
                pkey_index,
                has_qp0: self.has_qp0(),
            }
        })
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        if on && !self.has_qp0() {
            return Err(rejected("this port has no QP0"));
        }
        self.simulator.with(|world| world.set_sm(self.id, self.port, on))
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.inbox.stats()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = self.set_sm(false);
        self.simulator.with(|world| {
            let Some(host) = world.hosts.remove(&self.id) else { return };
            for (class, _) in host.awaited.into_keys() {
                world.note_settled(self.port, class);
            }
        });
    }
}

fn rejected(why: &str) -> TransportError {
    TransportError::Rejected(why.into())
}

/// A reassembled message keeps the RMPP header of its first segment.
fn as_reassembled(sa: SaHeader, length: usize) -> SaHeader {
    const DATA: u8 = 1;
    const FIRST: u8 = 2;
    const LAST: u8 = 4;
    let rmpp_flags = RMPP_ACTIVE | FIRST | if length <= MAD_SIZE { LAST } else { 0 };
    SaHeader { rmpp_version: 1, rmpp_type: DATA, rmpp_flags, rmpp_segment: 1, ..sa }
}

impl World {
    fn send(
        &mut self,
        id: HostId,
        from: PortIx,
        to: &Address,
        mut header: Header,
        mad: &mut [u8],
        timeout: Duration,
    ) -> Result<(), TransportError> {
        let frame = self.frame(from, to, &header)?;
        if header.class == Class::DIRECTED {
            self.check_directions(from, &header, mad)?;
        }
        let until = self.after(timeout);
        let Some(host) = self.hosts.get_mut(&id).filter(|_| !header.method.is_response()) else {
            self.transmit(from, frame, mad);
            return Ok(());
        };
        let is_ibsim = host.interface == Interface::Ibsim;
        header.transaction =
            u64::from(id) << ID_SHIFT | header.transaction & bits::ones(if is_ibsim { 48 } else { 32 });
        header.encode(mad);
        host.takes_reports |= header.class == Class::SA;
        let key = (header.class, header.transaction);
        if !is_ibsim && host.awaited.contains_key(&key) {
            return Err(rejected("a request with that transaction id is still in flight"));
        }
        if !timeout.is_zero() {
            let is_new = host.awaited.insert(key, Awaited { to: *to, header, until }).is_none();
            if is_new && header.class.is_smp() {
                let smps = self.smps_in_flight.entry(from).or_default();
                smps.now += 1;
                smps.most = smps.most.max(smps.now);
            }
        }
        self.under_way = false;
        self.transmit(from, frame, mad);
        let Some(awaited) = self.hosts.get_mut(&id).and_then(|host| host.awaited.get_mut(&key)) else { return Ok(()) };
        if is_ibsim && !self.under_way {
            awaited.until = self.now;
            self.time_out(id, key);
        } else {
            self.schedule(timeout, Event::Timeout { host: id, key });
        }
        Ok(())
    }

    fn frame(&self, from: PortIx, to: &Address, header: &Header) -> Result<Frame, TransportError> {
        let port = &self.ports[from];
        let slid = Lid(port.info.lid.0 | u32::from(to.path_bits) & ((1 << port.info.lmc) - 1));
        if to.qp != u32::from(!header.class.is_smp()) {
            return Err(rejected("SMPs go to QP0, and other MADs to QP1"));
        }
        if header.class.is_smp() {
            return Ok(Frame::smp(slid, to.lid));
        }
        if to.pkey_index >= self.node_of(from).info.partition_cap {
            return Err(rejected("the P_Key index is beyond the port's table"));
        }
        let pkey = port.pkeys().get(usize::from(to.pkey_index)).copied().unwrap_or_default();
        // A Q_Key with its top bit set stands for that of the sending queue pair.
        let qkey = if to.qkey >> 31 == 1 { Address::GSI_QKEY } else { to.qkey };
        let grh = to.grh.map(|grh| GlobalRoute { gid: Gid::new(port.info.gid_prefix, port.guid), ..grh });
        Ok(Frame { slid, dlid: to.lid, sl: to.sl, service: Some((pkey, qkey)), grh })
    }

    /// The kernel looks at a directed route that starts here before it sends the packet.
    fn check_directions(&self, from: PortIx, header: &Header, mad: &[u8]) -> Result<(), TransportError> {
        let smp = SmpHeader::decode(mad).unwrap_or_default();
        let hops = header.hop_count;
        if usize::from(hops) > DirectedRoute::MAX_HOPS {
            return Err(rejected("a directed route has at most 63 hops"));
        }
        if header.returning != header.method.is_response() {
            return Err(rejected("a directed SMP has its direction bit set if, and only if, it is a response"));
        }
        if hops > 0 && header.hop_pointer != if header.returning { hops + 1 } else { 0 } {
            return Err(rejected("the hop pointer is not at the start of the route"));
        }
        let starts_here = !header.returning && hops > 0 && smp.dr_slid == Lid::PERMISSIVE;
        if starts_here && !self.node_of(from).is_switch() && mad[INITIAL_PATH + 1] != self.ports[from].number {
            return Err(rejected("a directed route from an adapter must leave by the port that sends it"));
        }
        Ok(())
    }

    /// Hands back the header of a request that got no response.
    pub fn time_out(&mut self, id: HostId, key: (Class, u64)) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        if let Some(&Awaited { to, header, .. }) = host.awaited.get(&key).filter(|awaited| awaited.until <= self.now) {
            host.awaited.remove(&key);
            host.inbox.push(to, &header.to_bytes(), true);
            let port = host.port;
            self.note_settled(port, header.class);
        }
    }

    fn note_settled(&mut self, port: PortIx, class: Class) {
        if class.is_smp()
            && let Some(smps) = self.smps_in_flight.get_mut(&port)
        {
            smps.now -= 1;
        }
    }

    /// A response that nobody awaits is dropped.
    pub fn deliver_response(&mut self, end: PortIx, from: Address, header: &Header, mad: &[u8]) {
        let id = (header.transaction >> ID_SHIFT) as HostId;
        let Some(host) = self.hosts.get_mut(&id).filter(|host| host.port == end) else { return };
        if host.awaited.remove(&(header.class, header.transaction)).is_some() {
            host.inbox.push(from, mad, false);
            self.note_settled(end, header.class);
        }
    }

    /// Gives a request to the SM at a port, or a Report to every client there. False if nobody took it.
    pub fn deliver_request(&mut self, end: PortIx, from: Address, header: &Header, mad: &[u8]) -> bool {
        let listens =
            |host: &&Host| host.port == end && (host.is_sm || host.takes_reports && header.method == Method::REPORT);
        let mut taken = false;
        for host in self.hosts.values().filter(listens) {
            if !self.node_of(end).quirks.ignores(header, mad, self.ports[end].number) {
                host.inbox.push(from, mad, false);
            }
            taken = true;
        }
        self.under_way |= taken;
        taken
    }

    fn set_sm(&mut self, id: HostId, end: PortIx, on: bool) -> Result<(), TransportError> {
        if on && self.hosts.iter().any(|(&other, host)| other != id && host.port == end && host.is_sm) {
            return Err(rejected("another subnet manager is running on this port"));
        }
        let Some(host) = self.hosts.get_mut(&id).filter(|host| host.is_sm != on) else { return Ok(()) };
        host.is_sm = on;
        let mask = &mut self.ports[end].info.capability_mask;
        *mask = if on { *mask | capability::IS_SM } else { *mask & !capability::IS_SM };
        self.raise(end, Trap::LOCAL_CHANGE);
        Ok(())
    }
}
