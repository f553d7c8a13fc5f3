//! The RDMA devices of this host, as the kernel describes them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::OpenError;
use super::library::{Library, read_sysfs};
use crate::types::{Gid, Guid, Lid, Name, NodeType, PKey, PhysicalState, PortNumber, PortState};
use crate::wire::ib::port_info::capability;

/// The longest GID table of any driver.
const MAX_GIDS: u16 = 1024;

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
        f.pad(if *self == Self::InfiniBand { "InfiniBand" } else { "Ethernet" })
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
        find(true).or_else(|| find(false)).map(|index| index as u16)
    }

    /// Whether the port claims a QP0. A virtual function may claim one that does not work.
    pub fn claims_qp0(&self) -> bool {
        self.link_layer == LinkLayer::InfiniBand && self.capability_mask & capability::SM_DISABLED == 0
    }
}

/// Every device, in order of name, with its GID tables.
pub fn adapters() -> Result<Vec<Adapter>, OpenError> {
    let mut adapters = Library::get()?.adapters();
    for Adapter { name, ports, .. } in &mut adapters {
        for port in ports {
            port.gids = gids(name.raw(), port.number);
        }
    }
    Ok(adapters)
}

fn gids(device: &str, port: PortNumber) -> Vec<(u16, Gid)> {
    (0..MAX_GIDS)
        .map(|index| (index, read_sysfs(&format!("/sys/class/infiniband/{device}/ports/{port}/gids/{index}"))))
        .take_while(|(_, text)| !text.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound))
        .filter_map(|(index, text)| Some((index, text.ok()?.parse::<Gid>().ok()?)))
        // An empty slot of an InfiniBand port keeps the subnet prefix.
        .filter(|(_, gid)| gid.guid() != Guid(0))
        .collect()
}
