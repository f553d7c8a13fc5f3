//! The engine's tasks. They all end with it, and it ends when one of them panics or an essential one returns: a master
//! that lives on without a part of itself would keep a standby from taking over.
//!
//! A `LocalSet` alone does not end them: on a local runtime, tokio spawns past it onto the runtime itself.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::rc::Rc;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinHandle, LocalSet};

pub use crate::model::event::{EssentialTask, TaskFailure};

#[derive(Default)]
struct Supervisor {
    tasks: RefCell<Vec<AbortHandle>>,
    first_failure: watch::Sender<Option<TaskFailure>>,
}

tokio::task_local! {
    static SUPERVISOR: Rc<Supervisor>;
}

impl Supervisor {
    /// Outside a [`scope`], as in a unit test, it is one that nobody listens to.
    fn current() -> Rc<Self> {
        SUPERVISOR.try_with(Rc::clone).unwrap_or_default()
    }

    fn fail(&self, failure: TaskFailure) {
        self.first_failure.send_modify(|first| _ = first.get_or_insert(failure));
    }

    async fn failure(&self) -> TaskFailure {
        let mut failures = self.first_failure.subscribe();
        loop {
            if let Some(failure) = failures.borrow_and_update().clone() {
                return failure;
            }
            // This cannot fail, since `self` holds the sender.
            let _ = failures.changed().await;
        }
    }
}

struct AbortOnDrop(Rc<Supervisor>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.tasks.take().iter().for_each(AbortHandle::abort);
    }
}

/// Runs `main` until it ends or a task fails. Then, or when this is dropped, all the tasks under it are ended.
pub async fn scope<T>(main: impl Future<Output = T>) -> Result<T, TaskFailure> {
    let supervisor = Rc::new(Supervisor::default());
    let _tasks = AbortOnDrop(supervisor.clone());
    let supervised = async {
        tokio::select! {
            biased;
            failure = supervisor.failure() => Err(failure),
            ended = AssertUnwindSafe(main).catch_unwind() => ended.map_err(|panic| panicked(&*panic)),
        }
    };
    LocalSet::new().run_until(SUPERVISOR.scope(supervisor.clone(), supervised)).await
}

/// As tokio's, but the task does not outlive the engine, and its panic stops the engine.
pub fn spawn_local<T: 'static>(work: impl Future<Output = T> + 'static) -> JoinHandle<T> {
    let supervisor = Supervisor::current();
    let task = tokio::task::spawn_local(SUPERVISOR.scope(supervisor.clone(), report_panic(work)));
    let mut tasks = supervisor.tasks.borrow_mut();
    if tasks.len() == tasks.capacity() {
        tasks.retain(|task| !task.is_finished());
    }
    tasks.push(task.abort_handle());
    task
}

/// For a task that the engine cannot do without: if it returns, the engine stops. Aborting it is no failure.
pub fn spawn_essential(task: EssentialTask, work: impl Future + 'static) -> JoinHandle<()> {
    spawn_local(async move {
        work.await;
        Supervisor::current().fail(TaskFailure::Ended(task));
    })
}

/// Runs a long computation on another thread. Its panic becomes the calling task's, and so stops the engine.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // Only a runtime that is shutting down cancels such work, and it is about to drop the caller too.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}

async fn report_panic<T>(work: impl Future<Output = T>) -> T {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        Supervisor::current().fail(panicked(&*panic));
        resume_unwind(panic)
    })
}

fn panicked(panic: &(dyn Any + Send)) -> TaskFailure {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    TaskFailure::Panicked { message: message.into() }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::time::Duration;

    use super::*;

    async fn outcome_of(start_tasks: impl FnOnce()) -> Result<(), TaskFailure> {
        scope(async {
            start_tasks();
            tokio::time::sleep(Duration::from_secs(1)).await;
        })
        .await
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_at_any_depth_or_on_another_thread_ends_the_scope() {
        let failure = Err(TaskFailure::Panicked { message: "a bug".into() });
        let nested = || drop(spawn_local(async { drop(spawn_local(async { panic!("a bug") })) }));
        assert_eq!(outcome_of(nested).await, failure);
        assert_eq!(outcome_of(|| drop(spawn_local(off_thread(|| panic!("a bug"))))).await, failure);
        assert_eq!(outcome_of(|| panic!("a bug")).await, failure);
    }

    #[tokio::test(start_paused = true)]
    async fn only_an_essential_task_must_not_return() {
        let task = EssentialTask::Sweeper;
        assert_eq!(outcome_of(|| drop(spawn_local(async {}))).await, Ok(()));
        assert_eq!(outcome_of(|| spawn_essential(task, pending::<()>()).abort()).await, Ok(()));
        assert_eq!(outcome_of(|| drop(spawn_essential(task, async {}))).await, Err(TaskFailure::Ended(task)));
    }
}
