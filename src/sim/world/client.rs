//! A program that is attached to a port.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::table::PortIx;
use super::timers::TimerId;
use crate::transport::Address;
use crate::transport::inbox::Inbox;
use crate::wire::mad::{Class, Header};

/// Also the top 16 bits of the client's transaction ids, by which a response finds it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub u16);

/// What a client talks through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    Kernel,
    /// The kernel, without QP0.
    VirtualFunction,
    /// ibsim's library. It has no RMPP, keeps its own number in a transaction id, repeats ids that are in flight, and
    /// hears of a lost request at once.
    Ibsim,
    /// The socket of `--listen`. Its client does the kernel's part itself, so it gets every MAD that reaches its port.
    Socket,
    /// A connection to that socket that only marks the port as an SM's.
    SmMark,
}

pub struct Client {
    pub port: PortIx,
    pub inbox: Arc<Inbox>,
    pub interface: Interface,
    pub is_sm: bool,
    /// ibsim's library crashes on a MAD of a class that its program does not use.
    pub takes_reports: bool,
    pub awaited: FxHashMap<RequestId, Awaited>,
}

/// What the kernel matches a response by (`ib_find_send_mad`).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestId {
    class: Class,
    transaction: u64,
}

impl RequestId {
    pub fn of(header: &Header) -> Self {
        Self { class: header.class, transaction: header.transaction }
    }
}

/// A request whose response has not come yet.
pub struct Awaited {
    pub to: Address,
    pub header: Header,
    pub until: Duration,
    /// None while it may still be answered on the spot.
    pub timer: Option<TimerId>,
}

/// The SMPs that the clients of one port have sent, and that have neither been answered nor timed out.
#[derive(Default)]
pub struct SmpsInFlight {
    pub now: usize,
    pub most: usize,
}
