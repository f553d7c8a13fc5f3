//! The log of operators' actions: one line of JSON each. It is only ever appended to, so several programs can share it,
//! and lines that are damaged or from a newer fabtop stay as they are.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::api::control::{Action, ActionNote};
use crate::engine::runtime::DiskQueue;
use crate::types::{Name, PortId};

pub const FILE: &str = "actions.jsonl";
const VERSION: u32 = 1;
/// How every entry starts. It cannot occur inside one, where JSON escapes the quotes.
const ENTRY_START: &str = r#"{"version":"#;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    #[serde(with = "humantime_serde")]
    time: SystemTime,
    user: Name,
    action: Action,
    /// The end that got the Set.
    port: PortId,
    pub cable: String,
    reason: Option<Name>,
    result: String,
}

impl Entry {
    pub fn new(note: ActionNote, action: Action, port: PortId, cable: String, result: String) -> Self {
        Self { version: VERSION, time: note.time, user: note.user, action, port, cable, reason: note.reason, result }
    }

    pub fn note(&self) -> ActionNote {
        ActionNote { time: self.time, user: self.user.clone(), reason: self.reason.clone() }
    }
}

pub struct ActionLog {
    /// None if nothing is to be stored.
    file: Option<PathBuf>,
    disk: DiskQueue,
    unwritten: Arc<Unwritten>,
}

/// The entries that are not in the file, oldest first. They are tried again with the next one.
#[derive(Default)]
struct Unwritten(Mutex<VecDeque<Entry>>);

#[derive(Debug)]
pub struct NotWritten {
    pub file: PathBuf,
    pub cause: io::Error,
}

impl ActionLog {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, disk: DiskQueue::default(), unwritten: Arc::default() }
    }

    pub async fn append(&self, entry: Entry) -> Result<(), NotWritten> {
        self.unwritten.lock().push_back(entry);
        let Some(file) = &self.file else { return Ok(()) };
        let unwritten = self.unwritten.clone();
        let path = file.clone();
        let written = self.disk.run(move || unwritten.write_to(&path)).await;
        written.map_err(|cause| NotWritten { file: file.clone(), cause })
    }

    /// When a link was taken down on purpose, by this or another fabtop, each time with the end that got the Set.
    pub async fn takedowns(&self) -> Vec<(PortId, SystemTime)> {
        let entries = self.entries().await.into_iter();
        let takedowns = entries.filter(|entry| matches!(entry.action, Action::Reset | Action::Disable));
        takedowns.map(|entry| (entry.port, entry.time)).collect()
    }

    async fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        if let Some(file) = self.file.clone() {
            entries = self.disk.run(move || read(&file)).await.unwrap_or_default();
        }
        entries.extend(self.unwritten.lock().iter().cloned());
        entries
    }

    /// For each port that has been disabled and not enabled since, the entry that says so.
    pub async fn disablings(&self) -> FxHashMap<PortId, Entry> {
        let mut disablings = FxHashMap::default();
        for entry in self.entries().await {
            match entry.action {
                Action::Disable => disablings.insert(entry.port, entry),
                Action::Enable => disablings.remove(&entry.port),
                Action::Reset | Action::Clear | Action::Release | Action::Drain | Action::Undrain => None,
            };
        }
        disablings
    }
}

impl Unwritten {
    /// The lock is never held across a write, since the engine's thread takes it too.
    fn write_to(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = OpenOptions::new().create(true).read(true).append(true).open(path)?;
        while let Some(entry) = self.oldest() {
            // A full disk or a crash may have torn the last line, and this entry must not become a part of it.
            let end_of_torn_line = if ends_within_a_line(&file)? { "\n" } else { "" };
            // One write, so that another program's entry cannot land inside this one.
            file.write_all(format!("{end_of_torn_line}{}\n", serde_json::to_string(&entry)?).as_bytes())?;
            self.lock().pop_front();
        }
        file.sync_data()
    }

    fn oldest(&self) -> Option<Entry> {
        self.lock().front().cloned()
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn ends_within_a_line(file: &File) -> io::Result<bool> {
    let Some(last) = file.metadata()?.len().checked_sub(1) else { return Ok(false) };
    let mut byte = [0];
    file.read_exact_at(&mut byte, last)?;
    Ok(byte != *b"\n")
}

/// The entries, oldest first. They only annotate what the fabric itself says, so one that cannot be read is passed over.
fn read(path: &Path) -> io::Result<Vec<Entry>> {
    let bytes = fs::read(path)?;
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(parse_line).collect())
}

fn parse_line(line: &str) -> Option<Entry> {
    // Release 3ddcae0 wrote an entry straight after a torn one, on the same line.
    let last_entry = || serde_json::from_str(&line[line.rfind(ENTRY_START)?..]).ok();
    let entry: Entry = serde_json::from_str(line).ok().or_else(last_entry)?;
    (entry.version == VERSION).then_some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = r#"{"version":1,"time":"2026-01-02T03:04:05Z","user":"root","action":"disable","port":{"guid":"0x0000000000000007","port":3},"cable":"a:3 <-> b:1","reason":"flaps","result":"a:3 is Down (Disabled)"}"#;

    fn entry() -> Entry {
        parse_line(LINE).unwrap()
    }

    #[test]
    fn format_1_opens_even_on_the_line_of_a_torn_entry() {
        assert_eq!(entry().action, Action::Disable);
        assert_eq!(entry().port.port, 3);
        assert_eq!(entry().note().reason, Some("flaps".into()));
        assert_eq!(parse_line(&format!("{}{LINE}", &LINE[..40])), Some(entry()));
    }

    #[tokio::test]
    async fn torn_damaged_and_newer_lines_stay_and_the_next_entry_gets_its_own() {
        let newer = LINE.replace(r#""version":1"#, r#""version":2"#);
        let before = [newer.as_bytes(), b"\n\xff\0damage\n", &LINE.as_bytes()[..40]].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &before).unwrap();

        ActionLog::new(Some(file.path().into())).append(entry()).await.unwrap();
        assert_eq!(fs::read(&file).unwrap(), [&before, format!("\n{LINE}\n").as_bytes()].concat());
        assert_eq!(read(file.path()).unwrap(), [entry()]);
    }

    #[tokio::test]
    async fn an_entry_that_could_not_be_written_still_counts_and_goes_with_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(FILE);
        let log = ActionLog::new(Some(file.clone()));
        fs::create_dir(&file).unwrap();
        assert!(log.append(entry()).await.is_err());
        assert_eq!(log.disablings().await[&entry().port], entry());

        fs::remove_dir(&file).unwrap();
        let enable = Entry { action: Action::Enable, ..entry() };
        log.append(enable.clone()).await.unwrap();
        assert_eq!(read(&file).unwrap(), [entry(), enable]);
        assert!(log.disablings().await.is_empty());
    }
}
