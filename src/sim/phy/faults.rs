//! Faults of the physical layer. Each says what it has done, to follow the name of its cable or node.

use std::time::Duration;

use humantime::format_duration;

use super::device::{FANS, SUPPLIES};
use crate::formats::scenario::{Fault, TRAINING_TIME};
use crate::sim::error::SimError;
use crate::sim::world::{CableIx, Decay, EndFaults, NodeIx, PortIx, World};
use crate::types::{Guid, Rate};

/// Where a decay starts on a link that has no raw errors at all.
const LEAST_RAW_BER: f64 = 1e-18;
/// Above the number of any cable in a topology.
const NEW_CABLE_SERIALS: u32 = 50_000_000;

impl World {
    pub fn decay(&mut self, cable: CableIx, receiver: PortIx, from: Option<f64>, to: f64, over: Duration) -> String {
        let present = self.raw_ber(receiver, self.cables[cable].rated, self.now.as_secs_f64());
        let from = from.unwrap_or(present).max(LEAST_RAW_BER);
        let start = self.now;
        self.faults_at(cable, receiver).decay = Some(Decay { from, to, start, over });
        self.spread_bit_errors(cable);
        let time = if over.is_zero() { String::new() } else { format!(" in {}", format_duration(over)) };
        format!("decays to a raw bit error rate of {to:e} towards {}{time}", self.label(receiver))
    }

    /// Without a lane, all of them.
    pub fn dim(&mut self, cable: CableIx, receiver: PortIx, lane: Option<u8>, decibels: f64) -> String {
        for (number, loss) in (0..).zip(&mut self.faults_at(cable, receiver).loss_db) {
            if lane.is_none_or(|lane| lane == number) {
                *loss = decibels;
            }
        }
        format!("loses {decibels} dB of light towards {}", self.label(receiver))
    }

    pub fn overheat(&mut self, cable: CableIx, end: PortIx, celsius: f64) -> String {
        self.faults_at(cable, end).celsius = Some(celsius);
        format!("is at {celsius} °C in {}", self.label(end))
    }

    /// Puts in a sound cable with another serial number, or new transceivers.
    pub fn replace_cable(&mut self, cable: CableIx) -> String {
        self.cables[cable].plugged = false;
        self.link_down(cable);
        self.cables[cable].faults = None;
        self.cables[cable].plugged = true;
        let serial = NEW_CABLE_SERIALS + self.next_serial() % NEW_CABLE_SERIALS;
        self.phy.cable_serials.insert(cable, serial);
        for end in self.cables[cable].ends {
            let cage = self.ports_of_cage(end)[0];
            *self.phy.replaced_transceivers.entry(cage).or_default() += 1;
        }
        self.retrain(cable, TRAINING_TIME);
        "replaced".into()
    }

    pub fn stop_fan(&mut self, node: NodeIx, fan: u8) -> String {
        self.nodes[node].quirks.hardware.stopped_fans |= 1 << fan;
        format!("has fan {fan} stopped")
    }

    pub fn fail_supply(&mut self, node: NodeIx, supply: u8) -> String {
        self.nodes[node].quirks.hardware.failed_supplies |= 1 << supply;
        format!("has lost power supply {supply}")
    }

    pub fn heat_chip(&mut self, node: NodeIx, celsius: f64) -> String {
        self.nodes[node].quirks.hardware.celsius = Some(celsius);
        format!("is at {celsius} °C")
    }

    pub fn load_firmware(&mut self, node: NodeIx, version: [u32; 3]) -> String {
        self.nodes[node].quirks.hardware.firmware = Some(version);
        format!("runs firmware {}", version.map(|part| part.to_string()).join("."))
    }

    /// Lays a cable. If one of the ports had a cable that is pulled, it is that one, moved.
    pub fn connect(&mut self, ends: [PortIx; 2], rated: Rate) -> Result<CableIx, SimError> {
        let moved = ends.into_iter().find_map(|end| self.ports[end].cable).map(|cable| self.cable_serial(cable));
        for end in ends {
            self.counts(end);
        }
        let cable = self.add_cable(ends, rated)?;
        self.phy.cable_serials.extend(moved.map(|serial| (cable, serial)));
        Ok(cable)
    }

    /// Refuses a fault of a part that is not there.
    pub fn check_hardware(&self, fault: &Fault) -> Result<(), SimError> {
        match *fault {
            Fault::Dim { port, .. } | Fault::Overheat { port, .. } => self.check_sensors(self.find_port(port)?),
            Fault::StopFan { node, fan } => self.check_part(node, "fan", fan, FANS),
            Fault::FailSupply { node, supply } => self.check_part(node, "supply", supply, SUPPLIES),
            _ => Ok(()),
        }
    }

    fn check_sensors(&self, port: PortIx) -> Result<(), SimError> {
        if self.module(port).is_some_and(|module| module.sensors.is_none()) {
            return Err(SimError::Invalid(format!("{} has a copper cable, which measures nothing", self.label(port))));
        }
        Ok(())
    }

    fn check_part(&self, node: Guid, part: &str, number: u8, count: u8) -> Result<(), SimError> {
        let node = &self.nodes[self.find_node(node)?];
        if !node.is_switch() {
            return Err(SimError::Invalid(format!("{} is not a switch", node.label())));
        }
        if !(1..=count).contains(&number) {
            return Err(SimError::Invalid(format!("{part} must be from 1 to {count}")));
        }
        Ok(())
    }

    fn faults_at(&mut self, cable: CableIx, end: PortIx) -> &mut EndFaults {
        self.settle_cable(cable);
        let side = self.cables[cable].side(end);
        &mut self.cables[cable].faults_mut().ends[side]
    }
}
