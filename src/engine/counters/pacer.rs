//! The cap on packets a second, and the measure of them.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// How much unused allowance may be caught up. Timers are too coarse to space single packets.
const BURST: Duration = Duration::from_millis(5);

/// When both have packets waiting they take turns, so that a long round does not hold up the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Round,
    Screen,
}

pub struct Pacer {
    cap: Cell<Option<NonZeroU32>>,
    /// When the next packet may go.
    next: Cell<Instant>,
    queues: [Mutex<()>; 2],
    sent: Cell<u64>,
}

impl Pacer {
    pub fn new() -> Self {
        let (cap, queues, sent) = Default::default();
        Self { cap, next: Cell::new(Instant::now()), queues, sent }
    }

    /// 0 lifts the cap.
    pub fn set_cap(&self, packets_per_second: u32) {
        self.cap.set(NonZeroU32::new(packets_per_second));
    }

    pub fn sent(&self) -> u64 {
        self.sent.get()
    }

    /// Waits until one packet may go.
    pub async fn turn(&self, queue: Queue) {
        if self.cap.get().is_some() {
            let _first = self.queues[queue as usize].lock().await;
            let at = self.reserve(1);
            if at > Instant::now() {
                sleep_until(at).await;
            }
        }
        self.sent.set(self.sent.get() + 1);
    }

    /// Accounts for packets that the client sent again by itself.
    pub fn charge(&self, packets: u32) {
        self.reserve(packets);
        self.sent.set(self.sent.get() + u64::from(packets));
    }

    fn reserve(&self, packets: u32) -> Instant {
        let now = Instant::now();
        let at = self.next.get().max(now.checked_sub(BURST).unwrap_or(now));
        self.next
            .set(at + self.cap.get().map_or(Duration::ZERO, |cap| Duration::from_secs(packets.into()) / cap.get()));
        at
    }
}
