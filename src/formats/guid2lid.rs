//! OpenSM's record of the LIDs that it has given out: a port GUID, its first LID and its last on each line.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Error, Loaded, Warning, Warnings};
use super::text::{self, excerpt, number};
use super::topology::HIGHEST_LMC;
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub port_guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
}

pub fn load(path: &Path) -> Result<Loaded<Vec<Assignment>>, Error> {
    text::load(path, text::SMALL_FILE, parse)
}

/// No GUID or LID is in the result twice. An entry that cannot be used is skipped with a warning.
pub fn parse(text: &str) -> Result<Loaded<Vec<Assignment>>, Error> {
    let mut assignments = Vec::new();
    let mut warnings = Warnings::default();
    let mut guids = FxHashSet::default();
    let mut line_of_lid = FxHashMap::default();
    for line in text::lines(text) {
        let (line_number, line) = line?;
        let words: Vec<_> = text::without_comment(line).split_whitespace().collect();
        if words.is_empty() {
            continue;
        }
        let entry = Entry::parse(&words).ok_or_else(|| {
            let expected = "expected a GUID and two LIDs, such as 0x0002c90300100001 0x0004 0x0004";
            Error::at(line_number, format_args!("{expected}, but found {}", excerpt(line)))
        })?;
        let mut skip =
            |why: &str| warnings.push(Warning::at(line_number, format_args!("skipped {}: {why}", entry.port_guid)));
        let assignment = match entry.to_assignment() {
            Ok(assignment) => assignment,
            Err(why) => {
                skip(why);
                continue;
            }
        };
        let lids = assignment.lid.range(assignment.lmc);
        if let Some(other) = lids.clone().find_map(|lid| line_of_lid.get(&lid)) {
            skip(&format!("line {other} has given its LID away"));
        } else if !guids.insert(assignment.port_guid) {
            skip("it has a LID already");
        } else {
            line_of_lid.extend(lids.map(|lid| (lid, line_number)));
            assignments.push(assignment);
        }
    }
    Ok(warnings.attach_to(assignments))
}

/// A line as it is written.
struct Entry {
    port_guid: Guid,
    first: u64,
    last: u64,
}

impl Entry {
    fn parse(words: &[&str]) -> Option<Self> {
        let [guid, first, last] = words else { return None };
        Some(Self { port_guid: text::guid(guid)?, first: number(first)?, last: number(last)? })
    }

    fn to_assignment(&self) -> Result<Assignment, &'static str> {
        const NOT_UNICAST: &str = "it needs a GUID and unicast LIDs, the lower first";
        let unicast = |value: u64| u32::try_from(value).ok().map(Lid).filter(|lid| lid.is_unicast()).ok_or(NOT_UNICAST);
        let first = unicast(self.first)?;
        let last = unicast(self.last)?;
        if self.port_guid == Guid(0) || first > last {
            return Err(NOT_UNICAST);
        }
        // A port ignores the low LMC bits of a LID, so its range is a power of two and starts at a multiple of that.
        let count = last.0 - first.0 + 1;
        let lmc = (0..=HIGHEST_LMC).find(|lmc| 1 << lmc == count && first.0.is_multiple_of(count));
        let lmc = lmc.ok_or("no LMC gives that range of LIDs")?;
        Ok(Assignment { port_guid: self.port_guid, lid: first, lmc })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_become_an_lmc_and_clashes_are_skipped() {
        let text =
            "0x0000000000100001 0x0004 0x0007\n\n0x2 0x0001 0x0001\n\n0x3 6 6\n0x2 9 9\n0x5 9 10\n0x6 0xc000 0xc000";
        let Loaded { value, warnings } = parse(text).unwrap();
        let found: Vec<_> = value.iter().map(|entry| (entry.port_guid.0, entry.lid.0, entry.lmc)).collect();
        assert_eq!(found, [(0x10_0001, 4, 2), (2, 1, 0)]);
        assert_eq!(warnings.iter().flat_map(|warning| warning.line).collect::<Vec<_>>(), [5, 6, 7, 8]);
    }

    #[test]
    fn another_file_is_refused() {
        assert_eq!(parse("0x1 1 1\n0x2 \"leaf\"").unwrap_err().line, Some(2));
    }
}
