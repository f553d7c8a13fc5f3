//! What is plugged into each port. Below NDR an adapter has a copper cable, and switches are joined by active optical
//! ones. From NDR on each end has a transceiver, which on a Quantum-2 serves two ports.

use super::device::Chip;
use super::fixed_share;
use crate::sim::world::{CableIx, PortIx, World};
use crate::types::Speed;
use crate::types::link::phy::{CableKind, FormFactor};

pub struct ModuleState {
    pub kind: CableKind,
    pub form: FormFactor,
    pub part: &'static str,
    pub serial: String,
    pub metres: u8,
    /// None for copper.
    pub sensors: Option<Sensors>,
}

/// Lanes are the module's own.
pub struct Sensors {
    pub celsius: f64,
    pub volts: f64,
    pub received_microwatts: [f64; 8],
    pub sent_microwatts: [f64; 8],
    pub bias_milliamps: [f64; 8],
}

impl World {
    /// None for an empty cage.
    pub fn module(&self, port: PortIx) -> Option<ModuleState> {
        let index = self.ports[port].cable.filter(|&cable| self.cables[cable].plugged)?;
        let cable = &self.cables[index];
        let joins_switches = cable.ends.iter().all(|&end| self.node_of(end).is_switch());
        let serial = self.cable_serial(index);
        let length = |lengths: [u8; 3]| lengths[serial as usize % lengths.len()];

        if self.ports[port].top_rate.speed >= Speed::Ndr {
            let cage = self.ports_of_cage(port)[0];
            let replaced = self.phy.replaced_transceivers.get(&cage).copied().unwrap_or(0);
            return Some(ModuleState {
                kind: CableKind::TRANSCEIVER,
                form: FormFactor::OSFP,
                part: if self.node_of(port).is_switch() { "SIM-OSFP-2SR4" } else { "SIM-OSFP-SR4" },
                serial: format!("SIMT{replaced:02}{:06}", cage.position()),
                metres: 0,
                sensors: Some(self.sensors(port)),
            });
        }
        let (kind, part, metres) = if joins_switches {
            (CableKind::ACTIVE, "SIM-QSFP-AOC", length([10, 20, 30]))
        } else {
            (CableKind::COPPER, "SIM-QSFP-DAC", length([1, 2, 3]))
        };
        let sensors = joins_switches.then(|| self.sensors(port));
        Some(ModuleState { kind, form: FormFactor::QSFP28, part, serial: format!("SIMC{serial:08}"), metres, sensors })
    }

    /// The first of the module's lanes that belong to the port.
    pub fn first_module_lane(&self, port: PortIx) -> u8 {
        if self.ports_of_cage(port)[0] == port { 0 } else { 4 }
    }

    pub fn cable_serial(&self, cable: CableIx) -> u32 {
        self.phy.cable_serials.get(&cable).copied().unwrap_or(cable.0)
    }

    /// The ports whose lanes go through the same module.
    pub(super) fn ports_of_cage(&self, port: PortIx) -> Vec<PortIx> {
        let node = self.node_of(port);
        let number = self.ports[port].number;
        let has_twin_ports = Chip::of(node) == Some(Chip::QUANTUM_2) && self.ports[port].top_rate.speed >= Speed::Ndr;
        if !has_twin_ports || number == 0 {
            return vec![port];
        }
        let first = if number.is_multiple_of(2) { number - 1 } else { number };
        [first, first.saturating_add(1)].into_iter().filter_map(|number| node.port(number)).collect()
    }

    fn sensors(&self, port: PortIx) -> Sensors {
        let cage = self.ports_of_cage(port);
        let seed = cage[0].position() as u64;
        let heat = cage.iter().find_map(|&port| self.end_faults(port)?.celsius);
        let mut sensors = Sensors {
            celsius: heat.unwrap_or(42.0 + 16.0 * fixed_share(seed, 3)),
            volts: 3.25 + 0.1 * fixed_share(seed, 4),
            received_microwatts: [0.0; 8],
            sent_microwatts: [0.0; 8],
            bias_milliamps: [0.0; 8],
        };
        for (position, &port) in cage.iter().enumerate() {
            let seed = port.position() as u64;
            let loss_db = self.end_faults(port).map(|faults| faults.loss_db).unwrap_or_default();
            for (link_lane, loss_db) in (0..).zip(loss_db) {
                let lane = 4 * position + usize::from(link_lane);
                let share = |purpose: u8| fixed_share(seed, u64::from(10 * purpose + link_lane));
                sensors.sent_microwatts[lane] = microwatts(1.0 + 1.2 * share(1));
                sensors.bias_milliamps[lane] = 7.0 + 1.5 * share(2);
                if self.ports[port].peer.is_some() {
                    sensors.received_microwatts[lane] = microwatts(-0.8 + 1.5 * share(3) - loss_db);
                }
            }
        }
        sensors
    }
}

fn microwatts(dbm: f64) -> f64 {
    1000.0 * 10_f64.powf(dbm / 10.0)
}
