//! The physical layer of an Omni-Path port: its cable, from CableInfo. It counts no bit errors. It rates its own link
//! instead, and the counters bring that.

use super::OmniPath;
use super::cable;
use crate::engine::driver::agent::Agent as SubnetAgent;
use crate::engine::driver::phy_pace::{Pace, subnet_agent};
use crate::engine::driver::phy_profile::{Profile, Topic, unavailable};
use crate::model::fabric::{Fabric, NodeId, PortRef};
use crate::model::phy::{Known, Light, LinkFacts, Module, ModuleId, Optics, Signal, Temperature, Unavailable};
use crate::types::phy::{CableKind, FormFactor};
use crate::types::{Name, PortNumber};
use crate::wire::opa::cable::{ModuleIdentity, ModuleMonitors};

pub struct Agent<'a> {
    pub opa: &'a OmniPath,
    pub fabric: &'a Fabric,
    pub node: NodeId,
    pub profile: &'a mut Profile,
    pub pace: Pace<'a>,
    /// Read with the module's identity, and not yet used.
    pub unused_monitors: Option<(PortNumber, ModuleMonitors)>,
}

impl Agent<'_> {
    pub async fn link(&mut self, port: PortNumber) -> LinkFacts {
        LinkFacts { module: self.module(port).await, ..LinkFacts::unavailable(Unavailable::OtherFabric) }
    }

    pub async fn signal(&mut self, port: PortNumber, link: &LinkFacts) -> Signal {
        Signal { optics: self.optics(port, link).await, ..Signal::unavailable(Unavailable::OtherFabric) }
    }

    async fn module(&mut self, port: PortNumber) -> Known<Module> {
        let agent = self.await_turn(port).await?;
        // Its identity takes two more requests.
        self.pace.pacer.charge_retries(2);
        let read = self.opa.read_module(agent, port).await.map_err(unavailable);
        let read = self.note(port, read.and_then(|module| module.ok_or(Unavailable::Unsupported)));
        let cable::Module { identity, monitors } = read.map_err(|why| self.explain(port, why))?;
        self.unused_monitors = Some((port, monitors));
        Ok(module(&identity, &monitors))
    }

    async fn optics(&mut self, port: PortNumber, link: &LinkFacts) -> Known<Optics> {
        if !link.module.as_ref().map_err(|&why| why)?.has_sensors {
            return Err(Unavailable::NotMeasured);
        }
        if let Some((_, monitors)) = self.unused_monitors.take().filter(|&(of_port, _)| of_port == port) {
            return Ok(optics(&monitors));
        }
        let agent = self.await_turn(port).await?;
        let read = self.opa.read_monitors(agent, port).await.map_err(unavailable);
        self.note(port, read).map(|monitors| optics(&monitors))
    }

    async fn await_turn(&self, port: PortNumber) -> Known<SubnetAgent> {
        if let Some(why) = self.profile.obstacle((Topic::CableInfo, Some(port))) {
            return Err(self.explain(port, why));
        }
        let agent = subnet_agent(self.fabric, PortRef::new(self.node, port))?;
        self.pace.wait().await;
        Ok(agent)
    }

    fn note<T>(&mut self, port: PortNumber, answer: Known<T>) -> Known<T> {
        let question = (Topic::CableInfo, Some(port));
        match answer {
            Ok(_) => self.profile.note_answer(question),
            // The other ports of a silent switch would each cost a timeout.
            Err(why @ Unavailable::NoAnswer) => self.profile.note_setback((Topic::CableInfo, None), why),
            Err(why) => self.profile.note_setback(question, why),
        }
        answer
    }

    /// hfi1 refuses the attribute for an empty cage.
    fn explain(&self, port: PortNumber, why: Unavailable) -> Unavailable {
        let is_down = !self.fabric[PortRef::new(self.node, port)].is_up();
        if is_down && why == Unavailable::Unsupported { Unavailable::Unplugged } else { why }
    }
}

fn module(identity: &ModuleIdentity, monitors: &ModuleMonitors) -> Module {
    let text = |bytes: &[u8]| Name::from(Name::from_padded(bytes).raw().trim());
    let kind = if !identity.is_optical() {
        CableKind::COPPER
    } else if identity.connector == ModuleIdentity::NO_SEPARABLE_CONNECTOR {
        CableKind::ACTIVE
    } else {
        CableKind::TRANSCEIVER
    };
    Module {
        id: ModuleId { vendor: text(&identity.vendor), part: text(&identity.part), serial: text(&identity.serial) },
        kind,
        form: if identity.identifier == ModuleIdentity::QSFP28 { FormFactor::QSFP28 } else { FormFactor::QSFP_PLUS },
        metres: (kind != CableKind::TRANSCEIVER && identity.length > 0).then_some(identity.length.into()),
        has_sensors: monitors.celsius().is_some() || monitors.rx_power != [0; 4],
    }
}

/// The module's own alarms are on a page that is not read, so nothing here has a limit.
fn optics(monitors: &ModuleMonitors) -> Optics {
    let received = Light { lanes: monitors.rx_power.iter().map(|tenths| tenths / 10).collect(), alarms: None };
    let temperature = monitors.celsius().map(|celsius| Temperature { celsius, limit: None });
    Optics {
        temperature: temperature.ok_or(Unavailable::NotMeasured),
        volts: monitors.volts(),
        received: if monitors.rx_power == [0; 4] { Err(Unavailable::NotMeasured) } else { Ok(received) },
        sent: Err(Unavailable::NotMeasured),
        bias_milliamps: Vec::new(),
    }
}
