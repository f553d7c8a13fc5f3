//! Which of the host's ports to use.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::OpenError;
use super::adapters::{Adapter, AdapterPort, LinkLayer};
use crate::types::{Guid, Name, PhysicalState, PortNumber, PortState};

/// A port of this host, written `NAME:PORT`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DevicePort {
    pub device: Name,
    pub port: PortNumber,
}

impl fmt::Display for DevicePort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.device, self.port))
    }
}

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

impl Candidate<'_> {
    pub fn id(&self) -> DevicePort {
        DevicePort { device: self.adapter.name.clone(), port: self.port.number }
    }

    /// Why no fabric can be reached through it, and the fix.
    fn obstacle(&self) -> Option<(&'static str, &'static str)> {
        if self.port.link_layer == LinkLayer::Ethernet {
            Some(("is an Ethernet port", "If the adapter can also do InfiniBand, change its link type with mlxconfig"))
        } else if self.port.guid == Guid(0) {
            Some(("has no GUID", "Give the virtual function one, on its host: ip link set DEV vf N port_guid GUID"))
        } else {
            None
        }
    }

    /// Lower is better.
    fn readiness(&self) -> (u8, &'static str) {
        match (self.port.state, self.port.physical_state) {
            (PortState::ACTIVE, _) => (0, "that is Active"),
            (PortState::INIT | PortState::ARMED, _) | (_, PhysicalState::LINK_UP) => (1, "with a link; none is Active"),
            (_, PhysicalState::DISABLED) => (3, "though all are disabled"),
            _ => (2, "though none has a link"),
        }
    }
}

/// The ports that `wanted` (`NAME` or `NAME:PORT`) admits: at least one, and with `None` all.
pub fn candidates<'a>(adapters: &'a [Adapter], wanted: Option<&str>) -> Result<Vec<Candidate<'a>>, OpenError> {
    let ports_of = |adapter: &'a Adapter| adapter.ports.iter().map(move |port| Candidate { adapter, port });
    let all: Vec<_> = adapters.iter().flat_map(ports_of).collect();
    let named = wanted.map(parse).transpose()?;
    if all.is_empty() {
        return Err(OpenError::NoAdapter);
    }
    let Some((name, number)) = named else { return Ok(all) };
    let admitted = |c: &&Candidate| c.adapter.name.raw() == name && number.is_none_or(|n| n == c.port.number);
    match all.iter().filter(admitted).copied().collect::<Vec<_>>() {
        none if none.is_empty() => Err(OpenError::NoSuchPort {
            wanted: wanted.unwrap_or_default().into(),
            known: all.iter().map(|c| c.id().to_string()).collect::<Vec<_>>().join(", "),
        }),
        some => Ok(some),
    }
}

fn parse(wanted: &str) -> Result<(&str, Option<PortNumber>), OpenError> {
    let bad = || OpenError::BadName(wanted.into());
    match wanted.trim().split_once(':') {
        None if !wanted.trim().is_empty() => Ok((wanted.trim(), None)),
        Some((name, number)) if !name.is_empty() => Ok((name, Some(number.parse().map_err(|_| bad())?))),
        _ => Err(bad()),
    }
}

/// The readiest InfiniBand port that `wanted` admits; among equals one with a QP0, and then the first.
pub fn choose(adapters: &[Adapter], wanted: Option<&str>) -> Result<Choice, OpenError> {
    let (admitted, all) = (candidates(adapters, wanted)?, candidates(adapters, None)?);
    // The newest adapters show one port as two devices with the same GUID, of which only one has the QP0.
    let half = |of: Candidate, qp0: bool| {
        let twin = |c: &&Candidate| c.obstacle().is_none() && c.port.guid == of.port.guid && c.port.claims_qp0() == qp0;
        if of.port.claims_qp0() == qp0 {
            return Some(of.id());
        }
        all.iter().filter(twin).min_by_key(|c| c.readiness()).map(Candidate::id)
    };
    let usable = admitted.iter().copied().filter(|c| c.obstacle().is_none());
    let Some(best) = usable.min_by_key(|c| (c.readiness(), half(*c, true).is_none())) else {
        let obstacles = admitted.iter().filter_map(|c| Some((c.id(), c.obstacle()?)));
        let (reasons, mut fixes): (Vec<_>, Vec<_>) =
            obstacles.map(|(id, (why, fix))| (format!("{id} {why}"), fix)).unzip();
        fixes.sort_unstable();
        fixes.dedup();
        return Err(OpenError::NoUsablePort { reasons: reasons.join(", "), fixes: fixes.join(". ") });
    };
    let reason = match admitted.len() {
        1 if wanted.is_some() => "it was asked for by name".into(),
        1 => "it is the only port".into(),
        _ => format!("it is the first InfiniBand port {}", best.readiness().1),
    };
    Ok(Choice { services: half(best, false).unwrap_or_else(|| best.id()), smps: half(best, true), reason })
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
