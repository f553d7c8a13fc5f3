//! What has passed the port, for `fabtop stats`.

use super::kinds::Driver;
use crate::engine::runtime::meter::PacketStats;

impl Driver {
    pub fn packet_stats(&self) -> PacketStats {
        match self {
            Self::InfiniBand(driver) => driver.packet_stats(),
        }
    }
}
