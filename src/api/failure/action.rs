//! Why an action on a port was refused, or did not work. `port`, `peer` and `cable` hold labels.

use serde::{Deserialize, Serialize};

use crate::types::{Guid, Lid, PortId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ActionFailure {
    #[error("{0} is not on the fabric")]
    NoSuchPort(PortId),
    #[error("{port} cannot be set from here, since our port cannot send SMPs")]
    NoSmps { port: String },
    #[error("{port} is a switch's management port, which has no link; name one as NODE:NUMBER")]
    ManagementPort { port: String },
    #[error("{port} is disabled; enable it instead")]
    ResetWhileDisabled { port: String },
    #[error("{port} is already disabled")]
    AlreadyDisabled { port: String },
    #[error("{port} is not disabled")]
    NotDisabled { port: String },
    #[error("{0}, so it is disabled only when forced")]
    NotForced(Danger),
    #[error("no port was named")]
    NoPorts,
    #[error("an action takes at most {most} ports")]
    TooManyPorts { most: usize },
    #[error("only the master can move routes, and {}. If that is a fabtop, drain there, with --attach. \
         Otherwise use `port disable`, which loses packets until the master has routed round the link", master.as_ref().map_or("there is none".into(), |master| format!("that is {master}")))]
    NotMaster { master: Option<String> },
    #[error("nothing was drained, since that would cut off {adapters}")]
    DrainCutsOff { adapters: String },
    #[error("{cable} is the only way to what is on it, so it cannot be drained")]
    NotBetweenSwitches { cable: String },
    #[error("{port} has no cable")]
    NoCable { port: String },
    #[error("{cable} is already drained")]
    AlreadyDrained { cable: String },
    #[error("{cable} is not drained here")]
    NotDrained { cable: String },
    #[error("{cable} is not in quarantine here")]
    NotQuarantined { cable: String },

    #[error("{port} has no LID, so its counters cannot be reached")]
    NoLid { port: String },
    #[error("LID {lid} now belongs to {owner}; sweep, and try again")]
    LidMoved { lid: Lid, owner: Guid },
    #[error("the counters of {port} were not cleared: {cause}")]
    NotCleared { port: String, cause: String },

    #[error("{port} cannot be reached")]
    Unreachable { port: String },
    #[error("{port}: {cause}")]
    RequestFailed { port: String, cause: String },
    #[error("{port} did not answer the Set; it may be protected by an M_Key")]
    SetUnanswered { port: String },
    #[error("the fabric has been recabled since the last sweep; sweep, and try again")]
    Recabled,
    #[error("{cable} has come up meanwhile; nothing was sent")]
    CameUp { cable: String },
    #[error("{port} now leads to {peer}; nothing was sent")]
    OtherPeer { port: String, peer: String },
    #[error("the other end of {port} cannot be confirmed ({cause}); sweep, and try again")]
    PeerUnconfirmed { port: String, cause: String },
}

/// Why a link is disabled only by force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Danger {
    #[error("this is fabtop's own link")]
    OwnLink,
    #[error("this is the only link to part of the fabric")]
    OnlyLink,
}
