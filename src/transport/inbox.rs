//! The bounded queue between a transport's receiving side and the client, with its pool of buffers.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use super::{Address, Packet, TransportError};
pub use crate::types::adapter::ReceiveStats;
use crate::wire::Layout;
use crate::wire::mad::{Class, Header, MAD_SIZE};

/// The most packets handed over at once, so that timers and other tasks get their turn.
pub const BATCH: usize = 64;
/// The most packets that wait in each of the two queues. Far above any window, so that only a flood is dropped.
const CAPACITY: usize = 4096;
/// The most buffers that are kept for reuse.
const POOL_SIZE: usize = 512;

#[derive(Default)]
pub struct Inbox(Mutex<State>);

#[derive(Default)]
struct State {
    /// Replies, traps and SMInfo, which a flood of SA requests must neither delay nor crowd out.
    urgent: VecDeque<Packet>,
    sa_requests: VecDeque<Packet>,
    pool: Vec<Vec<u8>>,
    waker: Option<Waker>,
    closed: Option<TransportError>,
    dropped: u64,
    largest_batch: usize,
}

impl Inbox {
    /// Queues a copy of `mad`, or counts it as dropped if the queue is full.
    pub fn push(&self, from: Address, mad: &[u8], timed_out: bool) {
        let header = Header::decode(mad).unwrap_or_default();
        let mut guard = self.lock();
        let state = &mut *guard;
        let solicited = timed_out || header.method.is_response();
        let queue = if header.class == Class::SA && !solicited { &mut state.sa_requests } else { &mut state.urgent };
        // Replies keep half of their queue to themselves, whatever a trap storm does.
        let capacity = if solicited { 2 * CAPACITY } else { CAPACITY };
        if queue.len() >= capacity {
            state.dropped += 1;
            return;
        }
        let mut buffer = state.pool.pop().unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(mad);
        queue.push_back(Packet { from, mad: buffer, timed_out });
        wake(guard);
    }

    /// Makes receiving fail once the queue is empty.
    pub fn close(&self, why: TransportError) {
        let mut state = self.lock();
        state.closed = Some(why);
        wake(state);
    }

    /// As [`super::Transport::poll_receive`].
    pub fn poll(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        let state = &mut *self.lock();
        let room = POOL_SIZE.saturating_sub(state.pool.len());
        let spent = batch.drain(..).map(|packet| packet.mad);
        // A long table's buffer is freed, and not kept.
        state.pool.extend(spent.filter(|buffer| buffer.capacity() == MAD_SIZE).take(room));
        for queue in [&mut state.urgent, &mut state.sa_requests] {
            batch.extend(queue.drain(..queue.len().min(BATCH - batch.len())));
        }
        state.largest_batch = state.largest_batch.max(batch.len());
        if !batch.is_empty() {
            return Poll::Ready(Ok(()));
        }
        if let Some(why) = &state.closed {
            return Poll::Ready(Err(why.clone()));
        }
        state.waker = Some(cx.waker().clone());
        Poll::Pending
    }

    pub fn stats(&self) -> ReceiveStats {
        let state = self.lock();
        ReceiveStats {
            dropped: state.dropped,
            queued: state.urgent.len() + state.sa_requests.len(),
            largest_batch: state.largest_batch,
            pool_size: state.pool.len(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lets go of the lock first, since the task that is woken takes it at once.
fn wake(mut state: MutexGuard<'_, State>) {
    let waker = state.waker.take();
    drop(state);
    if let Some(waker) = waker {
        waker.wake();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::ib::notice::Notice;
    use crate::wire::mad::Method;

    #[test]
    fn a_flood_of_sa_requests_is_bounded_and_a_trap_goes_first() {
        let inbox = Inbox::default();
        let mad = |class, method| Header::request::<Notice>(class, method, 0).into_mad();
        for _ in 0..CAPACITY + 5 {
            inbox.push(Address::default(), &mad(Class::SA, Method::GET), false);
        }
        inbox.push(Address::default(), &mad(Class::SUBNET, Method::TRAP), false);

        let mut cx = Context::from_waker(Waker::noop());
        let mut batch = Vec::new();
        assert!(inbox.poll(&mut cx, &mut batch).is_ready());
        assert_eq!(batch.len(), BATCH);
        assert_eq!(Header::decode(&batch[0].mad).unwrap().method, Method::TRAP);
        assert!(inbox.poll(&mut cx, &mut batch).is_ready());
        let stats = inbox.stats();
        assert_eq!(stats.dropped, 5);
        assert_eq!(stats.largest_batch, BATCH);
        assert_eq!(stats.pool_size, BATCH);
    }
}
