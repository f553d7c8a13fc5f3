//! The record of which port has which LID, kept across restarts in lids.json.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::lids::{LidBlock, Record};
use crate::engine::runtime::state_file::{StateFile, Stored};
use crate::engine::runtime::{Events, StateFiles};
use crate::formats::guid2lid;
use crate::model::fabric::Fabric;
use crate::types::{Guid, Lid};

/// No fabric's tables reach this far: Omni-Path's largest LID has 24 bits.
const BEYOND_ANY_LID: u32 = 1 << 24;
const LARGEST_LMC: u8 = 7;

#[derive(Default, Serialize, Deserialize)]
struct StoredLids {
    lids: BTreeMap<Guid, StoredBlock>,
}

#[derive(Serialize, Deserialize)]
struct StoredBlock {
    lid: u32,
    lmc: u8,
}

impl Stored for StoredLids {
    const FILE: &'static str = "lids.json";
    const VERSION: u32 = 1;

    fn fault(&self) -> Option<String> {
        let is_valid = |block: &StoredBlock| (1..BEYOND_ANY_LID).contains(&block.lid) && block.lmc <= LARGEST_LMC;
        let (guid, _) = self.lids.iter().find(|(_, block)| !is_valid(block))?;
        Some(format!("{guid} has no valid LID"))
    }
}

pub struct LidStore {
    pub record: Record,
    file: StateFile,
    unsaved: bool,
}

impl LidStore {
    /// The fabric's own LIDs are kept even if the file cannot be read.
    pub async fn open(files: &StateFiles, events: &Events) -> Self {
        let (file, stored) = StateFile::open::<StoredLids>(files, events).await;
        Self { record: record_of(stored), file, unsaved: false }
    }

    /// Adds what does not contradict the record.
    pub fn import(&mut self, assignments: &[guid2lid::Assignment]) {
        let used: FxHashSet<Lid> = self.record.values().flat_map(|block| block.lids()).collect();
        for new in assignments {
            let block = LidBlock { lid: new.lid, lmc: new.lmc };
            if !self.record.contains_key(&new.port_guid) && !block.lids().any(|lid| used.contains(&lid)) {
                self.record.insert(new.port_guid, block);
                self.unsaved = true;
            }
        }
    }

    /// Notes the LIDs now in use. An absent port whose LID has gone to another is forgotten.
    pub fn note(&mut self, present: &[(Guid, LidBlock)]) {
        let changed = present.iter().filter(|(guid, block)| self.record.get(guid) != Some(block));
        let moved: FxHashSet<Lid> = changed.flat_map(|(_, block)| block.lids()).collect();
        if !moved.is_empty() {
            self.record.retain(|_, block| !block.lids().any(|lid| moved.contains(&lid)));
            self.record.extend(present.iter().copied());
            self.unsaved = true;
        }
    }

    /// Notes the LIDs that another master has given out, so that a port which is off at a failover gets its own back.
    pub fn follow_master(&mut self, fabric: &Fabric) {
        // Until its link is Active, a port may hold a LID from another fabric that the master has yet to replace.
        let settled = fabric.end_ports().filter(|&(at, port)| {
            (port.is_active() || at.number == 0) && port.lid.is_assigned() && fabric.port_at(port.lid) == Some(at)
        });
        let present: Vec<_> = settled.map(|(_, port)| (port.guid, LidBlock { lid: port.lid, lmc: port.lmc })).collect();
        self.note(&present);
    }

    pub fn save(&mut self) {
        if std::mem::take(&mut self.unsaved) {
            let lids =
                self.record.iter().map(|(&guid, block)| (guid, StoredBlock { lid: block.lid.0, lmc: block.lmc }));
            self.file.store(&StoredLids { lids: lids.collect() });
        }
    }
}

fn record_of(stored: StoredLids) -> Record {
    stored.lids.into_iter().map(|(guid, block)| (guid, LidBlock { lid: Lid(block.lid), lmc: block.lmc })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runtime::state_file::parse;

    fn read_text(text: &str) -> Result<Record, String> {
        parse(text).map(record_of)
    }

    #[test]
    fn format_1_opens() {
        let record = read_text(r#"{"version": 1, "lids": {"0x0002c90300100001": {"lid": 4, "lmc": 1}}}"#).unwrap();
        assert_eq!(record, Record::from([(Guid(0x0002_c903_0010_0001), LidBlock { lid: Lid(4), lmc: 1 })]));
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let files = [
            (r#"{"version": 2, "lids": []}"#, "newer"),
            (r#"{"version": 1, "li"#, "damaged"),
            (r#"{"version": 1, "lids": {"0x1": {"lid": 4, "lmc": 99}}}"#, "damaged"),
            (r#"{"version": 1, "lids": {"0x1": {"lid": 4294967295, "lmc": 7}}}"#, "damaged"),
        ];
        for (text, cause) in files {
            assert!(read_text(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
