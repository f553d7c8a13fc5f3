//! The local adapter, and the packets that pass it.

use serde::{Deserialize, Serialize};

pub use crate::formats::capture::{Direction, FileStatus, Latest, Message, Section};
pub use crate::types::adapter::ReceiveStats;
pub use crate::types::adapter::{Adapter, AdapterPort, DevicePort, LinkLayer};

super::requests!(Local {
    Adapters => Host,
    Packets => Latest,
});

/// Asks for the adapters of the engine's host. That can be hundreds of commands to their firmware, so ask seldom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapters;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// On a simulated fabric, only the node that the engine is attached to.
    pub adapters: Vec<Adapter>,
    pub in_use: DevicePort,
    pub has_qp0: bool,
    /// Why the adapter's own events do not reach the event log, and how to mend that. None if they do.
    pub no_events: Option<String>,
    /// The queue of arriving MADs.
    pub receive: ReceiveStats,
}

/// Asks for the latest MADs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packets {
    /// Any text is a valid filter: see [`Packets::FILTER_HINT`].
    pub filter: String,
    /// The most that are wanted.
    pub limit: usize,
}

impl Packets {
    pub const FILTER_HINT: &str = "words, FIELD=VALUE, peer=LID, error; ! excludes";
}
