//! A client's transport: a port of the simulated fabric.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::error::SimError;
use super::kernel::rejected;
use super::simulator::Simulator;
use super::world::{ClientId, Interface, PortIx};
use crate::transport::inbox::{Inbox, ReceiveStats};
use crate::transport::{Address, LocalPort, Packet, Transport, TransportError};
use crate::types::{FabricKind, PKey, PortId};
use crate::wire::Layout;
use crate::wire::mad::{Class, Header, MAD_SIZE, OPA_MAD_SIZE, base_version, rmpp};
use crate::wire::sa::{RMPP_ACTIVE, SaHeader};

/// The kernel takes nothing shorter than the common and RMPP headers (`ib_umad_write`).
const SHORTEST_MAD: usize = 36;

impl Simulator {
    /// A client's port: the given one, or else where the topology was taken, or else its first node.
    /// Dropping the transport detaches it.
    pub fn attach(&self, at: Option<PortId>) -> Result<Arc<dyn Transport>, SimError> {
        Ok(Arc::new(Attachment::new(self, at, Interface::Kernel)?))
    }

    /// As [`Self::attach`], for a virtual function, which cannot send SMPs.
    pub fn attach_without_qp0(&self, at: Option<PortId>) -> Result<Arc<dyn Transport>, SimError> {
        Ok(Arc::new(Attachment::new(self, at, Interface::VirtualFunction)?))
    }
}

pub struct Attachment {
    simulator: Simulator,
    id: ClientId,
    pub port: PortIx,
    pub inbox: Arc<Inbox>,
    interface: Interface,
    kind: FabricKind,
}

impl Attachment {
    pub fn new(simulator: &Simulator, at: Option<PortId>, interface: Interface) -> Result<Self, SimError> {
        simulator.with(|world| {
            let port = match at {
                Some(at) => world.end_port(world.find_port(at)?),
                None => world.origin,
            };
            let inbox = Arc::<Inbox>::default();
            let id = world.add_client(port, inbox.clone(), interface)?;
            Ok(Self { simulator: simulator.clone(), id, port, inbox, interface, kind: world.kind })
        })
    }

    /// Where the management P_Key sits in the port's table, with full membership if the port has that.
    pub fn pkey_index(&self) -> u16 {
        self.simulator.with(|world| world.ports[self.port].management_pkey_index())
    }

    /// Sends a MAD for the client of a socket, which names the P_Key itself. What makes no sense is dropped.
    pub fn relay(&self, to: Address, pkey: PKey, mad: &mut [u8]) {
        let Ok(header) = Header::decode(mad) else { return };
        self.simulator.with(|world| {
            let index = world.ports[self.port].pkeys().iter().position(|&key| key == pkey);
            if let Some(pkey_index) = index.and_then(|index| u16::try_from(index).ok()) {
                let _ = world.send(self.id, self.port, &Address { pkey_index, ..to }, header, mad, Duration::ZERO);
            }
        });
    }

    fn has_qp0(&self) -> bool {
        self.interface != Interface::VirtualFunction
    }

    /// The simulator carries a long message in one piece. This is how the kernel at the other end would hand it over:
    /// with the RMPP header of its first segment.
    fn as_reassembled(&self, sa: SaHeader, mad: &[u8]) -> Vec<u8> {
        let mut message = mad.to_vec();
        if self.interface != Interface::Ibsim {
            let last = if mad.len() <= MAD_SIZE { rmpp::LAST } else { 0 };
            let first_segment = SaHeader {
                rmpp_version: rmpp::VERSION,
                rmpp_type: rmpp::DATA,
                rmpp_flags: RMPP_ACTIVE | rmpp::FIRST | last,
                rmpp_segment: 1,
                ..sa
            };
            first_segment.encode(&mut message);
        }
        message
    }
}

impl Transport for Attachment {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let header = match Header::decode(mad) {
            Ok(header) if mad.len() >= SHORTEST_MAD => header,
            _ => return Err(rejected("the MAD is shorter than its headers")),
        };
        if header.class.is_smp() && !self.has_qp0() {
            return Err(rejected("this port has no QP0"));
        }
        if header.method.is_response() && !timeout.is_zero() {
            return Err(rejected("a response must be sent with no timeout"));
        }
        let send =
            |mad: &mut [u8]| self.simulator.with(|world| world.send(self.id, self.port, to, header, mad, timeout));

        if header.class == Class::SA
            && let Ok(sa) = SaHeader::decode(mad)
            && sa.rmpp_flags & RMPP_ACTIVE != 0
        {
            return send(&mut self.as_reassembled(sa, mad));
        }
        if self.kind == FabricKind::OmniPath && header.base_version == base_version::OMNI_PATH {
            if mad.len() > OPA_MAD_SIZE {
                return Err(rejected("only RMPP carries more than 2,048 bytes"));
            }
            return send(&mut mad.to_vec());
        }
        if mad.len() > MAD_SIZE {
            return Err(rejected("only RMPP carries more than 256 bytes"));
        }
        let mut padded = [0; MAD_SIZE];
        padded[..mad.len()].copy_from_slice(mad);
        send(&mut padded)
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.inbox.poll(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        let pkey_index = self.pkey_index();
        self.simulator.with(|world| {
            let port = &world.ports[self.port];
            LocalPort {
                kind: world.kind,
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
        self.simulator.with(|world| world.remove_client(self.id));
    }
}
