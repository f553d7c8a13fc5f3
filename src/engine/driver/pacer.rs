//! A cap on the packets a second that go to one agent or to the whole fabric, and the count of them.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// How much unused allowance may be caught up. Timers are too coarse to space single packets.
const BURST: Duration = Duration::from_millis(5);

/// When both have packets waiting they take turns, so that a long round does not hold up a console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Background,
    Interactive,
}

pub struct Pacer {
    packets_per_second: Cell<Option<NonZeroU32>>,
    next_slot: Cell<Instant>,
    /// Only the head of each queue holds its lock, and so only those two compete for the next slot.
    background: Mutex<()>,
    interactive: Mutex<()>,
    sent: Cell<u64>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            packets_per_second: Cell::new(None),
            next_slot: Cell::new(earliest_slot()),
            background: Mutex::new(()),
            interactive: Mutex::new(()),
            sent: Cell::new(0),
        }
    }
}

impl Pacer {
    /// 0 lifts the cap.
    pub fn set_cap(&self, packets_per_second: u32) {
        self.packets_per_second.set(NonZeroU32::new(packets_per_second));
    }

    pub fn sent(&self) -> u64 {
        self.sent.get()
    }

    /// Waits until one packet may go.
    pub async fn wait_for_slot(&self, queue: Queue) {
        if self.packets_per_second.get().is_some() {
            let _head_of_queue = match queue {
                Queue::Background => self.background.lock().await,
                Queue::Interactive => self.interactive.lock().await,
            };
            let slot = self.reserve(1);
            if slot > Instant::now() {
                sleep_until(slot).await;
            }
        }
        self.sent.set(self.sent.get() + 1);
    }

    /// Accounts for packets that the client sent again by itself.
    pub fn charge_retries(&self, packets: u32) {
        self.reserve(packets);
        self.sent.set(self.sent.get() + u64::from(packets));
    }

    /// Takes the next slots, and returns the time of the first.
    fn reserve(&self, packets: u32) -> Instant {
        let slot = self.next_slot.get().max(earliest_slot());
        let length = match self.packets_per_second.get() {
            Some(cap) => Duration::from_secs(packets.into()) / cap.get(),
            None => Duration::ZERO,
        };
        self.next_slot.set(slot + length);
        slot
    }
}

fn earliest_slot() -> Instant {
    let now = Instant::now();
    now.checked_sub(BURST).unwrap_or(now)
}
