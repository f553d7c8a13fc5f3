//! The only part of the engine that knows the wire.
//!
//! Other areas ask a [`Driver`] for things (read this port, give it this LID, write these routes) and get model values
//! back. Each file here holds one topic's operations and the values that they pass. The file of the same name under
//! `ib` turns them into InfiniBand's MADs.

mod agent;
pub mod counters;
mod discovery;
mod errors;
pub mod forwarding;
pub mod ib;
mod keyring;
mod managers;
pub mod multicast;
pub mod own_port;
pub mod pacer;
mod packet_stats;
mod patience;
pub mod port_actions;
mod sa_queries;
pub mod sa_records;
pub mod sa_server;
mod session;
mod setup;
pub mod trace;

use std::sync::Arc;

use tokio::sync::watch;

use crate::model::fabric::Fabric;
use crate::transport::client::Client;
pub use crate::transport::client::RequestError;
use crate::transport::guard::Guard;
pub use crate::wire::ib::notice::Notice;
pub use agent::{Agent, Path, each};
pub use discovery::{EndPortReport, LidAndPort, SaManager, SwitchDetail, SwitchReport};
pub use managers::{Incoming, ManagerInbox, ManagerInfo, ManagerQuery, Order, Trap, TrapSubject};
pub use patience::{OldSilence, Patience, Unanswered};
pub use setup::{PortChange, SwitchChange};

/// One variant for each kind of fabric. A clone shares the port.
#[derive(Clone)]
pub enum Driver {
    InfiniBand(ib::InfiniBand),
}

impl Driver {
    /// `client` must send through `guard`. `fabric` is the published snapshot.
    pub fn infiniband(client: Client, guard: Arc<Guard>, fabric: watch::Receiver<Arc<Fabric>>) -> Self {
        Self::InfiniBand(ib::InfiniBand::new(client, guard, fabric))
    }
}
