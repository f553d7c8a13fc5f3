//! The latest MADs, kept as they came. Every packet of a sweep passes here, so adding one is a copy and no more.

use std::collections::VecDeque;
use std::time::SystemTime;

use super::attributes::blank_keys;
use super::{Direction, Message};
use crate::types::Lid;
use crate::wire::ib::lids::LidRanges;
use crate::wire::mad::{Class, MAD_SIZE, Method};

const ROUTINE: usize = 1024;
/// Failures, traps and the SA's traffic have a ring of their own, or one round of counters would push them out.
const NOTABLE: usize = 256;

#[derive(Clone)]
pub struct Entry {
    number: u64,
    time: SystemTime,
    direction: Direction,
    peer: Lid,
    length: usize,
    start: [u8; MAD_SIZE],
}

#[derive(Default)]
pub struct Recent {
    routine: VecDeque<Entry>,
    notable: VecDeque<Entry>,
    /// How many have ever been added.
    pub total: u64,
}

impl Recent {
    pub fn add(&mut self, time: SystemTime, direction: Direction, peer: Lid, mad: &[u8]) {
        let (mut start, kept) = ([0; MAD_SIZE], mad.len().min(MAD_SIZE));
        start[..kept].copy_from_slice(&mad[..kept]);
        let [_, class, _, method, status_high, status_low, ..] = start;
        let failed = direction == Direction::TimedOut || (status_high & 0x7f, status_low) != (0, 0);
        let notable =
            failed || Class(class) == Class::SA || matches!(Method(method), Method::TRAP | Method::TRAP_REPRESS);
        let (ring, room) = if notable { (&mut self.notable, NOTABLE) } else { (&mut self.routine, ROUTINE) };
        if ring.len() == room {
            ring.pop_front();
        }
        self.total += 1;
        ring.push_back(Entry { number: self.total, time, direction, peer, length: mad.len(), start });
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.routine.iter().chain(&self.notable).cloned().collect();
        entries.sort_by_key(|entry| entry.number);
        entries
    }
}

impl Entry {
    pub fn message(&self, own: Lid) -> Message {
        let &Self { number, time, direction, peer, length, .. } = self;
        let mut bytes = self.start[..length.min(MAD_SIZE)].to_vec();
        blank_keys(&mut bytes);
        let (source, destination) = direction.ends(own, peer);
        Message { number, time, direction, source, destination, length, bytes }
    }
}

impl Direction {
    /// The source and destination of a message between us and `peer`.
    pub(super) fn ends(self, own: Lid, peer: Lid) -> (Lid, Lid) {
        let own = if peer == Lid::PERMISSIVE { peer } else { own };
        if self == Self::Received { (peer, own) } else { (own, peer) }
    }
}
