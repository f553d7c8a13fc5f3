//! The latest MADs, kept as they came. Every packet of a sweep passes here, so adding one is a copy and no more.

use std::time::SystemTime;

use crate::formats::capture::{Direction, Message, blank_keys};
use crate::types::Lid;
use crate::wire::Layout;
use crate::wire::mad::{Class, Header, MAD_SIZE, Method, Status};

const ROUTINE_KEPT: usize = 1024;
/// Failures, traps and the SA's traffic have a ring of their own, or one round of counters would push them out.
const NOTABLE_KEPT: usize = 256;

#[derive(Clone)]
pub struct Entry {
    number: u64,
    time: SystemTime,
    direction: Direction,
    peer: Lid,
    length: usize,
    /// The message's first bytes, with its keys still in them. What lies beyond `length` is stale.
    start: [u8; MAD_SIZE],
}

#[derive(Default)]
pub struct Recent {
    routine: Ring<ROUTINE_KEPT>,
    notable: Ring<NOTABLE_KEPT>,
    /// How many have ever been added.
    pub total: u64,
}

/// Once it is full, each entry takes the place of the oldest.
#[derive(Default)]
struct Ring<const KEPT: usize> {
    entries: Vec<Entry>,
    next: usize,
}

impl Recent {
    pub fn add(&mut self, time: SystemTime, direction: Direction, peer: Lid, mad: &[u8]) {
        self.total += 1;
        let entry = if is_notable(direction, mad) { self.notable.next_place() } else { self.routine.next_place() };
        entry.number = self.total;
        entry.time = time;
        entry.direction = direction;
        entry.peer = peer;
        entry.length = mad.len();
        let kept = mad.len().min(MAD_SIZE);
        entry.start[..kept].copy_from_slice(&mad[..kept]);
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = [self.routine.entries.as_slice(), &self.notable.entries].concat();
        entries.sort_by_key(|entry| entry.number);
        entries
    }
}

impl<const KEPT: usize> Ring<KEPT> {
    fn next_place(&mut self) -> &mut Entry {
        let place = self.next;
        self.next = (place + 1) % KEPT;
        if place == self.entries.len() {
            self.entries.push(Entry::BLANK);
        }
        &mut self.entries[place]
    }
}

fn is_notable(direction: Direction, mad: &[u8]) -> bool {
    let header = Header::decode(mad).unwrap_or_default();
    let failed = direction == Direction::TimedOut || header.status != Status::OK;
    failed || header.class == Class::SA || matches!(header.method, Method::TRAP | Method::TRAP_REPRESS)
}

impl Entry {
    const BLANK: Self = Self {
        number: 0,
        time: SystemTime::UNIX_EPOCH,
        direction: Direction::Sent,
        peer: Lid::NONE,
        length: 0,
        start: [0; MAD_SIZE],
    };

    pub fn message(&self, own: Lid) -> Message {
        let &Self { number, time, direction, peer, length, .. } = self;
        let mut bytes = self.start[..length.min(MAD_SIZE)].to_vec();
        blank_keys(&mut bytes);
        let (source, destination) = direction.ends(own, peer);
        Message { number, time, direction, source, destination, length, bytes }
    }
}
