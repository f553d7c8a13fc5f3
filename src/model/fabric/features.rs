//! A vendor's features that a fabric may rely on, and that fabtop's subnet manager does not program.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::PortId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    AdaptiveRouting,
    VirtualPorts,
    /// An adapter's port is several links, each to a fabric of its own.
    Planes,
    /// Omni-Path's virtual fabrics have service levels of their own.
    Qos,
}

impl Feature {
    pub const ALL: [Self; 4] = [Self::AdaptiveRouting, Self::VirtualPorts, Self::Planes, Self::Qos];

    /// As `sm.ignore_features` spells it.
    pub fn key(self) -> &'static str {
        match self {
            Self::AdaptiveRouting => "adaptive_routing",
            Self::VirtualPorts => "virtual_ports",
            Self::Planes => "planes",
            Self::Qos => "qos",
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::AdaptiveRouting => "adaptive routing",
            Self::VirtualPorts => "virtual ports",
            Self::Planes => "several planes",
            Self::Qos => "several service levels",
        })
    }
}

/// The features that one end port uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FeatureSet([bool; Feature::ALL.len()]);

impl FeatureSet {
    pub fn set(&mut self, feature: Feature, in_use: bool) {
        self.0[feature as usize] = in_use;
    }

    pub fn contains(self, feature: Feature) -> bool {
        self.0[feature as usize]
    }
}

/// Where a fabric uses a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeatureUse {
    pub feature: Feature,
    /// How many switches and adapter ports use it, and the first of them.
    pub count: usize,
    pub first: PortId,
}

impl fmt::Display for FeatureUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices = match (self.feature, self.count) {
            (Feature::AdaptiveRouting | Feature::Qos, 1) => "switch",
            (Feature::AdaptiveRouting | Feature::Qos, _) => "switches",
            (_, 1) => "adapter port",
            (_, _) => "adapter ports",
        };
        write!(f, "{} on {} {devices}", self.feature, self.count)
    }
}
