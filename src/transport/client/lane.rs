//! Decides which waiting request goes next. Each kind of traffic has a lane, so that none holds up another.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// Stands for the agent that a request goes to.
pub type Destination = u64;

/// Where the window starts, and below which it no longer shrinks: it is what OpenSM always uses.
const SMALLEST_WINDOW: usize = 4;

pub struct Lane<R> {
    pub limits: Limits,
    window: usize,
    /// Answers since the window last changed.
    answered: usize,
    /// Until a request is lost, each answer widens the window.
    seen_loss: bool,
    /// Requests in flight that are not yet overdue. Only these fill the window, so silent nodes delay nobody.
    fresh: usize,
    flying: usize,
    queues: FxHashMap<Destination, Queue<R>>,
    /// Destinations that have a request waiting and room for it, in turn.
    ready: VecDeque<Destination>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub window: usize,
    /// The most requests in flight, overdue ones included.
    pub flying: usize,
    pub per_destination: usize,
}

struct Queue<R> {
    waiting: VecDeque<R>,
    flying: usize,
    listed: bool,
}

impl<R> Lane<R> {
    pub fn new(limits: Limits) -> Self {
        let (queues, ready) = Default::default();
        Self { limits, window: SMALLEST_WINDOW, answered: 0, seen_loss: false, fresh: 0, flying: 0, queues, ready }
    }

    pub fn window(&self) -> usize {
        self.window.min(self.limits.window)
    }

    /// Queues a request. A retry goes ahead of others for its destination.
    pub fn push(&mut self, destination: Destination, request: R, retry: bool) {
        let empty = || Queue { waiting: VecDeque::new(), flying: 0, listed: false };
        let queue = self.queues.entry(destination).or_insert_with(empty);
        if retry {
            queue.waiting.push_front(request);
        } else {
            queue.waiting.push_back(request);
        }
        self.review(destination);
    }

    /// The next request that may be sent. The caller later reports it as [`Self::landed`].
    pub fn take(&mut self) -> Option<R> {
        if self.fresh >= self.window() || self.flying >= self.limits.flying {
            return None;
        }
        let destination = self.ready.pop_front()?;
        let queue = self.queues.get_mut(&destination)?;
        let request = queue.waiting.pop_front();
        (queue.listed, queue.flying) = (false, queue.flying + 1);
        (self.fresh, self.flying) = (self.fresh + 1, self.flying + 1);
        self.review(destination);
        request
    }

    pub fn overdue(&mut self) {
        self.fresh -= 1;
    }

    pub fn landed(&mut self, destination: Destination, fresh: bool) {
        self.fresh -= usize::from(fresh);
        self.flying -= 1;
        if let Some(queue) = self.queues.get_mut(&destination) {
            queue.flying -= 1;
        }
        self.review(destination);
    }

    /// Adapts the window. Only an answered retry proves loss on the way, as opposed to a dead node.
    pub fn answered(&mut self, after_loss: bool) {
        self.answered += 1;
        self.seen_loss |= after_loss;
        if after_loss {
            (self.window, self.answered) = ((self.window() / 2).max(SMALLEST_WINDOW), 0);
        } else if (!self.seen_loss || self.answered >= self.window * self.window) && self.window < self.limits.window {
            // After a loss growth is slow, since each further one costs a whole timeout.
            (self.window, self.answered) = (self.window + 1, 0);
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = R> {
        self.ready.clear();
        self.queues.drain().flat_map(|(_, queue)| queue.waiting)
    }

    fn review(&mut self, destination: Destination) {
        let Some(queue) = self.queues.get_mut(&destination) else { return };
        if queue.waiting.is_empty() {
            if queue.flying == 0 {
                self.queues.remove(&destination);
            }
        } else if !queue.listed && queue.flying < self.limits.per_destination {
            queue.listed = true;
            self.ready.push_back(destination);
        }
    }
}
