//! The record of which port has which LID, kept across restarts.

use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::lids::{Block, Record};
use crate::engine::Context;
use crate::formats::{Error, guid2lid, text};
use crate::model::event::{EventKind, Level};
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

const FILE: &str = "lids.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    lids: T,
}

pub struct LidStore {
    pub record: Record,
    /// None if there is no state folder, or the file in it must not be overwritten.
    file: Option<PathBuf>,
    unsaved: bool,
}

impl LidStore {
    /// A file that cannot be read is reported and left alone. The fabric's own LIDs are kept either way.
    pub fn open(cx: &Context) -> Self {
        let mut store = Self { record: Record::new(), file: cx.state_file(FILE), unsaved: false };
        match store.file.as_deref().filter(|file| file.exists()).map(read) {
            Some(Ok(record)) => store.record = record,
            Some(Err(why)) => {
                warn(cx, format!("{why}; it is left as it is, and LIDs will not be stored"));
                store.file = None;
            }
            None => {}
        }
        store
    }

    /// Adds what does not contradict the record.
    pub fn import(&mut self, assignments: &[guid2lid::Assignment]) {
        let used: FxHashSet<Lid> = self.record.values().flat_map(|block| block.lid.range(block.lmc)).collect();
        for new in assignments.iter().filter(|new| !new.lid.range(new.lmc).any(|lid| used.contains(&lid))) {
            self.unsaved |= !self.record.contains_key(&new.port_guid);
            self.record.entry(new.port_guid).or_insert(Block { lid: new.lid, lmc: new.lmc });
        }
    }

    /// Notes the LIDs now in use. An absent port whose LID has gone to another is forgotten.
    pub fn note(&mut self, present: &[(Guid, Block)]) {
        let changed = || present.iter().filter(|(guid, block)| self.record.get(guid) != Some(block));
        let moved: FxHashSet<Lid> = changed().flat_map(|(_, block)| block.lid.range(block.lmc)).collect();
        if !moved.is_empty() {
            self.record.retain(|_, block| !block.lid.range(block.lmc).any(|lid| moved.contains(&lid)));
            self.record.extend(present.iter().copied());
            self.unsaved = true;
        }
    }

    pub async fn save(&mut self, cx: &Context) {
        let Some(file) = self.file.clone().filter(|_| self.unsaved) else { return };
        let (record, shown) = (self.record.clone(), file.display().to_string());
        match tokio::task::spawn_blocking(move || write(&file, &record)).await.unwrap_or_else(|why| Err(why.into())) {
            Ok(()) => self.unsaved = false,
            Err(why) => warn(cx, format!("{shown}: cannot store the LIDs: {why}")),
        }
    }
}

fn warn(cx: &Context, message: String) {
    cx.event(Level::Warning, EventKind::Manager, message, Vec::new());
}

fn read(file: &Path) -> Result<Record, Error> {
    let text = text::read(file, text::SMALL_FILE)?;
    let damaged = |why: serde_json::Error| Error::new(format_args!("damaged: {why}")).in_file(file);
    let Stored::<Option<serde::de::IgnoredAny>> { version, .. } = serde_json::from_str(&text).map_err(damaged)?;
    if version != VERSION {
        return Err(Error::new(format_args!("format {version} is from a newer fabtop")).in_file(file));
    }
    let Stored::<Record> { lids, .. } = serde_json::from_str(&text).map_err(damaged)?;
    match lids.iter().find(|(_, block)| !block.lid.is_unicast() || block.lmc > 7) {
        Some((guid, _)) => Err(Error::new(format_args!("damaged: {guid} has no valid LID")).in_file(file)),
        None => Ok(lids),
    }
}

fn write(file: &Path, record: &Record) -> io::Result<()> {
    text::store(file, &serde_json::to_vec_pretty(&Stored { version: VERSION, lids: record })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Record, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path()).map_err(|error| error.cause)
    }

    #[test]
    fn format_1_opens() {
        let record = read_text(r#"{"version": 1, "lids": {"0x0002c90300100001": {"lid": 4, "lmc": 1}}}"#).unwrap();
        assert_eq!(record, Record::from([(Guid(0x0002_c903_0010_0001), Block { lid: Lid(4), lmc: 1 })]));
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        assert!(read_text(r#"{"version": 2, "lids": []}"#).unwrap_err().contains("newer"));
        assert!(read_text(r#"{"version": 1, "li"#).unwrap_err().contains("damaged"));
        assert!(
            read_text(r#"{"version": 1, "lids": {"0x1": {"lid": 4, "lmc": 99}}}"#).unwrap_err().contains("damaged")
        );
    }
}
