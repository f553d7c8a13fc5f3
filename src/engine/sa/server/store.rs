//! The file in which the master keeps what hosts have registered, for its next start.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::handles::Handles;
use super::term::Term;
use crate::engine::sa::admin::registrations::Registrations;
use crate::model::event::{RecordsFault, SaEvent};

const FILE: &str = "sa.records";
/// The pause after storing is this long, and longer for many records, which take long to collect.
const STORE_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_PER_MEMBER: Duration = Duration::from_micros(10);
/// How often a file that could not be read is looked at again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);

pub struct Store {
    handles: Rc<Handles>,
    /// While there is one, nothing is written.
    fault: RefCell<Option<RecordsFault>>,
}

impl Store {
    /// Also returns what the last run stored.
    pub async fn open(handles: Rc<Handles>) -> (Self, Registrations) {
        let store = Self { handles, fault: RefCell::default() };
        let stored = store.read().await;
        (store, stored)
    }

    /// Why nothing is stored, if that is so.
    pub fn fault(&self) -> Option<SaEvent> {
        let fault = self.fault.borrow().clone()?;
        let file = self.handles.state_files.path(FILE)?.display().to_string();
        Some(SaEvent::RecordsUnreadable { file, fault })
    }

    /// Stores the records whenever they change.
    pub async fn keep_up_with(self: Rc<Self>, term: Rc<Term>) {
        if self.handles.state_files.path(FILE).is_none() {
            return;
        }
        // The file may have been replaced while we stood by. What it holds is outdated by now in any case.
        let mut stored = self.read().await;
        while self.fault.borrow().is_some() {
            sleep(RECHECK_INTERVAL).await;
            stored = self.read().await;
        }
        let mut revision = term.revision.subscribe();
        loop {
            revision.mark_unchanged();
            let current = term.admin.borrow().registrations();
            let members = u32::try_from(current.members.len()).unwrap_or(u32::MAX);
            if current != stored {
                self.store(&current);
                stored = current;
            }
            sleep(STORE_PAUSE + PAUSE_PER_MEMBER * members).await;
            let _ = revision.changed().await;
        }
    }

    /// Stores them now, unless the file could not be read.
    pub fn store(&self, registrations: &Registrations) {
        if self.fault.borrow().is_none() {
            self.handles.state_files.store(FILE, registrations.to_bytes());
        }
    }

    /// A file that is missing or cannot be read gives no records.
    async fn read(&self) -> Registrations {
        let outcome = match self.handles.state_files.read(FILE, read_file).await {
            Ok(Some(outcome)) => outcome,
            Ok(None) => Ok(Registrations::default()),
            Err(error) => Err(RecordsFault::Io(error.to_string())),
        };
        self.fault.replace(outcome.as_ref().err().cloned());
        outcome.unwrap_or_default()
    }
}

fn read_file(file: &Path) -> Result<Registrations, RecordsFault> {
    let io_fault = |error: std::io::Error| RecordsFault::Io(error.to_string());
    let metadata = file.metadata().map_err(io_fault)?;
    // Reading a pipe or a device might never end.
    if !metadata.is_file() {
        return Err(RecordsFault::NotAFile);
    }
    let mut registrations = Registrations::parse(&std::fs::read(file).map_err(io_fault)?)?;
    let age = metadata.modified().ok().and_then(|modified| modified.elapsed().ok());
    registrations.age_by(age.unwrap_or_default());
    Ok(registrations)
}
