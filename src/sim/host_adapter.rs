//! An adapter's port as a real kernel's driver sees it. That kernel keeps the queue pairs, the transaction ids and the
//! timeouts, and does RMPP. The simulator stays the firmware, with the port's agents.

use super::error::SimError;
use super::simulator::Simulator;
use super::world::{Datagram, DatagramHeader, Frame, Host, HostEvent, PortIx, PortStatus, ServiceKeys, World};
use crate::transport::{Address, GlobalRoute};
use crate::types::{Gid, Key, Lid, PortId};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::HOP_POINTER;
use crate::wire::mad::{Class, Header, MAD_SIZE};

const SMP_QP: u32 = 0;
const SERVICE_QP: u32 = 1;

/// Dropping it powers the node off.
pub struct HostAdapter {
    simulator: Simulator,
    port: PortIx,
}

impl Simulator {
    /// Gives the port of an InfiniBand adapter to a host, and powers it on. `listener` hears the port's status at once.
    /// It is called with the simulator locked, so it may only queue what it hears.
    pub fn plug(&self, at: PortId, listener: impl FnMut(HostEvent) + Send + 'static) -> Result<HostAdapter, SimError> {
        self.with(|world| {
            let port = world.find_port(at)?;
            if world.is_omni_path() || world.node_of(port).is_switch() {
                return Err(SimError::Invalid(format!("{} is no InfiniBand adapter's port", world.label(port))));
            }
            if world.hosts.contains_key(&port) {
                return Err(SimError::Invalid(format!("{} has a host already", world.label(port))));
            }
            world.power(world.ports[port].node, true);
            world.hosts.insert(port, Host { listener: Box::new(listener), told: None });
            Ok(HostAdapter { simulator: self.clone(), port })
        })
    }
}

impl HostAdapter {
    /// What is lost leaves only counters behind.
    pub fn send(&self, datagram: Datagram) {
        self.simulator.with(|world| world.send_for_host(self.port, datagram));
    }

    /// The answer of the port's own agents to a MAD that crosses no link, if they give one.
    pub fn ask_agent(&self, request: &[u8]) -> Option<[u8; MAD_SIZE]> {
        let mut mad: [u8; MAD_SIZE] = request.try_into().ok()?;
        self.simulator.with(|world| world.answer_locally(self.port, &mut mad))?;
        Some(mad)
    }

    /// Sets and clears bits of the CapabilityMask, such as IsSM. A change raises trap 144.
    pub fn change_capabilities(&self, set: u32, clear: u32) {
        self.simulator.with(|world| {
            let info = &mut world.ports[self.port].info;
            let mask = (info.capability_mask | set) & !clear;
            if mask != info.capability_mask {
                info.capability_mask = mask;
                world.raise(self.port, Trap::LOCAL_CHANGE);
            }
        });
    }
}

impl Drop for HostAdapter {
    fn drop(&mut self) {
        self.simulator.with(|world| {
            world.hosts.remove(&self.port);
            world.ports[self.port].info.capability_mask &= !capability::IS_SM;
            world.power(world.ports[self.port].node, false);
        });
    }
}

impl World {
    fn send_for_host(&mut self, from: PortIx, mut datagram: Datagram) {
        let header = datagram.header;
        let port = &self.ports[from];
        let slid = Lid(port.info.lid.0 | u32::from(header.path_bits & port.path_bits_mask()));
        let keys = ServiceKeys { pkey: port.pkey_at(header.pkey_index.into()), qkey: header.qkey };
        let grh = header.has_grh().then(|| GlobalRoute { gid: header.source_gid, ..GlobalRoute::default() });
        let frame = Frame { slid, dlid: header.lid, sl: header.sl, service: Some(keys), grh };
        let is_mad = datagram.payload.len() == MAD_SIZE;
        match header.destination_qp {
            SMP_QP if is_mad && header.source_qp == SMP_QP => {
                self.transmit(from, Frame::smp(slid, header.lid), &mut datagram.payload);
            }
            SERVICE_QP if is_mad => self.transmit(from, frame, &mut datagram.payload),
            SMP_QP | SERVICE_QP => {}
            _ => self.carry(from, frame, &datagram),
        }
    }

    /// Hands a MAD to the host at `end`, whose kernel finds the agent for it.
    pub fn pass_mad_to_host(&mut self, end: PortIx, frame: &Frame, sender: Address, header: &Header, mad: &[u8]) {
        let port = &self.ports[end];
        let mut payload = mad.to_vec();
        if header.class == Class::DIRECTED && frame.slid == Lid::PERMISSIVE {
            // The last step of the pointer is the receiving kernel's (`smi_handle_dr_smp_recv`).
            payload[HOP_POINTER] = if header.returning { 1 } else { header.hop_count };
        }
        let header = DatagramHeader {
            lid: sender.lid,
            sl: sender.sl,
            path_bits: sender.path_bits,
            source_qp: sender.qp,
            destination_qp: sender.qp,
            qkey: sender.qkey,
            pkey_index: sender.pkey_index,
            pkey: frame.service.map(|keys| keys.pkey).unwrap_or_default(),
            source_gid: sender.grh.map(|grh| grh.gid).unwrap_or_default(),
            destination_gid: sender.grh.map(|_| Gid::new(port.info.gid_prefix, port.guid)).unwrap_or_default(),
        };
        self.tell_host(end, HostEvent::Datagram(Datagram { header, payload }));
    }

    /// A change of the port goes first: whatever follows from an event sees the port as it then was.
    pub fn tell_host(&mut self, end: PortIx, event: HostEvent) {
        self.tell_status(end);
        if let Some(host) = self.hosts.get_mut(&end) {
            (host.listener)(event);
        }
    }

    /// Tells every host whose port has changed.
    pub fn tell_statuses(&mut self) {
        for end in Vec::from_iter(self.hosts.keys().copied()) {
            self.tell_status(end);
        }
    }

    fn tell_status(&mut self, end: PortIx) {
        let Some(host) = self.hosts.get(&end) else { return };
        let port = &self.ports[end];
        let info = PortInfo { m_key: Key(0), ..port.info };
        if host.told.as_ref().is_some_and(|told| told.info == info && told.pkeys == port.pkeys()) {
            return;
        }
        let status = PortStatus { node: self.node_info(end), info, pkeys: port.pkeys().to_vec() };
        if let Some(host) = self.hosts.get_mut(&end) {
            host.told = Some(status.clone());
            (host.listener)(HostEvent::Status(Box::new(status)));
        }
    }
}
