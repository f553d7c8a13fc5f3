//! The request client. It owns transaction ids, windows, deadlines, retries and Busy back-off, so that everything
//! above it is `client.get::<PortInfo>(route, port).await`.

mod lane;
mod policy;
mod requests;
mod stats;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Address, Packet, Transport, TransportError};
use crate::config::transport::Settings;
use crate::types::{Key, Lid};
use crate::wire::ib::smp::Target;
use crate::wire::ib::{perf, smp};
use crate::wire::mad::{self, Class, Method, Status};
use crate::wire::{Attribute, WireError};
pub use policy::Policy;
use requests::Requests;
pub use stats::ClientStats;

/// How many requests from others may wait for each listener.
const LISTENER_QUEUE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("no answer")]
    TimedOut,
    #[error("refused: {0}")]
    Refused(Status),
    #[error("malformed reply: {0}")]
    Malformed(#[from] WireError),
    #[error(transparent)]
    Transport(#[from] TransportError),
}

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    transport: Arc<dyn Transport>,
    requests: Mutex<Requests>,
    m_key: Mutex<Key>,
    pkey_index: Mutex<u16>,
}

impl Client {
    /// Nothing is received until [`Client::run`] is polled.
    pub fn new(transport: Arc<dyn Transport>, settings: &Settings) -> Self {
        Self(Arc::new(Shared {
            pkey_index: Mutex::new(transport.local_port().pkey_index),
            requests: Mutex::new(Requests::new(transport.clone(), settings)),
            m_key: Mutex::default(),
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
        let (reply, answer) = oneshot::channel();
        self.requests().submit(to, mad, policy, reply)?;
        answer.await.unwrap_or(Err(RequestError::TimedOut))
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

    pub async fn get<A: Attribute>(&self, target: impl Into<Target>, modifier: u32) -> Result<A, RequestError> {
        self.smp(target.into(), modifier, None, None).await
    }

    /// Returns the attribute as the device holds it afterwards.
    pub async fn set<A: Attribute>(&self, target: impl Into<Target>, modifier: u32, to: &A) -> Result<A, RequestError> {
        self.smp(target.into(), modifier, Some(to), None).await
    }

    /// A Set if there is a value, else a Get.
    pub async fn smp<A: Attribute>(
        &self,
        target: Target,
        modifier: u32,
        value: Option<&A>,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        let method = if value.is_some() { Method::SET } else { Method::GET };
        let mad = target.request(method, modifier, *lock(&self.0.m_key), value);
        attribute(&self.request(Address::smp(target.lid()), mad, policy).await?, smp::DATA)
    }

    /// Asks the performance agent at `lid`. `value` selects the port, and in a Set the counters to clear.
    pub async fn perf<A: Attribute>(
        &self,
        lid: Lid,
        method: Method,
        value: &A,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        attribute(&self.request(self.service(lid), perf::request(method, value), policy).await?, perf::DATA)
    }

    /// The address of a general service at `lid`, in the management partition.
    pub fn service(&self, lid: Lid) -> Address {
        Address::service(lid, *lock(&self.0.pkey_index))
    }

    /// Looks up the management P_Key again, which moves when an SM rewrites our port's table.
    pub fn refresh_pkey_index(&self) {
        *lock(&self.0.pkey_index) = self.0.transport.local_port().pkey_index;
    }

    /// The M_Key that SMPs carry from now on.
    pub fn set_m_key(&self, key: Key) {
        *lock(&self.0.m_key) = key;
    }

    pub fn configure(&self, settings: &Settings) {
        self.requests().configure(settings);
    }

    /// The timeout and retries that a request of this class gets by default.
    pub fn policy(&self, class: Class) -> Policy {
        self.requests().policy(class)
    }

    pub fn stats(&self) -> ClientStats {
        self.requests().stats.clone()
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.0.requests)
    }
}

fn attribute<A: Attribute>(reply: &[u8], offset: usize) -> Result<A, RequestError> {
    match mad::payload::<mad::Header>(reply, 0)?.status {
        Status::OK => Ok(mad::payload(reply, offset)?),
        status => Err(RequestError::Refused(status)),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
