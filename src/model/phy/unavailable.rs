//! Why a figure is missing. It is shown as n/a with this reason, and never as 0.

use serde::{Deserialize, Serialize};

pub type Known<T> = Result<T, Unavailable>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Unavailable {
    #[error("not read yet")]
    NotRead,
    #[error("telemetry.enabled is off")]
    TurnedOff,
    #[error("only InfiniBand devices tell this")]
    OtherFabric,
    #[error("ibsim has no physical layer")]
    Ibsim,
    #[error("only NVIDIA's devices tell this")]
    OtherVendor,
    #[error("the firmware offers no registers in band")]
    NoRegisters,
    #[error("the device does not have it")]
    Unsupported,
    #[error("the device refuses to tell")]
    Refused,
    #[error("no answer")]
    NoAnswer,
    /// A device drops a request with the wrong VS_Key, so that cannot be told from silence.
    #[error("no answer; the device may want a VS_Key")]
    MayWantKey,
    #[error("no answer; the VS_Key may be wrong")]
    KeyMayBeWrong,
    #[error("the device is busy")]
    Busy,
    #[error("the answer makes no sense")]
    Nonsense,
    #[error("the request could not be sent")]
    NotSent,
    #[error("the counters are saturated")]
    Saturated,
    #[error("links below FDR count no bit errors")]
    BelowFdr,
    #[error("the link is down")]
    LinkDown,
    #[error("the device has no LID, or is not Active")]
    Unreachable,
    #[error("no cable is plugged in")]
    Unplugged,
    #[error("the cable measures nothing")]
    NotMeasured,
    #[error("this FEC mode has none")]
    NotInThisMode,
    #[error("the device does not say which of the module's lanes are this port's")]
    UnknownLanes,
    #[error("a rate takes two readings")]
    ReadOnce,
    #[error("history does not hold it")]
    NotRecorded,
}

impl Unavailable {
    /// Whether the device should have told, so that a fault could be hiding there. The other reasons are its nature.
    pub fn is_failure(self) -> bool {
        use Unavailable::*;
        matches!(self, Refused | NoAnswer | MayWantKey | KeyMayBeWrong | Busy | Nonsense | NotSent | Saturated)
    }
}

/// What cannot be seen where a figure is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    BitErrors,
    /// A module's light and heat.
    Module,
    /// A switch's heat, fans and power supplies.
    Chassis,
}
