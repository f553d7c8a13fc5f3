//! Output for a program that must go on working when nobody reads it. Lines that find no room are dropped and counted.

use std::io::{self, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use crate::transport::spool::{Spool, SpoolError};

/// About ten thousand lines.
const CAPACITY: usize = 1 << 20;
/// How long a program that ends waits for a reader that takes nothing.
const PATIENCE_AT_EXIT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

static STDERR: OnceLock<Log> = OnceLock::new();

pub struct Log {
    spool: Spool,
    /// Since the last line that found room.
    lines_lost: Mutex<u64>,
}

impl Log {
    pub fn start(sink: impl Write + Send + 'static) -> io::Result<Self> {
        Ok(Self { spool: Spool::start(sink, CAPACITY)?, lines_lost: Mutex::new(0) })
    }

    /// Never waits. `line` ends with a newline.
    pub fn write(&self, line: &[u8]) {
        let mut lines_lost = self.lines_lost.lock().unwrap_or_else(PoisonError::into_inner);
        let pushed = match *lines_lost {
            0 => self.spool.push(line),
            count => {
                let notice = format!("fabtop: {count} lines were dropped here, since nobody read them in time\n");
                self.spool.push(&[notice.as_bytes(), line].concat())
            }
        };
        match pushed {
            Ok(()) => *lines_lost = 0,
            Err(SpoolError::Full) => *lines_lost += 1,
            // The reader has gone, so there is nobody to tell.
            Err(SpoolError::Failed { .. }) => {}
        }
    }

    /// For a task that would rather wait than lose a line.
    pub async fn room(&self) {
        self.until_at_most(CAPACITY / 2).await;
    }

    pub async fn written(&self) {
        self.until_at_most(0).await;
    }

    /// Blocks until the reader has taken everything, or has stopped taking anything.
    pub fn finish(&self) {
        self.spool.drain(PATIENCE_AT_EXIT);
        // This adds the count of the last lines that were dropped, if any were.
        self.write(b"");
        self.spool.drain(PATIENCE_AT_EXIT);
    }

    async fn until_at_most(&self, unwritten: usize) {
        while self.spool.unwritten() > unwritten {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// From now on, [`Stderr`] never waits.
pub fn never_wait_for_stderr() -> io::Result<()> {
    let _ = STDERR.set(Log::start(io::stderr())?);
    Ok(())
}

/// To be called before the process exits.
pub fn finish_stderr() {
    if let Some(log) = STDERR.get() {
        log.finish();
    }
}

/// All of fabtop's messages go through this. Each write must be whole lines.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        match STDERR.get() {
            Some(log) => log.write(lines),
            None => io::stderr().write_all(lines)?,
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn every_line_is_either_written_whole_or_counted() {
        const LINES: usize = 50_000;
        let line = "x".repeat(99);
        let (mut reader, writer) = io::pipe().unwrap();
        let log = Log::start(writer).unwrap();
        for _ in 0..LINES {
            log.write(format!("{line}\n").as_bytes());
        }
        assert!(log.spool.unwritten() <= CAPACITY);

        let reading = std::thread::spawn(move || {
            let mut text = String::new();
            reader.read_to_string(&mut text).unwrap();
            text
        });
        log.spool.drain(Duration::from_secs(60));
        log.finish();
        drop(log);
        let text = reading.join().unwrap();
        let lines_in = |written: &str| match written.strip_prefix("fabtop: ") {
            Some(notice) => notice.split(' ').next().unwrap().parse().unwrap(),
            None => usize::from(written == line),
        };
        assert!(text.lines().count() < LINES / 2);
        assert_eq!(text.lines().map(lines_in).sum::<usize>(), LINES);
    }
}
