//! The only part of the engine that knows the wire.
//!
//! Other areas ask a [`Driver`] for things (read this port, give it this LID, write these routes) and get model values
//! back. Each file here holds one topic's operations and the values that they pass. The file of the same name under
//! `ib` turns them into InfiniBand's MADs.

pub mod counters;
pub mod forwarding;
pub mod ib;
pub mod multicast;
pub mod own_port;
pub mod pacer;
mod packet_stats;
pub mod port_actions;
mod sa_queries;
pub mod sa_records;
pub mod sa_server;
pub mod trace;

use std::sync::Arc;

use crate::transport::client::Client;
pub use crate::transport::client::RequestError;
use crate::transport::guard::Guard;

/// One variant for each kind of fabric. A clone shares the port.
#[derive(Clone)]
pub enum Driver {
    InfiniBand(ib::InfiniBand),
}

impl Driver {
    /// `client` must send through `guard`.
    pub fn infiniband(client: Client, guard: Arc<Guard>) -> Self {
        Self::InfiniBand(ib::InfiniBand::new(client, guard))
    }
}
