//! Limits the time that one pass over the fabric loses to agents that do not answer.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::watch;
use tokio::time::sleep;

use super::agent::Path;
use crate::transport::client::{RequestError, TimeoutBudget};

/// After this many requests without an answer, an agent is left alone for the rest of the pass.
const MOST_TIMEOUTS_PER_AGENT: u8 = 3;
/// Long enough for an agent that has recovered to answer, however urgent the next sweep is.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RequestId {
    pub path: Path,
    pub attribute: u16,
    pub modifier: u32,
    pub is_set: bool,
}

/// The requests of one pass that got no answer.
#[derive(Clone, Default)]
pub struct Unanswered(FxHashSet<RequestId>);

impl Unanswered {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What to do about the requests that got no answer in the pass before. A repair must not wait for them.
pub enum OldSilence {
    /// They fail at once, without being sent.
    Skip,
    /// They are sent, and given up as soon as this says that another sweep is waiting.
    RetryUntil(watch::Receiver<bool>),
}

pub struct Patience {
    budget: Arc<TimeoutBudget>,
    unanswered_before: Unanswered,
    old_silence: OldSilence,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    timeouts: FxHashMap<Path, u8>,
    unanswered: Unanswered,
}

impl Patience {
    /// Once `budget` has been lost to timeouts nothing is retried, and one timeout is enough to leave an agent alone.
    pub fn new(budget: Duration, unanswered_before: Unanswered, old_silence: OldSilence) -> Self {
        Self { budget: Arc::new(TimeoutBudget::new(budget)), unanswered_before, old_silence, state: Mutex::default() }
    }

    pub fn has_run_out(&self) -> bool {
        self.budget.is_spent()
    }

    pub fn take_unanswered(&self) -> Unanswered {
        std::mem::take(&mut self.state().unanswered)
    }

    pub(super) fn budget(&self) -> Arc<TimeoutBudget> {
        self.budget.clone()
    }

    /// Awaits `request` if that is worth the time. It is lent, since a future that is moved in takes its room twice.
    pub(super) async fn pursue<T>(
        &self,
        id: &RequestId,
        request: Pin<&mut impl Future<Output = Result<T, RequestError>>>,
    ) -> Result<T, RequestError> {
        let was_silent = self.unanswered_before.0.contains(id);
        let result = match &self.old_silence {
            _ if self.is_left_alone(&id.path) => Err(RequestError::TimedOut),
            _ if !was_silent => request.await,
            OldSilence::Skip => Err(RequestError::TimedOut),
            OldSilence::RetryUntil(sweep_waits) => tokio::select! {
                biased;
                result = request => result,
                () = Box::pin(until_set(sweep_waits.clone())) => Err(RequestError::TimedOut),
            },
        };
        if matches!(result, Err(RequestError::TimedOut)) {
            let mut state = self.state();
            state.unanswered.0.insert(*id);
            if !(was_silent && matches!(self.old_silence, OldSilence::Skip)) {
                let timeouts = state.timeouts.entry(id.path).or_default();
                *timeouts = timeouts.saturating_add(1);
            }
        }
        result
    }

    fn is_left_alone(&self, path: &Path) -> bool {
        let timeouts = self.state().timeouts.get(path).copied();
        timeouts.is_some_and(|timeouts| timeouts >= MOST_TIMEOUTS_PER_AGENT || self.has_run_out())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn until_set(mut flag: watch::Receiver<bool>) {
    sleep(SHORTEST_WAIT).await;
    let _ = flag.wait_for(|&set| set).await;
}
