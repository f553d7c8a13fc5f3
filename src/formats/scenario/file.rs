//! A scenario's TOML file. Only a simulator can tell what its names mean, so its entries stay tables here.

use serde::Deserialize;
use toml::{Spanned, Table};

use crate::formats::Error;

const VERSION: u32 = 1;
const DEFAULT_SEED: u64 = 1;
/// Each entry may search all nodes for a name.
const MOST_ENTRIES: usize = 10_000;

/// A scenario as it was written, with nodes still going by their names.
#[derive(Debug)]
pub struct Scenario {
    /// Decides everything that is left to chance.
    pub seed: u64,
    /// Times other than 0 count from when an SM first activates a link, however long that takes.
    pub wait_for_sm: bool,
    pub entries: Vec<Entry>,
}

#[derive(Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub line: usize,
    pub keys: Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Traffic,
    Event,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    seed: Option<u64>,
    #[serde(default)]
    wait_for_sm: bool,
    #[serde(default)]
    traffic: Vec<Spanned<Table>>,
    #[serde(default)]
    event: Vec<Spanned<Table>>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self { seed: DEFAULT_SEED, wait_for_sm: false, entries: Vec::new() }
    }
}

impl Scenario {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(end, _)| end).collect();
        let line_at = |offset: usize| 1 + line_ends.partition_point(|&end| end < offset);

        let file: File = toml::from_str(text).map_err(|error: toml::de::Error| match error.span() {
            Some(span) => Error::at(line_at(span.start), error.message()),
            None => Error::new(error.message()),
        })?;
        if let Some(version) = &file.version
            && *version.get_ref() != VERSION
        {
            let cause = format!("this is version {} of the format, but fabtop reads {VERSION}", version.get_ref());
            return Err(Error::at(line_at(version.span().start), cause));
        }
        if file.traffic.len() + file.event.len() > MOST_ENTRIES {
            return Err(Error::new(format_args!("more than the limit of {MOST_ENTRIES} entries")));
        }

        let mut entries = Vec::new();
        for (kind, tables) in [(EntryKind::Traffic, file.traffic), (EntryKind::Event, file.event)] {
            for table in tables {
                entries.push(Entry { kind, line: line_at(table.span().start), keys: table.into_inner() });
            }
        }
        Ok(Self { seed: file.seed.unwrap_or(DEFAULT_SEED), wait_for_sm: file.wait_for_sm, entries })
    }
}
