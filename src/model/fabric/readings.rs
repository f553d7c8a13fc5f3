//! What a driver reads from a device, before it is taken into a node or a port.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::setup::{MKeyState, PortCapabilities, PortSetup, SwitchSetup};
use crate::types::link::Abilities;
use crate::types::{Guid, LinkDownReason, Name, NodeType, PhysicalState, PortNumber, PortState, Rate};

/// An attribute as the device sent it, less any key. Only the driver that read it can make sense of it. It needs it
/// because a Set writes a whole attribute, and because the SA serves them whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Raw(Option<Arc<[u8]>>);

impl Raw {
    pub fn new(bytes: &[u8]) -> Self {
        Self(Some(bytes.into()))
    }

    /// Empty for a model that came from a file.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// Who answers at the end of a route.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub guid: Guid,
    pub kind: NodeType,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// It is a SHARP aggregation node.
    pub internal: bool,
    pub port_count: PortNumber,
    pub pkey_capacity: u16,
    /// The port by which the request came in.
    pub arrival: PortNumber,
    /// That port's GUID. On a switch it is that of port 0.
    pub port_guid: Guid,
    pub raw: Raw,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub text: Name,
    pub raw: Raw,
}

#[derive(Clone, Debug, Default)]
pub struct SwitchReading {
    pub setup: SwitchSetup,
    pub enhanced_port0: bool,
    pub raw: Raw,
}

#[derive(Clone, Debug, Default)]
pub struct PortReading {
    pub state: PortState,
    pub physical_state: PhysicalState,
    pub rate: Option<Rate>,
    pub abilities: Abilities,
    pub setup: PortSetup,
    pub capabilities: PortCapabilities,
    pub m_key: MKeyState,
    pub link: Option<LinkReport>,
    pub raw: Raw,
}

/// What an Omni-Path port tells of its link beyond its state and rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkReport {
    /// The lanes that the link trained with. It drops a lane that fails, in either direction, and stays up.
    pub lanes: u8,
    pub lanes_sending: u8,
    pub lanes_receiving: u8,
    /// Why the link last went down, by this port and by its neighbour. A manager may clear both.
    pub down_reason: LinkDownReason,
    pub neighbor_down_reason: LinkDownReason,
}

impl LinkReport {
    /// The lanes that have been dropped from the direction in which this port receives.
    pub fn lanes_down(self) -> u8 {
        self.lanes.saturating_sub(self.lanes_receiving)
    }

    pub fn is_downgraded(self) -> bool {
        self.lanes_sending.min(self.lanes_receiving) < self.lanes
    }

    /// The more telling of the two reasons.
    pub fn why_down(self) -> Option<LinkDownReason> {
        let vague = [LinkDownReason::NONE, LinkDownReason::UNKNOWN, LinkDownReason::NEIGHBOR_UNKNOWN];
        [self.down_reason, self.neighbor_down_reason].into_iter().find(|reason| !vague.contains(reason))
    }
}
