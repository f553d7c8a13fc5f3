//! Reasons to sweep. However many arrive during one sweep, they make a single next one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;
use tokio::sync::Notify;

use crate::wire::Guid;

#[derive(Default)]
pub struct Triggers {
    pending: Mutex<Option<Pending>>,
    notify: Notify,
}

#[derive(Default)]
pub struct Pending {
    pub reason: String,
    pub full: bool,
    /// Nodes to read again, whatever their switches report.
    pub suspects: FxHashSet<Guid>,
}

impl Triggers {
    /// Asks for a sweep that reads everything.
    pub fn full(&self, reason: &str) {
        self.add(reason, |pending| pending.full = true);
    }

    /// Asks for a light sweep, which reads these nodes and the switches that report a change.
    pub fn light(&self, reason: &str, suspects: impl IntoIterator<Item = Guid>) {
        self.add(reason, |pending| pending.suspects.extend(suspects));
    }

    pub async fn next(&self) -> Pending {
        loop {
            if let Some(pending) = self.lock().take() {
                return pending;
            }
            self.notify.notified().await;
        }
    }

    fn add(&self, reason: &str, change: impl FnOnce(&mut Pending)) {
        change(self.lock().get_or_insert_with(|| Pending { reason: reason.into(), ..Pending::default() }));
        self.notify.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, Option<Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
