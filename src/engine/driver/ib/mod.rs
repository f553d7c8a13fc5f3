//! InfiniBand's driver.

mod counter_samples;
pub mod counters;
mod discovery;
mod features;
mod forwarding;
mod get;
pub mod held;
pub(super) mod inventory;
mod m_key;
mod managers;
mod multicast;
mod own_port;
mod packet_stats;
mod port_actions;
pub(super) mod qos;
mod readings;
mod sa_queries;
mod sa_records;
mod sa_server;
pub(super) mod setup;
mod smp;
pub(super) mod trace;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::keyring::Keyring;
use super::patience::Patience;
use crate::model::fabric::Fabric;
use crate::transport::client::Client;
use crate::transport::guard::Guard;

#[derive(Clone)]
pub struct InfiniBand {
    pub(super) client: Client,
    pub(super) guard: Arc<Guard>,
    keyring: Arc<Mutex<Keyring>>,
    /// It says who is at the end of a route, and so whose M_Key to send.
    fabric: watch::Receiver<Arc<Fabric>>,
    /// Only in the clone that one pass of a sweep uses.
    patience: Option<Arc<Patience>>,
}

impl InfiniBand {
    pub fn new(client: Client, guard: Arc<Guard>, fabric: watch::Receiver<Arc<Fabric>>) -> Self {
        Self { client, guard, keyring: Arc::default(), fabric, patience: None }
    }

    pub(super) fn with_patience(&self, patience: Arc<Patience>) -> Self {
        Self { patience: Some(patience), ..self.clone() }
    }

    pub(super) fn keyring(&self) -> MutexGuard<'_, Keyring> {
        self.keyring.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
