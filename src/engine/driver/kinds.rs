//! The kinds of fabric that have a driver.

use std::sync::Arc;

use tokio::sync::watch;

use super::connection::Connection;
use super::{ib, opa};
use crate::config::Config;
use crate::model::fabric::Fabric;
use crate::transport::Transport;
use crate::transport::client::Client;
use crate::transport::guard::{Access, Guard};
use crate::types::FabricKind;

/// One variant for each kind of fabric. A clone shares the port.
#[derive(Clone)]
pub enum Driver {
    InfiniBand(ib::InfiniBand),
    OmniPath(opa::OmniPath),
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
        let connection = Connection::new(client, guard, fabric);
        let driver = match connection.kind {
            FabricKind::InfiniBand => Self::InfiniBand(ib::InfiniBand { connection }),
            FabricKind::OmniPath => Self::OmniPath(opa::OmniPath::new(connection)),
        };
        driver.configure(config);
        driver
    }

    pub fn kind(&self) -> FabricKind {
        self.connection().kind
    }

    pub(super) fn connection(&self) -> &Connection {
        match self {
            Self::InfiniBand(ib) => ib,
            Self::OmniPath(opa) => opa,
        }
    }
}
