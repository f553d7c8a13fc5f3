//! Answers that are on their way, so that no key waits for one.

use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::context::Context;
use crate::api::failure::ConsoleFailure;
use crate::api::{Failure, Request};

/// The latest answer to a question. It stays until the next one arrives. Asking anew, or dropping this, cancels
/// the question before.
pub struct Remote<T> {
    latest: Option<Result<T, Failure>>,
    pending: Option<Pending<T>>,
    /// The second in which it was last asked.
    asked: Option<u64>,
}

struct Pending<T> {
    answer: oneshot::Receiver<Result<T, Failure>>,
    task: AbortHandle,
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<T> Default for Remote<T> {
    fn default() -> Self {
        Self { latest: None, pending: None, asked: None }
    }
}

impl<T: 'static> Remote<T> {
    pub fn ask<R: Request<Answer = T> + 'static>(&mut self, cx: &Context, request: R) {
        let engine = cx.engine.clone();
        self.start(cx, async move { engine.ask(request).await });
    }

    /// Runs a pass over the whole fabric on another thread.
    pub fn compute(&mut self, cx: &Context, work: impl FnOnce() -> T + Send + 'static)
    where
        T: Send,
    {
        self.start(cx, on_worker_thread(work));
    }

    pub fn start(&mut self, cx: &Context, work: impl Future<Output = Result<T, Failure>> + 'static) {
        let (send, answer) = oneshot::channel();
        let wake = cx.waker();
        let task = tokio::task::spawn_local(async move {
            let _ = send.send(work.await);
            wake.notify_one();
        });
        self.pending = Some(Pending { answer, task: task.abort_handle() });
        self.asked = Some(cx.second);
    }

    /// Hands over an answer that has just arrived, without keeping it.
    pub fn take(&mut self, cx: &mut Context) -> Option<Result<T, Failure>> {
        let answer = self.arrival()?;
        cx.redraw();
        Some(answer)
    }

    /// Keeps an answer that has just arrived, and says whether there was one.
    pub fn receive(&mut self, cx: &mut Context) -> bool {
        let Some(answer) = self.take(cx) else { return false };
        self.latest = Some(answer);
        true
    }

    /// Asks once a second, unless the screen is frozen or in the past. Says whether the answer has changed.
    pub fn refresh<R: Request<Answer = T> + 'static>(&mut self, cx: &mut Context, request: impl FnOnce() -> R) -> bool
    where
        T: PartialEq,
    {
        self.refresh_with(cx, |remote, cx| remote.ask(cx, request()))
    }

    /// As [`Self::refresh`], with `ask` starting the work.
    pub fn refresh_with(&mut self, cx: &mut Context, ask: impl FnOnce(&mut Self, &Context)) -> bool
    where
        T: PartialEq,
    {
        let answer = self.arrival();
        let changed = answer.is_some() && answer != self.latest;
        if changed {
            self.latest = answer;
            cx.redraw();
        }
        let is_due = match self.asked {
            Some(second) => second != cx.second && cx.state.is_live(),
            None => true,
        };
        if is_due && !self.is_waiting() {
            ask(self, cx);
        }
        changed
    }

    /// The question has changed, so the next [`Self::refresh`] asks at once.
    pub fn expire(&mut self) {
        self.pending = None;
        self.asked = None;
    }

    fn arrival(&mut self) -> Option<Result<T, Failure>> {
        let answer = self.pending.as_mut()?.answer.try_recv().ok()?;
        self.pending = None;
        Some(answer)
    }

    pub fn is_waiting(&self) -> bool {
        self.pending.is_some()
    }

    pub fn get(&self) -> Option<&T> {
        self.latest.as_ref()?.as_ref().ok()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.latest.as_ref()?.as_ref().err()
    }
}

/// Runs work that would keep a key waiting.
pub async fn on_worker_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|error| ConsoleFailure::WorkerStopped { error: error.to_string() }.into())
}

/// Replaces a large value, and frees the old one on another thread, since that takes longer than a key may wait.
pub fn replace_large<T: Send + 'static>(place: &mut T, value: T) {
    let old = std::mem::replace(place, value);
    tokio::task::spawn_blocking(move || drop(old));
}
