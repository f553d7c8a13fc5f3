//! The ways in which real devices differ from the ideal one.

use std::time::Duration;

use crate::sim::error::SimError;
use crate::sim::world::{Flakiness, Ignored, PerfCapabilities, Refusal, Vl15Buffer, World};
use crate::types::{Guid, Key, Mtu, PKey, PortNumber};
use crate::wire::ib::port_info::VirtualLanes;
use crate::wire::mad::{Class, Status};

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
    /// The vendor's class answers only requests with this key.
    VendorKey(Key),
    /// The firmware offers no registers in band.
    NoRegisters,
    /// The firmware lacks the register with this id.
    LacksRegister(u16),
    /// Each request of the vendor's class takes this long, and meanwhile the node answers nothing else.
    SlowRegisters(Duration),
    /// The largest MTU and the most VLs of every port.
    Limits { mtu: Mtu, vls: VirtualLanes },
    /// An Omni-Path switch forwards LIDs of up to 20 bits.
    LargeLids,
    /// How many entries a switch's forwarding tables have.
    TableSizes { linear: u16, multicast: u16 },
}

impl World {
    pub fn set_quirk(&mut self, guid: Guid, quirk: Quirk) -> Result<(), SimError> {
        self.check_quirk(guid, &quirk)?;
        let index = self.find_node(guid)?;
        let node = &mut self.nodes[index];
        let quirks = &mut node.quirks;
        match quirk {
            Quirk::Vl15Buffer { depth, service } => {
                quirks.vl15 = Some(Vl15Buffer { depth, service, busy_until: self.now })
            }
            Quirk::PerfCapabilities { mask, mask2 } => {
                quirks.perf_capabilities = Some(PerfCapabilities { mask, mask2 })
            }
            Quirk::Refuse { class, attribute, status } => quirks.refused.push(Refusal { class, attribute, status }),
            Quirk::Ignore { class, attribute, port } => {
                quirks.ignored.push(Ignored { class, attribute, port, only_sets: false });
            }
            Quirk::IgnoreSets { attribute } => {
                quirks.ignored.push(Ignored { class: Class::SUBNET, attribute, port: None, only_sets: true });
            }
            Quirk::AnswerAll => {
                quirks.refused.clear();
                quirks.ignored.clear();
            }
            Quirk::Flaky { arrival, attribute, chance } => {
                quirks.flaky.retain(|rule| rule.arrival != arrival);
                quirks.flaky.push(Flakiness { arrival, attribute, chance });
            }
            Quirk::Slow(delay) => quirks.answer_delay = delay,
            Quirk::VendorKey(key) => quirks.firmware.vs_key = Some(key),
            Quirk::NoRegisters => quirks.firmware.has_no_registers = true,
            Quirk::LacksRegister(id) => quirks.firmware.lacks.push(id),
            Quirk::SlowRegisters(takes) => quirks.firmware.takes = takes,
            Quirk::LargeLids => quirks.large_lids = true,
            Quirk::ShyExtendedSpeeds => quirks.shy_extended_speeds = true,
            Quirk::AdaptiveRouting(on) => quirks.adaptive_routing = on,
            Quirk::VirtualPorts(on) => quirks.virtual_ports = on,
            Quirk::Planes(count) => quirks.planes = count,
            Quirk::PKeys(keys) => {
                for port in node.end_ports() {
                    self.ports[port].extras_mut().pkeys = Some(keys.clone());
                }
            }
            Quirk::MKey { key, protect } => {
                for port in node.end_ports() {
                    self.ports[port].info.m_key = key;
                    self.ports[port].info.m_key_protect = protect;
                }
            }
            Quirk::Limits { mtu, vls } => {
                for port in node.ports() {
                    let info = &mut self.ports[port].info;
                    info.mtu_cap = mtu;
                    info.neighbor_mtu = info.neighbor_mtu.min(mtu);
                    info.vl_cap = vls;
                    info.operational_vls = info.operational_vls.min(vls);
                }
            }
            Quirk::TableSizes { linear, multicast } => {
                if let Some(switch) = &mut node.switch {
                    switch.info.linear_cap = linear;
                    switch.info.multicast_cap = multicast;
                }
            }
        }
        Ok(())
    }

    /// Refuses a quirk that a device of this kind cannot have.
    pub fn check_quirk(&self, guid: Guid, quirk: &Quirk) -> Result<(), SimError> {
        let node = &self.nodes[self.find_node(guid)?];
        let is_nvidia = node.info.is_nvidia();
        let needed = match quirk {
            Quirk::TableSizes { .. } if !node.is_switch() => "a switch",
            Quirk::LargeLids if !self.is_omni_path() || !node.is_switch() => "an Omni-Path switch",
            Quirk::AdaptiveRouting(_) if self.is_omni_path() && node.is_switch() => return Ok(()),
            Quirk::AdaptiveRouting(_) if !is_nvidia || !node.is_switch() => "an NVIDIA switch",
            Quirk::VirtualPorts(_) if !is_nvidia || node.is_switch() => "an NVIDIA adapter",
            Quirk::Planes(_) if !is_nvidia => "an NVIDIA device",
            _ => return Ok(()),
        };
        Err(SimError::Invalid(format!("{} is not {needed}", node.label())))
    }
}
