//! What operators have done to ports.

use std::fmt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::types::time;
use crate::types::{Name, PhysicalState, PortId, PortState, Rate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Reset,
    Disable,
    Enable,
    /// Zero the port's hardware counters, for everyone.
    Clear,
    /// End the quarantine of the port's cable.
    Release,
    /// Move the routes off the link, and leave it up.
    Drain,
    Undrain,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reset => "reset",
            Self::Disable => "disable",
            Self::Enable => "enable",
            Self::Clear => "clear",
            Self::Release => "release",
            Self::Drain => "drain",
            Self::Undrain => "undrain",
        })
    }
}

/// What came of an action, for the port that it was carried out on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ActionEffect {
    LinkUp {
        state: PortState,
        rate: Rate,
    },
    LinkDown {
        state: PortState,
        physical_state: PhysicalState,
    },
    /// The port accepted the change, but its state could not be read afterwards.
    Silent,
    Cleared,
    Released,
    Drained,
    Undrained,
}

/// Reads on from the port's label.
impl fmt::Display for ActionEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LinkUp { state, rate } => write!(f, "is {state} at {rate}"),
            Self::LinkDown { state, physical_state } => write!(f, "is {state} ({physical_state})"),
            Self::Silent => f.write_str("took the Set, and has not answered since"),
            Self::Cleared => f.write_str("has had its counters cleared"),
            Self::Released => f.write_str("has left quarantine"),
            Self::Drained => f.write_str("is drained"),
            Self::Undrained => f.write_str("is back in the routes"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ActionEvent {
    /// Emitted once for each confirmed action, before anything is sent.
    Started {
        user: Name,
        action: Action,
        port: PortId,
        /// The port's cable, or for a clear the port alone.
        label: String,
        reason: Option<Name>,
    },
    Done {
        action: Action,
        /// The end of the cable that got the Set.
        label: String,
        effect: ActionEffect,
    },
    Failed {
        action: Action,
        cause: String,
    },
    Muted {
        user: Name,
        what: String,
        until: SystemTime,
        reason: Name,
    },
    Unmuted {
        user: Name,
        what: String,
    },
    Forgotten {
        user: Name,
        cable: String,
    },
    /// The action took place, but the log of actions lacks it.
    NotLogged {
        file: PathBuf,
        cause: String,
    },
}

impl fmt::Display for ActionEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { user, action, label, reason: None, .. } => write!(f, "{user}: {action} {label}"),
            Self::Started { user, action, label, reason: Some(reason), .. } => {
                write!(f, "{user}: {action} {label} ({reason})")
            }
            Self::Done { action, label, effect } => write!(f, "{action}: {label} {effect}"),
            Self::Failed { action, cause } => write!(f, "{action}: failed: {cause}"),
            Self::Muted { user, what, until, reason } => {
                write!(f, "{user}: mute {what} until {} ({reason})", time::stamp(*until))
            }
            Self::Unmuted { user, what } => write!(f, "{user}: unmute {what}"),
            Self::Forgotten { user, cable } => write!(f, "{user}: forget {cable}"),
            Self::NotLogged { file, cause } => {
                write!(f, "the action could not be logged in {}: {cause}", file.display())
            }
        }
    }
}
