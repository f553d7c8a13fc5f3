//! What the console can offer to do to a port or node, given the state it is in.

use std::time::Duration;

use crate::formats::scenario::{Counter, Fault, Offer, Pattern, Step, Traffic};
use crate::sim::error::SimError;
use crate::sim::world::{CableIx, HardwareFaults, Node, PortIx, World};
use crate::types::{Guid, PortId, PortNumber, Speed, Width};

#[derive(Default)]
struct Offers(Vec<Offer>);

impl Offers {
    fn step(&mut self, label: impl Into<String>, step: Step) {
        self.0.push(Offer { label: label.into(), step });
    }

    fn fault(&mut self, label: impl Into<String>, fault: Fault) {
        self.step(label, Step::Fault(fault));
    }
}

impl World {
    pub fn offers(&self, guid: Guid, port: Option<PortNumber>) -> Result<Vec<Offer>, SimError> {
        let node = self.find_node(guid)?;
        let port = match port {
            Some(port) => self.find_port(PortId { guid, port })?,
            None => self.usual_port(node),
        };
        let mut offers = Offers::default();
        self.offer_cable_faults(port, &mut offers);
        self.offer_node_faults(&self.nodes[node], &mut offers);
        self.offer_traffic(&self.nodes[node], &mut offers);
        Ok(offers.0)
    }

    pub fn repairs(&self) -> Vec<Offer> {
        let mut offers = Offers::default();
        for cable in self.cables.indices() {
            self.offer_cable_repairs(cable, &mut offers);
        }
        for node in self.nodes.iter() {
            offer_node_repair(node, &mut offers);
        }
        if self.has_traffic() {
            offers.step("Stop all traffic", Step::StopTraffic);
        }
        offers.0
    }

    fn offer_cable_repairs(&self, index: CableIx, offers: &mut Offers) {
        let cable = &self.cables[index];
        let [near, far] = cable.ends;
        let has_been_replaced = self.ports[near].cable != Some(index);
        if has_been_replaced {
            return;
        }
        let port = self.port_id(near);
        let name = || format!("the cable from {} to {}", self.label(near), self.label(far));
        if !cable.plugged {
            offers.fault(format!("Plug in {}", name()), Fault::Plug { port });
        }
        let faults = cable.fault_names();
        if !faults.is_empty() {
            offers.fault(format!("Repair {} ({})", name(), faults.join(", ")), Fault::Repair { port });
        }
    }

