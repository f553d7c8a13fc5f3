//! The receive loop: completions are taken in bounded batches, and buffers go round through a pool.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use serde::Serialize;

/// The number of one of a link's equal buffers.
pub type Slot = usize;

/// The two ends of a reliable connection, with one completion queue. A posted buffer belongs to the adapter until its
/// completion has been polled.
pub trait Link {
    fn buffer(&mut self, slot: Slot) -> &mut [u8];
    fn post_send(&mut self, slot: Slot, length: usize) -> io::Result<()>;
    fn post_receive(&mut self, slot: Slot) -> io::Result<()>;
    /// Appends at most `limit` completions.
    fn poll(&mut self, limit: usize, completions: &mut Vec<Completion>) -> io::Result<()>;
}

pub enum Completion {
    Sent(Slot),
    Received {
        slot: Slot,
        length: usize,
    },
    /// With the status by name.
    Failed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RingStats {
    /// Messages thrown away unread, because the pool had no buffer to post in their place.
    pub dropped: u64,
    pub longest_queue: usize,
    pub largest_batch: usize,
    /// Buffers that are not posted, queued or being sent.
    pub pool_size: usize,
    pub smallest_pool: usize,
}

pub struct Ring<'a, L> {
    link: &'a mut L,
    batch: usize,
    pool: Vec<Slot>,
    /// Messages that have arrived and wait to be read.
    queue: VecDeque<(Slot, usize)>,
    completions: Vec<Completion>,
    stats: RingStats,
    /// Sends that have not completed.
    pub sending: usize,
    pub failures: BTreeMap<String, u64>,
}

impl<'a, L: Link> Ring<'a, L> {
    /// Posts `receives` of the link's `slots` buffers, and pools the rest.
    pub fn new(link: &'a mut L, slots: usize, receives: usize, batch: usize) -> io::Result<Self> {
        for slot in 0..receives {
            link.post_receive(slot)?;
        }
        let pool: Vec<_> = (receives..slots).collect();
        let stats = RingStats { smallest_pool: pool.len(), ..RingStats::default() };
        Ok(Self {
            link,
            batch,
            pool,
            queue: VecDeque::new(),
            completions: Vec::new(),
            stats,
            sending: 0,
            failures: BTreeMap::new(),
        })
    }

    /// Sends `length` bytes that `fill` writes, unless the pool is empty.
    pub fn send(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> io::Result<bool> {
        let Some(slot) = self.take_buffer() else { return Ok(false) };
        fill(&mut self.link.buffer(slot)[..length]);
        self.link.post_send(slot, length)?;
        self.sending += 1;
        Ok(true)
    }

    /// Serves the software queue, which frees buffers, and only then takes one batch. Says whether anything happened.
    pub fn turn(&mut self, mut read: impl FnMut(&[u8])) -> io::Result<bool> {
        let served = self.queue.len();
        for (slot, length) in self.queue.drain(..) {
            let buffer = self.link.buffer(slot);
            read(&buffer[..length.min(buffer.len())]);
            self.pool.push(slot);
        }
        let mut completions = std::mem::take(&mut self.completions);
        self.link.poll(self.batch, &mut completions)?;
        let taken = completions.len();
        for completion in completions.drain(..) {
            self.complete(completion)?;
        }
        self.completions = completions;
        self.stats.largest_batch = self.stats.largest_batch.max(taken);
        self.stats.longest_queue = self.stats.longest_queue.max(self.queue.len());
        Ok(served + taken > 0)
    }

    pub fn stats(&self) -> RingStats {
        RingStats { pool_size: self.pool.len(), ..self.stats }
    }

    fn complete(&mut self, completion: Completion) -> io::Result<()> {
        match completion {
            Completion::Sent(slot) => {
                self.sending -= 1;
                self.pool.push(slot);
            }
            // The adapter must never be short of receive buffers, even at the price of a message.
            Completion::Received { slot, length } => match self.take_buffer() {
                Some(fresh) => {
                    self.queue.push_back((slot, length));
                    self.link.post_receive(fresh)?;
                }
                None => {
                    self.stats.dropped += 1;
                    self.link.post_receive(slot)?;
                }
            },
            Completion::Failed(status) => *self.failures.entry(status).or_default() += 1,
        }
        Ok(())
    }

    fn take_buffer(&mut self) -> Option<Slot> {
        let slot = self.pool.pop();
        self.stats.smallest_pool = self.stats.smallest_pool.min(self.pool.len());
        slot
    }
}
