//! The driver's own port and settings.

use std::sync::Arc;

use super::kinds::Driver;
use super::patience::Patience;
use crate::config::Config;
use crate::transport::TransportError;
use crate::types::Lid;
use crate::wire::ib::lids::LidRanges;
use crate::wire::opa;

impl Driver {
    /// Takes in replies and watches deadlines, until the port is gone. No request is answered unless this runs.
    pub async fn run(self) -> TransportError {
        self.connection().client.clone().run().await
    }

    /// Why the port is gone, if it is.
    pub fn why_closed(&self) -> Option<TransportError> {
        self.connection().client.why_closed()
    }

    pub fn configure(&self, config: &Config) {
        self.connection().client.configure(&config.transport);
        self.connection().keyring().configure(&config.keys);
    }

    /// A driver for one pass over the fabric, whose SMPs share `patience`.
    pub fn with_patience(&self, patience: Arc<Patience>) -> Self {
        let mut driver = self.clone();
        let connection = match &mut driver {
            Self::InfiniBand(ib) => &mut ib.connection,
            Self::OmniPath(opa) => &mut opa.connection,
        };
        connection.patience = Some(patience);
        driver
    }

    /// Looks up the management P_Key again, which moves when an SM rewrites our port's table.
    pub fn refresh_management_pkey(&self) {
        self.connection().client.refresh_pkey_index()
    }

    /// The highest LID that a port can have on this kind of fabric.
    pub fn last_unicast_lid(&self) -> Lid {
        match self {
            Self::InfiniBand(_) => Lid::LAST_UNICAST,
            Self::OmniPath(_) => opa::lids::LAST_UNICAST,
        }
    }

    /// How many SMPs have been sent, less our own answers.
    pub fn smps_sent(&self) -> u64 {
        self.connection().client.stats().sent_where(|class, method| class.is_smp() && !method.is_response())
    }
}
