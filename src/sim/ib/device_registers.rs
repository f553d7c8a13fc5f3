//! Picks the answer for a register, and gives those that are about a whole device.

use super::request::{Served, ensure};
use super::vendor_class::padded;
use crate::sim::phy::{Chip, FANS, SUPPLIES, whole};
use crate::sim::world::{Node, PortIx, World};
use crate::wire::ib::registers::{Fore, Mfcr, Mfsm, Msgi, Msps, Mtmp, SupplyStatus};
use crate::wire::ib::vendor_class::{GeneralInfo, UNSUPPORTED_REGISTER};
use crate::wire::{Attribute, Layout};

/// It starts as GeneralInfo does.
const MGIR: u16 = 0x9020;
const CHIP_WARNING_CELSIUS: f64 = 105.0;
/// How far the peak lies above the present temperature.
const PEAK_CELSIUS_ABOVE: f64 = 6.5;

impl World {
    /// `register` holds the request's index, and is overwritten with the answer.
    pub(super) fn read_register(&mut self, arrival: PortIx, id: u16, register: &mut [u8]) -> Served {
        let node = self.node_of(arrival);
        if node.quirks.firmware.lacks.contains(&id) {
            return Err(UNSUPPORTED_REGISTER);
        }
        match id {
            MGIR => GeneralInfo { has_registers: false, ..self.general_info(arrival) }.encode(register),
            Msgi::ID => label(node).encode(register),
            Mtmp::ID => {
                ensure(Mtmp::decode(register).unwrap_or_default().sensor == 0)?;
                temperature(node).encode(register);
            }
            Mfcr::ID | Mfsm::ID | Fore::ID | Msps::ID if !node.is_switch() => return Err(UNSUPPORTED_REGISTER),
            Mfcr::ID => Mfcr { tachometers: (1..=FANS).map(|fan| 1 << fan).sum() }.encode(register),
            Mfsm::ID => {
                let tachometer = Mfsm::decode(register).unwrap_or_default().tachometer;
                ensure((1..=FANS).contains(&tachometer))?;
                Mfsm { tachometer, rpm: whole(node.fan_rpm(tachometer)) }.encode(register);
            }
            Fore::ID => Fore { too_slow: node.quirks.hardware.stopped_fans, too_fast: 0 }.encode(register),
            Msps::ID => Msps { supplies: [1, SUPPLIES].map(|number| supply(node, number)) }.encode(register),
            _ => return self.read_port_register(arrival, id, register),
        }
        Ok(())
    }
}

fn label(node: &Node) -> Msgi {
    let chip = Chip::of(node).map_or("device", |chip| chip.name);
    Msgi {
        serial: padded(&node.serial(), 0),
        part: padded(&format!("SIM-{}", chip.to_uppercase()), 0),
        product: padded(&format!("Simulated {chip}"), 0),
    }
}

fn temperature(node: &Node) -> Mtmp {
    let eighths = |celsius: f64| whole(celsius * 8.0);
    Mtmp {
        sensor: 0,
        temperature: eighths(node.celsius()),
        peak: eighths(node.celsius() + PEAK_CELSIUS_ABOVE),
        warning: eighths(CHIP_WARNING_CELSIUS),
    }
}

fn supply(node: &Node, number: u8) -> SupplyStatus {
    let watts = node.supply_watts(number);
    SupplyStatus {
        presence: SupplyStatus::PRESENT,
        output: if watts.is_some() { SupplyStatus::OUTPUT_GOOD } else { 0 },
        watts: watts.map_or(0, whole),
    }
}
