//! The ports that cannot join a group. A host shows little of that: its IPoIB interface just has no carrier.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::event::JoinRefusal;
use crate::types::{Gid, Guid};

/// IPoIB tries again at least every 16 seconds (`IPOIB_MAX_BACKOFF_SECONDS`). Other clients try once.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

/// The latest refusal of each port, by its own GUID.
#[derive(Default)]
pub struct RefusedJoins(BTreeMap<Guid, RefusedJoin>);

pub struct RefusedJoin {
    pub mgid: Gid,
    pub reason: JoinRefusal,
    last_tried: Instant,
}

impl RefusedJoins {
    pub fn iter(&self) -> impl Iterator<Item = (Guid, &RefusedJoin)> {
        self.0.iter().map(|(&port, refused)| (port, refused))
    }

    pub fn note_refusal(&mut self, port: Guid, mgid: Gid, reason: JoinRefusal) {
        self.0.insert(port, RefusedJoin { mgid, reason, last_tried: Instant::now() });
    }

    pub fn note_success(&mut self, port: Guid, mgid: Gid) {
        if self.0.get(&port).is_some_and(|refused| refused.mgid == mgid) {
            self.0.remove(&port);
        }
    }

    pub fn expire(&mut self) {
        self.0.retain(|_, refused| refused.last_tried.elapsed() < REMEMBERED_FOR);
    }
}
