//! The engine's tasks, which all end with it.
//!
//! A `LocalSet` alone does not see to that: on a local runtime, tokio spawns past it onto the runtime itself.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::task::{AbortHandle, JoinHandle, LocalSet};

type Tasks = Rc<RefCell<Vec<AbortHandle>>>;

tokio::task_local! {
    static TASKS: Tasks;
}

struct Owner(Tasks);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.take().iter().for_each(AbortHandle::abort);
    }
}

/// Runs `main`. When it ends or is dropped, so are the tasks that it has spawned, and theirs.
pub async fn scope<T>(main: impl Future<Output = T>) -> T {
    let owner = Owner(Tasks::default());
    LocalSet::new().run_until(TASKS.scope(owner.0.clone(), main)).await
}

/// As tokio's, for a task that must not outlive the engine.
pub fn spawn_local<T: 'static>(work: impl Future<Output = T> + 'static) -> JoinHandle<T> {
    let tasks = TASKS.try_with(Rc::clone).unwrap_or_default();
    let task = tokio::task::spawn_local(TASKS.scope(tasks.clone(), work));
    let mut tasks = tasks.borrow_mut();
    if tasks.len() == tasks.capacity() {
        tasks.retain(|task| !task.is_finished());
    }
    tasks.push(task.abort_handle());
    task
}
