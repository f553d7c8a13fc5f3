//! A host that brings its own InfiniBand stack, and what passes between it and its adapter.

use crate::types::{Gid, Lid, PKey};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::layout::layout;

layout! {
    /// The headers of an unreliable datagram, as a work request or a completion gives them.
    pub struct DatagramHeader[52] {
        /// The destination of a datagram that goes out, and the source of one that comes in.
        lid: Lid = (0, 16),
        sl: u8 = (16, 8),
        /// Which of the host's own LIDs is used.
        path_bits: u8 = (24, 8),
        source_qp: u32 = (32, 32),
        destination_qp: u32 = (64, 32),
        qkey: u32 = (96, 32),
        /// In the host's own table.
        pkey_index: u16 = (128, 16),
        /// What a datagram that comes in has carried.
        pkey: PKey = (144, 16),
        /// Both GIDs are zero if there is no GRH.
        source_gid: Gid = (160, 128),
        destination_gid: Gid = (288, 128),
    }
}

impl DatagramHeader {
    pub fn has_grh(&self) -> bool {
        self.destination_gid != Gid::default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Datagram {
    pub header: DatagramHeader,
    pub payload: Vec<u8>,
}

/// What a driver can read of its port.
#[derive(Clone, Debug, PartialEq)]
pub struct PortStatus {
    pub node: NodeInfo,
    pub info: PortInfo,
    /// The start of the table. The rest is empty.
    pub pkeys: Vec<PKey>,
}

/// What an adapter tells its host.
#[derive(Clone, Debug, PartialEq)]
pub enum HostEvent {
    Status(Box<PortStatus>),
    /// An SM has set ClientReregister.
    Reregister,
    Datagram(Datagram),
}

pub struct Host {
    /// It is called with the simulator locked, so it may only queue the event.
    pub listener: Box<dyn FnMut(HostEvent) + Send>,
    /// The status that the host last heard.
    pub told: Option<PortStatus>,
}
