//! Reasons to sweep. However many arrive during one sweep, they make a single next one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;
use tokio::sync::{Notify, oneshot};

use crate::api::Failure;
use crate::api::status::SweepReport;
use crate::types::Guid;

/// How much is read. A cable that was Active and still is, is probed again only by `Everything`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only the suspects, and what their ports lead to.
    Suspects,
    /// Also the switches that say a port has changed state.
    Changes,
    /// The state of every switch port. An observer needs this, as the master clears what the switches say.
    Ports,
    Everything,
}

#[derive(Default)]
pub struct Triggers {
    pending: Mutex<Option<Pending>>,
    notify: Notify,
    pub sweeping: AtomicBool,
}

pub struct Pending {
    pub reason: String,
    pub depth: Depth,
    /// Nodes to read again, whatever their switches report.
    pub suspects: FxHashSet<Guid>,
    pub waiting: Vec<oneshot::Sender<Result<SweepReport, Failure>>>,
}

impl Triggers {
    /// Asks for a sweep that reads everything.
    pub fn full(&self, reason: &str) {
        self.add(reason, Depth::Everything, |_| {});
    }

    /// Asks for a light sweep, which reads these nodes, or if there are none the switches that report a change.
    pub fn light(&self, reason: &str, suspects: impl IntoIterator<Item = Guid>) {
        let mut suspects = suspects.into_iter().peekable();
        let depth = if suspects.peek().is_some() { Depth::Suspects } else { Depth::Changes };
        self.add(reason, depth, |pending| pending.suspects.extend(suspects));
    }

    /// Asks for a full sweep, and waits for it.
    pub async fn sweep(&self, reason: &str) -> Result<SweepReport, Failure> {
        let (done, report) = oneshot::channel();
        self.add(reason, Depth::Everything, |pending| pending.waiting.push(done));
        report.await.map_err(|_| Failure::new("the engine has stopped"))?
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweeping.load(Ordering::Relaxed)
    }

    pub fn add(&self, reason: &str, depth: Depth, change: impl FnOnce(&mut Pending)) {
        let mut slot = self.lock();
        let (suspects, waiting) = Default::default();
        let pending = slot.get_or_insert_with(|| Pending { reason: reason.into(), depth, suspects, waiting });
        if depth > pending.depth {
            (pending.reason, pending.depth) = (reason.into(), depth);
        }
        change(pending);
        self.notify.notify_one();
    }

    /// Waits until something is pending.
    pub async fn raised(&self) {
        while self.lock().is_none() {
            self.notify.notified().await;
        }
    }

    pub fn take(&self) -> Option<Pending> {
        self.lock().take()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
