//! The ways in which real devices differ from the ideal one.

use std::time::Duration;

use super::SimError;
use super::fault::require;
use super::world::World;
use crate::types::{Guid, Key, Mtu, PKey, PortNumber};
use crate::wire::ib::perf;
use crate::wire::ib::port_info::VirtualLanes;
use crate::wire::mad::{Class, Header, Method, Status};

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
    /// Answers Gets of an SMP attribute, but neither carries out nor answers its Sets.
    IgnoreSets { attribute: u16 },
    /// Its agents act at once, but answer this late. Zero ends it.
    Slow(Duration),
    /// An NVIDIA switch says that it routes adaptively.
    AdaptiveRouting(bool),
    /// An NVIDIA adapter says that it has virtual ports.
    VirtualPorts(bool),
    /// An NVIDIA device says that it has this many planes. From 2 up, an adapter says that it uses them.
    Planes(u8),
    /// Ends every `Refuse`, `Ignore` and `IgnoreSets`.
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
    pub answer_delay: Duration,
    pub adaptive_routing: bool,
    pub virtual_ports: bool,
    pub planes: u8,
    ignored_sets: Vec<u16>,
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
        let is_smp_set = header.class.is_smp() && header.method == Method::SET;
        self.silent || is_smp_set && self.ignored_sets.contains(&header.attribute) || self.ignored.iter().any(matches)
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
            Quirk::IgnoreSets { attribute } => node.quirks.ignored_sets.push(attribute),
            Quirk::Slow(delay) => node.quirks.answer_delay = delay,
            Quirk::AdaptiveRouting(on) => {
                require(node.info.is_nvidia() && node.is_switch(), || {
                    format!("{} is not an NVIDIA switch", node.label())
                })?;
                node.quirks.adaptive_routing = on;
            }
            Quirk::VirtualPorts(on) => {
                require(node.info.is_nvidia() && !node.is_switch(), || {
                    format!("{} is not an NVIDIA adapter", node.label())
                })?;
                node.quirks.virtual_ports = on;
            }
            Quirk::Planes(planes) => {
                require(node.info.is_nvidia(), || format!("{} is not an NVIDIA device", node.label()))?;
                node.quirks.planes = planes;
            }
            Quirk::AnswerAll => {
                node.quirks.refused.clear();
                node.quirks.ignored.clear();
                node.quirks.ignored_sets.clear();
            }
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
