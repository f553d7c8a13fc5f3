//! What a driver reads from a device, before it is taken into a node or a port.

use std::sync::Arc;

use super::setup::{MKeyState, PortCapabilities, PortSetup, SwitchSetup};
use crate::types::link::Abilities;
use crate::types::{Guid, Name, NodeType, PhysicalState, PortNumber, PortState, Rate};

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
    pub raw: Raw,
}
