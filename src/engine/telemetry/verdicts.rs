//! What the health service is told: the faults of the physical layer, and what could not be seen of it.

use crate::model::fabric::{Fabric, Node};
use crate::model::phy::{Concern, Device, Measure, ModuleId, Part, PhyProblem, PortPhy, Unavailable};
use crate::types::{Guid, PortId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts {
    pub faults: Vec<Fault>,
    pub unseen: Vec<Unseen>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub problem: PhyProblem,
    /// The port to look at first, then the others. Port 0 stands for its switch.
    pub ports: Vec<PortId>,
    /// How many things have failed. A reading has none, as it wanders, and would end its mute by chance.
    pub weight: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unseen {
    pub port: PortId,
    pub part: Part,
    pub why: Unavailable,
}

impl Verdicts {
    pub(super) fn add_for_port(&mut self, fabric: &Fabric, port: PortId, concern: &Concern, module: Option<&ModuleId>) {
        let peer = fabric.find(port).and_then(|at| fabric.far_id(at));
        let problem = PhyProblem::AtPort {
            port: fabric.label_id(port),
            peer: peer.map(|peer| fabric.label_id(peer)),
            concern: concern.clone(),
            module: module.cloned(),
        };
        self.faults.push(Fault { problem, ports: [port].into_iter().chain(peer).collect(), weight: weight(concern) });
    }

    /// The finding goes by the name of the first.
    pub(super) fn add_for_devices(&mut self, fabric: &Fabric, nodes: &[Guid], concern: &Concern) {
        let nodes: Vec<&Node> = nodes.iter().filter_map(|&guid| Some(&fabric[fabric.node_id(guid)?])).collect();
        let Some(first) = nodes.first() else { return };
        let place = |node: &&Node| {
            let cabled = node.real_ports().iter().find(|port| port.number == 0 || port.peer.is_some());
            cabled.map(|port| PortId { guid: node.guid, port: port.number })
        };
        let problem = PhyProblem::AtDevice { node: first.label(), concern: concern.clone() };
        self.faults.push(Fault { problem, ports: nodes.iter().filter_map(place).collect(), weight: weight(concern) });
    }

    pub(super) fn note_unseen_at(&mut self, port: PortId, phy: &PortPhy) {
        let sensors = [phy.temperature().err(), phy.received_light().err()];
        let is_hidden = |why: &Unavailable| why.is_failure() || *why == Unavailable::UnknownLanes;
        match phy.stale.or(phy.rate(Measure::Raw).err()) {
            // On these links no FEC hides anything that the counters would not show.
            Some(Unavailable::BelowFdr | Unavailable::Ibsim) => {}
            // An Omni-Path port rates its link by itself.
            None | Some(Unavailable::OtherFabric) => {
                self.unseen.extend(sensors.into_iter().flatten().find(is_hidden).map(|why| Unseen {
                    port,
                    part: Part::Module,
                    why,
                }))
            }
            Some(why) => self.unseen.push(Unseen { port, part: Part::BitErrors, why }),
        }
    }

    pub(super) fn note_unseen_of(&mut self, guid: Guid, device: &Device) {
        let Some(chassis) = &device.chassis else { return };
        let reasons = [device.temperature.as_ref().err(), chassis.fans.as_ref().err(), chassis.supplies.as_ref().err()];
        let failure = reasons.into_iter().flatten().find(|why| why.is_failure());
        self.unseen.extend(failure.map(|&why| Unseen { port: PortId { guid, port: 0 }, part: Part::Chassis, why }));
    }
}

fn weight(concern: &Concern) -> u64 {
    match concern {
        Concern::FailingFans { fans, .. } => fans.len() as u64,
        Concern::OddFirmware { others, .. } => *others as u64,
        _ => 0,
    }
}
