//! The hardware of each simulated device.

use std::time::Duration;

use super::fixed_share;
use super::receiver::TIME_BEFORE_START;
use crate::sim::world::{Node, NodeIx, Receiver, World};

/// A switch has this many of each.
pub const FANS: u8 = 6;
pub const SUPPLIES: u8 = 2;

/// One of NVIDIA's chips whose firmware offers registers in band.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chip {
    pub device_id: u16,
    /// What configuration space calls it (`tools_dev_types.c` in mstflint).
    pub hardware_id: u32,
    pub name: &'static str,
    pub firmware: [u32; 3],
}

impl Chip {
    pub const QUANTUM: Self =
        Self { device_id: 0xd2f0, hardware_id: 0x24d, name: "Quantum", firmware: [27, 2012, 1010] };
    pub const QUANTUM_2: Self =
        Self { device_id: 0xd2f2, hardware_id: 0x257, name: "Quantum-2", firmware: [31, 2012, 1068] };
    const ALL: [Self; 7] = [
        Self::QUANTUM,
        Self::QUANTUM_2,
        Self { device_id: 0xd2f4, hardware_id: 0x25b, name: "Quantum-3", firmware: [35, 2014, 2012] },
        Self { device_id: 0x1017, hardware_id: 0x20d, name: "ConnectX-5", firmware: [16, 35, 3006] },
        Self { device_id: 0x101b, hardware_id: 0x20f, name: "ConnectX-6", firmware: [20, 39, 2048] },
        Self { device_id: 0x1021, hardware_id: 0x218, name: "ConnectX-7", firmware: [28, 39, 3004] },
        Self { device_id: 0x1023, hardware_id: 0x21e, name: "ConnectX-8", firmware: [40, 44, 1036] },
    ];

    /// None for an older chip, or that of another vendor.
    pub fn of(node: &Node) -> Option<Self> {
        Self::ALL.into_iter().find(|chip| node.info.is_nvidia() && chip.device_id == node.info.device_id)
    }
}

impl Node {
    pub fn firmware_version(&self) -> [u32; 3] {
        self.quirks.hardware.firmware.or(Chip::of(self).map(|chip| chip.firmware)).unwrap_or([2, 42, 5000])
    }

    pub fn psid(&self) -> String {
        format!("SIM_{:09}", self.info.device_id)
    }

    pub fn serial(&self) -> String {
        format!("SIMD{:010X}", self.guid.0 & 0xff_ffff_ffff)
    }

    pub fn celsius(&self) -> f64 {
        self.quirks.hardware.celsius.unwrap_or(48.0 + 14.0 * fixed_share(self.guid.0, 1))
    }

    /// Fans count from 1.
    pub fn fan_rpm(&self, fan: u8) -> f64 {
        let is_stopped = self.quirks.hardware.stopped_fans & (1 << fan) != 0;
        if is_stopped { 0.0 } else { 6000.0 + 2000.0 * fixed_share(self.guid.0, 10 + u64::from(fan)) }
    }

    /// Supplies count from 1. None if it has failed.
    pub fn supply_watts(&self, supply: u8) -> Option<f64> {
        let has_failed = self.quirks.hardware.failed_supplies & (1 << supply) != 0;
        (!has_failed).then(|| 200.0 + 60.0 * fixed_share(self.guid.0, 30 + u64::from(supply)))
    }
}

impl World {
    /// A device that is switched on or off forgets its counts.
    pub fn restart_firmware(&mut self, node: NodeIx) {
        self.nodes[node].quirks.firmware.started = Some(self.now);
        for port in self.nodes[node].ports() {
            self.phy.receivers.insert(port, Receiver { added_until: Some(self.now), ..Receiver::default() });
        }
    }

    pub fn uptime(&self, node: &Node) -> Duration {
        node.quirks.firmware.started.map_or(TIME_BEFORE_START + self.now, |started| self.now.saturating_sub(started))
    }
}
