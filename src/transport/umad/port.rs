//! An open port of an adapter.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use super::channel::Channel;
use super::envelope::{self, ENVELOPE};
use super::error::OpenError;
use super::library::{Handle, Issm, Library};
use super::port_cache::PortCache;
use super::receiver::{Receiver, gone};
use crate::transport::inbox::{Inbox, ReceiveStats};
use crate::transport::{Address, GlobalRoute, LocalPort, Packet, Transport, TransportError};
use crate::types::adapter::DevicePort;
use crate::types::{DirectedRoute, FabricKind, Gid, Guid, Key, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{self, NodeInfo, Target};
use crate::wire::mad::{Class, MAD_SIZE, Method, OPA_MAD_SIZE, base_version, payload};

/// How the names of Omni-Path devices begin.
const OMNI_PATH_DRIVER: &str = "hfi";
/// The SA answers to this in any subnet, whatever the GUID of its port.
const SA_GUID: Guid = Guid(0x0200_0000_0000_0002);
/// How long the first SMP, which only finds out whether there is a QP0, waits for its reply.
const FIRST_SMP_TIMEOUT: Duration = Duration::from_millis(200);
/// How long the kernel is given to report that reply or its timeout.
const FIRST_SMP_PATIENCE: Duration = Duration::from_secs(2);

// The fields are dropped in order: the SM's mark goes first, then the threads, and only then are the handles closed.
pub struct Port {
    issm: Mutex<Option<Issm>>,
    receivers: Vec<Receiver>,
    channels: Vec<Channel>,
    inbox: Arc<Inbox>,
    library: &'static Library,
    services: DevicePort,
    /// Present if SMPs can really be sent.
    smps: Option<DevicePort>,
    guid: Guid,
    kind: FabricKind,
    cache: Mutex<PortCache>,
}

impl Port {
    pub fn open(services: &DevicePort, smps: Option<&DevicePort>) -> Result<Self, OpenError> {
        let library = Library::get()?;
        let failed = |error| OpenError::from_io(services, &error);
        let open = |at: &DevicePort| {
            library.open(at.device.raw(), at.port).map(Arc::new).map_err(|error| OpenError::from_io(at, &error))
        };
        let mut cache =
            PortCache::read(library, services).ok_or_else(|| failed(io::Error::from_raw_os_error(libc::ENODEV)))?;
        let pkey_count = cache.current().pkeys.len();

        let handle = open(services)?;
        let mut channels = Vec::new();
        for class in [Class::SA, Class::PERF] {
            channels.push(Channel::open(&handle, class).map_err(failed)?);
        }
        // Without it, only the physical layer cannot be read.
        channels.extend(Channel::open(&handle, Class::VENDOR).ok());
        let mut handles = vec![(services, handle.clone())];

        let mut guid = cache.current().guid;
        let mut working_smps = None;
        // Only for a port whose agent does not say.
        let mut kind = if services.device.raw().starts_with(OMNI_PATH_DRIVER) {
            FabricKind::OmniPath
        } else {
            FabricKind::InfiniBand
        };
        if let Some(smps) = smps {
            let mut smp_handle = handle;
            if smps != services {
                smp_handle = open(smps)?;
                handles.push((smps, smp_handle.clone()));
            }
            if let Ok(qp0) = Qp0::open(&smp_handle, cache.current().management_pkey_index().unwrap_or(0)) {
                channels.extend(qp0.channels);
                if let Some(node) = qp0.node {
                    guid = node.port_guid;
                    kind = if node.base_version == base_version::OMNI_PATH {
                        FabricKind::OmniPath
                    } else {
                        FabricKind::InfiniBand
                    };
                }
                working_smps = Some(smps.clone());
            }
        }

        let inbox = Arc::<Inbox>::default();
        let mad_size = if kind == FabricKind::OmniPath { OPA_MAD_SIZE } else { MAD_SIZE };
        let mut receivers = Vec::new();
        for (port, handle) in handles {
            receivers.push(Receiver::start(handle, inbox.clone(), port.clone(), pkey_count, mad_size).map_err(failed)?);
        }
        Ok(Self {
            issm: Mutex::default(),
            receivers,
            channels,
            inbox,
            library,
            services: services.clone(),
            smps: working_smps,
            guid,
            kind,
            cache: Mutex::new(cache),
        })
    }

    /// Makes other ports' requests of this class arrive, without marking the port as an SM's.
    pub(super) fn serve(&self, class: Class) -> Result<(), TransportError> {
        self.channel(class)?.serve(self.kind).map_err(|error| {
            let port = &self.services;
            TransportError::Rejected(format!(
                "another program already answers {class} requests on {port} ({error}). Stop it, or use another port."
            ))
        })
    }

    fn cache(&self) -> MutexGuard<'_, PortCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Some virtual functions must put a global route on every packet, and only a refused send shows that.
    fn send_on(&self, channel: &Channel, to: &Address, mad: &[u8], timeout: Duration) -> io::Result<()> {
        let could_need_route = channel.class == Class::SA && self.smps.is_none() && to.grh.is_none();
        match channel.send(to, mad, timeout) {
            Err(error) if could_need_route && error.raw_os_error() == Some(libc::EINVAL) => {
                let prefix = self.cache().current().gids.first().map_or(Gid::DEFAULT_PREFIX, |(_, gid)| gid.prefix());
                let grh = GlobalRoute { gid: Gid::new(prefix, SA_GUID), ..GlobalRoute::default() };
                channel.send(&Address { grh: Some(grh), ..*to }, mad, timeout)
            }
            sent => sent,
        }
    }

    fn channel(&self, class: Class) -> Result<&Channel, TransportError> {
        self.channels.iter().find(|channel| channel.class == class).ok_or_else(|| {
            TransportError::Rejected(if class.is_smp() {
                format!("{} has no QP0, so it can neither send SMPs nor run a subnet manager", self.services)
            } else {
                format!("MADs of class {class} are not supported")
            })
        })
    }
}

/// A QP0 that is known to work.
struct Qp0 {
    channels: [Channel; 2],
    /// None if the port kept silent, as it does when an M_Key protects it.
    node: Option<NodeInfo>,
}

impl Qp0 {
    /// Registers both classes of SMP and sends one, since a virtual function may accept the agents and refuse every
    /// send. An Omni-Path port answers this one request of InfiniBand's too, if it is in the management partition.
    fn open(handle: &Arc<Handle>, pkey_index: u16) -> io::Result<Self> {
        let lid_routed = Channel::open(handle, Class::SUBNET)?;
        let directed = Channel::open(handle, Class::DIRECTED)?;
        let request = Target::from(DirectedRoute::LOCAL).request::<NodeInfo>(Method::GET, 0, Key(0), None);
        directed.send(&Address { pkey_index, ..Address::smp(Lid::PERMISSIVE) }, &request, FIRST_SMP_TIMEOUT)?;
        handle.wait(FIRST_SMP_PATIENCE);

        let mut reply = vec![0; ENVELOPE + MAD_SIZE];
        let answered = handle.receive(&mut reply)?.is_some() && !envelope::timed_out(&reply);
        let node = match payload::<NodeInfo>(&reply, ENVELOPE + smp::DATA) {
            Ok(node) if answered && node.port_guid != Guid(0) => Some(node),
            _ => None,
        };
        Ok(Self { channels: [lid_routed, directed], node })
    }
}

impl Transport for Port {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let &[_, class, _, _, ..] = mad else {
            return Err(TransportError::Rejected("a MAD without a header cannot be sent".into()));
        };
        self.send_on(self.channel(Class(class))?, to, mad, timeout).map_err(|error| match error.raw_os_error() {
            Some(libc::EIO | libc::ENODEV) if PortCache::read(self.library, &self.services).is_none() => {
                gone(&self.services, &error)
            }
            _ => TransportError::Rejected(format!("{} refused to send: {error}", self.services)),
        })
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.receivers.iter().for_each(Receiver::read_now);
        let polled = self.inbox.poll(cx, batch);
        if polled.is_pending() {
            self.receivers.iter().for_each(Receiver::hand_over);
        }
        polled
    }

    fn local_port(&self) -> LocalPort {
        let mut cache = self.cache();
        let port = cache.current();
        LocalPort {
            kind: self.kind,
            device: self.services.device.to_string(),
            number: self.services.port,
            port_guid: self.guid,
            lid: port.lid,
            sm_lid: port.sm_lid,
            sm_sl: port.sm_sl,
            pkey_index: port.management_pkey_index().unwrap_or(0),
            has_qp0: self.smps.is_some(),
        }
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        let mut issm = self.issm.lock().unwrap_or_else(PoisonError::into_inner);
        if !on {
            *issm = None;
        } else if issm.is_none() {
            // Requests can arrive as soon as the mark is set, so the agents come first.
            for class in [Class::SUBNET, Class::DIRECTED, Class::SA] {
                self.serve(class)?;
            }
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
