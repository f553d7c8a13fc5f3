//! What went wrong on fabtop's own host: with the engine, its socket, its settings or its simulator.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum HostFailure {
    #[error("the engine has stopped")]
    EngineStopped,
    /// It has stopped, and its status says why.
    #[error("{cause}")]
    EngineFailed { cause: String },
    #[error("the engine answered another question")]
    WrongAnswer,
    #[error("the stored history does not tell that")]
    OnlyHistory,
    #[error("fabtop is running read-only")]
    ReadOnly,
    #[error("this socket is read-only")]
    ReadOnlySocket,
    #[error("the read-only socket does not tell that; attach to the daemon's own socket")]
    OwnerOnly,
    #[error("the connection to the daemon was lost")]
    ConnectionLost,
    #[error("the request cannot be sent to the daemon: {cause}")]
    RequestNotSent { cause: String },
    #[error("{cause}")]
    AdaptersNotListed { cause: String },
    #[error("this engine keeps no packets")]
    NoPackets,
    #[error("faults can be made only on a simulated fabric")]
    NotSimulated,
    #[error("{cause}")]
    SimulatorRefused { cause: String },
}
