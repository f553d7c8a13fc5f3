//! The log of operators' actions: one line of JSON each, only ever appended to, so that several programs can share it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::api::control::{Action, ActionNote};
use crate::types::{Name, PortId};

pub const FILE: &str = "actions.jsonl";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    #[serde(with = "humantime_serde")]
    time: std::time::SystemTime,
    user: Name,
    pub action: Action,
    /// The end that got the Set.
    pub port: PortId,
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

pub fn append(file: &Path, entry: &Entry) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(Path::new(".")))?;
    let line = serde_json::to_string(entry)? + "\n";
    OpenOptions::new().create(true).append(true).open(file)?.write_all(line.as_bytes())
}

/// The entries, oldest first. They only annotate what the fabric itself says, so one that cannot be read is passed over.
pub fn read(file: &Path) -> Vec<Entry> {
    let bytes = fs::read(file).unwrap_or_default();
    let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
    entries.filter(|entry| entry.version == VERSION).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_torn_line_harms_no_other() {
        let line = r#"{"version":1,"time":"2026-01-02T03:04:05Z","user":"root","action":"disable","port":{"guid":"0x0000000000000007","port":3},"cable":"a:3 <-> b:1","reason":"flaps","result":"a:3 is Down (Disabled)"}"#;
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("{}\n{line}\n", &line[..40])).unwrap();
        let [entry] = &read(file.path())[..] else { panic!("expected one entry") };
        assert_eq!((entry.action, entry.port.port, entry.note().reason), (Action::Disable, 3, Some("flaps".into())));
        append(file.path(), entry).unwrap();
        assert!(fs::read_to_string(&file).unwrap().ends_with(&format!("{line}\n{line}\n")));
    }
}
