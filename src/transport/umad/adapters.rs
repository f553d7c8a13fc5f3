//! Lists the RDMA devices of this host.

use std::io::ErrorKind;

use super::error::OpenError;
use super::library::{Library, read_sysfs};
use crate::types::adapter::Adapter;
use crate::types::{Gid, Guid, PortNumber};

/// The longest GID table of any driver.
const MAX_GIDS: u16 = 1024;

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
    let mut gids = Vec::new();
    for index in 0..MAX_GIDS {
        match read_sysfs(&format!("/sys/class/infiniband/{device}/ports/{port}/gids/{index}")) {
            Err(error) if error.kind() == ErrorKind::NotFound => break,
            // Some drivers refuse to show an empty slot.
            Err(_) => {}
            Ok(text) => {
                // An empty slot of an InfiniBand port keeps the subnet prefix.
                if let Ok(gid) = text.parse::<Gid>()
                    && gid.guid() != Guid(0)
                {
                    gids.push((index, gid));
                }
            }
        }
    }
    gids
}
