//! The records that a query found.

use std::io::{self, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::formats::spreadsheet;
use crate::wire::field::{Field, Kind};
use crate::wire::sa::{McMemberRecord, RecordType};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Records {
    pub record: &'static RecordType,
    /// Whether the query carried an SA key.
    pub keyed: bool,
    pub took: Duration,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    bytes: Vec<u8>,
}

impl Records {
    /// Keys are wiped from the records.
    pub fn new<'a>(record: &'static RecordType, rows: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut bytes: Vec<u8> = rows.flatten().copied().collect();
        for secret in record.fields().iter().filter(|field| field.kind == Kind::Secret) {
            for row in bytes.chunks_exact_mut(record.size) {
                row[secret.span()].fill(0);
            }
        }
        Self { record, keyed: false, took: Duration::ZERO, bytes }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.bytes.chunks_exact(self.record.size)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn row(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.record.size..][..self.record.size]
    }

    /// Every field that may be shown.
    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + Clone + use<> {
        self.record.fields().iter().filter(|field| field.kind != Kind::Secret)
    }

    pub fn columns(&self) -> Vec<&'static Field> {
        self.record.columns.iter().filter_map(|name| self.record.field(name)).collect()
    }

    /// A field for a table's cell, where a list leaves out the zeros at its end.
    pub fn cell(field: &Field, row: &[u8]) -> String {
        if !matches!(field.kind, Kind::HexList(_)) {
            return field.value(row).to_string();
        }
        let entries: Vec<Field> = field.entries().collect();
        let last_used = entries.iter().rposition(|entry| entry.code(row) != 0).unwrap_or(0);
        let values: Vec<String> = entries[..=last_used].iter().map(|entry| entry.value(row).to_string()).collect();
        values.join(" ")
    }

    /// What the SA holds back for want of its key.
    pub fn withheld(&self) -> Option<&'static str> {
        (!self.keyed && self.record.is::<McMemberRecord>()).then_some(
            "only groups are listed: their members need the SA key (sa_key in the file that keys_file names)",
        )
    }

    /// An array with one object for each of `rows`.
    pub fn write_json<'a>(&self, rows: impl Iterator<Item = &'a [u8]>, out: &mut dyn Write) -> io::Result<()> {
        struct Object<'a>(&'a Records, &'a [u8]);
        impl Serialize for Object<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.fields().map(|field| (field.name, field.value(self.1))))
            }
        }
        serde_json::Serializer::pretty(&mut *out).collect_seq(rows.map(|row| Object(self, row)))?;
        writeln!(out)
    }

    pub fn write_csv<'a>(&self, rows: impl Iterator<Item = &'a [u8]>, out: &mut dyn Write) -> io::Result<()> {
        let headings = self.fields().map(|field| field.name.into()).collect();
        let cells = |row| self.fields().map(|field| field.value(row).to_string()).collect();
        spreadsheet::write(out, [headings].into_iter().chain(rows.map(cells)))
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Key;
    use crate::wire::ib::smp::{NodeDescription, SmInfo};
    use crate::wire::sa::{NodeRecord, SmInfoRecord};
    use crate::wire::{Attribute, Layout};

    fn one<R: Attribute>(record: R) -> Records {
        Records::new(RecordType::with_id(R::ID).unwrap(), [&record.to_bytes()[..]].into_iter())
    }

    #[test]
    fn a_key_never_leaves_the_engine() {
        let records = one(SmInfoRecord { info: SmInfo { sm_key: Key(7), ..SmInfo::default() }, ..Default::default() });
        let sent: Records = serde_json::from_str(&serde_json::to_string(&records).unwrap()).unwrap();
        assert_eq!(SmInfoRecord::decode(sent.row(0)), Ok(SmInfoRecord::default()));
    }

    #[test]
    fn a_description_stays_text_in_both_exports() {
        let records = one(NodeRecord { description: NodeDescription::new(b"=a,\"b\"\x1b"), ..NodeRecord::default() });
        let mut json = Vec::new();
        let mut csv = Vec::new();
        records.write_json(records.rows(), &mut json).unwrap();
        records.write_csv(records.rows(), &mut csv).unwrap();
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&json).unwrap()[0]["description"], "=a,\"b\"\u{1b}");
        assert!(String::from_utf8(csv).unwrap().ends_with(",\"'=a,\"\"b\"\"\\x1b\"\n"));
    }
}
