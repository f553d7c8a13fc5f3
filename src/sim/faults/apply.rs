//! What each fault does, and how that is told.

use std::time::Duration;

use humantime::format_duration;

use super::quirk::Quirk;
use crate::formats::scenario::{Counter, Fault, Step, TRAINING_TIME};
use crate::sim::error::SimError;
use crate::sim::world::{CableIx, Event, Flapping, HardwareFaults, NodeIx, RateLimit, World};
use crate::types::{Guid, PortId, PortState, Rate, Speed, Width};

/// A new cable holds no port back.
const ANY_RATE: Rate = Rate { width: Width::X12, speed: Speed::Xdr };

impl World {
    /// Says what was done.
    pub fn take(&mut self, step: &Step) -> Result<String, SimError> {
        match step {
            Step::Fault(fault) => self.apply(fault),
            Step::Traffic(traffic) => self.start_traffic(traffic),
            Step::StopTraffic => {
                self.stop_all_traffic();
                Ok("all traffic stopped".into())
            }
        }
    }

    /// Says what was done.
    pub fn apply(&mut self, fault: &Fault) -> Result<String, SimError> {
        fault.check().map_err(SimError::invalid)?;
        fault.check_kind(self.kind).map_err(SimError::invalid)?;
        self.check_hardware(fault)?;
        match *fault {
            Fault::Pull { port } => self.on_cable(port, Self::pull),
            Fault::Plug { port } => self.on_cable(port, Self::plug),
            Fault::Connect { port, peer } => {
                let cable = self.connect([self.find_port(port)?, self.find_port(peer)?], ANY_RATE)?;
                self.retrain(cable, TRAINING_TIME);
                self.on_cable(port, Self::plug)
            }
            Fault::Flap { port, every, down_for, times } => {
                let flapping = Flapping { every, down_for, drops_left: times };
                self.on_cable(port, |world, cable| world.start_flapping(cable, flapping))
            }
            Fault::Degrade { port, width, speed, until_reset } => {
                self.on_cable(port, |world, cable| world.degrade(cable, RateLimit { width, speed, until_reset }))
            }
            Fault::BitErrors { port, rate } => {
                let receiver = self.find_port(port)?;
                self.on_cable(port, |world, cable| {
                    let side = world.cables[cable].side(receiver);
                    world.settle_cable(cable);
                    world.cables[cable].faults_mut().bit_errors[side] = rate;
                    world.spread_bit_errors(cable);
                    format!("has a bit-error rate of {rate:e} towards {}", world.label(receiver))
                })
            }
            Fault::Decay { port, from, rate, over } => {
                let receiver = self.find_port(port)?;
                self.on_cable(port, |world, cable| world.decay(cable, receiver, from, rate, over))
            }
            Fault::Dim { port, lane, decibels } => {
                let receiver = self.find_port(port)?;
                self.on_cable(port, |world, cable| world.dim(cable, receiver, lane, decibels))
            }
            Fault::Overheat { port, celsius } => {
                let end = self.find_port(port)?;
                self.on_cable(port, |world, cable| world.overheat(cable, end, celsius))
            }
            Fault::ReplaceCable { port } => self.on_cable(port, Self::replace_cable),
            Fault::LinkQuality { port, quality } => {
                let receiver = self.find_port(port)?;
                self.on_cable(port, |world, cable| {
                    let side = world.cables[cable].side(receiver);
                    world.cables[cable].faults_mut().quality[side] = Some(quality);
                    format!("has a link quality of {quality} at {}", world.label(receiver))
                })
            }
            Fault::Loss { port, chance, burst } => self.on_cable(port, |world, cable| {
                let faults = world.cables[cable].faults_mut();
                faults.loss = chance;
                faults.burst = burst;
                faults.burst_left = 0;
                format!("loses packets, {burst} at a time, with a chance of {chance}")
            }),
            Fault::Delay { port, by } => self.on_cable(port, |world, cable| {
                world.cables[cable].faults_mut().delay = by;
                format!("delays packets by {}", format_duration(by))
            }),
            Fault::Repair { port } => self.on_cable(port, Self::repair),

            Fault::PowerOff { node } => self.on_node(node, |world, node| world.power(node, false)),
            Fault::PowerOn { node } => self.on_node(node, |world, node| world.power(node, true)),
            Fault::Silence { node } => self.on_node(node, |world, node| {
                world.nodes[node].quirks.silent = true;
                "answers nothing".into()
            }),
            Fault::HotChip { node, celsius } => self.on_node(node, |world, node| world.heat_chip(node, celsius)),
            Fault::StopFan { node, fan } => self.on_node(node, |world, node| world.stop_fan(node, fan)),
            Fault::FailSupply { node, supply } => self.on_node(node, |world, node| world.fail_supply(node, supply)),
            Fault::Firmware { node, version } => self.on_node(node, |world, node| world.load_firmware(node, version)),
            Fault::DuplicateGuid { node, of } => {
                let original = self.find_node(of)?;
                self.on_node(node, |world, node| {
                    world.set_duplicate(node, Some(original));
                    format!("shows the GUID of {}", world.nodes[original].label())
                })
            }
            Fault::Restore { node } => self.on_node(node, |world, node| {
                world.nodes[node].quirks.silent = false;
                world.nodes[node].quirks.answer_delay = Duration::ZERO;
                world.nodes[node].quirks.hardware = HardwareFaults::default();
                world.set_duplicate(node, None);
                "answers as itself".into()
            }),
            Fault::Rename { node, ref name } => self.on_node(node, |world, node| {
                world.nodes[node].description = name.clone();
                world.raise_renamed(world.usual_port(node));
                format!("renamed to {name}")
            }),
            Fault::SlowAgents { node, by } => {
                self.give(node, Quirk::Slow(by), format!("answers {} late", format_duration(by)))
            }
            Fault::AdaptiveRouting { node, enabled } => {
                self.give(node, Quirk::AdaptiveRouting(enabled), format!("has adaptive routing {}", on_or_off(enabled)))
            }
            Fault::VirtualPorts { node, enabled } => {
                self.give(node, Quirk::VirtualPorts(enabled), format!("has virtual ports {}", on_or_off(enabled)))
            }
            Fault::Planes { node, count } => {
                self.give(node, Quirk::Planes(count), format!("has a plane count of {count}"))
            }

            Fault::SetCounter { port, counter, value } => {
                let port = self.find_port(port)?;
                self.ports[port].counters.settle(self.now);
                // The world counts data in words, and Omni-Path in flits of two.
                let is_in_flits = self.is_omni_path() && matches!(counter, Counter::XmitData | Counter::RcvData);
                self.ports[port].counters.set(counter, if is_in_flits { value.saturating_mul(2) } else { value });
                Ok(format!("{counter} of {} set to {value}", self.label(port)))
            }
            Fault::Trap { port, number } => {
                let port = self.find_port(port)?;
                self.raise(port, number);
                Ok(format!("{} sends trap {}", self.label(port), number.0))
            }
        }
    }

