//! Reasons to sweep. However many arrive during one sweep, they make a single next one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;
use tokio::sync::{oneshot, watch};

use crate::model::sweep::{SweepFailure, SweepReport};
use crate::types::Guid;

/// How much a sweep reads. A cable that was Active and still is, is probed again only by `Everything`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only the suspects, and what their ports lead to.
    Suspects,
    /// Also the switches that say a port has changed state.
    Changes,
    /// The state of every switch port. A watcher needs this, as the master clears what the switches say.
    Ports,
    Everything,
}

#[derive(Default)]
pub struct Triggers {
    pending: Mutex<Option<Pending>>,
    is_pending: watch::Sender<bool>,
    is_sweeping: watch::Sender<bool>,
}

/// The next sweep.
pub struct Pending {
    /// For people: what has asked for the most.
    pub reason: String,
    pub depth: Depth,
    /// Nodes to read again, whatever their switches report.
    pub suspects: FxHashSet<Guid>,
    /// Nothing has asked for it but the time, so it can wait.
    pub is_routine: bool,
    pub waiting: Vec<oneshot::Sender<Result<SweepReport, SweepFailure>>>,
}

/// A sweep counts as under way until this is dropped.
#[must_use]
pub struct SweepUnderWay<'a>(&'a Triggers);

impl Drop for SweepUnderWay<'_> {
    fn drop(&mut self) {
        self.0.is_sweeping.send_replace(false);
    }
}

impl Triggers {
    /// Asks for a sweep that reads everything.
    pub fn full(&self, reason: &str) {
        self.at_depth(reason, Depth::Everything);
    }

    /// As [`Self::full`], for one that is only due.
    pub fn routine(&self, reason: &str) {
        let is_alone = self.lock().is_none();
        self.add(reason, Depth::Everything, |pending| pending.is_routine = is_alone);
    }

    /// Asks for a light sweep, which reads these nodes, or if there are none the switches that report a change.
    pub fn light(&self, reason: &str, suspects: impl IntoIterator<Item = Guid>) {
        let mut suspects = suspects.into_iter().peekable();
        let depth = if suspects.peek().is_some() { Depth::Suspects } else { Depth::Changes };
        self.add(reason, depth, |pending| pending.suspects.extend(suspects));
    }

    /// As [`Self::light`], and waits for it.
    pub async fn light_sweep(
        &self,
        reason: &str,
        suspects: impl IntoIterator<Item = Guid>,
    ) -> Result<SweepReport, SweepFailure> {
        self.light(reason, suspects);
        self.wait_for(reason, Depth::Suspects).await
    }

    pub fn at_depth(&self, reason: &str, depth: Depth) {
        self.add(reason, depth, |_| {});
    }

    /// Asks for a full sweep, and waits for it.
    pub async fn sweep(&self, reason: &str) -> Result<SweepReport, SweepFailure> {
        self.wait_for(reason, Depth::Everything).await
    }

    async fn wait_for(&self, reason: &str, depth: Depth) -> Result<SweepReport, SweepFailure> {
        let (caller, report) = oneshot::channel();
        self.add(reason, depth, |pending| pending.waiting.push(caller));
        report.await.map_err(|_| SweepFailure::Stopped)?
    }

    pub fn is_sweeping(&self) -> bool {
        *self.is_sweeping.borrow()
    }

    pub fn begin(&self) -> SweepUnderWay<'_> {
        self.is_sweeping.send_replace(true);
        SweepUnderWay(self)
    }

    /// Waits until no sweep is under way.
    pub async fn idle(&self) {
        let _ = self.is_sweeping.subscribe().wait_for(|&is_sweeping| !is_sweeping).await;
    }

    /// Follows whether a sweep waits to be run.
    pub fn is_pending(&self) -> watch::Receiver<bool> {
        self.is_pending.subscribe()
    }

    /// Waits until one does.
    pub async fn raised(&self) {
        let _ = self.is_pending().wait_for(|&is_pending| is_pending).await;
    }

    pub fn take(&self) -> Option<Pending> {
        let mut slot = self.lock();
        self.is_pending.send_replace(false);
        slot.take()
    }

    fn add(&self, reason: &str, depth: Depth, change: impl FnOnce(&mut Pending)) {
        let mut slot = self.lock();
        let pending = slot.get_or_insert_with(|| {
            self.is_pending.send_replace(true);
            Pending {
                reason: reason.into(),
                depth,
                suspects: FxHashSet::default(),
                is_routine: false,
                waiting: Vec::new(),
            }
        });
        if depth > pending.depth {
            pending.reason = reason.into();
            pending.depth = depth;
        }
        pending.is_routine = false;
        change(pending);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
