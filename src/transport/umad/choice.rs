//! Which of the host's ports to use.

use serde::{Deserialize, Serialize};

use super::error::OpenError;
use crate::types::adapter::{Adapter, AdapterPort, DevicePort, LinkLayer};
use crate::types::{Guid, PhysicalState, PortNumber, PortState};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// The port for the SA and for counters, on QP1.
    pub services: DevicePort,
    /// The port for SMPs, on QP0: the same one, one of a companion device, or none.
    pub smps: Option<DevicePort>,
    pub reason: String,
}

/// A port and the device that has it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub adapter: &'a Adapter,
    pub port: &'a AdapterPort,
}

/// Why no fabric can be reached through a port.
struct Obstacle {
    cause: &'static str,
    fix: &'static str,
}

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Readiness {
    Active,
    Linked,
    Down,
    Disabled,
}

impl Candidate<'_> {
    pub fn id(&self) -> DevicePort {
        DevicePort { device: self.adapter.name.clone(), port: self.port.number }
    }

    fn obstacle(&self) -> Option<Obstacle> {
        if self.port.link_layer == LinkLayer::Ethernet {
            let fix = "If the adapter can also do InfiniBand, change its link type with mlxconfig";
            Some(Obstacle { cause: "is an Ethernet port", fix })
        } else if self.port.guid == Guid(0) {
            let fix = "Give the virtual function one, on its host: ip link set DEV vf N port_guid GUID";
            Some(Obstacle { cause: "has no GUID", fix })
        } else {
            None
        }
    }

    fn readiness(&self) -> Readiness {
        match (self.port.state, self.port.physical_state) {
            (PortState::ACTIVE, _) => Readiness::Active,
            (PortState::INIT | PortState::ARMED, _) | (_, PhysicalState::LINK_UP) => Readiness::Linked,
            (_, PhysicalState::DISABLED) => Readiness::Disabled,
            _ => Readiness::Down,
        }
    }

    /// The newest adapters show one port as two devices with the same GUID, of which only one has the QP0. This is
    /// the one with it, or the one without: the port itself, or its companion among `all`.
    fn half(&self, all: &[Candidate<'_>], with_qp0: bool) -> Option<DevicePort> {
        if self.port.claims_qp0() == with_qp0 {
            return Some(self.id());
        }
        let is_companion = |other: &&Candidate<'_>| {
            other.obstacle().is_none() && other.port.guid == self.port.guid && other.port.claims_qp0() == with_qp0
        };
        all.iter().filter(is_companion).min_by_key(|other| other.readiness()).map(Candidate::id)
    }
}

/// The ports that `wanted` (`NAME` or `NAME:PORT`) admits: at least one, and with `None` all.
pub fn candidates<'a>(adapters: &'a [Adapter], wanted: Option<&str>) -> Result<Vec<Candidate<'a>>, OpenError> {
    let named = wanted.map(parse).transpose()?;
    let mut all = Vec::new();
    for adapter in adapters {
        all.extend(adapter.ports.iter().map(|port| Candidate { adapter, port }));
    }
    if all.is_empty() {
        return Err(OpenError::NoAdapter);
    }
    let Some((name, number)) = named else { return Ok(all) };
    let mut admitted = all.clone();
    admitted.retain(|at| at.adapter.name.raw() == name && number.is_none_or(|number| number == at.port.number));
    if admitted.is_empty() {
        let known: Vec<_> = all.iter().map(|at| at.id().to_string()).collect();
        return Err(OpenError::NoSuchPort { wanted: wanted.unwrap_or_default().into(), known: known.join(", ") });
    }
    Ok(admitted)
}

fn parse(wanted: &str) -> Result<(&str, Option<PortNumber>), OpenError> {
    let bad = || OpenError::BadName(wanted.into());
    let text = wanted.trim();
    match text.split_once(':') {
        None if !text.is_empty() => Ok((text, None)),
        Some((name, number)) if !name.is_empty() => Ok((name, Some(number.parse().map_err(|_| bad())?))),
        _ => Err(bad()),
    }
}

/// The readiest InfiniBand port that `wanted` admits; among equals one with a QP0, and then the first.
pub fn choose(adapters: &[Adapter], wanted: Option<&str>) -> Result<Choice, OpenError> {
    let admitted = candidates(adapters, wanted)?;
    let all = candidates(adapters, None)?;
    let usable = admitted.iter().filter(|at| at.obstacle().is_none());
    let Some(best) = usable.min_by_key(|at| (at.readiness(), at.half(&all, true).is_none())) else {
        return Err(no_usable_port(&admitted));
    };
    let reason = match (admitted.len(), best.readiness()) {
        (1, _) if wanted.is_some() => "it was asked for by name",
        (1, _) => "it is the only port",
        (_, Readiness::Active) => "it is the first InfiniBand port that is Active",
        (_, Readiness::Linked) => "it is the first InfiniBand port with a link; none is Active",
        (_, Readiness::Down) => "it is the first InfiniBand port though none has a link",
        (_, Readiness::Disabled) => "it is the first InfiniBand port though all are disabled",
    };
    let services = best.half(&all, false).unwrap_or_else(|| best.id());
    Ok(Choice { services, smps: best.half(&all, true), reason: reason.into() })
}

