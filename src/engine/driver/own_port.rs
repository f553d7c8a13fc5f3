//! The port that the engine sends from, and the questions of `fabtop doctor`.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Agent, Driver, Path, RequestError};
use crate::config::Config;
use crate::model::fabric::Port;
use crate::transport::guard::Access;
use crate::transport::inbox::ReceiveStats;
use crate::transport::{LocalPort, Transport, TransportError};
use crate::types::{Guid, Lid, SmState};

/// What a subnet manager says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmIdentity {
    pub guid: Guid,
    pub priority: u8,
    pub state: SmState,
}

impl Driver {
    /// Runs `questions` without an engine, on a driver that can change nothing. It fails if the port goes away.
    pub async fn ask_read_only<T>(
        transport: Arc<dyn Transport>,
        config: &Config,
        questions: impl AsyncFnOnce(&Self) -> T,
    ) -> Result<T, TransportError> {
        let driver = Self::open(transport, Access::ReadOnly, config, watch::Sender::default().subscribe());
        tokio::select! {
            answers = questions(&driver) => Ok(answers),
            gone = driver.clone().run() => Err(gone),
        }
    }

    /// What the host knows of our port. It sends nothing.
    pub fn own_port(&self) -> LocalPort {
        self.connection().client.transport().local_port()
    }

    /// A port's flags as the kernel would show them on its host.
    pub fn capability_mask(&self, port: &Port) -> u32 {
        match self {
            Self::InfiniBand(_) => super::ib::held::port_info(port).capability_mask,
            Self::OmniPath(_) => super::opa::held::port_info(port).capability_mask,
        }
    }

    pub fn receive_stats(&self) -> ReceiveStats {
        self.connection().client.transport().receive_stats()
    }

    /// Looks up the management P_Key again, which moves when an SM rewrites our port's table.
    pub fn follow_management_pkey(&self) {
        self.connection().client.refresh_pkey_index()
    }

    /// Succeeds if our own port's agent answers an SMP.
    pub async fn ping_own_agent(&self) -> Result<(), RequestError> {
        self.connection().read_own_port(0).await.map(drop)
    }

    /// Succeeds if the SA answers at the LID that our port names for it.
    pub async fn ping_sa(&self) -> Result<(), RequestError> {
        self.connection().ping_sa().await
    }

    pub async fn identify_sm_at(&self, lid: Lid) -> Result<SmIdentity, RequestError> {
        let agent = Agent { path: Path::Lid(lid), port_guid: Guid::default() };
        let info = match self {
            Self::InfiniBand(ib) => ib.ask_manager(agent, None).await?,
            Self::OmniPath(opa) => opa.ask_manager(agent, None).await?,
        };
        Ok(SmIdentity { guid: info.port_guid, priority: info.priority, state: info.state })
    }
}
