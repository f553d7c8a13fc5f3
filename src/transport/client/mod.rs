//! The request client. It owns transaction ids, windows, deadlines, retries and Busy back-off, for every kind of fabric.

pub mod ib;
mod policy;
mod requests;
mod send_queue;
mod stats;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Address, Packet, Transport, TransportError};
use crate::config::transport::Settings;
use crate::types::Lid;
use crate::wire::mad::Class;
pub use policy::{Policy, RequestError, TimeoutBudget};
use requests::Requests;
pub use requests::Submission;
pub use stats::ClientStats;

/// How many requests from others may wait for each listener.
const LISTENER_QUEUE: usize = 4096;

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    transport: Arc<dyn Transport>,
    requests: Mutex<Requests>,
    pkey_index: AtomicU16,
}

impl Client {
    /// Nothing is received until [`Client::run`] is polled.
    pub fn new(transport: Arc<dyn Transport>, settings: &Settings) -> Self {
        Self(Arc::new(Shared {
            pkey_index: AtomicU16::new(transport.local_port().pkey_index),
            requests: Mutex::new(Requests::new(transport.clone(), settings)),
            transport,
        }))
    }

    pub fn transport(&self) -> &dyn Transport {
        &*self.0.transport
    }

    /// Takes in replies and watches deadlines, until the port is gone.
    pub async fn run(self) -> TransportError {
        let mut batch = Vec::new();
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let turn = poll_fn(|cx| {
                // Arrivals go first, so that a reply which waited for a busy thread is not taken for lost.
                if let Poll::Ready(result) = self.0.transport.poll_receive(cx, &mut batch) {
                    return Poll::Ready(result);
                }
                let Some(at) = self.requests().next_alarm(cx.waker()) else { return Poll::Pending };
                if alarm.deadline() != at {
                    alarm.as_mut().reset(at);
                }
                alarm.as_mut().poll(cx).map(Ok)
            });
            if let Err(why) = turn.await {
                self.requests().close(why.clone());
                return why;
            }
            self.requests().turn(&batch, Instant::now());
            tokio::task::yield_now().await;
        }
    }

    /// Sends a request, with a transaction id of the client's choosing, and returns the whole reply, whatever its
    /// status. Dropping the future cancels a request that still waits for its turn.
    pub async fn request(&self, to: Address, mad: Vec<u8>, policy: Option<Policy>) -> Result<Vec<u8>, RequestError> {
        self.submit(Submission { to, mad, policy, budget: None }).await
    }

    /// As [`Self::request`], perhaps within a budget that it shares with others. It is queued by the call itself, so
    /// that the future, of which a sweep holds hundreds, stays small.
    pub fn submit(&self, submission: Submission) -> impl Future<Output = Result<Vec<u8>, RequestError>> + use<> {
        let (reply, answer) = oneshot::channel();
        self.requests().submit(submission, reply);
        answer.map(|answer| answer.unwrap_or(Err(RequestError::TimedOut)))
    }

    /// Sends a response, or anything else that awaits no reply.
    pub fn respond(&self, to: &Address, mad: &[u8]) -> Result<(), TransportError> {
        self.requests().stats.count_sent(mad);
        self.0.transport.send(to, mad, Duration::ZERO)
    }

    /// The requests, traps and reports that others send us in these classes. It replaces any earlier listener.
    pub fn listen(&self, classes: &[Class]) -> mpsc::Receiver<Packet> {
        let (sender, receiver) = mpsc::channel(LISTENER_QUEUE);
        self.requests().listeners.extend(classes.iter().map(|&class| (class, sender.clone())));
        receiver
    }

    /// The address of a general service at `lid`, in the management partition.
    pub fn service(&self, lid: Lid) -> Address {
        Address::service(lid, self.0.pkey_index.load(Ordering::Relaxed))
    }

    /// Looks up the management P_Key again, which moves when an SM rewrites our port's table.
    pub fn refresh_pkey_index(&self) {
        self.0.pkey_index.store(self.0.transport.local_port().pkey_index, Ordering::Relaxed);
    }

    /// The master SM may have more SMPs in flight than a watcher or a standby.
    pub fn set_managing(&self, managing: bool) {
        self.requests().set_managing(managing);
    }

    pub fn configure(&self, settings: &Settings) {
        self.requests().configure(settings);
    }

    /// The timeout and retries that a request of this class gets by default.
    pub fn policy(&self, class: Class) -> Policy {
        self.requests().policy(class)
    }

    pub fn why_closed(&self) -> Option<TransportError> {
        self.requests().closed.clone()
    }

    /// For a reply that only its reader can tell to be malformed.
    pub fn count_malformed(&self) {
        self.requests().stats.malformed += 1;
    }

    pub fn stats(&self) -> ClientStats {
        self.requests().stats.clone()
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.0.requests)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
