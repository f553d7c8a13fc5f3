//! What a trace reads from the devices, or from the SA where our port cannot send SMPs. None is "could not be read".

use super::kinds::Driver;
use crate::config::Config;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Lid, PKey, PortNumber, PortState};

/// A port as its device holds it right now.
#[derive(Clone, Copy, Debug)]
pub struct LivePort {
    /// [`Lid::NONE`] if it has no unicast LID.
    pub lid: Lid,
    pub state: PortState,
}

/// What a switch does with a packet for some LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forwarding {
    ToPort(PortNumber),
    NoRoute,
}

impl Driver {
    pub async fn live_port(&self, fabric: &Fabric, port: PortRef) -> Option<LivePort> {
        match self {
            Self::InfiniBand(ib) => ib.live_port(fabric, port).await,
            Self::OmniPath(opa) => opa.live_port(fabric, port).await,
        }
    }

    /// `switch` is any of the switch's ports.
    pub async fn live_forwarding(
        &self,
        config: &Config,
        fabric: &Fabric,
        switch: PortRef,
        lid: Lid,
    ) -> Option<Forwarding> {
        match self {
            Self::InfiniBand(_) if fabric.from_sa => {
                super::ib::trace::forwarding_from_sa(self, config, fabric.lid(switch), lid).await
            }
            Self::InfiniBand(ib) => ib.live_forwarding(fabric, switch, lid).await,
            Self::OmniPath(opa) => opa.live_forwarding(fabric, switch, lid).await,
        }
    }

    /// The P_Keys of an end port, less the empty slots.
    pub async fn live_pkeys(&self, fabric: &Fabric, port: PortRef) -> Option<Vec<PKey>> {
        match self {
            Self::InfiniBand(ib) => ib.live_pkeys(fabric, port).await,
            Self::OmniPath(opa) => opa.live_pkeys(fabric, port).await,
        }
    }

    /// The P_Key of the SA's first path between two LIDs. None also if it gives no path.
    pub async fn pkey_of_path(&self, config: &Config, from: Lid, to: Lid) -> Option<PKey> {
        // Paths have the same record on both kinds of fabric.
        super::ib::trace::pkey_of_path(self, config, from, to).await
    }
}
