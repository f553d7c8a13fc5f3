//! Shares something scarce, such as connections or large buffers, among the clients of a server.
//!
//! A client that stalls keeps its seat for as long as nobody else wants one. Then it is evicted, so a client that is
//! alive never queues behind those that are not.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// How often a waiter looks for a holder that has stalled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Seats(Arc<Shared>);

struct Shared {
    capacity: usize,
    /// How long a holder may keep the server waiting before it counts as stalled.
    grace: Duration,
    state: Mutex<State>,
    /// Tells that a holder or a waiter has left.
    departures: watch::Sender<()>,
}

/// Clients are known by tickets, which rise in the order of their arrival.
#[derive(Default)]
struct State {
    last_ticket: u64,
    waiters: BTreeSet<u64>,
    holders: BTreeMap<u64, Holder>,
}

struct Holder {
    waited_for_since: Option<Instant>,
    /// Dropping it tells the seat of its eviction.
    _tenancy: watch::Sender<()>,
}

/// Dropping it frees the seat.
pub struct Seat {
    seats: Seats,
    ticket: u64,
    tenancy: watch::Receiver<()>,
}

impl Seats {
    pub fn new(capacity: usize, grace: Duration) -> Self {
        Self(Arc::new(Shared { capacity, grace, state: Mutex::default(), departures: watch::Sender::default() }))
    }

    pub async fn take(&self) -> Seat {
        let (tenancy, evictions) = watch::channel(());
        let seat = Seat { seats: self.clone(), ticket: self.join_waiters(), tenancy: evictions };
        let mut departures = self.0.departures.subscribe();
        while !self.try_to_seat(seat.ticket, &tenancy) {
            let _ = timeout(POLL_INTERVAL, departures.changed()).await;
        }
        seat
    }

    fn join_waiters(&self) -> u64 {
        let mut state = self.lock();
        state.last_ticket += 1;
        let ticket = state.last_ticket;
        state.waiters.insert(ticket);
        ticket
    }

    /// A free seat goes to the oldest waiter, so that nobody starves on a busy server. A stalled holder's goes to the
    /// newest: where clients stall, those that have waited long are likely to stall too.
    fn try_to_seat(&self, ticket: u64, tenancy: &watch::Sender<()>) -> bool {
        let mut state = self.lock();
        if state.holders.len() < self.0.capacity {
            if state.waiters.first() != Some(&ticket) {
                return false;
            }
        } else if state.waiters.last() == Some(&ticket)
            && let Some(stalled) = state.stalled_longest(self.0.grace)
        {
            state.holders.remove(&stalled);
        } else {
            return false;
        }
        state.waiters.remove(&ticket);
        state.holders.insert(ticket, Holder { waited_for_since: None, _tenancy: tenancy.clone() });
        self.0.departures.send_replace(());
        true
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn stalled_longest(&self, grace: Duration) -> Option<u64> {
        let waits = self.holders.iter().filter_map(|(&ticket, holder)| Some((holder.waited_for_since?, ticket)));
        let (since, ticket) = waits.min()?;
        (since.elapsed() >= grace).then_some(ticket)
    }
}

impl Seat {
    /// Awaits something that depends on the client. It fails if that takes so long that the seat goes to another.
    pub async fn wait_for_client<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        self.set_waited_for_since(Some(Instant::now()));
        let mut tenancy = self.tenancy.clone();
        let result = tokio::select! {
            biased;
            _ = tenancy.changed() => Err(io::Error::new(ErrorKind::TimedOut, "the client has stalled")),
            result = step => result,
        };
        self.set_waited_for_since(None);
        result
    }

    fn set_waited_for_since(&self, since: Option<Instant>) {
        if let Some(holder) = self.seats.lock().holders.get_mut(&self.ticket) {
            holder.waited_for_since = since;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.seats.lock();
        state.waiters.remove(&self.ticket);
        state.holders.remove(&self.ticket);
        self.seats.0.departures.send_replace(());
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::task::JoinSet;
    use tokio::time::sleep;

    use super::*;

    const GRACE: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_newcomer_waits_for_one_grace_however_many_have_stalled() {
        let seats = Seats::new(2, GRACE);
        let mut stalled = JoinSet::new();
        for _ in 0..100 {
            let seats = seats.clone();
            stalled.spawn(async move { seats.take().await.wait_for_client(pending::<io::Result<()>>()).await });
        }
        sleep(GRACE / 10).await;
        let _seat = timeout(GRACE + POLL_INTERVAL, seats.take()).await.unwrap();
        assert!(stalled.join_next().await.unwrap().unwrap().is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn busy_clients_are_served_in_order_and_none_is_evicted() {
        let seats = Seats::new(1, GRACE);
        let mut clients = JoinSet::new();
        for number in 0..5 {
            let seats = seats.clone();
            clients.spawn(async move {
                let seat = seats.take().await;
                let slow_step = async {
                    sleep(GRACE / 2).await;
                    Ok(number)
                };
                // The server's own work does not count against the client.
                sleep(GRACE * 3).await;
                seat.wait_for_client(slow_step).await.unwrap()
            });
        }
        assert_eq!(clients.join_all().await, [0, 1, 2, 3, 4]);
    }
}
