//! InfiniBand's driver.

mod counter_samples;
pub mod counters;
mod discovery;
mod features;
mod forwarding;
mod get;
pub mod held;
pub(super) mod inventory;
mod managers;
mod multicast;
mod port_actions;
pub(super) mod qos;
pub(super) mod readings;
pub(super) mod sa_records;
mod sa_server;
pub(super) mod setup;
pub(super) mod telemetry;
pub(super) mod trace;

use std::ops::Deref;

use super::connection::Connection;
use super::smp;

#[derive(Clone)]
pub struct InfiniBand {
    pub(super) connection: Connection,
}

impl Deref for InfiniBand {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