    /// Acts on the cable at a port. The message names the cable, then what `act` says.
    fn on_cable(&mut self, at: PortId, act: impl FnOnce(&mut Self, CableIx) -> String) -> Result<String, SimError> {
        let near = self.find_port(at)?;
        let cable = self.find_cable(at)?;
        let far = self.cables[cable].other_end(near);
        let done = act(self, cable);
        Ok(format!("cable from {} to {} {done}", self.label(near), self.label(far)))
    }

    /// Acts on a node. The message names the node as it was called before, then what `act` says.
    fn on_node(&mut self, guid: Guid, act: impl FnOnce(&mut Self, NodeIx) -> String) -> Result<String, SimError> {
        let node = self.find_node(guid)?;
        let name = self.nodes[node].label();
        Ok(format!("{name} {}", act(self, node)))
    }

    fn give(&mut self, node: Guid, quirk: Quirk, done: String) -> Result<String, SimError> {
        self.set_quirk(node, quirk)?;
        self.on_node(node, |_, _| done)
    }

    fn pull(&mut self, cable: CableIx) -> String {
        self.cables[cable].plugged = false;
        self.link_down(cable);
        "pulled".into()
    }

    fn plug(&mut self, cable: CableIx) -> String {
        if !self.cables[cable].plugged {
            self.cables[cable].plugged = true;
            self.retrain(cable, TRAINING_TIME);
        }
        "plugged in".into()
    }

    fn start_flapping(&mut self, index: CableIx, flapping: Flapping) -> String {
        let cable = &mut self.cables[index];
        cable.faults_mut().flapping = Some(flapping);
        cable.flap_series += 1;
        let series = cable.flap_series;
        self.schedule(Duration::ZERO, Event::Flap { cable: index, series });
        format!("flaps every {}", format_duration(flapping.every))
    }

    /// A link that no SM has brought up yet is taken to have trained that way, and does not bounce. An
    /// Omni-Path link that loses lanes stays up in any case.
    fn degrade(&mut self, cable: CableIx, limit: RateLimit) -> String {
        let only_drops_lanes = self.is_omni_path() && limit.speed.is_none();
        if self.is_in_use(cable) && !only_drops_lanes {
            self.retrain(cable, TRAINING_TIME);
        }
        self.cables[cable].faults_mut().limit = limit;
        if only_drops_lanes {
            self.drop_lanes(cable);
        } else if self.cables[cable].rate.is_some() {
            self.link_up(cable);
        }
        let mut words = Vec::new();
        words.extend(limit.width.map(|width| width.to_string()));
        words.extend(limit.speed.map(|speed| speed.to_string()));
        if limit.until_reset {
            words.push("until it is reset".into());
        }
        format!("limited to {}", words.join(" "))
    }

    fn repair(&mut self, cable: CableIx) -> String {
        self.settle_cable(cable);
        let faults = self.cables[cable].faults.take().unwrap_or_default();
        if faults.limit != RateLimit::default() {
            self.retrain(cable, TRAINING_TIME);
        }
        self.spread_bit_errors(cable);
        "repaired".into()
    }

    pub fn power(&mut self, node: NodeIx, on: bool) -> String {
        if self.nodes[node].powered != on {
            self.nodes[node].powered = on;
            for cable in self.cables_of(node) {
                self.retrain(cable, TRAINING_TIME);
            }
            self.boot(node);
            self.restart_firmware(node);
        }
        format!("powered {}", on_or_off(on))
    }

    /// A device gets another GUID only by restarting, so links that are in use bounce.
    fn set_duplicate(&mut self, node: NodeIx, original: Option<NodeIx>) {
        if self.nodes[node].duplicates == original {
            return;
        }
        self.nodes[node].duplicates = original;
        for cable in self.cables_of(node) {
            if self.is_in_use(cable) {
                self.retrain(cable, TRAINING_TIME);
            }
        }
    }

    fn cables_of(&self, node: NodeIx) -> Vec<CableIx> {
        self.nodes[node].ports().filter_map(|port| self.ports[port].cable).collect()
    }

    /// Whether an SM has begun to bring the link up.
    pub fn is_in_use(&self, cable: CableIx) -> bool {
        self.cables[cable].ends.iter().any(|&end| self.ports[end].info.state > PortState::INIT)
    }
}

fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}
