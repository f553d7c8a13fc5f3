//! File I/O off the engine's thread, for callers that must not wait for ever on a disk that hangs.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;

use super::tasks::off_thread;

/// A disk that takes longer than this over one small file is taken to hang.
pub const DISK_TIMEOUT: Duration = Duration::from_secs(5);

/// If this gives up, `work` keeps its thread until the disk answers. So for work that recurs, use a [`DiskQueue`].
pub async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    timeout(DISK_TIMEOUT, off_thread(work)).await.map_err(|_| disk_hangs())?
}

/// Does one piece of work at a time, so a disk that hangs holds one thread however often it is asked. Routing needs the
/// threads of the same pool.
#[derive(Default)]
pub struct DiskQueue(Arc<Mutex<()>>);

impl DiskQueue {
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let turn = timeout(DISK_TIMEOUT, self.0.clone().lock_owned()).await.map_err(|_| disk_hangs())?;
        on_disk(move || {
            let _turn = turn;
            work()
        })
        .await
    }
}

pub fn disk_hangs() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, format!("the disk has not answered for {} s", DISK_TIMEOUT.as_secs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_disk_that_hangs_holds_one_thread_and_no_caller() {
        let queue = DiskQueue::default();
        let (answer, hang) = std::sync::mpsc::channel::<()>();
        // A paused clock does not move by itself while a thread is at work.
        let time_passes = || tokio::time::advance(DISK_TIMEOUT);

        let (first, ()) = tokio::join!(queue.run(move || Ok(hang.recv())), time_passes());
        assert_eq!(first.unwrap_err().kind(), ErrorKind::TimedOut);
        let (second, ()) = tokio::join!(queue.run(|| Ok("a second thread")), time_passes());
        assert_eq!(second.unwrap_err().kind(), ErrorKind::TimedOut);

        drop(answer);
        assert_eq!(queue.run(|| Ok(7)).await.unwrap(), 7);
    }
}
