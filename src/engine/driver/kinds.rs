//! The kinds of fabric that have a driver.

use std::sync::Arc;

use tokio::sync::watch;

use super::ib;
use crate::config::Config;
use crate::model::fabric::Fabric;
use crate::transport::Transport;
use crate::transport::client::Client;
use crate::transport::guard::{Access, Guard};

/// One variant for each kind of fabric. A clone shares the port.
#[derive(Clone)]
pub enum Driver {
    InfiniBand(ib::InfiniBand),
}

impl Driver {
    /// Puts the write guard in front of `transport`, and keeps the only way to it. `fabric` is the published snapshot.
    pub fn open(
        transport: Arc<dyn Transport>,
        access: Access,
        config: &Config,
        fabric: watch::Receiver<Arc<Fabric>>,
    ) -> Self {
        let guard = Arc::new(Guard::new(transport, access));
        let client = Client::new(guard.clone(), &config.transport);
        let driver = Self::InfiniBand(ib::InfiniBand::new(client, guard, fabric));
        driver.configure(config);
        driver
    }
}
