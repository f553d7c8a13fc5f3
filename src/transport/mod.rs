//! Carrying MADs: the port that they leave by, and the client that pairs requests with replies.

pub mod capture;
pub mod client;
pub mod guard;
mod harmless;
pub mod inbox;
pub mod spool;
pub mod umad;
pub mod verbs;

use std::task::{Context, Poll};
use std::time::Duration;

use crate::types::{FabricKind, Gid, Guid, Lid, PortNumber};
use inbox::ReceiveStats;

/// A port that sends and receives MADs: an adapter's, a simulated one, or a wrapper around either.
///
/// It behaves as the kernel's interface does. The high 32 bits of a request's transaction id are overwritten, and an
/// id that is still in flight is refused. Nothing is retried.
pub trait Transport: Send + Sync {
    /// Sends one message. `timeout` is how long a request's reply is awaited, and zero for a response.
    /// An SA message with the RMPP flag set may have any length.
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError>;

    /// Replaces the contents of `batch` with a bounded number of arrivals, and reuses the buffers that it held.
    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>>;

    /// What the host knows of the port. Where there is a QP0, a Get(PortInfo) with no hops is fresher.
    fn local_port(&self) -> LocalPort;

    /// Marks the port as running an SM, so that traps, SMInfo and SA requests arrive, or takes the mark away.
    fn set_sm(&self, on: bool) -> Result<(), TransportError>;

    fn receive_stats(&self) -> ReceiveStats;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    /// The write guard stopped the message.
    #[error("{0}")]
    Forbidden(String),
    /// This message could not be sent; others may be.
    #[error("{0}")]
    Rejected(String),
    /// The port is gone for good, as when its device is removed.
    #[error("{0}")]
    Closed(String),
}

/// Where a MAD goes, or came from. A reply goes to its request's address unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub lid: Lid,
    pub qp: u32,
    pub qkey: u32,
    pub sl: u8,
    /// Which of our own LIDs is used, where we have several.
    pub path_bits: u8,
    pub pkey_index: u16,
    pub grh: Option<GlobalRoute>,
}

impl Address {
    pub const GSI_QKEY: u32 = 0x8001_0000;

    /// A subnet management agent, on QP0.
    pub fn smp(lid: Lid) -> Self {
        Self { lid, ..Self::default() }
    }

    /// A general service, such as the SA or a performance agent, on QP1.
    pub fn service(lid: Lid, pkey_index: u16) -> Self {
        Self { lid, qp: 1, qkey: Self::GSI_QKEY, pkey_index, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GlobalRoute {
    pub gid: Gid,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub flow_label: u32,
}

/// A message that has arrived.
#[derive(Clone, Debug, Default)]
pub struct Packet {
    pub from: Address,
    pub mad: Vec<u8>,
    /// It is one of our own requests, perhaps only its header, handed back because no reply came.
    pub timed_out: bool,
}

/// The port that a transport is attached to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalPort {
    pub kind: FabricKind,
    /// Such as `mlx5_0`, or a simulated node's name.
    pub device: String,
    pub number: PortNumber,
    pub port_guid: Guid,
    pub lid: Lid,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    /// Where the management P_Key sits in the port's table.
    pub pkey_index: u16,
    /// Whether SMPs can be sent. A virtual function has no QP0.
    pub has_qp0: bool,
}
