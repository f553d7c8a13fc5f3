//! Omni-Path's driver.

mod blocks;
mod cable;
pub mod counters;
mod discovery;
mod forwarding;
mod get;
pub mod held;
pub(super) mod link_tables;
mod managers;
pub(super) mod multicast;
mod port_actions;
pub(super) mod readings;
pub mod sa_records;
pub(super) mod setup;
pub(super) mod telemetry;
mod trace;

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::connection::Connection;

#[derive(Clone)]
pub struct OmniPath {
    pub(super) connection: Connection,
    known_errors: Arc<Mutex<counters::KnownErrors>>,
    started: Instant,
}

impl OmniPath {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection, known_errors: Arc::default(), started: Instant::now() }
    }
}

impl Deref for OmniPath {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
