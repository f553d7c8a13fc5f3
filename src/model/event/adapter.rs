//! What an adapter announces by itself.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::{Name, PortNumber};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdapterEvent {
    pub device: Name,
    /// None when it concerns the whole device.
    pub port: Option<PortNumber>,
    pub change: AdapterChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdapterChange {
    PortUp,
    PortDown,
    Lid,
    PKeys,
    Sm,
    Reregister,
    Gids,
    DeviceFailed,
    DeviceRemoved,
}

impl AdapterChange {
    /// From an `ibv_event_type`. The other codes concern queues, which a watcher does not have.
    pub fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            8 => Self::DeviceFailed,
            9 => Self::PortUp,
            10 => Self::PortDown,
            11 => Self::Lid,
            12 => Self::PKeys,
            13 => Self::Sm,
            17 => Self::Reregister,
            18 => Self::Gids,
            _ => return None,
        })
    }

    pub fn is_fault(self) -> bool {
        matches!(self, Self::PortDown | Self::DeviceFailed | Self::DeviceRemoved)
    }
}

impl fmt::Display for AdapterEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.change {
            AdapterChange::PortUp => "is up",
            AdapterChange::PortDown => "went down",
            AdapterChange::Lid => "has a new LID",
            AdapterChange::PKeys => "has a new P_Key table",
            AdapterChange::Sm => "has a new subnet manager",
            AdapterChange::Reregister => "was asked by its subnet manager to register again",
            AdapterChange::Gids => "has a new GID table",
            AdapterChange::DeviceFailed => "had a fatal error",
            AdapterChange::DeviceRemoved => "was removed",
        };
        match self.port {
            Some(port) => write!(f, "{}:{port} {what}", self.device),
            None => write!(f, "{} {what}", self.device),
        }
    }
}
