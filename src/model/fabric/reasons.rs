//! Why a part of the fabric is unknown, or carries no routes.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::types::{DirectedRoute, PortId};

/// Why a device did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum DeviceError {
    #[error("no answer")]
    NoAnswer,
    /// With the status, in the words of the device's protocol.
    #[error("refused: {0}")]
    Refused(String),
    #[error("malformed reply: {0}")]
    Malformed(String),
    /// Our own port would not send the request.
    #[error("{0}")]
    NotSent(String),
    /// It was not asked, since it would ignore us.
    #[error("it has an M_Key that this SM does not know")]
    Locked,
    /// It no longer holds what it has just been given.
    #[error("it has restarted in mid-sweep")]
    Restarted,
}

/// Something that discovery could not learn. What lies behind this port is unknown, not absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub port: PortId,
    pub why: GapReason,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GapReason {
    SwitchUnread(DeviceError),
    PortUnread(DeviceError),
    NeighbourUnread(DeviceError),
    NeighbourPortUnread(DeviceError),
    NeighbourMakesNoSense,
    TooManyHops,
    OwnPortDown,
    HiddenBySa,
    /// A file says that the port leads somewhere, and not where.
    NotInFile,
    /// Read back from the history, as it was worded then.
    Recorded(String),
}

impl fmt::Display for GapReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, error) = match self {
            Self::SwitchUnread(error) => ("", error),
            Self::PortUnread(error) => ("PortInfo: ", error),
            Self::NeighbourUnread(error) => ("the neighbour: ", error),
            Self::NeighbourPortUnread(error) => ("the neighbour's PortInfo: ", error),
            Self::NeighbourMakesNoSense => return f.write_str("the neighbour's NodeInfo makes no sense"),
            Self::TooManyHops => return write!(f, "more than {} hops away", DirectedRoute::MAX_HOPS),
            Self::OwnPortDown => return f.write_str("our own port is down"),
            Self::HiddenBySa => {
                return f.write_str("the SA does not show what is there; it may be in another partition");
            }
            Self::NotInFile => return f.write_str("not explored"),
            Self::Recorded(text) => return f.write_str(text),
        };
        let hint = if *error == DeviceError::NoAnswer { ", possibly protected by an M_Key" } else { "" };
        write!(f, "{subject}{error}{hint}")
    }
}

/// Why the SM keeps routes off a cable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exclusion {
    /// Quarantined until then. Without it the link is drained, or it is marked down and the next sweep tries again.
    pub until: Option<SystemTime>,
    pub reason: ExclusionReason,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ExclusionReason {
    #[error("bounced {times} times within {}", humantime::format_duration(*within))]
    Bounced { times: usize, within: Duration },
    #[error("an operator has drained it")]
    Drained,
    #[error("requests across it time out")]
    TimesOut,
    #[error("a switch on it could not be programmed")]
    SwitchNotProgrammed,
    #[error("could not {step} it: {why}")]
    StepFailed { step: Step, why: DeviceError },
    /// Read back from the history, as it was worded then.
    #[error("{0}")]
    Recorded(String),
}

/// How a link stands that an operator has drained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Drain {
    RoutesOff,
    /// Other links have failed since, and routes use it so that nobody is cut off.
    StillNeeded,
}

/// What the SM does to a port or a switch. It reads as a verb, to be followed by its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Configure,
    SetPKeys,
    Arm,
    SetQos,
    Activate,
    Program,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Configure => "configure",
            Self::SetPKeys => "set the P_Keys of",
            Self::Arm => "arm",
            Self::SetQos => "set the QoS tables of",
            Self::Activate => "activate",
            Self::Program => "program",
        })
    }
}
