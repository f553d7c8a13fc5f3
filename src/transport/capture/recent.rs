//! The latest MADs, kept as they came. Every packet of a sweep passes here, so adding one is a copy and no more.

use std::collections::VecDeque;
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
    /// The message's first bytes, with its keys still in them.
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
        let mut start = [0; MAD_SIZE];
        let kept = mad.len().min(MAD_SIZE);
        start[..kept].copy_from_slice(&mad[..kept]);
        self.total += 1;
        let entry = Entry { number: self.total, time, direction, peer, length: mad.len(), start };
        if entry.is_notable() {
            push(&mut self.notable, NOTABLE_KEPT, entry);
        } else {
            push(&mut self.routine, ROUTINE_KEPT, entry);
        }
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.routine.iter().chain(&self.notable).cloned().collect();
        entries.sort_by_key(|entry| entry.number);
        entries
    }
}

fn push(ring: &mut VecDeque<Entry>, capacity: usize, entry: Entry) {
    if ring.len() == capacity {
        ring.pop_front();
    }
    ring.push_back(entry);
}

impl Entry {
    fn is_notable(&self) -> bool {
        let header = Header::decode(&self.start).unwrap_or_default();
        let failed = self.direction == Direction::TimedOut || header.status != Status::OK;
        failed || header.class == Class::SA || matches!(header.method, Method::TRAP | Method::TRAP_REPRESS)
    }

    pub fn message(&self, own: Lid) -> Message {
        let &Self { number, time, direction, peer, length, .. } = self;
        let mut bytes = self.start[..length.min(MAD_SIZE)].to_vec();
        blank_keys(&mut bytes);
        let (source, destination) = direction.ends(own, peer);
        Message { number, time, direction, source, destination, length, bytes }
    }
}
