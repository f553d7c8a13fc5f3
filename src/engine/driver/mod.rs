//! The only part of the engine that knows the wire.
//!
//! Other areas ask a [`Driver`] for things (read this port, give it this LID, write these routes) and get model values
//! back. Each file here holds one topic's operations and the values that they pass. The file of the same name under
//! `ib` turns them into InfiniBand's MADs, and that under `opa` into Omni-Path's. Both are built on `connection`, to
//! which `smp`, `m_key` and `sa_client` add what the two have in common.

mod agent;
mod connection;
pub mod counters;
mod discovery;
mod errors;
pub mod forwarding;
mod get;
pub mod ib;
mod keyring;
mod kinds;
mod m_key;
mod managers;
pub mod multicast;
pub mod opa;
pub mod own_port;
pub mod pacer;
mod packet_stats;
mod patience;
mod phy_pace;
mod phy_profile;
mod pkeys;
pub mod port_actions;
mod sa_client;
mod sa_queries;
pub mod sa_records;
pub mod sa_server;
mod session;
mod setup;
mod smp;
pub mod telemetry;
pub mod trace;

pub use crate::transport::client::RequestError;
pub use crate::transport::guard::Access;
pub use crate::wire::ib::notice::Notice;
pub use agent::{Agent, Path, each};
pub use discovery::{EndPortReport, LidAndPort, SaManager, SwitchDetail, SwitchReport};
pub use get::Question;
pub use kinds::Driver;
pub use managers::{Incoming, ManagerInbox, ManagerInfo, ManagerQuery, Order, Trap, TrapSubject};
pub use patience::{OldSilence, Patience, Unanswered};
pub use setup::{PortChange, QosTable, SwitchChange};