fn no_usable_port(ports: &[Candidate<'_>]) -> OpenError {
    let mut reasons = Vec::new();
    let mut fixes = Vec::new();
    for port in ports {
        if let Some(Obstacle { cause, fix }) = port.obstacle() {
            reasons.push(format!("{} {cause}", port.id()));
            fixes.push(fix);
        }
    }
    fixes.sort_unstable();
    fixes.dedup();
    OpenError::NoUsablePort { reasons: reasons.join(", "), fixes: fixes.join(". ") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::PKey;
    use crate::wire::ib::port_info::capability::SM_DISABLED;

    fn port(guid: u64, state: PortState) -> AdapterPort {
        AdapterPort { guid: Guid(guid), state, ..AdapterPort::default() }
    }

    fn active(guid: u64) -> AdapterPort {
        port(guid, PortState::ACTIVE)
    }

    fn ethernet() -> AdapterPort {
        AdapterPort { link_layer: LinkLayer::Ethernet, ..active(9) }
    }

    fn without_qp0(guid: u64) -> AdapterPort {
        AdapterPort { capability_mask: SM_DISABLED, ..active(guid) }
    }

    fn adapter(name: &str, ports: &[AdapterPort]) -> Adapter {
        let ports = ports.iter().zip(1..).map(|(port, number)| AdapterPort { number, ..port.clone() }).collect();
        Adapter { name: name.into(), ports, ..Adapter::default() }
    }

    /// The port for services and the port for SMPs, or the error.
    fn chosen(adapters: &[Adapter], wanted: Option<&str>) -> String {
        match choose(adapters, wanted) {
            Ok(Choice { services, smps, .. }) => format!("{services} {}", smps.map_or("-".into(), |p| p.to_string())),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn ethernet_ports_and_zero_guids_are_passed_over_with_their_reasons() {
        let host = [adapter("a", &[ethernet()]), adapter("b", &[active(0)]), adapter("c", &[port(3, PortState::DOWN)])];
        assert_eq!(chosen(&host, None), "c:1 c:1");
        let error = chosen(&host[..2], None);
        assert!(["a:1 is an Ethernet port", "b:1 has no GUID", "--demo"].iter().all(|part| error.contains(part)));
        assert!(chosen(&host, Some("a")).contains("Ethernet"));
    }

    #[test]
    fn an_active_port_beats_a_linked_one_which_beats_a_down_one() {
        let host = [adapter("a", &[port(1, PortState::DOWN), port(2, PortState::INIT)]), adapter("b", &[active(3)])];
        assert_eq!(chosen(&host, None), "b:1 b:1");
        assert_eq!(chosen(&host, Some("a")), "a:2 a:2");
        assert_eq!(chosen(&host, Some("a:1")), "a:1 a:1");
    }

    #[test]
    fn a_virtual_function_is_used_only_when_there_is_nothing_better() {
        let host = [adapter("vf", &[without_qp0(1)]), adapter("pf", &[active(2)])];
        assert_eq!(chosen(&host, None), "pf:1 pf:1");
        assert_eq!(chosen(&host, Some("vf")), "vf:1 -");
    }

    #[test]
    fn a_qp0_on_a_companion_device_is_found_from_either_name() {
        let planes = [port(1, PortState::DOWN), active(1)];
        let host = [adapter("mlx5_0", &[without_qp0(1)]), adapter("other", &[active(2)]), adapter("smi0", &planes)];
        for wanted in [None, Some("mlx5_0"), Some("smi0")] {
            assert_eq!(chosen(&host, wanted), "mlx5_0:1 smi0:2");
        }
        assert_eq!(chosen(&host, Some("smi0:1")), "mlx5_0:1 smi0:1");
    }

    #[test]
    fn a_wrong_name_is_answered_with_the_right_ones() {
        let host = [adapter("a", &[active(1), active(2)])];
        for wanted in ["b", "a:3", "a:0"] {
            assert!(chosen(&host, Some(wanted)).contains("a:1, a:2"), "{wanted}");
        }
        for wanted in ["", ":1", "a:", "a:x", "a:256", "a:1:1"] {
            assert!(matches!(choose(&host, Some(wanted)), Err(OpenError::BadName(_))), "{wanted}");
        }
        assert!(!chosen(&host, Some("\x1b[2J")).contains('\x1b'));
        assert!(chosen(&[], Some("a")).contains("--demo"));
    }

    #[test]
    fn the_management_pkey_is_found_at_any_index_and_full_membership_wins() {
        let index = |keys: &[u16]| {
            AdapterPort { pkeys: keys.iter().copied().map(PKey).collect(), ..active(1) }.management_pkey_index()
        };
        assert_eq!(index(&[0x8001, 0x7fff, 0xffff]), Some(2));
        assert_eq!(index(&[0x8001, 0x7fff]), Some(1));
        assert_eq!(index(&[0x8001, 0]), None);
    }
}
