//! Decides which waiting request goes next. Each kind of traffic has a queue of its own, so that none holds up another.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// Stands for the agent at the end of one route or LID.
pub type AgentId = u64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Destination {
    Agent(AgentId),
    /// Whoever is beyond a cable. Many cables may end at one switch, so all these requests share one limit. Overdue
    /// ones do not count against it, since a switch that was merely busy would have answered.
    Unknown,
}

/// Where the window starts, and below which it no longer shrinks. It is OpenSM's `max_wire_smps`.
const SMALLEST_WINDOW: usize = 4;

pub struct SendQueue<R> {
    pub limits: Limits,
    /// How many requests may be in flight and not yet overdue. It adapts to loss.
    window: usize,
    answers_since_resize: usize,
    /// Until a request is lost, each answer widens the window.
    seen_loss: bool,
    /// The requests that fill the window. Overdue ones do not, so that a few silent nodes delay nobody.
    not_overdue: usize,
    in_flight: usize,
    by_destination: FxHashMap<Destination, DestinationQueue<R>>,
    /// Destinations that have a request waiting and room for it, in turn.
    ready: VecDeque<Destination>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub largest_window: usize,
    /// The most requests in flight, however long they have been.
    pub in_flight: usize,
    pub per_agent: usize,
    pub to_unknown: usize,
}

struct DestinationQueue<R> {
    waiting: VecDeque<R>,
    /// Those that count against its limit.
    in_flight: usize,
    is_ready: bool,
}

impl<R> SendQueue<R> {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            window: SMALLEST_WINDOW,
            answers_since_resize: 0,
            seen_loss: false,
            not_overdue: 0,
            in_flight: 0,
            by_destination: FxHashMap::default(),
            ready: VecDeque::new(),
        }
    }

    pub fn window(&self) -> usize {
        self.window.min(self.limits.largest_window)
    }

    pub fn push(&mut self, destination: Destination, request: R) {
        self.waiting_for(destination).push_back(request);
        self.review(destination);
    }

    /// A retry goes ahead of the other requests for its destination.
    pub fn push_retry(&mut self, destination: Destination, request: R) {
        self.waiting_for(destination).push_front(request);
        self.review(destination);
    }

    pub fn can_send(&self) -> bool {
        !self.ready.is_empty() && self.not_overdue < self.window() && self.in_flight < self.limits.in_flight
    }

    /// The next request that may be sent. The caller later reports it as [`Self::ended`].
    pub fn take(&mut self) -> Option<R> {
        if !self.can_send() {
            return None;
        }
        let destination = self.ready.pop_front()?;
        let queue = self.by_destination.get_mut(&destination)?;
        let request = queue.waiting.pop_front();
        queue.is_ready = false;
        queue.in_flight += 1;
        self.not_overdue += 1;
        self.in_flight += 1;
        self.review(destination);
        request
    }

    pub fn became_overdue(&mut self, destination: Destination) {
        self.not_overdue -= 1;
        if destination == Destination::Unknown {
            self.make_room_at(destination);
        }
    }

    /// A request is no longer in flight.
    pub fn ended(&mut self, destination: Destination, was_overdue: bool) {
        if !was_overdue {
            self.not_overdue -= 1;
        }
        self.in_flight -= 1;
        if !(was_overdue && destination == Destination::Unknown) {
            self.make_room_at(destination);
        }
    }

    /// Halves the window. Only an answered retry proves loss on the way, as opposed to a dead node.
    pub fn answered_after_loss(&mut self) {
        self.seen_loss = true;
        self.resize((self.window() / 2).max(SMALLEST_WINDOW));
    }

    pub fn answered(&mut self) {
        self.answers_since_resize += 1;
        // After a loss growth is slow, since each further one costs a whole timeout.
        let has_earned_it = !self.seen_loss || self.answers_since_resize >= self.window * self.window;
        if has_earned_it && self.window < self.limits.largest_window {
            self.resize(self.window + 1);
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = R> {
        self.ready.clear();
        self.by_destination.drain().flat_map(|(_, queue)| queue.waiting)
    }

    fn resize(&mut self, window: usize) {
        self.window = window;
        self.answers_since_resize = 0;
    }

    fn make_room_at(&mut self, destination: Destination) {
        if let Some(queue) = self.by_destination.get_mut(&destination) {
            queue.in_flight -= 1;
        }
        self.review(destination);
    }

    fn waiting_for(&mut self, destination: Destination) -> &mut VecDeque<R> {
        let empty = || DestinationQueue { waiting: VecDeque::new(), in_flight: 0, is_ready: false };
        &mut self.by_destination.entry(destination).or_insert_with(empty).waiting
    }

    /// Lists the destination as ready if it is, and forgets it if it is idle.
    fn review(&mut self, destination: Destination) {
        let Some(queue) = self.by_destination.get_mut(&destination) else { return };
        let limit = match destination {
            Destination::Agent(_) => self.limits.per_agent,
            Destination::Unknown => self.limits.to_unknown,
        };
        if queue.waiting.is_empty() {
            if queue.in_flight == 0 {
                self.by_destination.remove(&destination);
            }
        } else if !queue.is_ready && queue.in_flight < limit {
            queue.is_ready = true;
            self.ready.push_back(destination);
        }
    }
}
