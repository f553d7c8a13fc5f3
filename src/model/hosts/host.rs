//! A machine, its links, and the unit that it is cabled in.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::{Guid, Name, PortId};

/// A host's place in one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub(super) usize);

/// The leaves that take the same adapter of each host. Rails count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rail(pub u8);

impl fmt::Display for Rail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Host {
    /// Its own, or else its system image GUID.
    pub name: Name,
    /// What its name has in common with those of hosts like it. None if it has told no name.
    pub family: Option<Name>,
    /// In the order of their devices' names.
    pub links: Vec<HostLink>,
    /// Its place among the units.
    pub unit: Option<usize>,
    /// How many more links it had, which an operator has said were removed on purpose.
    pub forgotten: usize,
}

/// A port of one of a host's adapters that has, or had, a cable.
#[derive(Clone, Debug)]
pub struct HostLink {
    pub port: PortId,
    /// The adapter's whole name.
    pub name: Name,
    /// Such as `mlx5_3`. It may be empty.
    pub device: Name,
    /// The other end. None for an adapter that is cabled to no switch.
    pub switch_port: Option<PortId>,
    /// The adapter is in sight through this link.
    pub is_present: bool,
    pub is_active: bool,
    pub rail: Option<Rail>,
}

/// Hosts that share a leaf for each of their rails. NVIDIA calls it a scalable unit.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// By rail.
    pub leaves: Vec<(Rail, Guid)>,
    pub hosts: Vec<HostId>,
}

impl Host {
    pub fn is_named(&self) -> bool {
        self.family.is_some()
    }

    pub fn is_present(&self) -> bool {
        self.links.iter().any(|link| link.is_present)
    }

    /// The switches that it is, or was, cabled to. Each comes once, in the order of their GUIDs.
    pub fn leaves(&self) -> Vec<Guid> {
        let mut leaves: Vec<Guid> = self.links.iter().filter_map(HostLink::leaf).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    /// Both ends of each of its links.
    pub fn ports(&self) -> impl Iterator<Item = PortId> {
        self.links.iter().flat_map(HostLink::ends)
    }
}

impl HostLink {
    pub fn leaf(&self) -> Option<Guid> {
        Some(self.switch_port?.guid)
    }

    /// The switch's end first.
    pub fn ends(&self) -> impl Iterator<Item = PortId> + use<> {
        self.switch_port.into_iter().chain([self.port])
    }

    /// What tells it from its host's other links, safe for a terminal.
    pub fn device_label(&self) -> String {
        let device = if self.device.raw().is_empty() { self.port.guid.to_string() } else { self.device.to_string() };
        if self.port.port > 1 { format!("{device}:{}", self.port.port) } else { device }
    }
}

impl Unit {
    pub fn rail_of(&self, leaf: Guid) -> Option<Rail> {
        self.leaves.iter().find(|(_, guid)| *guid == leaf).map(|&(rail, _)| rail)
    }
}
