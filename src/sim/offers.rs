//! What the console can offer to do to a port or node, given the state it is in.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::model::{CableIx, Node, PortIx};
use super::traffic::is_host;
use super::world::World;
use super::{Counter, Fault, Pattern, SimError, Simulator, Step, Traffic};
use crate::types::{Guid, PortId, PortNumber, Speed, Width};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// A short command, such as `Pull the cable`.
    pub label: String,
    pub step: Step,
}

impl Offer {
    /// One for each counter whose name contains `part`, in any case.
    pub fn set_counter(port: PortId, part: &str, value: u64) -> Vec<Self> {
        let part = part.to_lowercase();
        let counters = Counter::ALL.iter().filter(|counter| counter.to_string().to_lowercase().contains(&part));
        let offer = |&counter| Self {
            label: format!("Set {counter} to {value}"),
            step: Step::Fault(Fault::SetCounter { port, counter, value }),
        };
        counters.map(offer).collect()
    }
}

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

impl Simulator {
    /// Faults of the port's cable, then of the node, then traffic. In each group, repairs come first.
    pub fn offers(&self, node: Guid, port: Option<PortNumber>) -> Result<Vec<Offer>, SimError> {
        self.with(|world| {
            let (mut offers, found) = (Offers::default(), &world.nodes[world.find_node(node)?]);
            let port = match port {
                Some(port) => world.find_port(PortId { guid: node, port })?,
                None => world.usual_port(found),
            };
            world.offer_cable_faults(port, &mut offers);
            world.offer_node_faults(found, &mut offers);
            world.offer_traffic(found, &mut offers);
            Ok(offers.0)
        })
    }

    /// The faults that are in force, each with the step that ends it.
    pub fn repairs(&self) -> Vec<Offer> {
        self.with(|world| {
            let mut offers = Offers::default();
            let in_place = |&index: &CableIx| world.ports[world.cables[index].ends[0]].cable == Some(index);
            for cable in (0..world.cables.len() as u32).map(CableIx).filter(in_place).map(|index| &world.cables[index])
            {
                let port = world.port_id(cable.ends[0]);
                let name =
                    || format!("the cable from {} to {}", world.label(cable.ends[0]), world.label(cable.ends[1]));
                if !cable.plugged {
                    offers.fault(format!("Plug in {}", name()), Fault::Plug { port });
                }
                if let Some(troubles) =
                    cable.trouble.as_ref().map(|trouble| trouble.list()).filter(|list| !list.is_empty())
                {
                    offers.fault(format!("Repair {} ({})", name(), troubles.join(", ")), Fault::Repair { port });
                }
            }
            world.nodes.iter().for_each(|node| offer_node_repair(node, &mut offers));
            if world.has_traffic() {
                offers.step("Stop all traffic", Step::StopTraffic);
            }
            offers.0
        })
    }
}

fn offer_node_repair(node: &Node, offers: &mut Offers) {
    if !node.powered {
        offers.fault(format!("Power on {}", node.label()), Fault::PowerOn { node: node.guid });
    } else if node.quirks.silent || !node.quirks.answer_delay.is_zero() || node.twin.is_some() {
        offers.fault(format!("Let {} answer as itself again", node.label()), Fault::Restore { node: node.guid });
    }
}

impl World {
    fn offer_cable_faults(&self, index: PortIx, offers: &mut Offers) {
        let Some(cable) = self.ports[index].cable.map(|cable| &self.cables[cable]) else { return };
        let port = self.port_id(index);
        if !cable.plugged {
            return offers.fault("Plug the cable back in", Fault::Plug { port });
        }
        if cable.trouble.as_ref().is_some_and(|trouble| !trouble.list().is_empty()) {
            offers.fault("Repair the cable", Fault::Repair { port });
        }
        offers.fault("Pull the cable", Fault::Pull { port });
        let (every, down_for) = (Duration::from_secs(10), Duration::from_secs(2));
        offers.fault("Make the link flap every 10 s", Fault::Flap { port, every, down_for, times: None });
        if cable.rated.width > Width::X1 {
            let narrow = |until_reset| Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset };
            offers.fault("Narrow the link to 1x until it is reset", narrow(true));
            offers.fault("Narrow the link to 1x for good", narrow(false));
        }
        let now = cable.rate.unwrap_or(cable.rated).speed;
        if let Some(speed) = Speed::ALL.into_iter().rfind(|&speed| speed < now && speed != Speed::Fdr10) {
            let fault = Fault::Degrade { port, width: None, speed: Some(speed), until_reset: false };
            offers.fault(format!("Slow the link to {speed}"), fault);
        }
        offers.fault("Damage 1 received bit in 10^10", Fault::BitErrors { port, rate: 1e-10 });
        offers.fault("Lose packets in bursts of 8", Fault::Loss { port, chance: 0.02, burst: 8 });
        offers.fault("Delay packets by 50 ms", Fault::Delay { port, by: Duration::from_millis(50) });
        let fault = Fault::SetCounter { port, counter: Counter::SymbolErrors, value: u16::MAX.into() };
        offers.fault("Set SymbolErrorCounter to 65,535", fault);
    }

    fn offer_node_faults(&self, found: &Node, offers: &mut Offers) {
        let (node, name) = (found.guid, found.label());
        offer_node_repair(found, offers);
        // Without its own node, the console could not select anything to mend.
        if !found.powered || node == self.node_of(self.origin).guid {
            return;
        }
        offers.fault(format!("Power off {name}"), Fault::PowerOff { node });
        if !found.quirks.silent {
            offers.fault(format!("Silence the agents of {name}"), Fault::Silence { node });
        }
        let alike = |other: &&Node| other.guid != node && other.info.node_type == found.info.node_type;
        if let Some(other) = self.nodes.iter().rfind(alike).filter(|_| found.twin.is_none()) {
            let label = format!("Give {name} the GUID of {}", other.label());
            offers.fault(label, Fault::DuplicateGuid { node, of: other.guid });
        }
    }

    fn offer_traffic(&self, node: &Node, offers: &mut Offers) {
        if self.has_traffic() {
            offers.step("Stop all traffic", Step::StopTraffic);
        }
        let lively = |pattern, load| Traffic { vary: 0.2, ..Traffic::new(pattern, load) };
        let incast = Traffic { to: Some(node.guid), ..lively(Pattern::Incast, 0.2) };
        let mut choices = vec![
            ("Start uniform traffic".to_owned(), lively(Pattern::Uniform, 0.3)),
            ("Start permutation traffic".to_owned(), lively(Pattern::Permutation, 0.6)),
            ("Start an all-reduce ring".to_owned(), lively(Pattern::Ring, 0.8)),
        ];
        choices.extend(is_host(node).then(|| (format!("Have every host send to {}", node.label()), incast)));
        for (label, traffic) in choices.into_iter().filter(|(_, traffic)| self.check_traffic(traffic).is_ok()) {
            offers.step(label, Step::Traffic(traffic));
        }
    }
}
