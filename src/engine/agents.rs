//! Talking to the nodes' agents during one sweep: many nodes at once, each one request at a time, and with a limit
//! on the time lost to those that do not answer.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::StreamExt;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::transport::client::{Client, Policy, RequestError};
use crate::wire::Attribute;
use crate::wire::ib::smp::Target;
use crate::wire::mad::Class;

/// Enough to keep the client's window full while some nodes are silent.
const NODES_AT_ONCE: usize = 256;
/// After this many requests without an answer, a node is left alone for the rest of the sweep.
const STRIKES: u8 = 3;

/// Requests that timed out, each as its target, attribute and modifier, and whether it was a Set.
pub type Unanswered = FxHashSet<(Target, u16, u32, bool)>;

pub struct Agents<'a> {
    pub client: &'a Client,
    policy: Policy,
    /// How much more time may be lost to timeouts. After that nothing is retried, and one strike is enough.
    patience: Cell<Duration>,
    strikes: RefCell<FxHashMap<Target, u8>>,
    /// These fail at once, without being sent.
    hopeless: Unanswered,
    unanswered: RefCell<Unanswered>,
}

impl<'a> Agents<'a> {
    pub fn new(client: &'a Client, patience: Duration, hopeless: Unanswered) -> Self {
        let (policy, patience) = (client.policy(Class::DIRECTED), patience.into());
        Self { client, policy, patience, strikes: RefCell::default(), hopeless, unanswered: RefCell::default() }
    }

    pub fn take_unanswered(&self) -> Unanswered {
        self.unanswered.take()
    }

    pub async fn get<A: Attribute>(&self, target: impl Into<Target>, modifier: u32) -> Result<A, RequestError> {
        self.ask(target.into(), modifier, None).await
    }

    pub async fn set<A: Attribute>(&self, target: impl Into<Target>, modifier: u32, to: &A) -> Result<A, RequestError> {
        self.ask(target.into(), modifier, Some(to)).await
    }

    pub fn out_of_patience(&self) -> bool {
        self.patience.get().is_zero()
    }

    async fn ask<A: Attribute>(&self, target: Target, modifier: u32, value: Option<&A>) -> Result<A, RequestError> {
        let (retries, allowed) = if self.out_of_patience() { (0, 1) } else { (self.policy.retries, STRIKES) };
        let request = (target, A::ID, modifier, value.is_some());
        let struck_out = self.strikes.borrow().get(&target).is_some_and(|&strikes| strikes >= allowed);
        if struck_out || self.hopeless.contains(&request) {
            self.unanswered.borrow_mut().insert(request);
            return Err(RequestError::TimedOut);
        }
        let began = Instant::now();
        let result = self.client.smp(target, modifier, value, Some(Policy { retries, ..self.policy })).await;
        if matches!(result, Err(RequestError::TimedOut)) {
            self.patience.set(self.patience.get().saturating_sub(began.elapsed()));
            *self.strikes.borrow_mut().entry(target).or_default() += 1;
            self.unanswered.borrow_mut().insert(request);
        }
        result
    }
}

/// Works on many items at once. The results are in the items' order, whichever was answered first.
pub async fn each<I, O>(items: impl IntoIterator<Item = I>, work: impl AsyncFn(I) -> O) -> Vec<O> {
    let work = &work;
    let numbered =
        futures::stream::iter(items.into_iter().enumerate()).map(async move |(i, item)| (i, work(item).await));
    let mut results: Vec<(usize, O)> = numbered.buffer_unordered(NODES_AT_ONCE).collect().await;
    results.sort_by_cached_key(|(i, _)| *i);
    results.into_iter().map(|(_, result)| result).collect()
}
