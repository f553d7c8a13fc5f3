//! What the kernel says of one port, kept up to date cheaply.
//!
//! Describing a device reads over a hundred files, and each can be a command to its firmware. That is too slow for the
//! engine's thread, so it is done again only when one of the few values that the engine uses has changed.

use std::time::{Duration, Instant};

use super::library::{Library, read_sysfs};
use crate::types::adapter::{AdapterPort, DevicePort};
use crate::wire::field::parse_number;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub struct PortCache {
    library: &'static Library,
    at: DevicePort,
    port: AdapterPort,
    checked: Instant,
}

impl PortCache {
    /// Gives nothing if the port does not exist.
    pub fn read(library: &'static Library, at: &DevicePort) -> Option<Self> {
        let port = library.adapter(at.device.raw())?.port(at.port)?.clone();
        Some(Self { library, at: at.clone(), port, checked: Instant::now() })
    }

    /// The LIDs, the SM's service level and the management P_Key are fresh. The rest may be old.
    pub fn current(&mut self) -> &AdapterPort {
        if self.checked.elapsed() > CHECK_INTERVAL {
            self.checked = Instant::now();
            if self.has_changed()
                && let Some(fresh) = Self::read(self.library, &self.at)
            {
                *self = fresh;
            }
        }
        &self.port
    }

    fn has_changed(&self) -> bool {
        let DevicePort { device, port: number } = &self.at;
        let port = &self.port;
        let Some(index) = port.management_pkey_index() else { return true };
        let holds = |file: &str, value: u64| {
            let text = read_sysfs(&format!("/sys/class/infiniband/{}/ports/{number}/{file}", device.raw()));
            text.is_ok_and(|text| parse_number(&text) == Some(value))
        };
        !(holds("lid", port.lid.0.into())
            && holds("sm_lid", port.sm_lid.0.into())
            && holds("sm_sl", port.sm_sl.into())
            && holds(&format!("pkeys/{index}"), port.pkeys[usize::from(index)].0.into()))
    }
}
