//! Which ports are to be asked to register again, and until when they may.
//!
//! On ClientReregister the kernel forgets its groups without leaving them (`mcast_event_handler` in
//! `core/multicast.c`), and its clients join those that they still want.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::types::Guid;

/// How long a port keeps the memberships that it has not renewed, after it was asked to.
const GRACE_PERIOD: Duration = Duration::from_secs(120);
/// The wait after a failure doubles from the first of these to the second.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// Ports are named by their own GUIDs.
#[derive(Default)]
pub struct Reregistration {
    to_ask: BTreeMap<Guid, Attempt>,
    deadlines: FxHashMap<Guid, Instant>,
}

struct Attempt {
    not_before: Instant,
    next_wait: Duration,
}

impl Reregistration {
    pub fn request(&mut self, port: Guid) {
        self.deadlines.remove(&port);
        self.to_ask.insert(port, Attempt { not_before: Instant::now(), next_wait: FIRST_RETRY });
    }

    pub fn cancel(&mut self, port: Guid) {
        self.to_ask.remove(&port);
        self.deadlines.remove(&port);
    }

    /// For a port that need not be asked. Its branches of the last master's trees still end as if it had been.
    pub fn excuse(&mut self, port: Guid) {
        self.deadlines.insert(port, Instant::now() + GRACE_PERIOD);
    }

    pub fn has_yet_to_ask(&self, port: Guid) -> bool {
        self.to_ask.contains_key(&port)
    }

    pub fn is_idle(&self) -> bool {
        self.to_ask.is_empty()
    }

    /// Up to `count` ports that may be asked now.
    pub fn due(&self, count: usize) -> Vec<Guid> {
        let now = Instant::now();
        let due = self.to_ask.iter().filter(|(_, attempt)| attempt.not_before <= now);
        due.map(|(&port, _)| port).take(count).collect()
    }

    pub fn note_asked(&mut self, port: Guid) {
        if self.to_ask.remove(&port).is_some() {
            self.deadlines.insert(port, Instant::now() + GRACE_PERIOD);
        }
    }

    pub fn note_failure(&mut self, port: Guid) {
        if let Some(attempt) = self.to_ask.get_mut(&port) {
            attempt.not_before = Instant::now() + attempt.next_wait;
            attempt.next_wait = (attempt.next_wait * 2).min(LONGEST_RETRY);
        }
    }

    /// The ports whose grace period has just ended.
    pub fn take_overdue(&mut self) -> FxHashSet<Guid> {
        let now = Instant::now();
        self.deadlines.extract_if(|_, deadline| *deadline <= now).map(|(port, _)| port).collect()
    }
}