    fn offer_cable_faults(&self, index: PortIx, offers: &mut Offers) {
        let Some(cable) = self.ports[index].cable else { return };
        let cable = &self.cables[cable];
        let port = self.port_id(index);
        if !cable.plugged {
            offers.fault("Plug the cable back in", Fault::Plug { port });
            return;
        }
        if !cable.fault_names().is_empty() {
            offers.fault("Repair the cable", Fault::Repair { port });
        }
        offers.fault("Pull the cable", Fault::Pull { port });
        let flap = Fault::Flap { port, every: Duration::from_secs(10), down_for: Duration::from_secs(2), times: None };
        offers.fault("Make the link flap every 10 s", flap);
        if cable.rated.width > Width::X1 {
            let narrow = |until_reset| Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset };
            offers.fault("Narrow the link to 1x until it is reset", narrow(true));
            offers.fault("Narrow the link to 1x for good", narrow(false));
        }
        let current = cable.rate.unwrap_or(cable.rated).speed;
        // Not every make can do FDR10.
        if let Some(speed) = Speed::ALL
            .into_iter()
            .rfind(|&speed| speed < current && speed.kind() == current.kind() && speed != Speed::Fdr10)
        {
            let slow = Fault::Degrade { port, width: None, speed: Some(speed), until_reset: false };
            offers.fault(format!("Slow the link to {speed}"), slow);
        }
        offers.fault("Damage 1 received bit in 10^10", Fault::BitErrors { port, rate: 1e-10 });
        offers.fault("Lose packets in bursts of 8", Fault::Loss { port, chance: 0.02, burst: 8 });
        offers.fault("Delay packets by 50 ms", Fault::Delay { port, by: Duration::from_millis(50) });
        if self.is_omni_path() {
            offers.fault("Lower the link quality to 2", Fault::LinkQuality { port, quality: 2 });
            let errors = Fault::SetCounter { port, counter: Counter::UncorrectableErrors, value: 20 };
            offers.fault("Set UncorrectableErrors to 20", errors);
            return;
        }
        let saturate = Fault::SetCounter { port, counter: Counter::SymbolErrors, value: u16::MAX.into() };
        offers.fault("Set SymbolErrorCounter to 65,535", saturate);
        let decay = Fault::Decay { port, from: None, rate: 5e-5, over: Duration::from_secs(120) };
        offers.fault("Let the signal decay over 2 min, hidden by FEC", decay);
        if self.module(index).is_some_and(|module| module.sensors.is_some()) {
            offers.fault("Dim one lane by 9 dB", Fault::Dim { port, lane: Some(1), decibels: 9.0 });
            offers.fault("Heat the module to 83 °C", Fault::Overheat { port, celsius: 83.0 });
        }
        offers.fault("Replace the cable", Fault::ReplaceCable { port });
    }

    fn offer_node_faults(&self, node: &Node, offers: &mut Offers) {
        offer_node_repair(node, offers);
        // Without its own node, the console could not select anything to mend.
        if !node.powered || node.guid == self.node_of(self.origin).guid {
            return;
        }
        let name = node.label();
        offers.fault(format!("Power off {name}"), Fault::PowerOff { node: node.guid });
        if !node.quirks.silent {
            offers.fault(format!("Silence the agents of {name}"), Fault::Silence { node: node.guid });
        }
        if node.is_switch() && !self.is_omni_path() {
            offers.fault(format!("Stop a fan of {name}"), Fault::StopFan { node: node.guid, fan: 3 });
            offers.fault(format!("Fail a power supply of {name}"), Fault::FailSupply { node: node.guid, supply: 2 });
        }
        let is_alike = |other: &&Node| other.guid != node.guid && other.info.node_type == node.info.node_type;
        if node.duplicates.is_none()
            && let Some(other) = self.nodes.iter().rfind(is_alike)
        {
            let label = format!("Give {name} the GUID of {}", other.label());
            offers.fault(label, Fault::DuplicateGuid { node: node.guid, of: other.guid });
        }
    }

    fn offer_traffic(&self, node: &Node, offers: &mut Offers) {
        if self.has_traffic() {
            offers.step("Stop all traffic", Step::StopTraffic);
        }
        let mut offer = |label: &str, traffic: Traffic| {
            let traffic = Traffic { vary: 0.2, ..traffic };
            if self.check_traffic(&traffic).is_ok() {
                offers.step(label, Step::Traffic(traffic));
            }
        };
        offer("Start uniform traffic", Traffic::new(Pattern::Uniform, 0.3));
        offer("Start permutation traffic", Traffic::new(Pattern::Permutation, 0.6));
        offer("Start an all-reduce ring", Traffic::new(Pattern::Ring, 0.8));
        let incast = Traffic { to: Some(node.guid), ..Traffic::new(Pattern::Incast, 0.2) };
        offer(&format!("Have every host send to {}", node.label()), incast);
    }
}

fn offer_node_repair(node: &Node, offers: &mut Offers) {
    let misbehaves = node.quirks.silent || !node.quirks.answer_delay.is_zero() || node.duplicates.is_some();
    if !node.powered {
        offers.fault(format!("Power on {}", node.label()), Fault::PowerOn { node: node.guid });
    } else if misbehaves {
        offers.fault(format!("Let {} answer as itself again", node.label()), Fault::Restore { node: node.guid });
    } else if node.quirks.hardware != HardwareFaults::default() {
        offers.fault(format!("Repair the hardware of {}", node.label()), Fault::Restore { node: node.guid });
    }
}
