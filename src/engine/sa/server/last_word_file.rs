//! The file that a master leaves when it is stopped in good order.

use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;

use crate::engine::runtime::StateFiles;
use crate::engine::sa::admin::last_word::LastWord;

const FILE: &str = "sa.last-word";
/// The kernel tries to leave a group four times, for 3 s each (`send_leave` in `core/multicast.c`). An SA that is back
/// within this time has therefore missed no leave. Joins are repeated for as long as they are wanted.
const LIFETIME: Duration = Duration::from_secs(10);

pub struct LastWordFile {
    state_files: StateFiles,
    /// A file that cannot be read is never overwritten.
    is_writable: bool,
    /// What the last run left, and until when that holds.
    found: Option<(LastWord, Instant)>,
}

impl LastWordFile {
    pub async fn open(state_files: StateFiles) -> Self {
        let (is_writable, found) = match state_files.read(FILE, read_file).await {
            Ok(None) => (true, None),
            Ok(Some(Some((word, age)))) => (true, Some((word, Instant::now() + LIFETIME.saturating_sub(age)))),
            Ok(Some(None)) | Err(_) => (false, None),
        };
        Self { state_files, is_writable, found }
    }

    /// What the last run left, if it still holds. It is used once, since the term that starts now will outdate it.
    pub fn take(&mut self) -> Option<LastWord> {
        let (word, holds_until) = self.found.take()?;
        if word.settled_ports.is_empty() {
            return None;
        }
        self.store(&LastWord::default());
        (Instant::now() < holds_until).then_some(word)
    }

    pub fn store(&self, word: &LastWord) {
        if self.is_writable {
            self.state_files.store(FILE, word.to_bytes());
        }
    }
}

/// With its age. A file from the future has none that can be trusted, and counts as too old.
fn read_file(file: &Path) -> Option<(LastWord, Duration)> {
    // Reading a pipe or a device might never end.
    let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut word = LastWord::parse(&std::fs::read(file).ok()?).ok()?;
    let age = metadata.modified().ok()?.elapsed().unwrap_or(LIFETIME);
    word.registrations.age_by(age);
    Some((word, age))
}
