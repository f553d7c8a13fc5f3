//! What the client has sent and received since it started.

use rustc_hash::FxHashMap;

use crate::wire::Layout;
use crate::wire::mad::{Class, Header, Method, Status};

#[derive(Clone, Debug, Default)]
pub struct ClientStats {
    /// Packets by class, method and attribute, with retransmits and our own responses.
    pub sent: FxHashMap<(Class, Method, u16), u64>,
    /// Replies by status.
    pub replies: FxHashMap<Status, u64>,
    pub retransmits: u64,
    /// Requests given up after the last retry.
    pub exhausted: u64,
    /// Replies that came late or twice.
    pub unmatched: u64,
    pub malformed: u64,
    /// Requests from others that found no listener, or no room with it.
    pub unserved: u64,
    /// The present size of the SMP window.
    pub smp_window: usize,
}

impl ClientStats {
    pub(super) fn count_sent(&mut self, mad: &[u8]) {
        let header = Header::decode(mad).unwrap_or_default();
        *self.sent.entry((header.class, header.method, header.attribute)).or_default() += 1;
    }

    /// How many of the packets sent pass a test of their class and method.
    pub fn sent_where(&self, wanted: impl Fn(Class, Method) -> bool) -> u64 {
        self.sent.iter().filter(|((class, method, _), _)| wanted(*class, *method)).map(|(_, count)| count).sum()
    }
}
