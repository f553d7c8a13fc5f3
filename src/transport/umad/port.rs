//! An open port of an adapter.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use super::envelope::{self, ENVELOPE};
use super::facts::Facts;
use super::library::{Agent, Handle, Issm, Library};
use super::receiver::{Receiver, gone};
use super::{DevicePort, OpenError};
use crate::transport::inbox::{Inbox, ReceiveStats};
use crate::transport::{Address, GlobalRoute, LocalPort, Packet, Transport, TransportError};
use crate::types::{DirectedRoute, Gid, Guid, Key, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{self, NodeInfo, Target};
use crate::wire::mad::{Class, MAD_SIZE, Method, payload};

/// The SA answers to this in any subnet, whatever the GUID of its port.
const SA_GUID: Guid = Guid(0x0200_0000_0000_0002);
/// How often the kernel repeats an unacknowledged window of a long reply. Nobody above can do that for it.
const SEGMENT_RETRIES: u8 = 3;

/// One class of MAD. Requests leave by an agent that claims no method, so that an observer can share its port with
/// another SM. Responses leave by the agent that claims them, since that is where their RMPP acknowledgements go.
struct Channel {
    class: Class,
    handle: Arc<Handle>,
    client: Agent,
    server: OnceLock<Agent>,
}

impl Channel {
    fn open(handle: &Arc<Handle>, class: Class) -> io::Result<Self> {
        Ok(Self { class, handle: handle.clone(), client: handle.register(class, &[])?, server: OnceLock::new() })
    }

    /// Claims the requests that an SM answers, until the port is closed: a client of ibsim crashes on a MAD of any
    /// class that has lost an agent.
    fn serve(&self) -> io::Result<()> {
        use Method as M;
        let methods: &[Method] = match self.class {
            Class::SUBNET => &[M::GET, M::SET, M::TRAP],
            Class::DIRECTED => &[M::GET, M::SET],
            Class::SA => &[M::GET, M::SET, M::GET_TABLE, M::GET_TRACE_TABLE, M::GET_MULTI, M::DELETE],
            _ => return Ok(()),
        };
        if self.server.get().is_none() {
            let _ = self.server.set(self.handle.register(self.class, methods)?);
        }
        Ok(())
    }

    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> io::Result<()> {
        thread_local!(static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let response = Method(mad[3]).is_response();
        let agent = *self.server.get().filter(|_| response).unwrap_or(&self.client);
        let retries = if response && self.class == Class::SA { SEGMENT_RETRIES } else { 0 };
        let send = |message: &mut Vec<u8>| {
            envelope::wrap(message, to, mad);
            self.handle.send(agent, message, timeout, retries)
        };
        if mad.len() > MAD_SIZE { send(&mut Vec::new()) } else { MESSAGE.with_borrow_mut(send) }
    }
}

// The fields are dropped in order: the SM's mark goes first, then the threads, and only then are the handles closed.
pub struct Port {
    issm: Mutex<Option<Issm>>,
    _receivers: Vec<Receiver>,
    channels: Vec<Channel>,
    inbox: Arc<Inbox>,
    library: &'static Library,
    services: DevicePort,
    /// Present if SMPs can really be sent.
    smps: Option<DevicePort>,
    guid: Guid,
    facts: Mutex<Facts>,
}

impl Port {
    pub fn open(services: &DevicePort, smps: Option<&DevicePort>) -> Result<Self, OpenError> {
        let library = Library::get()?;
        let failed = |error| OpenError::from_io(services, &error);
        let open = |at: &DevicePort| {
            library.open(at.device.raw(), at.port).map(Arc::new).map_err(|error| OpenError::from_io(at, &error))
        };
        let missing = || failed(io::Error::from_raw_os_error(libc::ENODEV));
        let mut facts = Facts::read(library, services).ok_or_else(missing)?;
        let (pkeys, listed_guid) = (facts.current().pkeys.len(), facts.current().guid);
        let mut handles = vec![(services, open(services)?)];
        let channel = |class| Channel::open(&handles[0].1, class).map_err(failed);
        let mut channels = vec![channel(Class::SA)?, channel(Class::PERF)?];
        if let Some(companion) = smps.filter(|smps| *smps != services) {
            handles.push((companion, open(companion)?));
        }
        let qp0 = smps.and(handles.last()).and_then(|(_, handle)| open_qp0(handle).ok());
        let (smps, guid) = (smps.filter(|_| qp0.is_some()).cloned(), qp0.as_ref().and_then(|(_, guid)| *guid));
        channels.extend(qp0.into_iter().flat_map(|(channels, _)| channels));

        let inbox = Arc::<Inbox>::default();
        let start = |(port, handle): (&DevicePort, _)| {
            Receiver::start(handle, inbox.clone(), port.clone(), pkeys).map_err(failed)
        };
        Ok(Self {
            issm: Mutex::default(),
            _receivers: handles.into_iter().map(start).collect::<Result<_, _>>()?,
            channels,
            inbox,
            library,
            services: services.clone(),
            smps,
            guid: guid.unwrap_or(listed_guid),
            facts: Mutex::new(facts),
        })
    }

    /// Makes other ports' requests of this class arrive, without marking the port as an SM's.
    pub(super) fn serve(&self, class: Class) -> Result<(), TransportError> {
        self.channel(class)?.serve().map_err(|error| {
            let port = &self.services;
            TransportError::Rejected(format!(
                "another program already answers {class} requests on {port} ({error}). Stop it, or use another port."
            ))
        })
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Some virtual functions must put a global route on every packet, and only a refused send shows that.
    fn send_on(&self, channel: &Channel, to: &Address, mad: &[u8], timeout: Duration) -> io::Result<()> {
        let could_need_route = channel.class == Class::SA && self.smps.is_none() && to.grh.is_none();
        match channel.send(to, mad, timeout) {
            Err(error) if could_need_route && error.raw_os_error() == Some(libc::EINVAL) => {
                let prefix = self.facts().current().gids.first().map_or(Gid::DEFAULT_PREFIX, |(_, gid)| gid.prefix());
                let grh = GlobalRoute { gid: Gid::new(prefix, SA_GUID), ..GlobalRoute::default() };
                channel.send(&Address { grh: Some(grh), ..*to }, mad, timeout)
            }
            sent => sent,
        }
    }

    fn channel(&self, class: Class) -> Result<&Channel, TransportError> {
        self.channels.iter().find(|channel| channel.class == class).ok_or_else(|| {
            TransportError::Rejected(match class.is_smp() {
                true => format!("{} has no QP0, so it can neither send SMPs nor run a subnet manager", self.services),
                false => format!("MADs of class {class} are not supported"),
            })
        })
    }
}

/// Registers both classes of SMP and sends one, since a virtual function may accept the agents and refuse every send.
/// A port that an M_Key protects takes the SMP and keeps silent, so the GUID from the reply is optional.
fn open_qp0(handle: &Arc<Handle>) -> io::Result<([Channel; 2], Option<Guid>)> {
    let (routed, directed) = (Channel::open(handle, Class::SUBNET)?, Channel::open(handle, Class::DIRECTED)?);
    let request = Target::from(DirectedRoute::LOCAL).request::<NodeInfo>(Method::GET, 0, Key(0), None);
    directed.send(&Address::smp(Lid::PERMISSIVE), &request, Duration::from_millis(200))?;
    handle.wait(Duration::from_secs(2));
    let mut reply = vec![0; ENVELOPE + MAD_SIZE];
    let answered = handle.receive(&mut reply)?.is_some() && !envelope::timed_out(&reply);
    let node = payload::<NodeInfo>(&reply, ENVELOPE + smp::DATA).ok().filter(|_| answered);
    Ok(([routed, directed], node.map(|node| node.port_guid).filter(|guid| *guid != Guid(0))))
}

impl Transport for Port {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let &[_, class, _, _, ..] = mad else {
            return Err(TransportError::Rejected("a MAD without a header cannot be sent".into()));
        };
        self.send_on(self.channel(Class(class))?, to, mad, timeout).map_err(|error| match error.raw_os_error() {
            Some(libc::EIO | libc::ENODEV) if Facts::read(self.library, &self.services).is_none() => {
                gone(&self.services, &error)
            }
            _ => TransportError::Rejected(format!("{} refused to send: {error}", self.services)),
        })
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.inbox.poll(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        let mut facts = self.facts();
        let facts = facts.current();
        LocalPort {
            device: self.services.device.to_string(),
            number: self.services.port,
            port_guid: self.guid,
            lid: facts.lid,
            sm_lid: facts.sm_lid,
            sm_sl: facts.sm_sl,
            pkey_index: facts.management_pkey_index().unwrap_or(0),
            has_qp0: self.smps.is_some(),
        }
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        let mut issm = self.issm.lock().unwrap_or_else(PoisonError::into_inner);
        if !on {
            *issm = None;
        } else if issm.is_none() {
            // Requests can arrive as soon as the mark is set, so the agents come first.
            [Class::SUBNET, Class::DIRECTED, Class::SA].into_iter().try_for_each(|class| self.serve(class))?;
            let port = self.smps.as_ref().unwrap_or(&self.services);
            *issm = Some(self.library.open_issm(port.device.raw(), port.port).map_err(|error| {
                let fix = match error.kind() {
                    io::ErrorKind::WouldBlock => "Another subnet manager runs there: stop it, or use another port",
                    _ => "Run as root, or get read and write access to /dev/infiniband/issm*",
                };
                TransportError::Rejected(format!("{port} could not be marked as an SM's port: {error}. {fix}."))
            })?);
        }
        Ok(())
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.inbox.stats()
    }
}
