//! A timer that is good for microseconds. tokio's own round up to a millisecond.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// It follows the real clock, so it is of no use where tokio's is paused.
pub struct PreciseTimer {
    timer: TimerFd,
    /// The same descriptor. It reads like a pipe, which is what tokio can wait for without `unsafe`.
    expiries: pipe::Receiver,
}

impl PreciseTimer {
    pub fn new() -> io::Result<Self> {
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?;
        let expiries = pipe::Receiver::from_owned_fd_unchecked(timer.as_fd().try_clone_to_owned()?)?;
        Ok(Self { timer, expiries })
    }

    pub async fn sleep(&mut self, time: Duration) -> io::Result<()> {
        // Zero would disarm the timer.
        let time = time.max(Duration::from_nanos(1));
        self.timer.set(Expiration::OneShot(time.into()), TimerSetTimeFlags::empty())?;
        self.expiries.read_u64().await?;
        Ok(())
    }
}
