//! The `[sm.qos]` section of the config.

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{at_most, checked};
use crate::model::fabric::{Fabric, PortRef};

/// Pairs of a VL and its weight.
pub type Weights = Vec<(u8, u8)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qos {
    /// The most data VLs on a link. It takes effect as each link next comes up.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub max_vls: Option<u8>,
    /// Whether the `sl` of a partition counts.
    pub partition_sl: Option<bool>,
    pub high_limit: Option<u8>,
    /// The VL of each of the 16 service levels. VL15 drops it.
    #[serde(deserialize_with = "vls_of_levels")]
    pub sl_to_vl: Option<[u8; 16]>,
    #[serde(deserialize_with = "weights")]
    pub arbitration_high: Option<Weights>,
    #[serde(deserialize_with = "weights")]
    pub arbitration_low: Option<Weights>,

    pub adapters: Option<Overrides>,
    pub routers: Option<Overrides>,
    pub switch_port0: Option<Overrides>,
    pub switch_ports: Option<Overrides>,
    /// It goes before `switch_ports`.
    pub between_switches: Option<Overrides>,
}

/// What one kind of port gets in place of the keys of [`Qos`] with the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overrides {
    pub high_limit: Option<u8>,
    #[serde(deserialize_with = "vls_of_levels")]
    pub sl_to_vl: Option<[u8; 16]>,
    #[serde(deserialize_with = "weights")]
    pub arbitration_high: Option<Weights>,
    #[serde(deserialize_with = "weights")]
    pub arbitration_low: Option<Weights>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    Adapter,
    Router,
    SwitchPort0,
    /// A switch's port that leads to no other switch.
    SwitchPort,
    BetweenSwitches,
}

/// What holds for one kind of port. None leaves what the port has.
#[derive(Clone, Copy, Debug)]
pub struct PortQos<'a> {
    pub high_limit: Option<u8>,
    pub sl_to_vl: Option<[u8; 16]>,
    pub arbitration_high: Option<&'a Weights>,
    pub arbitration_low: Option<&'a Weights>,
}

impl Qos {
    pub fn of(&self, kind: PortKind) -> PortQos<'_> {
        let [first, second] = match kind {
            PortKind::Adapter => [&self.adapters, &None],
            PortKind::Router => [&self.routers, &None],
            PortKind::SwitchPort0 => [&self.switch_port0, &None],
            PortKind::SwitchPort => [&self.switch_ports, &None],
            PortKind::BetweenSwitches => [&self.between_switches, &self.switch_ports],
        };
        let overrides = || first.iter().chain(second);
        PortQos {
            high_limit: overrides().find_map(|own| own.high_limit).or(self.high_limit),
            sl_to_vl: overrides().find_map(|own| own.sl_to_vl).or(self.sl_to_vl),
            arbitration_high: overrides()
                .find_map(|own| own.arbitration_high.as_ref())
                .or(self.arbitration_high.as_ref()),
            arbitration_low: overrides().find_map(|own| own.arbitration_low.as_ref()).or(self.arbitration_low.as_ref()),
        }
    }

    /// OpenSM heeds a partition's SL only with QoS turned on, which here any key does.
    pub fn heeds_partition_sl(&self) -> bool {
        self.partition_sl.unwrap_or(*self != Self::default())
    }
}

impl PortKind {
    pub fn of(fabric: &Fabric, at: PortRef) -> Self {
        let node = &fabric[at.node];
        if node.is_router() {
            Self::Router
        } else if !node.is_switch() {
            Self::Adapter
        } else if at.number == 0 {
            Self::SwitchPort0
        } else if fabric[at].peer.is_some_and(|peer| fabric[peer.node].is_switch()) {
            Self::BetweenSwitches
        } else {
            Self::SwitchPort
        }
    }
}

fn vls_of_levels<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[u8; 16]>, D::Error> {
    let valid = |vls: &Vec<u8>| vls.len() == 16 && vls.iter().all(|&vl| vl <= 15);
    checked(from, valid, "16 VLs from 0 to 15").map(|vls| vls.try_into().ok())
}

fn weights<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Weights>, D::Error> {
    let valid = |pairs: &Weights| pairs.len() <= 64 && pairs.iter().all(|&(vl, _)| vl < 15);
    checked(from, valid, "at most 64 pairs of a VL from 0 to 14 and a weight").map(Some)
}
