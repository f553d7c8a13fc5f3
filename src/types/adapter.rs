//! The RDMA devices of this host, as the kernel describes them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ids::{Gid, Guid, Lid, PKey, PortNumber};
use super::name::Name;
use super::states::{NodeType, PhysicalState, PortState};

/// `IB_PORT_SM_DISABLED`: the capability by which a driver says that a port has no QP0.
const IS_SM_DISABLED: u32 = 1 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapter {
    pub name: Name,
    pub node_type: NodeType,
    pub model: Name,
    pub firmware: Name,
    pub node_guid: Guid,
    pub ports: Vec<AdapterPort>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdapterPort {
    pub number: PortNumber,
    pub link_layer: LinkLayer,
    pub state: PortState,
    pub physical_state: PhysicalState,
    /// The nominal rate, in whole Gb/s. It means nothing while the port is down.
    pub gigabits: u32,
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    pub capability_mask: u32,
    /// The whole table, empty slots included.
    pub pkeys: Vec<PKey>,
    /// The entries in use, each with its index.
    pub gids: Vec<(u16, Gid)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkLayer {
    #[default]
    InfiniBand,
    Ethernet,
}

impl fmt::Display for LinkLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::Ethernet => "Ethernet",
        })
    }
}

impl Adapter {
    pub fn port(&self, number: PortNumber) -> Option<&AdapterPort> {
        self.ports.iter().find(|port| port.number == number)
    }
}

impl AdapterPort {
    /// Where the management P_Key is, with full membership if the port has that.
    pub fn management_pkey_index(&self) -> Option<u16> {
        let find = |full| self.pkeys.iter().position(|key| *key == PKey::DEFAULT.with_membership(full));
        u16::try_from(find(true).or_else(|| find(false))?).ok()
    }

    /// Whether the port claims a QP0. A virtual function may claim one that does not work.
    pub fn claims_qp0(&self) -> bool {
        self.link_layer == LinkLayer::InfiniBand && self.capability_mask & IS_SM_DISABLED == 0
    }
}

/// A port of this host, written `NAME:PORT`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DevicePort {
    pub device: Name,
    pub port: PortNumber,
}

impl fmt::Display for DevicePort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.device, self.port))
    }
}

/// The state of the queue in which a port's MADs wait for the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiveStats {
    pub dropped: u64,
    pub queued: usize,
    pub largest_batch: usize,
    pub pool_size: usize,
}
