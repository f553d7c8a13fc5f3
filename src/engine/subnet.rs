//! What the subnet manager hands to the subnet administrator.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::broadcast;

use super::driver::Notice;
use crate::formats::partitions::Partition;
use crate::model::fabric::Fabric;
use crate::routing::Routes;
use crate::types::{Gid, Guid};

/// The traps that we receive as an SM, each with its issuer.
pub type NoticeSender = broadcast::Sender<(Notice, Gid)>;

/// The outcome of the master's last sweep that changed anything.
pub struct Subnet {
    /// Its end ports have their `pkeys`.
    pub fabric: Arc<Fabric>,
    /// The tables that the switches hold.
    pub routes: Arc<Routes>,
    pub prefix: u64,
    /// The default one first.
    pub partitions: Arc<[Partition]>,
    /// For each switch, a number that changes whenever the switch may have lost its tables.
    pub boots: FxHashMap<Guid, u64>,
}
