//! The state of a link, in one word.

use super::node::PortRef;
use super::snapshot::Fabric;
use crate::types::{PhysicalState, PortState};

/// The one thing that says most about a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkState {
    Unknown,
    Disabled,
    Drained,
    Quarantined,
    /// Kept out of the routes, with no time set for its return.
    Unrouted,
    /// Down, though it once had a peer.
    Lost,
    Unused,
    Stale,
    Active,
    Init,
    Armed,
}

impl LinkState {
    pub const ALL: [Self; 11] = [
        Self::Unknown,
        Self::Disabled,
        Self::Drained,
        Self::Quarantined,
        Self::Unrouted,
        Self::Lost,
        Self::Unused,
        Self::Stale,
        Self::Active,
        Self::Init,
        Self::Armed,
    ];

    pub fn of(fabric: &Fabric, at: PortRef) -> Self {
        let port = &fabric[at];
        let ends = || [Some(at), port.peer].into_iter().flatten();
        if !port.known {
            Self::Unknown
        } else if port.physical_state == PhysicalState::DISABLED {
            Self::Disabled
        } else if port.drain.is_some() && port.is_up() {
            Self::Drained
        } else if port.drain.is_some() {
            Self::Lost
        } else if let Some(exclusion) = ends().find_map(|end| fabric[end].excluded.as_ref()) {
            if exclusion.until.is_some() { Self::Quarantined } else { Self::Unrouted }
        } else if !port.is_up() {
            if port.lost.is_some() { Self::Lost } else { Self::Unused }
        } else if ends().any(|end| fabric[end.node].stale) {
            Self::Stale
        } else if port.is_active() {
            Self::Active
        } else if port.state == PortState::INIT {
            Self::Init
        } else {
            Self::Armed
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unknown => "Unknown",
            Self::Disabled => "Disabled",
            Self::Drained => "Drained",
            Self::Quarantined => "Quarantined",
            Self::Unrouted => "Unrouted",
            Self::Lost | Self::Unused => "Down",
            Self::Stale => "Stale",
            Self::Active => "Active",
            Self::Init => "Init",
            Self::Armed => "Armed",
        }
    }
}
