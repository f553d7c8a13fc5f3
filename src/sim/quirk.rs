//! The ways in which real devices differ from the ideal one.

use std::time::Duration;

use super::SimError;
use super::world::World;
use crate::types::{Guid, Key, Mtu, PKey, PortNumber};
use crate::wire::ib::perf;
use crate::wire::ib::port_info::VirtualLanes;
use crate::wire::mad::{Class, Header, Status};

#[derive(Clone, Debug, PartialEq)]
pub enum Quirk {
    /// The agent holds `depth` SMPs, takes `service` over each, and drops those that find no room.
    Vl15Buffer { depth: u32, service: Duration },
    /// The P_Key table of each end port, such as one with the management key at index 2.
    PKeys(Vec<PKey>),
    /// The masks in the performance agent's ClassPortInfo. It offers only what they say.
    PerfCapabilities { mask: u16, mask2: u32 },
    /// Answers an attribute with this status. Either class of SMP stands for both.
    Refuse { class: Class, attribute: u16, status: Status },
    /// Never answers an attribute, for one port or for all. Either class of SMP stands for both.
    Ignore { class: Class, attribute: u16, port: Option<PortNumber> },
    /// Drops this share of the requests that come in by one port or by any, for one attribute or for all.
    Flaky { arrival: Option<PortNumber>, attribute: Option<u16>, chance: f64 },
    /// Ends every `Refuse` and `Ignore`.
    AnswerAll,
    /// Shows extended speeds only to a request that sets bit 31 of the modifier.
    ShyExtendedSpeeds,
    /// Protects each end port. From `protect` 2 up, even a Get needs the key.
    MKey { key: Key, protect: u8 },
    /// The largest MTU and the most lanes of every port.
    Limits { mtu: Mtu, lanes: VirtualLanes },
    /// How many entries a switch's forwarding tables have.
    TableSizes { linear: u16, multicast: u16 },
}

#[derive(Default)]
pub struct Quirks {
    pub silent: bool,
    pub shy_extended_speeds: bool,
    pub perf_capabilities: Option<(u16, u32)>,
    pub vl15: Option<Vl15Buffer>,
    refused: Vec<(Class, u16, Status)>,
    ignored: Vec<(Class, u16, Option<PortNumber>)>,
    flaky: Vec<(Option<PortNumber>, Option<u16>, f64)>,
}

impl Quirks {
    pub fn refusal(&self, header: &Header) -> Option<Status> {
        self.refused.iter().find(|&&(class, attribute, _)| names(header, class, attribute)).map(|refusal| refusal.2)
    }

    /// The chance that a request is dropped. The latest rule that covers its port decides.
    pub fn flakiness(&self, header: &Header, arrival: PortNumber) -> Option<f64> {
        let &(_, attribute, chance) = self.flaky.iter().rfind(|rule| rule.0.is_none_or(|port| port == arrival))?;
        attribute.is_none_or(|attribute| attribute == header.attribute).then_some(chance)
    }

    /// Whether the request, which is for the end port numbered `own`, goes unanswered.
    pub fn ignores(&self, header: &Header, mad: &[u8], own: PortNumber) -> bool {
        let is_about = |port: PortNumber| match header.class {
            Class::PERF => mad.get(perf::DATA + 1) == Some(&port),
            _ => header.modifier as u8 == port || header.modifier as u8 == 0 && own == port,
        };
        let matches = |&(class, attribute, port): &(_, _, Option<_>)| {
            names(header, class, attribute) && port.is_none_or(is_about)
        };
        self.silent || self.ignored.iter().any(matches)
    }
}

fn names(header: &Header, class: Class, attribute: u16) -> bool {
    header.attribute == attribute && (header.class == class || header.class.is_smp() && class.is_smp())
}

pub struct Vl15Buffer {
    depth: u32,
    service: Duration,
    busy_until: Duration,
}

impl Vl15Buffer {
    /// How long until an SMP that arrives now is answered, or None if there is no room for it.
    pub fn enqueue(&mut self, now: Duration) -> Option<Duration> {
        let wait = self.busy_until.saturating_sub(now) + self.service;
        (wait <= self.service * self.depth).then(|| {
            self.busy_until = now + wait;
            wait
        })
    }
}

impl World {
    pub fn set_quirk(&mut self, guid: Guid, quirk: Quirk) -> Result<(), SimError> {
        let index = self.find_node(guid)?;
        let node = &mut self.nodes[index];
        let end_ports = node.ports().take(if node.is_switch() { 1 } else { usize::MAX });
        match quirk {
            Quirk::Vl15Buffer { depth, service } => {
                node.quirks.vl15 = Some(Vl15Buffer { depth, service, busy_until: self.now });
            }
            Quirk::PKeys(keys) => end_ports.for_each(|port| self.ports[port].extras().pkeys = Some(keys.clone())),
            Quirk::PerfCapabilities { mask, mask2 } => node.quirks.perf_capabilities = Some((mask, mask2)),
            Quirk::Refuse { class, attribute, status } => node.quirks.refused.push((class, attribute, status)),
            Quirk::Ignore { class, attribute, port } => node.quirks.ignored.push((class, attribute, port)),
            Quirk::Flaky { arrival, attribute, chance } => {
                node.quirks.flaky.retain(|rule| rule.0 != arrival);
                node.quirks.flaky.push((arrival, attribute, chance));
            }
            Quirk::AnswerAll => (node.quirks.refused, node.quirks.ignored) = (Vec::new(), Vec::new()),
            Quirk::ShyExtendedSpeeds => node.quirks.shy_extended_speeds = true,
            Quirk::MKey { key, protect } => end_ports.for_each(|port| {
                let info = &mut self.ports[port].info;
                (info.m_key, info.m_key_protect) = (key, protect);
            }),
            Quirk::Limits { mtu, lanes } => node.ports().for_each(|port| {
                let info = &mut self.ports[port].info;
                (info.mtu_cap, info.neighbor_mtu) = (mtu, info.neighbor_mtu.min(mtu));
                (info.vl_cap, info.operational_vls) = (lanes, info.operational_vls.min(lanes));
            }),
            Quirk::TableSizes { linear, multicast } => {
                let switch =
                    node.switch.as_mut().ok_or_else(|| SimError::Invalid(format!("{guid} is not a switch")))?;
                (switch.info.linear_cap, switch.info.multicast_cap) = (linear, multicast);
            }
        }
        Ok(())
    }
}
